package warehouse

import (
	"context"
	"errors"
	"slices"
	"strings"

	"healthctl/internal/sqlite"
)

// Consumer keeps something up to date with the tables that it reads. It has a
// cursor on each, and its work is whatever has changed above that cursor.
type Consumer struct {
	// Name also names its lock.
	Name   string
	Inputs []*Table
	// Version is a hash of its definition. A new one makes all its output stale.
	Version string
}

const (
	versionPrefix = "consumer/"
	// droppedVersion equals no real version, so a consumer that comes back starts over.
	droppedVersion = "dropped"
)

// ConsumerTx is a transaction in which a consumer reads its changes, and commits
// its output together with its cursors. The caller holds the consumer's lock.
type ConsumerTx struct {
	*Tx
	// Consumer may be completed until Advance, where its inputs or its version depend on the snapshot.
	Consumer Consumer
	// StoredVersion is the version that last advanced. It is empty for a new consumer, and for one of format 1.
	StoredVersion string
}

// Consume begins a transaction that reads a consumer's inputs and any further tables.
func (w *Warehouse) Consume(ctx context.Context, c Consumer, further ...*Table) (*ConsumerTx, error) {
	tx := &ConsumerTx{Consumer: c}
	if err := w.State(ctx, versionPrefix+c.Name, &tx.StoredVersion); err != nil {
		return nil, err
	}
	var err error
	tx.Tx, err = w.Begin(ctx, slices.Concat(c.Inputs, further)...)
	if err != nil {
		return nil, err
	}
	return tx, nil
}

// Outdated reports whether the stored output follows another definition, so that all of it is stale.
func (tx *ConsumerTx) Outdated() bool { return tx.StoredVersion != tx.Consumer.Version }

// Since returns the commit up to which the consumer has dealt with t.
func (tx *ConsumerTx) Since(t *Table) Commit { return tx.Cursor(tx.Consumer.Name, t) }

// Changes is what has happened to a table above a cursor.
type Changes struct {
	// Files hold the new, changed and deleted rows.
	Files []File
	// Purged holds the days that have lost rows to a purge, which leaves no row behind to tell of it.
	// In a table without a time column, it is the zero Days. Days before 1970, such as
	// the one under which undated rows are filed, are listed apart from later days.
	Purged []Days
}

// Any reports whether anything has happened.
func (c Changes) Any() bool { return len(c.Files) > 0 || len(c.Purged) > 0 }

// ChangesSince returns what has happened to t after a commit.
func (s *Snapshot) ChangesSince(t *Table, since Commit) Changes {
	changes := Changes{Files: s.Changed(t, Region{}, since)}
	for _, purge := range s.Metadata(t).Purges {
		if purge.Commit > since {
			changes.Purged = append(changes.Purged, purge.Days)
		}
	}
	return changes
}

// Pending returns the changes to t that the consumer has not dealt with.
func (tx *ConsumerTx) Pending(t *Table) Changes { return tx.ChangesSince(t, tx.Since(t)) }

// HasWork reports whether the consumer is outdated, or any of its inputs has changed.
func (tx *ConsumerTx) HasWork() bool {
	changed := func(t *Table) bool { return tx.Pending(t).Any() }
	return tx.Outdated() || slices.ContainsFunc(tx.Consumer.Inputs, changed)
}

// Advance moves the cursors, with the commit, to where the transaction began. Changes that arrived since stay pending.
func (tx *ConsumerTx) Advance() { tx.AdvanceTo(tx.Position.Commit) }

// AdvanceTo moves the cursors to a commit, and stores the version. It drops the cursors on former inputs.
func (tx *ConsumerTx) AdvanceTo(position Commit) {
	c := tx.Consumer
	tx.note(func(catalog *sqlite.Tx) error {
		if err := catalog.Exec("DELETE FROM cursors WHERE job = ?", c.Name); err != nil {
			return err
		}
		cursor := func(i int) sqlite.Args { return sqlite.Args{c.Name, c.Inputs[i].Name, position} }
		const insert = "INSERT OR REPLACE INTO cursors VALUES (?, ?, ?)"
		if err := catalog.ExecEach(insert, len(c.Inputs), cursor); err != nil {
			return err
		}
		return writeState(catalog, versionPrefix+c.Name, c.Version)
	})
}

// DropConsumers removes the cursors of the consumers whose names have a prefix, but for those
// that are kept. A cursor that nobody moves would keep deleted rows in the files for ever.
func (w *Warehouse) DropConsumers(ctx context.Context, prefix string, kept []string) error {
	var gone []string
	if err := w.catalog.Read(ctx, func(c *sqlite.Tx) error {
		var name string
		return c.Each("SELECT DISTINCT job FROM cursors", nil, []any{&name}, func() error {
			if strings.HasPrefix(name, prefix) && !slices.Contains(kept, name) {
				gone = append(gone, name)
			}
			return nil
		})
	}); err != nil {
		return err
	}
	for _, name := range gone {
		if err := w.dropConsumer(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

// dropConsumer passes over a consumer that another process is running, since that one still exists.
func (w *Warehouse) dropConsumer(ctx context.Context, name string) error {
	unlock, err := w.TryLock(name)
	if errors.Is(err, ErrBusy) {
		return nil
	}
	if err != nil {
		return err
	}
	defer unlock()
	return w.catalog.Write(ctx, func(c *sqlite.Tx) error {
		if err := c.Exec("DELETE FROM cursors WHERE job = ?", name); err != nil {
			return err
		}
		return writeState(c, versionPrefix+name, droppedVersion)
	})
}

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

// Head returns the number of the latest commit.
func (w *Warehouse) Head(ctx context.Context) (Commit, error) {
	var p Checkpoint
	err := w.catalog.Read(ctx, func(c *sqlite.Tx) error { return w.readPosition(c, &p) })
	return p.Commit, err
}

func (w *Warehouse) readPosition(c *sqlite.Tx, p *Checkpoint) error {
	p.Warehouse = w.id
	return c.Get("SELECT number, stamp FROM commits ORDER BY number DESC LIMIT 1", nil, &p.Commit, &p.Stamp)
}
