package cdc

import (
	"fmt"
	"time"

	"healthctl/etl/load"
	"healthctl/etl/load/declared"
	"healthctl/warehouse"
)

// openBatch returns the open load, and begins one if there is none.
func (f *follower) openBatch() (*load.Applier, error) {
	if f.batch != nil {
		return f.batch, nil
	}
	batch, err := f.sources.beginLoad(f.ctx, f.name)
	if err != nil {
		return nil, err
	}
	f.batch = batch
	f.batchOpened = time.Now()
	return batch, nil
}

// writer opens the batch, and returns its writer for a table.
func (f *follower) writer(table string) (*declared.Writer, error) {
	batch, err := f.openBatch()
	if err != nil {
		return nil, err
	}
	return batch.Writer(table)
}

// closeBatch ends the open load, if any, and drops whatever it has not committed.
func (f *follower) closeBatch() error {
	batch := f.batch
	if batch == nil {
		return nil
	}
	f.batch = nil
	return batch.Close()
}

// commit stores the state, together with the open load if there is one.
func (f *follower) commit() error {
	f.lastCommit = time.Now()
	batch := f.batch
	if batch == nil {
		return f.warehouse.Note(f.ctx, sourceStateKey(f.name), f.state)
	}
	f.state.Rejected += batch.Result.Rejected
	f.state.Nulled += batch.Result.Nulled
	batch.Tx().SetState(sourceStateKey(f.name), &f.state)
	if err := batch.Commit(f.ctx); err != nil {
		return err
	}
	result := batch.Result
	f.summary.Changes += result.Rows
	f.summary.Rejected += result.Rejected
	f.summary.Nulled += result.Nulled
	if result.Rejected > 0 {
		const format = "%d rejected, the first because %s; see `healthctl sql \"FROM rejects\"`"
		f.logger.Warn("source "+f.name, "rejects", fmt.Sprintf(format, result.Rejected, result.FirstRejects[0].Reason))
	}
	f.startCompaction(batch.Written())
	return f.closeBatch()
}

// startCompaction compacts tables while the log is read. It does nothing if the previous compaction is still running.
func (f *follower) startCompaction(written []*warehouse.Table) {
	ctx := f.ctx
	f.compaction.TryGo(func() error {
		err := f.warehouse.Compact(ctx, written...)
		if err != nil && ctx.Err() == nil {
			f.logger.Warn(err.Error())
		}
		return nil
	})
}
