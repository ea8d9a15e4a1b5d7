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

// occurrence is when a turn was due, and when quiet hours let its letter leave.
type occurrence struct {
	Due    calendar.Micros `json:"due"`
	Leaves calendar.Micros `json:"leaves"`
}

// turn is a user's latest turn in a campaign that repeats.
type turn struct {
	Number int `json:"number"`
	occurrence
	// Before is the last earlier turn that the user had. repeat counts from it if nothing of this one is had.
	Before occurrence `json:"before,omitzero"`
}

// batch gathers the letters of one or more campaigns, to be queued together.
type batch struct {
	*pen
	letters []*delivery.Delivery
	// turns holds the new turns, and moved those that now belong to a later occurrence.
	turns, moved map[store.RecordKey]turn
	// again says that messages which were not had are offered again.
	again bool
	// postponed has the users whose letters are held for this very occurrence.
	postponed map[string]bool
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

func (b *batch) turnLabel(l live, ssoid string) store.RecordKey {
	return store.RecordKey{Group: delivery.Scoped("turns\t"+l.ID, b.Rehearsal()), Name: ssoid}
}

func (b *batch) ticketLabel(l live, ssoid string, number int) store.RecordKey {
	letter := delivery.Delivery{Campaign: l.ID, SSOID: ssoid, Occurrence: strconv.Itoa(number), Rehearsal: b.Rehearsal()}
	return letter.IdempotencyKey()
}

// history is what the store knows of a user's turns.
type history struct {
	last   turn
	ticket delivery.IdempotencyKey
	// overtaken says that a later turn was queued by a run that was cut short before it noted that.
	overtaken bool
}

func (b *batch) histories(ctx context.Context, l live, recipients []recipient) (map[string]history, error) {
	labels := make([]store.RecordKey, len(recipients))
	for i, r := range recipients {
		labels[i] = b.turnLabel(l, r.ssoid)
	}
	stored, err := b.Store.Get(ctx, store.Recipients, labels)
	if err != nil {
		return nil, err
	}
	histories := make(map[string]history, len(stored))
	var wanted []store.RecordKey
	for label, record := range stored {
		last, err := store.Decode[turn](record)
		if err != nil {
			return nil, err
		}
		histories[label.Name] = history{last: last}
		wanted = append(wanted, b.ticketLabel(l, label.Name, last.Number), b.ticketLabel(l, label.Name, last.Number+1))
	}
	tickets, err := b.Outbox.IdempotencyKeys(ctx, wanted)
	for ssoid, h := range histories {
		h.ticket = tickets[b.ticketLabel(l, ssoid, h.last.Number)]
		_, h.overtaken = tickets[b.ticketLabel(l, ssoid, h.last.Number+1)]
		histories[ssoid] = h
	}
	return histories, err
}

// nextTurns returns the recipients who are due a new turn, or whose last one is offered again.
func (b *batch) nextTurns(ctx context.Context, l live, recipients []recipient) (kept []recipient, err error) {
	histories, err := b.histories(ctx, l, recipients)
	if err != nil {
		return nil, err
	}
	if b.turns == nil {
		b.turns, b.moved = map[store.RecordKey]turn{}, map[store.RecordKey]turn{}
	}
	for _, r := range recipients {
		label, h := b.turnLabel(l, r.ssoid), histories[r.ssoid]
		if last, known := b.turns[label]; known {
			h = history{last: last}
		}
		this := occurrence{r.due, b.Delivery.QuietHours.End(r.due, b.Dispatcher.Zone(r.values[zoneField], b.Zone))}
		had := h.last.occurrence
		if h.ticket.NothingHad() {
			had = h.last.Before
		}
		spaced := had.Due == 0 ||
			this.Due >= l.Repeat.After(had.Due, b.Zone) && this.Leaves >= l.Repeat.After(had.Leaves, b.Zone)
		number := h.last.Number
		switch {
		case number > 0 && !h.overtaken && (b.postponed[r.ssoid] || b.again && spaced && h.ticket.NothingHad()):
			b.moved[label] = turn{number, this, h.last.Before}
		case spaced && this.Due > h.last.Due:
			number++
			b.turns[label] = turn{number, this, had}
		case !b.again || !h.ticket.AnyFree() || h.ticket.NothingHad():
			continue
		}
		r.turn = strconv.Itoa(number)
		kept = append(kept, r)
	}
	return kept, nil
}

// take empties the batch, and returns the letters that are to be queued.
func (b *batch) take(ctx context.Context) ([]*delivery.Delivery, error) {
	letters := b.letters
	b.letters, b.turns, b.moved = nil, nil, nil
	switch {
	case b.fresh && !b.fenced:
		return letters, nil
	case b.again:
		return b.Outbox.NotHad(ctx, letters)
	default:
		return b.Outbox.Untaken(ctx, letters)
	}
}

// post queues the letters. New turns are noted afterwards: if that is cut short, the same
// turns run into their tickets. Moved ones are noted first, or a second try would begin a new turn.
func (b *batch) post(ctx context.Context) error {
	turns, moved := b.turns, b.moved
	letters, err := b.take(ctx)
	if err != nil {
		return err
	}
	if b.fenced && len(letters) > 0 {
		return ErrHeld
	}
	if err := b.noteTurns(ctx, moved); err != nil {
		return err
	}
	queued, err := b.Campaigns.post(ctx, letters)
	if err != nil {
		return err
	}
	b.fresh = b.fresh && queued == len(letters)
	return b.noteTurns(ctx, turns)
}

func (b *batch) noteTurns(ctx context.Context, turns map[store.RecordKey]turn) error {
	if len(turns) == 0 {
		return nil
	}
	return b.withoutErased(ctx, func(erased func(string) bool) error {
		labels := slices.Collect(maps.Keys(turns))
		labels = slices.DeleteFunc(labels, func(label store.RecordKey) bool { return erased(label.Name) })
		return store.Update(ctx, b.Store, store.Recipients, labels, func(r *store.Record) error {
			return store.Encode(r, turns[r.RecordKey])
		})
	})
}
