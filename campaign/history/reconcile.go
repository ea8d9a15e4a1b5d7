package history

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"healthctl/campaign/delivery"
	"healthctl/campaign/registry"
	"healthctl/internal/calendar"
	"healthctl/internal/engine"
	"healthctl/internal/store"
	"healthctl/sql"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// WeeklyKeyWeeks is how long the idempotency keys of the weekly push are kept.
// After that, only the table deliveries says who has had a week.
const WeeklyKeyWeeks = 4

// The errors of an outbox that cannot be trusted to know who has had what.
var (
	ErrHeld = errors.New("the outbox is new or restored, so what was already due may have been sent, " +
		"and is held back; to send it to all who are not known to have had it, " +
		"pass --adopt to `healthctl weekly push` or `healthctl campaign run`")
	ErrForeignOutbox = errors.New("the store's outbox belongs to another warehouse; check --data and --store, " +
		"or pass --adopt to `healthctl weekly push` or `healthctl campaign run`")
)

// sends is what the warehouse remembers of the outbox: its serial, and when the last real message ended.
type sends struct {
	Serial int64           `json:"serial"`
	Latest calendar.Micros `json:"latest"`
}

const sendsState = "outbox"

// noteSends raises the outbox's serial first, and the warehouse's with the commit.
// So an outbox is behind the warehouse only if it is new or restored.
func (h *History) noteSends(ctx context.Context, tx *warehouse.Tx, latest calendar.Micros) error {
	var known sends
	if err := h.Warehouse.State(ctx, sendsState, &known); err != nil {
		return err
	}
	mark, err := h.Outbox.EditMark(ctx, func(m *delivery.Mark) { m.Serial++ })
	tx.SetState(sendsState, sends{Serial: mark.Serial, Latest: max(latest, known.Latest)})
	return err
}

// NoteRestore tells a warehouse that has been restored that it has lost track of
// what was sent. Its outbox then holds back all that was already due.
func NoteRestore(ctx context.Context, w *warehouse.Warehouse) error {
	var known sends
	if err := w.State(ctx, sendsState, &known); err != nil {
		return err
	}
	const beyondAnyOutbox = 1 << 32
	known.Serial += beyondAnyOutbox
	known.Latest = max(known.Latest, calendar.At(w.Now()))
	return w.Note(ctx, sendsState, known)
}

// compare reads what the warehouse knows of the outbox, and then the outbox itself.
func (h *History) compare(ctx context.Context) (states delivery.CampaignStates, known sends, err error) {
	if err := h.Warehouse.State(ctx, sendsState, &known); err != nil {
		return states, known, err
	}
	states, err = h.Outbox.Present(ctx)
	if err == nil && states.Warehouse != "" && states.Warehouse != h.Warehouse.ID() {
		err = ErrForeignOutbox
	}
	return states, known, err
}

// Reconcile sets the fence of an outbox that is behind the warehouse, and returns the campaigns' present states.
// The fence holds back everything that was due before it.
func (h *History) Reconcile(ctx context.Context) (delivery.CampaignStates, error) {
	states, known, err := h.compare(ctx)
	if err != nil {
		return states, err
	}
	behind := states.Serial < known.Serial
	if !behind && states.Warehouse != "" && (states.Real || h.Rehearsal) {
		return states, nil
	}
	if behind {
		// The fence is set first, since restoring the keys takes a while.
		_, err := h.Outbox.EditMark(ctx, func(m *delivery.Mark) { m.Fence = max(m.Fence, known.Latest, h.now()) })
		if err != nil {
			return states, err
		}
		if err := h.restoreKeys(ctx); err != nil {
			return states, err
		}
	}
	_, err = h.Outbox.EditMark(ctx, func(m *delivery.Mark) {
		m.Warehouse = h.Warehouse.ID()
		m.Real = m.Real || !h.Rehearsal
		if behind {
			m.Serial = max(m.Serial, known.Serial)
			m.Restored = calendar.At(time.Now())
		}
	})
	if err != nil {
		return states, err
	}
	return h.Outbox.Present(ctx)
}

// restoreKeys gives the outbox the idempotency key of every message that the warehouse has a record of.
func (h *History) restoreKeys(ctx context.Context) error {
	return h.read(ctx, func(s *warehouse.Snapshot, e *engine.Engine) error {
		outcomes, err := h.Outcomes(ctx, s, warehouse.Region{})
		if err != nil {
			return err
		}
		recorded := map[store.RecordKey][]delivery.Recorded{}
		var d delivery.Delivery
		var m delivery.Recorded
		add := func() error {
			key := d.IdempotencyKey()
			// The messages of one key are restored in one call.
			if len(recorded) >= keysPerCall && recorded[key] == nil {
				if err := h.Outbox.RestoreIdempotencyKeys(ctx, recorded); err != nil {
					return err
				}
				clear(recorded)
			}
			recorded[key] = append(recorded[key], m)
			return nil
		}
		query := sql.With([]sql.Step{outcomes}, sql.Text("campaign/recorded_messages"))
		dest := []any{&d.Campaign, &d.Occurrence, &d.SSOID, &m.ID, &m.Had, &m.Queued}
		weeklySince := h.now() - WeeklyKeyWeeks*7*calendar.FullDay
		if err := e.Each(ctx, query, dest, add, delivery.Weekly, int64(weeklySince)); err != nil {
			return err
		}
		return h.Outbox.RestoreIdempotencyKeys(ctx, recorded)
	}, tables.Deliveries)
}

// Adopt makes the outbox this warehouse's, and lets what was held back leave.
func (h *History) Adopt(ctx context.Context) error {
	_, err := h.Outbox.EditMark(ctx, func(m *delivery.Mark) {
		if m.Warehouse != h.Warehouse.ID() {
			m.Warehouse = h.Warehouse.ID()
			m.Serial = 0
		}
	})
	if err != nil {
		return err
	}
	if _, err := h.Reconcile(ctx); err != nil {
		return err
	}
	_, err = h.Outbox.EditMark(ctx, func(m *delivery.Mark) { m.Fence = 0 })
	return err
}

// CheckHeld returns ErrHeld if the fence keeps anything waiting.
func (h *History) CheckHeld(ctx context.Context) error {
	states, err := h.Outbox.CampaignStates.Get(ctx)
	if err != nil || states.Fence == 0 {
		return err
	}
	waiting, err := h.anyDueBy(ctx, states.Fence)
	if err != nil || !waiting {
		return err
	}
	return ErrHeld
}

// HoldsMessages reports whether the fence keeps anything waiting, or will once it is set. It changes nothing.
func (h *History) HoldsMessages(ctx context.Context) (bool, error) {
	states, known, err := h.compare(ctx)
	if err != nil {
		return false, err
	}
	if states.Serial < known.Serial {
		return h.anyDueBy(ctx, max(states.Fence, known.Latest, h.now()))
	}
	return h.anyDueBy(ctx, states.Fence)
}

func (h *History) anyDueBy(ctx context.Context, due calendar.Micros) (bool, error) {
	depths, err := h.Store.Batches().Depths(ctx, math.MinInt64, due)
	return slices.ContainsFunc(depths, func(d store.Depth) bool {
		return d.Size > 0 && (slices.Contains(delivery.Unsent, d.Queue) || d.Queue == registry.TimerQueue)
	}), err
}

// Trusted returns why the outbox holds messages back, if it does or will. It changes nothing.
func (h *History) Trusted(ctx context.Context) error {
	states, known, err := h.compare(ctx)
	if err == nil && (states.Fence > 0 || states.Serial < known.Serial) {
		return ErrHeld
	}
	return err
}
