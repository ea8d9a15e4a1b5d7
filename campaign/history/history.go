// Package history is the warehouse's record of what was sent. It moves ended
// messages from the outbox to the table deliveries, counts them, and uses them
// to notice and repair an outbox that is new or restored.
//
// It imports etl for its own events, reports for the reads of reports, and
// registry and delivery of campaign.
package history

import (
	"context"
	"errors"
	"time"

	"healthctl/campaign/delivery"
	"healthctl/campaign/delivery/provider"
	"healthctl/etl"
	"healthctl/internal/calendar"
	"healthctl/internal/engine"
	"healthctl/internal/store"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// keysPerCall is how many idempotency keys are read from the store, or written to it, at a time.
const keysPerCall = 5000

// History joins one warehouse and one outbox.
type History struct {
	Warehouse *warehouse.Warehouse
	Store     store.Store
	Outbox    *delivery.Outbox
	// Zone is that of the days and the lengths of time in a campaign's results.
	Zone *time.Location
	// Rehearsal says that this process has no providers.
	Rehearsal bool

	// Uploads stores the events of pushed and opened reports.
	Uploads *etl.Uploads
	// EventRetention is how many days of events are kept, or 0 for all.
	EventRetention int
	// Records, unless it is nil, receives a Record of each real message.
	Records *provider.Topic
}

func (h *History) now() calendar.Micros { return calendar.At(h.Warehouse.Now()) }

// read runs work on a snapshot of some tables.
func (h *History) read(
	ctx context.Context, work func(*warehouse.Snapshot, *engine.Engine) error, read ...*warehouse.Table,
) (err error) {
	s, err := h.Warehouse.Snapshot(ctx, read...)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	e, err := h.Warehouse.WideEngine()
	if err != nil {
		return err
	}
	return work(s, e)
}

// WithoutErased runs work, which stores users' ids, while no erasure can begin. work must leave out
// the users who are erased already. A later erasure then finds everything that work has stored.
func WithoutErased(ctx context.Context, w *warehouse.Warehouse, work func(erased func(string) bool) error) error {
	unlock, err := w.LockTables(ctx, tables.Deliveries)
	if err != nil {
		return err
	}
	defer unlock()
	erasures, err := w.Erasures(ctx)
	if err != nil {
		return err
	}
	return work(func(ssoid string) bool {
		_, erased := erasures.Until(ssoid)
		return erased
	})
}
