package campaign

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"healthctl/campaign/delivery"
	"healthctl/internal/calendar"
	"healthctl/internal/store"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// The errors of an outbox that cannot be trusted to know who has had what.
var (
	ErrHeld = errors.New("the outbox is new or restored, so what was already due may have been sent, and is held back; " +
		"to send it to all who are not known to have had it, pass --adopt to `healthctl weekly push` or `healthctl campaign run`")
	ErrForeignOutbox = errors.New("the store's outbox belongs to another warehouse; check --data and --store, " +
		"or pass --adopt to `healthctl weekly push` or `healthctl campaign run`")
)

// sends is the warehouse's own memory of the outbox.
type sends struct {
	Serial int64           `json:"serial"`
	Latest calendar.Micros `json:"latest"`
}

const sendsState = "outbox"

// noteSends raises the outbox's serial, and then with the commit the warehouse's. So only a new or restored outbox is ever behind.
func (c *Campaigns) noteSends(ctx context.Context, tx *warehouse.Tx, latest calendar.Micros) error {
	var known sends
	if err := c.Warehouse.State(ctx, sendsState, &known); err != nil {
		return err
	}
	mark, err := c.Outbox.EditMark(ctx, func(m *delivery.Mark) { m.Serial++ })
	tx.SetState(sendsState, sends{mark.Serial, max(latest, known.Latest)})
	return err
}

// NoteRestore tells a warehouse that has been restored that it has lost track of
// what was sent. Its outbox then holds back all that was already due.
func NoteRestore(ctx context.Context, w *warehouse.Warehouse) error {
	var known sends
	if err := w.State(ctx, sendsState, &known); err != nil {
		return err
	}
	// No outbox has come this far.
	return w.Note(ctx, sendsState, sends{known.Serial + 1<<32, max(known.Latest, calendar.At(w.Now()))})
}

// compare reads what the warehouse knows of the outbox, and then the outbox itself.
func (c *Campaigns) compare(ctx context.Context) (board delivery.CampaignStates, known sends, err error) {
	if err := c.Warehouse.State(ctx, sendsState, &known); err != nil {
		return board, known, err
	}
	if board, err = c.Outbox.Present(ctx); err == nil && cmp.Or(board.Warehouse, c.Warehouse.ID()) != c.Warehouse.ID() {
		err = ErrForeignOutbox
	}
	return board, known, err
}

// reconcile fences an outbox that is behind the warehouse, and returns the present board.
func (c *Campaigns) reconcile(ctx context.Context) (delivery.CampaignStates, error) {
	board, known, err := c.compare(ctx)
	if err != nil {
		return board, err
	}
	behind := board.Serial < known.Serial
	if !behind && board.Warehouse != "" && (board.Real || c.Rehearsal()) {
		return board, nil
	}
	if behind {
		// The fence goes up first, since the tickets take a while.
		if _, err := c.Outbox.EditMark(ctx, func(m *delivery.Mark) { m.Fence = max(m.Fence, known.Latest, c.now()) }); err != nil {
			return board, err
		}
		if err := c.restoreTickets(ctx); err != nil {
			return board, err
		}
	}
	if _, err := c.Outbox.EditMark(ctx, func(m *delivery.Mark) {
		if m.Warehouse, m.Real = c.Warehouse.ID(), m.Real || !c.Rehearsal(); behind {
			m.Serial, m.Restored = max(m.Serial, known.Serial), calendar.At(time.Now())
		}
	}); err != nil {
		return board, err
	}
	return c.Outbox.Present(ctx)
}

// restoreTickets tells the outbox of every message that the warehouse has a record of.
func (c *Campaigns) restoreTickets(ctx context.Context) (err error) {
	s, err := c.Warehouse.Snapshot(ctx, tables.Deliveries)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	e, err := c.Warehouse.WideEngine()
	if err != nil {
		return err
	}
	outcomes, err := c.outcomes(ctx, s, warehouse.Region{})
	if err != nil {
		return err
	}
	// The weekly push asks the warehouse itself, so only its last weeks could be in a parcel still.
	query := `SELECT campaign, turn, ssoid, id, bool_or(had), min(epoch_us(queued_at)) FROM (` + outcomes + `)
		WHERE NOT rehearsal AND (campaign <> $1 OR epoch_us(ended_at) > $2) GROUP BY ALL ORDER BY ALL`
	turns := map[store.RecordKey][]delivery.Recorded{}
	var l delivery.Delivery
	var m delivery.Recorded
	if err := e.Each(ctx, query, []any{&l.Campaign, &l.Occurrence, &l.SSOID, &m.ID, &m.Had, &m.Queued}, func() error {
		label := l.IdempotencyKey()
		// A turn's messages stay in one batch.
		if len(turns) >= batchUsers && turns[label] == nil {
			if err := c.Outbox.RestoreIdempotencyKeys(ctx, turns); err != nil {
				return err
			}
			clear(turns)
		}
		turns[label] = append(turns[label], m)
		return nil
	}, delivery.Weekly, int64(c.now()-ticketWeeks*7*calendar.FullDay)); err != nil {
		return err
	}
	return c.Outbox.RestoreIdempotencyKeys(ctx, turns)
}

// Adopt makes the outbox this warehouse's, and lets what was held back leave.
func (c *Campaigns) Adopt(ctx context.Context) error {
	if _, err := c.Outbox.EditMark(ctx, func(m *delivery.Mark) {
		if m.Warehouse != c.Warehouse.ID() {
			m.Warehouse, m.Serial = c.Warehouse.ID(), 0
		}
	}); err != nil {
		return err
	}
	if _, err := c.reconcile(ctx); err != nil {
		return err
	}
	_, err := c.Outbox.EditMark(ctx, func(m *delivery.Mark) { m.Fence = 0 })
	return err
}

// heldBack returns ErrHeld if the fence keeps anything waiting.
func (c *Campaigns) heldBack(ctx context.Context) error {
	board, err := c.Outbox.CampaignStates.Get(ctx)
	if err != nil || board.Fence == 0 {
		return err
	}
	if waiting, err := c.anyDueBy(ctx, board.Fence); err != nil || !waiting {
		return err
	}
	return ErrHeld
}

// holdsMessages reports whether the fence keeps anything waiting, or will once it is up. It changes nothing.
func (c *Campaigns) holdsMessages(ctx context.Context) (bool, error) {
	board, known, err := c.compare(ctx)
	if err != nil {
		return false, err
	}
	if board.Serial < known.Serial {
		return c.anyDueBy(ctx, max(board.Fence, known.Latest, c.now()))
	}
	return c.anyDueBy(ctx, board.Fence)
}

func (c *Campaigns) anyDueBy(ctx context.Context, due calendar.Micros) (bool, error) {
	depths, err := c.Store.Batches().Depths(ctx, math.MinInt64, due)
	return slices.ContainsFunc(depths, func(d store.Depth) bool {
		return d.Size > 0 && (slices.Contains(delivery.Unsent, d.Queue) || d.Queue == timerLane)
	}), err
}

// Trusted returns why the outbox holds messages back, if it does or will. It changes nothing.
func (c *Campaigns) Trusted(ctx context.Context) error {
	board, known, err := c.compare(ctx)
	if err == nil && (board.Fence > 0 || board.Serial < known.Serial) {
		return ErrHeld
	}
	return err
}
