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

// IdempotencyKey is the record that says, for one user and occurrence, which batch may send each message.
// It alone decides whether the user has had a message, or may be offered it again.
//
// Nearly every record has only Batch, and is stored as that bare text instead of JSON.
type IdempotencyKey struct {
	// Batch owns every message that Offers does not list.
	Batch string `json:"parcel"`
	// Size is how many messages the occurrence was first queued with; 0 if that is not known.
	Size int `json:"size,omitempty"`
	// Firing is the event that fired a trigger. It is needed to compose the messages again.
	Firing *Firing `json:"firing,omitempty"`
	// Offers lists, by id, the messages that have ended at least once without reaching the user.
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

// recordedBatch stands in for the batch of a message that only the warehouse knows of.
const recordedBatch = "recorded"

func decodeIdempotencyKey(r store.Record) (IdempotencyKey, error) {
	if !strings.HasPrefix(r.Value, "{") {
		return IdempotencyKey{Batch: r.Value}, nil
	}
	return store.Decode[IdempotencyKey](r)
}

func (k *IdempotencyKey) encode(r *store.Record) error {
	if len(k.Offers) == 0 {
		r.Value = k.Batch
		return nil
	}
	return store.Encode(r, k)
}

func (k *IdempotencyKey) setOffer(messageID string, offer Offer) {
	if k.Offers == nil {
		k.Offers = map[string]Offer{}
	}
	k.Offers[messageID] = offer
}

// NothingHad reports whether every message of the occurrence has ended without reaching the user.
func (k IdempotencyKey) NothingHad() bool {
	for _, offer := range k.Offers {
		if offer.Batch != "" {
			return false
		}
	}
	return k.Size > 0 && len(k.Offers) >= k.Size
}

// AnyFree reports whether some message of the occurrence may be offered again.
func (k IdempotencyKey) AnyFree() bool {
	for _, offer := range k.Offers {
		if offer.Batch == "" {
			return true
		}
	}
	return false
}

// nextOffer returns a message's next offer, if it may have one. The message of a push rule
// that was added later is offered only to a user who has had no message of the occurrence.
func (k IdempotencyKey) nextOffer(messageID string) (offer Offer, free bool) {
	if offer, listed := k.Offers[messageID]; listed {
		return offer, offer.Batch == ""
	}
	return Offer{Number: 1}, k.NothingHad()
}

// allows reports whether a batch may send a message.
func (k IdempotencyKey) allows(batchID string, d *Delivery, m *Message) bool {
	if offer, listed := k.Offers[d.ID(m)]; listed {
		return offer.Batch == batchID && offer.Number == m.Offer
	}
	return k.Batch == batchID
}

// take gives a batch those of a delivery's messages that are free.
func (k *IdempotencyKey) take(batchID string, d *Delivery) {
	// nextOffer depends on the other offers, so none is changed until all have been looked at.
	taken := map[string]Offer{}
	for i := range d.Messages {
		m := &d.Messages[i]
		offer, free := k.nextOffer(d.ID(m))
		if free && offer.Number == m.Offer {
			offer.Batch = batchID
			taken[d.ID(m)] = offer
		}
	}
	for id, offer := range taken {
		k.setOffer(id, offer)
	}
}

// free lets the missed messages of a delivery be offered again.
func (k *IdempotencyKey) free(batchID string, d *Delivery) {
	for i := range d.Messages {
		m := &d.Messages[i]
		if !m.missed() || !k.allows(batchID, d, m) {
			continue
		}
		k.setOffer(d.ID(m), Offer{Number: m.Offer + 1, FirstQueued: d.FirstQueued(m)})
		if k.Batch == batchID {
			k.Size = d.Size
			k.Firing = d.Firing
		}
	}
}

// Superseded reports whether a message has been offered again since it ended.
func (k IdempotencyKey) Superseded(d *Delivery, m *Message) bool {
	offer := k.Offers[d.ID(m)]
	nextOfferTaken := offer.Number > m.Offer && offer.Batch != ""
	return m.missed() && (nextOfferTaken || offer.Number > m.Offer+1)
}

// IdempotencyKeys reads some idempotency keys. The result leaves out those that are not stored.
func (o *Outbox) IdempotencyKeys(
	ctx context.Context, keys []store.RecordKey,
) (map[store.RecordKey]IdempotencyKey, error) {
	if len(keys) == 0 {
		return nil, nil
	}
	records, err := o.Store.Get(ctx, store.IdempotencyKeys, keys)
	if err != nil {
		return nil, err
	}
	stored := make(map[store.RecordKey]IdempotencyKey, len(records))
	for key, record := range records {
		stored[key], err = decodeIdempotencyKey(record)
		if err != nil {
			return nil, err
		}
	}
	return stored, nil
}

// IdempotencyKeysOf reads the stored idempotency keys of some deliveries.
func (o *Outbox) IdempotencyKeysOf(
	ctx context.Context, deliveries []*Delivery,
) (map[store.RecordKey]IdempotencyKey, error) {
	keys := make([]store.RecordKey, len(deliveries))
	for i, d := range deliveries {
		keys[i] = d.IdempotencyKey()
	}
	return o.IdempotencyKeys(ctx, keys)
}

// editIdempotencyKeys changes some idempotency keys. It calls edit again for a key that another process changed first.
func (o *Outbox) editIdempotencyKeys(
	ctx context.Context, keys []store.RecordKey, edit func(store.RecordKey, *IdempotencyKey),
) error {
	return store.Update(ctx, o.Store, store.IdempotencyKeys, keys, func(r *store.Record) error {
		k, err := decodeIdempotencyKey(*r)
		if err != nil {
			return err
		}
		edit(r.RecordKey, &k)
		return k.encode(r)
	})
}

func keysOf[T any](m map[store.RecordKey]T) []store.RecordKey { return slices.Collect(maps.Keys(m)) }

// batchedDelivery is a delivery with the id of the batch that holds it.
type batchedDelivery struct {
	batchID  string
	delivery *Delivery
}

// dedupe takes the idempotency keys of the batches' deliveries, and drops each message that belongs to another batch.
// It sets the body of a batch that has lost a message to nil.
func (o *Outbox) dedupe(ctx context.Context, batches []*openBatch) error {
	var records []store.Record
	var deliveries []batchedDelivery
	for _, b := range batches {
		for _, d := range b.deliveries {
			records = append(records, store.Record{RecordKey: d.IdempotencyKey(), Value: b.ID})
			deliveries = append(deliveries, batchedDelivery{b.ID, d})
		}
	}
	// Nearly all keys are new, so one write takes them. Only those that exist already are read.
	existing, err := o.Store.Put(ctx, store.IdempotencyKeys, records)
	if err != nil {
		return err
	}
	contenders := map[store.RecordKey][]batchedDelivery{}
	for _, i := range existing {
		key := records[i].RecordKey
		contenders[key] = append(contenders[key], deliveries[i])
	}
	contested := make(map[store.RecordKey]IdempotencyKey, len(contenders))
	err = o.editIdempotencyKeys(ctx, keysOf(contenders), func(key store.RecordKey, k *IdempotencyKey) {
		for _, contender := range contenders[key] {
			k.take(contender.batchID, contender.delivery)
		}
		contested[key] = *k
	})
	if err != nil {
		return err
	}
	for _, b := range batches {
		b.Checked = calendar.At(time.Now())
		if len(contested) > 0 {
			b.dropDuplicates(contested)
		}
	}
	return nil
}

// dropDuplicates drops the messages that an idempotency key gives to another batch.
func (b *openBatch) dropDuplicates(contested map[store.RecordKey]IdempotencyKey) {
	for _, d := range b.deliveries {
		k, isContested := contested[d.IdempotencyKey()]
		if !isContested {
			continue
		}
		before := len(d.Messages)
		d.Messages = slices.DeleteFunc(d.Messages, func(m Message) bool { return !k.allows(b.ID, d, &m) })
		if len(d.Messages) < before {
			d.Begun = true
			b.Body = nil
		}
	}
	b.deliveries = slices.DeleteFunc(b.deliveries, (*Delivery).empty)
}

func (d *Delivery) empty() bool { return len(d.Messages) == 0 }

// freeMissed gives back what the missed messages have used: their places in the caps, and their idempotency keys.
func (o *Outbox) freeMissed(ctx context.Context, missed []batchedDelivery) error {
	if err := o.refundCaps(ctx, missed); err != nil {
		return err
	}
	byKey := map[store.RecordKey][]batchedDelivery{}
	for _, m := range missed {
		key := m.delivery.IdempotencyKey()
		byKey[key] = append(byKey[key], m)
	}
	return o.editIdempotencyKeys(ctx, keysOf(byKey), func(key store.RecordKey, k *IdempotencyKey) {
		for _, m := range byKey[key] {
			k.free(m.batchID, m.delivery)
		}
	})
}

// Untaken returns the deliveries that have no stored idempotency key yet. It only saves work: Post decides.
func (o *Outbox) Untaken(ctx context.Context, deliveries []*Delivery) ([]*Delivery, error) {
	stored, err := o.IdempotencyKeysOf(ctx, deliveries)
	untaken := slices.DeleteFunc(deliveries, func(d *Delivery) bool {
		_, taken := stored[d.IdempotencyKey()]
		return taken
	})
	return untaken, err
}

// NotHad reduces deliveries to the messages that their users have not had: those of a new occurrence, and those that
// may be offered again. Nothing is offered again to a user who has opted out, or who has a later occurrence.
func (o *Outbox) NotHad(ctx context.Context, deliveries []*Delivery) ([]*Delivery, error) {
	stored, err := o.IdempotencyKeysOf(ctx, deliveries)
	if err != nil {
		return nil, err
	}
	var offeredAgain []*Delivery
	for _, d := range deliveries {
		if k, taken := stored[d.IdempotencyKey()]; taken {
			d.keepFree(k)
			if !d.empty() {
				offeredAgain = append(offeredAgain, d)
			}
		}
	}
	overtaken, err := o.overtaken(ctx, offeredAgain)
	if err != nil {
		return nil, err
	}
	optedOut, err := o.OptedOut(ctx, offeredAgain)
	for _, d := range append(optedOut, overtaken...) {
		d.Messages = nil
	}
	return slices.DeleteFunc(deliveries, (*Delivery).empty), err
}

// overtaken returns the deliveries whose users already have an idempotency key for the next occurrence.
// This applies only to numbered occurrences, so a week never overtakes another.
func (o *Outbox) overtaken(ctx context.Context, deliveries []*Delivery) (found []*Delivery, err error) {
	byNextKey := map[store.RecordKey]*Delivery{}
	for _, d := range deliveries {
		if number, err := strconv.Atoi(d.Occurrence); err == nil {
			next := *d
			next.Occurrence = strconv.Itoa(number + 1)
			byNextKey[next.IdempotencyKey()] = d
		}
	}
	stored, err := o.IdempotencyKeys(ctx, keysOf(byNextKey))
	for key := range stored {
		found = append(found, byNextKey[key])
	}
	return found, err
}

// keepFree keeps only the messages that may be offered again, and makes each the next offer.
func (d *Delivery) keepFree(k IdempotencyKey) {
	var kept []Message
	for _, m := range d.Messages {
		if offer, free := k.nextOffer(d.ID(&m)); free {
			m.Offer = offer.Number
			m.FirstQueued = offer.FirstQueued
			kept = append(kept, m)
		}
	}
	d.Messages = kept
	d.Begun = true
}

// Recorded is what the warehouse knows of one message.
type Recorded struct {
	ID     string
	Had    bool
	Queued calendar.Micros
}

// RestoreIdempotencyKeys updates some idempotency keys with what the warehouse has recorded of their messages.
func (o *Outbox) RestoreIdempotencyKeys(ctx context.Context, recorded map[store.RecordKey][]Recorded) error {
	return o.editIdempotencyKeys(ctx, keysOf(recorded), func(key store.RecordKey, k *IdempotencyKey) {
		messages := recorded[key]
		if k.Batch == "" {
			k.Batch = recordedBatch
			k.Size = len(messages)
		}
		for _, m := range messages {
			offer, listed := k.Offers[m.ID]
			switch {
			case m.Had && (listed || k.Batch != recordedBatch):
				k.setOffer(m.ID, Offer{Number: cmp.Or(offer.Number, 1), Batch: recordedBatch})
			case !m.Had && !listed:
				// A listed message is left alone: the outbox may know of a later offer than the warehouse does.
				k.setOffer(m.ID, Offer{Number: 1, FirstQueued: m.Queued})
			}
		}
	})
}
