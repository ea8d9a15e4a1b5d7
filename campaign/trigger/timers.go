package trigger

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"math"
	"slices"
	"time"

	"healthctl/campaign/delivery"
	"healthctl/campaign/history"
	"healthctl/campaign/registry"
	"healthctl/internal/calendar"
	"healthctl/internal/store"
)

const timersPerBatch = 500

// timer is an event that waits for its campaign's conditions to be tested.
type timer struct {
	SSOID string `json:"ssoid"`
	delivery.Firing
	Due        calendar.Micros `json:"due"`
	Generation int             `json:"edition"`

	// campaign is stored once for each batch.
	campaign string
}

func (t timer) event() userEvent { return userEvent{t.SSOID, t.Firing} }

func sortByDue(timers []timer) {
	slices.SortStableFunc(timers, func(a, b timer) int { return cmp.Compare(a.Due, b.Due) })
}

// chunkByEvent cuts timers into chunks of at most maxEvents events. The query has one row for an event,
// however many campaigns it has set off. The timers of one event must be next to each other.
func chunkByEvent(timers []timer, maxEvents int) (chunks [][]timer) {
	for len(timers) > 0 {
		end, events := 1, 1
		for ; end < len(timers); end++ {
			if timers[end].event() != timers[end-1].event() {
				events++
			}
			if events > maxEvents {
				break
			}
		}
		chunks = append(chunks, timers[:end])
		timers = timers[end:]
	}
	return chunks
}

// packTimers fills a batch with timers, which are in the order of their times.
func packTimers(b *store.Batch, timers []timer) error {
	b.Due = timers[0].Due
	return store.Pack(b, timers)
}

// storeWaiting moves the timers in memory to the store.
func (r *Runner) storeWaiting(ctx context.Context) error {
	if len(r.waiting) == 0 {
		return nil
	}
	sortByDue(r.waiting)
	err := history.WithoutErased(ctx, r.Warehouse, func(erased func(string) bool) error {
		byCampaign := map[string][]timer{}
		for _, t := range r.waiting {
			if !erased(t.SSOID) {
				byCampaign[t.campaign] = append(byCampaign[t.campaign], t)
			}
		}
		var batches []store.Batch
		for id, all := range byCampaign {
			for timers := range slices.Chunk(all, timersPerBatch) {
				b := store.NewBatch(registry.TimerQueue, id, 0)
				if err := packTimers(&b, timers); err != nil {
					return err
				}
				batches = append(batches, b)
			}
		}
		return r.Registry.Store.Batches().Add(ctx, batches)
	})
	if err == nil {
		r.waiting = nil
	}
	return err
}

// fireStored tests the stored timers that are due. Campaigns that are ready up to the same time share a claim.
func (r *round) fireStored(ctx context.Context) error {
	for _, ready := range slices.Compact(slices.Sorted(maps.Values(r.ready))) {
		claim := store.Claim{
			Queues: []store.Queue{registry.TimerQueue},
			After:  r.states.Fence,
			Due:    ready,
			Size:   maxDue,
			Token:  rand.Text(),
		}
		for id, s := range r.states.Campaigns {
			own, valid := r.ready[id]
			if s.State != delivery.Withdrawn && (!valid || own != ready) {
				claim.Except = append(claim.Except, id)
			}
		}
		if err := r.fireClaimed(ctx, claim); err != nil {
			return err
		}
	}
	return nil
}

// fireClaimed repeats a claim until it finds nothing. A server claims once in a round, so that new events do not wait.
func (r *round) fireClaimed(ctx context.Context, claim store.Claim) error {
	for {
		batches, err := r.Registry.Store.Batches().Claim(ctx, claim)
		if err == nil && len(batches) == 0 {
			return nil
		}
		// More may be due, so the next step does not wait.
		r.lastRound = time.Time{}
		if err == nil {
			err = r.fireBatches(ctx, batches, claim.Token)
		}
		if err != nil && !errors.Is(err, store.ErrTaken) {
			return err
		}
		if r.workingCopy != nil {
			return nil
		}
	}
}

// fireBatches tests the due timers of some batches, and stores the others again.
func (r *round) fireBatches(ctx context.Context, batches []store.Batch, token string) error {
	var due []timer
	var kept, emptied []store.Batch
	for _, b := range batches {
		timers, err := store.Unpack[timer](b)
		if err != nil {
			return err
		}
		var later []timer
		for _, t := range timers {
			t.campaign = b.Campaign
			if r.isDue(t) {
				due = append(due, t)
			} else if !r.isCancelled(t) {
				later = append(later, t)
			}
		}
		if len(later) == 0 {
			emptied = append(emptied, b)
			continue
		}
		if err := packTimers(&b, later); err != nil {
			return err
		}
		kept = append(kept, b)
	}
	if err := r.fire(ctx, due); err != nil {
		return err
	}
	queue := r.Registry.Store.Batches()
	return errors.Join(queue.Remove(ctx, store.IDs(emptied)), queue.Save(ctx, token, kept))
}

// DropTimers removes the stored timers of a campaign.
func DropTimers(ctx context.Context, queue store.Batches, id string) error {
	claim := store.Claim{
		Queues: []store.Queue{registry.TimerQueue},
		After:  math.MinInt64,
		Due:    delivery.Never,
		Only:   id,
		Size:   math.MaxInt32,
	}
	for {
		batches, err := queue.Claim(ctx, claim)
		if err != nil || len(batches) == 0 {
			return err
		}
		if err := queue.Remove(ctx, store.IDs(batches)); err != nil {
			return err
		}
	}
}
