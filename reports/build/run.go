package reports

import (
	"context"
	"errors"
	"fmt"
	"time"

	"healthctl/internal/calendar"
	"healthctl/internal/progress"
	"healthctl/internal/store"
	"healthctl/warehouse"
)

// Weekly is the weekly job.
type Weekly struct {
	Warehouse *warehouse.Warehouse
	// Store may be nil for a run that does not publish.
	Store store.Store
	// Engine is the URL of the Spark Connect server that computes the stages; empty for this process.
	Engine string
	// Zone decides when a week is finished.
	Zone *time.Location
	// Retention is how many days of rows a table keeps, by its name.
	Retention map[string]int
	Progress  *progress.Display
}

// RunOptions change what a run does.
type RunOptions struct {
	// Week, if set, is the only week to publish, finished or not.
	Week *calendar.Week
	// Force recomputes from the raw rows, and compares every document with the store.
	Force bool
	// DryRun counts what would change, and changes nothing.
	DryRun bool
	// NoPublish stops before the store.
	NoPublish bool
	// Adopt takes over a store that is another warehouse's, or ahead of this one.
	Adopt bool
	// Expire counts retention back from the clock alone, however old a table's newest row is.
	Expire bool
}

// The names under which runs are recorded. A run that publishes nothing has its
// own, so that its success does not hide a failure to publish.
const (
	Job        = job
	ComputeJob = job + " --no-publish"
)

// Job returns the name under which the run is recorded.
func (o RunOptions) Job() string {
	if o.NoPublish {
		return ComputeJob
	}
	return Job
}

// Summary is the result of a run.
type Summary struct {
	// Written and Removed count userWeekStat documents.
	Written int64 `json:"written"`
	Removed int64 `json:"removed"`
	// Weeks lists the weeks that changed in the store, or in the warehouse if nothing is published.
	Weeks []calendar.Week `json:"weeks"`
	// Expired counts the raw rows that retention removed.
	Expired int64       `json:"expired,omitempty"`
	Stages  []StageTime `json:"stages"`
	DryRun  bool        `json:"dryRun,omitempty"`
}

// StageTime is how long one stage of a run took.
type StageTime struct {
	Name    string  `json:"name"`
	Seconds float64 `json:"seconds"`
}

// run is one run of the job.
type run struct {
	*Weekly
	options RunOptions
	// finished is the last week that has ended, and horizon the last to compute.
	finished, horizon calendar.Week
	erasures          warehouse.Generation

	tx       *warehouse.Tx
	state    state
	computed []calendar.Week
	// destination is nil in a run that does not publish.
	destination *destination
	summary     Summary
}

// Run brings the days, the finished weeks and the store up to date. With
// nothing to do it writes nothing. If it fails or is killed, the next run
// finishes the work. It fails with warehouse.ErrBusy beside another run.
func (w *Weekly) Run(ctx context.Context, o RunOptions) (summary Summary, err error) {
	unlock, err := w.Warehouse.TryLock(job)
	if err != nil {
		return summary, err
	}
	defer unlock()
	if o.NoPublish || o.DryRun {
		return w.run(ctx, o)
	}
	announced, began := *w, w.Warehouse.Now()
	announced.Store = WithInvalidationLog(w.Store)
	if summary, err = announced.run(ctx, o); err != nil {
		return summary, err
	}
	return summary, w.noteCoverage(ctx, began, o.Week, len(summary.Weeks) > 0)
}

func (w *Weekly) run(ctx context.Context, o RunOptions) (summary Summary, err error) {
	r, err := w.begin(ctx, o)
	if err != nil {
		return summary, err
	}
	defer func() { err = errors.Join(err, r.close()) }()
	expiries, err := r.dueExpiries(ctx)
	if err != nil || !r.outdated() && len(r.unpublished()) == 0 && len(expiries) == 0 {
		return r.summary, err
	}
	if o.DryRun {
		err = r.rehearse(ctx)
		return r.summary, err
	}
	err = w.Warehouse.Record(ctx, o.Job(), func() (string, error) {
		err := r.perform(ctx)
		return fmt.Sprintf("%d written, %d removed", r.summary.Written, r.summary.Removed), err
	})
	return r.summary, err
}

func (w *Weekly) begin(ctx context.Context, o RunOptions) (*run, error) {
	r := &run{Weekly: w, options: o, finished: calendar.LastFinishedWeek(w.Warehouse.Now().In(w.Zone)),
		summary: Summary{Weeks: []calendar.Week{}, Stages: []StageTime{}, DryRun: o.DryRun}}
	erasures, err := w.Warehouse.Erasures(ctx)
	if err != nil {
		return nil, err
	}
	r.erasures = erasures.Generation
	if r.state, err = readState(ctx, w.Warehouse); err != nil {
		return nil, err
	}
	r.horizon = max(r.state.Horizon, r.finished)
	if o.Week != nil {
		// No row can be dated later than next week.
		r.horizon = max(r.state.Horizon, min(*o.Week, r.finished.Add(2)))
	}
	if !o.NoPublish {
		if r.destination, err = openDestination(ctx, w.Warehouse, w.Store, o.Adopt); err != nil {
			return nil, err
		}
	}
	r.tx, err = w.Warehouse.Begin(ctx, followed()...)
	return r, err
}

func (r *run) close() error {
	if r.tx == nil {
		return nil
	}
	tx := r.tx
	r.tx = nil
	return tx.Close()
}

// wanted reports whether the options let this run touch a week in the store.
func (r *run) wanted(week calendar.Week) bool {
	return r.options.Week == nil || week == *r.options.Week
}

func (r *run) timed(name string, work func() error) error {
	began := time.Now()
	err := work()
	r.summary.Stages = append(r.summary.Stages, StageTime{name, time.Since(began).Round(time.Millisecond).Seconds()})
	return err
}

// rehearse computes and compares, but commits and writes nothing.
func (r *run) rehearse(ctx context.Context) error {
	if r.outdated() {
		if err := r.compute(ctx); err != nil {
			return err
		}
	}
	return r.publish(ctx, r.tx.Preview())
}

func (r *run) perform(ctx context.Context) error {
	if err := r.commit(ctx); err != nil {
		return err
	}
	view, err := r.Warehouse.Snapshot(ctx, followed()...)
	if err != nil {
		return err
	}
	if err := errors.Join(r.publish(ctx, view), view.Close()); err != nil {
		return err
	}
	return r.timed("tidy", func() error {
		if err := r.expire(ctx); err != nil {
			return err
		}
		return r.Warehouse.Compact(ctx, followed()...)
	})
}

// commit stores the new figures together with the cursors, so that whatever
// arrived during the run is still waiting afterwards.
func (r *run) commit(ctx context.Context) error {
	changed := r.outdated()
	if changed {
		if err := r.compute(ctx); err != nil {
			return err
		}
		r.tx.Advance(job, followed()...)
	}
	for _, week := range r.unpublished() {
		if w, known := r.state.Weeks[week]; known && !w.Frozen {
			w.Frozen, changed = true, true
			r.state.Weeks[week] = w
		}
	}
	if !changed {
		return r.close()
	}
	r.tx.SetState(job, r.state)
	return errors.Join(r.tx.Commit(ctx), r.close())
}
