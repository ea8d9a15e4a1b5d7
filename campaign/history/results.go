package campaign

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"healthctl/campaign/delivery"
	"healthctl/internal/calendar"
	"healthctl/internal/engine"
	"healthctl/internal/store"
	"healthctl/rules/audience"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// Report is how a campaign has done.
type Report struct {
	Listed
	// Rehearsal says that nothing has really been sent, and the figures are those of rehearsals.
	Rehearsal bool `json:"rehearsal,omitempty"`
	// Matched counts the turns that have ended, one for each user unless the campaign repeats. The rest count messages.
	Matched    int64    `json:"matched"`
	Sent       int64    `json:"sent"`
	Failed     int64    `json:"failed"`
	Suppressed int64    `json:"suppressed"`
	Reasons    []Reason `json:"reasons"`
	Days       []Day    `json:"days"`
	// Conversion is nil for a campaign without a goal.
	Conversion *Conversion `json:"conversion,omitempty"`
}

func (r *Report) count(outcome delivery.Outcome, messages int64) {
	switch outcome {
	case delivery.Sent:
		r.Sent += messages
	case delivery.Failed:
		r.Failed += messages
	case delivery.Suppressed:
		r.Suppressed += messages
	}
}

// CanRetry reports whether it is of a trigger that has messages which Retry may offer again.
func (r Report) CanRetry() bool {
	return r.Type == audience.Trigger && slices.ContainsFunc(r.Reasons, func(reason Reason) bool {
		return !slices.Contains([]string{delivery.HeldOut, delivery.OptedOut, delivery.Unmatched}, reason.Reason)
	})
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

// Conversion compares those who were to get the campaign with those who were held out.
type Conversion struct {
	Goal     string `json:"goal"`
	Within   string `json:"within"`
	Messaged Group  `json:"messaged"`
	Holdout  Group  `json:"holdout"`
	// Lift is the first rate less the second; nil unless both have users.
	Lift *Estimate `json:"lift,omitempty"`
}

// Group is some users, and how many of them reached the goal.
type Group struct {
	Users     int64 `json:"users"`
	Converted int64 `json:"converted"`
	Estimate
}

// Estimate is a rate, with its 95% confidence interval.
type Estimate struct {
	Rate float64 `json:"rate"`
	Low  float64 `json:"low"`
	High float64 `json:"high"`
}

// estimate gives Wilson's score interval, which also holds for few users and rates near 0.
func (g *Group) estimate() {
	if g.Users == 0 {
		return
	}
	const z = 1.959964
	n, p := float64(g.Users), float64(g.Converted)/float64(g.Users)
	centre, reach := (p+z*z/(2*n))/(1+z*z/n), z*math.Sqrt(p*(1-p)/n+z*z/(4*n*n))/(1+z*z/n)
	g.Estimate = Estimate{p, max(0, centre-reach), min(1, centre+reach)}
}

// difference gives Newcombe's interval, from the two score intervals.
func difference(a, b Estimate) *Estimate {
	d := a.Rate - b.Rate
	return &Estimate{d, d - math.Hypot(a.Rate-a.Low, b.High-b.Rate), d + math.Hypot(a.High-a.Rate, b.Rate-b.Low)}
}

// Report sums a campaign up.
func (c *Campaigns) Report(ctx context.Context, id string) (r Report, err error) {
	goal := &audience.Goal{Event: "report_read", Within: calendar.Length{Fixed: 7 * calendar.FullDay}}
	board, err := c.Outbox.Present(ctx)
	if err == nil && id != delivery.Weekly {
		var l live
		if l, err = c.find(ctx, board, id); err == nil {
			goal = l.Goal
		}
	}
	if err != nil {
		return r, err
	}
	collectErr := c.Collect(ctx)
	list, err := c.List(ctx)
	if err := cmp.Or(collectErr, err); err != nil {
		return r, err
	}
	r = Report{Listed: list[slices.IndexFunc(list, func(l Listed) bool { return l.ID == id })], Reasons: []Reason{}, Days: []Day{}}
	s, err := c.Warehouse.Snapshot(ctx, tables.Deliveries, tables.Events)
	if err != nil {
		return r, err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	e, err := c.Warehouse.WideEngine()
	if err != nil {
		return r, err
	}
	own := "SELECT * FROM (" + s.Rows(tables.Deliveries, warehouse.Region{}) + ") WHERE campaign = " + engine.Text(id)
	if err := e.Each(ctx, "SELECT coalesce(bool_and(rehearsal), false) FROM ("+own+")", []any{&r.Rehearsal}, func() error { return nil }); err != nil {
		return r, err
	}
	own += fmt.Sprintf(" AND rehearsal = %t", r.Rehearsal)
	if err := c.countOutcomes(ctx, e, own, &r); err != nil {
		return r, err
	}
	if err := c.discountQueued(ctx, e, own, &r); err != nil || goal == nil {
		return r, err
	}
	r.Conversion, err = c.conversion(ctx, e, own, s.Rows(tables.Events, warehouse.Region{}), goal)
	return r, err
}

func (c *Campaigns) countOutcomes(ctx context.Context, e *engine.Engine, deliveries string, r *Report) error {
	var reason Reason
	var day Day
	return errors.Join(
		e.Each(ctx, "SELECT count(DISTINCT (ssoid, turn)) FROM ("+deliveries+")", []any{&r.Matched}, func() error { return nil }),
		e.Each(ctx, "SELECT outcome, coalesce(reason, ''), count(*) FROM ("+deliveries+") GROUP BY ALL ORDER BY 3 DESC, 1, 2",
			[]any{&reason.Outcome, &reason.Reason, &reason.Messages}, func() error {
				r.count(reason.Outcome, reason.Messages)
				if reason.Outcome != delivery.Sent {
					r.Reasons = append(r.Reasons, reason)
				}
				return nil
			}),
		// Every zone's offset is a whole number of quarter hours, so few times need converting.
		e.Each(ctx, fmt.Sprintf(`SELECT CAST(timezone(%s, to_timestamp(quarter * 900)) AS DATE) - %s, CAST(sum(sent) AS BIGINT)
			FROM (SELECT epoch_us(ended_at) // 900000000 AS quarter, count(*) AS sent FROM (%s) WHERE outcome = 'sent' GROUP BY ALL) GROUP BY 1 ORDER BY 1`,
			engine.Text(c.Zone.String()), engine.Date(0), deliveries), []any{&day.Day, &day.Sent}, func() error {
			r.Days = append(r.Days, day)
			return nil
		}))
}

// discountQueued takes out the earlier outcomes of the messages that are queued again, so that each is counted once.
func (c *Campaigns) discountQueued(ctx context.Context, e *engine.Engine, deliveries string, r *Report) error {
	if r.Queued == 0 {
		return nil
	}
	type missed struct {
		ticket store.RecordKey
		id     string
		Reason
	}
	var rows []missed
	flush := func() error {
		labels := make([]store.RecordKey, len(rows))
		for i, row := range rows {
			labels[i] = row.ticket
		}
		tickets, err := c.Outbox.IdempotencyKeys(ctx, labels)
		for _, row := range rows {
			if tickets[row.ticket].Offers[row.id].Batch != "" {
				r.discount(row.Reason)
			}
		}
		rows = rows[:0]
		return err
	}
	var row missed
	l := delivery.Delivery{Campaign: r.ID, Rehearsal: r.Rehearsal}
	query := "SELECT ssoid, turn, id, outcome, reason FROM (" + deliveries + ") WHERE outcome <> $1 AND reason <> $2"
	if err := e.Each(ctx, query, []any{&l.SSOID, &l.Occurrence, &row.id, &row.Outcome, &row.Reason.Reason}, func() error {
		row.ticket = l.IdempotencyKey()
		if rows = append(rows, row); len(rows) < batchUsers {
			return nil
		}
		return flush()
	}, string(delivery.Sent), delivery.HeldOut); err != nil {
		return err
	}
	return flush()
}

// discount takes one message out of the counts.
func (r *Report) discount(of Reason) {
	r.count(of.Outcome, -1)
	for i, reason := range r.Reasons {
		if reason.Outcome == of.Outcome && reason.Reason == of.Reason {
			r.Reasons[i].Messages--
		}
	}
	r.Reasons = slices.DeleteFunc(r.Reasons, func(reason Reason) bool { return reason.Messages == 0 })
}

// conversion counts each user once, from when they first matched. Those whose message
// was then suppressed still count as messaged: the held-out have such users too.
func (c *Campaigns) conversion(ctx context.Context, e *engine.Engine, deliveries, events string, goal *audience.Goal) (*Conversion, error) {
	v := &Conversion{Goal: goal.Event, Within: goal.Within.String()}
	var held bool
	var g Group
	err := e.Each(ctx, fmt.Sprintf(`WITH entered AS (
			SELECT ssoid, min(epoch_us(queued_at)) AS t, bool_and(reason IS NOT DISTINCT FROM '%s') AS held FROM (%s) GROUP BY ssoid
		), converted AS (
			SELECT DISTINCT ssoid FROM entered JOIN (%s) USING (ssoid) WHERE name = $1 AND epoch_us(ts) BETWEEN t AND least(%s, %d)
		) SELECT held, count(*), count(converted.ssoid) FROM entered LEFT JOIN converted USING (ssoid) GROUP BY held`,
		delivery.HeldOut, deliveries, events, audience.Compiler{Zone: c.Zone}.Shifted("t", goal.Within, 1), c.now()), []any{&held, &g.Users, &g.Converted}, func() error {
		if g.estimate(); held {
			v.Holdout = g
		} else {
			v.Messaged = g
		}
		return nil
	}, goal.Event)
	if v.Messaged.Users > 0 && v.Holdout.Users > 0 {
		v.Lift = difference(v.Messaged.Estimate, v.Holdout.Estimate)
	}
	return v, err
}
