package campaign

import (
	"context"
	"errors"
	"fmt"
	"math"

	"healthctl/campaign/delivery"
	"healthctl/internal/calendar"
	"healthctl/internal/store"
	"healthctl/rules/audience"
)

var stateChanges = map[delivery.State]string{
	delivery.Active:    "resumed",
	delivery.Paused:    "paused",
	delivery.Withdrawn: "cancelled",
}

// SetState pauses, resumes or cancels a campaign. Nothing else changes its state. Cancelling drops what is waiting.
func (c *Campaigns) SetState(ctx context.Context, id string, state delivery.State, by string) error {
	if id == delivery.Weekly && state == delivery.Withdrawn {
		return errors.New("the weekly push cannot be cancelled; pause it, and what waits will expire")
	}
	l, err := c.findOrWeekly(ctx, id)
	if err != nil {
		return err
	}
	head, err := c.Warehouse.Head(ctx)
	if err != nil {
		return err
	}
	// Workers on other machines go on at once, so they must know of all who opted out during the pause.
	if state == delivery.Active {
		if err := c.share(ctx); err != nil {
			return err
		}
	}
	if _, err := c.Outbox.EditCampaignState(ctx, id, func(s *delivery.CampaignState) error {
		switch state {
		case delivery.Active:
			resume(s, l.Rule, c.now(), int64(head))
		case delivery.Withdrawn:
			s.Dropped, s.Running, s.Postponed = s.Generation, 0, false
		case delivery.Paused:
			if s.State == delivery.Withdrawn {
				return fmt.Errorf("%s is cancelled, and sends nothing until `healthctl campaign resume %[1]s`", id)
			}
		default:
			return fmt.Errorf("there is no state %q", state)
		}
		s.State = state
		return nil
	}); err != nil {
		return err
	}
	if state == delivery.Withdrawn {
		if err := c.dropWaiting(ctx, id); err != nil {
			return err
		}
	}
	return c.Log(ctx, by, stateChanges[state], id)
}

// findOrWeekly returns a campaign as it now stands. The weekly push has no rule.
func (c *Campaigns) findOrWeekly(ctx context.Context, id string) (live, error) {
	board, err := c.Outbox.Present(ctx)
	if err != nil || id == delivery.Weekly {
		return live{CampaignState: board.Campaigns[id]}, err
	}
	return c.find(ctx, board, id)
}

// resume makes a campaign active. head is the warehouse's latest commit.
func resume(s *delivery.CampaignState, r *audience.Rule, now calendar.Micros, head int64) {
	trigger := r != nil && r.Type == audience.Trigger
	switch s.State {
	case delivery.Withdrawn:
		// Events and scheduled times from while it was cancelled do not count.
		s.Generation++
		s.Edited = wholeSecond(now)
		if trigger {
			s.Applied, s.Commit = wholeSecond(now), head
		}
	case delivery.Paused:
		s.Resumed = now
		if trigger {
			// Whoever has repaid during the pause is not to be chased.
			s.Generation++
		}
	case delivery.Active:
	}
	s.State = delivery.Active
}

// wholeSecond rounds down, since databases and clients often give an event's time in whole seconds.
func wholeSecond(t calendar.Micros) calendar.Micros { return t / calendar.Second * calendar.Second }

func checkActive(l live) error {
	if l.State != delivery.Active {
		return fmt.Errorf("%s is %s; run `healthctl campaign resume %[1]s` first", l.ID, l.State)
	}
	return nil
}

func (c *Campaigns) dropWaiting(ctx context.Context, id string) error {
	if err := c.Outbox.Cancel(ctx, id); err != nil {
		return err
	}
	timers := store.Claim{
		Queues: []store.Queue{timerLane}, After: math.MinInt64, Due: delivery.Never, Only: id, Size: math.MaxInt32,
	}
	for {
		parcels, err := c.Store.Batches().Claim(ctx, timers)
		if err != nil {
			return err
		}
		if len(parcels) == 0 {
			return c.Collect(ctx)
		}
		if err := c.Store.Batches().Remove(ctx, store.IDs(parcels)); err != nil {
			return err
		}
	}
}

// Outlook is what resuming a campaign would send.
type Outlook struct {
	// Waiting counts the messages in the outbox that would go on, and New those of an occurrence whose time has come.
	Waiting, New int64
}

// Total returns how many messages that is at most.
func (o Outlook) Total() int64 { return o.Waiting + o.New }

// Outlook counts what would be sent if a campaign were resumed now.
func (c *Campaigns) Outlook(ctx context.Context, id string) (o Outlook, err error) {
	l, err := c.findOrWeekly(ctx, id)
	if err != nil {
		return o, err
	}
	waiting, err := delivery.Waiting(ctx, c.Store.Batches(), delivery.Sending, delivery.Rehearsing)
	if err != nil {
		return o, err
	}
	cancelled := l.State == delivery.Withdrawn
	resume(&l.CampaignState, l.Rule, c.now(), 0)
	var due calendar.Micros
	if l.Rule != nil && l.Type == audience.Usual {
		due = c.occasion(l, c.now())
	}
	if !cancelled && (!l.Postponed || due > 0) {
		o.Waiting = waiting[id]
	}
	if due == 0 {
		return o, nil
	}
	err = c.eachBatch(ctx, l, due, func(b *batch) error {
		letters, err := b.take(ctx)
		if err != nil {
			return err
		}
		sendable, err := c.countSendable(ctx, letters)
		o.New += sendable
		return err
	})
	return o, err
}

// countSendable counts the messages that are whole, not held out, and for users who have not opted out.
func (c *Campaigns) countSendable(ctx context.Context, letters []*delivery.Delivery) (n int64, err error) {
	optedOut, err := c.Outbox.OptedOut(ctx, letters)
	for _, l := range optedOut {
		l.End(delivery.Suppressed, delivery.OptedOut, 0)
	}
	for _, l := range letters {
		for _, m := range l.Messages {
			if m.Outcome == "" {
				n++
			}
		}
	}
	return n, err
}
