package cdc

import (
	"cmp"
	"context"
	"fmt"

	"healthctl/etl/cdc/change"
	"healthctl/etl/load/declared"
	"healthctl/internal/layout"
)

// A table is copied in chunks, without a lock, so each chunk shows another moment.
// Replaying the log from before the first chunk until after the last one makes them consistent.
const chunkRows = 2_000_000

// copyTable reads a whole table, or the rest of it. The old rows stay until it is done, so readers always have rows.
func (f *follower) copyTable(ctx context.Context, t declaredTable) error {
	state := f.state.Tables[t.Name]
	switch {
	case state.Copy.Began != nil:
		f.logger.Info("going on with the copy of " + t.Name)
	case state.Copy.Reason != "":
		f.logger.Warn(fmt.Sprintf("copying %s again, because %s", t.Name, state.Copy.Reason))
	default:
		f.logger.Info("copying " + t.Name)
	}
	schema, err := f.db.Describe(ctx, declared.RemoteName(t))
	if err != nil {
		return err
	}
	visible, err := f.db.WaitUntilVisible(ctx)
	if err != nil {
		return err
	}
	if state.Copy.Began == nil && f.topic == nil {
		state.CopiedUpTo = visible
	}
	for {
		more, err := f.copyChunk(ctx, schema, state.Copy)
		if err != nil {
			return err
		}
		if !more {
			return f.finishCopy(ctx, t, state)
		}
	}
}

// copyChunk commits the next chunk together with its last key, from which a later attempt can resume.
func (f *follower) copyChunk(ctx context.Context, schema *change.Schema, state *copyState) (more bool, err error) {
	w, err := f.writer(schema.Table)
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
		return batch.Apply(change.Row{Shape: &schema.Shape, After: values, Certain: true})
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
func (f *follower) finishCopy(ctx context.Context, t declaredTable, state *tableState) error {
	until, err := f.log.End(ctx)
	if err != nil {
		return err
	}
	if f.topic != nil {
		// A topic's offsets say nothing about the moment of the copy, so there is nothing to wait for.
		until = 0
	}
	w, err := f.writer(declared.RemoteName(t))
	if err != nil {
		return err
	}
	began := *state.Copy.Began
	catchUp := cmp.Or(state.CatchUp, &catchUpState{})
	catchUp.Until = until
	state.CatchUp = catchUp
	state.Copy = nil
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
		w, err := f.writer(declared.RemoteName(t))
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
