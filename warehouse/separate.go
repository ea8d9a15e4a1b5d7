package warehouse

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"healthctl/internal/engine"
	"healthctl/internal/sqlite"
)

// separate looks for files that only seem to overlap older ones, as the files
// of two devices or two time zones do, and marks them as novel. Comparing keys
// costs a fraction of the rewrite that it saves.
func (w *Warehouse) separate(ctx context.Context, t *Table, choose func(*Table, []File) []File) (err error) {
	s, err := w.Snapshot(ctx, t)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	all := s.Files(t, Region{})
	// Files that are to be merged for their number gain nothing.
	suspects := filter(without(choose(t, all), crowded(all)), func(f File) bool { return len(t.Key) > 0 && !f.small() && !f.Deletions })
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(w.Workers())
	for i, f := range suspects {
		older := filter(all, func(g File) bool { return f.follows(g) && f.mayShareKeys(g) })
		group.Go(func() (err error) {
			suspects[i].Disjoint, err = s.novel(groupCtx, t, f, older)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	novel := filter(suspects, func(f File) bool { return f.Disjoint })
	if len(novel) == 0 {
		return nil
	}
	return w.catalog.Write(ctx, func(c *sqlite.Tx) error {
		return c.ExecEach("UPDATE files SET novel = true WHERE name = ?", len(novel), func(i int) sqlite.Args { return sqlite.Args{novel[i].Name} })
	})
}

// novel reports whether f has none of the older files' keys. Without any such files there is nothing to record.
func (s *Snapshot) novel(ctx context.Context, t *Table, f File, older []File) (bool, error) {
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
		if r.From = max(r.From, f.ShardKeys.First); !r.holds(f.ShardKeys, f.Time) {
			continue
		}
		shared, err := engine.Column[int](ctx, e, fmt.Sprintf("SELECT 1 FROM (%s) SEMI JOIN (%s) USING (%s) LIMIT 1",
			s.stored(t, filter(older, func(g File) bool { return r.holds(g.ShardKeys, g.Time) }), r), s.stored(t, []File{f}, r), t.keyList()))
		if err != nil || len(shared) > 0 {
			return false, err
		}
	}
	return true, nil
}
