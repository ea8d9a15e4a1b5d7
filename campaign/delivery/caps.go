package delivery

import (
	"context"
	"slices"

	"healthctl/internal/calendar"
	"healthctl/internal/config"
	"healthctl/internal/store"
)

// contact is a turn that counts towards a user's caps.
type contact struct {
	Occurrence string          `json:"turn"`
	At         calendar.Micros `json:"at"`
	// Types has the type of each message that counts, and Pushes the number of its push rule.
	// A contact in format 1 has no Pushes.
	Types  []string `json:"types"`
	Pushes []int    `json:"pushes,omitempty"`
}

const unknownPush = -1

func contactsLabel(l *Delivery) store.RecordKey {
	return store.RecordKey{Group: Scoped("contacts", l.Rehearsal), Name: l.SSOID}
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

// applyCaps counts one letter of each user against the caps, and returns any further ones of theirs.
func (c *Dispatcher) applyCaps(ctx context.Context, l *load, letters []*Delivery, now calendar.Micros) ([]*Delivery, error) {
	byUser := map[store.RecordKey]*Delivery{}
	var labels []store.RecordKey
	var further []*Delivery
	for _, letter := range letters {
		label := contactsLabel(letter)
		if byUser[label] != nil {
			further = append(further, letter)
			continue
		}
		byUser[label] = letter
		labels = append(labels, label)
	}
	capped := map[*Delivery][]*Message{}
	err := store.Update(ctx, c.Outbox.Store, store.Recipients, labels, func(r *store.Record) error {
		contacts, err := store.Decode[[]contact](*r)
		if err != nil {
			return err
		}
		letter := byUser[r.RecordKey]
		contacts, capped[letter] = allow(c.Settings.Caps, contacts, letter, now)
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

// allow returns the user's contacts with this letter, and the messages that the caps leave no room for.
// A letter that is tried again counts from the latest try, which is when the user may get it.
func allow(caps []config.Cap, contacts []contact, l *Delivery, now calendar.Micros) (_ []contact, capped []*Message) {
	this := contact{Occurrence: l.IdempotencyKey().Group}
	var others []contact
	for _, earlier := range contacts {
		if earlier.Occurrence == this.Occurrence {
			this = earlier
		} else if slices.ContainsFunc(caps, func(limit config.Cap) bool { return earlier.countsTowards(limit, now) }) {
			others = append(others, earlier)
		}
	}
	for i := range l.Messages {
		m := &l.Messages[i]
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

// refundCaps stops the messages that were not had from counting towards their users' caps.
func (o *Outbox) refundCaps(ctx context.Context, missed []placed) error {
	byUser := map[store.RecordKey][]*Delivery{}
	var labels []store.RecordKey
	for _, p := range missed {
		label := contactsLabel(p.letter)
		if byUser[label] == nil {
			labels = append(labels, label)
		}
		byUser[label] = append(byUser[label], p.letter)
	}
	return store.Update(ctx, o.Store, store.Recipients, labels, func(r *store.Record) error {
		contacts, err := store.Decode[[]contact](*r)
		if err != nil || len(contacts) == 0 {
			return err
		}
		for _, l := range byUser[r.RecordKey] {
			i := slices.IndexFunc(contacts, func(c contact) bool { return c.Occurrence == l.IdempotencyKey().Group })
			for _, m := range l.Messages {
				if i >= 0 && m.missed() {
					contacts[i].remove(m)
				}
			}
		}
		return store.Encode(r, slices.DeleteFunc(contacts, func(c contact) bool { return len(c.Types) == 0 }))
	})
}
