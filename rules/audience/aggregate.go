package audience

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"healthctl/internal/calendar"
	"healthctl/internal/engine"
	"healthctl/internal/suggest"
)

const (
	countedStep  = "counted"
	anchoredStep = "anchored"
	eventTime    = `epoch_us(events.ts)`
	firedTime    = `epoch_us(fired.ts)`
)

// pass is the aggregates that one scan of the events computes.
type pass struct {
	figures []string
	// names holds the parameter of each event's name.
	names []string
}

// add returns the column of a new figure.
func (p *pass) add(step, figure, name string) string {
	p.figures = append(p.figures, fmt.Sprintf("%s AS figure%d", figure, len(p.figures)))
	p.names = include(p.names, name)
	return fmt.Sprintf("%s.figure%d", step, len(p.figures)-1)
}

func (p *pass) format(from string) string {
	figures := strings.Join(p.figures, ",\n  ")
	return fmt.Sprintf("%s\nFROM %s WHERE events.name IN (%s)", figures, from, strings.Join(p.names, ", "))
}

// figure is an aggregate in SQL.
type figure struct {
	c *Condition
	// value is what each row gives, and sqlType the type in which the result is compared.
	value, sqlType string
}

func (q *compilation) figure(c *Condition, r Relation, event string) figure {
	if c.Field == "" {
		return figure{c, "1", "BIGINT"}
	}
	path := c.Path + ".field"
	o := q.operand(r, event, c.Field, path)
	if c.Function == Count || c.Function == Distinct {
		return figure{c, q.identity(o), "BIGINT"}
	}
	value, sqlType := q.measure(o, c.Range, path)
	return figure{c, value, sqlType}
}

// identity returns a field in the form in which equal values are the same: 7 and 7.0 are.
func (q *compilation) identity(o operand) string {
	if o.Class == Number && o.StoredAsText {
		return normalNumber(o.sql)
	}
	return o.sql
}

// maxExactFloat is the number up to which floating point has every whole number.
const maxExactFloat = 1 << 53

// normalNumber returns the SQL for the canonical text of a number that is stored as text.
// Long ids keep the digits that floating point lacks.
func normalNumber(text string) string {
	const spelled = "coalesce(CASE WHEN abs(%[2]s) >= %[3]d THEN CAST(TRY_CAST(%[1]s AS HUGEINT) AS VARCHAR) END, " +
		"CAST(%[2]s + 0.0 AS VARCHAR))"
	return fmt.Sprintf(spelled, text, "TRY_CAST("+text+" AS DOUBLE)", maxExactFloat)
}

// of returns the aggregate of a value; over is a window, or empty.
func (f figure) of(value, over string) string {
	switch f.c.Function {
	case Distinct:
		return "count(DISTINCT " + value + ")" + over
	case Sum, Avg:
		// A floating-point sum depends on the order of its terms, and 0.1 + 0.2 must not exceed 0.3.
		return fmt.Sprintf("round(%s(%s)%s, 6)", f.c.Function, value, over)
	}
	return fmt.Sprintf("%s(%s)%s", f.c.Function, value, over)
}

// zeroWhenEmpty reports whether the aggregate of no rows is 0, and not missing.
func (c *Condition) zeroWhenEmpty() bool {
	return c.Function == Count || c.Function == Sum || c.Function == Distinct
}

// holdsWithoutRows reports whether the aggregate of no rows lies in the condition's range.
func (c *Condition) holdsWithoutRows() bool { return c.zeroWhenEmpty() && c.Range.holdsZero() }

// inRange returns the SQL that is true when the aggregate in a column lies in the
// condition's range, and whether that can be so without any row.
func (q *compilation) inRange(f figure, column string) (test string, whenEmpty bool) {
	whenEmpty = f.c.holdsWithoutRows()
	if whenEmpty {
		column = "coalesce(" + column + ", 0)"
	}
	return q.between(column, f.sqlType, f.c.Range), whenEmpty
}

// userInRange is inRange for a figure that each user has once. It also notes the figure for an explanation.
func (q *compilation) userInRange(f figure, column string) (test string, whenEmpty bool) {
	switch {
	case f.c.zeroWhenEmpty():
		q.seen[f.c] = "coalesce(" + column + ", 0)"
	case f.sqlType == timeType:
		q.seen[f.c] = "make_timestamp(" + column + ")"
	default:
		q.seen[f.c] = column
	}
	return q.inRange(f, column)
}

func (q *compilation) onRelated(c *Condition) string {
	r := RelatedTo(c.Source)
	if _, known := q.Schema[r]; !known {
		var tables []string
		for _, other := range slices.Sorted(maps.Keys(q.Schema)) {
			if table, related := other.Table(); related {
				tables = append(tables, table)
			}
		}
		if len(tables) == 0 {
			return q.fail(c.Path+".table",
				"there is no table %q; declare it under `tables` in the settings, with a column ssoid", c.Source)
		}
		return q.fail(c.Path+".table",
			"there is no table %q with a column of users' ids; %s", c.Source, suggest.Hint(c.Source, tables))
	}
	f := q.figure(c, r, "")
	step := q.join(fmt.Sprint("related", len(q.Steps)))
	table := q.read(r)
	where := q.onRows(r, "", c.Conditions)
	q.step(step, fmt.Sprintf("SELECT ssoid, %s AS figure FROM %s WHERE %s GROUP BY ssoid",
		f.of(f.value, ""), table, where))
	test, _ := q.userInRange(f, step+".figure")
	return test
}

// eventName is nameParameter for events that the query reads. It notes from when on such events are read.
func (q *compilation) eventName(name string, since calendar.Micros) string {
	q.read(Events)
	q.Needs.EventNames = include(q.Needs.EventNames, name)
	q.Needs.Since = min(q.Needs.Since, since)
	return q.nameParameter(name)
}

// nameParameter returns the parameter for an event's name.
func (q *compilation) nameParameter(name string) string {
	if q.names[name] == "" {
		q.names[name] = q.parameter(name, "VARCHAR")
	}
	return q.names[name]
}

// moment returns the parameter for a time. As a literal, it would change the query's text from one run to the next.
func (q *compilation) moment(t calendar.Micros) string {
	if q.moments[t] == "" {
		q.moments[t] = q.parameter(int64(t), "BIGINT")
	}
	return q.moments[t]
}

// Shifted returns the SQL for a time some length later or, with sign -1, earlier.
func (c Compiler) Shifted(t string, l calendar.Length, sign int) string {
	if l.Months == 0 {
		return fmt.Sprintf("(%s + %d)", t, calendar.Micros(sign)*l.Fixed)
	}
	zone := engine.Text(c.Zone.String())
	if zone == "'UTC'" {
		return fmt.Sprintf("epoch_us(make_timestamp(%s) + to_months(%d))", t, sign*l.Months)
	}
	local := fmt.Sprintf("timezone(%s, make_timestamptz(%s))", zone, t)
	return fmt.Sprintf("epoch_us(timezone(%s, %s + to_months(%d)))", zone, local, sign*l.Months)
}

// ended returns the SQL that keeps an upper bound from holding while a window after t is still open.
func (q *compilation) ended(c *Condition, t string) string {
	if c.Window.Type != After || c.Range.Right == nil {
		return ""
	}
	return fmt.Sprintf(" AND %s <= %s", q.Shifted(t, c.Window.Length, 1), q.moment(q.Now))
}

func (w Window) isAtAnEvent() bool { return w.Type == Any || w.Type == Before || w.Type == After }

// bounds returns the first and the last time of a window that is not placed at an event.
func (q *compilation) bounds(w Window) (first, last calendar.Micros) {
	switch w.Type {
	case Fixed:
		return w.Start, min(q.Now, w.End-1)
	case Sliding:
		return w.Length.Before(q.Now, q.Zone) + 1, q.Now
	}
	return 0, q.Now
}

func (q *compilation) onEvents(c *Condition) string {
	f := q.figure(c, Events, c.Source)
	if w := c.Window; w.isAtAnEvent() {
		if w.Anchor != "" && w.Anchor == q.trigger {
			return q.aroundFiring(f)
		}
		return q.aroundEachEvent(f)
	}
	first, last := q.bounds(c.Window)
	name := q.eventName(c.Source, first)
	filter := fmt.Sprintf("events.name = %s AND %s BETWEEN %s AND %s AND %s",
		name, eventTime, q.moment(first), q.moment(last), q.onRows(Events, c.Source, c.Conditions))
	if r := q.required; r != nil && r.condition == c {
		r.filter = filter
		r.aggregate = f.of(f.value, "")
		r.test, _ = q.userInRange(f, requiredStep+".figure")
		q.holders[c] = q.join(requiredStep)
		return r.test
	}
	aggregate := f.of("CASE WHEN "+filter+" THEN "+f.value+" END", "")
	test, whenEmpty := q.userInRange(f, q.counted.add(q.join(countedStep), aggregate, name))
	if !whenEmpty {
		q.holders[c] = countedStep
	}
	return test
}

// aroundFiring tests a window before or after the event that set the trigger off.
func (q *compilation) aroundFiring(f figure) string {
	c, w := f.c, f.c.Window
	first := firedTime + " + 1"
	last := q.Shifted(firedTime, w.Length, 1)
	since := q.oldest
	if w.Type == Before {
		first = q.Shifted(firedTime, w.Length, -1)
		last = firedTime + " - 1"
		since -= w.Length.Longest()
	}
	name := q.eventName(c.Source, since)
	counts := fmt.Sprintf("events.name = %s AND %s BETWEEN %s AND least(%s, %s) AND %s",
		name, eventTime, first, last, q.moment(q.Now), q.onRows(Events, c.Source, c.Conditions))
	for _, shared := range q.shared(c) {
		own := shared
		if shared.Name != "" {
			own.sql = q.qualified(Fired, shared.Column)
		}
		counts += " AND " + q.identity(shared) + " = " + q.identity(own)
	}
	aggregate := f.of("CASE WHEN "+counts+" THEN "+f.value+" END", "")
	test, _ := q.userInRange(f, q.anchored.add(anchoredStep, aggregate, name))
	return "(" + test + q.ended(c, firedTime) + ")"
}

func (q *compilation) shared(c *Condition) []operand {
	operands := make([]operand, len(c.Window.Same))
	for i, field := range c.Window.Same {
		operands[i] = q.operand(Events, c.Source, field, fmt.Sprintf("%s.timeWindow.same[%d]", c.Path, i))
	}
	return operands
}

// aroundEachEvent tests the windows at each of a user's own events. A sliding frame over
// both kinds of event does that without pairing each with every other.
func (q *compilation) aroundEachEvent(f figure) string {
	c, w := f.c, f.c.Window
	var earliest calendar.Micros
	if !w.Within.IsZero() {
		earliest = w.Within.Before(q.Now, q.Zone) + 1
	}
	since := earliest
	if w.Type == Before {
		since -= w.Length.Longest()
	}
	name := q.eventName(c.Source, since)
	counts := "events.name = " + name + " AND " + q.onRows(Events, c.Source, c.Conditions)
	anchorName, anchors := name, counts
	if w.Type != Any {
		anchorName = q.eventName(w.Anchor, earliest)
		anchors = "events.name = " + anchorName
	}
	var columns, partition string
	for i, shared := range q.shared(c) {
		columns += fmt.Sprintf(", %s AS same%d", q.identity(shared), i)
		partition += fmt.Sprintf(", same%d", i)
		counts += " AND " + shared.sql + " IS NOT NULL"
	}
	over := " OVER (PARTITION BY ssoid" + partition + " ORDER BY t RANGE BETWEEN " + q.frame(w) + ")"
	test, _ := q.inRange(f, "figure")
	step := q.join(fmt.Sprint("placed", len(q.Steps)))
	q.step(step, fmt.Sprintf(`SELECT ssoid, count(*) AS windows FROM (
  SELECT ssoid, t, anchor, %s AS chosen, %s AS figure FROM (
    SELECT ssoid, %s AS t, %s AND %[3]s >= %[5]s AS anchor, CASE WHEN %s THEN %s END AS value%s
    FROM events WHERE events.name IN (%s, %s) AND %[3]s <= %[11]s
  ) WHERE anchor OR value IS NOT NULL
) WHERE anchor AND t = chosen AND %s GROUP BY ssoid`,
		chosenAnchor(w.Occurrence), f.of("value", over),
		eventTime, anchors, q.moment(earliest), counts, f.value, columns,
		name, anchorName, q.moment(q.Now), test+q.ended(c, "t")))
	q.holders[c] = step
	q.seen[c] = "coalesce(" + step + ".windows, 0) || ' such windows'"
	return "(" + step + ".windows > 0)"
}

// frame returns the bounds of a window around an event at the time t.
func (q *compilation) frame(w Window) string {
	switch w.Type {
	case Before:
		return fmt.Sprintf("t - %s PRECEDING AND 1 PRECEDING", q.Shifted("t", w.Length, -1))
	case After:
		return fmt.Sprintf("1 FOLLOWING AND %s - t FOLLOWING", q.Shifted("t", w.Length, 1))
	default:
		return fmt.Sprintf("CURRENT ROW AND %s - t - 1 FOLLOWING", q.Shifted("t", w.Length, 1))
	}
}

// chosenAnchor returns the SQL of the time that an anchor must have to count.
func chosenAnchor(o Occurrence) string {
	switch o {
	case First:
		return "min(CASE WHEN anchor THEN t END) OVER (PARTITION BY ssoid)"
	case Last:
		return "max(CASE WHEN anchor THEN t END) OVER (PARTITION BY ssoid)"
	default:
		return "t"
	}
}
