package builtin

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"

	"healthctl/internal/calendar"
	"healthctl/internal/engine"
	"healthctl/sql"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// deleteReplaced deletes the rows that new rows replace although their keys differ:
// a measurement at the same local time, or an event with the same id.
func (w *Writer) deleteReplaced(ctx context.Context) error {
	t := w.table
	preview := w.tx.Preview()
	since := w.tx.Position.Commit
	staged := preview.Changed(t, warehouse.Region{}, since)
	if len(staged) == 0 {
		return nil
	}
	// A replaced row is one of candidates, and lies at most maxDistance from the new row.
	candidates, maxDistance := preview, EventWindow
	shardRows := w.tx.Warehouse.ShardRows()
	if t != tables.Events {
		// Measurements have no id, and so take less memory.
		shardRows *= 2
		offsets := preview.Offsets(t)
		maxDistance = offsets.Last - offsets.First
		if !w.hasOffsets {
			// New rows that all lack an offset cannot replace each other under different keys.
			candidates = w.tx.Snapshot
		}
	}
	span := widen(warehouse.TimeOf(staged), maxDistance)
	if maxDistance == 0 || len(candidates.Part(t, span).Files) == 0 {
		return nil
	}
	shards, err := preview.Shards(shardRows, preview.Part(t, span))
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(w.tx.Warehouse.Workers())
	for _, shard := range shards {
		if len(preview.Changed(t, shard, since)) == 0 || len(candidates.Files(t, shard.During(span))) == 0 {
			continue
		}
		replaceable := withIsNew(candidates.Changes(t, shard.During(span), 0), since)
		query := replacedRowsQuery(t, preview.Changes(t, shard, since), replaceable)
		group.Go(func() error { return w.tx.Insert(ctx, t, query) })
	}
	return group.Wait()
}

// replacedRowsQuery returns a query for the deletions of those candidates that the arrived rows replace.
func replacedRowsQuery(t *warehouse.Table, arrived, candidates string) string {
	replaced := "load/replaced_events"
	if t != tables.Events {
		replaced = "load/replaced_measurements"
		arrived = withStartAndClock(t, arrived)
		candidates = withStartAndClock(t, candidates)
	}
	steps := []sql.Step{
		{Name: "new", Query: arrived},
		{Name: "candidates", Query: candidates, Reread: true},
		{Name: "old", Query: sql.Text("load/rows_of_new_users")},
		{Name: "replaced", Query: sql.Text(replaced)},
	}
	// If the load itself wrote a replaced row's key, a deletion of that key would remove the new row.
	return sql.With(steps, fmt.Sprintf(
		"SELECT %s FROM replaced ANTI JOIN new ON (%s) = (%s) AND new._commit > replaced._commit",
		deletionColumns(t), qualified("replaced", t.Key), qualified("new", t.Key)))
}

// withIsNew adds a column that is true of the load's own rows. Their commit numbers do not give their order:
// each file has its own number, and the files of different days are written in any order.
func withIsNew(rows string, since warehouse.Commit) string {
	return fmt.Sprintf("SELECT *, %s > %d AS _is_new FROM (%s)", warehouse.CommitColumn, since, rows)
}

// withStartAndClock adds two columns that have the same names for every table of measurements.
func withStartAndClock(t *warehouse.Table, rows string) string {
	const query = "SELECT *, %[1]s AS _start_instant, epoch_us(%[1]s) + %[2]s * %[3]d AS _start_clock FROM (%[4]s)"
	return fmt.Sprintf(query, t.Time, tables.OffsetOf(t.Time), calendar.Minute, rows)
}

// deletionColumns returns the select list that turns a stored row into its deletion.
func deletionColumns(t *warehouse.Table) string {
	return fmt.Sprintf("%s, day, %s, true AS _deleted",
		engine.List(t.Key, engine.Name), engine.List(t.Offsets, engine.Name))
}

func qualified(table string, columns []string) string {
	return engine.List(columns, func(column string) string { return table + "." + engine.Name(column) })
}

func widen(span warehouse.Span, by calendar.Micros) warehouse.Span {
	return warehouse.Span{First: span.First - by, Last: span.Last + by}
}
