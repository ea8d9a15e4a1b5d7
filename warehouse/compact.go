package warehouse

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/bits"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"healthctl/internal/calendar"
	"healthctl/internal/engine"
	"healthctl/internal/sqlite"
	"healthctl/warehouse/columnar"
)

// chooser picks the files of a table that are to be merged.
type chooser func(*Table, []File) []File

// Compact merges the files of the tables that need it, and cleans up. Writers
// call it after they commit. A table that another process is compacting is skipped.
func (w *Warehouse) Compact(ctx context.Context, tables ...*Table) error {
	return w.compact(ctx, tables, dueForCompaction)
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

func (w *Warehouse) compact(ctx context.Context, tables []*Table, choose chooser) error {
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
		err = w.markDisjoint(ctx, t, choose)
		if err == nil {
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
func (w *Warehouse) merge(ctx context.Context, t *Table, choose chooser) (err error) {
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
	pinned, err := w.oldestPin(ctx)
	if err != nil {
		return err
	}
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(w.Workers())
	for _, r := range regions {
		group.Go(func() error { return tx.Insert(groupCtx, t, tx.merged(t, chosen, others, r, pinned)) })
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
		inSpan := filter(chosen, func(f File) bool { return f.Time.Meets(span) })
		shards, err := s.Shards(s.w.ShardRows(), Part{t, inSpan, &span})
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
			spans = append(spans, Span{First: day.Start()})
			packed = 0
		}
		spans[len(spans)-1].Last = day.End()
		packed += rows[day]
	}
	return spans, nil
}

// merged returns the query for one output file. A deletion is dropped once it
// hides nothing in other files, and every cursor has passed it. So must the oldest
// open snapshot, which is at pinned: its owner may yet ask what has changed since.
func (s *Snapshot) merged(t *Table, chosen, others []File, r Region, pinned Commit) string {
	inRegion := func(f File) bool { return r.holds(f.ShardKeys, f.Time) }
	chosen = filter(chosen, inRegion)
	passed := pinned
	for _, position := range s.cursors[t.Name] {
		passed = min(passed, position)
	}
	// A job's first run has no cursor yet, and must still learn of the
	// deletions that arrive while it works.
	if len(s.cursors[t.Name]) == 0 || t.KeepsDeletions || slices.ContainsFunc(others, inRegion) {
		passed = 0
	}
	latest := s.latest(t, chosen, r)
	query := fmt.Sprintf("SELECT * FROM (%s) WHERE NOT %s OR %s > %d", latest, DeletedColumn, CommitColumn, passed)
	order := filter([]string{t.ClusterBy, t.ShardKey, t.Time}, func(name string) bool { return name != "" })
	if len(order) > 0 {
		query += " ORDER BY " + engine.List(order, engine.Name)
	}
	return query
}

const (
	// A file with fewer than dayFileRows rows is small.
	dayFileRows = columnar.DayFileRows
	// smallFileLimit is how many small files a table may collect.
	smallFileLimit = 12
	// A day is rewritten when its patches reach one in patchShare of its rows,
	// or it has patchLimit of them.
	patchShare = 8
	patchLimit = 24
	// Files of one day and about one size are merged when stackLimit of them
	// cover the same shard key, or crowdLimit of them are below fullFileRows.
	stackLimit   = 8
	crowdLimit   = 64
	fullFileRows = 131_072
)

func (f File) small() bool { return f.Rows < dayFileRows }

// dueForCompaction chooses the files that slow reads enough to be worth rewriting.
// Every rule waits for a share of what it rewrites, so a row is rewritten only
// a few times however small the commits are.
func dueForCompaction(t *Table, files []File) []File {
	chosen := slices.Concat(withManyPatches(layer(t, files)), fragmented(files))
	if small := filter(files, File.small); len(small) >= smallFileLimit {
		chosen = append(chosen, small...)
	}
	return without(files, without(files, chosen))
}

// withManyPatches returns the overlapping files of the days on which patches have piled up.
func withManyPatches(l layers) []File {
	baseRows := map[calendar.Day]float64{}
	patchRows := map[calendar.Day]float64{}
	patches := map[calendar.Day]int{}
	for _, f := range l.patches {
		for d := f.Time.First.Day(); d <= f.Time.Last.Day() && !f.small(); d++ {
			patchRows[d] += f.RowsPerDay()
			patches[d]++
		}
	}
	for _, f := range l.base {
		for d := f.Time.First.Day(); d <= f.Time.Last.Day() && len(patches) > 0 && !f.small(); d++ {
			baseRows[d] += float64(f.Rows) // all of it would be rewritten
		}
	}
	return filter(slices.Concat(l.base, l.patches), func(f File) bool {
		for d := f.Time.First.Day(); d <= f.Time.Last.Day() && len(patches) > 0; d++ {
			if patches[d] >= patchLimit || baseRows[d] > 0 && patchRows[d]*patchShare >= baseRows[d] {
				return true
			}
		}
		return false
	})
}

// fragmented returns the files of days that are cut into too many. A read of some
// shard keys takes a row group from every file that covers them.
func fragmented(files []File) []File {
	type tier struct {
		day  calendar.Day
		size int // grows by one for every eightfold of rows
	}
	tiers := map[tier][]File{}
	for _, f := range files {
		if days := DaysOf(f.Time); !f.small() && days.First == days.Last {
			at := tier{days.First, bits.Len64(uint64(f.Rows/dayFileRows)*4) / 3}
			tiers[at] = append(tiers[at], f)
		}
	}
	var chosen []File
	for _, peers := range tiers {
		stacked := func(f File) bool {
			shardKey := Range[string]{f.ShardKeys.Last, f.ShardKeys.Last}
			covering := filter(peers, func(g File) bool { return g.ShardKeys.Meets(shardKey) })
			return f.ShardKeys.First != f.ShardKeys.Last && len(covering) >= stackLimit
		}
		tooMany := len(peers) >= crowdLimit && peers[0].Rows < fullFileRows
		if tooMany || len(peers) >= stackLimit && slices.ContainsFunc(peers, stacked) {
			chosen = append(chosen, peers...)
		}
	}
	return chosen
}

// markDisjoint looks for files that only seem to overlap older ones, as the files
// of two devices or two time zones do, and marks them as disjoint. Comparing keys
// costs a fraction of the rewrite that it saves.
func (w *Warehouse) markDisjoint(ctx context.Context, t *Table, choose chooser) (err error) {
	s, err := w.Snapshot(ctx, t)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	all := s.Files(t, Region{})
	// Files that are to be merged for their number gain nothing.
	suspects := filter(without(choose(t, all), fragmented(all)), func(f File) bool {
		return len(t.Key) > 0 && !f.small() && !f.Deletions
	})
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(w.Workers())
	for i, f := range suspects {
		older := filter(all, func(g File) bool { return f.follows(g) && f.mayShareKeys(g) })
		group.Go(func() (err error) {
			suspects[i].Disjoint, err = s.isDisjoint(groupCtx, t, f, older)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	disjoint := filter(suspects, func(f File) bool { return f.Disjoint })
	if len(disjoint) == 0 {
		return nil
	}
	return w.catalog.Write(ctx, func(c *sqlite.Tx) error {
		return c.ExecEach("UPDATE files SET novel = true WHERE name = ?", len(disjoint), nameOfEach(disjoint))
	})
}

// isDisjoint reports whether f has none of the older files' keys.
// It is false if there are no older files, since there is then nothing to record.
func (s *Snapshot) isDisjoint(ctx context.Context, t *Table, f File, older []File) (bool, error) {
	if len(older) == 0 {
		return false, nil
	}
	e, err := s.w.Engine()
	if err != nil {
		return false, err
	}
	shards, err := s.Shards(s.w.ShardRows(), Part{t, append(slices.Clone(older), f), &f.Time})
	if err != nil {
		return false, err
	}
	for _, shard := range shards {
		r := shard.During(f.Time)
		r.From = max(r.From, f.ShardKeys.First)
		if !r.holds(f.ShardKeys, f.Time) {
			continue
		}
		inRegion := filter(older, func(g File) bool { return r.holds(g.ShardKeys, g.Time) })
		query := fmt.Sprintf("SELECT 1 FROM (%s) SEMI JOIN (%s) USING (%s) LIMIT 1",
			s.stored(t, inRegion, r), s.stored(t, []File{f}, r), t.KeySQL())
		shared, err := engine.Column[int](ctx, e, query)
		if err != nil || len(shared) > 0 {
			return false, err
		}
	}
	return true, nil
}

// Clean deletes the retired files that no snapshot needs, and what dead processes left.
func (w *Warehouse) Clean(ctx context.Context) error { return w.clean(ctx, true) }

func (w *Warehouse) clean(ctx context.Context, keepPinned bool) error {
	// Retired files are listed before leases: a snapshot taken in between cannot include them.
	var retired []File
	var when []Commit
	if err := w.catalog.Read(ctx, func(c *sqlite.Tx) error {
		var f File
		var commit Commit
		return c.Each("SELECT name, table_name, retired FROM files WHERE retired IS NOT NULL ORDER BY retired", nil,
			[]any{&f.Name, &f.Table, &commit}, func() error {
				retired = append(retired, f)
				when = append(when, commit)
				return nil
			})
	}); err != nil {
		return err
	}
	oldest, err := w.oldestPin(ctx)
	if err != nil {
		return err
	}
	kept := slices.IndexFunc(when, func(c Commit) bool { return c > oldest })
	if kept >= 0 && keepPinned {
		retired = retired[:kept]
	}
	if len(retired) == 0 {
		return nil
	}
	for _, f := range retired {
		if err := removeFile(w.path(f)); err != nil {
			return err
		}
	}
	return w.catalog.Write(ctx, func(c *sqlite.Tx) error {
		return c.ExecEach("DELETE FROM files WHERE name = ?", len(retired), nameOfEach(retired))
	})
}

// oldestPin returns the oldest commit that a living process reads. It also removes what dead ones left.
func (w *Warehouse) oldestPin(ctx context.Context) (Commit, error) {
	oldest, err := w.leases.Sweep(func(isDead func(string) bool) error { return w.removeOrphans(ctx, isDead) })
	return Commit(oldest), err
}

// removeOrphans deletes the files of ended leases that are not in the catalog.
func (w *Warehouse) removeOrphans(ctx context.Context, ended func(lease string) bool) error {
	root := filepath.Join(w.dir, TablesDir)
	var suspects []string
	if err := filepath.WalkDir(root, func(path string, entry os.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			if lease, _, _ := strings.Cut(entry.Name(), "."); ended(lease) {
				suspects = append(suspects, path)
			}
		}
		return err
	}); err != nil {
		return err
	}
	return w.catalog.Read(ctx, func(c *sqlite.Tx) error {
		for _, path := range suspects {
			var listed bool
			name := filepath.Base(path)
			if err := c.Get("SELECT true FROM files WHERE name = ?", sqlite.Args{name}, &listed); err != nil {
				return err
			}
			if !listed {
				if err := removeFile(path); err != nil {
					return err
				}
			}
		}
		return nil
	})
}
