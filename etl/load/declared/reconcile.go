package declared

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"healthctl/etl/cdc/change"
	"healthctl/internal/calendar"
	"healthctl/internal/engine"
	"healthctl/sql"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// Reconcile makes the flushed rows agree with the stored ones. The caller holds the table's lock until the commit.
func (w *Writer) Reconcile(ctx context.Context) error {
	if err := w.saveColumns(ctx); err != nil || len(w.Columns) == 0 {
		return err
	}
	if w.BeforeCommit != nil {
		if err := w.BeforeCommit(ctx); err != nil {
			return err
		}
	}
	if w.mayHaveMoved && w.Moves() {
		if err := w.deleteMoved(ctx); err != nil {
			return err
		}
	}
	return w.saveEmptied(ctx)
}

// SetEmptied names the dates that lose their rows in this load and keep their summaries.
// A date that gets a row in this load is left out.
func (w *Writer) SetEmptied(days []calendar.Day) { w.emptied = days }

func (w *Writer) saveEmptied(ctx context.Context) error {
	days, err := tables.Emptied(ctx, w.tx.Warehouse, w.Name)
	if err != nil {
		return err
	}
	days = append(days, w.emptied...)
	if len(days) > 0 {
		days = slices.DeleteFunc(days, func(d calendar.Day) bool { return w.daysWithRows[d] })
		tables.SetEmptied(w.tx.Tx, w.Name, days)
	}
	return nil
}

// deleteMoved deletes the rows that a later row with the same key has replaced on another date.
func (w *Writer) deleteMoved(ctx context.Context) error {
	t := w.Table()
	preview := w.tx.Preview()
	shards, err := w.stagedShards(preview)
	if err != nil {
		return err
	}
	var conditions []string
	for _, name := range w.Key {
		conditions = append(conditions, fmt.Sprintf("old.%[1]s = new.%[1]s", engine.Name(name)))
	}
	conditions = append(conditions,
		fmt.Sprintf("old.%[1]s <> new.%[1]s", tables.Filed),
		fmt.Sprintf("(old._commit, old.%[1]s) < (new._commit, new.%[1]s)", tables.Order))
	moved := "SELECT * FROM old SEMI JOIN new ON " + strings.Join(conditions, " AND ") + " WHERE NOT old._deleted"
	return w.insertEach(ctx, shards, func(r warehouse.Region) string {
		// A deletion without a date removes its key from every date.
		arrived := fmt.Sprintf("SELECT * FROM (%s) WHERE NOT _deleted OR %s = %s",
			preview.Changes(t, r, w.tx.Position.Commit), tables.Filed, engine.Date(tables.Undated))
		return sql.With([]sql.Step{
			{Name: "old", Query: preview.Changes(t, r, 0), Reread: true},
			{Name: "new", Query: arrived, Reread: true},
			{Name: "moved", Query: moved, Reread: true},
		}, deletionsOf(t, "moved"))
	})
}

// Truncate deletes every row of a shard, or of the whole table if shard is empty.
// That includes the rows of this load. The emptied dates keep their summaries.
func (w *Writer) Truncate(ctx context.Context, shard string) error {
	if len(w.Columns) == 0 || shard != "" && w.Index(change.ShardColumn) < 0 {
		return nil
	}
	if err := w.closeFiles(); err != nil {
		return err
	}
	unwanted := "true"
	if shard != "" {
		unwanted = change.ShardColumn + " = " + engine.Text(shard)
	}
	vacated, err := w.deleteWhere(ctx, w.tx.Preview(), math.MaxInt64, unwanted)
	for _, day := range vacated {
		delete(w.daysWithRows, day)
	}
	if shard == "" {
		clear(w.daysWithRows)
	}
	w.emptied = append(w.emptied, vacated...)
	return err
}

// DeleteUpTo deletes the stored rows that no commit after upTo has written. It returns the dates that have no other.
func (w *Writer) DeleteUpTo(ctx context.Context, upTo warehouse.Commit) (vacated []calendar.Day, err error) {
	return w.deleteWhere(ctx, w.tx.Snapshot, upTo, "true")
}

// deleteWhere is DeleteUpTo for the rows of a snapshot that meet a condition.
func (w *Writer) deleteWhere(
	ctx context.Context, s *warehouse.Snapshot, upTo warehouse.Commit, condition string,
) ([]calendar.Day, error) {
	unwanted := fmt.Sprintf("_commit <= %d AND %s", upTo, condition)
	t := w.Table()
	isNewer := func(f warehouse.File) bool { return f.Commits.First > upTo }
	regions, err := w.regionsOf(ctx, s, slices.DeleteFunc(s.Files(t, warehouse.Region{}), isNewer))
	if err != nil {
		return nil, err
	}
	err = w.insertEach(ctx, regions, func(r warehouse.Region) string {
		return deletionsOf(t, fmt.Sprintf("(%s) WHERE NOT _deleted AND %s", s.Changes(t, r, 0), unwanted))
	})
	if err != nil || t.Time == "" {
		return nil, err
	}
	return w.daysWithOnly(ctx, s, regions, unwanted)
}

// daysWithOnly returns the dates all of whose rows meet a condition.
func (w *Writer) daysWithOnly(
	ctx context.Context, s *warehouse.Snapshot, regions []warehouse.Region, condition string,
) ([]calendar.Day, error) {
	e, err := w.tx.Warehouse.Engine()
	if err != nil {
		return nil, err
	}
	hasNewer := map[calendar.Day]bool{}
	for _, r := range regions {
		versions := fmt.Sprintf("SELECT *, NOT (%s) AS __is_newer FROM (%s)", condition, s.Changes(w.Table(), r, 0))
		query := sql.With([]sql.Step{{Name: "versions", Query: versions, Reread: true}}, sql.Text("load/filed_days"))
		var day calendar.Day
		var newer bool
		err := e.Each(ctx, query, []any{&day, &newer}, func() error {
			hasNewer[day] = hasNewer[day] || newer
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	maps.DeleteFunc(hasNewer, func(d calendar.Day, newer bool) bool { return newer || d == tables.Undated })
	return slices.Sorted(maps.Keys(hasNewer)), nil
}

// deletionsOf returns a query for the deletions of the rows that a FROM clause gives.
func deletionsOf(t *warehouse.Table, from string) string {
	return fmt.Sprintf("SELECT %s, true AS _deleted FROM %s", engine.List(t.Key, engine.Name), from)
}
