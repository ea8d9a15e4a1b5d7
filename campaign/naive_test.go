package campaign_test

import (
	"encoding/json"
	"slices"
	"time"
)

// The rule language again, in the plainest Go, with nothing taken from the product.

type row map[string]any

type happening struct {
	name string
	at   time.Time
	row
}

type person struct {
	id         string
	attributes row
	events     []happening
	loans      []row
}

type bounds struct {
	Left         *float64 `json:"left,omitempty"`
	Right        *float64 `json:"right,omitempty"`
	IncludeLeft  *bool    `json:"includeLeft,omitempty"`
	IncludeRight *bool    `json:"includeRight,omitempty"`
}

type window struct {
	Type       string   `json:"type"`
	Start      string   `json:"start,omitempty"`
	End        string   `json:"end,omitempty"`
	Length     string   `json:"length,omitempty"`
	Event      string   `json:"event,omitempty"`
	Within     string   `json:"within,omitempty"`
	Occurrence string   `json:"occurrence,omitempty"`
	Same       []string `json:"same,omitempty"`
}

type condition struct {
	Name       string      `json:"name"`
	Conditions []condition `json:"conditions,omitempty"`
	Field      string      `json:"field,omitempty"`
	Value      any         `json:"value,omitempty"`
	Values     []any       `json:"values,omitempty"`
	bounds
	Function  string  `json:"function,omitempty"`
	EventName string  `json:"eventName,omitempty"`
	Table     string  `json:"table,omitempty"`
	Range     *bounds `json:"range,omitempty"`
	Window    *window `json:"timeWindow,omitempty"`
}

func (c condition) String() string {
	text, _ := json.Marshal(c)
	return string(text)
}

func (b bounds) hold(x float64) bool {
	return (b.Left == nil || x > *b.Left || x == *b.Left && (b.IncludeLeft == nil || *b.IncludeLeft)) &&
		(b.Right == nil || x < *b.Right || x == *b.Right && (b.IncludeRight == nil || *b.IncludeRight))
}

// naive judges conditions at one time. fired is the event that set a trigger off, if one did.
type naive struct {
	now   time.Time
	fired *happening
}

var lengths = map[string]time.Duration{
	"1h":  time.Hour,
	"12h": 12 * time.Hour,
	"1d":  day,
	"3d":  3 * day,
	"20d": 20 * day,
}

func (n naive) shift(t time.Time, length string, sign int) time.Time {
	if length != "1M" {
		return t.Add(time.Duration(sign) * lengths[length])
	}
	t = t.In(n.now.Location())
	month := t.Month() + time.Month(sign)
	last := time.Date(t.Year(), month+1, 0, 0, 0, 0, 0, time.UTC).Day()
	return time.Date(t.Year(), month, min(t.Day(), last), t.Hour(), t.Minute(), 0, 0, t.Location())
}

func (n naive) all(conditions []condition, p person, r row) bool {
	return !slices.ContainsFunc(conditions, func(c condition) bool { return !n.holds(c, p, r) })
}

func (n naive) holds(c condition, p person, r row) bool {
	value, present := r[c.Field]
	switch c.Name {
	case "and":
		return n.all(c.Conditions, p, r)
	case "not":
		return !n.all(c.Conditions, p, r)
	case "or":
		return slices.ContainsFunc(c.Conditions, func(part condition) bool { return n.holds(part, p, r) })
	case "exists":
		return present
	case "equals":
		return value == c.Value
	case "in":
		return slices.Contains(c.Values, value)
	case "contains":
		return present && slices.Contains(value.([]any), c.Value)
	case "range":
		return present && c.hold(value.(float64))
	case "related":
		return n.aggregate(c, p, p.loans)
	}
	return n.did(c, p)
}

func (n naive) aggregate(c condition, p person, rows []row) bool {
	var values []float64
	for _, r := range rows {
		if value, present := r[c.Field].(float64); n.all(c.Conditions, p, r) && (present || c.Function == "count") {
			values = append(values, value)
		}
	}
	slices.Sort(values)
	sum := 0.0
	for _, value := range values {
		sum += value
	}
	switch c.Function {
	case "count":
		return c.Range.hold(float64(len(values)))
	case "distinct":
		return c.Range.hold(float64(len(slices.Compact(values))))
	case "sum":
		return c.Range.hold(sum)
	case "avg":
		return len(values) > 0 && c.Range.hold(sum/float64(len(values)))
	case "min":
		return len(values) > 0 && c.Range.hold(values[0])
	default:
		return len(values) > 0 && c.Range.hold(values[len(values)-1])
	}
}

func (n naive) during(c condition, p person, keep func(happening) bool) bool {
	var rows []row
	for _, e := range p.events {
		if e.name == c.EventName && !e.at.After(n.now) && keep(e) {
			rows = append(rows, e.row)
		}
	}
	return n.aggregate(c, p, rows)
}

func (n naive) did(c condition, p person) bool {
	w := c.Window
	switch {
	case w == nil:
		return n.during(c, p, func(happening) bool { return true })
	case w.Type == "sliding":
		return n.during(c, p, func(e happening) bool { return e.at.After(n.shift(n.now, w.Length, -1)) })
	case w.Type == "fixed":
		start, _ := time.ParseInLocation(time.DateTime, w.Start, n.now.Location())
		end, _ := time.ParseInLocation(time.DateTime, w.End, n.now.Location())
		return n.during(c, p, func(e happening) bool { return !e.at.Before(start) && e.at.Before(end) })
	case n.fired != nil && w.Event == n.fired.name:
		return n.around(c, p, *n.fired)
	}
	anchors := slices.DeleteFunc(slices.Clone(p.events), func(e happening) bool {
		wanted := e.name == w.Event || w.Type == "any" && e.name == c.EventName && n.all(c.Conditions, p, e.row)
		return !wanted || e.at.After(n.now) || w.Within != "all" && !e.at.After(n.shift(n.now, w.Within, -1))
	})
	slices.SortFunc(anchors, func(a, b happening) int { return a.at.Compare(b.at) })
	return slices.ContainsFunc(anchors, func(a happening) bool {
		chosen := a.at
		switch w.Occurrence {
		case "first":
			chosen = anchors[0].at
		case "last":
			chosen = anchors[len(anchors)-1].at
		}
		return a.at.Equal(chosen) && n.around(c, p, a)
	})
}

func (n naive) around(c condition, p person, a happening) bool {
	w := c.Window
	end := n.shift(a.at, w.Length, 1)
	if w.Type == "after" && c.Range.Right != nil && end.After(n.now) {
		return false
	}
	return n.during(c, p, func(e happening) bool {
		shared := !slices.ContainsFunc(w.Same,
			func(name string) bool { return e.row[name] == nil || e.row[name] != a.row[name] })
		switch w.Type {
		case "any":
			return shared && !e.at.Before(a.at) && e.at.Before(end)
		case "before":
			return shared && !e.at.Before(n.shift(a.at, w.Length, -1)) && e.at.Before(a.at)
		default:
			return shared && e.at.After(a.at) && !e.at.After(end)
		}
	})
}
