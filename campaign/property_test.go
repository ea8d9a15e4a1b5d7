package campaign_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"healthctl/etl"
	"healthctl/fixtures/testbed"
)

// dice makes up people and rules from few values, so that bounds and ties are often hit.
type dice struct {
	*rand.Rand
	now time.Time
}

func pick[T any](d dice, options ...T) T { return options[d.IntN(len(options))] }

func (d dice) row(fields ...string) row {
	r := row{}
	for _, field := range fields {
		if d.IntN(5) > 0 {
			r[field] = d.value(field)
		}
	}
	return r
}

func (d dice) value(field string) any {
	switch field {
	case "tier", "shop":
		return pick(d, "gold", "silver", "o'ther")
	case "tags":
		return []any{pick(d, "a", "b"), pick(d, "c", "ab")}
	}
	return float64(d.IntN(5))
}

// moment lies on a grid that crosses month ends and a clock change, up to two days ahead.
func (d dice) moment() time.Time {
	return d.now.Add(time.Duration(4-pick(d, d.IntN(12), d.IntN(190))) * 12 * time.Hour).
		Add(time.Duration(pick(d, 0, 0, 1)) * time.Hour)
}

func (d dice) people() (people []person) {
	for i := range 60 {
		p := person{id: fmt.Sprintf("u%02d", i), attributes: row{}}
		if i%10 > 0 {
			p.attributes = d.row("age", "tier", "tags")
		}
		events := pick(d, 0, 2, 8, 30)
		if i%10 == 0 {
			events++
		}
		for range events {
			p.events = append(p.events, happening{pick(d, "a", "b", "b", "c"), d.moment(), d.row("amount", "shop")})
		}
		for range d.IntN(4) {
			p.loans = append(p.loans, d.row("amount", "shop"))
		}
		people = append(people, p)
	}
	return people
}

func (d dice) bounds() *bounds {
	b, low := &bounds{}, float64(d.IntN(4))
	if side := d.IntN(3); side != 0 {
		b.Left = &low
		b.IncludeLeft = pick(d, nil, new(true), new(false))
	}
	if b.Left == nil || d.IntN(3) == 0 {
		b.Right = new(low + float64(d.IntN(3)))
		b.IncludeRight = pick(d, nil, new(true), new(false))
	}
	return b
}

func (d dice) window() *window {
	w := &window{
		Type:   pick(d, "", "fixed", "sliding", "any", "before", "after", "after"),
		Length: pick(d, "1h", "12h", "1d", "3d", "20d", "1M", "1M"),
	}
	switch w.Type {
	case "":
		return nil
	case "fixed":
		start := d.moment()
		return &window{
			Type:  w.Type,
			Start: start.Format(time.DateTime),
			End:   start.Add(pick(d, day, 20*day)).Format(time.DateTime),
		}
	case "sliding":
		return w
	case "before", "after":
		w.Event = pick(d, "a", "a", "b")
		w.Occurrence = pick(d, "", "", "first", "last")
	}
	w.Within = pick(d, "all", "20d", "1M")
	w.Same = pick(d, nil, nil, []string{"shop"}, []string{"shop", "amount"})
	return w
}

func (d dice) condition(depth int, onRows bool) condition {
	number, text := "age", "tier"
	if onRows {
		number, text = "amount", "shop"
	}
	c := condition{
		Name: pick(d, "range", "in", "equals", "exists", "contains", "event", "event", "event", "event", "related",
			"and", "or", "not"),
		Field: pick(d, number, text),
	}
	switch c.Name {
	case "range":
		c.Field = number
		c.bounds = *d.bounds()
	case "in":
		c.Values = []any{d.value(c.Field), d.value(c.Field)}
	case "equals":
		c.Value = d.value(c.Field)
	case "contains":
		c.Field = "tags"
		c.Value = pick(d, "a", "c")
	case "event", "related":
		c.Function = pick(d, "count", "count", "sum", "avg", "min", "max", "distinct")
		c.Field = "amount"
		c.Range = d.bounds()
		c.Table = "loans"
		if c.Name == "event" {
			c.Table = ""
			c.EventName = pick(d, "a", "b")
			c.Window = d.window()
		}
		if c.Function == "count" {
			c.Field = ""
		}
		if !onRows && d.IntN(3) == 0 {
			c.Conditions = []condition{d.condition(1, true)}
		}
	case "and", "or", "not":
		for c.Field = ""; depth > 0 && len(c.Conditions) <= d.IntN(3); {
			c.Conditions = append(c.Conditions, d.condition(depth-1, onRows))
		}
	}
	if c.Field == "" && c.Range == nil && depth == 0 || onRows && (c.Range != nil || c.Field == "tags") {
		return d.condition(depth, onRows)
	}
	return c
}

func jsonLine(r, more row) string {
	all := maps.Clone(r)
	maps.Copy(all, more)
	text, _ := json.Marshal(all)
	return string(text)
}

// populated returns a harness with made-up people, late on the last day of March. Berlin's clocks have just changed.
func populated(t *testing.T, seed uint64, zone string) (*harness, dice, []person) {
	d := newHarness(t, "timezone: "+zone+"\ndelivery: {quiet_hours: none}\ntables: {loans: {key: [id]}}")
	d.Now = time.Date(2027, time.March, 31, 23, 0, 0, 0, d.c.Zone)
	r := dice{rand.New(rand.NewPCG(seed, 0)), d.Now}
	people := r.people()
	var users, events, loans []string
	for i, p := range people {
		if i%10 > 0 {
			users = append(users, jsonLine(p.attributes, row{"ssoid": p.id}))
		}
		for _, e := range p.events {
			events = append(events, jsonLine(e.row, row{"ssoid": p.id, "name": e.name, "ts": e.at}))
		}
		for _, loan := range p.loans {
			loans = append(loans, jsonLine(loan, row{"ssoid": p.id, "id": len(loans)}))
		}
	}
	d.Load("users.jsonl", users...)
	d.Load("events.jsonl", events...)
	// A related table adds nobody to the population.
	d.Load("loans.jsonl", append(loans, `{"ssoid": "outsider", "id": -1, "amount": 1}`)...)
	return d, r, people
}

var zones = []string{"UTC", "Europe/Berlin", "Asia/Shanghai"}

func TestRandomRulesAgreeWithANaiveEvaluator(t *testing.T) {
	for seed, zone := range zones {
		d, r, people := populated(t, uint64(seed), zone)
		telling := 0
		for range 80 {
			c := r.condition(2, false)
			var matching, others []string
			for _, p := range people {
				if (naive{now: d.Now}).holds(c, p, p.attributes) {
					matching = append(matching, p.id)
				} else {
					others = append(others, p.id)
				}
			}
			d.matches(where(c.String()), strings.Join(matching, " "))
			d.matches(where(not(c.String())), strings.Join(others, " "))
			if len(matching) > 0 && len(others) > 0 {
				telling++
			}
		}
		if telling < 50 {
			t.Errorf("only %d rules told any users apart", telling)
		}
	}
}

// counting returns a condition on the events of a name, in a window that is the same for all users.
func (d dice) counting(name string) condition {
	for {
		c := d.condition(0, false)
		if c.Name == "event" && (c.Window == nil || c.Window.Type == "fixed" || c.Window.Type == "sliding") {
			c.EventName = name
			return c
		}
	}
}

// Such a rule has its conditions tested one after another, each on the users who have passed so far.
func TestRulesOnSeveralEventsAgreeWithANaiveEvaluator(t *testing.T) {
	d, r, people := populated(t, 20, "UTC")
	telling := 0
	for range 150 {
		conditions := []condition{r.counting("a"), r.counting("b"), r.condition(1, false)}[:pick(r, 2, 3)]
		var matching, texts []string
		for _, p := range people {
			if (naive{now: d.Now}).holds(condition{Name: "and", Conditions: conditions}, p, p.attributes) {
				matching = append(matching, p.id)
			}
		}
		for _, c := range conditions {
			texts = append(texts, c.String())
		}
		d.matches(where(texts...), strings.Join(matching, " "))
		if len(matching) > 0 && len(matching) < len(people) {
			telling++
		}
	}
	if telling < 50 {
		t.Errorf("only %d rules told any users apart", telling)
	}
}

func TestRandomTriggersAgreeWithANaiveEvaluator(t *testing.T) {
	for seed, zone := range zones {
		d, r, people := populated(t, uint64(10+seed), zone)
		end, conditions := d.Now, map[string]condition{}
		d.Now = end.Add(-40 * day)
		for i := range 30 {
			c := r.condition(2, false)
			conditions[fmt.Sprint(i)] = c
			d.apply(
				fmt.Sprintf(
					`{"batchId": "%d", "type": "trigger", "triggerEvent": "a", "statusConditions": [%s], `+
						`"pushRules": [{"pushType": "sms", "content": "%[1]d"}]}`,
					i,
					c,
				),
			)
		}
		// Each user's event is over a month old when it is tested, so every window after it has ended.
		var lines, want []string
		for _, p := range people {
			fired := happening{"a", d.Now.Add(time.Duration(r.IntN(8)) * 12 * time.Hour), r.row("amount", "shop")}
			p.events = append(p.events, fired)
			lines = append(lines, jsonLine(fired.row, row{"ssoid": p.id, "name": "a", "ts": fired.at}))
			for id, c := range conditions {
				if (naive{end, &fired}).holds(c, p, p.attributes) {
					want = append(want, p.id+": "+id)
				}
			}
		}
		_, err := d.options.Uploads.Load(
			t.Context(),
			etl.Upload{
				ReadOptions: etl.ReadOptions{Table: "events"},
				Content:     []byte(testbed.Lines(lines...)),
				Live:        true,
			},
		)
		d.Must(err)
		d.sendsDue(40*day, int64(len(want)))
		d.expectRehearsed(slices.Sorted(slices.Values(want))...)
	}
}
