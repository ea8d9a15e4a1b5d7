package cdc

import (
	"context"
	"fmt"
	"slices"

	"healthctl/etl/cdc/change"
	"healthctl/etl/load/declared"
	"healthctl/warehouse/tables"
)

// This file deals with tables whose changes a log has not given: those that PostgreSQL did not publish,
// and those of a topic that were declared after their first messages had been read.

// TableUnpublished has a table copied again.
func (f *follower) TableUnpublished(remote string) error {
	return f.recordGap(change.ResyncRequest{Table: remote, Reason: "it, or a partition of it, was not in the publication"})
}

// PublicationMissing has the follower take a new place in the log.
func (f *follower) PublicationMissing() error {
	if f.state.Position == nil || f.state.Home != homeOf(f.source) {
		return nil
	}
	f.state.Lost = "the publication was dropped"
	return f.recordGap(change.ResyncRequest{Reason: f.state.Lost})
}

func (f *follower) recordGap(d change.ResyncRequest) error {
	if f.state.Position == nil {
		return nil
	}
	if err := f.RequestResync(d); err != nil {
		return err
	}
	return f.commit()
}

// registerTopicTables lists the tables of a topic whose messages are the rows. A table that is
// declared after reading began is due to be copied from the earlier messages.
func (f *follower) registerTopicTables(ctx context.Context, fromStart bool) error {
	// Format 1 does not list a topic's tables. Those that it has read from are stored.
	unlisted := len(f.state.Tables) == 0
	for _, t := range f.tables {
		identity := declared.RemoteName(t) + " "
		if known := f.state.Tables[t.Name]; known != nil && known.Identity == identity && !fromStart {
			continue
		}
		stored, err := tables.ReadDeclared(ctx, f.Warehouse, t.Name)
		if err != nil {
			return err
		}
		if fromStart || unlisted && len(stored.Columns) > 0 {
			f.state.Tables[t.Name] = &tableState{Identity: identity}
		} else {
			f.state.Tables[t.Name] = &tableState{Identity: identity, New: true, Copy: &copyState{}}
		}
	}
	return nil
}

// copyFromTopic applies the messages before the follower's position to the tables that are due, in one commit.
func (f *follower) copyFromTopic(ctx context.Context) error {
	var due []string
	for _, t := range f.tables {
		if state := f.state.Tables[t.Name]; state.Copy != nil {
			f.Logger.Warn(fmt.Sprintf("copying %s from the topic's earlier messages", t.Name))
			due = append(due, declared.RemoteName(t))
			state.Copy, state.New = nil, false
		}
	}
	if len(due) == 0 {
		return nil
	}
	a, err := f.open()
	if err != nil {
		return err
	}
	if err := f.topic.Replay(ctx, *f.state.Position, someTables{a, due}); err != nil {
		return err
	}
	f.summary.Copied += a.Result.Rows
	a.Result.Rows = 0
	return f.commit()
}

// someTables passes on the changes of the tables with certain names at the source.
type someTables struct {
	to    change.Applier
	names []string
}

func (s someTables) Apply(row change.Row) error {
	if !slices.Contains(s.names, row.Shape.Table) {
		return nil
	}
	return s.to.Apply(row)
}

func (s someTables) RequestResync(d change.ResyncRequest) error {
	if !slices.Contains(s.names, d.Table) {
		return nil
	}
	return s.to.RequestResync(d)
}

// Reject does nothing: a message that cannot be understood was rejected when it was first read.
func (someTables) Reject(change.Origin, error) error { return nil }
