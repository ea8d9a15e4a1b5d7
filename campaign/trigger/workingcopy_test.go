package trigger

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"healthctl/campaign/delivery"
	"healthctl/campaign/registry"
	"healthctl/campaign/targeting"
	"healthctl/fixtures/testbed"
	"healthctl/internal/calendar"
	"healthctl/internal/engine"
	"healthctl/rules/audience"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// copyBed is a warehouse with a working copy that follows it.
type copyBed struct {
	*testbed.Bed
	t      *testing.T
	copied workingCopy
}

func newCopyBed(t *testing.T) *copyBed { return &copyBed{Bed: testbed.New(t), t: t} }

// onLogin returns a trigger with a message, for users with a purchase of at least some amount in the last week.
func (b *copyBed) onLogin(content string, minAmount int) registry.Campaign {
	const text = `{"batchId": "from-%d", "type": "trigger", "triggerEvent": "login",
		"eventConditions": [{"name": "event", "eventName": "purchase", "range": {"left": 1},
			"timeWindow": {"type": "sliding", "length": "7d"},
			"conditions": [{"name": "range", "field": "amount", "left": %[1]d}]}],
		"pushRules": [{"pushType": "app", "content": %q}]}`
	rule, err := audience.Parse(fmt.Appendf(nil, text, minAmount, content), time.UTC)
	b.Must(err)
	return registry.Campaign{Rule: rule}
}

// update brings the copy up to date, and returns the snapshot.
func (b *copyBed) update(campaigns ...registry.Campaign) *targeting.Snapshot {
	s, err := targeting.Finder{Warehouse: b.Warehouse, Zone: time.UTC}.Snapshot(b.t.Context())
	b.Must(err)
	b.t.Cleanup(func() { b.Must(s.Close()) })
	b.Must(b.copied.update(b.t.Context(), s, campaigns, 0))
	return s
}

// logins returns a timer for each stored login and each campaign.
func (b *copyBed) logins(s *targeting.Snapshot, campaigns ...registry.Campaign) (timers []timer) {
	query := fmt.Sprintf("SELECT ssoid, id, _variant, epoch_us(ts) FROM (%s) WHERE name = 'login'",
		s.Rows(tables.Events, warehouse.Region{}))
	var t timer
	b.Must(s.Engine.Each(b.t.Context(), query, []any{&t.SSOID, &t.ID, &t.Variant, &t.At}, func() error {
		for _, c := range campaigns {
			t.campaign = c.ID
			timers = append(timers, t)
		}
		return nil
	}))
	return timers
}

func (b *copyBed) loadJSON(name string, rows []map[string]any) {
	lines := make([]string, len(rows))
	for i, row := range rows {
		line, err := json.Marshal(row)
		b.Must(err)
		lines[i] = string(line)
	}
	b.Load(name, lines...)
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// loadRandomChanges adds, corrects and deletes rows. Notes and cities appear only in later rounds.
func (b *copyBed) loadRandomChanges(r *rand.Rand, round int) {
	texts := []string{`say "hi"`, `back\slash`, "null", `["a"]`, "007", "line\nbreak", "步数😀", "o'clock"}
	user := func() string { return pick(r, "ann", "bob", `c"y`, "1", "迪") }
	var events []map[string]any
	for range 12 {
		event := map[string]any{
			"ssoid":   user(),
			"id":      fmt.Sprint("e", r.IntN(8)),
			"ts":      b.Now.Add(-time.Duration(r.Int64N(int64(72 * time.Hour)))).Format(time.RFC3339Nano),
			"name":    pick(r, "login", "purchase", "other"),
			"amount":  r.IntN(100),
			"deleted": r.IntN(10) == 0,
		}
		if round > 1 {
			event["note"] = pick(r, texts...)
		}
		events = append(events, event)
	}
	b.loadJSON("events.jsonl", events)
	changed := map[string]any{"ssoid": user(), "name": pick(r, texts...), "step_goal": 1000 + r.IntN(9000)}
	if round > 2 {
		changed["city"] = pick(r, texts...)
	}
	b.loadJSON("users.jsonl", []map[string]any{changed})
}

func TestTheWorkingCopyGivesWhatTheWarehouseGives(t *testing.T) {
	const content = "#{userInfo.name} #{userInfo.step_goal} #{userInfo.city} #{event.note} #{event.ts} #{event.amount}"
	for seed := range uint64(2) {
		b := newCopyBed(t)
		r := rand.New(rand.NewPCG(seed, 0))
		campaigns := []registry.Campaign{b.onLogin(content, 10), b.onLogin(content, 70)}
		var matches int
		for round := range 8 {
			b.Now = b.Now.Add(time.Hour)
			b.loadRandomChanges(r, round)
			s := b.update(campaigns...)
			if round > 0 && b.copied.appended == 0 {
				t.Fatalf("seed %d, round %d: the copy was built anew", seed, round)
			}
			timers := b.logins(s, campaigns...)
			q, err := compile(s, rulesOf(campaigns), s.Now-4*calendar.FullDay, nil)
			if err != nil || !b.copied.covers(q.Needs) {
				t.Fatalf("seed %d, round %d: the copy would not be used: %v", seed, round, err)
			}
			want, _, err := evaluate(t.Context(), s, campaigns, timers, nil)
			b.Must(err)
			got, _, err := evaluate(t.Context(), s, campaigns, timers, &b.copied)
			b.Must(err)
			if !reflect.DeepEqual(got, want) {
				t.Fatalf("seed %d, round %d:\ngot  %v\nwant %v", seed, round, got, want)
			}
			matches += len(want["from-10"])
		}
		if matches == 0 {
			t.Errorf("seed %d: nobody matched", seed)
		}
	}
}

func TestAnOldColumnThatARuleBeginsToReadHasItsValues(t *testing.T) {
	b := newCopyBed(t)
	b.Load("users.csv", "ssoid,city", "ann,Oslo")
	b.Load("events.csv", "ssoid,id,name,ts,amount",
		"ann,1,purchase,2027-01-04 08:00,5", "ann,2,login,2027-01-04 09:00,")
	b.update(b.onLogin("hi", 1))
	c := b.onLogin("#{userInfo.city}", 1)
	s := b.update(c)
	matching, fields, err := evaluate(t.Context(), s, []registry.Campaign{c}, b.logins(s, c), &b.copied)
	b.Must(err)
	if found := matching[c.ID]; len(found) != 1 || !slices.Contains(found[0].Values, "Oslo") {
		t.Errorf("%v gave %v", fields, found)
	}
}

func TestTheCopyGoesWithTheLastTrigger(t *testing.T) {
	b := newCopyBed(t)
	b.Load("users.csv", "ssoid", "ann")
	countTables := func(s *targeting.Snapshot) int64 {
		const query = "SELECT count(*) FROM duckdb_tables() WHERE starts_with(table_name, 'copied_')"
		count, err := engine.Column[int64](t.Context(), s.Engine, query)
		b.Must(err)
		return count[0]
	}
	with := countTables(b.update(b.onLogin("hi", 1)))
	without := countTables(b.update())
	if with != 2 || without != 0 {
		t.Errorf("%d tables with a trigger, and %d without", with, without)
	}
}

func TestTheRulesQueryKeepsItsTextAsTimePasses(t *testing.T) {
	b := newCopyBed(t)
	b.Load("events.csv", "ssoid,id,name,ts,amount", "ann,1,purchase,2027-01-04 08:00,5")
	c := b.onLogin("hi", 1)
	text := func() string {
		s := b.update(c)
		q, err := compile(s, []*audience.Rule{c.Rule}, s.Now, nil)
		b.Must(err)
		due := newDueEvents([]timer{{SSOID: "ann", Firing: delivery.Firing{At: calendar.At(b.Now)}}}).step(q)
		return s.Statement(q, targeting.Scope{Copied: b.copied.rows(q.Needs), Before: []string{due}})
	}
	before := text()
	b.Now = b.Now.Add(time.Second)
	if after := text(); after != before {
		t.Errorf("the query was\n%s\nand then\n%s", before, after)
	}
}
