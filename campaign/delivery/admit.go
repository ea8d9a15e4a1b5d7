package delivery

import (
	"context"
	"slices"
	"time"

	"healthctl/internal/calendar"
	"healthctl/internal/config"
	"healthctl/internal/store"
)

// OptOuts is the group of Recipients that has a record for each user who wants no message.
const OptOuts = "opt-out"

// admit returns the letters that may leave now. The others are ended, deferred, or left as they are.
func (c *Courier) admit(ctx context.Context, l *load, letters []*Letter) (admitted []*Letter, err error) {
	board, err := c.Outbox.Board.Get(ctx)
	if err != nil {
		return nil, err
	}
	now := c.Outbox.now()
	l.change(func() {
		for _, letter := range letters {
			if c.timely(ctx, letter, board.Campaigns[letter.Campaign], now) {
				admitted = append(admitted, letter)
			}
		}
	})
	if len(admitted) == 0 {
		return nil, nil
	}
	if err := c.dropOptOuts(ctx, l, admitted, now); err != nil {
		return nil, err
	}
	ended := func(letter *Letter) bool { return !letter.Waits() }
	admitted = slices.DeleteFunc(admitted, ended)
	for rest := admitted; len(rest) > 0 && len(c.Settings.Caps) > 0 && err == nil; {
		rest, err = c.applyCaps(ctx, l, rest, now)
	}
	return slices.DeleteFunc(admitted, ended), err
}

func (c *Courier) timely(ctx context.Context, l *Letter, s Standing, now calendar.Micros) bool {
	switch {
	case s.Drops(l.Edition):
		l.End(Suppressed, Cancelled, now)
	case now >= l.Expires:
		l.End(Suppressed, Expired, now)
	case s.State == Paused || stale(l, s):
	default:
		l.Deferred = max(l.Deferred, c.Settings.QuietHours.End(now, c.Zone(l.Zone, time.UTC)))
		for i := range l.Messages {
			if m := &l.Messages[i]; m.waits() && c.Routes.of(l, m) == nil {
				c.complain(ctx, NoProvider(m.PushType, m.Channel))
				l.Deferred = max(l.Deferred, now+calendar.Minute)
			}
		}
		return l.Deferred <= now
	}
	return false
}

// Zone returns the zone of a name, or else the usual one.
func (c *Courier) Zone(name string, usual *time.Location) *time.Location {
	if known, ok := c.zones.Load(name); ok {
		return known.(*time.Location)
	}
	zone, err := calendar.LoadZone(name)
	if err != nil {
		return usual
	}
	c.zones.Store(name, zone)
	return zone
}

func (c *Courier) dropOptOuts(ctx context.Context, l *load, letters []*Letter, now calendar.Micros) error {
	if c.Prepare != nil {
		if err := c.Prepare(ctx); err != nil {
			return err
		}
	}
	// Where nobody has opted out, one look shows that.
	if some, err := c.Outbox.Store.List(ctx, store.Recipients, OptOuts, "", 1); err != nil || len(some) == 0 {
		return err
	}
	labels := make([]store.Label, len(letters))
	for i, letter := range letters {
		labels[i] = store.Label{Group: OptOuts, Name: letter.SSOID}
	}
	unwilling, err := c.Outbox.Store.Get(ctx, store.Recipients, labels)
	l.change(func() {
		for i, letter := range letters {
			if unwilling[labels[i]].Version > 0 {
				letter.End(Suppressed, OptedOut, now)
			}
		}
	})
	return err
}

// contact is a letter that counts towards a user's caps.
type contact struct {
	Turn  string          `json:"turn"`
	At    calendar.Micros `json:"at"`
	Types []string        `json:"types"`
}

// applyCaps counts one letter of each user against the caps, and returns any further ones of theirs.
func (c *Courier) applyCaps(ctx context.Context, l *load, letters []*Letter, now calendar.Micros) (further []*Letter, err error) {
	byUser, allowed := map[store.Label]*Letter{}, map[*Letter][]string{}
	var labels []store.Label
	for _, letter := range letters {
		if label := (store.Label{Group: Scoped("contacts", letter.Rehearsal), Name: letter.SSOID}); byUser[label] != nil {
			further = append(further, letter)
		} else {
			byUser[label], labels = letter, append(labels, label)
		}
	}
	if err := store.Update(ctx, c.Outbox.Store, store.Recipients, labels, func(r *store.Record) error {
		contacts, err := store.Decode[[]contact](*r)
		if err != nil {
			return err
		}
		letter := byUser[r.Label]
		contacts, allowed[letter] = allow(c.Settings.Caps, contacts, letter, now)
		return store.Encode(r, contacts)
	}); err != nil {
		return nil, err
	}
	l.change(func() {
		for letter, types := range allowed {
			for i := range letter.Messages {
				if m := &letter.Messages[i]; !slices.Contains(types, m.PushType) {
					m.End(Suppressed, Capped, now)
				}
			}
		}
	})
	return further, nil
}

// allow returns the kinds of message that the caps leave room for, and the user's contacts with this one.
func allow(caps []config.Cap, contacts []contact, l *Letter, now calendar.Micros) ([]contact, []string) {
	counts := func(c config.Cap, earlier contact) bool {
		return earlier.At > now-calendar.Of(c.Per) && (c.PushType == "" || slices.Contains(earlier.Types, c.PushType))
	}
	this := contact{Turn: l.Ticket().Group, At: now}
	// A letter that is tried again keeps its place.
	if i := slices.IndexFunc(contacts, func(earlier contact) bool { return earlier.Turn == this.Turn }); i >= 0 {
		return contacts, contacts[i].Types
	}
	contacts = slices.DeleteFunc(contacts, func(earlier contact) bool {
		return !slices.ContainsFunc(caps, func(c config.Cap) bool { return counts(c, earlier) })
	})
	for _, m := range l.Messages {
		full := slices.ContainsFunc(caps, func(c config.Cap) bool {
			counted := slices.DeleteFunc(slices.Clone(contacts), func(earlier contact) bool { return !counts(c, earlier) })
			return (c.PushType == "" || c.PushType == m.PushType) && len(counted) >= c.Count
		})
		if m.waits() && !full {
			this.Types = append(this.Types, m.PushType)
		}
	}
	if len(this.Types) > 0 {
		contacts = append(contacts, this)
	}
	return contacts, this.Types
}
