package delivery

import (
	"context"
	"crypto/rand"
	"errors"
	"math"
	"slices"
	"time"

	"healthctl/internal/calendar"
	"healthctl/internal/recent"
	"healthctl/internal/store"
)

// loadSize is how many messages make a parcel, and how many a worker takes at a time.
const loadSize = 250

// Never is a time after all others.
const Never calendar.Micros = math.MaxInt64

// Unsent lists the lanes of the messages that have not ended.
var Unsent = []store.Queue{Sending, Rehearsing, SendingStalled, RehearsingStalled}

// Outbox is the messages that wait in a store.
type Outbox struct {
	Store store.Store
	Clock calendar.Clock
	// CampaignStates is less than a second old.
	CampaignStates *recent.Copy[CampaignStates]
	// Sources and Health, which is by provider, are as recent.
	Sources *recent.Copy[Sources]
	Health  *recent.Copy[map[string]Health]

	lease time.Duration
	// posted wakes this process's courier.
	posted chan struct{}
}

// NewOutbox returns a store's outbox. A dead worker's messages are taken over after lease.
func NewOutbox(s store.Store, clock calendar.Clock, lease time.Duration) *Outbox {
	return &Outbox{Store: s, Clock: clock, lease: lease, posted: make(chan struct{}, 1),
		CampaignStates: recent.Of(func(ctx context.Context, _ CampaignStates) (CampaignStates, error) { return readBoard(ctx, s) }),
		Sources: recent.Of(func(ctx context.Context, _ Sources) (Sources, error) {
			return store.Setting[Sources](ctx, s, sourcesLabel)
		}),
		Health: recent.Of(func(ctx context.Context, _ map[string]Health) (map[string]Health, error) {
			return store.AllSettings[Health](ctx, s, healthGroup)
		}),
	}
}

// Present returns the board as it is now.
func (o *Outbox) Present(ctx context.Context) (CampaignStates, error) {
	return o.CampaignStates.Since(ctx, time.Now())
}

func (o *Outbox) now() calendar.Micros { return calendar.At(o.Clock()) }

// Leases are on the real clock, which all processes share.
func (o *Outbox) leaseEnd() calendar.Micros { return calendar.At(time.Now().Add(o.lease)) }

func (o *Outbox) wake() {
	select {
	case o.posted <- struct{}{}:
	default:
	}
}

// held is a parcel under lease, opened.
type held struct {
	store.Batch
	letters []*Delivery
}

// Post queues the messages that their tickets allow, and returns how many letters have any.
//
// The parcels are stored first, then a ticket for each letter that names its parcel.
// A letter whose ticket names another is a repeat. If this is cut short, the
// worker who takes a parcel over does the same, so no transaction is needed.
func (o *Outbox) Post(ctx context.Context, letters []*Delivery) (queued int, err error) {
	parcels, token := parcel(letters), rand.Text()
	stored := make([]store.Batch, len(parcels))
	for i, h := range parcels {
		if err := pack(&h.Batch, h.letters); err != nil {
			return 0, err
		}
		h.Token, h.Until = token, o.leaseEnd()
		stored[i] = h.Batch
	}
	if err := o.Store.Batches().Add(ctx, stored); err != nil {
		return 0, err
	}
	if err := o.check(ctx, parcels); err != nil {
		return 0, err
	}
	for i, h := range parcels {
		if queued += len(h.letters); h.Body == nil {
			err = errors.Join(err, pack(&h.Batch, h.letters))
		} else {
			h.Body = nil
		}
		h.Until = 0
		stored[i] = h.Batch
	}
	if err == nil {
		err = o.Store.Batches().Save(ctx, token, stored)
	}
	if o.wake(); errors.Is(err, store.ErrTaken) {
		return queued, nil
	}
	return queued, err
}

// parcel sorts letters into new parcels, and leaves out any but the first of a turn.
func parcel(letters []*Delivery) (parcels []*held) {
	filling, seen := map[string]*held{}, make(map[store.RecordKey]bool, len(letters))
	for _, l := range letters {
		ticket := l.IdempotencyKey()
		if seen[ticket] {
			continue
		}
		seen[ticket] = true
		lane := map[bool]store.Queue{false: Sending, true: Rehearsing}[l.Rehearsal]
		h := filling[l.Campaign]
		if h == nil || h.Queue != lane || h.Size+len(l.Messages) > loadSize {
			h = &held{Batch: store.NewBatch(lane, l.Campaign, l.Queued)}
			filling[l.Campaign], parcels = h, append(parcels, h)
		}
		h.letters, h.Size = append(h.letters, l), h.Size+len(l.Messages)
	}
	return parcels
}

// Waiting counts what lies in some lanes of a queue, by campaign. A lane includes its stalled one.
func Waiting(ctx context.Context, queue store.Batches, lanes ...store.Queue) (map[string]int64, error) {
	lanes = slices.Clone(lanes)
	for lane, stalled := range stalledLanes {
		if slices.Contains(lanes, lane) {
			lanes = append(lanes, stalled)
		}
	}
	depths, err := queue.Depths(ctx, math.MinInt64, Never)
	waiting := map[string]int64{}
	for _, d := range depths {
		if slices.Contains(lanes, d.Queue) {
			waiting[d.Campaign] += d.Size
		}
	}
	return waiting, err
}

// Cancel ends all of a campaign's messages that no worker holds.
func (o *Outbox) Cancel(ctx context.Context, campaign string) error {
	for {
		l, err := o.claim(ctx, store.Claim{Queues: Unsent, After: math.MinInt64, Due: Never,
			Only: campaign, Size: 20 * loadSize})
		if err != nil || l == nil {
			return err
		}
		if err := l.open(ctx, Mark{}); err != nil {
			return err
		}
		for _, letter := range l.letters() {
			letter.End(Suppressed, Cancelled, o.now())
		}
		if err := l.release(ctx); err != nil {
			return err
		}
	}
}

// WaitingUsers returns those who have a message of a campaign in the outbox. It reads every parcel.
func (o *Outbox) WaitingUsers(ctx context.Context, campaign string, rehearsal bool) (map[string]bool, error) {
	users := map[string]bool{}
	for after := ""; ; {
		parcels, err := o.Store.Batches().Browse(ctx, after)
		if err != nil || len(parcels) == 0 {
			return users, err
		}
		for _, p := range parcels {
			after = p.ID
			if p.Campaign != campaign || !slices.Contains(Unsent, p.Queue) {
				continue
			}
			letters, err := Deliveries(p)
			if err != nil {
				return nil, err
			}
			for _, l := range letters {
				if l.Rehearsal == rehearsal && l.Waits() {
					users[l.SSOID] = true
				}
			}
		}
	}
}
