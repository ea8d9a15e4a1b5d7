package warehouse

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"healthctl/internal/calendar"
	"healthctl/internal/engine"
)

// LockTables keeps others from committing loaded rows to the tables. Loads hold
// it while they commit, for the rules that compare new rows with stored ones.
func (w *Warehouse) LockTables(ctx context.Context, tables ...*Table) (Unlock, error) {
	names := make([]string, len(tables))
	for i, t := range tables {
		names[i] = t.Name
	}
	slices.Sort(names)
	var held []Unlock
	unlock := func() {
		for _, release := range held {
			release()
		}
	}
	for _, name := range slices.Compact(names) {
		release, err := w.Lock(ctx, "load "+name)
		if err != nil {
			unlock()
			return nil, err
		}
		held = append(held, release)
	}
	return unlock, nil
}

// Purge is rows that are to leave a table without trace. Unlike a deletion it
// is no change for jobs to follow.
type Purge struct {
	// Condition is SQL that is true of the unwanted rows.
	Condition string
	// Suspect reports whether a file may have any. If it is nil, every file may.
	Suspect func(File) bool
}

// Purge rewrites the files of t that have unwanted rows, and returns how many rows went.
func (w *Warehouse) Purge(ctx context.Context, t *Table, p Purge) (purged int64, err error) {
	unlock, err := w.Lock(ctx, rewriteJob(t))
	if err != nil {
		return 0, err
	}
	defer unlock()
	tx, err := w.Begin(ctx, t)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, tx.Close()) }()
	suspects := tx.Files(t, Region{})
	if p.Suspect != nil {
		suspects = filter(suspects, p.Suspect)
	}
	counts := make([]int64, len(suspects))
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(w.Workers())
	for i, f := range suspects {
		group.Go(func() (err error) {
			counts[i], err = tx.purgeFile(groupCtx, t, f, p.Condition)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return 0, err
	}
	for i, f := range suspects {
		if counts[i] > 0 {
			tx.retired, purged = append(tx.retired, f), purged+counts[i]
		}
	}
	if purged == 0 {
		return 0, nil
	}
	return purged, tx.Commit(ctx)
}

func (tx *Tx) purgeFile(ctx context.Context, t *Table, f File, condition string) (int64, error) {
	e, err := tx.w.Engine()
	if err != nil {
		return 0, err
	}
	rows := tx.stored(t, []File{f}, Region{})
	found, err := engine.Column[int64](ctx, e, fmt.Sprintf("SELECT count(*) FROM (%s) WHERE %s", rows, condition))
	if err != nil {
		return 0, err
	}
	if found[0] == 0 || found[0] == f.Rows {
		return found[0], nil
	}
	return found[0], tx.Insert(ctx, t, fmt.Sprintf("SELECT * FROM (%s) WHERE (%s) IS NOT TRUE", rows, condition))
}

func expiryState(t *Table) string { return "expired/" + t.Name }

// Expired returns the first day of t that is still whole. Earlier days have
// lost their rows to retention, or are about to.
func (w *Warehouse) Expired(ctx context.Context, t *Table) (calendar.Day, error) {
	var first calendar.Day
	err := w.State(ctx, expiryState(t), &first)
	return first, err
}

// Expire records with the commit that t's days before first are no longer whole.
func (tx *Tx) Expire(t *Table, first calendar.Day) { tx.SetState(expiryState(t), first) }
