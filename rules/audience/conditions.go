package audience

import (
	"cmp"
	"math"
	"slices"
	"strconv"
)

var (
	rangeKeys = []string{"left", "right", "includeLeft", "includeRight"}
	rowKinds  = []Kind{And, Or, Not, InRange, In, Equals, Exists, Contains}
	kindKeys  = map[Kind][]string{
		And:      {"conditions"},
		Or:       {"conditions"},
		Not:      {"conditions"},
		InRange:  append([]string{"field"}, rangeKeys...),
		In:       {"field", "values"},
		Equals:   {"field", "value"},
		Exists:   {"field"},
		Contains: {"field", "value"},
		Event:    {"eventName", "function", "field", "range", "timeWindow", "conditions"},
		Related:  {"table", "function", "field", "range", "conditions"},
	}
	windowKeys = map[WindowType][]string{
		Fixed:   {"start", "end"},
		Sliding: {"length"},
		Any:     {"length", "within", "same"},
		Before:  {"event", "length", "within", "occurrence", "same"},
		After:   {"event", "length", "within", "occurrence", "same"},
	}
)

type conditionParser struct {
	trigger string
	// onRows says that the conditions are inside an aggregate.
	onRows bool
}

func (p conditionParser) list(n node, level int) (conditions []*Condition) {
	for _, item := range n.items() {
		n.conditions++
		if n.conditions > maxConditions {
			item.fail("the rule has more than 1,000 conditions, which is the limit")
		} else if level > maxLevels {
			item.fail("conditions are nested more than %d levels deep, which is the limit", maxLevels)
		}
		if n.fault != nil {
			return nil
		}
		conditions = append(conditions, p.condition(item, level))
	}
	return conditions
}

// tagged checks an object whose keys depend on one of them, and returns that one's value.
func tagged[T ~string](n node, tag, example string, keys map[T][]string, choices ...T) T {
	if !n.get(tag).given() {
		// A misspelt tag is the better complaint than a missing one.
		known := []string{tag}
		for _, choice := range choices {
			known = append(known, keys[choice]...)
		}
		n.only(known...)
	}
	choice := oneOf(n.get(tag).need(example), choices...)
	n.only(append([]string{tag}, keys[choice]...)...)
	return choice
}

func (p conditionParser) condition(n node, level int) *Condition {
	kinds := append(slices.Clip(rowKinds), Event, Related)
	c := &Condition{Path: n.path, Kind: tagged(n, "name", `"equals"`, kindKeys, kinds...)}
	switch c.Kind {
	case And, Or, Not:
		c.Conditions = p.list(n.get("conditions"), level+1)
		if len(c.Conditions) == 0 {
			n.get("conditions").fail("it needs at least one condition")
		}
		return c
	case Event, Related:
		p.aggregate(n, c, level)
		return c
	case InRange:
		c.Range = readRange(n)
	case In:
		for _, item := range n.get("values").items() {
			v := item.scalar()
			c.Values = append(c.Values, v)
			if first := c.Values[0]; v.Class != first.Class {
				item.fail("it is %s, and the first value is %s", v.Class, first.Class)
			}
		}
		if len(c.Values) == 0 {
			n.get("values").fail("it needs at least one value")
		}
	case Equals, Contains:
		c.Values = []Value{n.get("value").need(`"gold"`).scalar()}
	}
	c.Field = n.get("field").need(`"age"`).name()
	return c
}

// readBound returns a range's bound, and a number that orders it. The bound is nil if it is not given.
func readBound(n node) (bound *Value, order float64) {
	if !n.given() {
		return nil, 0
	}
	v := n.scalar()
	if m, isTime := readMoment(v.Text, n.zone); v.Class == Text && isTime {
		return &v, float64(m.instant)
	}
	if v.Class != Number {
		n.fail("it must be a number, without quotes, or a date such as \"2027-01-31\"")
	}
	order, _ = strconv.ParseFloat(v.Text, 64)
	return &v, order
}

func readRange(n node) Range {
	left, leftOrder := readBound(n.get("left"))
	right, rightOrder := readBound(n.get("right"))
	r := Range{
		Left:         left,
		Right:        right,
		IncludeLeft:  n.get("includeLeft").boolean(true),
		IncludeRight: n.get("includeRight").boolean(true),
	}
	switch {
	case r.Left == nil && r.Right == nil:
		n.fail(`it needs "left", "right" or both`)
	case r.Left == nil || r.Right == nil:
	case r.Left.Class != r.Right.Class:
		n.fail("one bound is a number, and the other a date")
	case leftOrder > rightOrder:
		n.get("left").fail("%s is above the right bound, %s", r.Left.Text, r.Right.Text)
	}
	return r
}

func (p conditionParser) aggregate(n node, c *Condition, level int) {
	if p.onRows {
		n.get("name").fail("%q cannot stand inside another aggregate, whose conditions test its own rows", c.Kind)
		return
	}
	c.Function = cmp.Or(oneOf(n.get("function"), Count, Sum, Avg, Min, Max, Distinct), Count)
	c.Field = n.get("field").name()
	if c.Function != Count {
		n.get("field").need(`"amount"`)
	}
	bounds := n.get("range").need(`{"left": 1}`)
	bounds.only(rangeKeys...)
	c.Range = readRange(bounds)
	if c.Function != Min && c.Function != Max && c.Range.class() != Number {
		bounds.fail("the bounds of a %s must be numbers", c.Function)
	}
	if c.Kind == Related {
		c.Source = n.get("table").need(`"loans"`).name()
	} else {
		c.Source = n.get("eventName").need(`"login"`).name()
		c.Window = p.window(n.get("timeWindow"))
	}
	c.Conditions = conditionParser{onRows: true}.list(n.get("conditions"), level+1)
}

func (p conditionParser) window(n node) Window {
	if !n.given() {
		return Window{Type: AllTime}
	}
	w := Window{Type: tagged(n, "type", `"sliding"`, windowKeys, AllTime, Fixed, Sliding, Any, Before, After)}
	switch w.Type {
	case AllTime:
		return w
	case Fixed:
		w.Start = n.get("start").need(`"2027-01-01"`).instant()
		w.End = n.get("end").need(`"2027-02-01"`).instant()
		if w.Start >= w.End {
			n.get("end").fail("it is not after the start")
		}
		return w
	case Before, After:
		w.Anchor = n.get("event").need(`"login"`).name()
		w.Occurrence = oneOf(n.get("occurrence"), First, Last)
	}
	w.Length = n.get("length").need(`"7d"`).span()
	if w.Type != Sliding && (w.Anchor != p.trigger || w.Type == Any) {
		n.get("within").need(`"30d" or "all", to say how far back the window may lie`)
	}
	if within := n.get("within"); within.text() != "all" {
		w.Within = within.span()
	}
	for _, item := range n.get("same").items() {
		item.scalar()
		w.Same = append(w.Same, item.name())
	}
	return w
}

func (r Range) class() Class {
	if bound := cmp.Or(r.Left, r.Right); bound != nil {
		return bound.Class
	}
	return Number
}

// holdsZero reports whether a range of numbers includes 0.
func (r Range) holdsZero() bool {
	number := func(v *Value, absent float64) float64 {
		if v != nil {
			absent, _ = strconv.ParseFloat(v.Text, 64)
		}
		return absent
	}
	left := number(r.Left, math.Inf(-1))
	right := number(r.Right, math.Inf(1))
	return (left < 0 || left == 0 && r.IncludeLeft) && (right > 0 || right == 0 && r.IncludeRight)
}
