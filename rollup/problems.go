package rollup

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"healthctl/internal/calendar"
	"healthctl/internal/layout"
	"healthctl/internal/problem"
	"healthctl/warehouse/tables"
)

// Problems lists what keeps the rollups and their sinks from being current. It connects to no sink, and writes nothing.
// A problem of a rollup or of its sink carries the rollup's name.
func (r *Rollups) Problems(ctx context.Context) ([]problem.Problem, error) {
	var problems []problem.Problem
	for _, d := range r.chosen() {
		found, err := r.problemsOf(ctx, d)
		if err != nil {
			return nil, fmt.Errorf("rollup %s: %w", d.name, err)
		}
		problems = append(problems, found...)
	}
	unfinished, err := r.erasureProblems(ctx)
	return append(problems, unfinished...), err
}

func (r *Rollups) problemsOf(ctx context.Context, d definition) (problems []problem.Problem, err error) {
	v, err := r.view(ctx, d)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, v.tx.Close()) }()
	add := func(area problem.Area, cause, remedy string) {
		problems = append(problems, problem.Problem{Area: area, Name: d.name, Cause: cause, Remedy: remedy})
	}
	if cause := v.stoppedBy(ctx); cause != "" {
		add(problem.Rollup, "stopped: "+cause,
			fmt.Sprintf("Correct rollups.%s in the settings, or its tables. Then run `healthctl rollup`.", d.name))
	}
	outdated, err := r.hasOutdatedProcess(ctx, d)
	if err != nil {
		return nil, err
	}
	if outdated {
		add(problem.Rollup, "stopped in a running process, which read the settings before its definition was changed",
			"Restart `healthctl sync` and `healthctl serve`.")
	}
	if lookup := v.unloadedLookup(); lookup != "" {
		add(problem.Rollup, fmt.Sprintf("it waits for the lookup table %s, which was never loaded", lookup),
			"Load that table with `healthctl ingest`. Then run `healthctl rollup`.")
	}
	emptied, err := v.emptied(ctx)
	if err != nil {
		return nil, err
	}
	if emptied, err = v.withoutArchived(ctx, emptied); err != nil {
		return nil, err
	}
	if len(emptied) > 0 {
		add(problem.Rollup, "it keeps the summaries of emptied "+describeDates(emptied),
			"Put the rows back at the source, or drop the summaries with `healthctl rollup --date D --allow-empty`. "+
				"If the rows were removed on purpose, keep the summaries with `healthctl rollup --from A --to B --archive`.")
	}
	sent, err := r.readDelivery(ctx, d.name)
	if err != nil {
		return nil, err
	}
	if d.Sink != "" && sent.Error != "" {
		add(problem.Sink, sent.Error,
			fmt.Sprintf("Check the server of sources.%s, and do what is said here. Then run `healthctl rollup`.", d.Sink))
	}
	return problems, ctx.Err()
}

// stoppedBy returns why the rollup cannot be computed, or "" if nothing is known to stop it.
func (v *view) stoppedBy(ctx context.Context) string {
	if v.waiting(true) {
		return ""
	}
	if err := v.fitLevels(ctx); err != nil {
		return err.Error()
	}
	if v.state.ErrorOf != "" && v.state.ErrorOf != v.attempt() {
		return ""
	}
	return v.state.Error
}

// attempt changes with the definition and with the tables' columns, either of which may mend a failure.
func (v *view) attempt() string { return digest(v.signature(), v.columns()) }

// unloadedLookup names a lookup that files must feed and have not, although there are rows to sum up.
// A table that has a source is that source's problem.
func (v *view) unloadedLookup() string {
	if len(v.declared[0].Columns) == 0 {
		return ""
	}
	for _, lookup := range v.declared[1:] {
		settings, _ := v.r.Tables.Get(lookup.Name)
		if len(lookup.Columns) == 0 && settings.Source == "" {
			return lookup.Name
		}
	}
	return ""
}

// emptied returns the dates that have lost their rows, and of which this rollup has summaries.
func (v *view) emptied(ctx context.Context) ([]calendar.Day, error) {
	dates, err := tables.Emptied(ctx, v.r.Warehouse, v.From)
	return slices.DeleteFunc(dates, func(day calendar.Day) bool { return !v.state.hasComputed(day) }), err
}

func (s state) hasComputed(day calendar.Day) bool {
	_, computed := s.Computed[day]
	return computed
}

// describeDates names one date, or the number and the bounds of several.
func describeDates(dates []calendar.Day) string {
	if len(dates) == 1 {
		return dates[0].String()
	}
	return fmt.Sprintf("%s from %s to %s", layout.Count(int64(len(dates)), "date"), slices.Min(dates), slices.Max(dates))
}
