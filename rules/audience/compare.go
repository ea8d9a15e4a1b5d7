package audience

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"healthctl/internal/calendar"
	"healthctl/internal/engine"
)

// test returns the SQL of a condition on one field.
func (q *compilation) test(c *Condition, o operand) string {
	switch c.Kind {
	case Exists:
		return "(" + o.sql + " IS NOT NULL)"
	case Contains:
		// A list is JSON, or tags with commas, semicolons or bars between them.
		const split = "CASE WHEN starts_with(%[1]s, '[') AND json_valid(%[1]s) " +
			"THEN json_extract_string(TRY_CAST(%[1]s AS JSON), '$[*]')\n" +
			"\t\t\t" + `ELSE string_split_regex(%[1]s, '\s*[,;|]\s*') END`
		tags := fmt.Sprintf(split, "CAST("+o.sql+" AS VARCHAR)")
		q.want(o, "unnest("+tags+")", c.Values, c.Path+".value")
		return "list_contains(" + tags + ", " + q.parameter(c.Values[0].Text, "VARCHAR") + ")"
	case InRange:
		value, sqlType := q.measure(o, c.Range, c.Path)
		return q.between(value, sqlType, c.Range)
	}
	path := c.Path + ".value"
	if c.Kind == In {
		path += "s"
	}
	switch given := c.Values[0].Class; {
	case given == Boolean || o.Class == Boolean:
		return among(q, q.boolean(o, given, path), "BOOLEAN", c.Values, path, o, strconv.ParseBool)
	case o.Class.temporal():
		return q.atTimes(o, c.Values, path)
	case given == Text && !o.Class.numeric():
		q.want(o, o.sql, c.Values, path)
		return among(q, o.sql, "VARCHAR", c.Values, path, o, func(text string) (string, error) { return text, nil })
	}
	value, sqlType := q.number(o, path, c.Values...)
	if sqlType == "BIGINT" {
		return among(q, value, sqlType, c.Values, path, o, parseWhole)
	}
	if o.StoredAsText && slices.ContainsFunc(c.Values, isLongID) {
		return q.amongLongIDs(o, c.Values)
	}
	return among(q, value, sqlType, c.Values, path, o, parseNumber)
}

func isLongID(v Value) bool {
	number, _ := parseNumber(v.Text)
	return v.Class == Number && math.Abs(number) >= maxExactFloat
}

// amongLongIDs compares every digit, also in a column that has fractions or words in other rows.
func (q *compilation) amongLongIDs(o operand, values []Value) string {
	texts := make([]string, len(values))
	for i, v := range values {
		texts[i] = v.Text
	}
	return fmt.Sprintf("(%s IN (SELECT %s FROM unnest(%s) given(_text)))",
		normalNumber(o.sql), normalNumber("_text"), q.parameter(texts, "VARCHAR[]"))
}

// want notes the texts that a condition looks for. It leaves out users' ids, which need not be in any one table.
func (q *compilation) want(o operand, valuesSQL string, wanted []Value, path string) {
	if o.Name == "" || o.Name == "ssoid" {
		return
	}
	w := Wanted{Path: path, Relation: o.relation, Event: o.event, Column: o.Name, Values: valuesSQL}
	for _, v := range wanted {
		w.Texts = append(w.Texts, v.Text)
	}
	q.Wanted = append(q.Wanted, w)
}

func parseWhole(text string) (int64, error)    { return strconv.ParseInt(text, 10, 64) }
func parseNumber(text string) (float64, error) { return strconv.ParseFloat(text, 64) }

func isNotWhole(v Value) bool {
	_, err := parseWhole(v.Text)
	return err != nil
}

// among returns the SQL that is true when a value is one of a rule's.
func among[T any](
	q *compilation, value, sqlType string, values []Value, path string, o operand, parse func(string) (T, error),
) string {
	parsed := make([]T, len(values))
	for i, v := range values {
		var err error
		parsed[i], err = parse(v.Text)
		if err != nil {
			return q.fail(path, "%s is %s, and %q is not", o.Name, o.Class, v.Text)
		}
	}
	const few = 32
	if len(parsed) > few {
		return "(" + value + " IN (SELECT unnest(" + q.parameter(parsed, sqlType+"[]") + ")))"
	}
	return "(" + value + " IN (" + engine.List(parsed, func(v T) string { return q.parameter(v, sqlType) }) + "))"
}

// assume notes that a field of text is taken for another class. A stray word among numbers makes a column text.
func (q *compilation) assume(o operand, as Class, value, path string) {
	if o.Name == "" {
		return
	}
	q.Assumptions = append(q.Assumptions, Assumption{
		Error:    Error{Path: path, Message: fmt.Sprintf("%s is text, and never %s", o.Name, as)},
		Relation: o.relation,
		Event:    o.event,
		Confirms: value + " IS NOT NULL",
		Column:   o.Name,
	})
}

func (q *compilation) boolean(o operand, given Class, path string) string {
	value := "TRY_CAST(" + o.sql + " AS BOOLEAN)"
	if o.Class.temporal() {
		return q.fail(path, "%s is %s, and not %s", o.Name, o.Class, given)
	}
	if o.Class == Text {
		q.assume(o, Boolean, value, path)
	}
	return value
}

// number returns a field as a number, and the type in which to compare it with some values.
func (q *compilation) number(o operand, path string, values ...Value) (value, sqlType string) {
	sqlType = "DOUBLE"
	// Long ids differ in digits that a floating-point number lacks.
	if o.Class == Whole && !slices.ContainsFunc(values, isNotWhole) {
		sqlType = "BIGINT"
	}
	value = "TRY_CAST(" + o.sql + " AS " + sqlType + ")"
	switch {
	case o.Class == Text:
		value = fmt.Sprintf("CASE WHEN isfinite(%[1]s) THEN %[1]s END", value)
		q.assume(o, Number, value, path)
	case !o.Class.numeric():
		q.fail(path, "%s is %s, and not a number", o.Name, o.Class)
	case !o.StoredAsText:
		value = o.sql
	}
	return value, sqlType
}

// localTime returns a field as a local time in the rule's zone.
func (q *compilation) localTime(o operand) string {
	inZone := func(instant string) string { return "timezone(" + engine.Text(q.Zone.String()) + ", " + instant + ")" }
	plain := "TRY_CAST(" + o.sql + " AS TIMESTAMP)"
	switch {
	case o.Class == Date || o.Class == LocalTime:
		return plain
	case !o.StoredAsText && o.Class == Instant:
		return inZone(o.sql)
	}
	const endsInOffset = `:\d\d(\.\d+)?(Z|[-+]\d\d(:\d\d)?)$`
	converted := inZone("TRY_CAST(" + o.sql + " AS TIMESTAMPTZ)")
	return fmt.Sprintf("CASE WHEN regexp_matches(%s, '%s') THEN %s ELSE %s END", o.sql, endsInOffset, converted, plain)
}

// timeType stands for the type of a time, which is compared as microseconds on the zone's clock.
const timeType = "time"

func (q *compilation) time(o operand, path string) string {
	value := "epoch_us(" + q.localTime(o) + ")"
	if o.Class == Text {
		q.assume(o, Date, value, path)
	} else if !o.Class.temporal() {
		return q.fail(path, "%s is %s, and not a date", o.Name, o.Class)
	}
	return value
}

// measure returns a field as what a range's bounds are.
func (q *compilation) measure(o operand, r Range, path string) (value, sqlType string) {
	var bounds []Value
	for _, bound := range []*Value{r.Right, r.Left} {
		if bound != nil {
			bounds = append(bounds, *bound)
		}
	}
	if r.class() == Number {
		return q.number(o, path, bounds...)
	}
	return q.time(o, path), timeType
}

// timeSpan returns the first and last microsecond of a rule's time, on the zone's clock.
func (q *compilation) timeSpan(v Value) (first, last calendar.Micros, ok bool) {
	m, ok := readMoment(v.Text, q.Zone)
	first = m.instant.ClockIn(q.Zone)
	if m.dateOnly {
		return first.Day().Start(), first.Day().End(), ok
	}
	return first, first, ok
}

func (q *compilation) atTimes(o operand, values []Value, path string) string {
	var days, moments []Value
	for _, v := range values {
		first, last, ok := q.timeSpan(v)
		if !ok {
			return q.fail(path, "%s is %s, and %q is not", o.Name, o.Class, v.Text)
		}
		whole := Value{Class: Number, Text: fmt.Sprint(int64(first))}
		if first < last {
			days = append(days, whole)
		} else {
			moments = append(moments, whole)
		}
	}
	var tests []string
	if len(days) > 0 {
		day := "epoch_us(CAST(" + q.localTime(o) + " AS DATE))"
		tests = append(tests, among(q, day, "BIGINT", days, path, o, parseWhole))
	}
	if len(moments) > 0 {
		tests = append(tests, among(q, q.time(o, path), "BIGINT", moments, path, o, parseWhole))
	}
	return "(" + strings.Join(tests, " OR ") + ")"
}

// between returns the SQL that is true when a value lies in a range.
func (q *compilation) between(value, sqlType string, r Range) string {
	var tests []string
	compare := func(bound *Value, operator string, included, atEnd bool) {
		if bound == nil {
			return
		}
		if included {
			operator += "="
		}
		tests = append(tests, value+" "+operator+" "+q.bound(*bound, sqlType, atEnd))
	}
	compare(r.Left, ">", r.IncludeLeft, !r.IncludeLeft)
	compare(r.Right, "<", r.IncludeRight, r.IncludeRight)
	return "(" + strings.Join(tests, " AND ") + ")"
}

// bound returns the parameter for a range's bound. atEnd says that, if the bound is a whole day, the day's end counts.
func (q *compilation) bound(v Value, sqlType string, atEnd bool) string {
	if sqlType == timeType {
		first, last, _ := q.timeSpan(v)
		if atEnd {
			return q.parameter(int64(last), "BIGINT")
		}
		return q.parameter(int64(first), "BIGINT")
	}
	if whole, err := parseWhole(v.Text); err == nil && sqlType == "BIGINT" {
		return q.parameter(whole, sqlType)
	}
	number, _ := parseNumber(v.Text)
	return q.parameter(number, "DOUBLE")
}
