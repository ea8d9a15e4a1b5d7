package warehouse

import (
	"context"
	"database/sql"
	"errors"
	"time"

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
}

const runsKept = 20

// Record does a job's work and keeps how it ended, with the line that work returns.
func (w *Warehouse) Record(ctx context.Context, job string, work func() (detail string, err error)) error {
	lease, err := w.lease(unpinned)
	if err != nil {
		return err
	}
	var id int64
	if err := w.catalog.Write(ctx, func(c *sqlite.Tx) error {
		if err := c.Exec("DELETE FROM runs WHERE id IN (SELECT id FROM runs WHERE job = ? ORDER BY id DESC LIMIT -1 OFFSET ?)", job, runsKept-1); err != nil {
			return err
		}
		return c.Get("INSERT INTO runs (job, lease, began, outcome, detail) VALUES (?, ?, ?, ?, '') RETURNING id",
			sqlite.Args{job, lease.name, w.Now().UnixMilli(), Running}, &id)
	}); err != nil {
		return errors.Join(err, lease.release())
	}
	detail, err := work()
	outcome := Done
	if errors.Is(err, context.Canceled) {
		outcome = Interrupted
	} else if err != nil {
		outcome, detail = Failed, err.Error()
	}
	noted := w.catalog.Write(context.WithoutCancel(ctx), func(c *sqlite.Tx) error {
		return c.Exec("UPDATE runs SET ended = ?, outcome = ?, detail = ? WHERE id = ?", w.Now().UnixMilli(), outcome, detail, id)
	})
	return errors.Join(err, noted, lease.release())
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
