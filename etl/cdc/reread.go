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
	"healthctl/internal/config"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// rereading is a comparison of a mirror with its database.
type rereading struct {
	table string
	// days is nil for the whole table.
	days *warehouse.Days
	// repairs has the mirror take the database's rows.
	repairs bool
	// archives has a date that turns out empty keep its summaries.
	archives bool
}

// Reread makes a table's mirror equal its database on some days, or on all if
// days is nil. A table without a database is left as it is.
// A date that turns out empty keeps its summaries, unless allowEmpty.
func (s *Sources) Reread(ctx context.Context, table string, days *warehouse.Days, allowEmpty bool) error {
	_, err := s.compareWithSource(ctx, rereading{table, days, true, !allowEmpty})
	return err
}

// Verify counts the rows in which a mirror differs from its database, and may repair them.
func (s *Sources) Verify(ctx context.Context, table string, days *warehouse.Days, repair bool) (map[calendar.Day]int64, error) {
	return s.compareWithSource(ctx, rereading{table: table, days: days, repairs: repair})
}

func (s *Sources) compareWithSource(ctx context.Context, r rereading) (map[calendar.Day]int64, error) {
	t, _ := s.Tables.Get(r.table)
	db, err := s.database(t.Source)
	if err != nil || db == nil {
		return nil, err
	}
	defer db.Close()
	return s.reread(ctx, db, r)
}

func (s *Sources) reread(ctx context.Context, db change.Database, r rereading) (differences map[calendar.Day]int64, err error) {
	settings, _ := s.Tables.Get(r.table)
	t := config.Entry[config.Table]{Name: r.table, Value: settings}
	schema, err := db.Describe(ctx, declared.RemoteName(t))
	if err != nil {
		return nil, err
	}
	// One load holds the database's rows and is never committed; the other takes what differs.
	var loads [2]*load.Applier
	var mirrors [2]*declared.Writer
	for i := range loads {
		if loads[i], err = s.begin(ctx, settings.Source); err != nil {
			return nil, err
		}
		defer func() { err = errors.Join(err, loads[i].Close()) }()
		if mirrors[i], err = describedMirror(loads[i], t, schema); err != nil {
			return nil, err
		}
	}
	read, l, m := loads[0], loads[1], mirrors[1]
	if err := readSource(ctx, db, read, mirrors[0].Selection(schema, r.days)); err != nil {
		return nil, err
	}
	m.BeforeCommit = func(ctx context.Context) (err error) {
		differences, err = m.InsertDifferences(ctx, mirrors[0], r.days)
		if r.archives {
			m.SetEmptied(slices.DeleteFunc(slices.Collect(maps.Keys(differences)), func(d calendar.Day) bool { return d == tables.Undated }))
		}
		return err
	}
	if r.repairs {
		if err := l.Commit(ctx); err != nil {
			return nil, err
		}
		return differences, s.Warehouse.Compact(ctx, l.Written()...)
	}
	if err := s.awaitSync(ctx, settings.Source); err != nil {
		return nil, err
	}
	if err := l.Tx().Refresh(ctx, m.Table()); err != nil {
		return nil, err
	}
	err = m.BeforeCommit(ctx)
	return differences, err
}

// describedMirror returns a table's mirror, which takes its columns from the schema if it has none yet.
func describedMirror(a *load.Applier, t config.Entry[config.Table], schema *change.Schema) (*declared.Writer, error) {
	m, err := a.Writer(schema.Table)
	if err != nil || len(m.Columns) > 0 {
		return m, err
	}
	key, err := keyOf(t, schema)
	if err == nil {
		_, err = m.Define(schema, key)
	}
	return m, err
}

func readSource(ctx context.Context, db change.Database, into *load.Applier, selection change.Selection) error {
	// What is read must be at least as new as all that the mirror had when the load began.
	if _, err := db.WaitUntilVisible(ctx); err != nil {
		return err
	}
	if _, err := db.Read(ctx, selection, func(values []change.Value) error {
		return into.Apply(change.Row{Shape: &selection.Schema.Shape, After: values, Certain: true})
	}); err != nil {
		return err
	}
	if result := into.Result; result.Rejected > 0 {
		return change.Refuse(fmt.Errorf("%d rows of %s cannot be stored, the first because %s", result.Rejected, selection.Schema.Table, result.FirstRejects[0].Reason))
	}
	return into.Flush()
}

// awaitSync gives a running sync the time to apply what the source has had so
// far, so that changes on their way are not taken for differences.
func (s *Sources) awaitSync(ctx context.Context, source string) error {
	const patience = 30 * time.Second
	for began := s.Warehouse.Now(); s.Warehouse.Now().Sub(began) < patience && ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
		running, err := s.Running(ctx)
		if err != nil {
			return err
		}
		var h health
		if err := s.Warehouse.State(ctx, healthState(source), &h); err != nil {
			return err
		}
		if h.Current.After(began) || !running {
			break
		}
	}
	return ctx.Err()
}
