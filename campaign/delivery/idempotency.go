package delivery

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"healthctl/internal/calendar"
	"healthctl/internal/store"
)

// IdempotencyKey says, for one user and turn, which parcel may send each message.
// It alone decides whether a message has been had, or may be offered again.
//
// Nearly every ticket has only Parcel, and is stored as that bare text.
type IdempotencyKey struct {
	// Batch owns every message that Offers does not list.
	Batch string `json:"parcel"`
	// Size is how many messages the turn was first queued with; 0 if that is not known.
	Size int `json:"size,omitempty"`
	// Firing is the event of a trigger's turn, which is needed to write its messages again.
	Firing *Firing `json:"firing,omitempty"`
	// Offers lists, by id, the messages that have ended without being had.
	Offers map[string]Offer `json:"offers,omitempty"`
}

// Offer is the latest offer of one message.
type Offer struct {
	// Number counts the offers before this one.
	Number int `json:"number"`
	// Batch owns the message. It is empty while the message is free to be offered.
	Batch string `json:"parcel,omitempty"`
	// FirstQueued is part of the key of the message's row in deliveries.
	FirstQueued calendar.Micros `json:"firstQueued,omitempty"`
}

// recorded owns the messages that only the warehouse knew of.
const recorded = "recorded"

func decodeTicket(r store.Record) (IdempotencyKey, error) {
	if !strings.HasPrefix(r.Value, "{") {
		return IdempotencyKey{Batch: r.Value}, nil
	}
	return store.Decode[IdempotencyKey](r)
}

func (t *IdempotencyKey) encode(r *store.Record) error {
	if len(t.Offers) == 0 {
		r.Value = t.Batch
		return nil
	}
	return store.Encode(r, t)
}

func (t *IdempotencyKey) set(id string, offer Offer) {
	if t.Offers == nil {
		t.Offers = map[string]Offer{}
	}
	t.Offers[id] = offer
}

// NothingHad reports whether every message of the turn has ended without being had.
func (t IdempotencyKey) NothingHad() bool {
	for _, offer := range t.Offers {
		if offer.Batch != "" {
			return false
		}
	}
	return t.Size > 0 && len(t.Offers) >= t.Size
}

// AnyFree reports whether some message of the turn may be offered again.
func (t IdempotencyKey) AnyFree() bool {
	for _, offer := range t.Offers {
		if offer.Batch == "" {
			return true
		}
	}
	return false
}

// next returns a message's next offer, if it may have one. A push rule that was
// added later is offered only to a user who has had nothing of the turn.
func (t IdempotencyKey) next(id string) (offer Offer, free bool) {
	if offer, listed := t.Offers[id]; listed {
		return offer, offer.Batch == ""
	}
	return Offer{Number: 1}, t.NothingHad()
}

func (t IdempotencyKey) owns(parcel string, l *Delivery, m *Message) bool {
	if offer, listed := t.Offers[l.ID(m)]; listed {
		return offer.Batch == parcel && offer.Number == m.Offer
	}
	return t.Batch == parcel
}

// take gives a parcel those of a letter's messages that are free.
func (t *IdempotencyKey) take(parcel string, l *Delivery) {
	taken := map[string]Offer{}
	for i := range l.Messages {
		m := &l.Messages[i]
		if offer, free := t.next(l.ID(m)); free && offer.Number == m.Offer {
			offer.Batch = parcel
			taken[l.ID(m)] = offer
		}
	}
	for id, offer := range taken {
		t.set(id, offer)
	}
}

// free lets the messages of a letter that have ended without being had be offered again.
func (t *IdempotencyKey) free(parcel string, l *Delivery) {
	for i := range l.Messages {
		m := &l.Messages[i]
		if !m.missed() || !t.owns(parcel, l, m) {
			continue
		}
		t.set(l.ID(m), Offer{Number: m.Offer + 1, FirstQueued: l.FirstQueued(m)})
		if t.Batch == parcel {
			t.Size, t.Firing = l.Size, l.Firing
		}
	}
}

// Superseded reports whether a message has been offered again since it ended.
func (t IdempotencyKey) Superseded(l *Delivery, m *Message) bool {
	offer := t.Offers[l.ID(m)]
	return m.missed() && (offer.Number > m.Offer+1 || offer.Number > m.Offer && offer.Batch != "")
}

// Tickets returns those of some idempotency keys that are stored.
func (o *Outbox) IdempotencyKeys(ctx context.Context, labels []store.RecordKey) (map[store.RecordKey]IdempotencyKey, error) {
	if len(labels) == 0 {
		return nil, nil
	}
	records, err := o.Store.Get(ctx, store.IdempotencyKeys, labels)
	if err != nil {
		return nil, err
	}
	tickets := make(map[store.RecordKey]IdempotencyKey, len(records))
	for label, r := range records {
		if tickets[label], err = decodeTicket(r); err != nil {
			return nil, err
		}
	}
	return tickets, nil
}

// IdempotencyKeysOf returns the stored tickets of some letters.
func (o *Outbox) IdempotencyKeysOf(ctx context.Context, letters []*Delivery) (map[store.RecordKey]IdempotencyKey, error) {
	labels := make([]store.RecordKey, len(letters))
	for i, l := range letters {
		labels[i] = l.IdempotencyKey()
	}
	return o.IdempotencyKeys(ctx, labels)
}

// editTickets changes the ticket of each key of work. edit may be called more than once for a ticket.
func editTickets[T any](ctx context.Context, s store.Records, work map[store.RecordKey][]T,
	edit func(store.RecordKey, *IdempotencyKey, []T)) error {
	return store.Update(ctx, s, store.IdempotencyKeys, slices.Collect(maps.Keys(work)), func(r *store.Record) error {
		ticket, err := decodeTicket(*r)
		if err != nil {
			return err
		}
		edit(r.RecordKey, &ticket, work[r.RecordKey])
		return ticket.encode(r)
	})
}

// placed is a letter with the parcel that holds it.
type placed struct {
	parcel string
	letter *Delivery
}

// check takes the letters' tickets, and drops each message that is another parcel's. Such a parcel's body becomes nil.
func (o *Outbox) check(ctx context.Context, parcels []*held) error {
	var records []store.Record
	var letters []placed
	for _, h := range parcels {
		for _, l := range h.letters {
			records = append(records, store.Record{RecordKey: l.IdempotencyKey(), Value: h.ID})
			letters = append(letters, placed{h.ID, l})
		}
	}
	lost, err := o.Store.Put(ctx, store.IdempotencyKeys, records)
	if err != nil {
		return err
	}
	contested := map[store.RecordKey][]placed{}
	for _, i := range lost {
		contested[records[i].RecordKey] = append(contested[records[i].RecordKey], letters[i])
	}
	tickets := make(map[store.RecordKey]IdempotencyKey, len(contested))
	err = editTickets(ctx, o.Store, contested, func(label store.RecordKey, t *IdempotencyKey, rivals []placed) {
		for _, p := range rivals {
			t.take(p.parcel, p.letter)
		}
		tickets[label] = *t
	})
	if err != nil {
		return err
	}
	for _, h := range parcels {
		h.Checked = calendar.At(time.Now())
		if len(tickets) > 0 {
			h.keepOwn(tickets)
		}
	}
	return nil
}

// keepOwn drops the messages that a ticket gives to another parcel.
func (h *held) keepOwn(tickets map[store.RecordKey]IdempotencyKey) {
	for _, l := range h.letters {
		ticket, contested := tickets[l.IdempotencyKey()]
		if !contested {
			continue
		}
		before := len(l.Messages)
		l.Messages = slices.DeleteFunc(l.Messages, func(m Message) bool { return !ticket.owns(h.ID, l, &m) })
		if len(l.Messages) < before {
			l.Begun, h.Body = true, nil
		}
	}
	h.letters = slices.DeleteFunc(h.letters, func(l *Delivery) bool { return len(l.Messages) == 0 })
}

// freeMissed gives back what the messages that were not had have used: their places in the caps, and their tickets.
func (o *Outbox) freeMissed(ctx context.Context, missed []placed) error {
	if err := o.refundCaps(ctx, missed); err != nil {
		return err
	}
	byTicket := map[store.RecordKey][]placed{}
	for _, p := range missed {
		byTicket[p.letter.IdempotencyKey()] = append(byTicket[p.letter.IdempotencyKey()], p)
	}
	return editTickets(ctx, o.Store, byTicket, func(_ store.RecordKey, t *IdempotencyKey, letters []placed) {
		for _, p := range letters {
			t.free(p.parcel, p.letter)
		}
	})
}

// Untaken returns the letters whose turn has no ticket yet. It only spares work: Post decides.
func (o *Outbox) Untaken(ctx context.Context, letters []*Delivery) ([]*Delivery, error) {
	tickets, err := o.IdempotencyKeysOf(ctx, letters)
	return slices.DeleteFunc(letters, func(l *Delivery) bool {
		_, taken := tickets[l.IdempotencyKey()]
		return taken
	}), err
}

// NotHad cuts letters down to the messages that have not been had: those of a new
// turn, and those that may be offered again. Nothing is
// offered again to a user who has opted out, or who has been given a later turn.
func (o *Outbox) NotHad(ctx context.Context, letters []*Delivery) ([]*Delivery, error) {
	tickets, err := o.IdempotencyKeysOf(ctx, letters)
	if err != nil {
		return nil, err
	}
	var again []*Delivery
	for _, l := range letters {
		if ticket, taken := tickets[l.IdempotencyKey()]; taken {
			l.keepFree(ticket)
			if len(l.Messages) > 0 {
				again = append(again, l)
			}
		}
	}
	overtaken, err := o.overtaken(ctx, again)
	if err != nil {
		return nil, err
	}
	optedOut, err := o.OptedOut(ctx, again)
	for _, l := range append(optedOut, overtaken...) {
		l.Messages = nil
	}
	return slices.DeleteFunc(letters, func(l *Delivery) bool { return len(l.Messages) == 0 }), err
}

// overtaken returns the letters whose users have a ticket for the next turn. Weeks do not overtake each other.
func (o *Outbox) overtaken(ctx context.Context, letters []*Delivery) (found []*Delivery, err error) {
	byNext := map[store.RecordKey]*Delivery{}
	for _, l := range letters {
		if number, err := strconv.Atoi(l.Occurrence); err == nil {
			next := Delivery{Campaign: l.Campaign, SSOID: l.SSOID, Occurrence: strconv.Itoa(number + 1), Rehearsal: l.Rehearsal}
			byNext[next.IdempotencyKey()] = l
		}
	}
	tickets, err := o.IdempotencyKeys(ctx, slices.Collect(maps.Keys(byNext)))
	for label := range tickets {
		found = append(found, byNext[label])
	}
	return found, err
}

func (l *Delivery) keepFree(t IdempotencyKey) {
	var kept []Message
	for _, m := range l.Messages {
		if offer, free := t.next(l.ID(&m)); free {
			m.Offer, m.FirstQueued = offer.Number, offer.FirstQueued
			kept = append(kept, m)
		}
	}
	l.Messages, l.Begun = kept, true
}

// Recorded is what the warehouse knows of one message.
type Recorded struct {
	ID     string
	Had    bool
	Queued calendar.Micros
}

// RestoreIdempotencyKeys brings the tickets of some turns up to what the warehouse has recorded of their messages.
func (o *Outbox) RestoreIdempotencyKeys(ctx context.Context, turns map[store.RecordKey][]Recorded) error {
	return editTickets(ctx, o.Store, turns, func(_ store.RecordKey, t *IdempotencyKey, messages []Recorded) {
		if t.Batch == "" {
			t.Batch, t.Size = recorded, len(messages)
		}
		for _, m := range messages {
			offer, listed := t.Offers[m.ID]
			switch {
			case m.Had && (listed || t.Batch != recorded):
				t.set(m.ID, Offer{Number: cmp.Or(offer.Number, 1), Batch: recorded})
			case !m.Had && !listed:
				// A listed message is left alone: the outbox may know of a later offer than the warehouse does.
				t.set(m.ID, Offer{Number: 1, FirstQueued: m.Queued})
			}
		}
	})
}
