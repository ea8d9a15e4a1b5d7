// Package erase removes people from the warehouse and the store, for good.
//
// It imports the warehouse and internal, and no other job.
package erase

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"healthctl/internal/calendar"
	"healthctl/internal/engine"
	"healthctl/internal/progress"
	"healthctl/internal/store"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// Eraser erases users. Its caller keeps the weekly job from running meanwhile,
// which also makes it the only one erasing.
type Eraser struct {
	Warehouse *warehouse.Warehouse
	Stores    []store.Store
	// Elsewhere, if set, removes the users from places that the warehouse does not know.
	Elsewhere func(ctx context.Context, ssoids []string) error
	// Derived, if set, removes the users from tables that are computed from the declared ones.
	// It must call purge, which removes them from those.
	Derived func(ctx context.Context, ssoids []string, purge func() error) error
	// UserColumns gives the column of users' ids for declared tables that are stored without one.
	UserColumns map[string]string
	Progress    *progress.Display
}

// Summary is the result of an erasure.
type Summary struct {
	Users int `json:"users"`
	// Rows counts the rows removed from the warehouse, and Reports the documents removed from stores.
	Rows    int64 `json:"rows"`
	Reports int64 `json:"reports"`
	// Generations are those that this erasure completed.
	Generations warehouse.Range[warehouse.Generation] `json:"-"`
}

// Erase removes the users, and finishes any earlier erasure that was cut short.
func (e Eraser) Erase(ctx context.Context, ssoids []string) (Summary, error) {
	if len(ssoids) > 0 {
		if err := e.begin(ctx, ssoids); err != nil {
			return Summary{}, err
		}
	}
	erasures, err := e.Warehouse.Erasures(ctx)
	if err != nil || len(erasures.Pending) == 0 {
		return Summary{}, err
	}
	summary := Summary{Users: len(erasures.Pending), Generations: *erasures.Unfinished}
	if err := e.finish(ctx, erasures.Pending, &summary); err != nil {
		return summary, fmt.Errorf("the erasure is recorded but not complete; run `healthctl users erase` again: %w", err)
	}
	return summary, nil
}

// begin records the ids while no load can commit, so that every row of theirs
// is either stored already or will be dropped.
func (e Eraser) begin(ctx context.Context, ssoids []string) (err error) {
	owned, err := e.personal(ctx)
	if err != nil {
		return err
	}
	unlock, err := e.Warehouse.LockTables(ctx, slices.Collect(maps.Keys(owned))...)
	if err != nil {
		return err
	}
	defer unlock()
	if err := e.saveUserColumns(ctx); err != nil {
		return err
	}
	now := calendar.At(e.Warehouse.Now())
	until := map[string]calendar.Micros{}
	for _, id := range ssoids {
		until[id] = now
	}
	s, err := e.Warehouse.Snapshot(ctx, tables.Raw...)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	// A stored row may be dated ahead of the clock, and a replay must not bring that back either.
	ahead := warehouse.Region{}.During(warehouse.Span{First: now, Last: now + 100*365*calendar.FullDay})
	for _, t := range tables.Raw {
		if t.Time == "" || len(s.Files(t, ahead)) == 0 {
			continue
		}
		db, err := e.Warehouse.Engine()
		if err != nil {
			return err
		}
		var id string
		var last calendar.Micros
		query := fmt.Sprintf("SELECT ssoid, max(epoch_us(%s)) FROM (%s) WHERE %s GROUP BY ssoid", t.Time, s.Changes(t, ahead, 0), among(tables.SSOID, ssoids))
		if err := db.Each(ctx, query, []any{&id, &last}, func() error {
			until[id] = max(until[id], last)
			return nil
		}); err != nil {
			return err
		}
	}
	return e.Warehouse.BeginErasure(ctx, until)
}

func among(column string, ssoids []string) string {
	return fmt.Sprintf("CAST(%s AS VARCHAR) IN (%s)", engine.Name(column), engine.List(ssoids, engine.Text))
}

// personal returns the tables that hold users' rows, each with the column of their ids.
func (e Eraser) personal(ctx context.Context) (map[*warehouse.Table]string, error) {
	owned := map[*warehouse.Table]string{}
	for _, t := range tables.All() {
		if t.Index(tables.SSOID) >= 0 {
			owned[t] = tables.SSOID
		}
	}
	declared, err := tables.AllDeclared(ctx, e.Warehouse)
	for _, d := range declared {
		if column := e.userColumn(d); column != "" {
			owned[d.Table()] = column
		}
	}
	return owned, err
}

func (e Eraser) finish(ctx context.Context, ssoids []string, summary *Summary) error {
	// Messages and reports go first, since they are what others can see.
	for _, s := range e.Stores {
		if err := errors.Join(store.ForgetBatches(ctx, s.Batches(), ssoids), store.Forget(ctx, s, ssoids)); err != nil {
			return err
		}
		reports, err := s.Erase(ctx, ssoids)
		if summary.Reports += reports; err != nil {
			return err
		}
	}
	if err := e.purgeTables(ctx, ssoids, summary); err != nil {
		return err
	}
	if e.Elsewhere != nil {
		if err := e.Elsewhere(ctx, ssoids); err != nil {
			return err
		}
	}
	return e.Warehouse.FinishErasure(ctx, ssoids)
}

func (e Eraser) purgeTables(ctx context.Context, ssoids []string, summary *Summary) error {
	owned, err := e.personal(ctx)
	if err != nil {
		return err
	}
	bar := e.Progress.Start("erasing", int64(len(owned)))
	defer bar.Finish()
	var declared []*warehouse.Table
	for t, column := range owned {
		if tables.Find(tables.All(), t.Name) == nil {
			declared = append(declared, t)
			continue
		}
		rows, err := e.Warehouse.Purge(ctx, t, rowsOf(t, column, ssoids))
		summary.Rows += rows
		if err != nil {
			return err
		}
		bar.Add(1)
	}
	purge := func() error {
		for _, t := range declared {
			rows, err := e.purgeDeclared(ctx, t, owned[t], ssoids)
			summary.Rows += rows
			if err != nil {
				return err
			}
			bar.Add(1)
		}
		return nil
	}
	if e.Derived == nil {
		return purge()
	}
	return e.Derived(ctx, ssoids, purge)
}

func rowsOf(t *warehouse.Table, column string, ssoids []string) warehouse.Purge {
	p := warehouse.Purge{Condition: among(column, ssoids), Suspect: func(f warehouse.File) bool {
		return t.ShardKey != column || slices.ContainsFunc(ssoids, func(id string) bool { return f.ShardKeys.First <= id && id <= f.ShardKeys.Last })
	}}
	if t == tables.Rejects {
		// A row that could not be split into cells may hold the id anywhere.
		for _, id := range ssoids {
			word := engine.Text(`(^|[\s,;|"':{\[])` + regexp.QuoteMeta(id) + `($|[\s,;|"'}\]])`)
			p.Condition += fmt.Sprintf(" OR ssoid IS NULL AND regexp_matches(text, %s)", word)
		}
	}
	return p
}
