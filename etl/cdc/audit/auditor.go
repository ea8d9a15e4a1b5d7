package audit

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"healthctl/etl/cdc/change"
	"healthctl/etl/load"
	"healthctl/internal/config"
	"healthctl/internal/recent"
	"healthctl/warehouse"
)

// Auditor goes through the tables of one source, part by part, and repairs what differs.
type Auditor struct {
	config.Audit
	Warehouse *warehouse.Warehouse
	Tables    []Table
	Logger    *slog.Logger
	// CatchUp waits until the mirror has all that the log has now.
	CatchUp func(context.Context) error
	// IsFollowed reports whether a table has a finished copy, and gets its changes.
	IsFollowed func(ctx context.Context, table string) (bool, error)
	// Refuse is told of a table that cannot be repaired, because rows share its key or it is gone.
	Refuse func(table string)
	// PartRows is about how many rows a step compares. Zero stands for half a million.
	PartRows int

	// Repaired counts the rows that this auditor has repaired.
	Repaired int64
	// notBefore holds back the tables whose latest step failed.
	notBefore map[string]time.Time
	// waited is the time that the present step has spent in CatchUp, which costs the database nothing.
	waited time.Duration
}

const (
	// maxIdlePause is how long an auditor without work waits before it looks again.
	maxIdlePause = 5 * time.Second
	// failurePause is how long a table is left alone after a step has failed.
	failurePause = time.Minute
)

// Follow audits until ctx ends. After each step it pauses, so as to keep to its share of the time.
func (a *Auditor) Follow(ctx context.Context) {
	for ctx.Err() == nil {
		pause := min(a.Every/10, maxIdlePause)
		t, err := a.next(ctx)
		if err == nil && t != nil && a.CatchUp(ctx) == nil {
			var took time.Duration
			took, err = a.timedStep(ctx, *t)
			pause = time.Duration(float64(took) * (1/a.Share - 1))
		}
		if err != nil && ctx.Err() == nil {
			a.Logger.Warn(err.Error())
		}
		_ = recent.Sleep(ctx, pause)
	}
}

// RunOverdue audits the tables that are due, without a pause. It stops when it has used its share of a whole period.
func (a *Auditor) RunOverdue(ctx context.Context) error {
	var failures []error
	for left := time.Duration(float64(a.Every) * a.Share); left > 0 && ctx.Err() == nil; {
		t, err := a.next(ctx)
		if err != nil || t == nil {
			return errors.Join(append(failures, err)...)
		}
		took, err := a.timedStep(ctx, *t)
		failures = append(failures, err)
		left -= took
	}
	return errors.Join(failures...)
}

// next returns the due table that was checked least recently, or nil.
func (a *Auditor) next(ctx context.Context) (chosen *Table, err error) {
	// A table is due a little early, so that a daily cron line finds it due each day.
	oldest := a.Warehouse.Now().Add(-a.Every * 9 / 10)
	for i, t := range a.Tables {
		s, err := readState(ctx, a.Warehouse, t.Name)
		if err != nil {
			return nil, err
		}
		if !s.Checked.Before(oldest) || time.Now().Before(a.notBefore[t.Name]) {
			continue
		}
		followed, err := a.IsFollowed(ctx, t.Name)
		if err != nil {
			return nil, err
		}
		if followed {
			chosen = &a.Tables[i]
			oldest = s.Checked
		}
	}
	return chosen, nil
}

// timedStep audits the next part of a table, records the result, and returns how long it has worked.
func (a *Auditor) timedStep(ctx context.Context, t Table) (time.Duration, error) {
	began := time.Now()
	a.waited = 0
	s, err := readState(ctx, a.Warehouse, t.Name)
	if err != nil {
		a.holdBack(t.Name)
		return time.Since(began), fmt.Errorf("audit %s: %w", t.Name, err)
	}
	err = a.step(ctx, t, &s)
	took := time.Since(began) - a.waited
	if ctx.Err() != nil {
		return took, ctx.Err()
	}
	s.Failure = ""
	if err != nil {
		a.holdBack(t.Name)
	}
	if change.IsRefusal(err) {
		a.Refuse(t.Name)
		return took, nil
	}
	if errors.Is(err, change.ErrChanged) || errors.Is(err, change.ErrLocked) || errors.Is(err, load.ErrReadAgain) {
		return took, nil // the table is changing, and is still due afterwards
	}
	if err != nil {
		s.Failure = config.Redact(err.Error())
		err = fmt.Errorf("audit %s: %w", t.Name, err)
	}
	return took, errors.Join(err, a.Warehouse.Note(ctx, stateKey(t.Name), s))
}

func (a *Auditor) holdBack(table string) {
	if a.notBefore == nil {
		a.notBefore = map[string]time.Time{}
	}
	a.notBefore[table] = time.Now().Add(min(failurePause, a.Every))
}
