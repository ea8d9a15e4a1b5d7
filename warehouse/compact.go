package warehouse

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"golang.org/x/sync/errgroup"

	"healthctl/internal/engine"
)

// Compact merges the files of the tables that need it, and cleans up. Writers
// call it after they commit. A table that another process is compacting is passed over.
func (w *Warehouse) Compact(ctx context.Context, tables ...*Table) error {
	return w.compact(ctx, tables, neglected)
}

// CompactAll merges every file that is small or may share a key with another.
func (w *Warehouse) CompactAll(ctx context.Context, tables ...*Table) error {
	return w.compact(ctx, tables, func(t *Table, files []File) []File {
		l := layer(t, files)
		if chosen := slices.Concat(l.base, l.patches, filter(l.alone, File.small)); len(chosen) > 1 {
			return chosen
		}
		return nil
	})
}

func (w *Warehouse) compact(ctx context.Context, tables []*Table, choose func(*Table, []File) []File) error {
	s, err := w.Snapshot(ctx, tables...)
	if err != nil {
		return err
	}
	tables = filter(tables, func(t *Table) bool { return len(choose(t, s.Files(t, Region{}))) > 0 })
	if err := s.Close(); err != nil {
		return err
	}
	for _, t := range tables {
		unlock, err := w.TryLock(rewriteJob(t))
		if errors.Is(err, ErrBusy) {
			continue
		} else if err != nil {
			return err
		}
		if err = w.separate(ctx, t, choose); err == nil {
			err = w.merge(ctx, t, choose)
		}
		unlock()
		if err != nil {
			return fmt.Errorf("compact %s: %w", t.Name, err)
		}
	}
	return w.Clean(ctx)
}

// rewriteJob names the lock of whoever retires files of t.
func rewriteJob(t *Table) string { return "rewrite " + t.Name }

// merge replaces the chosen files with their winning rows.
func (w *Warehouse) merge(ctx context.Context, t *Table, choose func(*Table, []File) []File) (err error) {
	tx, err := w.Begin(ctx, t)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, tx.Close()) }()
	all := tx.Files(t, Region{})
	chosen := choose(t, all)
	if len(chosen) == 0 {
		return nil
	}
	if t.PartialUpdate {
		chosen = withInterleaved(chosen, all)
	}
	regions, err := tx.outputRegions(ctx, t, chosen)
	if err != nil {
		return err
	}
	others := without(all, chosen)
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(w.Workers())
	for _, r := range regions {
		group.Go(func() error { return tx.Insert(groupCtx, t, tx.merged(t, chosen, others, r)) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	tx.retired = chosen
	return tx.Commit(ctx)
}

// withInterleaved adds the files whose patches may lie between those of the
// chosen ones. A merged row takes its newest commit number, which would
// otherwise put its older columns above theirs.
func withInterleaved(chosen, all []File) []File {
	for {
		commits := chosen[0].Commits
		for _, f := range chosen {
			commits = commits.Hull(f.Commits)
		}
		more := filter(without(all, chosen), func(f File) bool {
			return f.Commits.Meets(commits) && slices.ContainsFunc(chosen, f.mayShareKeys)
		})
		if len(more) == 0 {
			return chosen
		}
		chosen = append(chosen, more...)
	}
}

func without(files, unwanted []File) []File {
	names := make(map[string]bool, len(unwanted))
	for _, f := range unwanted {
		names[f.Name] = true
	}
	return filter(files, func(f File) bool { return !names[f.Name] })
}

// outputRegions cuts the chosen files' rows into the regions that each become a file.
func (s *Snapshot) outputRegions(ctx context.Context, t *Table, chosen []File) ([]Region, error) {
	spans, err := s.outputSpans(ctx, t, chosen)
	if err != nil {
		return nil, err
	}
	var regions []Region
	for _, span := range spans {
		shards, err := s.Shards(s.w.ShardRows(), Part{t, filter(chosen, func(f File) bool { return f.Time.Meets(span) }), &span})
		if err != nil {
			return nil, err
		}
		for _, shard := range shards {
			regions = append(regions, shard.During(span))
		}
	}
	return regions, nil
}

// outputSpans gives each large day a span, and packs the small days between them.
func (s *Snapshot) outputSpans(ctx context.Context, t *Table, chosen []File) ([]Span, error) {
	if t.Time == "" || CountRows(chosen) < 2*dayFileRows {
		return []Span{TimeOf(chosen)}, nil
	}
	rows, err := s.CountByDay(ctx, t, chosen, 0)
	if err != nil {
		return nil, err
	}
	var spans []Span
	var packed int64
	for _, day := range slices.Sorted(maps.Keys(rows)) {
		if len(spans) == 0 || packed >= dayFileRows || rows[day] >= dayFileRows {
			spans, packed = append(spans, Span{First: day.Start()}), 0
		}
		spans[len(spans)-1].Last = day.End()
		packed += rows[day]
	}
	return spans, nil
}

// merged returns the query for one output file. A deletion is dropped once it
// hides nothing in other files and every cursor has passed it.
func (s *Snapshot) merged(t *Table, chosen, others []File, r Region) string {
	inRegion := func(f File) bool { return r.holds(f.ShardKeys, f.Time) }
	chosen = filter(chosen, inRegion)
	passed := Commit(math.MaxInt64)
	for _, position := range s.cursors[t.Name] {
		passed = min(passed, position)
	}
	// A job's first run has no cursor yet, and must still learn of the
	// deletions that arrive while it works.
	if len(s.cursors[t.Name]) == 0 || t.KeepsDeletions || slices.ContainsFunc(others, inRegion) {
		passed = 0
	}
	query := fmt.Sprintf("SELECT * FROM (%s) WHERE NOT %s OR %s > %d", s.latest(t, chosen, r), DeletedColumn, CommitColumn, passed)
	if order := filter([]string{t.ShardKey, t.Time}, func(name string) bool { return name != "" }); len(order) > 0 {
		query += " ORDER BY " + engine.List(order, engine.Name)
	}
	return query
}
