package campaign

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"healthctl/campaign/sources"
	"healthctl/campaign/trigger"
	"healthctl/internal/layout"
	"healthctl/internal/recent"
)

// send delivers the messages of one campaign while queue adds to them. An empty id stands for all campaigns.
func (c *Campaigns) send(ctx context.Context, id string, queue func(context.Context) error) (Tally, error) {
	if _, err := c.history.Reconcile(ctx); err != nil {
		return Tally{}, err
	}
	if err := c.watch(collectTask, c.Collect)(ctx); err != nil {
		return Tally{}, err
	}
	if err := c.watch(optOutsTask, c.enqueuer.Share)(ctx); err != nil {
		return Tally{}, err
	}
	since, err := c.Warehouse.Head(ctx)
	if err != nil {
		return Tally{}, err
	}
	err = c.drain(ctx, id, queue)
	if ctx.Err() != nil {
		return Tally{}, err
	}
	t, tallyErr := c.history.Tally(ctx, id, since)
	if trouble := c.Dispatcher.Trouble(ctx); err == nil && t.Waiting > 0 && trouble != nil {
		err = fmt.Errorf("%s stay in the outbox for the next run: %w", layout.Count(t.Waiting, "message"), trouble)
	}
	if _, reported := errors.AsType[*sources.Wait](err); !reported {
		err = errors.Join(err, c.logSourceWaits(ctx, id))
	}
	return t, errors.Join(err, tallyErr)
}

// drain queues, sends and records at the same time, until queue has returned and nothing more can be sent.
func (c *Campaigns) drain(ctx context.Context, id string, queue func(context.Context) error) error {
	collecting, stopCollecting := context.WithCancel(ctx)
	defer stopCollecting()
	var group errgroup.Group
	group.Go(func() error {
		// A collection that is under way is allowed to finish.
		collect := func(context.Context) error { return c.Collect(ctx) }
		recent.Repeat(collecting, 5*time.Second, c.Logger, string(collectTask), collect)
		return nil
	})
	posted := make(chan struct{})
	group.Go(func() error {
		defer close(posted)
		return queue(ctx)
	})
	err := c.Dispatcher.Drain(ctx, id, posted)
	stopCollecting()
	return errors.Join(group.Wait(), err)
}

// logSourceWaits says why a campaign has not sent all that is due. An empty id stands for all campaigns.
func (c *Campaigns) logSourceWaits(ctx context.Context, id string) error {
	states, err := c.Outbox.Present(ctx)
	if err != nil {
		return err
	}
	waits, err := c.sources.Waits(ctx, c.registry, states)
	for _, wait := range waits {
		if id == "" || id == wait.Campaign {
			c.Logger.Warn(wait.Error())
		}
	}
	return err
}

// RunDue tests the triggers that are due, queues the campaigns whose time has come, and sends all that can be sent.
func (c *Campaigns) RunDue(ctx context.Context) (Tally, error) {
	runTriggers := func(ctx context.Context) error { return trigger.RunOnce(ctx, c.triggers) }
	t, err := c.send(ctx, "", func(ctx context.Context) error {
		triggersErr := c.watch(triggersTask, runTriggers)(ctx)
		schedulesErr := c.watch(schedulesTask, c.QueueDue)(ctx)
		return errors.Join(triggersErr, schedulesErr, c.history.CheckHeld(ctx))
	})
	if err != nil {
		return t, err
	}
	return t, c.noteFailure(ctx, sendingTask, nil)
}

// Serve does the work of RunDue continuously, until ctx ends.
func (c *Campaigns) Serve(ctx context.Context) {
	c.waitForOutbox(ctx)
	var running sync.WaitGroup
	running.Go(func() { recent.Repeat(ctx, time.Second, c.Logger, "outbox", c.checkOutbox) })
	repeat := func(pause time.Duration, t task, work func(context.Context) error) {
		running.Go(func() { recent.Repeat(ctx, pause, c.Logger, string(t), c.watch(t, work)) })
	}
	triggers := trigger.NewRunner(c.triggers)
	repeat(10*time.Millisecond, triggersTask, triggers.Step)
	repeat(250*time.Millisecond, schedulesTask, c.QueueDue)
	repeat(2*time.Second, collectTask, c.Collect)
	repeat(time.Second, optOutsTask, c.enqueuer.Share)
	repeat(time.Second, sendingTask, func(context.Context) error { return c.Dispatcher.Fault() })
	c.Dispatcher.Run(ctx)
	running.Wait()
	if err := triggers.Close(context.WithoutCancel(ctx)); err != nil {
		c.Logger.Warn("triggers", "error", err)
	}
}

// waitForOutbox returns once the outbox is known to be the one that this warehouse remembers, or ctx has ended.
// Nothing may be sent before that.
func (c *Campaigns) waitForOutbox(ctx context.Context) {
	waiting, done := context.WithCancel(ctx)
	defer done()
	recent.Repeat(waiting, time.Second, c.Logger, "outbox", func(context.Context) error {
		_, err := c.history.Reconcile(ctx)
		if err == nil {
			done()
		}
		return err
	})
}

func (c *Campaigns) checkOutbox(ctx context.Context) error {
	if _, err := c.history.Reconcile(ctx); err != nil {
		return err
	}
	return c.history.CheckHeld(ctx)
}
