package cdc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"healthctl/etl/cdc/audit"
	"healthctl/etl/cdc/change"
	"healthctl/etl/format"
	"healthctl/internal/layout"
)

// A table is copied in chunks, without a lock, so each chunk shows another moment.
// Replaying the log from before the first chunk until after the last one makes them consistent.
const chunkRows = 2_000_000

// maxCopyFailures is how often in a row a copy may fail before its table is stopped.
const maxCopyFailures = 3

// copyDue copies a table. It blames the table if that is refused or locked, or keeps failing
// while the server answers. A source's only table holds up no other, so its copy goes on from where it failed.
func (f *follower) copyDue(ctx context.Context, t declaredTable) error {
	began := time.Now()
	copyTable := f.copyTable
	if f.db == nil {
		copyTable = f.copyFromTopic
	}
	err := copyTable(ctx, t)
	if err == nil || isRestart(err) {
		delete(f.copyFailures, t.Name)
		return err
	}
	f.failedCopyTime = time.Since(began)
	if change.IsRefusal(err) {
		return change.Blame(t.Name, err)
	}
	err = fmt.Errorf("copy %s: %w", t.Name, err)
	_, cannotStore := errors.AsType[format.StorageError](err)
	if _, unreachable := f.log.End(ctx); unreachable != nil || cannotStore {
		return err
	}
	f.copyFailures[t.Name]++
	lasting := f.copyFailures[t.Name] >= maxCopyFailures || errors.Is(err, change.ErrLocked)
	if !lasting || len(f.tables) == 1 {
		return err
	}
	return change.TableFault{Table: t.Name, Err: err}
}

// copyTable reads a whole table, or the rest of it. The old rows stay until it is done, so readers always have rows.
func (f *follower) copyTable(ctx context.Context, t declaredTable) error {
	visible, err := f.db.WaitUntilVisible(ctx)
	if err != nil {
		return err
	}
	// The schema is read after that, since the log's changes of it up to there will be skipped.
	schema, err := f.refreshSchema(t)
	if err != nil {
		return err
	}
	w, err := f.writer(t.Name)
	if err != nil {
		return err
	}
	w.SetCopying(true)
	state := f.state.Tables[t.Name]
	checkKey := func() error { return audit.CheckKey(ctx, f.db, t.Name, schema, w.Key) }
	if state.Copy.Began == nil {
		if err := checkKey(); err != nil {
			return err
		}
		if f.topic == nil {
			state.CopiedUpTo = visible
		}
	}
	f.logCopy(t.Name, state.Copy)
	state.Stopped = ""
	for {
		more, err := f.copyChunk(ctx, t.Name, schema, state.Copy)
		if err != nil {
			return err
		}
		if !more {
			return f.finishCopy(ctx, t, state, checkKey)
		}
		delete(f.copyFailures, t.Name)
	}
}

func (f *follower) logCopy(table string, state *copyState) {
	switch {
	case state.Began != nil:
		f.logger.Info("going on with the copy of " + table)
	case state.Reason != "":
		f.logger.Warn(fmt.Sprintf("copying %s again, because %s", table, state.Reason))
	default:
		f.logger.Info("copying " + table)
	}
}

// copyChunk commits the next chunk together with its last key, from which a later attempt can resume.
func (f *follower) copyChunk(
	ctx context.Context, table string, schema *change.Schema, state *copyState,
) (more bool, err error) {
	w, err := f.writer(table)
	if err != nil {
		return false, err
	}
	batch := f.batch
	if state.Began == nil {
		state.Began = new(batch.Tx().Position.Commit)
	}
	title := fmt.Sprintf("copying %s (%s so far)", w.Name, layout.Count(f.summary.Copied, "row"))
	bar := f.sources.Progress.Start(title, chunkRows)
	defer bar.Finish()
	var rows int64
	selection := change.Selection{Schema: schema, Key: w.Key, After: state.After, Limit: chunkRows}
	lastKey, err := f.db.Read(ctx, selection, func(values []change.Value) error {
		rows++
		bar.Add(1)
		return batch.ApplyTo(table, change.Row{Shape: &schema.Shape, After: values, Certain: true})
	})
	if err != nil {
		return false, err
	}
	if rows > 0 {
		state.After = lastKey
	}
	// The summary counts these rows as copied, and not as changes.
	f.summary.Copied += rows
	batch.Result.Rows = 0
	if err := f.commit(); err != nil {
		return false, err
	}
	return rows == chunkRows, f.recordProgress()
}

// finishCopy deletes the rows that the copy did not find, and records how far the log must be read to catch up.
func (f *follower) finishCopy(ctx context.Context, t declaredTable, state *tableState, checkKey func() error) error {
	until, err := f.log.End(ctx)
	if err != nil {
		return err
	}
	// The changes that the log repeats over the copy cannot show that rows have come to share a key.
	if until != state.CopiedUpTo {
		if err := checkKey(); err != nil {
			return err
		}
	}
	if f.topic != nil {
		// A topic's offsets say nothing about the moment of the copy, so there is nothing to wait for.
		until = 0
	}
	w, err := f.writer(t.Name)
	if err != nil {
		return err
	}
	began := *state.Copy.Began
	catchUp := cmp.Or(state.CatchUp, &catchUpState{})
	catchUp.Until = until
	state.CatchUp = catchUp
	state.Copy = nil
	audit.NoteCopy(f.batch.Tx(), t.Name, f.warehouse.Now())
	w.BeforeCommit = func(ctx context.Context) error {
		emptied, err := w.DeleteUpTo(ctx, began)
		catchUp.Emptied = append(catchUp.Emptied, emptied...)
		return err
	}
	return f.commit()
}

// releaseCopies lets the rollups read the tables whose copies the log has caught up with.
func (f *follower) releaseCopies(at change.Offset) error {
	for _, t := range f.tables {
		state := f.state.Tables[t.Name]
		if state == nil || state.Copy != nil || state.CatchUp == nil || at < state.CatchUp.Until {
			continue
		}
		w, err := f.writer(t.Name)
		if err != nil {
			return err
		}
		w.SetCopying(false)
		if state.Archives {
			w.SetEmptied(state.CatchUp.Emptied)
		}
		state.CatchUp = nil
		state.Archives = false
		state.New = false
	}
	return nil
}

// copyProgress is how the tables' copies stand at an offset in the log.
type copyProgress struct {
	// due says that some table must be copied.
	due bool
	// ahead says that some copy is newer than the offset.
	ahead bool
	// reached says that the log has just caught up with some copy.
	reached bool
}

func (f *follower) copiesAt(at change.Offset) (p copyProgress) {
	for name, t := range f.state.Tables {
		switch {
		case t.Stopped != "" && f.waitsForRetry(name):
		case t.Copy != nil:
			p.due = true
		case t.CatchUp == nil:
		case at < t.CatchUp.Until:
			p.ahead = true
		default:
			p.reached = true
		}
	}
	return p
}
