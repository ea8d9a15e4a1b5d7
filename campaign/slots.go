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

	"healthctl/campaign/registry"
	"healthctl/campaign/targeting"
	"healthctl/internal/recent"
	"healthctl/rules/audience"
)

const (
	// A slot's audiences are found again after slotRefresh, and not used after slotLife.
	slotRefresh = 20 * time.Second
	slotLife    = time.Minute
	// slotStartTimeout is how long a request waits for the first audiences of a server that has just started.
	slotStartTimeout = 2 * time.Second
)

// ErrSlotsStale says that a slot's audiences are not ready, or are too old to use.
var ErrSlotsStale = errors.New("the slot's audiences are being worked out")

// Slots answers what each user is to see in a slot, from audiences held in memory.
type Slots struct {
	finder   targeting.Finder
	registry *registry.Registry
	// byName has each slot's audiences, with the highest priority first.
	byName atomic.Pointer[map[string][]*slotAudience]
}

type slotAudience struct {
	rule *audience.Rule
	// users holds the hashes of their ids, in order.
	// Among ten million users, two share a hash about once in 400,000 audiences.
	users []uint64
	found time.Time
}

// Slots returns slots that are empty until they are refreshed.
func (c *Campaigns) Slots() *Slots { return &Slots{finder: c.Finder, registry: c.registry} }

// Filling is what a slot shows.
type Filling struct {
	Slot    string          `json:"slot"`
	BatchID string          `json:"batchId"`
	Content json.RawMessage `json:"content"`
}

// Fill returns the content of the rule with the highest priority that a user matches, or nil.
func (s *Slots) Fill(ctx context.Context, slot, ssoid string) (*Filling, error) {
	began := time.Now()
	for s.byName.Load() == nil {
		if time.Since(began) > slotStartTimeout || recent.Sleep(ctx, 10*time.Millisecond) != nil {
			return nil, ErrSlotsStale
		}
	}
	for _, a := range (*s.byName.Load())[slot] {
		if time.Since(a.found) > slotLife {
			return nil, ErrSlotsStale
		}
		if _, matches := slices.BinarySearch(a.users, xxh3.HashString(ssoid)); matches {
			return &Filling{Slot: slot, BatchID: a.rule.ID, Content: a.rule.Content}, nil
		}
	}
	return nil, nil
}

// Refresh finds the audiences of the rules that are new or changed, and some of those that have grown old.
func (s *Slots) Refresh(ctx context.Context) error {
	states, err := s.registry.Outbox.CampaignStates.Get(ctx)
	if err != nil {
		return err
	}
	campaigns, err := s.registry.Active(ctx, states, audience.Slot)
	if err != nil {
		return err
	}
	slices.SortStableFunc(campaigns, func(a, b registry.Campaign) int { return cmp.Compare(b.Priority, a.Priority) })
	known := s.byRule()
	byName := map[string][]*slotAudience{}
	began := time.Now()
	var failures error
	for _, c := range campaigns {
		a := known[c.Rule]
		if a == nil || a.needsRefresh(began) {
			fresh, err := s.find(ctx, c.Rule)
			if err != nil {
				failures = errors.Join(failures, fmt.Errorf("%s: %w", c.ID, err))
			}
			a = cmp.Or(fresh, a)
		}
		// A rule that no longer fits the data gives way to the next.
		if a != nil && (failures == nil || time.Since(a.found) < slotLife) {
			byName[c.Slot] = append(byName[c.Slot], a)
		}
	}
	s.byName.Store(&byName)
	return failures
}

func (s *Slots) byRule() map[*audience.Rule]*slotAudience {
	known := map[*audience.Rule]*slotAudience{}
	if byName := s.byName.Load(); byName != nil {
		for _, audiences := range *byName {
			for _, a := range audiences {
				known[a.rule] = a
			}
		}
	}
	return known
}

// needsRefresh lets a refresh spend about a second on old audiences, so that a changed rule does not wait for them all.
func (a *slotAudience) needsRefresh(refreshBegan time.Time) bool {
	age := time.Since(a.found)
	return age > 2*slotRefresh || age > slotRefresh && time.Since(refreshBegan) < time.Second
}

func (s *Slots) find(ctx context.Context, r *audience.Rule) (*slotAudience, error) {
	a := &slotAudience{rule: r, found: time.Now()}
	err := s.finder.Select(ctx, r, targeting.Selection{RequireLoaded: true}, func(ssoid string, _ []string) error {
		a.users = append(a.users, xxh3.HashString(ssoid))
		return nil
	})
	if err != nil {
		return nil, err
	}
	slices.Sort(a.users)
	return a, nil
}
