package runlog_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"healthctl/warehouse"
	"healthctl/warehouse/lease"
	"healthctl/warehouse/runlog"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newLog returns a log in a real catalog.
func newLog(t *testing.T) *runlog.Log {
	w, err := warehouse.Create(t.Context(), warehouse.Options{Dir: t.TempDir(), Clock: time.Now})
	must(t, err)
	t.Cleanup(func() { must(t, w.Close()) })
	return w.Log
}

func record(t *testing.T, log *runlog.Log, job string, result error) error {
	return log.Record(t.Context(), job, func() (string, error) { return "3 rows", result })
}

func expectRuns(t *testing.T, log *runlog.Log, want ...string) {
	t.Helper()
	runs, err := log.Runs(t.Context(), 10)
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
	log := newLog(t)
	failing := func() int {
		failures, err := log.Failures(t.Context())
		must(t, err)
		return len(failures)
	}
	failure := record(t, log, "weekly", errors.New("disk full"))
	must(t, log.RecordResult(t.Context(), "weekly", failure)) // is in the log already
	must(t, log.RecordResult(t.Context(), "weekly", lease.ErrBusy))
	_ = record(t, log, "weekly", context.Canceled)
	must(t, record(t, log, "ingest", nil))
	if n := failing(); n != 1 {
		t.Errorf("%d jobs are failing", n)
	}
	must(t, log.RecordResult(t.Context(), "weekly", nil))
	must(t, log.RecordResult(t.Context(), "weekly", nil)) // ends no failure
	if n := failing(); n != 0 {
		t.Errorf("%d jobs are still failing", n)
	}
	expectRuns(t, log,
		"weekly done nothing was left to do", "ingest done 3 rows",
		"weekly interrupted 3 rows", "weekly failed disk full")
}

func TestTheLastSuccessOutlivesManyFailures(t *testing.T) {
	log := newLog(t)
	must(t, record(t, log, "weekly", nil))
	for range 105 {
		must(t, log.RecordResult(t.Context(), "weekly", errors.New("no store")))
	}
	runs, err := log.Runs(t.Context(), 1000)
	must(t, err)
	if len(runs) != 101 || runs[0].Worked || runs[100].Outcome != runlog.Done || !runs[100].Worked {
		t.Errorf("there are %d runs, and the oldest is %+v", len(runs), runs[len(runs)-1])
	}
}

func TestARestoredWarehouseEndsTheRunsThatWereUnderWay(t *testing.T) {
	log := newLog(t)
	must(t, log.Record(t.Context(), "sync", func() (string, error) {
		return "", log.Record(t.Context(), "backup", func() (string, error) {
			expectRuns(t, log, "backup running ", "sync running ")
			must(t, log.EndRuns(t.Context(), "backup", time.Now()))
			expectRuns(t, log, "backup done ", "sync interrupted ")
			return "", nil
		})
	}))
}
