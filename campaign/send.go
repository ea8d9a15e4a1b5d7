package campaign

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"healthctl/campaign/delivery"
	"healthctl/internal/layout"
	"healthctl/internal/recent"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// Tally counts the messages that ended during a call, whichever process sent them.
type Tally struct {
	Sent   int64 `json:"sent"`
	Warmed int64 `json:"warmed"`
	// Skipped counts those that were suppressed, and Failed those that could not be written or were refused.
	Skipped int64 `json:"skipped"`
	Failed  int64 `json:"failed"`
	// Waiting counts those still in the outbox, as in quiet hours.
	Waiting   int64 `json:"waiting"`
	Rehearsal bool  `json:"rehearsal,omitempty"`
}

// send delivers one campaign's messages, or with no id everyone's, while queue adds to them.
func (c *Campaigns) send(ctx context.Context, id string, queue func(context.Context) error) (t Tally, err error) {
	if _, err := c.reconcile(ctx); err != nil {
		return t, err
	}
	if err := c.watch(collectTask, c.Collect)(ctx); err != nil {
		return t, err
	}
	if err := c.watch(optOutsTask, c.share)(ctx); err != nil {
		return t, err
	}
	since, err := c.Warehouse.Head(ctx)
	if err != nil {
		return t, err
	}
	collecting, stop := context.WithCancel(ctx)
	defer stop()
	var group errgroup.Group
	group.Go(func() error {
		recent.Repeat(collecting, 5*time.Second, c.Logger, "recording deliveries", func(context.Context) error { return c.Collect(ctx) })
		return nil
	})
	posted := make(chan struct{})
	group.Go(func() error {
		defer close(posted)
		return queue(ctx)
	})
	err = c.Dispatcher.Drain(ctx, id, posted)
	stop()
	if err = errors.Join(group.Wait(), err); ctx.Err() != nil {
		return t, err
	}
	t, tallyErr := c.tally(ctx, id, since)
	if trouble := c.Dispatcher.Trouble(ctx); err == nil && t.Waiting > 0 && trouble != nil {
		err = fmt.Errorf("%s stay in the outbox for the next run: %w", layout.Count(t.Waiting, "message"), trouble)
	}
	if _, told := errors.AsType[*SourceWait](err); !told {
		err = errors.Join(err, c.tellSourceWaits(ctx, id))
	}
	return t, errors.Join(err, tallyErr)
}

// tellSourceWaits says why one campaign, or with no id each, has not sent all that is due.
func (c *Campaigns) tellSourceWaits(ctx context.Context, id string) error {
	board, err := c.Outbox.Present(ctx)
	if err != nil {
		return err
	}
	waits, err := c.sourceWaits(ctx, board)
	for _, wait := range waits {
		if id == "" || id == wait.Campaign {
			c.Logger.Warn(wait.Error())
		}
	}
	return err
}

func (c *Campaigns) tally(ctx context.Context, id string, since warehouse.Commit) (t Tally, err error) {
	t.Rehearsal = c.Rehearsal()
	if err := c.Collect(ctx); err != nil {
		return t, err
	}
	waiting, err := delivery.Waiting(ctx, c.Store.Batches(), delivery.Sending, delivery.Rehearsing)
	if err != nil {
		return t, err
	}
	for campaign, n := range waiting {
		if campaign == cmp.Or(id, campaign) {
			t.Waiting += n
		}
	}
	s, err := c.Warehouse.Snapshot(ctx, tables.Deliveries)
	if err != nil {
		return t, err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	e, err := c.Warehouse.WideEngine()
	if err != nil || len(s.Changed(tables.Deliveries, warehouse.Region{}, since)) == 0 {
		return t, err
	}
	err = e.Each(ctx, `SELECT count(*) FILTER (outcome = 'sent'), count(*) FILTER (warmed), count(*) FILTER (outcome = 'suppressed'), count(*) FILTER (outcome = 'failed')
		FROM (`+s.Changes(tables.Deliveries, warehouse.Region{}, since)+") WHERE $1 IN ('', campaign)", []any{&t.Sent, &t.Warmed, &t.Skipped, &t.Failed}, func() error { return nil }, id)
	return t, err
}

// RunDue tests the triggers that are due, queues the campaigns whose time has come, and sends all that can be sent.
func (c *Campaigns) RunDue(ctx context.Context) (Tally, error) {
	t, err := c.send(ctx, "", func(ctx context.Context) error {
		return errors.Join(c.watch(triggersTask, c.fireDue)(ctx), c.watch(schedulesTask, c.QueueDue)(ctx),
			c.heldBack(ctx))
	})
	if err != nil {
		return t, err
	}
	return t, c.noteFailure(ctx, sendingTask, nil)
}

// Serve does the same continuously, until ctx ends.
func (c *Campaigns) Serve(ctx context.Context) {
	var group errgroup.Group
	repeat := func(pause time.Duration, what string, work func(context.Context) error) {
		group.Go(func() error {
			recent.Repeat(ctx, pause, c.Logger, what, work)
			return nil
		})
	}
	// Nothing leaves before the outbox is known to be the one that this warehouse remembers.
	check := func(ctx context.Context) error {
		_, err := c.reconcile(ctx)
		return err
	}
	first, checked := context.WithCancel(ctx)
	recent.Repeat(first, time.Second, c.Logger, "outbox", func(context.Context) error {
		err := check(ctx)
		if err == nil {
			checked()
		}
		return err
	})
	checked()
	triggers := c.triggers(true)
	repeat(time.Second, "outbox", func(ctx context.Context) error {
		if err := check(ctx); err != nil {
			return err
		}
		return c.heldBack(ctx)
	})
	watch := func(pause time.Duration, t task, work func(context.Context) error) {
		repeat(pause, string(t), c.watch(t, work))
	}
	watch(10*time.Millisecond, triggersTask, triggers.step)
	watch(250*time.Millisecond, schedulesTask, c.QueueDue)
	watch(2*time.Second, collectTask, c.Collect)
	watch(time.Second, optOutsTask, c.share)
	watch(time.Second, sendingTask, func(context.Context) error { return c.Dispatcher.Fault() })
	c.Dispatcher.Run(ctx)
	_ = group.Wait()
	if err := triggers.close(context.WithoutCancel(ctx)); err != nil {
		c.Logger.Warn("triggers", "error", err)
	}
}
