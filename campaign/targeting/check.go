package campaign

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"healthctl/internal/engine"
	"healthctl/internal/suggest"
	"healthctl/rules"
	"healthctl/rules/audience"
	"healthctl/rules/template"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// Check holds a rule against the data. It fails for a field that is not there, or not
// of the type that the rule takes it for, and warns of what only later data may bring.
func (f Finder) Check(ctx context.Context, r *audience.Rule) (warnings []string, err error) {
	k, err := f.facts(ctx)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, k.Close()) }()
	q, err := k.Audience(r)
	if err != nil {
		return nil, err
	}
	doubts, err := k.variableDoubts(r)
	if err != nil {
		return nil, err
	}
	if warnings, err = k.settle(ctx, append(q.Doubts, doubts...)); err != nil {
		return nil, err
	}
	names := append(slices.Clone(q.Needs.EventNames), r.TriggerEvent)
	if r.Goal != nil {
		names = append(names, r.Goal.Event)
	}
	var known []string
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		if seen, err := k.has(ctx, audience.Doubt{Relation: audience.Events, Event: name}); err != nil {
			return nil, err
		} else if seen {
			continue
		}
		if known == nil {
			if known, err = k.eventNames(ctx); err != nil {
				return nil, err
			}
		}
		if name != "" {
			warnings = append(warnings, strings.TrimSuffix(fmt.Sprintf("there has been no %q event yet; %s", name, suggest.Hint(name, known)), "; choose from "))
		}
	}
	return warnings, nil
}

// settle returns the error of a doubt that the data confirms, and a warning for each that it cannot settle yet.
func (k *facts) settle(ctx context.Context, doubts []audience.Doubt) (warnings []string, err error) {
	asked := map[audience.Doubt]bool{}
	for _, d := range doubts {
		same := d
		if same.Path = ""; asked[same] {
			continue
		}
		asked[same] = true
		wrong, err := k.has(ctx, audience.Doubt{Relation: d.Relation, Event: d.Event, Column: d.Column})
		if err == nil && wrong && d.Confirms != "" {
			var confirmed bool
			confirmed, err = k.has(ctx, d)
			wrong = !confirmed
		}
		switch {
		case err != nil:
			return nil, err
		case wrong && !d.Harmless:
			return nil, &d.Error
		case d.Confirms == "":
			warnings = append(warnings, d.Error.Error())
		}
	}
	return warnings, nil
}

// has reports whether there is a row that a doubt is about, and that meets its condition if it has one.
func (k *facts) has(ctx context.Context, d audience.Doubt) (bool, error) {
	needs := audience.Needs{Columns: map[audience.Relation][]string{d.Relation: strings.Fields(d.Column)}}
	where, args := "true", []any{}
	if d.Column != "" {
		needs.Columns[d.Relation], where = []string{d.Column}, engine.Name(d.Column)+" IS NOT NULL AND "+cmp.Or(d.Confirms, "true")
	}
	if d.Event != "" {
		where, args = where+" AND name = $1", []any{d.Event}
	}
	found, err := engine.Column[bool](ctx, k.engine,
		fmt.Sprintf("SELECT true FROM (%s) AS %s WHERE %s LIMIT 1", k.rows(d.Relation, needs, scope{}), engine.Name(string(d.Relation)), where), args...)
	return len(found) > 0, err
}

func (k *facts) eventNames(ctx context.Context) ([]string, error) {
	return engine.Column[string](ctx, k.engine, "SELECT name FROM ("+k.Rows(tables.Events, warehouse.Region{})+") GROUP BY name ORDER BY count(*) DESC, name LIMIT 1000")
}

// variableDoubts checks the fields that a rule's messages are filled with.
func (k *facts) variableDoubts(r *audience.Rule) (doubts []audience.Doubt, err error) {
	for _, p := range r.Pushes {
		for _, v := range p.Variables() {
			d := audience.Doubt{Relation: audience.Users, Harmless: v.HasDefault}
			known := k.Schema.Names(d.Relation)
			switch v.Scope {
			case template.Link:
				continue
			case template.Event:
				d.Relation, d.Event, known = audience.Events, r.TriggerEvent, k.Schema.Names(audience.Events)
			case template.Week:
				if known = WeekVariables(); !slices.Contains(known, v.Field) {
					return nil, &audience.Error{Path: p.Path, Message: fmt.Sprintf("a report has nothing for #{%s}; %s", v.Name(), suggest.Hint(v.Field, known))}
				}
				continue
			}
			if _, found := k.Schema.Find(d.Relation, v.Field); !found {
				d.Error = audience.Error{Path: p.Path, Message: fmt.Sprintf("there is no field for #{%s}; %s", v.Name(), suggest.Hint(v.Field, known))}
				doubts = append(doubts, d)
			}
		}
	}
	return doubts, nil
}

// WeekVariables lists what may follow "week." in a message.
func WeekVariables() []string {
	names := []string{overview}
	for _, c := range rules.Categories {
		names = append(names, overview+"."+string(c))
	}
	columns, _ := weekFigures()
	for _, c := range columns {
		names = append(names, strings.TrimPrefix(c.Name, string(audience.Week)+"."))
	}
	return names
}

// CheckAll holds every campaign that is not cancelled against the data and the providers, and returns how many they are.
func (c *Campaigns) CheckAll(ctx context.Context) (n int, faults error) {
	board, err := c.Outbox.Present(ctx)
	for _, t := range []audience.Type{audience.Usual, audience.Trigger, audience.Slot} {
		var all []live
		if err == nil {
			all, err = c.all(ctx, board, t)
		}
		for _, l := range all {
			_, wrong := c.Check(ctx, l.Rule)
			if wrong == nil {
				wrong = c.checkSendable(l.Rule)
			}
			if wrong != nil {
				faults = errors.Join(faults, fmt.Errorf("%s: %w", l.ID, wrong))
			}
		}
		n += len(all)
	}
	return n, errors.Join(err, faults)
}
