package cdc

import (
	"context"
	"errors"
	"fmt"

	"healthctl/etl/cdc/change"
	"healthctl/etl/load/declared"
	"healthctl/warehouse/tables"
)

// This file deals with a complete topic, whose messages are the rows. It has no database to copy a table from,
// so a table is copied by reading the topic's earlier messages again.

// truncation is the latest TRUNCATE of a table in a topic with several partitions.
// The other partitions may bring rows from before it, and may have brought rows from after it.
type truncation struct {
	Partition int32        `json:"partition"`
	Offset    int64        `json:"offset"`
	Order     change.Order `json:"order"`
}

var errUnordered = change.Refuse(errors.New("it was emptied by TRUNCATE, and a message in another partition " +
	"does not show whether its rows came before that; declare the source with `read_from`, " +
	"or have the connector send all of a table's messages to one partition"))

// hasRemoved reports whether the rows of a message came before the TRUNCATE. t may be nil.
func (t *truncation) hasRemoved(message *change.Origin) (bool, error) {
	if t == nil {
		return false, nil
	}
	if message.Partition == t.Partition {
		return message.Line < t.Offset, nil
	}
	order := message.Order.Compare(t.Order)
	if order == 0 {
		return false, errUnordered
	}
	return order < 0, nil
}

// applyMessage stores a row of a message, unless a TRUNCATE has removed it.
func (f *follower) applyMessage(table string, row change.Row) error {
	if removed, err := f.state.Tables[table].Truncated.hasRemoved(row.Origin); err != nil || removed {
		return change.Blame(table, err)
	}
	return f.batch.ApplyTo(table, row)
}

// applyStatement handles a message without rows. It reports whether the table must be copied for it.
func (f *follower) applyStatement(table string, request change.ResyncRequest) (needsCopy bool, err error) {
	w, err := f.writer(table)
	if err != nil {
		return false, err
	}
	if !request.Truncates || f.topic.Partitions() == 1 || w.IsOfOtherDatabase(request.Database) {
		return false, f.batch.ResyncTable(table, request)
	}
	state, message := f.state.Tables[table], request.Origin
	latest := state.Truncated
	if latest != nil && latest.Partition == message.Partition && latest.Offset >= message.Line {
		return false, nil
	}
	if latest != nil && latest.Partition != message.Partition && message.Order.Compare(latest.Order) < 0 {
		return false, nil
	}
	state.Truncated = &truncation{Partition: message.Partition, Offset: message.Line, Order: message.Order}
	return true, nil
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

var errLaterTruncate = errors.New("the messages have a later TRUNCATE")

// copyFromTopic applies the messages before the follower's position to a table, in one commit.
func (f *follower) copyFromTopic(ctx context.Context, t declaredTable) error {
	f.logger.Info(fmt.Sprintf("copying %s from the topic's earlier messages", t.Name))
	state := f.state.Tables[t.Name]
	w, err := f.writer(t.Name)
	for first := true; first && err == nil || errors.Is(err, errLaterTruncate); first = false {
		err = f.replay(ctx, w, state.Truncated)
	}
	if err != nil {
		return err
	}
	if latest := state.Truncated; latest != nil {
		err = f.topic.CheckHas(ctx, latest.Partition, latest.Offset)
	} else {
		err = f.topic.CheckComplete(ctx)
	}
	if err != nil {
		return err
	}
	*state = tableState{Identity: state.Identity, Truncated: state.Truncated}
	w.SetCopying(false)
	f.summary.Copied += f.batch.Result.Rows
	f.batch.Result.Rows = 0
	return f.commit()
}

func (f *follower) replay(ctx context.Context, w *declared.Writer, after *truncation) error {
	if after != nil {
		if err := w.Truncate(ctx); err != nil {
			return err
		}
	}
	return f.topic.Replay(ctx, *f.state.Position, replayer{f, f.table(w.Name)})
}

// replayer applies the earlier messages about one table.
type replayer struct {
	f     *follower
	table declaredTable
}

func (r replayer) Apply(row change.Row) error {
	if row.Shape.Table != declared.RemoteName(r.table) {
		return nil
	}
	return r.f.applyMessage(r.table.Name, row)
}

func (r replayer) RequestResync(request change.ResyncRequest) error {
	if request.Table != declared.RemoteName(r.table) {
		return nil
	}
	needsCopy, err := r.f.applyStatement(r.table.Name, request)
	if needsCopy {
		return errLaterTruncate
	}
	return err
}

// Reject does nothing: a message that cannot be understood was rejected when it was first read.
func (replayer) Reject(change.Origin, error) error { return nil }
