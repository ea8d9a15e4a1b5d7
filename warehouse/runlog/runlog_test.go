package warehouse

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"
)

// The log of runs is tested here, on the real catalog.

func record(t *testing.T, w *Warehouse, job string, result error) error {
	return w.Record(t.Context(), job, func() (string, error) { return "3 rows", result })
}

func expectRuns(t *testing.T, w *Warehouse, want ...string) {
	t.Helper()
	runs, err := w.Runs(t.Context(), 10)
	must(t, err)
	var got []string
	for _, r := range runs {
		got = append(got, r.Job+" "+string(r.Outcome)+" "+r.Detail)
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAFailureStandsUntilItsJobSucceeds(t *testing.T) {
	w := create(t, t.TempDir())
	failing := func() int {
		failures, err := w.Failures(t.Context())
		must(t, err)
		return len(failures)
	}
	failure := record(t, w, "weekly", errors.New("disk full"))
	must(t, w.RecordResult(t.Context(), "weekly", failure)) // is in the log already
	must(t, w.RecordResult(t.Context(), "weekly", ErrBusy))
	_ = record(t, w, "weekly", context.Canceled)
	must(t, record(t, w, "ingest", nil))
	if n := failing(); n != 1 {
		t.Errorf("%d jobs are failing", n)
	}
	must(t, w.RecordResult(t.Context(), "weekly", nil))
	must(t, w.RecordResult(t.Context(), "weekly", nil)) // ends no failure
	if n := failing(); n != 0 {
		t.Errorf("%d jobs are still failing", n)
	}
	expectRuns(t, w,
		"weekly done nothing was left to do", "ingest done 3 rows",
		"weekly interrupted 3 rows", "weekly failed disk full")
}

func TestTheLastSuccessOutlivesManyFailures(t *testing.T) {
	w := create(t, t.TempDir())
	must(t, record(t, w, "weekly", nil))
	for range 105 {
		must(t, w.RecordResult(t.Context(), "weekly", errors.New("no store")))
	}
	runs, err := w.Runs(t.Context(), 1000)
	must(t, err)
	if len(runs) != 101 || runs[0].Worked || runs[100].Outcome != Done || !runs[100].Worked {
		t.Errorf("there are %d runs, and the oldest is %+v", len(runs), runs[len(runs)-1])
	}
}

func TestARestoredWarehouseEndsTheRunsThatWereUnderWay(t *testing.T) {
	w := create(t, t.TempDir())
	must(t, w.Record(t.Context(), "sync", func() (string, error) {
		return "", w.Record(t.Context(), "backup", func() (string, error) {
			expectRuns(t, w, "backup running ", "sync running ")
			must(t, w.EndRuns(t.Context(), "backup", time.Now()))
			expectRuns(t, w, "backup done ", "sync interrupted ")
			return "", nil
		})
	}))
}
