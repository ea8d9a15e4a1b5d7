package rollup

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"healthctl/internal/calendar"
	"healthctl/warehouse"
)

// Status is how current one rollup is.
type Status struct {
	Name string `json:"name"`
	// Dirty lists the dates that are not computed, or not yet in the sink.
	Dirty []calendar.Day `json:"dirty"`
	// Emptied lists the dates that have lost their rows, and keep their summaries.
	Emptied []calendar.Day `json:"emptied,omitempty"`
	// Waiting says that its tables are not loaded yet, or are being copied.
	Waiting     bool      `json:"waiting,omitempty"`
	LastSuccess time.Time `json:"lastSuccess,omitzero"`
	Error       string    `json:"error,omitempty"`
}

// Status tells of each rollup, without connecting to any sink.
func (r *Rollups) Status(ctx context.Context) ([]Status, error) {
	statuses := []Status{}
	for _, d := range r.chosen() {
		s, err := r.status(ctx, d)
		if err != nil {
			return nil, err
		}
		statuses = append(statuses, s)
	}
	return statuses, nil
}

func (r *Rollups) status(ctx context.Context, d definition) (s Status, err error) {
	v, err := r.view(ctx, d)
	if err != nil {
		return s, err
	}
	defer func() { err = errors.Join(err, v.tx.Close()) }()
	s = Status{Name: d.name, Waiting: v.waiting(false), LastSuccess: v.state.Success, Error: v.stoppedBy(ctx)}
	if !s.Waiting && v.fitLevels(ctx) == nil {
		if err := v.collect(ctx); err != nil {
			return s, err
		}
	}
	dirty := slices.Concat(v.state.Dirty, v.state.Backlog)
	if d.Sink != "" {
		sent, err := r.readDelivery(ctx, d.name)
		if err != nil {
			return s, err
		}
		if dirty = append(dirty, v.state.since(sent.Commit)...); s.Error == "" {
			s.Error = sent.Error
		}
	}
	s.Dirty = append([]calendar.Day{}, slices.Compact(slices.Sorted(slices.Values(dirty)))...)
	s.Emptied, err = v.emptied(ctx)
	return s, err
}

// since returns the dates that a sink lacks if it has all up to a commit, the latest first.
func (s state) since(written warehouse.Commit) []calendar.Day {
	dates := slices.DeleteFunc(slices.Sorted(maps.Keys(s.Computed)), func(day calendar.Day) bool { return s.Computed[day] < written })
	slices.Reverse(dates)
	return dates
}
