package trigger

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"healthctl/campaign/delivery"
	"healthctl/campaign/message"
	"healthctl/campaign/registry"
	"healthctl/campaign/targeting"
	"healthctl/etl"
	"healthctl/internal/calendar"
	"healthctl/rules/audience"
	"healthctl/sql"
)

// userEvent is one event of one user, however many campaigns it has set off.
type userEvent struct {
	ssoid string
	delivery.Firing
}

// dueEvents holds the distinct events of some timers as columns, which become a query's parameters.
type dueEvents struct {
	// numbers gives each event its place in the columns, counted from 1.
	numbers         map[userEvent]int
	ssoids, ids     []string
	variants, times []int64
}

func newDueEvents(timers []timer) dueEvents {
	d := dueEvents{numbers: map[userEvent]int{}}
	for _, t := range timers {
		event := t.event()
		if d.numbers[event] > 0 {
			continue
		}
		d.ssoids = append(d.ssoids, t.SSOID)
		d.ids = append(d.ids, t.ID)
		d.variants = append(d.variants, t.Variant)
		d.times = append(d.times, int64(t.At))
		d.numbers[event] = len(d.ssoids)
	}
	return d
}

// step returns the step "due", with one row for each event, and adds its parameters to q.
func (d dueEvents) step(q *audience.Query) string {
	n := len(q.Args)
	q.Args = append(q.Args, int64(len(d.ssoids)), d.ssoids, d.ids, d.variants, d.times)
	return fmt.Sprintf(`due AS MATERIALIZED (SELECT unnest(range(1, CAST($%d AS BIGINT) + 1)) AS _firing,
		unnest(CAST($%d AS VARCHAR[])) AS ssoid, unnest(CAST($%d AS VARCHAR[])) AS id,
		unnest(CAST($%d AS BIGINT[])) AS _variant, unnest(CAST($%d AS BIGINT[])) AS _at)`,
		n+1, n+2, n+3, n+4, n+5)
}

func rulesOf(campaigns []registry.Campaign) []*audience.Rule {
	rules := make([]*audience.Rule, len(campaigns))
	for i, c := range campaigns {
		rules[i] = c.Rule
	}
	return rules
}

// evaluate runs one query for all the timers' users and rules. It returns the recipients of each campaign,
// and the fields that they have values for. copied may be nil.
func evaluate(
	ctx context.Context, s *targeting.Snapshot, campaigns []registry.Campaign, timers []timer, copied *workingCopy,
) (map[string][]message.Recipient, message.Fields, error) {
	rules := rulesOf(campaigns)
	fields := message.FieldsOf(rules...)
	events := newDueEvents(timers)
	q, err := compile(s, rules, calendar.Micros(slices.Min(events.times)), fields)
	if err != nil {
		return nil, nil, err
	}
	statement := s.Statement(q, targeting.Scope{
		Where:  "ssoid IN (SELECT ssoid FROM due)",
		Copied: copied.rows(q.Needs),
		Before: []string{events.step(q)},
		After:  []string{"fired AS MATERIALIZED (\n" + sql.Text("campaign/fired") + ")"},
	})

	// An event's verdict has one character for each rule, which is '1' if the rule's conditions hold.
	verdicts := make([]string, len(events.ssoids)+1)
	found := make([][]string, len(events.ssoids)+1)
	var number int
	var verdict string
	values, dest := targeting.ScanFields(fields, &number, &verdict)
	keep := func() error {
		verdicts[number] = verdict
		found[number] = slices.Clone(values)
		return nil
	}
	if copied.covers(q.Needs) {
		err = copied.statements.Each(ctx, s.Engine, statement, dest, keep, q.Args...)
	} else {
		err = s.Engine.Each(ctx, statement, dest, keep, q.Args...)
	}
	if err != nil {
		return nil, nil, err
	}

	positions := map[string]int{}
	for i, c := range campaigns {
		positions[c.ID] = i
	}
	matching := map[string][]message.Recipient{}
	for _, t := range timers {
		number := events.numbers[t.event()]
		if verdicts[number] == "" || verdicts[number][positions[t.campaign]] != '1' {
			continue
		}
		recipient := message.Recipient{SSOID: t.SSOID, Values: found[number], Firing: &t.Firing, Due: t.Due}
		matching[t.campaign] = append(matching[t.campaign], recipient)
	}
	return matching, fields, nil
}

// compile makes the query of some triggers. Its needs include the events that set them off.
func compile(
	s *targeting.Snapshot, rules []*audience.Rule, oldest calendar.Micros, fields message.Fields,
) (*audience.Query, error) {
	// An event that was sent again may have moved by as much as this.
	oldest -= etl.EventWindow
	q, err := s.Firings(rules, oldest, fields...)
	if err != nil {
		return nil, err
	}
	q.Needs.Since = min(q.Needs.Since, oldest)
	if _, read := q.Needs.Columns[audience.Events]; !read {
		q.Needs.Columns[audience.Events] = nil
	}
	for _, r := range rules {
		if !slices.Contains(q.Needs.EventNames, r.TriggerEvent) {
			q.Needs.EventNames = append(q.Needs.EventNames, r.TriggerEvent)
		}
	}
	return q, nil
}

// StillMatching tests the events of a trigger's deliveries again, and returns the recipients who still match.
func StillMatching(
	ctx context.Context, finder targeting.Finder, c registry.Campaign, deliveries []*delivery.Delivery,
) (_ []message.Recipient, err error) {
	s, err := finder.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	timers := make([]timer, len(deliveries))
	for i, d := range deliveries {
		timers[i] = timer{SSOID: d.SSOID, Firing: *d.Firing, campaign: c.ID}
	}
	matching, _, err := evaluate(ctx, s, []registry.Campaign{c}, timers, nil)
	return matching[c.ID], err
}
