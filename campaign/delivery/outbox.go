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

// Outbox is the messages that wait in a store.
type Outbox struct {
	Store store.Store
	Clock calendar.Clock
	// Board is less than a second old.
	Board *recent.Copy[Board]

	lease time.Duration
	// posted wakes this process's courier.
	posted chan struct{}
}

// NewOutbox returns a store's outbox. A dead worker's messages are taken over after lease.
func NewOutbox(s store.Store, clock calendar.Clock, lease time.Duration) *Outbox {
	return &Outbox{Store: s, Clock: clock, lease: lease, posted: make(chan struct{}, 1),
		Board: recent.Of(func(ctx context.Context, _ Board) (Board, error) { return readBoard(ctx, s) })}
}

// Present returns the board as it is now.
func (o *Outbox) Present(ctx context.Context) (Board, error) { return o.Board.Since(ctx, time.Now()) }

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
	store.Parcel
	letters []*Letter
}

// Post queues the letters whose turn nobody has had, and returns how many those are.
//
// The parcels are stored first, then a ticket for each letter that names its parcel.
// A letter whose ticket names another is a repeat. If this is cut short, the
// worker who takes a parcel over does the same, so no transaction is needed.
func (o *Outbox) Post(ctx context.Context, letters []*Letter) (queued int, err error) {
	parcels, token := parcel(letters), rand.Text()
	stored := make([]store.Parcel, len(parcels))
	for i, h := range parcels {
		if err := pack(&h.Parcel, h.letters); err != nil {
			return 0, err
		}
		h.Token, h.Until = token, o.leaseEnd()
		stored[i] = h.Parcel
	}
	if err := o.Store.Parcels().Add(ctx, stored); err != nil {
		return 0, err
	}
	if err := o.check(ctx, parcels); err != nil {
		return 0, err
	}
	for i, h := range parcels {
		if queued += len(h.letters); h.Body == nil {
			err = errors.Join(err, pack(&h.Parcel, h.letters))
		} else {
			h.Body = nil
		}
		h.Until = 0
		stored[i] = h.Parcel
	}
	if err == nil {
		err = o.Store.Parcels().Save(ctx, token, stored)
	}
	if o.wake(); errors.Is(err, store.ErrTaken) {
		return queued, nil
	}
	return queued, err
}

// parcel sorts letters into new parcels, and leaves out any but the first of a turn.
func parcel(letters []*Letter) (parcels []*held) {
	filling, seen := map[string]*held{}, make(map[store.Label]bool, len(letters))
	for _, l := range letters {
		ticket := l.Ticket()
		if seen[ticket] {
			continue
		}
		seen[ticket] = true
		lane := map[bool]store.Lane{false: Sending, true: Rehearsing}[l.Rehearsal]
		h := filling[l.Campaign]
		if h == nil || h.Lane != lane || h.Size+len(l.Messages) > loadSize {
			h = &held{Parcel: store.NewParcel(lane, l.Campaign, l.Queued)}
			filling[l.Campaign], parcels = h, append(parcels, h)
		}
		h.letters, h.Size = append(h.letters, l), h.Size+len(l.Messages)
	}
	return parcels
}

// check takes the letters' tickets, and drops each letter whose ticket is another parcel's. Such a parcel's body becomes nil.
func (o *Outbox) check(ctx context.Context, parcels []*held) error {
	var tickets []store.Record
	for _, h := range parcels {
		for _, l := range h.letters {
			tickets = append(tickets, store.Record{Label: l.Ticket(), Value: h.ID})
		}
	}
	lost, err := o.Store.Put(ctx, store.Tickets, tickets)
	if err != nil {
		return err
	}
	labels := make([]store.Label, len(lost))
	for i, position := range lost {
		labels[i] = tickets[position].Label
	}
	owners, err := o.Store.Get(ctx, store.Tickets, labels)
	if err != nil {
		return err
	}
	for _, h := range parcels {
		before := len(h.letters)
		if len(owners) > 0 {
			h.letters = slices.DeleteFunc(h.letters, func(l *Letter) bool {
				owner, contested := owners[l.Ticket()]
				return contested && owner.Value != h.ID
			})
		}
		if h.Checked = calendar.At(time.Now()); len(h.letters) < before {
			h.Body = nil
		}
	}
	return nil
}

// Untaken returns the letters whose turn has no ticket yet. It only spares work: Post decides.
func (o *Outbox) Untaken(ctx context.Context, letters []*Letter) ([]*Letter, error) {
	labels := make([]store.Label, len(letters))
	for i, l := range letters {
		labels[i] = l.Ticket()
	}
	taken, err := o.Store.Get(ctx, store.Tickets, labels)
	return slices.DeleteFunc(letters, func(l *Letter) bool { return taken[l.Ticket()].Version > 0 }), err
}

// Waiting counts what lies in some lanes of a queue, by campaign.
func Waiting(ctx context.Context, queue store.Parcels, lanes ...store.Lane) (map[string]int64, error) {
	depths, err := queue.Depths(ctx, math.MinInt64, Never)
	waiting := map[string]int64{}
	for _, d := range depths {
		if slices.Contains(lanes, d.Lane) {
			waiting[d.Campaign] += d.Size
		}
	}
	return waiting, err
}

// Cancel ends all of a campaign's messages that no worker holds.
func (o *Outbox) Cancel(ctx context.Context, campaign string) error {
	for {
		l, err := o.claim(ctx, store.Claim{Lanes: []store.Lane{Sending, Rehearsing}, After: math.MinInt64, Due: Never, Only: campaign, Size: 20 * loadSize})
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
