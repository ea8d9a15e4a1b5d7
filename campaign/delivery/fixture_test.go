package delivery

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"healthctl/campaign/delivery/provider"
	"healthctl/internal/calendar"
	"healthctl/internal/config"
	"healthctl/internal/store"
)

// fakeProvider records the messages that it accepts.
type fakeProvider struct {
	mu sync.Mutex
	// answer, if set, gives the result of each request.
	answer func(batch []provider.Envelope) error
	// requests has the time of each request.
	requests []time.Time
	accepted []provider.Envelope
}

func (f *fakeProvider) Send(_ context.Context, batch []provider.Envelope) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.requests = append(f.requests, time.Now())
	if f.answer != nil {
		if err := f.answer(batch); err != nil {
			return err
		}
	}
	f.accepted = append(f.accepted, batch...)
	return nil
}

func (*fakeProvider) BatchSize() int { return 100 }
func (*fakeProvider) Close() error   { return nil }

// faultyStore fails every write of idempotency keys while keysErr is set.
type faultyStore struct {
	store.Store
	keysErr error
}

func (s *faultyStore) Put(ctx context.Context, n store.Namespace, records []store.Record) ([]int, error) {
	if n == store.IdempotencyKeys && s.keysErr != nil {
		return nil, s.keysErr
	}
	return s.Store.Put(ctx, n, records)
}

var errInjected = errors.New("injected failure")

const testLease = 10 * time.Second

// fixture is a dispatcher on an embedded store, with a fake provider for SMS.
type fixture struct {
	*Dispatcher
	t     *testing.T
	store *faultyStore
	sms   *fakeProvider
}

// withFixture runs a test on a fake clock, which starts at midnight UTC and jumps whenever all goroutines wait.
func withFixture(t *testing.T, test func(*testing.T, *fixture)) {
	synctest.Test(t, func(t *testing.T) {
		embedded, err := store.Open(t.Context(), store.Embedded, filepath.Join(t.TempDir(), store.EmbeddedFile))
		must(t, err)
		defer embedded.Close()
		f := &fixture{t: t, store: &faultyStore{Store: embedded}, sms: &fakeProvider{}}
		settings := config.Provider{Concurrency: 1}
		f.Dispatcher = &Dispatcher{
			Outbox:   NewOutbox(f.store, time.Now, testLease),
			Settings: config.Delivery{Providers: config.Named[config.Provider]{{Name: "sms"}}, Lease: testLease},
			Routes:   &Routes{byName: map[string]*route{"sms": newRoute("sms", f.sms, settings)}},
			Logger:   slog.New(slog.DiscardHandler),
		}
		test(t, f)
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// smsTo returns a delivery of one SMS for each user. It is due now, and expires after a day.
func smsTo(campaign string, ssoids ...string) (deliveries []*Delivery) {
	now := calendar.At(time.Now())
	for _, ssoid := range ssoids {
		deliveries = append(deliveries, &Delivery{
			Campaign:   campaign,
			SSOID:      ssoid,
			Occurrence: "1",
			Size:       1,
			Queued:     now,
			Expires:    now + calendar.FullDay,
			Messages:   []Message{{Payload: provider.Payload{PushType: "sms", Content: "Hi"}}},
		})
	}
	return deliveries
}

func (f *fixture) post(deliveries []*Delivery) int {
	f.t.Helper()
	queued, err := f.Outbox.Post(f.t.Context(), deliveries)
	must(f.t, err)
	return queued
}

func (f *fixture) tryDrain() error {
	posted := make(chan struct{})
	close(posted)
	return f.Drain(f.t.Context(), "", posted)
}

func (f *fixture) drain() {
	f.t.Helper()
	must(f.t, f.tryDrain())
}

func (f *fixture) setState(campaign string, state State) {
	f.t.Helper()
	_, err := f.Outbox.EditCampaignState(f.t.Context(), campaign, func(s *CampaignState) error {
		s.State = state
		return nil
	})
	must(f.t, err)
}

// expectAccepted fails unless the provider has accepted one message for each of these users, and no other.
func (f *fixture) expectAccepted(ssoids ...string) {
	f.t.Helper()
	var got []string
	for _, e := range f.sms.accepted {
		got = append(got, e.SSOID)
	}
	f.expectSame(got, ssoids)
}

// expectOutcomes fails unless the messages that have ended are these, each as "campaign user outcome reason".
func (f *fixture) expectOutcomes(want ...string) {
	f.t.Helper()
	batches, err := f.store.Batches().Browse(f.t.Context(), "")
	must(f.t, err)
	var got []string
	for _, b := range batches {
		if b.Queue != Ended {
			continue
		}
		deliveries, err := Deliveries(b)
		must(f.t, err)
		for _, d := range deliveries {
			for _, m := range d.Messages {
				words := []string{d.Campaign, d.SSOID, string(m.Outcome), m.Reason}
				got = append(got, strings.TrimSpace(strings.Join(words, " ")))
			}
		}
	}
	f.expectSame(got, want)
}

func (f *fixture) expectSame(got, want []string) {
	f.t.Helper()
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		f.t.Errorf("got %q, want %q, in any order", got, want)
	}
}
