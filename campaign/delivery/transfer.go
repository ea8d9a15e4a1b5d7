package delivery

import (
	"context"
	"errors"
	"fmt"

	"healthctl/campaign/delivery/provider"
	"healthctl/internal/calendar"
)

// Refused is stored with a waiting message that a provider has refused in a request with no other message.
type Refused struct {
	Reason string `json:"reason"`
	// Once the provider's Health.Recoveries has reached Recoveries, it has accepted another message since the refusal.
	Recoveries int64 `json:"recoveries"`
}

// transfer hands one batch of messages to a provider, in as many requests as that takes.
//
// A refusal alone does not show whether the message or the provider is at fault. So a
// message fails only when it is refused again after the provider has accepted another.
type transfer struct {
	*Dispatcher
	lease *lease
	route *route
	// partAccepted says that the provider accepted a part of the batch, after it had refused the whole.
	partAccepted bool
}

// send sends the batch, or a part of it, unless the provider must be left alone for now.
func (t *transfer) send(ctx context.Context, batch []outgoing) {
	for len(batch) > 0 && ctx.Err() == nil {
		now := t.Outbox.now()
		if until := t.route.nextAttempt(); until > now {
			t.postpone(batch, until)
			return
		}
		all, err := t.Outbox.Health.Get(ctx)
		if err != nil {
			t.noteFailure(ctx, err)
			t.postpone(batch, now+calendar.Second)
			return
		}
		health := all[t.route.name]
		if !health.Down() {
			t.request(ctx, batch, health)
			return
		}
		// Only an accepted message shows that the provider works again, so a few are tried, one by one.
		if until, allowed := t.route.probe(batch[0].delivery.Campaign, now); allowed {
			t.request(ctx, batch[:1], health)
		} else {
			t.postpone(batch[:1], until)
		}
		batch = batch[1:]
	}
}

// request makes one request, and records its result. before is the provider's health before the request.
// If the provider refuses several messages, each half is sent by itself, until the message at fault is alone.
func (t *transfer) request(ctx context.Context, batch []outgoing, before Health) {
	envelopes := make([]provider.Envelope, len(batch))
	for i, out := range batch {
		envelopes[i] = out.delivery.envelope(out.message)
	}
	// A request that has begun runs to its end, so that its outcome is known.
	uncancelled := context.WithoutCancel(ctx)
	acceptedBefore := t.route.accepted.Load()
	sendErr := t.route.provider.Send(uncancelled, envelopes)
	retryAt := t.route.recordResult(sendErr, t.Outbox.now())
	refusal, refused := errors.AsType[provider.Refusal](sendErr)
	if refused && len(batch) > 1 {
		t.send(ctx, batch[:len(batch)/2])
		t.send(ctx, batch[len(batch)/2:])
		return
	}
	t.lease.change(func() {
		for _, out := range batch {
			out.delivery.Begun = true
			out.message.Attempts++
		}
	})
	var err error
	switch {
	case sendErr == nil:
		err = t.recordAcceptance(uncancelled, batch, before)
	case refused:
		acceptedMeanwhile := t.route.accepted.Load() > acceptedBefore
		err = t.recordRefusal(uncancelled, batch[0], refusal, before, acceptedMeanwhile)
	default:
		t.postpone(batch, retryAt)
		t.noteFailure(ctx, providerError{t.route.name, sendErr})
		_, err = t.Outbox.editHealth(uncancelled, t.route.name, func(h *Health) {
			h.addFailure(sendErr.Error(), batch)
		})
	}
	t.noteFailure(ctx, err)
}

func (t *transfer) recordAcceptance(ctx context.Context, batch []outgoing, before Health) error {
	t.partAccepted = true
	t.route.accepted.Add(1)
	now := t.Outbox.now()
	t.lease.change(func() {
		t.lease.accepted = true
		for _, out := range batch {
			out.message.End(Sent, "", now)
		}
	})
	// A request that began before a failure does not show that the provider has recovered from it.
	if before.Cause == "" {
		return nil
	}
	t.route.endProbes()
	_, err := t.Outbox.editHealth(ctx, t.route.name, (*Health).addAcceptance)
	return err
}

// recordRefusal fails a refused message, or has it wait.
// acceptedMeanwhile says that the provider accepted another request during this one.
func (t *transfer) recordRefusal(
	ctx context.Context, out outgoing, refusal provider.Refusal, before Health, acceptedMeanwhile bool,
) error {
	m := out.message
	now := t.Outbox.now()
	acceptedSinceLastRefusal := m.Refused != nil && before.Recoveries >= m.Refused.Recoveries
	if (t.partAccepted || acceptedSinceLastRefusal) && !before.Down() {
		t.lease.change(func() { m.End(Failed, refusal.Reason, now) })
		if before.Cause == "" {
			return nil
		}
		_, err := t.Outbox.editHealth(ctx, t.route.name, func(h *Health) { h.removeRefusal(out.delivery.SSOID) })
		return err
	}
	health, err := t.Outbox.editHealth(ctx, t.route.name, func(h *Health) { h.addRefusal(refusal.Reason, out) })
	t.lease.change(func() {
		out.delivery.Deferred = max(out.delivery.Deferred, now+pauseAfter(m.Attempts))
		if err != nil {
			return
		}
		m.Refused = &Refused{Reason: refusal.Reason, Recoveries: health.Recoveries + 1}
		if acceptedMeanwhile {
			m.Refused.Recoveries = health.Recoveries
		}
	})
	t.route.refused.Store(true)
	if health.Down() {
		t.warn(fmt.Errorf("provider %s: %s", t.route.name, health.Describe()))
	}
	return err
}

// postpone has messages wait for a provider that is failing or down.
func (t *transfer) postpone(batch []outgoing, until calendar.Micros) {
	t.lease.change(func() {
		t.lease.postponed = max(t.lease.postponed, until)
		for _, out := range batch {
			out.delivery.Deferred = max(out.delivery.Deferred, until)
		}
	})
}
