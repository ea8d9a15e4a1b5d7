package load_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"healthctl/etl/cdc/change"
	"healthctl/etl/format"
	"healthctl/etl/load"
	"healthctl/fixtures/testbed"
	"healthctl/internal/calendar"
	"healthctl/internal/config"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

var text = format.TextCell

// commit runs one load, and returns its result.
func commit(t *testing.T, b *testbed.Bed, in load.Input, fill func(*load.Load) error) load.Result {
	t.Helper()
	l, err := load.NewLoader(b.Warehouse, load.Options{}).Begin(t.Context(), in)
	b.Must(err)
	defer func() { b.Must(l.Close()) }()
	b.Must(fill(l))
	b.Must(l.Validate())
	b.Must(l.Commit(t.Context()))
	return l.Result
}

func TestTypedRowsPassTheChecksOfAFile(t *testing.T) {
	b := testbed.New(t)
	noon := format.InstantCell(calendar.At(time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)))
	rows := &load.Rows{Columns: []string{"ssoid", "ts", "name", "id", "week", "unused"}}
	rows.Add(text("ann"), noon, text("read"), text("a"), text("2026-W09"))
	rows.Add(text("bob"), noon, text("read"), text("a"))
	rows.Add(text("cat"), noon)

	in := load.Input{Name: "code", ReadOptions: load.ReadOptions{Table: "events"}}
	result := commit(t, b, in, func(l *load.Load) error { return l.ReadRows(t.Context(), rows) })

	if result.Rows != 2 || result.Rejected != 1 {
		t.Errorf("got %+v", result)
	}
	b.Expect("SELECT ssoid, hour(ts), week FROM events ORDER BY 1", "ann,12,2026-W09", "bob,12,")
	b.Expect("SELECT count(*) FROM (DESCRIBE events) WHERE column_name = 'unused'", "0")
	b.Expect("SELECT file, line, ssoid, reason FROM rejects", "code,3,cat,there is no name")
}

func TestARowWithMoreCellsThanColumnsIsAnError(t *testing.T) {
	b := testbed.New(t)
	in := load.Input{ReadOptions: load.ReadOptions{Table: "users"}}
	l, err := load.NewLoader(b.Warehouse, load.Options{}).Begin(t.Context(), in)
	b.Must(err)
	defer func() { b.Must(l.Close()) }()
	rows := &load.Rows{Columns: []string{"ssoid"}}
	rows.Add(text("ann"), text("Ann"))
	if err := l.ReadRows(t.Context(), rows); err == nil || !strings.Contains(err.Error(), "2 cells") {
		t.Errorf("got %v", err)
	}
}

func TestALiveEventThatComesAgainKeepsItsFirstArrival(t *testing.T) {
	b := testbed.New(t)
	in := load.Input{ReadOptions: load.ReadOptions{Table: "events"}, Live: true}
	now := calendar.At(b.Warehouse.Now())
	for i, name := range []string{"first", "second"} {
		rows := &load.Rows{Columns: []string{"ssoid", "ts", "name", "id"}}
		rows.Add(text("ann"), format.InstantCell(now-calendar.Micros(i)*calendar.Hour), text(name), text("a"))
		commit(t, b, in, func(l *load.Load) error { return l.ReadRows(t.Context(), rows) })
	}
	b.Expect("SELECT name FROM events", "second")
}

var walks = &change.Shape{Table: "walks", Columns: []warehouse.Column{
	{Name: "id", Type: warehouse.Int},
	{Name: "ssoid", Type: warehouse.Text},
	{Name: "day", Type: warehouse.Date},
	{Name: "steps", Type: warehouse.Int},
}}

// applyToWalks commits changes to a declared table whose rows go into daily.
func applyToWalks(t *testing.T, b *testbed.Bed, apply func(*load.Applier) error) {
	t.Helper()
	settings := config.Table{Key: []string{"id"}, Date: "day", Into: "daily"}
	options := load.ReadOptions{Declared: config.Named[config.Table]{{Name: "walks", Value: settings}}}
	commit(t, b, load.Input{ReadOptions: options}, func(l *load.Load) error {
		return apply(l.Applier(t.Context(), false))
	})
}

func upsertWalk(day string, steps change.Value) func(*load.Applier) error {
	after := []change.Value{change.Int(1), change.Text("ann"), change.Text(day), steps}
	return func(a *load.Applier) error { return a.Apply(change.Row{Shape: walks, After: after}) }
}

func TestChangesReachTheBuiltInTable(t *testing.T) {
	b := testbed.New(t)
	applyToWalks(t, b, upsertWalk("2026-03-01", change.Int(500)))
	b.Expect("SELECT ssoid, day, steps FROM daily", "ann,2026-03-01,500")

	// The row moves to another day, and the log leaves out its steps.
	applyToWalks(t, b, upsertWalk("2026-03-02", change.Value{Kind: change.Unchanged}))
	b.Expect("SELECT day, steps FROM walks", "2026-03-02,500")
	b.Expect("SELECT ssoid, day, steps FROM daily", "ann,2026-03-02,500")

	applyToWalks(t, b, func(a *load.Applier) error {
		return a.RequestResync(change.ResyncRequest{Table: "walks", Truncates: true})
	})
	b.Expect("SELECT (FROM walks SELECT count(*)), (FROM daily SELECT count(*))", "0,0")
}

func TestATruncateEmptiesItsDatesWhateverTheColumnsAreCalled(t *testing.T) {
	b := testbed.New(t)
	extra := warehouse.Column{Name: "is_newer", Type: warehouse.Int}
	shape := &change.Shape{Table: "walks", Columns: append(slices.Clone(walks.Columns), extra)}
	row := []change.Value{change.Int(1), change.Text("ann"), change.Text("2026-03-01"), change.Int(500), change.Int(1)}
	applyToWalks(t, b, func(a *load.Applier) error { return a.Apply(change.Row{Shape: shape, After: row}) })
	applyToWalks(t, b, func(a *load.Applier) error {
		return a.RequestResync(change.ResyncRequest{Table: "walks", Truncates: true})
	})
	emptied, err := tables.Emptied(t.Context(), b.Warehouse, "walks")
	b.Must(err)
	if len(emptied) != 1 || emptied[0].String() != "2026-03-01" {
		t.Errorf("the emptied dates are %v", emptied)
	}
}
