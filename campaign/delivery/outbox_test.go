package delivery

import (
	"errors"
	"testing"
	"time"

	"healthctl/internal/store"
)

func TestAnOccurrenceIsQueuedOnceForEachUser(t *testing.T) {
	withFixture(t, func(t *testing.T, f *fixture) {
		first := f.post(smsTo("offer", "ann", "ann", "bob"))
		second := f.post(smsTo("offer", "bob", "cy"))
		if first != 2 || second != 1 {
			t.Errorf("queued %d and %d, want 2 and 1", first, second)
		}
		f.drain()
		f.expectAccepted("ann", "bob", "cy")
		f.expectOutcomes("offer ann sent", "offer bob sent", "offer cy sent")
	})
}

func TestAnInterruptedPostLosesNothingAndRepeatsNothing(t *testing.T) {
	withFixture(t, func(t *testing.T, f *fixture) {
		// The batch is stored, but its idempotency keys are not.
		f.store.keysErr = errInjected
		if _, err := f.Outbox.Post(t.Context(), smsTo("offer", "ann", "bob")); !errors.Is(err, errInjected) {
			t.Fatal(err)
		}
		f.store.keysErr = nil
		f.post(smsTo("offer", "ann"))
		f.drain()
		f.expectAccepted("ann", "bob")
	})
}

func TestADeadWorkersMessagesAreTakenOverAfterItsLease(t *testing.T) {
	withFixture(t, func(t *testing.T, f *fixture) {
		f.post(smsTo("offer", "ann"))
		began := time.Now()
		abandoned, err := f.Outbox.claim(t.Context(), store.Claim{Queues: Unsent, Due: Never})
		must(t, err)

		f.drain()
		f.expectAccepted("ann")
		if waited := f.sms.requests[0].Sub(began); waited < testLease {
			t.Errorf("it was taken over after %v", waited)
		}
		if err := abandoned.save(t.Context()); !errors.Is(err, store.ErrTaken) {
			t.Errorf("the first worker's save gave %v", err)
		}
	})
}

func TestOnlyAMissedMessageIsOfferedAgainAndKeepsItsID(t *testing.T) {
	withFixture(t, func(t *testing.T, f *fixture) {
		f.post(smsTo("offer", "ann"))
		f.drain()
		cancelled := smsTo("offer", "bob")
		id := cancelled[0].ID(&cancelled[0].Messages[0])
		f.post(cancelled)
		must(t, f.Outbox.Cancel(t.Context(), "offer"))

		again, err := f.Outbox.NotHad(t.Context(), smsTo("offer", "ann", "bob"))
		must(t, err)
		f.post(again)
		f.drain()
		f.expectOutcomes("offer ann sent", "offer bob suppressed cancelled", "offer bob sent")
		if got := f.sms.accepted[1].ID; got != id {
			t.Errorf("the id changed from %s to %s", id, got)
		}
	})
}
