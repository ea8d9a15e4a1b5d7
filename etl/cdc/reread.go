package cdc

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"healthctl/etl/cdc/change"
	"healthctl/etl/load"
	"healthctl/etl/load/declared"
	"healthctl/internal/calendar"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// comparison says how to compare a mirrored table with its database.
type comparison struct {
	table string
	// days is nil for the whole table.
	days *warehouse.Days
	// repair makes the mirror take the database's rows.
	repair bool
	// archive lets a date that turns out to be empty keep its summaries.
	archive bool
}

// Reread makes a table's mirror equal its database on some days, or on all if days is nil. A table without
// a database is left as it is. A date that turns out to be empty keeps its summaries, unless allowEmpty is set.
func (s *Sources) Reread(ctx context.Context, table string, days *warehouse.Days, allowEmpty bool) error {
	_, err := s.connectAndCompare(ctx, comparison{table: table, days: days, repair: true, archive: !allowEmpty})
	return err
}

// Verify counts, by day, the rows in which a mirror differs from its database. It may repair them.
func (s *Sources) Verify(
	ctx context.Context, table string, days *warehouse.Days, repair bool,
) (map[calendar.Day]int64, error) {
	return s.connectAndCompare(ctx, comparison{table: table, days: days, repair: repair})
}

func (s *Sources) connectAndCompare(ctx context.Context, c comparison) (map[calendar.Day]int64, error) {
	t, _ := s.Tables.Get(c.table)
	db, err := s.openDatabase(t.Source)
	if err != nil || db == nil {
		return nil, err
	}
	defer db.Close()
	return s.compare(ctx, db, c)
}

// compare uses two loads. The first holds the database's rows, and is never committed. The second takes what differs.
func (s *Sources) compare(
	ctx context.Context, db change.Database, c comparison,
) (differences map[calendar.Day]int64, err error) {
	settings, _ := s.Tables.Get(c.table)
	t := declaredTable{Name: c.table, Value: settings}
	schema, err := db.Describe(ctx, declared.RemoteName(t))
	if err != nil {
		return nil, err
	}
	fresh, freshWriter, err := s.beginTableLoad(ctx, t, schema)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, fresh.Close()) }()
	repairs, w, err := s.beginTableLoad(ctx, t, schema)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, repairs.Close()) }()
	if err := readSelection(ctx, db, freshWriter.Selection(schema, c.days), fresh); err != nil {
		return nil, err
	}
	if !c.repair {
		if err := s.waitForSync(ctx, settings.Source); err != nil {
			return nil, err
		}
		if err := repairs.Tx().Refresh(ctx, w.Table()); err != nil {
			return nil, err
		}
		return w.InsertDifferences(ctx, freshWriter, c.days)
	}
	w.BeforeCommit = func(ctx context.Context) (err error) {
		differences, err = w.InsertDifferences(ctx, freshWriter, c.days)
		if c.archive {
			changed := slices.Collect(maps.Keys(differences))
			w.SetEmptied(slices.DeleteFunc(changed, func(d calendar.Day) bool { return d == tables.Undated }))
		}
		return err
	}
	if err := repairs.Commit(ctx); err != nil {
		return nil, err
	}
	return differences, s.Warehouse.Compact(ctx, repairs.Written()...)
}

// beginTableLoad starts a load of one table, which takes its columns from the schema if it has none yet.
func (s *Sources) beginTableLoad(
	ctx context.Context, t declaredTable, schema *change.Schema,
) (*load.Applier, *declared.Writer, error) {
	l, err := s.beginLoad(ctx, t.Value.Source)
	if err != nil {
		return nil, nil, err
	}
	w, err := l.Writer(schema.Table)
	if err == nil && len(w.Columns) == 0 {
		err = define(w, t, schema)
	}
	if err != nil {
		return nil, nil, errors.Join(err, l.Close())
	}
	return l, w, nil
}

func define(w *declared.Writer, t declaredTable, schema *change.Schema) error {
	key, err := keyOf(t, schema)
	if err != nil {
		return err
	}
	_, err = w.Define(schema, key)
	return err
}

func readSelection(ctx context.Context, db change.Database, selection change.Selection, into *load.Applier) error {
	// What is read must be at least as new as all that the mirror had when the load began.
	if _, err := db.WaitUntilVisible(ctx); err != nil {
		return err
	}
	_, err := db.Read(ctx, selection, func(values []change.Value) error {
		return into.Apply(change.Row{Shape: &selection.Schema.Shape, After: values, Certain: true})
	})
	if err != nil {
		return err
	}
	if result := into.Result; result.Rejected > 0 {
		return change.Refuse(fmt.Errorf("%d rows of %s cannot be stored, the first because %s",
			result.Rejected, selection.Schema.Table, result.FirstRejects[0].Reason))
	}
	return into.Flush()
}

// waitForSync gives a running sync the time to apply what the source has had so far,
// so that changes which are still on their way do not count as differences.
func (s *Sources) waitForSync(ctx context.Context, source string) error {
	const (
		timeout = 30 * time.Second
		pause   = 100 * time.Millisecond
	)
	began := s.Warehouse.Now()
	for s.Warehouse.Now().Sub(began) < timeout && ctx.Err() == nil {
		running, err := s.Running(ctx)
		if err != nil {
			return err
		}
		var h health
		if err := s.Warehouse.State(ctx, healthKey(source), &h); err != nil {
			return err
		}
		if h.Current.After(began) || !running {
			break
		}
		time.Sleep(pause)
	}
	return ctx.Err()
}
