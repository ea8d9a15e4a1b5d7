// Package trigger follows the events. It turns each event that sets a trigger
// off into a timer, tests the trigger's conditions when the timer is due, and
// queues the messages of the users who match.
//
// It imports the other packages below campaign, except push.
package trigger

import (
	"context"
	"errors"
	"time"

	"healthctl/campaign/enqueue"
	"healthctl/campaign/registry"
	"healthctl/campaign/sources"
	"healthctl/campaign/targeting"
	"healthctl/rules/audience"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

const (
	// saveInterval is how often the timers in memory are stored.
	saveInterval = 2 * time.Second
	// idleInterval is how often due timers are looked for while the warehouse does not change.
	idleInterval = 200 * time.Millisecond
	// maxDue is how many events, or stored timers, are tested at a time.
	maxDue = 20_000
)

// consumer turns events into timers. It reads users too, so that the working copy learns of deleted users.
//
// It has no version, and never asks whether it is outdated. Its output is messages, which cannot be made
// again, so it always goes on from its cursor.
var consumer = warehouse.Consumer{Name: "triggers", Inputs: []*warehouse.Table{tables.Events, tables.Users}}

// Options are what triggers work with.
type Options struct {
	Warehouse    *warehouse.Warehouse
	Finder       targeting.Finder
	Registry     *registry.Registry
	Capabilities registry.Capabilities
	Sources      sources.Tracker
	Enqueuer     *enqueue.Enqueuer
}

// Runner runs the triggers while it holds the consumer's lock. It is not safe for concurrent use.
//
// The timers that it holds only in memory come from events above its stored cursor. After a crash
// they are made again, and their idempotency keys stop a second message.
type Runner struct {
	Options
	// unlock is nil until this process has the lock.
	unlock warehouse.Unlock
	// workingCopy is nil in a process that ends soon.
	workingCopy *workingCopy

	// seen is the commit up to which events have become timers, and saved that up to which those are stored.
	seen, saved         warehouse.Commit
	waiting             []timer
	lastRound, lastSave time.Time
}

// NewRunner returns a runner for a server, which calls Step again and again, and then Close.
func NewRunner(o Options) *Runner { return &Runner{Options: o, workingCopy: &workingCopy{}} }

// RunOnce tests all that is due, unless a running server does.
func RunOnce(ctx context.Context, o Options) error {
	r := &Runner{Options: o}
	return errors.Join(r.Step(ctx), r.Close(ctx))
}

// Close stores the waiting timers and the cursor, and releases the lock.
func (r *Runner) Close(ctx context.Context) error {
	if r.unlock == nil {
		return nil
	}
	defer r.unlock()
	return r.save(ctx)
}

// Step takes in the new events, and tests the timers that are due.
func (r *Runner) Step(ctx context.Context) error {
	head, err := r.Warehouse.Head(ctx)
	if err != nil || head == r.seen && time.Since(r.lastRound) < idleInterval {
		return err
	}
	r.lastRound = time.Now()
	states, err := r.Registry.Outbox.Present(ctx)
	if err != nil {
		return err
	}
	campaigns, err := r.Registry.OfType(ctx, states, audience.Trigger)
	if err != nil || len(campaigns) == 0 && r.unlock == nil {
		r.seen = head
		return err
	}
	if states.Real && r.Capabilities.Rehearsal() {
		return registry.ErrNoProviders
	}
	if r.unlock == nil {
		r.unlock, err = r.Warehouse.TryLock(consumer.Name)
		if errors.Is(err, warehouse.ErrBusy) {
			r.seen = head
			return nil
		}
		if err != nil {
			return err
		}
		// The first round with the lock starts from the stored cursor.
		r.seen = 0
	}
	if err := r.runRound(ctx); err != nil {
		return err
	}
	if time.Since(r.lastSave) < saveInterval && len(r.waiting) < maxDue {
		return nil
	}
	return r.save(ctx)
}

// save stores the waiting timers, and then the cursor.
func (r *Runner) save(ctx context.Context) (err error) {
	if err := r.storeWaiting(ctx); err != nil {
		return err
	}
	r.lastSave = time.Now()
	if r.seen <= r.saved {
		return nil
	}
	tx, err := r.Warehouse.Consume(ctx, consumer)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, tx.Close()) }()
	if len(tx.ChangesSince(tables.Events, r.saved).Files) == 0 {
		return nil
	}
	tx.AdvanceTo(r.seen)
	if err := tx.Commit(ctx); err != nil {
		return err
	}
	r.saved = r.seen
	return nil
}
