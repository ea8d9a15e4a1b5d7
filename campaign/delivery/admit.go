package delivery

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"healthctl/campaign/delivery/provider"
	"healthctl/internal/calendar"
	"healthctl/internal/config"
	"healthctl/internal/store"
)

// OptOuts is the group of Recipients that has a record for each user who wants no message.
const OptOuts = "opt-out"

// moment is what decides, at one time, whether a letter may leave.
type moment struct {
	*Dispatcher
	board   CampaignStates
	sources Sources
	now     calendar.Micros
}

func (c *Dispatcher) moment(ctx context.Context) (m moment, err error) {
	if c.Prepare != nil {
		if err := c.Prepare(ctx); err != nil {
			return m, err
		}
	}
	m = moment{Dispatcher: c, now: c.Outbox.now()}
	if m.board, err = c.Outbox.CampaignStates.Get(ctx); err != nil {
		return m, err
	}
	m.sources, err = c.Outbox.Sources.Get(ctx)
	return m, err
}

// admit returns the letters that may leave now. The others are ended, deferred, or left as they are.
func (c *Dispatcher) admit(ctx context.Context, l *load, letters []*Delivery) (admitted []*Delivery, err error) {
	m, err := c.moment(ctx)
	if err != nil {
		return nil, err
	}
	l.change(func() {
		for _, letter := range letters {
			if letter.Waits() && m.timely(letter) && !m.outdated(letter) && m.sendable(ctx, letter) {
				admitted = append(admitted, letter)
			}
		}
	})
	optedOut, err := c.Outbox.OptedOut(ctx, admitted)
	if err != nil {
		return nil, err
	}
	l.change(func() {
		for _, letter := range optedOut {
			letter.End(Suppressed, OptedOut, m.now)
		}
	})
	ended := func(letter *Delivery) bool { return !letter.Waits() }
	admitted = slices.DeleteFunc(admitted, ended)
	for rest := admitted; len(rest) > 0 && len(c.Settings.Caps) > 0 && err == nil; {
		rest, err = c.applyCaps(ctx, l, rest, m.now)
	}
	return slices.DeleteFunc(admitted, ended), err
}

// timely reports whether a letter's time has come. It ends one that is cancelled or has expired.
func (m moment) timely(l *Delivery) bool {
	s := m.board.Campaigns[l.Campaign]
	if s.State == Withdrawn || s.Drops(l.Generation) {
		l.End(Suppressed, Cancelled, m.now)
		return false
	}
	if s.Holds() {
		return false
	}
	if !m.sources.describes(l.Campaign, s) {
		m.rest(l.Campaign, m.now+calendar.Second)
		return false
	}
	l.followPostponement(s.Released)
	if m.waitsForSource(l) {
		return false
	}
	if m.now >= l.Expires {
		l.expire(m.now)
		return false
	}
	l.Deferred = max(l.Deferred, m.quietEnd(l, m.now))
	return l.Deferred <= m.now
}

// followPostponement moves a letter to the occurrence that it was held for. The wait counts towards no expiry.
func (l *Delivery) followPostponement(r Release) {
	if l.Generation >= r.Generation || l.Released == r.At {
		return
	}
	l.Expires += max(0, r.At-max(l.Queued, l.Released))
	l.Due, l.Released, l.Stalled = r.Due, r.At, 0
}

func (m moment) quietEnd(l *Delivery, t calendar.Micros) calendar.Micros {
	return m.Settings.QuietHours.End(t, m.Zone(l.Zone, time.UTC))
}

// due returns when a letter was first meant to leave. Later tries do not move it,
// since a source that is synced now and then might never catch up with a time that moves.
func (m moment) due(l *Delivery) calendar.Micros {
	due := max(cmp.Or(l.Due, l.Queued), m.board.Campaigns[l.Campaign].Resumed)
	if end := m.quietEnd(l, l.Queued); end > l.Queued {
		due = max(due, end)
	}
	return m.quietEnd(l, due)
}

// waitsForSource reports whether a source is too far behind for a letter, and keeps the wait out of its expiry.
func (m moment) waitsForSource(l *Delivery) bool {
	l.needs = 0
	if ready, _ := m.sources.Ready(l.Campaign); ready != Never {
		if due := m.due(l); ready < due && due <= m.now && due < l.Expires {
			l.needs = due
			l.Stalled = cmp.Or(l.Stalled, max(due, l.Queued))
			return true
		}
	}
	if l.Stalled > 0 {
		l.Expires += max(0, m.now-l.Stalled)
		l.Stalled = 0
	}
	return false
}

// outdated reports whether a letter must be written anew: its campaign has
// changed, or its conditions read sources and were tested before it was due.
func (m moment) outdated(l *Delivery) bool {
	if l.Generation < m.board.Campaigns[l.Campaign].Generation {
		return true
	}
	if !m.sources.Campaigns[l.Campaign].Conditions {
		return false
	}
	due := m.due(l)
	return max(l.Queued, l.Tested) < due && due <= m.now
}

// sendable reports whether the settings have all that a letter needs, and defers it if not.
func (m moment) sendable(ctx context.Context, l *Delivery) bool {
	for i := range l.Messages {
		message := &l.Messages[i]
		var err error
		switch {
		case !message.waits():
		case m.Routes.of(l, message) == nil:
			err = NoProvider(message.PushType, message.Channel)
		case l.Size == 0 && !l.Rehearsal:
			err = relink(&message.Payload, m.PublicURL)
		}
		if err != nil {
			m.complain(ctx, err)
			m.rest(l.Campaign, m.now+calendar.Second)
			l.Deferred = max(l.Deferred, m.now+10*calendar.Second)
			return false
		}
	}
	return true
}

// relink mends the links of a message in format 1, which may have been written without public_url.
func relink(p *provider.Payload, publicURL string) error {
	const unusable = config.DefaultPublicURL + "/r/"
	for _, text := range []*string{&p.Content, &p.Title, &p.To, &p.Link} {
		if !strings.Contains(*text, unusable) {
			continue
		}
		if publicURL == "" {
			return ErrNoPublicURL
		}
		*text = strings.ReplaceAll(*text, unusable, strings.TrimRight(publicURL, "/")+"/r/")
	}
	return nil
}

// Zone returns the zone of a name, or else the usual one.
func (c *Dispatcher) Zone(name string, usual *time.Location) *time.Location {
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

// OptedOut returns the letters of users who want no message.
func (o *Outbox) OptedOut(ctx context.Context, letters []*Delivery) ([]*Delivery, error) {
	if len(letters) == 0 {
		return nil, nil
	}
	// Where nobody has opted out, one look shows that.
	if some, err := o.Store.List(ctx, store.Recipients, OptOuts, "", 1); err != nil || len(some) == 0 {
		return nil, err
	}
	labels := make([]store.RecordKey, len(letters))
	for i, letter := range letters {
		labels[i] = store.RecordKey{Group: OptOuts, Name: letter.SSOID}
	}
	records, err := o.Store.Get(ctx, store.Recipients, labels)
	var optedOut []*Delivery
	for i, letter := range letters {
		if records[labels[i]].Version > 0 {
			optedOut = append(optedOut, letter)
		}
	}
	return optedOut, err
}
