package etl

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"golang.org/x/sync/errgroup"

	"healthctl/internal/calendar"
	"healthctl/internal/engine"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// settleMirror squares a declared table's new rows with the stored ones, which cannot change meanwhile.
func (l *loader) settleMirror(ctx context.Context, m *mirror) error {
	if err := l.mergeColumns(ctx, m); err != nil || len(m.Columns) == 0 {
		return err
	}
	if m.underLock != nil {
		if err := m.underLock(ctx); err != nil {
			return err
		}
	}
	if m.unsure && m.Moves() {
		if err := l.removeMoved(ctx, m); err != nil {
			return err
		}
	}
	emptied, err := tables.Emptied(ctx, l.w, m.Name)
	if err != nil {
		return err
	}
	if len(emptied)+len(m.emptied) > 0 {
		tables.SetEmptied(l.tx, m.Name, slices.DeleteFunc(append(emptied, m.emptied...), func(d calendar.Day) bool { return m.filled[d] }))
	}
	if m.into == nil {
		return nil
	}
	return l.feedBuiltIn(ctx, m)
}

// mergeColumns stores the table's columns, with any that another load has added meanwhile.
func (l *loader) mergeColumns(ctx context.Context, m *mirror) error {
	stored, err := tables.ReadDeclared(ctx, l.w, m.Name)
	if err != nil {
		return err
	}
	if m.described && !m.redefined {
		// Only sync may redefine such a table, and it may have done so since.
		if len(stored.Columns) > 0 {
			m.Declared = stored
		}
		return nil
	}
	for _, c := range stored.Columns {
		switch i := m.Index(c.Name); {
		case m.described:
		case i < 0:
			m.Columns = append(m.Columns, c)
		case !slices.Contains(stored.Untyped, c.Name):
			err = errors.Join(err, m.retype(i, m.known(i).Widen(c.Type)))
		}
	}
	m.Save(l.tx)
	return err
}

// regionsOf cuts the rows of some files into a day's worth of owners at a time, or all days if they are few.
func (l *loader) regionsOf(ctx context.Context, s *warehouse.Snapshot, t *warehouse.Table, files []warehouse.File) ([]warehouse.Region, error) {
	if len(files) == 0 {
		return nil, nil
	}
	spans := []warehouse.Span{warehouse.TimeOf(files)}
	if t.Time != "" && warehouse.CountRows(s.Part(t, spans[0]).Files) > l.w.ShardRows() {
		days, err := s.CountByDay(ctx, t, files, 0)
		if err != nil {
			return nil, err
		}
		spans = nil
		for _, d := range slices.Sorted(maps.Keys(days)) {
			spans = append(spans, warehouse.SpanOfDay(d))
		}
	}
	var regions []warehouse.Region
	for _, span := range spans {
		shards, err := s.Shards(l.w.ShardRows(), s.Part(t, span))
		if err != nil {
			return nil, err
		}
		for _, shard := range shards {
			regions = append(regions, shard.During(span))
		}
	}
	return regions, nil
}

// insertEach adds the result of a query for each region.
func (l *loader) insertEach(ctx context.Context, t *warehouse.Table, regions []warehouse.Region, query func(warehouse.Region) string) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(l.w.Workers())
	for _, r := range regions {
		group.Go(func() error { return l.tx.Insert(ctx, t, query(r)+" ORDER BY "+tables.Bucket) })
	}
	return group.Wait()
}

func deletionsOf(t *warehouse.Table, rows string) string {
	return fmt.Sprintf("SELECT %s, true AS _deleted FROM %s", engine.List(t.Key, engine.Name), rows)
}

const everyCommit warehouse.Commit = math.MaxInt64

// sweep deletes the rows that were last written up to a commit, and returns the dates that have no other.
func (l *loader) sweep(ctx context.Context, m *mirror, s *warehouse.Snapshot, upTo warehouse.Commit) (vacated []calendar.Day, err error) {
	t := m.Table()
	old := slices.DeleteFunc(s.Files(t, warehouse.Region{}), func(f warehouse.File) bool { return f.Commits.First > upTo })
	regions, err := l.regionsOf(ctx, s, t, old)
	if err != nil {
		return nil, err
	}
	if err := l.insertEach(ctx, t, regions, func(r warehouse.Region) string {
		return deletionsOf(t, fmt.Sprintf("(%s) WHERE NOT _deleted AND _commit <= %d", s.Changes(t, r, 0), upTo))
	}); err != nil || t.Time == "" {
		return nil, err
	}
	e, err := l.w.Engine()
	if err != nil {
		return nil, err
	}
	hasNewer := map[calendar.Day]bool{}
	for _, r := range regions {
		var day calendar.Day
		var newer bool
		query := fmt.Sprintf("SELECT %s - DATE '1970-01-01', max(_commit) > %d FROM (%s) WHERE NOT _deleted GROUP BY 1", tables.Filed, upTo, s.Changes(t, r, 0))
		if err := e.Each(ctx, query, []any{&day, &newer}, func() error {
			hasNewer[day] = hasNewer[day] || newer
			return nil
		}); err != nil {
			return nil, err
		}
	}
	maps.DeleteFunc(hasNewer, func(d calendar.Day, newer bool) bool { return newer || d == tables.Undated })
	return slices.Sorted(maps.Keys(hasNewer)), nil
}

// stagedShards returns the ranges of owners in which a load has rows of t, on all days.
func (l *loader) stagedShards(with *warehouse.Snapshot, t *warehouse.Table) ([]warehouse.Region, error) {
	staged := with.Changed(t, warehouse.Region{}, l.tx.Position.Commit)
	if len(staged) == 0 {
		return nil, nil
	}
	owners := staged[0].ShardKeys
	for _, f := range staged {
		owners = owners.Hull(f.ShardKeys)
	}
	shards, err := with.Shards(l.w.ShardRows(), warehouse.Part{Table: t, Files: staged})
	if err == nil {
		shards[0].From, shards[len(shards)-1].Before = owners.First, owners.Last+"\x01"
	}
	return shards, err
}

// removeMoved deletes the rows that a later one of the same key has replaced on another date.
func (l *loader) removeMoved(ctx context.Context, m *mirror) error {
	t, with := m.Table(), l.tx.Preview()
	shards, err := l.stagedShards(with, t)
	if err != nil {
		return err
	}
	same := ""
	for _, name := range m.Key {
		same += fmt.Sprintf("old.%[1]s = new.%[1]s AND ", engine.Name(name))
	}
	return l.insertEach(ctx, t, shards, func(r warehouse.Region) string {
		return deletionsOf(t, fmt.Sprintf(`(SELECT * FROM (%[1]s) old SEMI JOIN (SELECT * FROM (%[2]s) WHERE NOT _deleted OR %[4]s = %[6]s) new
			ON %[3]s old.%[4]s <> new.%[4]s AND (old._commit, old.%[5]s) < (new._commit, new.%[5]s) WHERE NOT old._deleted)`,
			with.Changes(t, r, 0), with.Changes(t, r, l.tx.Position.Commit), same, tables.Filed, tables.Order, engine.Date(tables.Undated)))
	})
}
