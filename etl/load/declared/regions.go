package declared

import (
	"context"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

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

// regionsWithin is regionsOf for the rows of some days, or of all days if days is nil.
func (w *Writer) regionsWithin(
	ctx context.Context, s *warehouse.Snapshot, days *warehouse.Days,
) ([]warehouse.Region, error) {
	t := w.Table()
	if days == nil || t.Time == "" {
		return w.regionsOf(ctx, s, s.Files(t, warehouse.Region{}))
	}
	wanted := warehouse.SpanOf(*days)
	all, err := w.regionsOf(ctx, s, s.Files(t, warehouse.Region{}.During(wanted)))
	if err != nil {
		return nil, err
	}
	var regions []warehouse.Region
	for _, r := range all {
		if r.Time.Meets(wanted) {
			shared := warehouse.Span{First: max(r.Time.First, wanted.First), Last: min(r.Time.Last, wanted.Last)}
			regions = append(regions, r.During(shared))
		}
	}
	return regions, nil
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
