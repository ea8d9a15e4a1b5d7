package reports

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"healthctl/internal/calendar"
	"healthctl/internal/store"
	"healthctl/warehouse"
)

// ErrForeignStore says that a store's reports did not come from this warehouse's history.
var ErrForeignStore = errors.New("pass --adopt to replace all its reports with this warehouse's, or check --data and --store")

// ledger is how far a store has been written. It is kept in the store itself,
// so that an empty or restored store gets what it lacks.
type ledger struct {
	Position warehouse.Checkpoint         `json:"position"`
	Weeks    map[calendar.Week]weekLedger `json:"weeks"`
}

type weekLedger struct {
	// Commit is the one up to which the week's changes are written.
	Commit   warehouse.Commit     `json:"commit"`
	Erasures warehouse.Generation `json:"erasures,omitempty"`
}

// destination is a store, as a run found it.
type destination struct {
	store  store.Store
	owner  string
	ledger ledger
	// started and published hold the weeks with any user's document, and with the population's.
	started, published map[calendar.Week]bool
}

func openDestination(ctx context.Context, w *warehouse.Warehouse, s store.Store, adopt bool) (*destination, error) {
	stored, foreign, err := s.Ledger(ctx)
	if err != nil {
		return nil, err
	}
	d := &destination{store: s, owner: stored.Owner, ledger: ledger{Weeks: map[calendar.Week]weekLedger{}}}
	if d.started, err = weekSet(ctx, s, store.UserWeeks); err != nil {
		return nil, err
	}
	if d.published, err = weekSet(ctx, s, store.FullWeeks); err != nil {
		return nil, err
	}
	objection, err := d.readLedger(ctx, w, stored, foreign)
	if err != nil || objection == "" {
		return d, err
	}
	if !adopt {
		return nil, fmt.Errorf("the store %s; %w", objection, ErrForeignStore)
	}
	clear(d.ledger.Weeks)
	return d, nil
}

// readLedger returns why this warehouse may not publish to the store, if it may not.
func (d *destination) readLedger(ctx context.Context, w *warehouse.Warehouse, stored store.Ledger, foreign bool) (objection string, err error) {
	switch {
	case foreign:
		return "has reports, but no record of where they came from", nil
	case stored.Owner == "":
		return "", nil
	case stored.Owner != w.ID():
		return "belongs to another warehouse", nil
	}
	if err := json.Unmarshal(stored.Progress, &d.ledger); err != nil {
		return "", fmt.Errorf("the store's ledger is damaged: %w", err)
	}
	if passed, err := w.Passed(ctx, d.ledger.Position); err != nil || passed {
		return "", err
	}
	return "is ahead of this warehouse, as after restoring an older copy of it", nil
}

func weekSet(ctx context.Context, s store.Store, c store.Collection) (map[calendar.Week]bool, error) {
	weeks, err := s.Weeks(ctx, c, "")
	set := map[calendar.Week]bool{}
	for _, week := range weeks {
		set[week] = true
	}
	return set, err
}

func (d *destination) save(ctx context.Context, at warehouse.Checkpoint) error {
	d.ledger.Position = at
	progress, err := json.Marshal(d.ledger)
	if err != nil {
		return err
	}
	if err := d.store.SaveLedger(ctx, d.owner, store.Ledger{Owner: at.Warehouse, Progress: progress}); err != nil {
		return fmt.Errorf("write the store's ledger: %w", err)
	}
	d.owner = at.Warehouse
	return nil
}

// written returns the commit up to which the store has a week; 0 if all of it must be compared.
func (r *run) written(week calendar.Week) warehouse.Commit {
	d := r.destination
	entry, w := d.ledger.Weeks[week], r.state.Weeks[week]
	// Whatever the ledger says, documents may have been dropped by hand.
	if r.options.Force || entry.Erasures != r.erasures || !w.Empty && (!d.started[week] || !d.published[week]) {
		return 0
	}
	return entry.Commit
}

// unpublished returns the weeks in which the store may differ from the warehouse.
func (r *run) unpublished() []calendar.Week {
	d := r.destination
	if d == nil {
		return nil
	}
	weeks := slices.Concat(slices.Collect(maps.Keys(r.state.Weeks)), slices.Collect(maps.Keys(d.started)), slices.Collect(maps.Keys(d.published)))
	slices.Sort(weeks)
	return slices.DeleteFunc(slices.Compact(weeks), func(week calendar.Week) bool {
		w, known := r.state.Weeks[week]
		stored := d.started[week] || d.published[week]
		due := week <= r.finished || stored || r.options.Week != nil
		return !r.wanted(week) || !due || !stored && w.Empty || known && r.written(week) > w.Changed
	})
}

// NoteErasure records that the store has been rid of the users of some
// generations, which spares the next run a search of every week for them.
func (w *Weekly) NoteErasure(ctx context.Context, done warehouse.Range[warehouse.Generation]) error {
	d, err := openDestination(ctx, w.Warehouse, w.Store, false)
	if errors.Is(err, ErrForeignStore) || err == nil && d.owner == "" {
		return nil
	} else if err != nil {
		return err
	}
	for week, entry := range d.ledger.Weeks {
		if entry.Erasures == done.First-1 {
			d.ledger.Weeks[week] = weekLedger{entry.Commit, done.Last}
		}
	}
	return d.save(ctx, d.ledger.Position)
}
