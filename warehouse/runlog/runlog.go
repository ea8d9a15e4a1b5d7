package warehouse

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"time"

	"healthctl/internal/config"
	"healthctl/internal/sqlite"
)

// Outcome is how a run of a job ended, or that it has not.
type Outcome string

// The outcomes of a run.
const (
	Running     Outcome = "running"
	Done        Outcome = "done"
	Failed      Outcome = "failed"
	Interrupted Outcome = "interrupted"
	Killed      Outcome = "killed"
)

// Run is one run of a job.
type Run struct {
	Job     string    `json:"job"`
	Began   time.Time `json:"began"`
	Ended   time.Time `json:"ended,omitzero"`
	Outcome Outcome   `json:"outcome"`
	Detail  string    `json:"detail,omitempty"`
	// Worked is false for a run that failed before it began its work, or found none.
	Worked bool `json:"-"`
}

const runsKept = 100

// recordedError is a failure that is in the list of runs already.
type recordedError struct{ error }

func (e recordedError) Unwrap() error { return e.error }

// Record does a job's work and keeps how it ended, with the line that work returns.
func (w *Warehouse) Record(ctx context.Context, job string, work func() (detail string, err error)) error {
	lease, err := w.lease(unpinned)
	if err != nil {
		return err
	}
	id, err := w.addRun(ctx, lease.name, Run{Job: job, Began: w.Now(), Outcome: Running})
	if err != nil {
		return errors.Join(err, lease.release())
	}
	detail, err := work()
	outcome := Done
	if errors.Is(err, context.Canceled) {
		outcome = Interrupted
	} else if err != nil {
		outcome, detail, err = Failed, config.Redact(err.Error()), recordedError{err}
	}
	noted := w.catalog.Write(context.WithoutCancel(ctx), func(c *sqlite.Tx) error {
		return c.Exec("UPDATE runs SET ended = ?, outcome = ?, detail = ? WHERE id = ?",
			w.Now().UnixMilli(), outcome, detail, id)
	})
	return errors.Join(err, noted, lease.release())
}

// RecordResult keeps the two results of a job that Record does not see: a failure
// before or after the work, and a run with nothing to do that ends a failure.
func (w *Warehouse) RecordResult(ctx context.Context, job string, result error) error {
	_, recorded := errors.AsType[recordedError](result)
	interrupted := errors.Is(ctx.Err(), context.Canceled)
	if recorded || interrupted || errors.Is(result, ErrBusy) {
		return nil
	}
	run := Run{Job: job, Began: w.Now(), Ended: w.Now()}
	if result != nil {
		run.Outcome, run.Detail = Failed, config.Redact(result.Error())
	} else {
		failures, err := w.Failures(ctx)
		if err != nil || !slices.ContainsFunc(failures, func(r Run) bool { return r.Job == job }) {
			return err
		}
		run.Outcome, run.Detail = Done, "nothing was left to do"
	}
	_, err := w.addRun(ctx, "", run)
	return err
}

// addRun stores a run, and drops the oldest ones of its job. The last one that did its work
// stays, since it tells when the job last succeeded.
func (w *Warehouse) addRun(ctx context.Context, lease string, r Run) (id int64, err error) {
	ended := sql.NullInt64{Int64: r.Ended.UnixMilli(), Valid: !r.Ended.IsZero()}
	err = w.catalog.Write(ctx, func(c *sqlite.Tx) error {
		if err := c.Exec(`DELETE FROM runs
			WHERE id IN (SELECT id FROM runs WHERE job = ?1 ORDER BY id DESC LIMIT -1 OFFSET ?2)
			AND id IS NOT (SELECT max(id) FROM runs WHERE job = ?1 AND outcome = ?3 AND lease <> '')`,
			r.Job, runsKept-1, Done); err != nil {
			return err
		}
		return c.Get(`INSERT INTO runs (job, lease, began, ended, outcome, detail)
			VALUES (?, ?, ?, ?, ?, ?) RETURNING id`,
			sqlite.Args{r.Job, lease, r.Began.UnixMilli(), ended, r.Outcome, r.Detail}, &id)
	})
	return id, err
}

// Failures returns, for each job that has not succeeded since, its last run that failed or was killed.
func (w *Warehouse) Failures(ctx context.Context) ([]Run, error) {
	runs, err := w.Runs(ctx, runsKept)
	var failures []Run
	decided := map[string]bool{}
	for _, r := range runs {
		if decided[r.Job] || r.Outcome == Running || r.Outcome == Interrupted {
			continue
		}
		decided[r.Job] = true
		if r.Outcome != Done {
			failures = append(failures, r)
		}
	}
	return failures, err
}

// EndRuns is for a restored warehouse, whose copy was made while runs were under
// way. The run that made the copy is done, and the others were interrupted.
func (w *Warehouse) EndRuns(ctx context.Context, copyingJob string, at time.Time) error {
	return w.catalog.Write(ctx, func(c *sqlite.Tx) error {
		return c.Exec(`UPDATE runs
			SET ended = ?, outcome = iif(id = (SELECT max(id) FROM runs WHERE job = ?), ?, ?)
			WHERE ended IS NULL`, at.UnixMilli(), copyingJob, Done, Interrupted)
	})
}

// Runs returns the latest runs of each job, newest first.
func (w *Warehouse) Runs(ctx context.Context, each int) ([]Run, error) {
	runs := []Run{}
	err := w.catalog.Read(ctx, func(c *sqlite.Tx) error {
		var r Run
		var lease string
		var began int64
		var ended sql.NullInt64
		return c.Each(`SELECT job, lease, began, ended, outcome, detail
			FROM (SELECT *, row_number() OVER (PARTITION BY job ORDER BY id DESC) AS age FROM runs) WHERE age <= ? ORDER BY id DESC`,
			sqlite.Args{each}, []any{&r.Job, &lease, &began, &ended, &r.Outcome, &r.Detail}, func() error {
				r.Began, r.Ended = time.UnixMilli(began).UTC(), time.Time{}
				r.Worked = lease != ""
				if ended.Valid {
					r.Ended = time.UnixMilli(ended.Int64).UTC()
				} else if alive, err := w.alive(lease); err != nil {
					return err
				} else if !alive {
					r.Outcome = Killed
				}
				runs = append(runs, r)
				return nil
			})
	})
	return runs, err
}
