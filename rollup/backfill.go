package rollup

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"healthctl/internal/calendar"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// Backfill is dates to recompute, dirty or not.
type Backfill struct {
	Days warehouse.Days
	// Refresh, if set, reads a table's days again from its source; a lookup's days are nil.
	Refresh func(ctx context.Context, table string, days *warehouse.Days) error
	// AllowEmpty lets a date without rows lose its summaries.
	AllowEmpty bool
}

// backfillState is how far the latest backfill has got.
type backfillState struct {
	Request string       `json:"request"`
	Next    calendar.Day `json:"next"`
}

const backfillJob = "backfill"

// Backfill recomputes the dates in order. It holds a rollup for one round at a
// time, so live dates go on meanwhile. Asked for again after a failure, it resumes.
func (r *Rollups) Backfill(ctx context.Context, b Backfill) (Summary, error) {
	summary := Summary{Dates: []calendar.Day{}}
	unlock, err := r.Warehouse.TryLock(backfillJob)
	if err != nil {
		return summary, err
	}
	defer unlock()
	var at backfillState
	if err := r.Warehouse.State(ctx, backfillJob, &at); err != nil {
		return summary, err
	}
	if request := digest(b.Days, r.Only, b.AllowEmpty, b.Refresh != nil); at.Request != request {
		at = backfillState{request, b.Days.First}
	}
	dated, lookups := r.Inputs()
	if err := b.refresh(ctx, lookups, nil); err != nil {
		return summary, err
	}
	bar := r.Progress.Start("backfilling", int64(b.Days.Last-at.Next+1))
	defer bar.Finish()
	for at.Next <= b.Days.Last {
		days, err := r.stride(ctx, dated, warehouse.Days{First: at.Next, Last: b.Days.Last})
		if err != nil {
			return summary, err
		}
		if err := b.refresh(ctx, dated, &days); err != nil {
			return summary, err
		}
		if err := r.recompute(ctx, days, b.AllowEmpty, &summary); err != nil {
			return summary, err
		}
		bar.Add(int64(days.Last - days.First + 1))
		at.Next = days.Last + 1
		if err := r.Warehouse.Note(ctx, backfillJob, at); err != nil {
			return summary, err
		}
	}
	summary.Adopted = r.adopted
	if err := r.Warehouse.Note(ctx, backfillJob, backfillState{}); err != nil {
		return summary, err
	}
	return summary, r.FinishErasures(ctx)
}

func (b Backfill) refresh(ctx context.Context, names []string, days *warehouse.Days) error {
	for _, table := range names {
		if b.Refresh == nil {
			break
		}
		if err := b.Refresh(ctx, table, days); err != nil {
			return fmt.Errorf("read %s again: %w", table, err)
		}
	}
	return nil
}

// stride returns the next days to do together: one large day, or up to a month of small ones.
func (r *Rollups) stride(ctx context.Context, names []string, left warehouse.Days) (days warehouse.Days, err error) {
	var stubs []*warehouse.Table
	for _, name := range names {
		stubs = append(stubs, &warehouse.Table{Name: name})
	}
	s, err := r.Warehouse.Snapshot(ctx, stubs...)
	if err != nil {
		return days, err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	const month = 31
	for days = (warehouse.Days{First: left.First, Last: left.First}); days.Last < min(left.Last, left.First+month-1); days.Last++ {
		var rows int64
		for _, t := range stubs {
			rows += warehouse.CountRows(s.Part(t, warehouse.SpanOf(warehouse.Days{First: days.First, Last: days.Last + 1})).Files)
		}
		if rows > roundRows {
			break
		}
	}
	return days, nil
}

// Dates lists a run of days.
func Dates(days warehouse.Days) (dates []calendar.Day) {
	for day := days.First; day <= days.Last; day++ {
		dates = append(dates, day)
	}
	return dates
}

func (r *Rollups) recompute(ctx context.Context, days warehouse.Days, allowEmpty bool, summary *Summary) error {
	for _, d := range r.chosen() {
		result, err := r.round(ctx, d, request{dates: Dates(days), allowEmpty: allowEmpty})
		if summary.add(result.dates); result.waiting {
			return fmt.Errorf("rollup %s: its tables are not loaded yet", d.name)
		}
		if err == nil {
			err = r.deliver(ctx, d)
		}
		if err == nil && allowEmpty && r.Only == "" {
			err = r.release(ctx, d.From, days)
		}
		if err != nil {
			return fmt.Errorf("rollup %s: %w", d.name, err)
		}
	}
	return nil
}

// release takes some days off a table's list of emptied ones.
func (r *Rollups) release(ctx context.Context, table string, days warehouse.Days) (err error) {
	unlock, err := r.Warehouse.LockTables(ctx, &warehouse.Table{Name: table})
	if err != nil {
		return err
	}
	defer unlock()
	emptied, err := tables.Emptied(ctx, r.Warehouse, table)
	if err != nil || len(emptied) == 0 {
		return err
	}
	tx, err := r.Warehouse.Begin(ctx)
	if err != nil {
		return err
	}
	tables.SetEmptied(tx, table, slices.DeleteFunc(emptied, func(d calendar.Day) bool { return days.First <= d && d <= days.Last }))
	return errors.Join(tx.Commit(ctx), tx.Close())
}
