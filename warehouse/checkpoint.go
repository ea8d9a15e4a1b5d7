package warehouse

import (
	"context"
	"errors"

	"healthctl/internal/sqlite"
)

// Commit numbers the warehouse's changes, in the order in which they took effect.
type Commit int64

// Checkpoint is a point in one warehouse's history. Every destination outside the warehouse keeps
// one, to say how far it has been written: a store, a sink, a backup. So a destination that was
// emptied or restored gets what it lacks.
type Checkpoint struct {
	Warehouse string `json:"warehouse"`
	Commit    Commit `json:"commit"`
	// Stamp tells apart two histories that share a number, as a restored copy and its original do.
	Stamp string `json:"stamp"`
}

// The reasons why a warehouse cannot go on from a checkpoint.
var (
	ErrForeignCheckpoint = errors.New("belongs to another warehouse")
	ErrCheckpointAhead   = errors.New("is ahead of this warehouse, as after restoring an older copy of it")
)

// Resume returns the commit up to which a destination is written: 0 for one without a checkpoint.
// It fails with one of the errors above for a checkpoint that is not in this warehouse's past.
func (w *Warehouse) Resume(ctx context.Context, c Checkpoint) (Commit, error) {
	if c.Warehouse == "" {
		return 0, nil
	}
	if c.Warehouse != w.id {
		return 0, ErrForeignCheckpoint
	}
	var last Commit
	if err := w.catalog.Read(ctx, func(catalog *sqlite.Tx) error {
		return catalog.Get("SELECT number FROM commits WHERE stamp = ?", sqlite.Args{c.Stamp}, &last)
	}); err != nil {
		return 0, err
	}
	if c.Commit > last {
		return 0, ErrCheckpointAhead
	}
	return c.Commit, nil
}

// Diverged reports whether an error of Resume says that the destination has another history.
func Diverged(err error) bool {
	return errors.Is(err, ErrForeignCheckpoint) || errors.Is(err, ErrCheckpointAhead)
}
