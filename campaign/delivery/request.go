package delivery

import (
	"context"
	"errors"
	"fmt"

	"healthctl/campaign/delivery/provider"
	"healthctl/internal/calendar"
)

// Refused is kept with a message that a provider has refused by itself, and that still waits.
type Refused struct {
	Reason string `json:"reason"`
	// Recoveries is the provider's count from which another message is known to have been accepted since.
	Recoveries int64 `json:"recoveries"`
}

// providerError is a failure that is kept in the provider's Health.
type providerError struct {
	provider string
	err      error
}

func (e providerError) Error() string { return fmt.Sprintf("provider %s: %v", e.provider, e.err) }
func (e providerError) Unwrap() error { return e.err }

// transfer hands one batch to a provider, in as many requests as that takes.
//
// A refusal alone does not show whether the message or the provider is at fault. So a
// message fails only when it is refused again after the provider has accepted another.
type transfer struct {
	*Dispatcher
	load  *load
	route *route
	// accepted says that a part of the batch was accepted, after the whole had been refused.
	accepted bool
}

// send sends a batch, or a part of it. A refused one is cut in two until the message at fault stands alone.
func (t *transfer) send(ctx context.Context, batch []item) {
	for len(batch) > 0 && ctx.Err() == nil {
		now := t.Outbox.now()
		if until := t.route.restsUntil(); until > now {
			t.postpone(batch, until)
			return
		}
		all, err := t.Outbox.Health.Get(ctx)
		if err != nil {
			t.complain(ctx, err)
			t.postpone(batch, now+calendar.Second)
			return
		}
		health := all[t.route.name]
		if !health.Down() {
			t.request(ctx, batch, health)
			return
		}
		// Only a message that is accepted shows that the provider is back, so a few are tried, one by one.
		if until, allowed := t.route.probe(batch[0].letter.Campaign, now); allowed {
			t.request(ctx, batch[:1], health)
		} else {
			t.postpone(batch[:1], until)
		}
		batch = batch[1:]
	}
}

// request makes one request. health is the provider's before it.
func (t *transfer) request(ctx context.Context, batch []item, health Health) {
	envelopes := make([]provider.Envelope, len(batch))
	for i, it := range batch {
		envelopes[i] = it.letter.envelope(it.message)
	}
	// A request that has begun runs to its end, so that its outcome is known.
	lasting := context.WithoutCancel(ctx)
	acceptedBefore := t.route.accepted.Load()
	answer := t.route.provider.Send(lasting, envelopes)
	until := t.route.settle(answer, t.Outbox.now())
	refusal, refused := errors.AsType[provider.Refusal](answer)
	if refused && len(batch) > 1 {
		t.send(ctx, batch[:len(batch)/2])
		t.send(ctx, batch[len(batch)/2:])
		return
	}
	t.load.change(func() {
		for _, it := range batch {
			it.letter.Begun = true
			it.message.Attempts++
		}
	})
	var err error
	switch {
	case answer == nil:
		err = t.noteAcceptance(lasting, batch, health)
	case refused:
		err = t.noteRefusal(lasting, batch[0], refusal, health, t.route.accepted.Load() > acceptedBefore)
	default:
		t.postpone(batch, until)
		t.complain(ctx, providerError{t.route.name, answer})
		_, err = t.Outbox.editHealth(lasting, t.route.name, func(h *Health) { h.noteFailure(answer.Error(), batch) })
	}
	t.complain(ctx, err)
}

func (t *transfer) noteAcceptance(ctx context.Context, batch []item, before Health) error {
	t.accepted = true
	t.route.accepted.Add(1)
	now := t.Outbox.now()
	t.load.change(func() {
		t.load.accepted = true
		for _, it := range batch {
			it.message.End(Sent, "", now)
		}
	})
	// A request that began before the trouble does not show that it is over.
	if before.Cause == "" {
		return nil
	}
	t.route.endProbes()
	_, err := t.Outbox.editHealth(ctx, t.route.name, (*Health).noteAcceptance)
	return err
}

// noteRefusal fails a message or has it wait. alongside says that another was accepted during its request.
func (t *transfer) noteRefusal(ctx context.Context, it item, refusal provider.Refusal, before Health, alongside bool) error {
	m, now := it.message, t.Outbox.now()
	anotherAccepted := t.accepted || m.Refused != nil && before.Recoveries >= m.Refused.Recoveries
	if anotherAccepted && !before.Down() {
		t.load.change(func() { m.End(Failed, refusal.Reason, now) })
		if before.Cause == "" {
			return nil
		}
		_, err := t.Outbox.editHealth(ctx, t.route.name, func(h *Health) { h.forget(it.letter.SSOID) })
		return err
	}
	health, err := t.Outbox.editHealth(ctx, t.route.name, func(h *Health) { h.noteRefusal(refusal.Reason, it) })
	t.load.change(func() {
		it.letter.Deferred = max(it.letter.Deferred, now+backoff(m.Attempts-1))
		if err != nil {
			return
		}
		m.Refused = &Refused{Reason: refusal.Reason, Recoveries: health.Recoveries + 1}
		if alongside {
			m.Refused.Recoveries = health.Recoveries
		}
	})
	t.route.refused.Store(true)
	if health.Down() {
		t.tell(fmt.Errorf("provider %s: %s", t.route.name, health.Describe()))
	}
	return err
}

// postpone has messages wait for a provider that is failing or down.
func (t *transfer) postpone(batch []item, until calendar.Micros) {
	t.load.change(func() {
		t.load.postponed = max(t.load.postponed, until)
		for _, it := range batch {
			it.letter.Deferred = max(it.letter.Deferred, until)
		}
	})
}
