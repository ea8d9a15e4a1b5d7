package reports

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"healthctl/internal/calendar"
	"healthctl/internal/engine"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// expiry is raw rows that have outlived their table's retention.
type expiry struct {
	table *warehouse.Table
	// whole is the first day that stays whole, and kept the first whose rows
	// stay: a night or a workout may need rows of the days before it.
	whole, kept calendar.Day
	offsets     warehouse.Span
}

func (x expiry) mayHold(f warehouse.File) bool {
	return (f.Time.First + x.offsets.First).Day() < x.kept
}
func (x expiry) holds(f warehouse.File) bool { return (f.Time.First + x.offsets.Last).Day() < x.kept }

func foldOf(t *warehouse.Table) (stage, bool) {
	i := slices.IndexFunc(folds, func(st stage) bool { return st.sources[0] == t })
	if i < 0 {
		return stage{}, false
	}
	return folds[i], true
}

// dueExpiries returns the tables that have rows to remove.
func (r *run) dueExpiries(ctx context.Context) (due []expiry, err error) {
	for _, name := range slices.Sorted(maps.Keys(r.Retention)) {
		t := tables.Find(tables.Raw, name)
		whole, err := r.Warehouse.Expired(ctx, t)
		if err != nil {
			return nil, err
		}
		s, err := r.Warehouse.Snapshot(ctx, t)
		if err != nil {
			return nil, err
		}
		st, _ := foldOf(t)
		x := expiry{table: t, whole: max(whole, calendar.At(r.Warehouse.Now()).Day()-calendar.Day(r.Retention[name])), offsets: s.Offsets(t)}
		x.kept = x.whole - st.contextDays()
		files := s.Files(t, warehouse.Region{})
		if slices.ContainsFunc(files, x.holds) || x.whole > whole && slices.ContainsFunc(files, x.mayHold) {
			due = append(due, x)
		}
		if err := s.Close(); err != nil {
			return nil, err
		}
	}
	return due, nil
}

func (r *run) expire(ctx context.Context) error {
	due, err := r.dueExpiries(ctx)
	if err != nil {
		return err
	}
	for _, x := range due {
		if sealed, err := r.seal(ctx, x); err != nil {
			return err
		} else if !sealed {
			continue
		}
		purged, err := r.Warehouse.Purge(ctx, x.table, warehouse.Purge{Condition: tables.Day + " < " + engine.Date(x.kept), Suspect: x.mayHold})
		if err != nil {
			return fmt.Errorf("expire rows of %s: %w", x.table.Name, err)
		}
		r.summary.Expired += purged
	}
	return nil
}

// seal fixes the figures of the expiring days, unless rows for them have
// arrived since the run began: those must be folded first.
func (r *run) seal(ctx context.Context, x expiry) (sealed bool, err error) {
	unlock, err := r.Warehouse.LockTables(ctx, x.table)
	if err != nil {
		return false, err
	}
	defer unlock()
	tx, err := r.Warehouse.Begin(ctx, x.table)
	if err != nil {
		return false, err
	}
	defer func() { err = errors.Join(err, tx.Close()) }()
	if st, folded := foldOf(x.table); folded {
		expiring := warehouse.Region{}.During(st.reachIn(tx.Snapshot).needs(warehouse.Days{Last: x.whole - 1}))
		if len(tx.Changed(x.table, expiring, tx.Cursor(job, x.table))) > 0 {
			return false, nil
		}
	}
	tx.Expire(x.table, x.whole)
	return true, tx.Commit(ctx)
}
