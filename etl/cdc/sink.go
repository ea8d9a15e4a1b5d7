package cdc

import (
	"time"

	"healthctl/etl/cdc/change"
	"healthctl/etl/load/declared"
)

const (
	// maxBatchAge is how long changes are gathered for one commit while more keep coming.
	maxBatchAge = time.Second
	// positionInterval is how often the position is stored while it moves without any rows.
	positionInterval = 2 * time.Second
)

// Apply stores one change, unless a finished or a coming copy includes it.
func (f *follower) Apply(row change.Row) error {
	batch, err := f.openBatch()
	if err != nil {
		return err
	}
	state := f.state.Tables[batch.LocalName(row.Shape.Table)]
	if state != nil && (state.Copy != nil || state.latestCopyHas(row.At)) {
		return nil
	}
	if f.source.ReadFrom != "" {
		return f.markStale(row)
	}
	return batch.Apply(row)
}

// Reject keeps a message that could not be understood.
func (f *follower) Reject(message change.Origin, reason error) error {
	batch, err := f.openBatch()
	if err != nil {
		return err
	}
	return batch.Reject(message, reason)
}

// RequestResync marks the tables concerned for a new copy.
func (f *follower) RequestResync(request change.ResyncRequest) error {
	batch, err := f.openBatch()
	if err != nil {
		return err
	}
	if f.db == nil {
		return batch.RequestResync(request)
	}
	for _, t := range f.tables {
		remote := declared.RemoteName(t)
		state := f.state.Tables[t.Name]
		if state == nil || request.Table != "" && request.Table != remote {
			continue
		}
		alreadyCopied := state.latestCopyHas(request.At)
		// Even a change that the copy includes explains the dates that this copy found empty.
		if request.Archives && (!alreadyCopied || state.CatchUp != nil) {
			state.Archives = true
		}
		if alreadyCopied {
			continue
		}
		w, err := batch.Writer(remote)
		if err != nil {
			return err
		}
		state.Copy = &copyState{Reason: request.Reason}
		w.SetCopying(true)
	}
	return nil
}

// Reached commits if a commit is due. It ends the attempt if a copy is due, or if a sync with once has caught up.
func (f *follower) Reached(p change.Position, idle bool) (change.Position, error) {
	saved := *f.state.Position
	if err := f.pollLogEnd(); err != nil {
		return saved, err
	}
	copies := f.copiesAt(p.Offset)
	caughtUp := f.target != nil && p.Offset >= f.target.offset && !copies.due && !copies.ahead
	rowsDue := f.batch != nil && (caughtUp || idle || time.Since(f.batchOpened) >= maxBatchAge)
	positionDue := p != saved && (caughtUp && f.once || time.Since(f.lastCommit) >= positionInterval)
	if rowsDue || positionDue || copies.due || copies.reached {
		if err := f.commitAt(p); err != nil {
			return saved, err
		}
		saved = p
	}
	if copies.due {
		return saved, errCopyDue
	}
	if !caughtUp {
		return saved, nil
	}
	if err := f.recordCaughtUp(); err != nil {
		return saved, err
	}
	if f.once {
		return saved, errCaughtUp
	}
	return saved, nil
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
	for _, t := range f.state.Tables {
		switch {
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

// commitAt stores all that the log has given before a position.
func (f *follower) commitAt(p change.Position) error {
	if err := f.rereadStale(); err != nil {
		return err
	}
	if err := f.releaseCopies(p.Offset); err != nil {
		return err
	}
	hasRows := f.batch != nil
	f.state.Position = &p
	if err := f.commit(); err != nil {
		return err
	}
	if !hasRows {
		return nil
	}
	return f.recordProgress()
}
