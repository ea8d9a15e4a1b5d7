package campaign

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/zeebo/xxh3"

	"healthctl/campaign/delivery"
	"healthctl/internal/recent"
	"healthctl/rules/audience"
)

// A slot's audiences are found again after slotRefresh, and not used after slotLife.
const (
	slotRefresh = 20 * time.Second
	slotLife    = time.Minute
)

// ErrSlotsStale says that a slot's audiences are not ready, or are too old to use.
var ErrSlotsStale = errors.New("the slot's audiences are being worked out")

// Slots answers what each user is to see in a slot, from audiences held in memory.
type Slots struct {
	campaigns *Campaigns
	// byName has each slot's rules, with the highest priority first.
	byName atomic.Pointer[map[string][]*slotAudience]
}

type slotAudience struct {
	live
	// users holds the hashes of their ids, in order. Among ten million, two share one about once in 400,000 audiences.
	users []uint64
	found time.Time
}

// Slots returns slots that are empty until they are refreshed.
func (c *Campaigns) Slots() *Slots { return &Slots{campaigns: c} }

// Filling is what a slot shows.
type Filling struct {
	Slot    string          `json:"slot"`
	BatchID string          `json:"batchId"`
	Content json.RawMessage `json:"content"`
}

// Fill returns the content of the highest rule that a user matches, or nil.
func (s *Slots) Fill(ctx context.Context, slot, ssoid string) (*Filling, error) {
	all := s.byName.Load()
	// A server that has just started is given a moment.
	for began := time.Now(); all == nil; all = s.byName.Load() {
		if time.Since(began) > 2*time.Second || recent.Sleep(ctx, 10*time.Millisecond) != nil {
			return nil, ErrSlotsStale
		}
	}
	for _, a := range (*all)[slot] {
		if time.Since(a.found) > slotLife {
			return nil, ErrSlotsStale
		}
		if _, matches := slices.BinarySearch(a.users, xxh3.HashString(ssoid)); matches {
			return &Filling{slot, a.ID, a.Content}, nil
		}
	}
	return nil, nil
}

// Refresh finds the audiences of the rules that are new or changed, and of the one that is oldest.
func (s *Slots) Refresh(ctx context.Context) (err error) {
	c := s.campaigns
	board, err := c.Outbox.CampaignStates.Get(ctx)
	if err != nil {
		return err
	}
	rules, err := c.all(ctx, board, audience.Slot)
	if err != nil {
		return err
	}
	known := map[*audience.Rule]*slotAudience{}
	if before := s.byName.Load(); before != nil {
		for _, audiences := range *before {
			for _, a := range audiences {
				known[a.Rule] = a
			}
		}
	}
	slices.SortStableFunc(rules, func(a, b live) int { return cmp.Compare(b.Priority, a.Priority) })
	after, began := map[string][]*slotAudience{}, time.Now()
	for _, l := range rules {
		if l.State != delivery.Active {
			continue
		}
		// Old audiences take turns, so that a changed rule does not wait for them all.
		a := known[l.Rule]
		if a == nil || time.Since(a.found) > slotRefresh && (time.Since(began) < time.Second || time.Since(a.found) > 2*slotRefresh) {
			fresh, failure := s.find(ctx, l)
			if a = cmp.Or(fresh, a); failure != nil {
				err = errors.Join(err, fmt.Errorf("%s: %w", l.ID, failure))
			}
		}
		// A rule that no longer fits the data gives way to the next.
		if a != nil && (err == nil || time.Since(a.found) < slotLife) {
			after[l.Slot] = append(after[l.Slot], a)
		}
	}
	s.byName.Store(&after)
	return err
}

func (s *Slots) find(ctx context.Context, l live) (*slotAudience, error) {
	a := &slotAudience{live: l, found: time.Now()}
	if err := s.campaigns.ask(ctx, audienceOf(l.Rule), func(k *facts, q *audience.Query) error {
		var ssoid string
		if err := k.unready(q); err != nil {
			return err
		}
		return k.engine.Each(ctx, k.statement(q, scope{}, nil, nil), []any{&ssoid}, func() error {
			a.users = append(a.users, xxh3.HashString(ssoid))
			return nil
		}, q.Args...)
	}); err != nil {
		return nil, err
	}
	slices.Sort(a.users)
	return a, nil
}
