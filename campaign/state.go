package campaign

import (
	"context"
	"errors"

	"healthctl/campaign/delivery"
	"healthctl/campaign/enqueue"
	"healthctl/campaign/trigger"
	"healthctl/internal/calendar"
	"healthctl/rules/audience"
)

// stateChanges has the word in the log for a change to each state.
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
	campaign, err := c.registry.Get(ctx, id)
	if err != nil {
		return err
	}
	head, err := c.Warehouse.Head(ctx)
	if err != nil {
		return err
	}
	// Workers on other machines go on at once, so they must know of all who opted out during the pause.
	if state == delivery.Active {
		if err := c.enqueuer.Share(ctx); err != nil {
			return err
		}
	}
	if err := c.registry.SetState(ctx, id, campaign.Rule, state, int64(head)); err != nil {
		return err
	}
	if state == delivery.Withdrawn {
		if err := c.dropWaiting(ctx, id); err != nil {
			return err
		}
	}
	return c.Log(ctx, by, stateChanges[state], id)
}

func (c *Campaigns) dropWaiting(ctx context.Context, id string) error {
	if err := c.Outbox.Cancel(ctx, id); err != nil {
		return err
	}
	if err := trigger.DropTimers(ctx, c.Store.Batches(), id); err != nil {
		return err
	}
	return c.Collect(ctx)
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
	campaign, err := c.registry.Get(ctx, id)
	if err != nil {
		return o, err
	}
	waiting, err := delivery.Waiting(ctx, c.Store.Batches(), delivery.Sending, delivery.Rehearsing)
	if err != nil {
		return o, err
	}
	resumed := campaign.AfterResume(c.now())
	var due calendar.Micros
	if resumed.Rule != nil && resumed.Type == audience.Usual {
		due = resumed.DueRun(c.now(), c.Zone)
	}
	if campaign.State != delivery.Withdrawn && (!resumed.Postponed || due > 0) {
		o.Waiting = waiting[id]
	}
	if due == 0 {
		return o, nil
	}
	err = c.eachBatch(ctx, resumed, due, func(b *enqueue.Batch) error {
		deliveries, err := b.Take(ctx)
		if err != nil {
			return err
		}
		sendable, err := c.enqueuer.CountSendable(ctx, deliveries)
		o.New += sendable
		return err
	})
	return o, err
}
