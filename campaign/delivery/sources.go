package delivery

import (
	"context"
	"crypto/rand"
	"errors"
	"math"

	"healthctl/internal/calendar"
	"healthctl/internal/store"
)

// SourceAllowance is how far a source may be behind the time at which a message is due.
// It lets a `sync --once` that runs shortly before a campaign be enough.
const SourceAllowance = 5 * calendar.Minute

// Sources says how current the followed sources are. It is kept in the store, for workers that have no warehouse.
type Sources struct {
	// Current has, for each source, the latest time at which the warehouse had all its rows; 0 if it never had.
	// The store's opt-outs are at least as new.
	Current map[string]calendar.Micros `json:"current,omitempty"`
	// Campaigns is empty if no source is followed.
	Campaigns map[string]Dependencies `json:"campaigns,omitempty"`
}

// Dependencies is what one version of a campaign reads of the followed sources.
type Dependencies struct {
	Version int      `json:"version"`
	Sources []string `json:"sources,omitempty"`
	// Conditions says that a change in those sources can change who matches.
	Conditions bool `json:"conditions,omitempty"`
}

var sourcesKey = store.RecordKey{Group: "outbox", Name: "sources"}

// Ready returns the latest due time that a campaign's sources allow, and the source that is furthest behind.
func (s Sources) Ready(campaign string) (until calendar.Micros, source string) {
	until = Never
	for _, name := range s.Campaigns[campaign].Sources {
		if ready := s.Current[name] + SourceAllowance; ready < until {
			until = ready
			source = name
		}
	}
	return until, source
}

// describes reports whether the dependencies of a campaign's present version are known.
func (s Sources) describes(campaign string, state CampaignState) bool {
	return len(s.Current) == 0 || s.Campaigns[campaign].Version >= state.Version
}

// ShareSources tells every worker how current the sources are.
func (o *Outbox) ShareSources(ctx context.Context, s Sources) error {
	defer o.Sources.Forget()
	return store.SetSetting(ctx, o.Store, sourcesKey, s)
}

// stalledQueues has, for each queue that is sent from, the queue in which its batches wait for a source.
// A batch there is due at the earliest due time that its sources do not allow yet.
var stalledQueues = map[store.Queue]store.Queue{Sending: SendingStalled, Rehearsing: RehearsingStalled}

// stall moves a batch to its stalled queue if any of its waiting deliveries needs a source to catch up.
func (b *openBatch) stall(waiting []*Delivery, now calendar.Micros) (due calendar.Micros, stalled bool) {
	due = Never
	for _, d := range waiting {
		if d.sourceNeeded > 0 && d.Waits() {
			due = min(due, d.sourceNeeded)
		}
	}
	if due == Never {
		return 0, false
	}
	// The other deliveries of the batch wait too, and that wait must not count towards their expiry either.
	for _, d := range waiting {
		if d.Stalled == 0 {
			d.Stalled = max(now, d.Deferred)
		}
	}
	b.Queue = stalledQueues[b.Queue]
	return due, true
}

// unstall moves back the batches whose sources have caught up.
func (o *Outbox) unstall(ctx context.Context, sources Sources) error {
	depths, err := o.Store.Batches().Depths(ctx, math.MinInt64, Never)
	if err != nil {
		return err
	}
	for queue, stalled := range stalledQueues {
		for _, depth := range depths {
			if depth.Queue != stalled {
				continue
			}
			ready, _ := sources.Ready(depth.Campaign)
			claim := store.Claim{
				Queues: []store.Queue{stalled},
				Only:   depth.Campaign,
				After:  math.MinInt64,
				Due:    ready,
				Size:   bulkClaimMessages,
			}
			if err := o.move(ctx, claim, queue); err != nil {
				return err
			}
		}
	}
	return nil
}

// move puts all the batches that a claim finds in another queue. It takes no lease, since one write does it.
func (o *Outbox) move(ctx context.Context, claim store.Claim, to store.Queue) error {
	claim.Token = rand.Text()
	for {
		batches, err := o.Store.Batches().Claim(ctx, claim)
		if err != nil || len(batches) == 0 {
			return err
		}
		for i := range batches {
			batches[i].Queue = to
			batches[i].Body = nil // the stored body stays
		}
		err = o.Store.Batches().Save(ctx, claim.Token, batches)
		if err != nil && !errors.Is(err, store.ErrTaken) {
			return err
		}
	}
}

// unstall looks for batches to move back while any source is followed, and once more after the last one is removed.
func (p *Dispatcher) unstall(ctx context.Context) error {
	p.unstalling.Lock()
	defer p.unstalling.Unlock()
	sources, err := p.Outbox.Sources.Get(ctx)
	if err != nil || len(sources.Current) == 0 && p.noneStalled {
		return err
	}
	err = p.Outbox.unstall(ctx, sources)
	p.noneStalled = err == nil && len(sources.Current) == 0
	return err
}
