package delivery

import (
	"context"
	"slices"

	"healthctl/internal/calendar"
	"healthctl/internal/config"
	"healthctl/internal/store"
)

// contact is an occurrence of a campaign that counts towards a user's caps.
type contact struct {
	Occurrence string          `json:"turn"`
	At         calendar.Micros `json:"at"`
	// Types has the type of each message that counts, and Pushes the number of its push rule.
	// A contact in format 1 has no Pushes.
	Types  []string `json:"types"`
	Pushes []int    `json:"pushes,omitempty"`
}

// unknownPush stands for the push rule of a message that was counted in format 1.
const unknownPush = -1

func contactsKey(d *Delivery) store.RecordKey {
	return store.RecordKey{Group: Scoped("contacts", d.Rehearsal), Name: d.SSOID}
}

// remove stops a message from counting.
func (c *contact) remove(m Message) {
	for len(c.Pushes) < len(c.Types) {
		c.Pushes = append(c.Pushes, unknownPush)
	}
	for i, push := range c.Pushes {
		if push == m.Push || push == unknownPush && c.Types[i] == m.PushType {
			c.Types = slices.Delete(c.Types, i, i+1)
			c.Pushes = slices.Delete(c.Pushes, i, i+1)
			return
		}
	}
}

func (c contact) countsTowards(limit config.Cap, now calendar.Micros) bool {
	return c.At > now-calendar.Of(limit.Per) && (limit.PushType == "" || slices.Contains(c.Types, limit.PushType))
}

// applyCaps counts deliveries against their users' caps, and suppresses the messages that exceed one.
func (p *Dispatcher) applyCaps(ctx context.Context, l *lease, deliveries []*Delivery, now calendar.Micros) error {
	if len(p.Settings.Caps) == 0 {
		return nil
	}
	for len(deliveries) > 0 {
		further, err := p.applyCapsOnce(ctx, l, deliveries, now)
		if err != nil {
			return err
		}
		deliveries = further
	}
	return nil
}

// applyCapsOnce counts the first delivery of each user, since one update changes a user's record once.
// It returns the other deliveries.
func (p *Dispatcher) applyCapsOnce(
	ctx context.Context, l *lease, deliveries []*Delivery, now calendar.Micros,
) ([]*Delivery, error) {
	byUser := map[store.RecordKey]*Delivery{}
	var keys []store.RecordKey
	var further []*Delivery
	for _, d := range deliveries {
		key := contactsKey(d)
		if byUser[key] != nil {
			further = append(further, d)
			continue
		}
		byUser[key] = d
		keys = append(keys, key)
	}
	capped := map[*Delivery][]*Message{}
	err := store.Update(ctx, p.Outbox.Store, store.Recipients, keys, func(r *store.Record) error {
		contacts, err := store.Decode[[]contact](*r)
		if err != nil {
			return err
		}
		d := byUser[r.RecordKey]
		contacts, capped[d] = addContact(p.Settings.Caps, contacts, d, now)
		return store.Encode(r, contacts)
	})
	if err != nil {
		return nil, err
	}
	l.change(func() {
		for _, messages := range capped {
			for _, m := range messages {
				m.End(Suppressed, Capped, now)
			}
		}
	})
	return further, nil
}

// addContact returns a user's contacts with a delivery added, and the messages that the caps leave no room for.
// A delivery that is tried again counts from the latest attempt, which is when the user may get it.
func addContact(
	caps []config.Cap, contacts []contact, d *Delivery, now calendar.Micros,
) (updated []contact, capped []*Message) {
	this := contact{Occurrence: d.IdempotencyKey().Group}
	var others []contact
	for _, earlier := range contacts {
		stillCounts := func(limit config.Cap) bool { return earlier.countsTowards(limit, now) }
		if earlier.Occurrence == this.Occurrence {
			this = earlier
		} else if slices.ContainsFunc(caps, stillCounts) {
			others = append(others, earlier)
		}
	}
	for i := range d.Messages {
		m := &d.Messages[i]
		if !m.waits() {
			continue
		}
		this.remove(*m)
		if isFull(caps, others, m.PushType, now) {
			capped = append(capped, m)
			continue
		}
		this.At = now
		this.Types = append(this.Types, m.PushType)
		this.Pushes = append(this.Pushes, m.Push)
	}
	if len(this.Types) > 0 {
		others = append(others, this)
	}
	return others, capped
}

// isFull reports whether a cap leaves no room for one more message of a type.
func isFull(caps []config.Cap, contacts []contact, pushType string, now calendar.Micros) bool {
	for _, limit := range caps {
		counted := 0
		for _, earlier := range contacts {
			if earlier.countsTowards(limit, now) {
				counted++
			}
		}
		if counted >= limit.Count && (limit.PushType == "" || limit.PushType == pushType) {
			return true
		}
	}
	return false
}

// refundCaps stops missed messages from counting towards their users' caps.
func (o *Outbox) refundCaps(ctx context.Context, missed []batchedDelivery) error {
	byUser := map[store.RecordKey][]*Delivery{}
	var keys []store.RecordKey
	for _, m := range missed {
		key := contactsKey(m.delivery)
		if byUser[key] == nil {
			keys = append(keys, key)
		}
		byUser[key] = append(byUser[key], m.delivery)
	}
	return store.Update(ctx, o.Store, store.Recipients, keys, func(r *store.Record) error {
		contacts, err := store.Decode[[]contact](*r)
		if err != nil || len(contacts) == 0 {
			return err
		}
		for _, d := range byUser[r.RecordKey] {
			i := slices.IndexFunc(contacts, func(c contact) bool { return c.Occurrence == d.IdempotencyKey().Group })
			for _, m := range d.Messages {
				if i >= 0 && m.missed() {
					contacts[i].remove(m)
				}
			}
		}
		return store.Encode(r, slices.DeleteFunc(contacts, func(c contact) bool { return len(c.Types) == 0 }))
	})
}
