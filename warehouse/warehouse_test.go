package warehouse

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"healthctl/internal/calendar"
	"healthctl/internal/engine"
)

func sample(partial bool) *Table {
	return &Table{
		Name: "sample", Key: []string{"owner", "day", "slot"}, ShardKey: "owner", Time: "day", PartialUpdate: partial,
		Columns: []Column{
			{Name: "owner", Type: Text, NotNull: true},
			{Name: "day", Type: Date, NotNull: true},
			{Name: "slot", Type: Int, NotNull: true},
			{Name: "a", Type: Int},
			{Name: "b", Type: Text},
		},
	}
}

type key struct {
	owner     string
	day, slot Value
}

type change struct {
	key
	values  [2]Value
	deleted bool
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func create(t *testing.T, dir string) *Warehouse {
	t.Helper()
	w, err := Create(t.Context(), Options{Dir: dir, Memory: 96 << 20, Clock: time.Now})
	must(t, err)
	t.Cleanup(func() { must(t, w.Close()) })
	return w
}

// stage writes changes in a transaction that is left to the caller.
func stage(t *testing.T, w *Warehouse, table *Table, changes ...change) *Tx {
	t.Helper()
	tx, err := w.Begin(t.Context(), table)
	must(t, err)
	writer := tx.Writer(table)
	for _, c := range changes {
		row, err := writer.Row(c.owner)
		must(t, err)
		copy(row[1:], []Value{c.day, c.slot, c.values[0], c.values[1]})
		if row[4].Present() {
			row[4] = writer.Text(4, fmt.Sprint(row[4]))
		}
		writer.Append(c.deleted)
	}
	must(t, writer.Close())
	return tx
}

func commit(t *testing.T, w *Warehouse, table *Table, changes ...change) {
	t.Helper()
	tx := stage(t, w, table, changes...)
	must(t, errors.Join(tx.Commit(t.Context()), tx.Close()))
}

func snapshot(t *testing.T, w *Warehouse, table *Table) *Snapshot {
	t.Helper()
	s, err := w.Snapshot(t.Context(), table)
	must(t, err)
	return s
}

func read(t *testing.T, w *Warehouse, query string) map[key][2]Value {
	t.Helper()
	e, err := w.Engine()
	must(t, err)
	rows := map[key][2]Value{}
	var k key
	var values [2]Value
	const columns = "owner, day - DATE '1970-01-01', slot, coalesce(a, %[1]d), coalesce(CAST(b AS BIGINT), %[1]d)"
	must(t, e.Each(t.Context(), fmt.Sprintf("SELECT "+columns+" FROM (%[2]s)", Null, query),
		[]any{&k.owner, &k.day, &k.slot, &values[0], &values[1]}, func() error {
			if _, twice := rows[k]; twice {
				return fmt.Errorf("%v is there twice", k)
			}
			rows[k] = values
			return nil
		}))
	return rows
}

func current(t *testing.T, w *Warehouse, table *Table) map[key][2]Value {
	t.Helper()
	s := snapshot(t, w, table)
	defer func() { must(t, s.Close()) }()
	return read(t, w, s.Rows(table, Region{}))
}

func parquetFiles(t *testing.T, w *Warehouse) int {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(w.dir, TablesDir, "*", "*"))
	must(t, err)
	return len(files)
}

// model is what a table should hold, worked out the slow way.
type model map[key][2]Value

func (m model) apply(c change, partial bool) {
	old, exists := m[c.key]
	for i, v := range c.values {
		if v == Null && partial && exists {
			c.values[i] = old[i]
		} else if v == Cleared {
			c.values[i] = Null
		}
	}
	m[c.key] = c.values
	if c.deleted {
		delete(m, c.key)
	}
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// randomChanges are few or many, in order or not, and on keys old or new.
func randomChanges(r *rand.Rand) []change {
	changes := make([]change, pick(r, 1, 3, 40, 40, 900, 900, 20_000, 90_000))
	owners := pick(r, 5, 3000)
	days := 1 + r.IntN(3)
	slots := pick(r, 0, 0, r.IntN(1000)) * 10
	deletions := pick(r, 0, 0, 0.2)
	value := func() Value { return pick(r, Null, Cleared, 0, Value(r.IntN(1000)), Value(r.IntN(1000))) }
	for i := range changes {
		k := key{fmt.Sprintf("u%04d", r.IntN(owners)), Value(20_000 + r.IntN(days)), Value(slots + r.IntN(10))}
		changes[i] = change{k, [2]Value{value(), value()}, r.Float64() < deletions}
	}
	if r.IntN(2) == 0 {
		slices.SortStableFunc(changes, func(a, b change) int { return strings.Compare(a.owner, b.owner) })
	}
	return changes
}

func TestTheLatestChangeWinsThroughAnyCompaction(t *testing.T) {
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			r := rand.New(rand.NewPCG(seed, 0))
			table := sample(seed%2 == 1)
			w := create(t, t.TempDir())
			want, unseen := model{}, map[key]bool{}
			for round := range 30 {
				changes := randomChanges(r)
				commit(t, w, table, changes...)
				for _, c := range changes {
					want.apply(c, table.PartialUpdate)
					unseen[c.key] = true
				}
				if r.IntN(12) == 0 {
					must(t, w.CompactAll(t.Context(), table))
				}
				must(t, w.Compact(t.Context(), table))
				if round%6 != 5 {
					continue
				}
				if got := current(t, w, table); !maps.Equal(got, want) {
					t.Fatalf("after round %d there are %d rows, which are not the %d wanted", round, len(got),
						len(want))
				}
				// A job that follows the table hears of every changed key, deleted ones too.
				tx := consume(t, w, Consumer{Name: "job", Inputs: []*Table{table}})
				heard := read(t, w, tx.Changes(table, Region{}, tx.Since(table)))
				if !maps.EqualFunc(heard, unseen, func([2]Value, bool) bool { return true }) {
					t.Fatalf("after round %d the job heard of %d keys, and %d changed", round, len(heard), len(unseen))
				}
				tx.Advance()
				must(t, errors.Join(tx.Commit(t.Context()), tx.Close()))
				clear(unseen)
			}
		})
	}
}

func one(owner string, a Value) change {
	return change{key: key{owner, 20_000, 0}, values: [2]Value{a, Null}}
}

func TestSmallCommitsLeaveFewFiles(t *testing.T) {
	table := sample(false)
	w := create(t, t.TempDir())
	for i := range 100 {
		commit(t, w, table, one(fmt.Sprint(i%7), Value(i)))
		must(t, w.Compact(t.Context(), table))
	}
	rows := current(t, w, table)
	files := parquetFiles(t, w)
	if len(rows) != 7 || rows[one("1", 0).key][0] != 99 || files > smallFileLimit {
		t.Errorf("%d files hold %v", files, rows)
	}
}

func TestFilesThatOnlySeemToOverlapAreNotRewritten(t *testing.T) {
	table := sample(false)
	w := create(t, t.TempDir())
	for slot := range Value(2) {
		var changes []change
		for i := range dayFileRows {
			changes = append(changes, change{key: key{fmt.Sprint(i), 20_000, slot}})
		}
		commit(t, w, table, changes...)
	}
	must(t, w.Compact(t.Context(), table))
	s := snapshot(t, w, table)
	if files := s.Files(table, Region{}); len(files) != 2 || !s.OnlyCurrentRows(table, Region{}) {
		t.Errorf("got %+v", files)
	}
	must(t, s.Close())
}

func TestAPatchThatSticksOutIsNotRewrittenAgainAndAgain(t *testing.T) {
	day := func(d calendar.Day) calendar.Micros { return d.Start() }
	files := []File{
		{Name: "base", Rows: 400_000, Time: Span{day(1), day(1)}, Commits: Range[Commit]{1, 1}},
		{Name: "patch", Rows: 25_000, Time: Span{day(1), day(8)}, Commits: Range[Commit]{2, 9}},
	}
	if chosen := dueForCompaction(sample(false), files); len(chosen) > 0 {
		t.Errorf("%v were chosen", chosen)
	}
}

func TestASnapshotKeepsItsFilesUntilItIsClosed(t *testing.T) {
	table := sample(false)
	w := create(t, t.TempDir())
	commit(t, w, table, one("ann", 1))
	s := snapshot(t, w, table)
	commit(t, w, table, one("ann", 2))
	must(t, w.CompactAll(t.Context(), table))
	want := map[key][2]Value{one("ann", 0).key: {1, Null}}
	if diff := cmp.Diff(want, read(t, w, s.Rows(table, Region{}))); diff != "" {
		t.Error(diff)
	}
	must(t, errors.Join(s.Close(), w.Clean(t.Context())))
	if files := parquetFiles(t, w); files != 1 || current(t, w, table)[one("ann", 0).key][0] != 2 {
		t.Errorf("%d files are left", files)
	}
}

func TestAnUncommittedTransactionLeavesNothing(t *testing.T) {
	table := sample(false)
	w := create(t, t.TempDir())
	must(t, stage(t, w, table, one("ann", 1)).Close())
	living := stage(t, w, table, one("bob", 1))
	dying := stage(t, w, table, one("cat", 1))
	must(t, dying.lease.Abandon()) // as the death of its process would
	must(t, w.Clean(t.Context()))
	files := parquetFiles(t, w)
	rows := current(t, w, table)
	if files != 1 || len(rows) != 0 {
		t.Errorf("%d files and %v are there", files, rows)
	}
	must(t, errors.Join(living.Commit(t.Context()), living.Close()))
	if leases, _ := os.ReadDir(filepath.Join(w.dir, leasesDir)); len(current(t, w, table)) != 1 || len(leases) != 2 {
		t.Errorf("besides the engine's own, %v are left", leases)
	}
}

func TestDeletionsStayUntilEveryCursorHasPassed(t *testing.T) {
	table := sample(false)
	w := create(t, t.TempDir())
	advance := func(job string) {
		catchUp(t, w, Consumer{Name: job, Inputs: []*Table{table}})
	}
	storedAfterCompaction := func() int64 {
		commit(t, w, table, one("bob", 1))
		must(t, w.CompactAll(t.Context(), table))
		s := snapshot(t, w, table)
		defer func() { must(t, s.Close()) }()
		return CountRows(s.Files(table, Region{}))
	}
	commit(t, w, table, one("ann", 1))
	advance("slow")
	commit(t, w, table, change{key: one("ann", 0).key, deleted: true})
	advance("quick")
	before := storedAfterCompaction()
	advance("slow")
	if after := storedAfterCompaction(); before != 2 || after != 1 {
		t.Errorf("%d rows were stored before the slow job passed, and %d after", before, after)
	}
}

func TestWritersAndReadersDoNotDisturbEachOther(t *testing.T) {
	table := sample(false)
	dir := t.TempDir()
	var writers sync.WaitGroup
	for writer := range 3 {
		writers.Go(func() {
			w := create(t, dir)
			for i := range 25 {
				owner := fmt.Sprint(writer, "-", i)
				commit(t, w, table, one(owner+"a", 1), one(owner+"b", 1))
				must(t, w.Compact(t.Context(), table))
				if rows := current(t, w, table); len(rows)%2 != 0 || rows[one(owner+"a", 0).key][0] != 1 {
					t.Errorf("a reader saw %d rows", len(rows))
				}
			}
		})
	}
	writers.Wait()
	if rows := current(t, create(t, dir), table); len(rows) != 150 {
		t.Errorf("%d rows are there", len(rows))
	}
}

func TestShardsCoverEveryOwnerOnce(t *testing.T) {
	table := sample(false)
	w := create(t, t.TempDir())
	changes := make([]change, 300_000)
	for i := range changes {
		changes[i].key = key{fmt.Sprintf("u%06d", i/3), Value(20_000 + i%3), 0}
	}
	commit(t, w, table, changes...)
	s := snapshot(t, w, table)
	defer func() { must(t, s.Close()) }()
	shards, err := s.Shards(70_000, s.Part(table, SpanOf(Days{20_000, calendar.Day(20_002)})))
	must(t, err)
	e, err := w.Engine()
	must(t, err)
	var total int
	for _, shard := range shards {
		rows, err := engine.Column[int](t.Context(), e, "SELECT count(*) FROM ("+s.Rows(table, shard)+")")
		must(t, err)
		if rows[0] > 150_000 {
			t.Errorf("shard %v has %d rows", shard, rows[0])
		}
		total += rows[0]
	}
	if total != len(changes) {
		t.Errorf("%d shards have %d rows", len(shards), total)
	}
}

func TestOpenRefusesWhatItCannotRead(t *testing.T) {
	dir := t.TempDir()
	if _, err := Open(t.Context(), Options{Dir: dir}); !errors.Is(err, ErrMissing) {
		t.Errorf("an empty folder gave %v", err)
	}
	w := create(t, dir)
	commit(t, w, sample(false), one("ann", 1))
	_, err := w.catalog.ExecContext(t.Context(), "PRAGMA user_version = 99")
	must(t, err)
	_, err = Open(t.Context(), Options{Dir: dir})
	if err == nil || !strings.Contains(err.Error(), "upgrade healthctl") {
		t.Errorf("a newer format gave %v", err)
	}
	must(t, os.Remove(filepath.Join(dir, CatalogFile)))
	if _, err := Create(t.Context(), Options{Dir: dir}); err == nil {
		t.Error("files without their catalog were taken for a new warehouse")
	}
}

func TestARunWhoseProcessDiedShowsAsKilled(t *testing.T) {
	w := create(t, t.TempDir())
	failure := errors.New("the disk is full")
	if err := w.Record(t.Context(), "job", func() (string, error) { return "", failure }); !errors.Is(err, failure) {
		t.Fatal(err)
	}
	_, err := w.catalog.ExecContext(t.Context(),
		"INSERT INTO runs (job, lease, began, outcome, detail) VALUES ('job', '1-gone', 0, 'running', '')")
	must(t, err)
	runs, err := w.Runs(t.Context(), 5)
	must(t, err)
	if len(runs) != 2 || runs[0].Outcome != Killed || runs[1].Outcome != Failed || runs[1].Detail != failure.Error() {
		t.Errorf("got %+v", runs)
	}
}
