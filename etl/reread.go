package etl

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"healthctl/etl/cdc/change"
	"healthctl/internal/calendar"
	"healthctl/internal/config"
	"healthctl/internal/engine"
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
	t, _ := s.Options.Declared.Get(r.table)
	db, err := s.database(t.Source)
	if err != nil || db == nil {
		return nil, err
	}
	defer db.Close()
	return s.reread(ctx, db, r)
}

func (s *Sources) reread(ctx context.Context, db change.Database, r rereading) (differences map[calendar.Day]int64, err error) {
	settings, _ := s.Options.Declared.Get(r.table)
	t := config.Entry[config.Table]{Name: r.table, Value: settings}
	schema, err := db.Describe(ctx, remoteName(t))
	if err != nil {
		return nil, err
	}
	// One load holds the database's rows and is never committed; the other takes what differs.
	var loads [2]*applier
	var mirrors [2]*mirror
	for i := range loads {
		if loads[i], err = s.begin(ctx, settings.Source); err != nil {
			return nil, err
		}
		defer func() { err = errors.Join(err, loads[i].l.close()) }()
		if mirrors[i], err = describedMirror(loads[i], t, schema); err != nil {
			return nil, err
		}
	}
	read, l, m := loads[0], loads[1].l, mirrors[1]
	if err := readSource(ctx, db, read, mirrors[0].selection(schema, r.days)); err != nil {
		return nil, err
	}
	m.underLock = func(ctx context.Context) (err error) {
		differences, err = l.insertDifferences(ctx, m, read.l.tx, r.days)
		m.unsure, m.filled = true, mirrors[0].filled
		if r.archives {
			m.emptied = slices.DeleteFunc(slices.Collect(maps.Keys(differences)), func(d calendar.Day) bool { return d == tables.Undated })
		}
		return err
	}
	if r.repairs {
		if err := l.commit(ctx); err != nil {
			return nil, err
		}
		return differences, s.Warehouse.Compact(ctx, l.written()...)
	}
	if err := s.awaitSync(ctx, settings.Source); err != nil {
		return nil, err
	}
	if err := l.tx.Refresh(ctx, m.Table()); err != nil {
		return nil, err
	}
	err = m.underLock(ctx)
	return differences, err
}

// describedMirror returns a table's mirror, which takes its columns from the schema if it has none yet.
func describedMirror(a *applier, t config.Entry[config.Table], schema *change.Schema) (*mirror, error) {
	m, err := a.mirror(schema.Table)
	if err != nil || len(m.Columns) > 0 {
		return m, err
	}
	key, err := keyOf(t, schema)
	if err == nil {
		_, err = m.define(schema, key)
	}
	return m, err
}

// selection returns what to ask a database for to have some days. Where the date is not a time to it, that is every row.
func (m *mirror) selection(schema *change.Schema, days *warehouse.Days) change.Selection {
	s := change.Selection{Schema: schema}
	described := tables.Declared{Columns: schema.Columns}
	if i := described.Index(m.Date); days != nil && i >= 0 {
		span := warehouse.SpanOf(*days)
		switch s.Date = schema.Columns[i].Name; schema.Columns[i].Type {
		case warehouse.Instant:
			s.Time = &warehouse.Span{First: m.zone.place(span.First, math.MinInt64).instant - calendar.Hour, Last: m.zone.place(span.Last, math.MaxInt64).instant + calendar.Hour}
		case warehouse.Date, warehouse.Timestamp:
			s.Time = &span
		}
	}
	return s
}

func readSource(ctx context.Context, db change.Database, into *applier, selection change.Selection) error {
	// What is read must be at least as new as all that the mirror had when the load began.
	if _, err := db.WaitUntilVisible(ctx); err != nil {
		return err
	}
	if _, err := db.Read(ctx, selection, func(values []change.Value) error {
		return into.Apply(change.Row{Shape: &selection.Schema.Shape, After: values, Certain: true})
	}); err != nil {
		return err
	}
	if result := into.l.result; result.Rejected > 0 {
		return change.Refuse(fmt.Errorf("%d rows of %s cannot be stored, the first because %s", result.Rejected, selection.Schema.Table, result.FirstRejects[0].Reason))
	}
	return into.l.closeWriters()
}

// insertDifferences adds the changes that make the stored rows equal those of
// another transaction. Keys that have changed since that began are left alone: the log is ahead of it there.
func (l *loader) insertDifferences(ctx context.Context, m *mirror, source *warehouse.Tx, days *warehouse.Days) (map[calendar.Day]int64, error) {
	t, fresh, since := m.Table(), source.Preview(), source.Position.Commit
	var within warehouse.Region
	if days != nil && t.Time != "" {
		within = within.During(warehouse.SpanOf(*days))
	}
	regions, err := l.regionsOf(ctx, fresh, t, fresh.Files(t, within))
	if err != nil {
		return nil, err
	}
	if within.Time != nil {
		regions = slices.DeleteFunc(regions, func(r warehouse.Region) bool { return !r.Time.Meets(*within.Time) })
		for i, r := range regions {
			regions[i] = r.During(warehouse.Span{First: max(r.Time.First, within.Time.First), Last: min(r.Time.Last, within.Time.Last)})
		}
	}
	key := engine.List(t.Key, engine.Name)
	columns := warehouse.Names(slices.DeleteFunc(slices.Clone(t.Columns), func(c warehouse.Column) bool { return c.Name == tables.Order }))
	if err := l.insertEach(ctx, t, regions, func(r warehouse.Region) string {
		return fmt.Sprintf(`WITH fresh AS (SELECT %[1]s FROM (%[2]s)), stored AS (SELECT %[1]s FROM (%[3]s))
			SELECT * FROM (SELECT *, false AS _deleted FROM (FROM fresh EXCEPT FROM stored) UNION ALL BY NAME %[4]s) ANTI JOIN (%[5]s) USING (%[6]s)`,
			columns, fresh.Changes(t, r, since), l.tx.Rows(t, r), deletionsOf(t, "stored ANTI JOIN fresh USING ("+key+")"), l.tx.Changes(t, r, since), key)
	}); err != nil {
		return nil, err
	}
	with := l.tx.Preview()
	staged := with.Changed(t, warehouse.Region{}, l.tx.Position.Commit)
	if t.Time == "" && len(staged) > 0 {
		return map[calendar.Day]int64{tables.Undated: warehouse.CountRows(staged)}, nil
	}
	return with.CountByDay(ctx, t, staged, 0)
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
