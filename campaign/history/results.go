package history

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"healthctl/campaign/delivery"
	"healthctl/internal/calendar"
	"healthctl/internal/engine"
	"healthctl/internal/store"
	"healthctl/rules/audience"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// Results sum up the messages of one campaign that have ended.
type Results struct {
	// Rehearsal says that nothing has really been sent, and the figures are those of rehearsals.
	Rehearsal bool `json:"rehearsal,omitempty"`
	// Matched counts the occurrences that have ended, one for each user unless the campaign repeats.
	Matched int64 `json:"matched"`
	// Sent, Failed and Suppressed count messages.
	Sent       int64    `json:"sent"`
	Failed     int64    `json:"failed"`
	Suppressed int64    `json:"suppressed"`
	Reasons    []Reason `json:"reasons"`
	Days       []Day    `json:"days"`
	// Conversion is nil for a campaign without a goal.
	Conversion *Conversion `json:"conversion,omitempty"`
}

// Reason counts the messages that failed, or were suppressed, for one reason.
type Reason struct {
	Outcome  delivery.Outcome `json:"outcome"`
	Reason   string           `json:"reason"`
	Messages int64            `json:"messages"`
}

// Day counts the messages sent on one day.
type Day struct {
	Day  calendar.Day `json:"day"`
	Sent int64        `json:"sent"`
}

func (r *Results) count(outcome delivery.Outcome, messages int64) {
	switch outcome {
	case delivery.Sent:
		r.Sent += messages
	case delivery.Failed:
		r.Failed += messages
	case delivery.Suppressed:
		r.Suppressed += messages
	}
}

// subtract takes one message out of the counts.
func (r *Results) subtract(of Reason) {
	r.count(of.Outcome, -1)
	for i, reason := range r.Reasons {
		if reason.Outcome == of.Outcome && reason.Reason == of.Reason {
			r.Reasons[i].Messages--
		}
	}
	r.Reasons = slices.DeleteFunc(r.Reasons, func(reason Reason) bool { return reason.Messages == 0 })
}

// Results sums a campaign up. goal may be nil. anyQueued says that some of its messages are in the outbox.
func (h *History) Results(ctx context.Context, id string, goal *audience.Goal, anyQueued bool) (Results, error) {
	r := Results{Reasons: []Reason{}, Days: []Day{}}
	err := h.read(ctx, func(s *warehouse.Snapshot, e *engine.Engine) error {
		all := warehouse.Region{}
		rows := fmt.Sprintf("SELECT * FROM (%s) WHERE campaign = %s", s.Rows(tables.Deliveries, all), engine.Text(id))
		err := e.Each(ctx, overDeliveries(rows, "campaign/only_rehearsed"), []any{&r.Rehearsal}, func() error {
			return nil
		})
		if err != nil {
			return err
		}
		rows += fmt.Sprintf(" AND rehearsal = %t", r.Rehearsal)
		if err := h.countOutcomes(ctx, e, rows, &r); err != nil {
			return err
		}
		if anyQueued {
			if err := h.subtractQueued(ctx, e, id, rows, &r); err != nil {
				return err
			}
		}
		if goal != nil {
			r.Conversion, err = h.conversion(ctx, e, rows, s.Rows(tables.Events, all), goal)
		}
		return err
	}, tables.Deliveries, tables.Events)
	return r, err
}

func (h *History) countOutcomes(ctx context.Context, e *engine.Engine, rows string, r *Results) error {
	query := overDeliveries(rows, "campaign/occurrence_count")
	matchedErr := e.Each(ctx, query, []any{&r.Matched}, func() error { return nil })

	var reason Reason
	query = overDeliveries(rows, "campaign/outcome_counts")
	reasonsErr := e.Each(ctx, query, []any{&reason.Outcome, &reason.Reason, &reason.Messages}, func() error {
		r.count(reason.Outcome, reason.Messages)
		if reason.Outcome != delivery.Sent {
			r.Reasons = append(r.Reasons, reason)
		}
		return nil
	})

	var day Day
	query = overDeliveries(rows, "campaign/sent_per_day")
	daysErr := e.Each(ctx, query, []any{&day.Day, &day.Sent}, func() error {
		r.Days = append(r.Days, day)
		return nil
	}, h.Zone.String())
	return errors.Join(matchedErr, reasonsErr, daysErr)
}

// subtractQueued takes out the earlier outcomes of the messages that are queued again, so that each is counted once.
func (h *History) subtractQueued(ctx context.Context, e *engine.Engine, id, rows string, r *Results) error {
	type missedMessage struct {
		key    store.RecordKey
		id     string
		reason Reason
	}
	var missed []missedMessage
	flush := func() error {
		wanted := make([]store.RecordKey, len(missed))
		for i, m := range missed {
			wanted[i] = m.key
		}
		keys, err := h.Outbox.IdempotencyKeys(ctx, wanted)
		for _, m := range missed {
			if keys[m.key].Offers[m.id].Batch != "" {
				r.subtract(m.reason)
			}
		}
		missed = missed[:0]
		return err
	}
	var m missedMessage
	d := delivery.Delivery{Campaign: id, Rehearsal: r.Rehearsal}
	dest := []any{&d.SSOID, &d.Occurrence, &m.id, &m.reason.Outcome, &m.reason.Reason}
	err := e.Each(ctx, overDeliveries(rows, "campaign/missed_messages"), dest, func() error {
		m.key = d.IdempotencyKey()
		missed = append(missed, m)
		if len(missed) < keysPerCall {
			return nil
		}
		return flush()
	}, delivery.HeldOut)
	if err != nil {
		return err
	}
	return flush()
}
