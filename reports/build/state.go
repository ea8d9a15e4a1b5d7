package reports

import (
	"context"
	"maps"
	"slices"

	"healthctl/internal/calendar"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// job names the weekly run's lock, cursors and state.
const job = "weekly run"

// state is what the weekly job keeps in the warehouse between runs.
type state struct {
	// Horizon is the last week that user_week covers. It never moves back.
	Horizon calendar.Week `json:"horizon"`
	// Erasures is the generation that the population's figures allow for.
	Erasures warehouse.Generation `json:"erasures"`
	// Weeks holds every week that has ever had a report.
	Weeks map[calendar.Week]weekState `json:"weeks"`
}

type weekState struct {
	// Changed is where the last run that changed the week began.
	Changed warehouse.Commit `json:"changed"`
	// Frozen says that publishing it has begun, which fixes its step goals.
	Frozen bool `json:"frozen,omitempty"`
	// Empty says that it has no report left.
	Empty bool `json:"empty,omitempty"`
}

func readState(ctx context.Context, w *warehouse.Warehouse) (state, error) {
	s := state{Weeks: map[calendar.Week]weekState{}}
	err := w.State(ctx, job, &s)
	return s, err
}

func (s state) weeks(keep func(calendar.Week, weekState) bool) []calendar.Week {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.Weeks)), func(week calendar.Week) bool { return !keep(week, s.Weeks[week]) })
}

func (s state) frozen() []calendar.Week {
	return s.weeks(func(_ calendar.Week, w weekState) bool { return w.Frozen })
}

// newWeeks returns the days of the weeks that this run is the first to cover.
func (r *run) newWeeks() warehouse.Days {
	return warehouse.Days{First: r.state.Horizon.Sunday() + 1, Last: r.horizon.Sunday()}
}

// openGoals returns the computed weeks that must follow a change to the users' step goals.
func (r *run) openGoals() []calendar.Week {
	if len(r.tx.Changed(tables.Users, warehouse.Region{}, r.tx.Cursor(job, tables.Users))) == 0 {
		return nil
	}
	return r.state.weeks(func(_ calendar.Week, w weekState) bool { return !w.Frozen && !w.Empty })
}

// unfolded names the tables with rows that no run has seen.
func (r *run) unfolded() []string {
	var names []string
	for _, st := range folds {
		if raw := st.sources[0]; len(r.tx.Changed(raw, warehouse.Region{}, r.tx.Cursor(job, raw))) > 0 {
			names = append(names, raw.Name)
		}
	}
	return names
}

// outdated reports whether there is anything to compute.
func (r *run) outdated() bool {
	fresh := r.newWeeks()
	return r.options.Force || len(r.unfolded()) > 0 || len(r.openGoals()) > 0 || r.state.Erasures != r.erasures ||
		fresh.First <= fresh.Last && len(r.tx.Part(tables.UserDay, warehouse.SpanOf(fresh)).Files) > 0
}

// noteWeeks records which weeks the run has changed.
func (r *run) noteWeeks(ctx context.Context, changed []calendar.Week) error {
	r.state.Erasures = r.erasures
	// The horizon stops at the data, so that a clock that is far ahead does not make every coming week a finished one.
	if days := r.tx.Preview().Files(tables.UserDay, warehouse.Region{}); len(days) > 0 {
		lastWeek := warehouse.TimeOf(days).Last.Day().Week()
		r.state.Horizon = max(r.state.Horizon, min(r.horizon, lastWeek))
	}
	if len(changed) == 0 {
		return nil
	}
	e, err := r.Warehouse.Engine()
	if err != nil {
		return err
	}
	reported := map[calendar.Week]bool{}
	var week calendar.Week
	if err := e.Each(ctx, "SELECT days_since_1970(weekStart) FROM ("+r.tx.Preview().Rows(tables.FullWeek, warehouse.Region{})+")",
		[]any{&week}, func() error {
			reported[week] = true
			return nil
		}); err != nil {
		return err
	}
	for _, week := range changed {
		r.state.Weeks[week] = weekState{Changed: r.began(), Frozen: r.state.Weeks[week].Frozen, Empty: !reported[week]}
	}
	r.computed = changed
	return nil
}
