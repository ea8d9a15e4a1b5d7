package warehouse

import (
	"errors"
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"healthctl/internal/calendar"
)

func consume(t *testing.T, w *Warehouse, c Consumer) *ConsumerTx {
	t.Helper()
	tx, err := w.Consume(t.Context(), c)
	must(t, err)
	return tx
}

func catchUp(t *testing.T, w *Warehouse, c Consumer) {
	t.Helper()
	tx := consume(t, w, c)
	tx.Advance()
	must(t, errors.Join(tx.Commit(t.Context()), tx.Close()))
}

// backlog is what a consumer finds in its first input.
type backlog struct {
	Work, Outdated bool
	Rows           int64
	Purged         []Days
}

func expectBacklog(t *testing.T, w *Warehouse, c Consumer, want backlog) {
	t.Helper()
	tx := consume(t, w, c)
	pending := tx.Pending(c.Inputs[0])
	got := backlog{tx.HasWork(), tx.Outdated(), CountRows(pending.Files), pending.Purged}
	must(t, tx.Close())
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", c.Name, diff)
	}
}

func TestAConsumerSeesEachChangeUntilItCommits(t *testing.T) {
	table := sample(false)
	w := create(t, t.TempDir())
	c := Consumer{Name: "totals", Inputs: []*Table{table}, Version: "1"}
	commit(t, w, table, one("ann", 1), one("bob", 1))

	failed := consume(t, w, c)
	failed.Advance()
	must(t, failed.Close())
	expectBacklog(t, w, c, backlog{Work: true, Outdated: true, Rows: 2})

	tx := consume(t, w, c)
	commit(t, w, table, one("cat", 1)) // while the consumer works
	tx.Advance()
	must(t, errors.Join(tx.Commit(t.Context()), tx.Close()))
	expectBacklog(t, w, c, backlog{Work: true, Rows: 1})

	catchUp(t, w, c)
	expectBacklog(t, w, c, backlog{})
	c.Version = "2"
	expectBacklog(t, w, c, backlog{Work: true, Outdated: true})
}

func TestAConsumerDropsItsCursorOnAFormerInput(t *testing.T) {
	table := sample(false)
	other := sample(false)
	other.Name = "other"
	w := create(t, t.TempDir())
	commit(t, w, table, one("ann", 1))
	catchUp(t, w, Consumer{Name: "totals", Inputs: []*Table{table, other}})
	catchUp(t, w, Consumer{Name: "totals", Inputs: []*Table{other}})
	expectBacklog(t, w, Consumer{Name: "totals", Inputs: []*Table{table}}, backlog{Work: true, Rows: 1})
}

func TestOnlyUnwantedAndIdleConsumersAreDropped(t *testing.T) {
	table := sample(false)
	w := create(t, t.TempDir())
	commit(t, w, table, one("ann", 1))
	named := func(name string) Consumer { return Consumer{Name: name, Inputs: []*Table{table}, Version: "1"} }
	survivors := []string{"rollup kept", "rollup running", "weekly"}
	for _, name := range append(survivors, "rollup gone") {
		catchUp(t, w, named(name))
	}
	unlock, err := w.TryLock("rollup running")
	must(t, err)
	defer unlock()
	must(t, w.DropConsumers(t.Context(), "rollup ", []string{"rollup kept"}))
	for _, name := range survivors {
		expectBacklog(t, w, named(name), backlog{})
	}
	expectBacklog(t, w, named("rollup gone"), backlog{Work: true, Outdated: true, Rows: 1})
}

func checkpoint(t *testing.T, w *Warehouse) Checkpoint {
	t.Helper()
	s := snapshot(t, w, sample(false))
	must(t, s.Close())
	return s.Position
}

func TestResumeAcceptsOnlyThisWarehousesPast(t *testing.T) {
	table := sample(false)
	original := create(t, t.TempDir())
	empty := checkpoint(t, original)
	commit(t, original, table, one("ann", 1))
	beforeCopy := checkpoint(t, original)

	dir := t.TempDir()
	must(t, LayOut(dir))
	frozen, err := original.Freeze(t.Context(), dir, func() error { return nil })
	must(t, err)
	must(t, frozen.Close())
	commit(t, original, table, one("bob", 1))
	// The copy reaches the same commit number by another history.
	restored := create(t, dir)
	commit(t, restored, table, one("cat", 1))

	for _, c := range []struct {
		name string
		from Checkpoint
		want Commit
		err  error
	}{
		{"none", Checkpoint{}, 0, nil},
		{"before any commit", empty, 0, nil},
		{"before the copy", beforeCopy, 1, nil},
		{"the copy's own", checkpoint(t, restored), 2, nil},
		{"the original's, after the copy", checkpoint(t, original), 0, ErrCheckpointAhead},
		{"another warehouse's", checkpoint(t, create(t, t.TempDir())), 0, ErrForeignCheckpoint},
	} {
		got, err := restored.Resume(t.Context(), c.from)
		if got != c.want || !errors.Is(err, c.err) || Diverged(err) != (c.err != nil) {
			t.Errorf("%s: got %d, %v", c.name, got, err)
		}
	}
}

func on(owner string, day Value) change { return change{key: key{owner, day, 0}} }

func purge(t *testing.T, w *Warehouse, table *Table, p Purge, want int64) {
	t.Helper()
	purged, err := w.Purge(t.Context(), table, p)
	must(t, err)
	if purged != want {
		t.Errorf("%d rows were purged, not %d", purged, want)
	}
}

func TestAPurgeIsReportedWithItsDays(t *testing.T) {
	const undated = -1
	timeless := sample(false)
	timeless.Time = ""
	// Such as users: no time column, and an attribute with several spellings.
	users := sample(true)
	users.Time = ""
	users.Known = []KnownAttribute{{Name: "opt_out"}}
	for _, c := range []struct {
		name  string
		table *Table
		days  []Value
		want  []Days
	}{
		{"dated", sample(false), []Value{20_001, 20_004}, []Days{{20_001, 20_004}}},
		{"undated", sample(false), []Value{undated}, []Days{{undated, undated}}},
		{"both", sample(false), []Value{undated, 20_001}, []Days{{undated, undated}, {20_001, 20_001}}},
		{"no time column", timeless, []Value{20_001}, []Days{{}}},
		{"known attributes", users, []Value{20_001}, []Days{{}}},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := create(t, t.TempDir())
			changes := []change{on("bob", 20_000), on("bob", 20_009)}
			for _, day := range c.days {
				changes = append(changes, on("ann", day))
			}
			commit(t, w, c.table, changes...)
			consumer := Consumer{Name: "totals", Inputs: []*Table{c.table}}
			catchUp(t, w, consumer)
			purge(t, w, c.table, Purge{Condition: "owner = 'ann'"}, int64(len(c.days)))
			// Bob's rows are rewritten, and do not count as changed.
			expectBacklog(t, w, consumer, backlog{Work: true, Purged: c.want})
			if rows := current(t, w, c.table); len(rows) != 2 {
				t.Errorf("%v are left", rows)
			}
			catchUp(t, w, consumer)
			expectBacklog(t, w, consumer, backlog{})
		})
	}
}

func TestAPurgeThatKeepsOutputOrFindsNothingIsNotReported(t *testing.T) {
	table := sample(false)
	w := create(t, t.TempDir())
	c := Consumer{Name: "totals", Inputs: []*Table{table}}
	commit(t, w, table, one("ann", 1), one("bob", 1))
	catchUp(t, w, c)
	purge(t, w, table, Purge{Condition: "owner = 'ann'", KeepOutput: true}, 1)
	purge(t, w, table, Purge{Condition: "owner = 'nobody'"}, 0)
	expectBacklog(t, w, c, backlog{})
}

func TestOldPurgeRecordsAreMergedAndLoseNoDay(t *testing.T) {
	table := sample(false)
	w := create(t, t.TempDir())
	c := Consumer{Name: "totals", Inputs: []*Table{table}}
	var changes []change
	for i := range Value(maxPurgeRecords + 2) {
		changes = append(changes, on(fmt.Sprint(i), 20_000+i))
	}
	commit(t, w, table, changes...)
	catchUp(t, w, c)
	want := []Days{{20_000, 20_002}}
	for i, row := range changes {
		purge(t, w, table, Purge{Condition: "owner = '" + row.owner + "'"}, 1)
		if i > 2 {
			want = append(want, Days{calendar.Day(row.day), calendar.Day(row.day)})
		}
	}
	expectBacklog(t, w, c, backlog{Work: true, Purged: want})
}
