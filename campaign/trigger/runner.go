package campaign

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"healthctl/campaign/delivery"
	"healthctl/internal/calendar"
	"healthctl/internal/engine"
	"healthctl/internal/store"
	"healthctl/rules/audience"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

const (
	// triggerJob names the lock and the cursor of whoever turns events into timers.
	triggerJob             = "triggers"
	timerLane  store.Queue = "timer"
	// Timers are stored every saveAge, and tested mostDue at a time.
	saveAge = 2 * time.Second
	mostDue = 20_000
)

// timer is an event that waits for its campaign's conditions to be tested.
type timer struct {
	SSOID string `json:"ssoid"`
	delivery.Firing
	Due        calendar.Micros `json:"due"`
	Generation int             `json:"edition"`

	campaign string
}

// triggers follows the events. Timers that it holds only in memory lie above its
// stored cursor, so after a crash they are made again, and their tickets stop a repeat.
type triggers struct {
	*Campaigns
	unlock warehouse.Unlock
	// copy is nil in a process that ends soon.
	copy *workingCopy

	// seen is the commit up to which events have become timers, and saved that up to which those are stored.
	seen, saved       warehouse.Commit
	waiting           []timer
	looked, savedTime time.Time
}

func (c *Campaigns) triggers(lasting bool) *triggers {
	t := &triggers{Campaigns: c}
	if lasting {
		t.copy = &workingCopy{}
	}
	return t
}

// fireDue tests all that is due, unless a running server does.
func (c *Campaigns) fireDue(ctx context.Context) error {
	t := c.triggers(false)
	return errors.Join(t.step(ctx), t.close(ctx))
}

func (t *triggers) close(ctx context.Context) error {
	if t.unlock == nil {
		return nil
	}
	defer t.unlock()
	return t.save(ctx)
}

// step takes in the new events, and tests the timers that are due.
func (t *triggers) step(ctx context.Context) (err error) {
	head, err := t.Warehouse.Head(ctx)
	if err != nil || head == t.seen && time.Since(t.looked) < 200*time.Millisecond {
		return err
	}
	t.looked = time.Now()
	board, err := t.Outbox.Present(ctx)
	if err != nil {
		return err
	}
	if rules, err := t.all(ctx, board, audience.Trigger); err != nil || len(rules) == 0 && t.unlock == nil {
		t.seen = head
		return err
	}
	if board.Real && t.Rehearsal() {
		return errNoProviders
	}
	if t.unlock == nil {
		if t.unlock, err = t.Warehouse.TryLock(triggerJob); errors.Is(err, warehouse.ErrBusy) {
			t.seen = head
			return nil
		} else if err != nil {
			return err
		}
		t.seen = 0
	}
	if err := t.round(ctx); err != nil || time.Since(t.savedTime) < saveAge && len(t.waiting) < mostDue {
		return err
	}
	return t.save(ctx)
}

func (t *triggers) round(ctx context.Context) (err error) {
	// Sources are asked before the snapshot, so it has all that they claim. Rules are read after it, so none misses an event.
	current, err := t.sourcesCurrent(ctx)
	if err != nil {
		return err
	}
	erasures, err := t.Warehouse.ErasuresDone(ctx)
	if err != nil {
		return err
	}
	k, err := t.facts(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, k.Close()) }()
	r := &round{triggers: t, facts: k}
	if r.board, err = t.Outbox.Present(ctx); err != nil {
		return err
	}
	rules, err := t.all(ctx, r.board, audience.Trigger)
	if err != nil {
		return err
	}
	broken := r.prepare(rules, current)
	if err := t.copy.follow(ctx, k, r.sound, erasures); err != nil {
		return err
	}
	if err := r.takeIn(ctx, rules); err != nil {
		return err
	}
	return errors.Join(r.fireWaiting(ctx), r.fireStored(ctx), broken)
}

// round is one look at the events and the timers.
type round struct {
	*triggers
	facts *facts
	board delivery.CampaignStates
	// sound lists the rules that compile, and ready has for each the time up to which its timers may be tested.
	sound []live
	ready map[string]calendar.Micros
}

// prepare returns the errors of the rules that no longer fit the data. Their timers wait.
func (r *round) prepare(rules []live, current map[string]calendar.Micros) (broken error) {
	r.ready = map[string]calendar.Micros{}
	for _, l := range rules {
		q, err := r.facts.Firings([]*audience.Rule{l.Rule}, r.facts.Now)
		if err == nil {
			err = r.checkSendable(l.Rule)
		}
		if err != nil {
			broken = errors.Join(broken, fmt.Errorf("%s waits: %w", l.ID, unfitError{err}))
			continue
		}
		ready, _ := r.timersReady(l, current)
		r.sound = append(r.sound, l)
		r.ready[l.ID] = min(r.facts.Now, ready)
		if r.facts.unready(q) != nil {
			r.ready[l.ID] = 0
		}
	}
	return broken
}

// takeIn makes a timer of each new event for each rule that it sets off.
func (r *round) takeIn(ctx context.Context, rules []live) error {
	k, first := r.facts, r.facts.Position.Commit
	byEvent := map[string][]live{}
	for _, l := range rules {
		byEvent[l.TriggerEvent], first = append(byEvent[l.TriggerEvent], l), min(first, warehouse.Commit(l.Commit))
	}
	if r.seen == 0 {
		r.saved = k.Cursor(triggerJob, tables.Events)
		r.seen = r.saved
	}
	since := max(r.seen, first)
	if len(k.Changed(tables.Events, warehouse.Region{}, since)) == 0 {
		r.seen = k.Position.Commit
		return nil
	}
	var fired timer
	var name string
	var arrival int64
	// If this fails part-way, the same timers are made again, which their tickets allow for.
	if err := k.engine.Each(ctx, fmt.Sprintf(`SELECT ssoid, id, %s, epoch_us(ts), name, least(%s, %s) AS arrival FROM (%s)
		WHERE NOT %s AND arrival > %d AND name IN (%s) ORDER BY ts`, tables.Variant, tables.Live, warehouse.CommitColumn,
		k.Changes(tables.Events, warehouse.Region{}, since), warehouse.DeletedColumn, since, engine.List(slices.Collect(maps.Keys(byEvent)), engine.Text)),
		[]any{&fired.SSOID, &fired.ID, &fired.Variant, &fired.At, &name, &arrival}, func() error {
			for _, l := range byEvent[name] {
				if fired.At >= l.Applied && arrival > l.Commit {
					fired.campaign, fired.Generation, fired.Due = l.ID, l.Generation, l.Due(fired.At, r.Zone)
					r.waiting = append(r.waiting, fired)
				}
			}
			if len(r.waiting) < 10*mostDue {
				return nil
			}
			return r.storeWaiting(ctx)
		}); err != nil {
		return err
	}
	r.seen = k.Position.Commit
	return nil
}

func (r *round) isDue(t timer) bool { return t.Due > r.board.Fence && t.Due <= r.ready[t.campaign] }

func (r *round) fireWaiting(ctx context.Context) error {
	due := slices.DeleteFunc(slices.Clone(r.waiting), func(t timer) bool { return !r.isDue(t) })
	for timers := range slices.Chunk(due, mostDue) {
		if err := r.fire(ctx, timers); err != nil {
			return err
		}
	}
	r.waiting = slices.DeleteFunc(r.waiting, r.isDue)
	return nil
}

// fireStored tests the stored timers that are due. A server does one batch of them in a round, so that new events do not wait.
func (r *round) fireStored(ctx context.Context) error {
	for _, ready := range slices.Compact(slices.Sorted(maps.Values(r.ready))) {
		claim := store.Claim{Queues: []store.Queue{timerLane}, After: r.board.Fence, Due: ready, Size: mostDue, Token: rand.Text()}
		for id, s := range r.board.Campaigns {
			if own, sound := r.ready[id]; s.State != delivery.Withdrawn && (!sound || own != ready) {
				claim.Except = append(claim.Except, id)
			}
		}
		for more := true; more; more = r.copy == nil {
			parcels, err := r.Store.Batches().Claim(ctx, claim)
			if err == nil && len(parcels) == 0 {
				break
			}
			if r.looked = (time.Time{}); err == nil {
				err = r.fireParcels(ctx, parcels, claim.Token)
			}
			if err != nil && !errors.Is(err, store.ErrTaken) {
				return err
			}
		}
	}
	return nil
}

func (r *round) fireParcels(ctx context.Context, parcels []store.Batch, token string) error {
	var due []timer
	var kept, emptied []store.Batch
	for _, p := range parcels {
		timers, err := store.Unpack[timer](p)
		if err != nil {
			return err
		}
		var later []timer
		for _, t := range timers {
			if t.campaign = p.Campaign; r.isDue(t) {
				due = append(due, t)
			} else if !r.board.Campaigns[p.Campaign].Drops(t.Generation) {
				later = append(later, t)
			}
		}
		if len(later) == 0 {
			emptied = append(emptied, p)
		} else if err := packTimers(&p, later); err != nil {
			return err
		} else {
			kept = append(kept, p)
		}
	}
	if err := r.fire(ctx, due); err != nil {
		return err
	}
	return errors.Join(r.Store.Batches().Remove(ctx, store.IDs(emptied)), r.Store.Batches().Save(ctx, token, kept))
}

// packTimers fills a parcel with timers, which are in the order of their times.
func packTimers(p *store.Batch, timers []timer) error {
	p.Due = timers[0].Due
	return store.Pack(p, timers)
}

func (t *triggers) storeWaiting(ctx context.Context) error {
	if len(t.waiting) == 0 {
		return nil
	}
	slices.SortStableFunc(t.waiting, func(a, b timer) int { return cmp.Compare(a.Due, b.Due) })
	err := t.withoutErased(ctx, func(erased func(string) bool) (err error) {
		byCampaign := map[string][]timer{}
		for _, waiting := range t.waiting {
			if !erased(waiting.SSOID) {
				byCampaign[waiting.campaign] = append(byCampaign[waiting.campaign], waiting)
			}
		}
		var parcels []store.Batch
		for id, all := range byCampaign {
			for timers := range slices.Chunk(all, 500) {
				parcels = append(parcels, store.NewBatch(timerLane, id, 0))
				err = errors.Join(err, packTimers(&parcels[len(parcels)-1], timers))
			}
		}
		if err != nil {
			return err
		}
		return t.Store.Batches().Add(ctx, parcels)
	})
	if err == nil {
		t.waiting = nil
	}
	return err
}

// save stores the waiting timers, and then the cursor.
func (t *triggers) save(ctx context.Context) (err error) {
	if err := t.storeWaiting(ctx); err != nil {
		return err
	}
	t.savedTime = time.Now()
	tx, err := t.Warehouse.Begin(ctx, tables.Events)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, tx.Close()) }()
	if t.seen <= t.saved || len(tx.Changed(tables.Events, warehouse.Region{}, t.saved)) == 0 {
		return nil
	}
	// The working copy must learn of deleted users too.
	tx.AdvanceTo(triggerJob, t.seen, tables.Events, tables.Users)
	if err := tx.Commit(ctx); err != nil {
		return err
	}
	t.saved = t.seen
	return nil
}
