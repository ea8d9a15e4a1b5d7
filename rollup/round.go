package rollup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"healthctl/internal/calendar"
	"healthctl/internal/engine"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// A round takes dates until it has this much, so that live dates never wait long for the next.
const (
	roundRows  = 5_000_000
	roundDates = 400
)

// request says what a round is to do.
type request struct {
	// ready reports whether a dirty date may be taken now.
	ready func(calendar.Day) bool
	// dates are recomputed whether they are dirty or not, and no others.
	dates []calendar.Day
	// allowEmpty lets those of them that were emptied lose their summaries.
	allowEmpty bool
}

type roundResult struct {
	dates []calendar.Day
	// left counts the dates that are still stale.
	left    int
	waiting bool
}

// round recomputes some stale dates, and commits their levels together with
// the cursors. What changes meanwhile lies above those, and so stays dirty.
func (r *Rollups) round(ctx context.Context, d definition, req request) (result roundResult, err error) {
	unlock, err := r.Warehouse.Lock(ctx, d.job())
	if err != nil {
		return result, err
	}
	defer unlock()
	if err := r.checkNotOutdated(ctx, d); err != nil {
		return result, err
	}
	v, err := r.view(ctx, d)
	if err != nil {
		return result, err
	}
	if result.waiting = v.waiting(req.dates != nil); result.waiting {
		return result, v.tx.Close()
	}
	before := digest(v.state)
	result.dates, err = v.work(ctx, req, before)
	result.left = len(v.state.Dirty) + len(v.state.Backlog)
	if err != nil && ctx.Err() == nil {
		err = errors.Join(err, v.noteFailure(ctx, err))
	}
	if err = errors.Join(err, v.tx.Close()); err != nil || len(result.dates) == 0 {
		return roundResult{left: result.left}, err
	}
	var levels []*warehouse.Table
	for _, level := range v.levels {
		levels = append(levels, level.Table())
	}
	return result, r.Warehouse.Compact(ctx, levels...)
}

// noteFailure keeps the last good results, and has the status say why there are no newer.
func (v *view) noteFailure(ctx context.Context, failure error) error {
	stored, err := v.r.readState(ctx, v.definition)
	if err != nil || stored.Error == failure.Error() && stored.ErrorOf == v.attempt() {
		return err
	}
	stored.Error, stored.ErrorOf = failure.Error(), v.attempt()
	return v.r.Warehouse.Note(ctx, v.job(), stored)
}

func (v *view) work(ctx context.Context, req request, before string) ([]calendar.Day, error) {
	if err := v.fitLevels(ctx); err != nil {
		return nil, err
	}
	if err := v.r.putInForce(ctx, v.definition); err != nil {
		return nil, err
	}
	if err := v.collect(ctx); err != nil {
		return nil, err
	}
	v.saveLevelRecords()
	dates := req.dates
	if dates == nil {
		dates = v.choose(req.ready)
	}
	taken := func(day calendar.Day) bool { return slices.Contains(dates, day) }
	v.state.Dirty, v.state.Backlog = slices.DeleteFunc(v.state.Dirty, taken), slices.DeleteFunc(v.state.Backlog, taken)
	v.state.Signature, v.state.Columns = v.signature(), v.columns()
	v.state.Error, v.state.ErrorOf = "", ""
	dates, err := v.withoutEmptied(ctx, dates, req.allowEmpty)
	if err != nil {
		return nil, err
	}
	moved := slices.ContainsFunc(v.inputs, func(t *warehouse.Table) bool {
		return len(v.tx.Changed(t, warehouse.Region{}, v.tx.Cursor(v.job(), t))) > 0
	})
	if len(dates) == 0 && !moved && digest(v.state) == before {
		return nil, nil
	}
	if len(dates) > 0 {
		if err := v.compute(ctx, dates); err != nil {
			return nil, err
		}
		v.state.Success = v.r.Warehouse.Now().UTC()
	}
	for _, day := range dates {
		v.state.Computed[day] = v.tx.Position.Commit
	}
	v.tx.Advance(v.job(), v.inputs...)
	v.tx.SetState(v.job(), v.state)
	return dates, v.tx.Commit(ctx)
}

func (v *view) onDay(day calendar.Day) warehouse.Region {
	return warehouse.Region{}.During(warehouse.SpanOfDay(day))
}

// choose takes the ready dates that have waited longest, and fills up from the backlog.
func (v *view) choose(ready func(calendar.Day) bool) (dates []calendar.Day) {
	var rows float64
	for _, day := range slices.Concat(v.state.Dirty, v.state.Backlog) {
		if !ready(day) || slices.Contains(dates, day) {
			continue
		}
		for _, f := range v.tx.Files(v.inputs[0], v.onDay(day)) {
			rows += f.RowsPerDay()
		}
		if len(dates) > 0 && (rows > roundRows || len(dates) == roundDates) {
			break
		}
		dates = append(dates, day)
	}
	return dates
}

// firstRound returns as many of the dates, from the first on, as one round would take. They must be distinct.
func (v *view) firstRound(dates []calendar.Day) []calendar.Day {
	waiting := *v
	waiting.state.Dirty, waiting.state.Backlog = dates, nil
	return waiting.choose(func(calendar.Day) bool { return true })
}

// withoutEmptied leaves out the dates that keep their summaries although their rows are gone.
func (v *view) withoutEmptied(ctx context.Context, dates []calendar.Day, allowEmpty bool) ([]calendar.Day, error) {
	emptied, err := tables.Emptied(ctx, v.r.Warehouse, v.From)
	if err != nil || allowEmpty {
		return dates, err
	}
	var kept []calendar.Day
	for _, day := range dates {
		if slices.Contains(emptied, day) {
			e, err := v.r.Warehouse.WideEngine()
			if err != nil {
				return nil, err
			}
			if found, err := engine.Column[int](ctx, e, "SELECT 1 FROM ("+v.tx.Rows(v.inputs[0], v.onDay(day))+") LIMIT 1"); err != nil {
				return nil, err
			} else if len(found) == 0 {
				continue
			}
		}
		kept = append(kept, day)
	}
	return kept, nil
}

// fitLevels checks the definition against the tables' columns, and gives each level the columns that follow.
func (v *view) fitLevels(ctx context.Context) error {
	if v.state.Signature == v.signature() && v.state.Columns == v.columns() {
		return nil
	}
	e, err := v.r.Warehouse.WideEngine()
	if err != nil {
		return err
	}
	date := v.declared[0].Spelled(v.declared[0].Date)[0]
	for _, s := range v.scans() {
		types := map[string]warehouse.Type{}
		var name, is string
		if err := e.Each(ctx, "SELECT column_name, column_type FROM (DESCRIBE "+s.query(v.rowsOf([]calendar.Day{0}))+")", []any{&name, &is}, func() error {
			types[name], _ = tables.ParseType(is)
			return nil
		}); err != nil {
			// The first line names the column or the function. The rest is generated SQL.
			cause, _, _ := strings.Cut(err.Error(), "\n")
			return fmt.Errorf("its definition does not fit %s: %s", strings.Join(v.definition.inputs(), " and "), cause)
		}
		for _, plan := range s.levels {
			level := v.levels[plan.position]
			if len(level.Key) > 0 {
				return fmt.Errorf("%s is the name of a table that was loaded into the warehouse; rename the level", level.Name)
			}
			level.Date, level.Columns, level.By = date, []warehouse.Column{{Name: date, Type: warehouse.Date}}, len(plan.by)
			for i, name := range plan.names {
				if level.Index(name) >= 0 {
					return fmt.Errorf("%s would have two columns called %s", level.Name, name)
				}
				level.Columns = append(level.Columns, warehouse.Column{Name: name, Type: types[plan.sources[i]]})
			}
			level.Save(v.tx)
		}
	}
	return nil
}

// compute replaces the dates in every level.
func (v *view) compute(ctx context.Context, dates []calendar.Day) error {
	return v.eachScan(ctx, dates, func(s *scan, path string) error { return v.replaceLevels(ctx, s, dates, path) })
}

// eachScan runs the rollup's scans on some dates, and calls use with the scratch file of each one's result.
func (v *view) eachScan(ctx context.Context, dates []calendar.Day, use func(s *scan, path string) error) error {
	e, err := v.r.Warehouse.WideEngine()
	if err != nil {
		return err
	}
	for _, s := range v.scans() {
		path, err := v.tx.Path(".parquet")
		if err != nil {
			return err
		}
		// Types are fixed first, since Parquet would hold a sum of whole numbers as floating-point.
		typed := map[string]string{}
		for _, plan := range s.levels {
			for i, source := range plan.sources {
				typed[source] = fmt.Sprintf(", CAST(%[1]s AS %[2]s) AS %[1]s", source, v.levels[plan.position].Columns[i+1].Type)
			}
		}
		query := fmt.Sprintf("SELECT %s, __level%s FROM (%s)", tables.Filed, strings.Join(slices.Collect(maps.Values(typed)), ""), s.query(v.rowsOf(dates)))
		if _, err := e.WriteParquet(ctx, query, path); err != nil {
			cause, _, _ := strings.Cut(err.Error(), "\n")
			return cmp.Or(ctx.Err(), errors.New(cause))
		}
		if err := errors.Join(use(s, path), os.Remove(path)); err != nil {
			return err
		}
	}
	return nil
}

func (v *view) replaceLevels(ctx context.Context, s *scan, dates []calendar.Day, path string) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(v.r.Warehouse.Workers())
	for _, plan := range s.levels {
		level := v.levels[plan.position]
		query := v.levelIn(s, plan, path)
		group.Go(func() error { return v.tx.Replace(ctx, level.Table(), dates, query) })
	}
	return group.Wait()
}

// levelIn returns a query for a level's rows in the result of its scan.
func (v *view) levelIn(s *scan, plan levelPlan, path string) string {
	list := tables.Filed + " AS " + engine.Name(v.levels[plan.position].Date)
	for i, source := range plan.sources {
		list += ", " + source + " AS " + engine.Name(plan.names[i])
	}
	return fmt.Sprintf("SELECT %s FROM %s WHERE __level = %d", list, engine.ReadParquet(path), s.grouping(plan))
}
