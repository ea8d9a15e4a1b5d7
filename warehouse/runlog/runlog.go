// Package runlog keeps the recent runs of each job in the catalog, with how each one ended.
// A run holds a lease, so the run of a killed process shows as killed.
//
// It imports only package lease and internal.
package runlog

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"time"

	"healthctl/internal/calendar"
	"healthctl/internal/config"
	"healthctl/internal/sqlite"
	"healthctl/warehouse/lease"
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

// runsKept is how many runs of each job are kept.
const runsKept = 100

// Log is the list of runs.
type Log struct {
	catalog *sqlite.DB
	leases  lease.Dir
	clock   calendar.Clock
}

// New returns the log in a catalog's table "runs".
func New(catalog *sqlite.DB, leases lease.Dir, clock calendar.Clock) *Log {
	return &Log{catalog: catalog, leases: leases, clock: clock}
}

// recordedError is a failure that is in the list of runs already.
type recordedError struct{ error }

func (e recordedError) Unwrap() error { return e.error }

// Record does a job's work and keeps how it ended, with the line that work returns.
func (l *Log) Record(ctx context.Context, job string, work func() (detail string, err error)) error {
	held, err := l.leases.Take(lease.Unpinned)
	if err != nil {
		return err
	}
	id, err := l.addRun(ctx, held.Name(), Run{Job: job, Began: l.clock(), Outcome: Running})
	if err != nil {
		return errors.Join(err, held.Release())
	}
	detail, err := work()
	outcome := Done
	if errors.Is(err, context.Canceled) {
		outcome = Interrupted
	} else if err != nil {
		outcome = Failed
		detail = config.Redact(err.Error())
		err = recordedError{err}
	}
	noted := l.catalog.Write(context.WithoutCancel(ctx), func(c *sqlite.Tx) error {
		return c.Exec("UPDATE runs SET ended = ?, outcome = ?, detail = ? WHERE id = ?",
			l.clock().UnixMilli(), outcome, detail, id)
	})
	return errors.Join(err, noted, held.Release())
}

// RecordResult keeps the two results of a job that Record does not see: a failure
// before or after the work, and a run with nothing to do that ends a failure.
func (l *Log) RecordResult(ctx context.Context, job string, result error) error {
	_, recorded := errors.AsType[recordedError](result)
	interrupted := errors.Is(ctx.Err(), context.Canceled)
	if recorded || interrupted || errors.Is(result, lease.ErrBusy) {
		return nil
	}
	run := Run{Job: job, Began: l.clock(), Ended: l.clock()}
	if result != nil {
		run.Outcome = Failed
		run.Detail = config.Redact(result.Error())
	} else {
		failures, err := l.Failures(ctx)
		if err != nil || !slices.ContainsFunc(failures, func(r Run) bool { return r.Job == job }) {
			return err
		}
		run.Outcome, run.Detail = Done, "nothing was left to do"
	}
	_, err := l.addRun(ctx, "", run)
	return err
}

// addRun stores a run, and drops the oldest ones of its job. The last one that did its work
// stays, since it tells when the job last succeeded.
func (l *Log) addRun(ctx context.Context, leaseName string, r Run) (id int64, err error) {
	ended := sql.NullInt64{Int64: r.Ended.UnixMilli(), Valid: !r.Ended.IsZero()}
	err = l.catalog.Write(ctx, func(c *sqlite.Tx) error {
		if err := c.Exec(`DELETE FROM runs
			WHERE id IN (SELECT id FROM runs WHERE job = ?1 ORDER BY id DESC LIMIT -1 OFFSET ?2)
			AND id IS NOT (SELECT max(id) FROM runs WHERE job = ?1 AND outcome = ?3 AND lease <> '')`,
			r.Job, runsKept-1, Done); err != nil {
			return err
		}
		return c.Get(`INSERT INTO runs (job, lease, began, ended, outcome, detail)
			VALUES (?, ?, ?, ?, ?, ?) RETURNING id`,
			sqlite.Args{r.Job, leaseName, r.Began.UnixMilli(), ended, r.Outcome, r.Detail}, &id)
	})
	return id, err
}

// Failures returns, for each job that has not succeeded since, its last run that failed or was killed.
func (l *Log) Failures(ctx context.Context) ([]Run, error) {
	runs, err := l.Runs(ctx, runsKept)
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
func (l *Log) EndRuns(ctx context.Context, copyingJob string, at time.Time) error {
	return l.catalog.Write(ctx, func(c *sqlite.Tx) error {
		return c.Exec(`UPDATE runs
			SET ended = ?, outcome = iif(id = (SELECT max(id) FROM runs WHERE job = ?), ?, ?)
			WHERE ended IS NULL`, at.UnixMilli(), copyingJob, Done, Interrupted)
	})
}

// Runs returns the latest runs of each job, newest first.
func (l *Log) Runs(ctx context.Context, each int) ([]Run, error) {
	const query = `SELECT job, lease, began, ended, outcome, detail
		FROM (SELECT *, row_number() OVER (PARTITION BY job ORDER BY id DESC) AS age FROM runs)
		WHERE age <= ? ORDER BY id DESC`
	runs := []Run{}
	var r Run
	var leaseName string
	var began int64
	var ended sql.NullInt64
	dest := []any{&r.Job, &leaseName, &began, &ended, &r.Outcome, &r.Detail}
	visit := func() error {
		r.Began = time.UnixMilli(began).UTC()
		r.Ended = time.Time{}
		r.Worked = leaseName != ""
		if ended.Valid {
			r.Ended = time.UnixMilli(ended.Int64).UTC()
		} else {
			alive, err := l.leases.Held(leaseName)
			if err != nil {
				return err
			}
			if !alive {
				r.Outcome = Killed
			}
		}
		runs = append(runs, r)
		return nil
	}
	err := l.catalog.Read(ctx, func(c *sqlite.Tx) error { return c.Each(query, sqlite.Args{each}, dest, visit) })
	return runs, err
}

// Forget empties, within a transaction of the catalog, each detail that quotes one of the ids.
func Forget(c *sqlite.Tx, ids []string) error {
	const statement = "UPDATE runs SET detail = '' WHERE instr(detail, ?) > 0"
	return c.ExecEach(statement, len(ids), func(i int) sqlite.Args { return sqlite.Args{ids[i]} })
}
