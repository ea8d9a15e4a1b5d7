package declared

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"healthctl/etl/cdc/change"
	"healthctl/internal/calendar"
	"healthctl/internal/engine"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// regionsOf divides the rows of some files into regions that one query can hold.
// Each region is a range of shard keys on one day, or on all days if the rows are few.
func (w *Writer) regionsOf(
	ctx context.Context, s *warehouse.Snapshot, files []warehouse.File,
) ([]warehouse.Region, error) {
	if len(files) == 0 {
		return nil, nil
	}
	t := w.Table()
	maxRows := w.tx.Warehouse.ShardRows()
	spans := []warehouse.Span{warehouse.TimeOf(files)}
	if t.Time != "" && warehouse.CountRows(s.Part(t, spans[0]).Files) > maxRows {
		days, err := s.CountByDay(ctx, t, files, 0)
		if err != nil {
			return nil, err
		}
		spans = nil
		for _, day := range slices.Sorted(maps.Keys(days)) {
			spans = append(spans, warehouse.SpanOfDay(day))
		}
	}
	var regions []warehouse.Region
	for _, span := range spans {
		shards, err := s.Shards(maxRows, s.Part(t, span))
		if err != nil {
			return nil, err
		}
		for _, shard := range shards {
			regions = append(regions, shard.During(span))
		}
	}
	return regions, nil
}

// Scope is some of a table's rows: those on some days, or those in a range. The zero Scope is all of them.
type Scope struct {
	Days  *warehouse.Days
	Range *change.Range
}

// condition returns the SQL that is true of the rows in the scope's range.
func (s Scope) condition() string {
	condition := "true"
	add := func(operator, bound string) {
		if c := s.Range.Column; bound != "" {
			condition += fmt.Sprintf(" AND %s %s CAST(%s AS %s)",
				engine.Name(c.Name), operator, engine.Text(bound), c.Type)
		}
	}
	if s.Range != nil {
		add(">", s.Range.After)
		add("<=", s.Range.UpTo)
	}
	return condition
}

// DividingColumn returns a column whose ranges both the database and the warehouse can read quickly.
func (w *Writer) DividingColumn(schema *change.Schema) (warehouse.Column, bool) {
	for _, name := range w.Spelled(w.Key[0], w.Date) {
		i := indexOf(schema.Columns, name)
		if i < 0 || !slices.Contains(schema.Indexed, name) || indexOf(w.typed, name) >= 0 {
			continue
		}
		switch c := schema.Columns[i]; c.Type {
		case warehouse.Int, warehouse.Date, warehouse.Timestamp, warehouse.Instant:
			return c, true
		}
	}
	return warehouse.Column{}, false
}

// boundsOf returns a region that holds all the rows in a scope.
func (w *Writer) boundsOf(scope Scope) (bounds warehouse.Region) {
	if scope.Days != nil && w.Date != "" {
		return bounds.During(warehouse.SpanOf(*scope.Days))
	}
	if scope.Range == nil {
		return bounds
	}
	if w.rows == nil {
		w.open()
	}
	first, last := change.Text(scope.Range.After), change.Text(scope.Range.UpTo)
	switch column := w.Index(scope.Range.Column.Name); {
	case column == w.dateAt && scope.Range.Column.Type != warehouse.Int:
		days := warehouse.Days{First: firstDay, Last: lastDay}
		if day := w.DayOf(&first); day != tables.Undated {
			days.First = day
		}
		if day := w.DayOf(&last); day != tables.Undated {
			days.Last = day
		}
		return bounds.During(warehouse.SpanOf(days))
	case column == w.bucketAt && scope.Range.Column.Type == warehouse.Int:
		if first.Text != "" {
			bounds.From = w.bucketOf(&first)
		}
		if last.Text != "" {
			bounds.Before = w.bucketOf(&last) + "\x01"
		}
	}
	return bounds
}

// These are 1 January of the year 1, and 31 December 9999.
const (
	firstDay calendar.Day = -719_162
	lastDay  calendar.Day = 2_932_896
)

// regionsWithin is regionsOf for the rows in a scope.
func (w *Writer) regionsWithin(ctx context.Context, s *warehouse.Snapshot, scope Scope) ([]warehouse.Region, error) {
	bounds := w.boundsOf(scope)
	all, err := w.regionsOf(ctx, s, s.Files(w.Table(), bounds))
	if err != nil {
		return nil, err
	}
	var regions []warehouse.Region
	for _, r := range all {
		if shared, overlaps := intersect(r, bounds); overlaps {
			regions = append(regions, shared)
		}
	}
	return regions, nil
}

// intersect returns the part of a region that lies within some bounds, and reports whether there is one.
func intersect(r, bounds warehouse.Region) (warehouse.Region, bool) {
	r.From = max(r.From, bounds.From)
	if r.Before == "" || bounds.Before != "" && bounds.Before < r.Before {
		r.Before = bounds.Before
	}
	if r.Before != "" && r.From >= r.Before {
		return r, false
	}
	if bounds.Time == nil {
		return r, true
	}
	shared := warehouse.Span{First: max(r.Time.First, bounds.Time.First), Last: min(r.Time.Last, bounds.Time.Last)}
	return r.During(shared), r.Time.Meets(*bounds.Time)
}

// stagedShards returns the ranges of shard keys in which this load has rows. They cover all days.
func (w *Writer) stagedShards(preview *warehouse.Snapshot) ([]warehouse.Region, error) {
	t := w.Table()
	staged := preview.Changed(t, warehouse.Region{}, w.tx.Position.Commit)
	if len(staged) == 0 {
		return nil, nil
	}
	keys := staged[0].ShardKeys
	for _, f := range staged {
		keys = keys.Hull(f.ShardKeys)
	}
	shards, err := preview.Shards(w.tx.Warehouse.ShardRows(), warehouse.Part{Table: t, Files: staged})
	if err != nil {
		return nil, err
	}
	shards[0].From = keys.First
	shards[len(shards)-1].Before = keys.Last + "\x01"
	return shards, nil
}

// insertEach adds the result of a query for each region to the table.
func (w *Writer) insertEach(
	ctx context.Context, regions []warehouse.Region, query func(warehouse.Region) string,
) error {
	t := w.Table()
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(w.tx.Warehouse.Workers())
	for _, r := range regions {
		group.Go(func() error { return w.tx.Insert(ctx, t, query(r)+" ORDER BY "+tables.Bucket) })
	}
	return group.Wait()
}
