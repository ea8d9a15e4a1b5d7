package cdc

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"healthctl/etl/cdc/change"
	"healthctl/internal/config"
)

// A table that cannot be followed exactly is stopped: it keeps its rows, its changes are skipped, and the
// status says why. The other tables go on. When its cause is gone, the table is copied again.

// reviewInterval is how often the schemas are read again, since not every change of them is in a log.
const reviewInterval = 5 * time.Second

// retryFactor spaces out the tries of a stopped table: the pause is so many times as long as the failed try.
const retryFactor = 10

// stop stores that a table is stopped. The attempt that found the fault has ended, and is dropped.
func (f *follower) stop(ctx context.Context, fault change.TableFault) error {
	if err := f.restore(ctx); err != nil {
		return err
	}
	state := f.state.Tables[fault.Table]
	if state == nil {
		state = newTableState(f.table(fault.Table))
		f.state.Tables[fault.Table] = state
	}
	state.Copy = &copyState{}
	if !state.New {
		state.Copy.Reason = "it was stopped"
	}
	f.noteStopped(fault.Table, fault, f.failedCopyTime)
	return f.commit()
}

// noteStopped records why a table is stopped, and when to try it again.
func (f *follower) noteStopped(table string, cause error, took time.Duration) {
	state := f.state.Tables[table]
	reason := config.Redact(cause.Error())
	if reason != state.Stopped && !f.once {
		f.logger.Warn(describeStop(table, reason) + "; it is tried again, and the other tables go on")
	}
	state.Stopped = reason
	f.retryAt[table] = time.Now().Add(retryFactor * took)
}

func describeStop(table, reason string) string {
	return fmt.Sprintf("%s is stopped: %s", table, reason)
}

// waitsForRetry reports whether a table is stopped, and is not to be tried now. A new process tries every table.
func (f *follower) waitsForRetry(table string) bool {
	_, waits := f.retryAt[table]
	return waits
}

// retryIfMended makes the copy of a stopped table due, if the table is no longer refused at first sight.
func (f *follower) retryIfMended(t declaredTable) error {
	began := time.Now()
	if began.Before(f.retryAt[t.Name]) {
		return nil
	}
	_, _, err := f.admit(f.ctx, t)
	if change.IsRefusal(err) {
		f.noteStopped(t.Name, err, time.Since(began))
		return nil
	}
	if err == nil {
		delete(f.retryAt, t.Name)
	}
	return err
}

// stoppedTables returns an error that names each stopped table, or nil.
func (f *follower) stoppedTables() error {
	var lines []string
	for _, t := range f.tables {
		if state := f.state.Tables[t.Name]; state != nil && state.Stopped != "" {
			lines = append(lines, describeStop(t.Name, state.Stopped))
		}
	}
	if len(lines) == 0 {
		return nil
	}
	return errors.New(strings.Join(lines, "\n"))
}

// review reads the schemas again, and looks whether a stopped table can go on, if that is due.
func (f *follower) review() error {
	for len(f.refusedByAudit) > 0 {
		// The copy stops the table, if the cause is still there.
		request := change.ResyncRequest{Reason: "the audit could not repair it"}
		if err := f.requestCopy(<-f.refusedByAudit, request); err != nil {
			return err
		}
	}
	if f.once || time.Since(f.lastReview) < reviewInterval {
		return nil
	}
	defer func() { f.lastReview = time.Now() }()
	for _, t := range f.tables {
		var err error
		if f.waitsForRetry(t.Name) {
			err = f.retryIfMended(t)
		} else {
			_, err = f.refreshSchema(t)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
