package rollup

import (
	"context"
	"errors"
	"fmt"

	"healthctl/internal/calendar"
	"healthctl/warehouse"
)

// Backfill asks for a range of dates to be recomputed, dirty or not.
type Backfill struct {
	Days warehouse.Days
	// Refresh, if set, reads a table's days again from its source. For a lookup, days is nil.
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

// Backfill recomputes the dates in order. It locks a rollup for one round at a time, so that
// a running sync can work in between. If the same backfill is asked for after a failure, it resumes.
func (r *Rollups) Backfill(ctx context.Context, b Backfill) (Summary, error) {
	summary := Summary{Dates: []calendar.Day{}}
	unlock, err := r.Warehouse.TryLock(backfillJob)
	if err != nil {
		return summary, err
	}
	defer unlock()
	if err := r.DropRemoved(ctx); err != nil {
		return summary, err
	}
	var at backfillState
	if err := r.Warehouse.State(ctx, backfillJob, &at); err != nil {
		return summary, err
	}
	if request := digest(b.Days, r.Only, b.AllowEmpty, b.Refresh != nil); at.Request != request {
		at = backfillState{Request: request, Next: b.Days.First}
	}
	dated, lookups := r.Inputs()
	if err := b.refresh(ctx, lookups, nil); err != nil {
		return summary, err
	}
	bar := r.Progress.Start("backfilling", int64(b.Days.Last-at.Next+1))
	defer bar.Finish()
	for at.Next <= b.Days.Last {
		days, err := r.nextBatch(ctx, dated, warehouse.Days{First: at.Next, Last: b.Days.Last})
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
	if b.Refresh == nil {
		return nil
	}
	for _, table := range names {
		if err := b.Refresh(ctx, table, days); err != nil {
			return fmt.Errorf("read %s again: %w", table, err)
		}
	}
	return nil
}

// nextBatch returns the next days to do together: one large day, or up to a month of small ones.
func (r *Rollups) nextBatch(
	ctx context.Context, names []string, remaining warehouse.Days,
) (days warehouse.Days, err error) {
	const maxDays = 31
	inputs := tablesNamed(names)
	s, err := r.Warehouse.Snapshot(ctx, inputs...)
	if err != nil {
		return days, err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	days = warehouse.Days{First: remaining.First, Last: remaining.First}
	for days.Last < min(remaining.Last, remaining.First+maxDays-1) {
		longer := warehouse.Days{First: days.First, Last: days.Last + 1}
		var rows int64
		for _, t := range inputs {
			rows += warehouse.CountRows(s.Part(t, warehouse.SpanOf(longer)).Files)
		}
		if rows > maxRoundRows {
			break
		}
		days = longer
	}
	return days, nil
}

func (r *Rollups) recompute(ctx context.Context, days warehouse.Days, allowEmpty bool, summary *Summary) error {
	for _, d := range r.chosen() {
		result, err := r.round(ctx, d, roundRequest{dates: Dates(days), allowEmpty: allowEmpty})
		summary.add(result.dates)
		if result.waiting {
			return fmt.Errorf("rollup %s: its tables are not loaded yet", d.name)
		}
		if err == nil {
			err = r.deliver(ctx, d)
		}
		if err == nil && allowEmpty && r.Only == "" {
			err = r.forgetEmptied(ctx, d.From, days)
		}
		if err != nil {
			return fmt.Errorf("rollup %s: %w", d.name, err)
		}
	}
	return nil
}
