package rollup

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"healthctl/internal/calendar"
	"healthctl/internal/config"
	"healthctl/internal/engine"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// Erase takes users out of every stored level, also of rollups and levels that the settings no longer have.
// purgeInputs must remove their rows from the declared tables; it is called once the dates that they touch are noted.
// If Erase is cut short, another call finishes it. The sinks are left to FinishErasures.
func (r *Rollups) Erase(ctx context.Context, ssoids []string, purgeInputs func() error) error {
	levels, err := r.storedLevels(ctx)
	if err != nil {
		return err
	}
	// A round that had read the users' rows must not commit after the purge.
	names := slices.Sorted(slices.Values(slices.AppendSeq(r.Rollups.Names(), maps.Keys(levels))))
	for _, name := range slices.Compact(names) {
		unlock, err := r.Warehouse.Lock(ctx, definition{name: name}.job())
		if err != nil {
			return err
		}
		defer unlock()
	}
	for _, e := range r.Rollups {
		if err := r.recordFormat1Levels(ctx, definition{e.Name, e.Value}); err != nil {
			return err
		}
	}
	if levels, err = r.storedLevels(ctx); err != nil {
		return err
	}
	var erasures []*erasure
	for name, stored := range levels {
		e := &erasure{r: r, name: name, levels: stored, ssoids: ssoids}
		if err := e.noteDates(ctx); err != nil {
			return fmt.Errorf("rollup %s: %w", name, err)
		}
		erasures = append(erasures, e)
	}
	if err := purgeInputs(); err != nil {
		return err
	}
	for _, e := range erasures {
		if err := e.finish(ctx); err != nil {
			return fmt.Errorf("rollup %s: %w", e.name, err)
		}
	}
	return nil
}

// erasure takes some users out of the stored levels of one rollup, whose lock is held.
type erasure struct {
	r      *Rollups
	name   string
	levels []storedLevel
	ssoids []string

	state state
	// inputs are the tables that the rollup has ever read.
	inputs []*tables.Declared
	// unsure holds the dates that were deleted, or computed while a table was being copied.
	unsure []calendar.Day
}

func (e *erasure) job() string { return definition{name: e.name}.job() }

// noteDates stores the dates whose summaries include the users. After the purge nothing could tell them.
func (e *erasure) noteDates(ctx context.Context) (err error) {
	if e.state, err = e.r.readState(ctx, definition{name: e.name}); err != nil {
		return err
	}
	declared, err := tables.AllDeclared(ctx, e.r.Warehouse)
	if err != nil {
		return err
	}
	s, err := e.r.Warehouse.Snapshot(ctx, tablesOf(declared)...)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	e.inputs = slices.DeleteFunc(declared, func(d *tables.Declared) bool { return s.Cursor(e.job(), d.Table()) == 0 })
	dates, err := e.datesOfUsers(ctx, s)
	if err != nil || len(dates) == 0 {
		return err
	}
	dates = slices.DeleteFunc(dates, func(day calendar.Day) bool { return !e.state.hasComputed(day) })
	e.state.Erasing = appendNew(e.state.Erasing, dates)
	return e.r.Warehouse.Note(ctx, e.job(), e.state)
}

func tablesOf(declared []*tables.Declared) []*warehouse.Table {
	stored := make([]*warehouse.Table, len(declared))
	for i, d := range declared {
		stored[i] = d.Table()
	}
	return stored
}

// finish recomputes the noted dates, and leaves the sinks a note of them.
func (e *erasure) finish(ctx context.Context) error {
	if !slices.ContainsFunc(e.inputs, hasUsers) && len(e.state.Erasing) == 0 {
		return nil
	}
	for _, level := range e.levels {
		if err := e.deleteNamingRows(ctx, level); err != nil {
			return err
		}
	}
	changed := slices.Clone(e.state.Erasing)
	for _, group := range groupByDefinition(e.levels) {
		stale, err := e.recomputeGroup(ctx, group)
		if err != nil {
			return err
		}
		changed = appendNew(changed, stale)
	}
	return e.commit(ctx, changed)
}

// levelGroup is levels that are computed together.
type levelGroup struct {
	// definition has no levels if it is not known.
	definition config.Rollup
	levels     []storedLevel
}

func groupByDefinition(levels []storedLevel) map[string]*levelGroup {
	groups := map[string]*levelGroup{}
	for _, level := range levels {
		d := level.definition
		key := digest(d.From, d.Join, d.Metrics)
		if groups[key] == nil {
			groups[key] = &levelGroup{definition: config.Rollup{From: d.From, Join: d.Join, Metrics: d.Metrics}}
		}
		g := groups[key]
		g.definition.Levels = append(g.definition.Levels, d.Levels...)
		g.levels = append(g.levels, level)
	}
	return groups
}

// recomputeGroup recomputes the users' dates. It also recomputes and returns the dates that were stale
// already, since their summaries may include rows of the users that have been deleted since.
func (e *erasure) recomputeGroup(ctx context.Context, g *levelGroup) (stale []calendar.Day, err error) {
	d := definition{e.name, g.definition}
	if len(d.Levels) == 0 {
		return nil, e.deleteSummaries(ctx, g, errors.New("its definition is not known"))
	}
	if err := e.recompute(ctx, d, e.state.Erasing); err != nil {
		return nil, e.deleteSummaries(ctx, g, err)
	}
	if stale, err = e.staleDates(ctx, d); err != nil {
		return nil, err
	}
	// A rollup that has stopped keeps its last results for dates that nothing ties to the users.
	if err := e.recompute(ctx, d, stale); err != nil {
		return stale, ctx.Err()
	}
	return stale, nil
}

// staleDates returns the computed dates that have changed since, but for the users' own.
func (e *erasure) staleDates(ctx context.Context, d definition) (dates []calendar.Day, err error) {
	v, err := e.r.view(ctx, d)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, v.tx.Close()) }()
	if v.waiting(false) {
		return nil, nil
	}
	// The definition may have only some of the rollup's levels, which does not make all dates stale.
	v.state.Signature, v.state.Recorded = v.signature(), true
	if err := v.collect(ctx); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(appendNew(v.state.Dirty, v.state.Backlog), func(day calendar.Day) bool {
		return !v.state.hasComputed(day) || slices.Contains(e.state.Erasing, day)
	}), nil
}

// recompute replaces dates in the levels of a definition, a round's worth at a time. It moves no cursor.
func (e *erasure) recompute(ctx context.Context, d definition, dates []calendar.Day) error {
	for len(dates) > 0 {
		v, err := e.r.view(ctx, d)
		if err != nil {
			return err
		}
		some := v.firstRound(dates)
		if v.waiting(false) {
			e.unsure = appendNew(e.unsure, some)
		}
		if err := errors.Join(v.replaceDates(ctx, some), v.tx.Close()); err != nil {
			return err
		}
		dates = dates[len(some):]
	}
	return nil
}

func (v *view) replaceDates(ctx context.Context, dates []calendar.Day) error {
	if err := v.fitLevels(ctx); err != nil {
		return err
	}
	dates, err := v.withoutEmptied(ctx, dates, false)
	if err != nil || len(dates) == 0 {
		return err
	}
	if err := v.compute(ctx, dates); err != nil {
		return err
	}
	return v.tx.Commit(ctx)
}

// deleteSummaries deletes the users' dates from levels that cannot be recomputed. It spares the levels
// that group by user, which have lost just the users' rows, and the emptied dates, which could never come back.
func (e *erasure) deleteSummaries(ctx context.Context, g *levelGroup, cause error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	dates := slices.Clone(e.state.Erasing)
	for _, input := range e.inputs {
		emptied, err := tables.Emptied(ctx, e.r.Warehouse, input.Name)
		if err != nil {
			return err
		}
		dates = slices.DeleteFunc(dates, func(day calendar.Day) bool { return slices.Contains(emptied, day) })
	}
	for _, level := range g.levels {
		if len(dates) == 0 || e.groupsByUser(level) {
			continue
		}
		condition := fmt.Sprintf("%s IN (%s)", engine.Name(level.Date), engine.List(dates, engine.Date))
		if _, err := e.r.Warehouse.Purge(ctx, level.Table(), warehouse.Purge{Condition: condition}); err != nil {
			return err
		}
		e.unsure = appendNew(e.unsure, dates)
		e.r.notify(fmt.Sprintf("%s loses its summaries of %s until `healthctl rollup` can compute them, because %v",
			level.Name, describeDates(dates), cause))
	}
	return nil
}

// commit ends the erasure in the warehouse, and makes it due in the sinks.
func (e *erasure) commit(ctx context.Context, changed []calendar.Day) (err error) {
	tx, err := e.r.Warehouse.Begin(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, tx.Close()) }()
	for _, day := range changed {
		e.state.Computed[day] = tx.Position.Commit
	}
	if err := e.noteForSinks(ctx, tx); err != nil {
		return err
	}
	e.state.Backlog = appendNew(e.state.Backlog, e.unsure)
	e.state.Erasing = nil
	tx.SetState(e.job(), e.state)
	return tx.Commit(ctx)
}
