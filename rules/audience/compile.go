package audience

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"healthctl/internal/calendar"
	"healthctl/internal/engine"
	"healthctl/internal/suggest"
)

// Query is compiled conditions. It reads the relations in Needs.
type Query struct {
	// Steps are named queries, which Select follows.
	Steps       []string
	Select      string
	Args        []any
	Needs       Needs
	Assumptions []Assumption
	Wanted      []Wanted
}

// Compiler turns conditions into SQL, as of one moment.
type Compiler struct {
	Schema Schema
	Zone   *time.Location
	Now    calendar.Micros
}

// Field is a value that a query gives for each user, as text.
type Field struct {
	// Relation is Users, or Fired for a property of the event that set a trigger off.
	Relation Relation
	Name     string
}

// compilation is a query that is being built.
//
// A condition's SQL may be NULL, which stands for false. Only "not" needs to
// tell the two apart, so the engine can still filter a table before joining it.
type compilation struct {
	Compiler
	Query
	fault *Error

	// trigger is the event that has fired for the present rule, if one has; oldest is the time of the earliest.
	trigger string
	oldest  calendar.Micros
	// joins lists the relations and steps that have one row for a user.
	joins []string
	// The aggregates that share a pass over the events: by user, and by firing.
	counted, anchored pass
	// hasCandidates says that candidatesStep stands in for the users.
	hasCandidates bool
	// required, unless it is nil, is tested before the other conditions on events.
	required *requiredEvents
	// tests has the SQL of each condition on users, and seen that of the value which it tests.
	tests, seen map[*Condition]string
	// holders has, for a condition, a join in which every user who meets it has a row.
	holders map[*Condition]string
	// names has the parameter of each event's name.
	names map[string]string
	// moments has the parameter of each time.
	moments map[calendar.Micros]string
}

func (c Compiler) begin() *compilation {
	return &compilation{
		Compiler: c,
		Query:    Query{Needs: Needs{Columns: map[Relation][]string{}, Since: c.Now}},
		tests:    map[*Condition]string{},
		seen:     map[*Condition]string{},
		holders:  map[*Condition]string{},
		names:    map[string]string{},
		moments:  map[calendar.Micros]string{},
	}
}

// Audience returns a query with a row for each matching user: the ssoid, and then the fields.
func (c Compiler) Audience(r *Rule, fields ...Field) (*Query, error) {
	q := c.begin()
	q.required = q.chooseRequired(r)
	where := q.all(r.Conditions, q.onUser)
	columns := append([]string{"ssoid"}, q.fields(fields)...)
	// Most rules can only match users who have a row in some table, and then the whole population is not needed.
	first := q.holderOfAll(r.Conditions)
	if first == "" {
		first = q.read(Population)
	}
	if first == engine.Name(string(Users)) && len(q.counted.figures) > 0 {
		where = q.narrowToCandidates(r.Conditions)
	}
	return q.finish(columns, first, where)
}

func isWeekField(field string) bool { return strings.HasPrefix(field, string(Week)+".") }

// Firings returns a query with a row for each row of Fired: its number, a text with 1 or 0
// for each rule, and then the fields. None of those events is older than oldest.
func (c Compiler) Firings(rules []*Rule, oldest calendar.Micros, fields ...Field) (*Query, error) {
	q := c.begin()
	q.oldest = oldest
	verdicts := []string{"''"}
	for _, r := range rules {
		q.trigger = r.TriggerEvent
		// A correction may have given the event another name since it arrived.
		isTrigger := q.read(Fired, "name") + ".name = " + q.nameParameter(r.TriggerEvent)
		holds := q.all(r.Conditions, q.onUser)
		verdicts = append(verdicts, "CASE WHEN "+isTrigger+" AND "+holds+" THEN '1' ELSE '0' END")
	}
	columns := []string{"_firing", "concat(" + strings.Join(verdicts, ", ") + ")"}
	columns = append(columns, q.fields(fields)...)
	return q.finish(columns, q.read(Fired), "true")
}

// Explanation returns a query with a row for each user of Population. For each
// condition that Walk visits, it has whether that holds, and the tested value as text.
func (c Compiler) Explanation(r *Rule) (*Query, error) {
	q := c.begin()
	columns := []string{"coalesce(" + q.all(r.Conditions, q.onUser) + ", false)"}
	r.Walk(func(condition *Condition, _ int) {
		seen := q.seen[condition]
		if seen == "" {
			seen = "NULL"
		}
		columns = append(columns, "coalesce("+q.tests[condition]+", false)", "CAST("+seen+" AS VARCHAR)")
	})
	return q.finish(columns, q.read(Population), "true")
}

func (q *compilation) finish(columns []string, first, where string) (*Query, error) {
	if q.fault != nil {
		return nil, q.fault
	}
	from, events := first, "events"
	if q.hasCandidates {
		from = candidatesStep + " AS " + first
		events += " SEMI JOIN " + candidatesStep + " USING (ssoid)"
	}
	if q.required != nil {
		q.Steps = append(q.Steps, q.required.step(events))
		events = "events SEMI JOIN " + requiredStep + " USING (ssoid)"
	}
	for _, join := range q.joins {
		if join != first {
			from += "\nLEFT JOIN " + join + " USING (ssoid)"
		}
	}
	if len(q.counted.figures) > 0 {
		q.step(countedStep, "SELECT ssoid, "+q.counted.format(events)+" GROUP BY ssoid")
	}
	if len(q.anchored.figures) > 0 {
		figures := q.anchored.format("fired JOIN events USING (ssoid)")
		q.step(anchoredStep, "SELECT _firing, "+figures+" GROUP BY _firing")
		from += "\nLEFT JOIN " + anchoredStep + " USING (_firing)"
	}
	q.Select = "SELECT " + strings.Join(columns, ", ") + "\nFROM " + from + "\nWHERE " + where
	return &q.Query, nil
}

func (q *compilation) fail(path, format string, args ...any) string {
	if q.fault == nil {
		q.fault = &Error{path, fmt.Sprintf(format, args...)}
	}
	return "NULL"
}

func (q *compilation) step(name, query string) { q.Steps = append(q.Steps, name+" AS (\n"+query+"\n)") }

func (q *compilation) join(name string) string {
	q.joins = include(q.joins, name)
	return name
}

func include(list []string, items ...string) []string {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}

// read notes that a relation's columns are needed, and returns its name in SQL.
func (q *compilation) read(r Relation, columns ...string) string {
	q.Needs.Columns[r] = include(q.Needs.Columns[r], columns...)
	return engine.Name(string(r))
}

func (q *compilation) parameter(value any, sqlType string) string {
	q.Args = append(q.Args, value)
	return "CAST($" + strconv.Itoa(len(q.Args)) + " AS " + sqlType + ")"
}

func (q *compilation) fields(fields []Field) []string {
	values := make([]string, len(fields))
	for i, f := range fields {
		of := f.Relation
		if of == Fired {
			of = Events
		}
		column, known := q.Schema.Find(of, f.Name)
		values[i] = "NULL"
		if known {
			values[i] = q.qualified(f.Relation, column)
		}
		if known && f.Relation == Users && column.Name != "ssoid" {
			q.join(q.read(Users))
		}
		if column.Class == Instant && !column.StoredAsText {
			values[i] = "date_trunc('second', " + q.localTime(operand{Column: column, sql: values[i]}) + ")"
		}
		values[i] = "coalesce(CAST(" + values[i] + " AS VARCHAR), '')"
	}
	return values
}

func (q *compilation) qualified(r Relation, c Column) string {
	if c.Name == "ssoid" && r == Users {
		return c.Name
	}
	return q.read(r, c.Name) + "." + engine.Name(c.Name)
}

func (q *compilation) all(conditions []*Condition, test func(*Condition) string) string {
	return q.combine(&Condition{Kind: And, Conditions: conditions}, test)
}

// combine returns the SQL of and, or and not. test returns that of each part.
func (q *compilation) combine(c *Condition, test func(*Condition) string) string {
	if len(c.Conditions) == 0 {
		return "true"
	}
	parts := make([]string, len(c.Conditions))
	for i, part := range c.Conditions {
		parts[i] = test(part)
	}
	switch c.Kind {
	case Or:
		return "(" + strings.Join(parts, " OR ") + ")"
	case Not:
		return "NOT coalesce(" + strings.Join(parts, " AND ") + ", false)"
	}
	return "(" + strings.Join(parts, " AND ") + ")"
}

func (q *compilation) onUser(c *Condition) (test string) {
	switch c.Kind {
	case And, Or, Not:
		test = q.combine(c, q.onUser)
	case Event:
		test = q.onEvents(c)
	case Related:
		test = q.onRelated(c)
	default:
		r := Users
		if isWeekField(c.Field) {
			r = Week
		}
		o := q.operand(r, "", c.Field, c.Path+".field")
		if o.Name != "" && o.Name != "ssoid" {
			q.holders[c] = q.join(q.read(r))
		}
		test = q.test(c, o)
		q.seen[c] = o.sql
	}
	q.tests[c] = test
	return test
}

// onRows returns the SQL of an aggregate's conditions.
func (q *compilation) onRows(r Relation, event string, conditions []*Condition) string {
	var test func(c *Condition) string
	test = func(c *Condition) string {
		if len(c.Conditions) > 0 {
			return q.combine(c, test)
		}
		return q.test(c, q.operand(r, event, c.Field, c.Path+".field"))
	}
	return q.all(conditions, test)
}

// holderOfAll returns a join in which every user who meets all the conditions has a row, or "" if there is none.
// It prefers users to other joins.
func (q *compilation) holderOfAll(conditions []*Condition) (holder string) {
	for _, c := range conditions {
		if h := q.holder(c); h != "" && holder != engine.Name(string(Users)) {
			holder = h
		}
	}
	return holder
}

func (q *compilation) holder(c *Condition) string {
	switch c.Kind {
	case And:
		return q.holderOfAll(c.Conditions)
	case Or:
		first := q.holder(c.Conditions[0])
		if slices.ContainsFunc(c.Conditions[1:], func(part *Condition) bool { return q.holder(part) != first }) {
			return ""
		}
		return first
	}
	return q.holders[c]
}

// operand is a field in SQL. That of an unknown field has no name, and is NULL.
type operand struct {
	Column
	sql      string
	relation Relation
	event    string
}

func (q *compilation) operand(r Relation, event, field, path string) operand {
	if column, known := q.Schema.Find(r, field); known {
		return operand{column, q.qualified(r, column), r, event}
	}
	known := q.Schema.Names(r)
	if r == Users {
		known = append(known, q.Schema.Names(Week)...)
	}
	table, related := r.Table()
	var what string
	switch {
	case related:
		what = table + " has no column"
	case r == Users:
		what = "users have no attribute"
	case r == Week:
		what = "a report has no figure"
	case r == Events:
		what = fmt.Sprintf("%q events have no property", event)
	}
	unknown := Error{path, fmt.Sprintf("%s %q; %s", what, field, suggest.Hint(field, known))}
	if r == Week || related && len(known) > 0 {
		q.fail(path, "%s", unknown.Message)
	}
	q.Assumptions = append(q.Assumptions, Assumption{Error: unknown, Relation: r, Event: event})
	return operand{Column: Column{Class: Text, StoredAsText: true}, sql: "CAST(NULL AS VARCHAR)", relation: r}
}
