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
	// Current is the latest time at which the warehouse had all of each source; 0 if it never has.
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

var sourcesLabel = store.RecordKey{Group: "outbox", Name: "sources"}

// Ready returns the latest due time that a campaign's sources allow, and the source that is furthest behind.
func (s Sources) Ready(campaign string) (until calendar.Micros, source string) {
	until = Never
	for _, name := range s.Campaigns[campaign].Sources {
		if ready := s.Current[name] + SourceAllowance; ready < until {
			until, source = ready, name
		}
	}
	return until, source
}

// describes reports whether the dependencies of a campaign's present version are known.
func (s Sources) describes(campaign string, standing CampaignState) bool {
	return len(s.Current) == 0 || s.Campaigns[campaign].Version >= standing.Version
}

// ShareSources tells every worker how current the sources are.
func (o *Outbox) ShareSources(ctx context.Context, s Sources) error {
	defer o.Sources.Forget()
	return store.SetSetting(ctx, o.Store, sourcesLabel, s)
}

// stalledLanes has, for each lane that is sent from, the one in which its parcels wait for a source.
// A parcel there is due at the earliest due time that its sources do not allow yet.
var stalledLanes = map[store.Queue]store.Queue{Sending: SendingStalled, Rehearsing: RehearsingStalled}

// stall moves a parcel aside if any of its waiting letters needs a source to catch up.
func (h *held) stall(waiting []*Delivery, now calendar.Micros) (due calendar.Micros, stalled bool) {
	due = Never
	for _, l := range waiting {
		if l.needs > 0 && l.Waits() {
			due = min(due, l.needs)
		}
	}
	if due == Never {
		return 0, false
	}
	// The other letters wait with it, which must not cost them their expiry either.
	for _, l := range waiting {
		if l.Stalled == 0 {
			l.Stalled = max(now, l.Deferred)
		}
	}
	h.Queue = stalledLanes[h.Queue]
	return due, true
}

// unstall moves back the parcels whose sources have caught up.
func (o *Outbox) unstall(ctx context.Context, sources Sources) error {
	depths, err := o.Store.Batches().Depths(ctx, math.MinInt64, Never)
	if err != nil {
		return err
	}
	for lane, stalled := range stalledLanes {
		for _, d := range depths {
			if d.Queue != stalled {
				continue
			}
			ready, _ := sources.Ready(d.Campaign)
			claim := store.Claim{
				Queues: []store.Queue{stalled}, Only: d.Campaign, After: math.MinInt64, Due: ready, Size: 20 * loadSize,
			}
			if err := o.move(ctx, claim, lane); err != nil {
				return err
			}
		}
	}
	return nil
}

// move puts all the parcels that a claim finds in another lane. It takes no lease, since one write does it.
func (o *Outbox) move(ctx context.Context, claim store.Claim, to store.Queue) error {
	claim.Token = rand.Text()
	for {
		parcels, err := o.Store.Batches().Claim(ctx, claim)
		if err != nil || len(parcels) == 0 {
			return err
		}
		for i := range parcels {
			parcels[i].Queue, parcels[i].Body = to, nil
		}
		if err := o.Store.Batches().Save(ctx, claim.Token, parcels); err != nil && !errors.Is(err, store.ErrTaken) {
			return err
		}
	}
}

// unstall looks for parcels to move back, while any source is followed, and once more after the last one is not.
func (c *Dispatcher) unstall(ctx context.Context) error {
	c.unstalling.Lock()
	defer c.unstalling.Unlock()
	sources, err := c.Outbox.Sources.Get(ctx)
	if err != nil || len(sources.Current) == 0 && c.noneStalled {
		return err
	}
	err = c.Outbox.unstall(ctx, sources)
	c.noneStalled = err == nil && len(sources.Current) == 0
	return err
}
