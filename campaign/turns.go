package campaign

import (
	"context"
	"maps"
	"slices"
	"strconv"

	"healthctl/campaign/delivery"
	"healthctl/internal/calendar"
	"healthctl/internal/store"
)

const firstTurn = "1"

// turn is a user's latest turn in a campaign.
type turn struct {
	Number int `json:"number"`
	// Due is when its occasion was, and Leaves when its letter could first be sent.
	Due    calendar.Micros `json:"due"`
	Leaves calendar.Micros `json:"leaves"`
}

// batch gathers the letters of one or more campaigns, to be queued together.
type batch struct {
	*pen
	letters []*delivery.Letter
	turns   map[store.Label]turn
	// fenced says that a letter without a ticket may have been sent all the same.
	fenced bool
	// fresh says that no repeat is expected, so tickets are not looked up ahead. It ends with the first repeat.
	fresh bool
}

// add writes letters for those recipients who may have another turn.
func (b *batch) add(ctx context.Context, l live, recipients []recipient) (err error) {
	if l.Repeat.IsZero() {
		for i := range recipients {
			recipients[i].turn = firstTurn
		}
	} else if recipients, err = b.nextTurns(ctx, l, recipients); err != nil {
		return err
	}
	letters, err := b.write(ctx, l, recipients)
	b.letters = append(b.letters, letters...)
	return err
}

func (b *batch) nextTurns(ctx context.Context, l live, recipients []recipient) (kept []recipient, err error) {
	labels := make([]store.Label, len(recipients))
	for i, r := range recipients {
		labels[i] = store.Label{Group: delivery.Scoped("turns\t"+l.ID, b.Rehearsal()), Name: r.ssoid}
	}
	stored, err := b.Store.Get(ctx, store.Recipients, labels)
	if err != nil {
		return nil, err
	}
	if b.turns == nil {
		b.turns = map[store.Label]turn{}
	}
	now := b.now()
	for i, r := range recipients {
		last, known := b.turns[labels[i]]
		if !known {
			if last, err = store.Decode[turn](stored[labels[i]]); err != nil {
				return nil, err
			}
		}
		// A daily run that is some seconds late must not be too early the next day.
		next := turn{last.Number + 1, r.due, r.due}
		if now-r.due > 15*calendar.Minute {
			next.Leaves = now
		}
		next.Leaves = b.Delivery.QuietHours.End(next.Leaves, b.Courier.Zone(r.values[zoneField], b.Clock))
		if last.Number == 0 || next.Due >= l.Repeat.After(last.Due, b.Clock) && next.Leaves >= l.Repeat.After(last.Leaves, b.Clock) {
			r.turn, b.turns[labels[i]] = strconv.Itoa(next.Number), next
			kept = append(kept, r)
		}
	}
	return kept, nil
}

// post queues the letters. Turns are noted
// afterwards: if that is cut short, the same turns run into their tickets.
func (b *batch) post(ctx context.Context) (err error) {
	letters, turns := b.letters, b.turns
	b.letters, b.turns = nil, nil
	if b.fenced || !b.fresh {
		if letters, err = b.Outbox.Untaken(ctx, letters); err != nil {
			return err
		} else if b.fenced && len(letters) > 0 {
			return ErrHeld
		}
	}
	queued, err := b.Campaigns.post(ctx, letters)
	if b.fresh = b.fresh && queued == len(letters); err != nil || len(turns) == 0 {
		return err
	}
	return b.withoutErased(ctx, func(erased func(string) bool) error {
		labels := slices.DeleteFunc(slices.Collect(maps.Keys(turns)), func(label store.Label) bool { return erased(label.Name) })
		return store.Update(ctx, b.Store, store.Recipients, labels, func(r *store.Record) error { return store.Encode(r, turns[r.Label]) })
	})
}
