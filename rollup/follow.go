package rollup

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"healthctl/internal/calendar"
	"healthctl/warehouse"
)

// Follow recomputes dates as they change, until ctx ends. A date waits until it
// has been quiet for a while, but no longer than MaxWait.
func (r *Rollups) Follow(ctx context.Context, log *slog.Logger) {
	const tick, pause = 50 * time.Millisecond, 2 * time.Second
	watches := map[string]*watch{}
	var erasures watch
	for ctx.Err() == nil {
		r.followErasures(ctx, &erasures, log)
		busy := false
		for _, d := range r.chosen() {
			if watches[d.name] == nil {
				watches[d.name] = &watch{first: map[calendar.Day]time.Time{}, last: map[calendar.Day]time.Time{}, due: true}
			}
			w := watches[d.name]
			if time.Now().Before(w.resting) {
				continue
			}
			worked, err := r.step(ctx, d, w)
			if busy = busy || worked; err != nil && ctx.Err() == nil {
				if w.resting, w.due = time.Now().Add(pause), true; err.Error() != w.trouble {
					log.Warn(fmt.Sprintf("rollup %s: %v", d.name, err))
				}
				w.trouble = err.Error()
			}
		}
		if !busy {
			select {
			case <-ctx.Done():
			case <-time.After(tick):
			}
		}
	}
}

// followErasures finishes, every few seconds, the erasures that a sink still lacks.
func (r *Rollups) followErasures(ctx context.Context, w *watch, log *slog.Logger) {
	const pause = 3 * time.Second
	if time.Now().Before(w.resting) {
		return
	}
	trouble := ""
	if err := r.FinishErasures(ctx); err != nil && ctx.Err() == nil {
		trouble = err.Error()
	}
	if trouble != "" && trouble != w.trouble {
		log.Warn(trouble)
	}
	w.trouble, w.resting = trouble, time.Now().Add(pause)
}

// watch is when a rollup's dirty dates first and last changed.
type watch struct {
	// head is the warehouse's latest commit that has been looked at, and seen that of the rollup's table.
	head, seen  warehouse.Commit
	first, last map[calendar.Day]time.Time
	// due says that there is work besides the watched dates.
	due     bool
	resting time.Time
	trouble string
}

func (r *Rollups) step(ctx context.Context, d definition, w *watch) (worked bool, err error) {
	if err := r.observe(ctx, d, w); err != nil {
		return false, err
	}
	now := time.Now()
	ready := func(day calendar.Day) bool {
		_, watched := w.first[day]
		return !watched || now.Sub(w.last[day]) >= r.Quiet || now.Sub(w.first[day]) >= r.MaxWait
	}
	if !w.due && !slices.ContainsFunc(slices.Collect(maps.Keys(w.first)), ready) {
		return false, nil
	}
	result, err := r.round(ctx, d, request{ready: ready})
	if err != nil {
		return false, err
	}
	// A date that stays ready and was not taken is waiting its turn, or for a copy.
	for day := range w.first {
		if ready(day) {
			delete(w.first, day)
			delete(w.last, day)
		}
	}
	w.due = result.left > 0 && len(result.dates) > 0
	if err := r.deliver(ctx, d); err != nil {
		return false, err
	}
	w.trouble = ""
	return len(result.dates) > 0, nil
}

// observe notes the dates that have changed since it last looked.
func (r *Rollups) observe(ctx context.Context, d definition, w *watch) (err error) {
	head, err := r.Warehouse.Head(ctx)
	if err != nil || head == w.head {
		return err
	}
	v, err := r.view(ctx, d)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, v.tx.Close()) }()
	if w.head = head; v.waiting(false) {
		w.due = true
		return nil
	}
	t, since := v.inputs[0], max(w.seen, v.tx.Cursor(d.job(), v.inputs[0]))
	changed, err := v.tx.CountByDay(ctx, t, v.tx.Changed(t, warehouse.Region{}, since), since)
	if err != nil {
		return err
	}
	for day := range changed {
		if w.last[day] = time.Now(); w.first[day].IsZero() {
			w.first[day] = w.last[day]
		}
	}
	w.seen = v.tx.Position.Commit
	w.due = w.due || v.state.Signature != v.signature() || v.state.Columns != v.columns() || len(v.changedLookups()) > 0 || len(v.state.Backlog) > 0 ||
		slices.ContainsFunc(v.state.Dirty, func(day calendar.Day) bool { return w.first[day].IsZero() })
	return nil
}
