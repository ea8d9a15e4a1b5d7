package audience

import (
	"fmt"
	"slices"

	"healthctl/internal/calendar"
)

// Most of an audience's time goes into finding each event's user. This file tests the cheap conditions first,
// so that the events of the others are looked up among fewer users. It never changes who matches.

// candidatesStep has the users whose own attributes meet a rule.
const candidatesStep = "candidates"

// narrowToCandidates tests the users' own attributes first, so that the events of no other users are counted.
// It returns the SQL of the conditions that remain.
func (q *compilation) narrowToCandidates(conditions []*Condition) string {
	compiled := func(c *Condition) string { return q.tests[c] }
	var onAttributes, others []*Condition
	for _, c := range conditions {
		if c.testsOnlyAttributes() {
			onAttributes = append(onAttributes, c)
		} else {
			others = append(others, c)
		}
	}
	if len(onAttributes) > 0 {
		query := "SELECT * FROM " + q.read(Users) + " WHERE " + q.all(onAttributes, compiled)
		q.Steps = append(q.Steps, candidatesStep+" AS MATERIALIZED (\n"+query+"\n)")
		q.hasCandidates = true
	}
	return q.all(others, compiled)
}

func (c *Condition) testsOnlyAttributes() bool {
	if c.Kind == Event || c.Kind == Related || isWeekField(c.Field) {
		return false
	}
	return !slices.ContainsFunc(c.Conditions, func(part *Condition) bool { return !part.testsOnlyAttributes() })
}

// requiredStep has the users who meet one condition on events, which every user of the audience must meet.
const requiredStep = "required"

// requiredEvents is that condition, and its SQL once it is compiled.
type requiredEvents struct {
	condition *Condition
	// filter chooses the events, and test is true of a user whose aggregate is in range.
	filter, aggregate, test string
}

func (r *requiredEvents) step(events string) string {
	const step = `%[1]s AS MATERIALIZED (
SELECT * FROM (SELECT ssoid, %[2]s AS figure FROM %[3]s WHERE %[4]s GROUP BY ssoid) %[1]s WHERE %[5]s
)`
	return fmt.Sprintf(step, requiredStep, r.aggregate, events, r.filter, r.test)
}

// chooseRequired returns nil if no condition is worth a step of its own. Of several, it takes the shortest window.
func (q *compilation) chooseRequired(r *Rule) *requiredEvents {
	readers := map[string]int{}
	r.Walk(func(c *Condition, _ int) {
		if c.isCounted() {
			readers[c.Source]++
		}
	})
	if len(readers) < 2 {
		return nil
	}
	var chosen *Condition
	for _, c := range r.Conditions {
		// Events that another condition counts too would be read twice.
		if !c.isCounted() || c.holdsWithoutRows() || readers[c.Source] > 1 {
			continue
		}
		if chosen == nil || q.windowLength(c) < q.windowLength(chosen) {
			chosen = c
		}
	}
	if chosen == nil {
		return nil
	}
	return &requiredEvents{condition: chosen}
}

func (q *compilation) windowLength(c *Condition) calendar.Micros {
	first, last := q.bounds(c.Window)
	return last - first
}

// isCounted reports whether a condition aggregates the events of one window, which is the same for all users.
func (c *Condition) isCounted() bool { return c.Kind == Event && !c.Window.isAtAnEvent() }
