package delivery

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"healthctl/campaign/delivery/provider"
	"healthctl/internal/calendar"
	"healthctl/internal/config"
	"healthctl/internal/store"
)

func TestPausesDoubleUpTo16SecondsWithAQuarterOfJitter(t *testing.T) {
	for attempt, shortest := range map[int]time.Duration{
		1:    250 * time.Millisecond,
		2:    500 * time.Millisecond,
		6:    8 * time.Second,
		7:    16 * time.Second,
		1000: 16 * time.Second,
	} {
		for range 100 {
			pause := pauseAfter(attempt)
			if pause < calendar.Of(shortest) || pause > calendar.Of(shortest*5/4) {
				t.Fatalf("the pause after attempt %d is %d µs", attempt, pause)
			}
		}
	}
}

func TestAFailureIsTriedAgainAfterAGrowingPauseOrRetryAfter(t *testing.T) {
	withFixture(t, func(t *testing.T, f *fixture) {
		answers := []error{
			errInjected,
			errInjected,
			provider.BusyError{Err: errInjected, RetryAfter: 20 * time.Second},
			nil,
		}
		f.sms.answer = func([]provider.Envelope) error { return answers[len(f.sms.requests)-1] }
		f.post(smsTo("offer", "ann"))
		f.drain()
		f.expectOutcomes("offer ann sent")
		for i, shortest := range []time.Duration{250 * time.Millisecond, 500 * time.Millisecond, 20 * time.Second} {
			pause := f.sms.requests[i+1].Sub(f.sms.requests[i])
			if pause < shortest || pause > shortest*5/4+pollInterval {
				t.Errorf("pause %d took %v, want about %v", i+1, pause, shortest)
			}
		}
	})
}

func TestOneRefusedMessageFailsAndTheOthersAreSent(t *testing.T) {
	withFixture(t, func(_ *testing.T, f *fixture) {
		f.sms.answer = func(batch []provider.Envelope) error {
			if slices.ContainsFunc(batch, func(e provider.Envelope) bool { return e.SSOID == "ann" }) {
				return provider.Refusal{Reason: "no such number"}
			}
			return nil
		}
		f.post(smsTo("offer", "ann", "bob", "cy"))
		f.drain()
		f.expectOutcomes("offer ann failed no such number", "offer bob sent", "offer cy sent")
	})
}

func TestAProviderThatRefusesEveryoneIsDownAndFailsNobody(t *testing.T) {
	withFixture(t, func(t *testing.T, f *fixture) {
		users := strings.Split("abcdefghijkl", "")
		f.sms.answer = func([]provider.Envelope) error { return provider.Refusal{Reason: "wrong secret"} }
		f.post(smsTo("offer", users...))
		err := f.tryDrain()
		for _, want := range []string{"12 messages could not be sent", "provider sms: it is down"} {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		}
		f.expectOutcomes()

		f.sms.answer = nil
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		f.Run(ctx)
		f.expectAccepted(users...)
	})
}

func TestAnOptOutACapAndAnExpiryEachSuppressAMessage(t *testing.T) {
	withFixture(t, func(t *testing.T, f *fixture) {
		f.Settings.Caps = []config.Cap{{Count: 1, Per: time.Hour}}
		f.post(smsTo("first", "ann"))
		f.drain()

		optOut := store.Record{RecordKey: store.RecordKey{Group: OptOuts, Name: "bob"}}
		_, err := f.store.Put(t.Context(), store.Recipients, []store.Record{optOut})
		must(t, err)
		second := smsTo("second", "ann", "bob", "cy", "dan")
		second[2].Expires = second[2].Queued
		f.post(second)
		f.drain()
		f.expectOutcomes("first ann sent", "second ann suppressed capped", "second bob suppressed opt-out",
			"second cy suppressed expired", "second dan sent")
	})
}

func TestQuietHoursAreOnTheUsersClock(t *testing.T) {
	withFixture(t, func(_ *testing.T, f *fixture) {
		f.Settings.QuietHours = calendar.Hours{From: 22 * calendar.Hour, Until: 8 * calendar.Hour}
		deliveries := smsTo("offer", "utc", "tokyo")
		deliveries[1].Zone = "Asia/Tokyo" // where midnight UTC is 09:00
		f.post(deliveries)
		f.drain()
		f.expectAccepted("tokyo")

		time.Sleep(8 * time.Hour)
		f.drain()
		f.expectAccepted("tokyo", "utc")
	})
}

func TestAPausedCampaignsMessagesWait(t *testing.T) {
	withFixture(t, func(_ *testing.T, f *fixture) {
		f.setState("offer", Paused)
		f.post(smsTo("offer", "ann"))
		f.drain()
		f.expectAccepted()

		f.setState("offer", Active)
		f.drain()
		f.expectAccepted("ann")
	})
}

func TestWaitingForASourceDoesNotCountTowardsExpiry(t *testing.T) {
	withFixture(t, func(t *testing.T, f *fixture) {
		shareLag := func(lag time.Duration) {
			must(t, f.Outbox.ShareSources(t.Context(), Sources{
				Current:   map[string]calendar.Micros{"crm": calendar.At(time.Now().Add(-lag))},
				Campaigns: map[string]Dependencies{"offer": {Sources: []string{"crm"}}},
			}))
		}
		shareLag(6 * time.Minute)
		f.post(smsTo("offer", "ann"))
		f.drain()
		f.expectOutcomes()

		time.Sleep(48 * time.Hour)
		shareLag(0)
		f.drain()
		f.expectOutcomes("offer ann sent")
	})
}

func TestARateSpacesTheRequests(t *testing.T) {
	withFixture(t, func(t *testing.T, f *fixture) {
		deliveries := smsTo("offer", "ann", "bob", "cy")
		for _, d := range deliveries {
			d.Rate = 2
		}
		f.post(deliveries)
		f.drain()
		f.expectAccepted("ann", "bob", "cy")
		if took := f.sms.requests[2].Sub(f.sms.requests[0]); took != time.Second {
			t.Errorf("at two a second, the third message left %v after the first", took)
		}
	})
}
