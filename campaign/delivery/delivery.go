// Package delivery is the pipeline that campaigns and the weekly push share: an
// outbox in the store, workers with leases, and providers. It needs no warehouse.
package delivery

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"

	"healthctl/campaign/delivery/provider"
	"healthctl/internal/calendar"
	"healthctl/internal/store"
)

// Weekly is the id of the campaign that pushes the reports.
const Weekly = "weekly"

// The lanes of the outbox.
const (
	Sending    store.Queue = "send"
	Rehearsing store.Queue = "rehearse"
	// The stalled lanes hold the parcels of the two above that wait for a source to catch up.
	SendingStalled    store.Queue = "send-stalled"
	RehearsingStalled store.Queue = "rehearse-stalled"
	// Ended holds the messages that are still to be recorded in the warehouse.
	Ended store.Queue = "ended"
)

// Outcome is what became of a message; empty while it waits.
type Outcome string

// The outcomes.
const (
	Sent       Outcome = "sent"
	Failed     Outcome = "failed"
	Suppressed Outcome = "suppressed"
)

// The reasons to suppress a message.
const (
	OptedOut  = "opt-out"
	Capped    = "capped"
	Expired   = "expired"
	Cancelled = "cancelled"
	HeldOut   = "holdout"
	Unmatched = "no longer matches"
)

// Message is one message of a letter.
type Message struct {
	provider.Payload
	// Push is the number of its push rule, which an edit of the campaign does not change.
	Push int `json:"push,omitempty"`
	// Offer counts the times that it was queued before, the first of which was at FirstQueued.
	Offer       int             `json:"offer,omitempty"`
	FirstQueued calendar.Micros `json:"firstQueued,omitempty"`

	Refused  *Refused        `json:"refused,omitempty"`
	Attempts int             `json:"attempts,omitempty"`
	Outcome  Outcome         `json:"outcome,omitempty"`
	Reason   string          `json:"reason,omitempty"`
	EndedAt  calendar.Micros `json:"endedAt,omitempty"`
}

// End gives a waiting message its outcome, and drops what only a provider needed.
func (m *Message) End(outcome Outcome, reason string, now calendar.Micros) {
	if m.Outcome == "" {
		m.Payload, m.Outcome, m.Reason, m.EndedAt = provider.Payload{PushType: m.PushType, Channel: m.Channel}, outcome, reason, now
		m.Refused = nil
	}
}

// missed reports whether the message has ended without being had. One that is held out counts as had.
func (m Message) missed() bool { return m.ended() && m.Outcome != Sent && m.Reason != HeldOut }

// Firing identifies, among a user's events, the one that set a trigger off.
type Firing struct {
	ID      string          `json:"id,omitempty"`
	Variant int64           `json:"variant,omitempty"`
	At      calendar.Micros `json:"at"`
}

// Delivery is all that one user gets in one turn of a campaign.
type Delivery struct {
	SSOID string `json:"ssoid"`
	// Campaign is stored with its parcel.
	Campaign string `json:"-"`
	// Occurrence is a number from 1, or the week that is pushed.
	Occurrence string `json:"turn"`
	Rehearsal  bool   `json:"rehearsal,omitempty"`
	Zone       string `json:"zone,omitempty"`
	// Generation is that of the campaign when the letter was written.
	Generation int     `json:"edition,omitempty"`
	Firing     *Firing `json:"firing,omitempty"`

	// Size is how many messages it was written with. It is 0 in format 1.
	Size int `json:"size,omitempty"`

	// Due is the time of its occurrence, where that is not Queued.
	Due calendar.Micros `json:"due,omitempty"`
	// Tested is when its conditions were last tested again, and Released when its last postponement ended.
	Tested   calendar.Micros `json:"tested,omitempty"`
	Released calendar.Micros `json:"released,omitempty"`
	// Stalled is since when it has waited for a source, and needs the due time that the source must allow.
	Stalled calendar.Micros `json:"stalled,omitempty"`
	needs   calendar.Micros

	Queued  calendar.Micros `json:"queued"`
	Expires calendar.Micros `json:"expires,omitempty"`
	// Deferred is when it may be tried again.
	Deferred calendar.Micros `json:"deferred,omitempty"`
	// Rate is how many messages a second the campaign may send; 0 for any number.
	Rate int `json:"rate,omitempty"`
	// Warm asks for the user's report to be cached first.
	Warm   bool `json:"warm,omitempty"`
	Warmed bool `json:"warmed,omitempty"`
	// Begun says that some of the turn may have been sent, so an edit adds no message to it.
	Begun    bool      `json:"begun,omitempty"`
	Messages []Message `json:"messages"`
}

// ID returns a message's id, which is the same whenever and wherever it is worked out.
func (l *Delivery) ID(m *Message) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s\n%s\n%s\n%d", l.Campaign, l.SSOID, l.Occurrence, m.Push))
	return hex.EncodeToString(sum[:16])
}

// IdempotencyKey labels the record that makes the letter the only one of its turn.
func (l *Delivery) IdempotencyKey() store.RecordKey {
	return store.RecordKey{Group: Scoped(l.Campaign+"\t"+l.Occurrence, l.Rehearsal), Name: l.SSOID}
}

// Scoped keeps a rehearsal's records apart from the real ones.
func Scoped(group string, rehearsal bool) string {
	if rehearsal {
		return group + "\trehearsal"
	}
	return group
}

// End ends all its messages that wait.
func (l *Delivery) End(outcome Outcome, reason string, now calendar.Micros) {
	for i := range l.Messages {
		l.Messages[i].End(outcome, reason, now)
	}
}

// expire ends its waiting messages. One that a provider has refused has failed.
func (l *Delivery) expire(now calendar.Micros) {
	for i := range l.Messages {
		if m := &l.Messages[i]; m.Refused != nil {
			m.End(Failed, m.Refused.Reason, now)
		}
	}
	l.End(Suppressed, Expired, now)
}

// FirstQueued returns when a message was first queued. Every offer of it thus replaces one row of deliveries.
func (l *Delivery) FirstQueued(m *Message) calendar.Micros { return cmp.Or(m.FirstQueued, l.Queued) }

// Update gives its waiting messages the content of a letter that was written from a later rule.
func (l *Delivery) Update(fresh *Delivery, now calendar.Micros) {
	l.Rate = fresh.Rate
	if !l.Begun {
		l.Messages, l.Size = slices.Clone(fresh.Messages), fresh.Size
		return
	}
	for i := range l.Messages {
		m := &l.Messages[i]
		if !m.waits() {
			continue
		}
		same := slices.IndexFunc(fresh.Messages, func(f Message) bool { return f.Push == m.Push })
		if same < 0 {
			m.End(Suppressed, Cancelled, now)
			continue
		}
		m.Payload = fresh.Messages[same].Payload
		if f := fresh.Messages[same]; f.ended() {
			m.End(f.Outcome, f.Reason, now)
		}
	}
}

func (m Message) waits() bool { return m.Outcome == "" }
func (m Message) ended() bool { return m.Outcome != "" }

// Waits reports whether any of its messages has no outcome yet.
func (l *Delivery) Waits() bool { return slices.ContainsFunc(l.Messages, Message.waits) }

// Missed reports whether any of its messages has ended without being had.
func (l *Delivery) Missed() bool { return slices.ContainsFunc(l.Messages, Message.missed) }

func (l *Delivery) envelope(m *Message) provider.Envelope {
	e := provider.Envelope{ID: l.ID(m), BatchID: l.Campaign, SSOID: l.SSOID, Payload: m.Payload, Rehearsal: l.Rehearsal}
	if l.Campaign == Weekly {
		e.WeekCode = l.Occurrence
	}
	return e
}

// Deliveries returns the content of a parcel.
func Deliveries(p store.Batch) ([]*Delivery, error) {
	letters, err := store.Unpack[*Delivery](p)
	for _, l := range letters {
		l.Campaign = p.Campaign
	}
	return letters, err
}

// pack makes some letters a parcel's content. It falls due with the first that waits, and its size counts their messages.
func pack(p *store.Batch, letters []*Delivery) error {
	err := store.Pack(p, letters)
	p.Size = 0
	first := true
	for _, l := range letters {
		if due := max(l.Queued, l.Deferred); l.Waits() && (first || due < p.Due) {
			p.Due, first = due, false
		}
		for _, m := range l.Messages {
			if m.waits() || p.Queue == Ended {
				p.Size++
			}
		}
	}
	return err
}
