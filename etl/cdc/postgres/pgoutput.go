package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"

	"healthctl/etl/cdc/change"
	"healthctl/internal/engine"
	"healthctl/warehouse"
)

// messageHandler turns the messages of the pgoutput plugin into calls of a sink, and keeps track of transactions.
type messageHandler struct {
	server *Server
	sink   change.Sink

	// at is where the latest transaction ended, and saved is how far the sink has stored the log.
	at    change.Position
	saved change.Offset
	// commit is where the open transaction commits. It is 0 if none is open.
	commit change.Offset
	// tableIndex gives, for each followed table and partition, the table's position in Server.tables.
	tableIndex map[uint32]int
	relations  map[uint32]*relation
	newKeys    newKeys
}

// relation is a table's columns as the log had them at some time.
type relation struct {
	shape *change.Shape
	// key lists the positions of the columns that identify a row.
	key []int
	// deferrable lists the positions of the table's unique key, if two rows may share that key for a while.
	deferrable []int
}

func newMessageHandler(s *Server, from change.Position, sink change.Sink) *messageHandler {
	return &messageHandler{
		server:     s,
		sink:       sink,
		at:         from,
		saved:      from.Offset,
		tableIndex: s.published.tableIndex(),
		relations:  map[uint32]*relation{},
	}
}

func (h *messageHandler) inTransaction() bool { return h.commit != 0 }

// reportPosition tells the sink how far the log has been read, unless a transaction is open.
func (h *messageHandler) reportPosition(idle bool) error {
	if h.inTransaction() {
		return nil
	}
	saved, err := h.sink.Reached(h.at, idle)
	h.saved = max(h.saved, saved.Offset)
	return err
}

// handleKeepalive moves the position past log records that concern no followed table.
func (h *messageHandler) handleKeepalive(end change.Offset) error {
	if !h.inTransaction() {
		h.at.Offset = max(h.at.Offset, end)
	}
	return h.reportPosition(false)
}

func (h *messageHandler) handle(ctx context.Context, message pglogrepl.Message) error {
	switch m := message.(type) {
	case *pglogrepl.BeginMessage:
		// FinalLSN is where the commit record starts. If the log once ended just there, the commit came later.
		h.commit = change.Offset(m.FinalLSN) + 1
		h.newKeys = newKeys{}
	case *pglogrepl.CommitMessage:
		h.commit = 0
		h.at.Offset = change.Offset(m.TransactionEndLSN)
		return h.reportPosition(false)
	case *pglogrepl.RelationMessage:
		return h.handleRelation(ctx, m)
	case *pglogrepl.InsertMessage:
		return h.handleRow(ctx, m.RelationID, nil, m.Tuple, true)
	case *pglogrepl.UpdateMessage:
		wholeOldRow := m.OldTupleType == pglogrepl.UpdateMessageTupleTypeOld
		return h.handleRow(ctx, m.RelationID, m.OldTuple, m.NewTuple, wholeOldRow)
	case *pglogrepl.DeleteMessage:
		wholeOldRow := m.OldTupleType == pglogrepl.DeleteMessageTupleTypeOld
		return h.handleRow(ctx, m.RelationID, m.OldTuple, nil, wholeOldRow)
	case *pglogrepl.TruncateMessage:
		return h.handleTruncate(m)
	}
	return nil
}

func (h *messageHandler) handleTruncate(m *pglogrepl.TruncateMessage) error {
	for _, id := range m.RelationIDs {
		r := h.relations[id]
		if r == nil {
			continue
		}
		request := change.ResyncRequest{
			Table: r.shape.Table, Reason: "it was emptied by TRUNCATE", Archives: true, At: h.commit,
		}
		if err := h.sink.RequestResync(request); err != nil {
			return err
		}
	}
	return nil
}

// handleRelation records a relation's columns. The server sends them before its first row, and after each change.
func (h *messageHandler) handleRelation(ctx context.Context, m *pglogrepl.RelationMessage) error {
	delete(h.relations, m.RelationID)
	at, followed := h.tableIndex[m.RelationID]
	if !followed {
		return nil
	}
	table := h.server.tables[at]
	current, err := h.server.Describe(ctx, table)
	if err != nil {
		return err
	}
	const keyFlag = 1
	deferrable := h.server.published.Relations[m.RelationID].Deferrable && len(current.Unique) > 0
	r := &relation{shape: &change.Shape{Table: table}}
	for i, c := range m.Columns {
		column := warehouse.Column{Name: c.Name, Type: warehouse.Text}
		if known := columnIndex(current.Columns, c.Name); known >= 0 {
			column = current.Columns[known]
		}
		r.shape.Columns = append(r.shape.Columns, column)
		if c.Flags&keyFlag != 0 {
			r.key = append(r.key, i)
		}
		if deferrable && slices.Contains(current.Unique[0], c.Name) {
			r.deferrable = append(r.deferrable, i)
		}
	}
	h.relations[m.RelationID] = r
	return h.sink.Altered(table)
}

func (r *relation) values(tuple *pglogrepl.TupleData) []change.Value {
	if tuple == nil {
		return nil
	}
	values := make([]change.Value, len(tuple.Columns))
	for i, c := range tuple.Columns {
		switch c.DataType {
		case pglogrepl.TupleDataTypeText:
			// The copy is never nil, so that empty text is not taken for NULL.
			values[i] = valueOf(r.shape.Columns[i], append([]byte{}, c.Data...))
		case pglogrepl.TupleDataTypeToast:
			values[i].Kind = change.Unchanged
		}
	}
	return values
}

func (h *messageHandler) handleRow(
	ctx context.Context, relationID uint32, before, after *pglogrepl.TupleData, certain bool,
) error {
	r := h.relations[relationID]
	if r == nil {
		return nil
	}
	row := change.Row{Shape: r.shape, Before: r.values(before), After: r.values(after), Certain: certain, At: h.commit}
	for i, v := range row.After {
		if v.Kind == change.Unchanged && !certain {
			if err := h.fetchUnchanged(ctx, r, row.After, i); err != nil {
				return err
			}
		}
	}
	if r.deferrable != nil && certain && h.newKeys.ambiguous(row, r.deferrable) {
		return h.sink.RequestResync(change.ResyncRequest{
			Table: r.shape.Table, Reason: "rows exchanged their deferrable keys", At: h.commit,
		})
	}
	return h.sink.Apply(row)
}

// fetchUnchanged fills in a large (TOAST) value that an update did not change, and that the log therefore leaves out.
// The table's present value is good enough: if it has changed since, the log will bring that change too.
func (h *messageHandler) fetchUnchanged(ctx context.Context, r *relation, row []change.Value, i int) error {
	columns := r.shape.Columns
	var key [][]byte
	for _, at := range r.key {
		key = append(key, []byte(row[at].Text))
	}
	keyColumns := engine.List(r.key, func(at int) string { return quote(columns[at].Name) })
	query := fmt.Sprintf("SELECT %s FROM %s WHERE (%s) = (%s)",
		quote(columns[i].Name), quoteTable(r.shape.Table), keyColumns, placeholders(len(key)))
	row[i] = change.Value{}
	err := h.server.primary.each(ctx, query, key, func(cells [][]byte) error {
		row[i] = valueOf(columns[i], cells[0])
		return nil
	})
	const codeUndefinedColumn = "42703"
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok && failure.Code == codeUndefinedColumn {
		return nil // the column has been dropped since, so its value is not needed
	}
	return err
}
