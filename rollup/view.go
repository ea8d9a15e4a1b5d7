package rollup

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"time"

	"healthctl/internal/calendar"
	"healthctl/internal/engine"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// state is what a rollup keeps in the warehouse, committed with its levels.
type state struct {
	// Signature stands for the definition that the levels follow, and Columns for the columns that it last fitted.
	Signature string `json:"signature"`
	Columns   string `json:"columns"`
	// Dirty holds changed dates, longest waiting first. Backlog holds those that
	// became stale all at once, and yields to them.
	Dirty   []calendar.Day `json:"dirty,omitempty"`
	Backlog []calendar.Day `json:"backlog,omitempty"`
	// Computed gives, for every date ever computed, the commit at which that last began.
	Computed map[calendar.Day]warehouse.Commit `json:"computed"`
	Success  time.Time                         `json:"success,omitzero"`
	Error    string                            `json:"error,omitempty"`
	// ErrorOf stands for the definition and the columns with which Error happened.
	ErrorOf string `json:"errorOf,omitempty"`
	// Recorded says that the levels have records. Format1Tables lists those that were stored before that.
	Recorded      bool     `json:"recorded,omitempty"`
	Format1Tables []string `json:"format1Tables,omitempty"`
	// Erasing holds the dates that an unfinished erasure has to recompute.
	Erasing []calendar.Day `json:"erasing,omitempty"`
}

func (r *Rollups) readState(ctx context.Context, d definition) (state, error) {
	s := state{Computed: map[calendar.Day]warehouse.Commit{}}
	err := r.Warehouse.State(ctx, d.job(), &s)
	if err == nil && s.isFormat1() && s.Format1Tables == nil {
		s.Format1Tables, err = r.format1Tables(ctx, d.name)
	}
	return s, err
}

// view is a rollup with its tables as they are at one commit.
type view struct {
	definition
	r     *Rollups
	tx    *warehouse.Tx
	state state
	// declared and inputs are the table that is summed up, and then its lookups.
	declared []*tables.Declared
	inputs   []*warehouse.Table
	levels   []*tables.Declared
}

func (r *Rollups) view(ctx context.Context, d definition) (*view, error) {
	names := append(d.inputs(), d.levelTables()...)
	stubs := make([]*warehouse.Table, len(names))
	for i, name := range names {
		stubs[i] = &warehouse.Table{Name: name}
	}
	// A table that is being copied at either side of the snapshot may be so within it.
	before, err := r.readDeclared(ctx, d.inputs())
	if err != nil {
		return nil, err
	}
	v := &view{definition: d, r: r}
	if v.state, err = r.readState(ctx, d); err != nil {
		return nil, err
	}
	if v.tx, err = r.Warehouse.Begin(ctx, stubs...); err != nil {
		return nil, err
	}
	all, err := r.readDeclared(ctx, names)
	if err != nil {
		return nil, errors.Join(err, v.tx.Close())
	}
	v.declared, v.levels = all[:len(before)], all[len(before):]
	for i, declared := range v.declared {
		declared.Copying = declared.Copying || before[i].Copying
		v.inputs = append(v.inputs, declared.Table())
	}
	if err := v.checkLevelRecords(ctx); err != nil {
		return nil, errors.Join(err, v.tx.Close())
	}
	return v, nil
}

func (r *Rollups) readDeclared(ctx context.Context, names []string) ([]*tables.Declared, error) {
	all := make([]*tables.Declared, len(names))
	for i, name := range names {
		var err error
		if all[i], err = tables.ReadDeclared(ctx, r.Warehouse, name); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// waiting reports whether a table is not there yet or, unless its dates have just been read, is being copied.
func (v *view) waiting(justRead bool) bool {
	return slices.ContainsFunc(v.declared, func(d *tables.Declared) bool { return len(d.Columns) == 0 || d.Copying && !justRead })
}

func digest(values ...any) string {
	text, _ := json.Marshal(values)
	return fmt.Sprintf("%d-%x", len(text), crc32.ChecksumIEEE(text))
}

// signature changes with anything that makes all dates dirty.
func (v *view) signature() string {
	return digest(v.From, v.Join, v.Metrics, v.Levels, v.declared[0].Key, v.declared[0].Date)
}

func (v *view) columns() string {
	var all [][]warehouse.Column
	var untyped [][]string
	for _, d := range v.declared {
		all, untyped = append(all, d.Columns), append(untyped, d.Untyped)
	}
	return digest(all, untyped)
}

// changedLookups returns the positions, among the inputs, of the lookups that have changed.
func (v *view) changedLookups() (changed []int) {
	for i, t := range v.inputs {
		if i > 0 && len(v.tx.Changed(t, warehouse.Region{}, v.tx.Cursor(v.job(), t))) > 0 {
			changed = append(changed, i)
		}
	}
	return changed
}

func (v *view) datesSince(ctx context.Context, since warehouse.Commit) ([]calendar.Day, error) {
	counts, err := v.tx.CountByDay(ctx, v.inputs[0], v.tx.Changed(v.inputs[0], warehouse.Region{}, since), since)
	return slices.Sorted(maps.Keys(counts)), err
}

// collect adds to the state the dates that changes above the cursors have made stale.
func (v *view) collect(ctx context.Context) error {
	stale := v.datesOfLookups
	missed, err := v.missedErasures(ctx)
	if err != nil {
		return err
	}
	if !v.computed() || missed {
		stale = func(ctx context.Context) ([]calendar.Day, error) {
			dates, err := v.datesSince(ctx, 0)
			return append(dates, slices.Collect(maps.Keys(v.state.Computed))...), err
		}
	} else {
		changed, err := v.datesSince(ctx, v.tx.Cursor(v.job(), v.inputs[0]))
		if err != nil {
			return err
		}
		v.state.Dirty = appendNew(v.state.Dirty, changed)
	}
	backlog, err := stale(ctx)
	// The latest dates matter most to a dashboard.
	slices.Sort(backlog)
	slices.Reverse(backlog)
	v.state.Backlog = appendNew(v.state.Backlog, backlog)
	return err
}

// missedErasures reports whether the levels may include erased users, since format 1 did not take them out.
func (v *view) missedErasures(ctx context.Context) (bool, error) {
	if !v.state.isFormat1() || !slices.ContainsFunc(v.declared, hasUsers) {
		return false, nil
	}
	done, err := v.r.Warehouse.ErasuresDone(ctx)
	return done > 0, err
}

func appendNew(list, more []calendar.Day) []calendar.Day {
	for _, day := range more {
		if day != tables.Undated && !slices.Contains(list, day) {
			list = append(list, day)
		}
	}
	return list
}

// datesOfLookups returns the dates that have a row whose lookup has changed.
func (v *view) datesOfLookups(ctx context.Context) (dates []calendar.Day, err error) {
	for _, i := range v.changedLookups() {
		lookup, on := v.inputs[i], v.Join[i-1].Value
		// A deleted row keeps only its key, and a lookup may hang on another.
		if slices.ContainsFunc(on, func(name string) bool {
			return !slices.Contains(lookup.Key, v.declared[i].Spelled(name)[0]) || v.declared[0].Index(name) < 0
		}) {
			return v.datesSince(ctx, 0)
		}
		e, err := v.r.Warehouse.WideEngine()
		if err != nil {
			return nil, err
		}
		found, err := engine.Column[calendar.Day](ctx, e, fmt.Sprintf("SELECT DISTINCT %s - DATE '1970-01-01' FROM (%s) SEMI JOIN (%s) USING (%s)",
			tables.Filed, v.tx.Rows(v.inputs[0], warehouse.Region{}), v.tx.Changes(lookup, warehouse.Region{}, v.tx.Cursor(v.job(), lookup)), engine.List(on, engine.Name)))
		if err != nil {
			return nil, err
		}
		dates = append(dates, found...)
	}
	return dates, nil
}
