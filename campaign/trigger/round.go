package trigger

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"healthctl/campaign/delivery"
	"healthctl/campaign/registry"
	"healthctl/campaign/sources"
	"healthctl/campaign/targeting"
	"healthctl/internal/calendar"
	"healthctl/rules/audience"
	"healthctl/sql"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// maxWaiting is how many new timers a round keeps in memory before it stores them.
const maxWaiting = 10 * maxDue

// round is one pass over the new events and the due timers, on one snapshot.
type round struct {
	*Runner
	snapshot *targeting.Snapshot
	states   delivery.CampaignStates
	// valid lists the campaigns whose rules compile and can be sent.
	valid []registry.Campaign
	// ready has, for each of those, the time up to which its timers may be tested.
	ready map[string]calendar.Micros
}

func (r *Runner) runRound(ctx context.Context) (err error) {
	// The sources are asked before the snapshot, so it has all that they claim.
	progress, err := r.Sources.Progress(ctx)
	if err != nil {
		return err
	}
	erasures, err := r.Warehouse.ErasuresDone(ctx)
	if err != nil {
		return err
	}
	snapshot, err := r.Finder.Snapshot(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, snapshot.Close()) }()
	// The rules are read after the snapshot, so none of them misses an event.
	states, err := r.Registry.Outbox.Present(ctx)
	if err != nil {
		return err
	}
	campaigns, err := r.Registry.OfType(ctx, states, audience.Trigger)
	if err != nil {
		return err
	}
	this := &round{Runner: r, snapshot: snapshot, states: states}
	unfit := this.validate(campaigns, progress)
	if err := r.workingCopy.update(ctx, snapshot, this.valid, erasures); err != nil {
		return err
	}
	if err := this.makeTimers(ctx, campaigns); err != nil {
		return err
	}
	return errors.Join(this.fireWaiting(ctx), this.fireStored(ctx), unfit)
}

// validate fills valid and ready. It returns the errors of the rules that no longer fit the data, whose timers wait.
func (r *round) validate(campaigns []registry.Campaign, progress sources.Progress) (unfit error) {
	r.ready = map[string]calendar.Micros{}
	for _, c := range campaigns {
		q, err := r.snapshot.Firings([]*audience.Rule{c.Rule}, r.snapshot.Now)
		if err == nil {
			err = r.Capabilities.CheckSendable(c.Rule)
		}
		if err != nil {
			unfit = errors.Join(unfit, fmt.Errorf("%s waits: %w", c.ID, registry.UnfitError{Cause: err}))
			continue
		}
		r.valid = append(r.valid, c)
		ready, _ := r.Sources.TimersReady(c, progress)
		r.ready[c.ID] = min(r.snapshot.Now, ready)
		if r.snapshot.CheckLoaded(q) != nil {
			r.ready[c.ID] = 0
		}
	}
	return unfit
}

// makeTimers makes a timer of each new event for each campaign that it sets off.
func (r *round) makeTimers(ctx context.Context, campaigns []registry.Campaign) error {
	s := r.snapshot
	firstApplied := s.Position.Commit
	byEvent := map[string][]registry.Campaign{}
	for _, c := range campaigns {
		byEvent[c.TriggerEvent] = append(byEvent[c.TriggerEvent], c)
		firstApplied = min(firstApplied, warehouse.Commit(c.Commit))
	}
	if r.seen == 0 {
		r.saved = s.Cursor(consumer.Name, tables.Events)
		r.seen = r.saved
	}
	since := max(r.seen, firstApplied)
	if len(s.ChangesSince(tables.Events, since).Files) == 0 {
		r.seen = s.Position.Commit
		return nil
	}
	var t timer
	var name string
	var arrival int64
	add := func() error {
		for _, c := range byEvent[name] {
			if t.At < c.Applied || arrival <= c.Commit {
				continue
			}
			t.campaign = c.ID
			t.Generation = c.Generation
			t.Due = c.Due(t.At, s.Zone)
			r.waiting = append(r.waiting, t)
		}
		if len(r.waiting) < maxWaiting {
			return nil
		}
		return r.storeWaiting(ctx)
	}
	changes := s.Changes(tables.Events, warehouse.Region{}, since)
	steps := []sql.Step{{Name: "changed_events", Query: changes, Reread: true}}
	query := sql.With(steps, sql.Text("campaign/arrived_events"))
	dest := []any{&t.SSOID, &t.ID, &t.Variant, &t.At, &name, &arrival}
	// If this fails part-way, the same timers are made again, and their idempotency keys stop a second message.
	if err := s.Engine.Each(ctx, query, dest, add, int64(since), slices.Collect(maps.Keys(byEvent))); err != nil {
		return err
	}
	r.seen = s.Position.Commit
	return nil
}

func (r *round) isDue(t timer) bool { return t.Due > r.states.Fence && t.Due <= r.ready[t.campaign] }

func (r *round) isCancelled(t timer) bool { return r.states.Campaigns[t.campaign].Drops(t.Generation) }

// fireWaiting tests the timers in memory that are due.
func (r *round) fireWaiting(ctx context.Context) error {
	due := slices.DeleteFunc(slices.Clone(r.waiting), func(t timer) bool { return !r.isDue(t) })
	for _, timers := range chunkByEvent(due, maxDue) {
		if err := r.fire(ctx, timers); err != nil {
			return err
		}
	}
	r.waiting = slices.DeleteFunc(r.waiting, r.isDue)
	return nil
}

// fire tests timers, and queues the deliveries of those whose conditions hold.
func (r *round) fire(ctx context.Context, timers []timer) error {
	timers = slices.DeleteFunc(slices.Clone(timers), r.isCancelled)
	sortByDue(timers)
	wanted := map[string]bool{}
	for _, t := range timers {
		wanted[t.campaign] = true
	}
	campaigns := slices.DeleteFunc(slices.Clone(r.valid), func(c registry.Campaign) bool { return !wanted[c.ID] })
	if len(campaigns) == 0 {
		return nil
	}
	matching, fields, err := evaluate(ctx, r.snapshot, campaigns, timers, r.workingCopy)
	if err != nil {
		return err
	}
	batch := r.Enqueuer.NewBatch(fields)
	for _, c := range campaigns {
		if len(matching[c.ID]) == 0 {
			continue
		}
		if err := batch.Add(ctx, c, matching[c.ID]); err != nil {
			return err
		}
	}
	return batch.Post(ctx)
}
