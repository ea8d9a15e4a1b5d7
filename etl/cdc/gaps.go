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

// TableUnpublished marks a table for a new copy.
func (f *follower) TableUnpublished(remote string) error {
	const reason = "it, or a partition of it, was not in the publication"
	return f.recordGap(change.ResyncRequest{Table: remote, Reason: reason})
}

// PublicationMissing makes the follower take a new position in the log.
func (f *follower) PublicationMissing() error {
	if f.state.Position == nil || f.state.Log != logIdentity(f.source) {
		return nil
	}
	f.state.Lost = "the publication was dropped"
	return f.recordGap(change.ResyncRequest{Reason: f.state.Lost})
}

func (f *follower) recordGap(request change.ResyncRequest) error {
	if f.state.Position == nil {
		return nil
	}
	if err := f.RequestResync(request); err != nil {
		return err
	}
	return f.commit()
}

// registerTopicTables adds the tables of a complete topic to the state. A table that is
// declared after reading began is due to be copied from the earlier messages.
func (f *follower) registerTopicTables(ctx context.Context, fromStart bool) error {
	// Format 1 does not list a topic's tables. There, a table that has columns was read from the start.
	unlisted := len(f.state.Tables) == 0
	for _, t := range f.tables {
		identity := tableIdentity(declared.RemoteName(t), "")
		if known := f.state.Tables[t.Name]; known != nil && known.Identity == identity && !fromStart {
			continue
		}
		stored, err := tables.ReadDeclared(ctx, f.warehouse, t.Name)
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
			f.logger.Info(fmt.Sprintf("copying %s from the topic's earlier messages", t.Name))
			due = append(due, declared.RemoteName(t))
			state.Copy = nil
			state.New = false
		}
	}
	if len(due) == 0 {
		return nil
	}
	batch, err := f.openBatch()
	if err != nil {
		return err
	}
	if err := f.topic.Replay(ctx, *f.state.Position, tableFilter{to: batch, names: due}); err != nil {
		return err
	}
	f.summary.Copied += batch.Result.Rows
	batch.Result.Rows = 0
	return f.commit()
}

// tableFilter passes on the changes of the tables with certain names at the source.
type tableFilter struct {
	to    change.Applier
	names []string
}

func (f tableFilter) Apply(row change.Row) error {
	if !slices.Contains(f.names, row.Shape.Table) {
		return nil
	}
	return f.to.Apply(row)
}

func (f tableFilter) RequestResync(request change.ResyncRequest) error {
	if !slices.Contains(f.names, request.Table) {
		return nil
	}
	return f.to.RequestResync(request)
}

// Reject does nothing: a message that cannot be understood was rejected when it was first read.
func (tableFilter) Reject(change.Origin, error) error { return nil }
