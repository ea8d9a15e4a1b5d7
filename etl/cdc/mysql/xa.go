package mysql

import (
	"cmp"
	"strings"

	"github.com/go-mysql-org/go-mysql/replication"
)

// xaTransaction is a two-phase transaction. The server logs its rows when it is prepared,
// but they count only once it commits, so they are kept in memory until then.
type xaTransaction struct {
	id     string
	start  checkpoint
	events []*replication.RowsEvent
}

// handleXA handles a statement that begins with XA. command is the rest of it.
func (h *eventHandler) handleXA(command string) error {
	verb, id, _ := strings.Cut(command, " ")
	switch verb {
	case "START":
		h.beginTransaction(false, &xaTransaction{start: h.checkpoint})
	case "END":
		if h.xa != nil {
			h.xa.id = id
		}
	case "ROLLBACK":
		h.inTransaction = false
		delete(h.prepared, id)
	case "COMMIT":
		h.inTransaction = false
		xa, known := h.prepared[id]
		if !known {
			return h.resyncAll("an XA transaction committed that was prepared before the log was followed")
		}
		delete(h.prepared, id)
		return h.commitXA(xa)
	}
	return nil
}

func (h *eventHandler) prepareXA(event *replication.BinlogEvent) error {
	xa := cmp.Or(h.xa, &xaTransaction{})
	h.inTransaction = false
	h.xa = nil
	// XA COMMIT … ONE PHASE is logged as a prepare event whose first byte is set.
	body, ok := event.Event.(*replication.GenericEvent)
	if ok && len(body.Data) > 0 && body.Data[0] != 0 {
		return h.commitXA(xa)
	}
	h.prepared[xa.id] = xa
	return nil
}

func (h *eventHandler) commitXA(xa *xaTransaction) error {
	for _, e := range xa.events {
		if err := h.handleRows(e); err != nil {
			return err
		}
	}
	return nil
}
