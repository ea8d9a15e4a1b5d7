package campaign

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"math"
	"slices"
	"time"

	"healthctl/campaign/delivery"
	"healthctl/campaign/delivery/provider"
	"healthctl/etl"
	"healthctl/internal/calendar"
	"healthctl/internal/recent"
	"healthctl/internal/store"
	"healthctl/reports"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// Collect moves what has ended from the outbox to the table deliveries, and
// turns pushed and opened reports into events. Doing so twice changes nothing.
func (c *Campaigns) Collect(ctx context.Context) error {
	unlock, err := c.Warehouse.Lock(ctx, "collect")
	if err != nil {
		return err
	}
	defer unlock()
	const most = 60_000
	for {
		parcels, err := c.Store.Batches().Claim(ctx, store.Claim{Queues: []store.Queue{delivery.Ended, reports.ReadQueue}, After: math.MinInt64, Due: delivery.Never, Size: most})
		if err != nil || len(parcels) == 0 {
			return err
		}
		if err := c.collect(ctx, parcels); err != nil {
			return err
		}
		if err := c.Store.Batches().Remove(ctx, store.IDs(parcels)); err != nil {
			return err
		}
		// While more keeps ending, the next call will do.
		size := 0
		for _, p := range parcels {
			size += p.Size
		}
		if size < most/2 && len(parcels) < store.MaxClaimed {
			return nil
		}
	}
}

// reportEvent is report_pushed or report_read.
type reportEvent struct {
	SSOID     string    `json:"ssoid"`
	ID        string    `json:"id"`
	Name      string    `json:"name"`
	At        time.Time `json:"ts"`
	Week      string    `json:"week"`
	Rehearsal bool      `json:"rehearsal,omitempty"`
}

func (c *Campaigns) collect(ctx context.Context, parcels []store.Batch) error {
	var letters []*delivery.Delivery
	var events []reportEvent
	for _, p := range parcels {
		if p.Queue == delivery.Ended {
			more, err := delivery.Deliveries(p)
			if letters = append(letters, more...); err != nil {
				return err
			}
			continue
		}
		readings, err := store.Unpack[reports.Reading](p)
		if err != nil {
			return err
		}
		for _, r := range readings {
			events = append(events, reportEvent{SSOID: r.SSOID, ID: "read:" + r.Week.String(), Name: "report_read", At: r.At.Time(), Week: r.Week.String()})
		}
	}
	board, err := c.reconcile(ctx)
	if err != nil {
		return err
	}
	for _, l := range letters {
		// Beside real providers, a rehearsal must set no trigger off.
		if m := l.Messages[0]; l.Campaign == delivery.Weekly && m.Outcome == delivery.Sent && (!l.Rehearsal || !board.Real) {
			id := map[bool]string{false: "pushed:", true: "rehearsed:"}[l.Rehearsal] + l.Occurrence
			events = append(events, reportEvent{l.SSOID, id, "report_pushed", m.EndedAt.Time(), l.Occurrence, l.Rehearsal})
		}
	}
	if err := c.addEvents(ctx, events); err != nil {
		return err
	}
	return c.record(ctx, letters)
}

func (c *Campaigns) addEvents(ctx context.Context, events []reportEvent) error {
	// An upload is refused if most of it is past the table's retention.
	if days, limited := c.Retention[tables.Events.Name]; limited {
		events = slices.DeleteFunc(events, func(e reportEvent) bool { return calendar.At(e.At).Day() <= c.now().Day()-calendar.Day(days) })
	}
	var lines bytes.Buffer
	encoder := json.NewEncoder(&lines)
	for _, e := range events {
		if err := encoder.Encode(e); err != nil {
			return err
		}
	}
	for len(events) > 0 {
		_, err := c.Uploads.Load(ctx, etl.Upload{ReadOptions: etl.ReadOptions{Table: tables.Events.Name}, Content: lines.Bytes(), Live: true})
		if !errors.Is(err, etl.ErrOverloaded) || recent.Sleep(ctx, time.Second) != nil {
			return err
		}
	}
	return nil
}

// Record is what became of one message.
type Record struct {
	ID       string           `json:"id"`
	BatchID  string           `json:"batchId"`
	SSOID    string           `json:"ssoid"`
	PushType string           `json:"pushType"`
	Channel  string           `json:"channel,omitempty"`
	Outcome  delivery.Outcome `json:"outcome"`
	Reason   string           `json:"reason,omitempty"`
	At       time.Time        `json:"at"`
}

func (c *Campaigns) record(ctx context.Context, letters []*delivery.Delivery) (err error) {
	if len(letters) == 0 {
		return nil
	}
	// A message that failed may have been offered again, and even recorded, before its failure is.
	missed := slices.DeleteFunc(slices.Clone(letters), func(l *delivery.Delivery) bool { return !l.Missed() })
	tickets, err := c.Outbox.IdempotencyKeysOf(ctx, missed)
	if err != nil {
		return err
	}
	if err := c.withoutErased(ctx, func(erased func(string) bool) error {
		letters = slices.DeleteFunc(letters, func(l *delivery.Delivery) bool { return erased(l.SSOID) })
		return c.commitDeliveries(ctx, letters, tickets)
	}); err != nil {
		return err
	}
	if c.records != nil {
		var records []Record
		for _, l := range letters {
			for i := range l.Messages {
				if m := &l.Messages[i]; !l.Rehearsal {
					records = append(records, Record{l.ID(m), l.Campaign, l.SSOID, m.PushType, m.Channel, m.Outcome, m.Reason, m.EndedAt.Time()})
				}
			}
		}
		err = provider.Produce(ctx, c.records, records, func(r Record) string { return r.SSOID })
	}
	return errors.Join(err, c.Warehouse.Compact(ctx, tables.Deliveries))
}

func (c *Campaigns) commitDeliveries(ctx context.Context, letters []*delivery.Delivery,
	tickets map[store.RecordKey]delivery.IdempotencyKey) (err error) {
	tx, err := c.Warehouse.Begin(ctx)
	if err != nil {
		return err
	}
	w := tx.Writer(tables.Deliveries)
	defer func() {
		w.Abandon()
		err = errors.Join(err, tx.Close())
	}()
	var latest calendar.Micros
	for _, l := range letters {
		for i := range l.Messages {
			if l.Missed() && tickets[l.IdempotencyKey()].Superseded(l, &l.Messages[i]) {
				continue
			}
			if err := writeDelivery(w, l, &l.Messages[i]); err != nil {
				return err
			}
			if !l.Rehearsal {
				latest = max(latest, l.Messages[i].EndedAt)
			}
		}
	}
	if err := w.Close(); err != nil {
		return err
	}
	if err := c.noteOffers(ctx, tx); err != nil {
		return err
	}
	if latest > 0 {
		if err := c.noteSends(ctx, tx, latest); err != nil {
			return err
		}
	}
	return tx.Commit(ctx)
}

func writeDelivery(w *warehouse.Writer, l *delivery.Delivery, m *delivery.Message) error {
	row, err := w.Row(l.SSOID)
	if err != nil {
		return err
	}
	// The columns after ssoid, in the table's order.
	texts := []string{l.ID(m), l.Campaign, l.Occurrence, m.PushType, m.Channel, string(m.Outcome), m.Reason}
	for i, text := range texts {
		if text != "" {
			row[1+i] = w.Text(1+i, text)
		}
	}
	truth := map[bool]warehouse.Value{true: 1}
	copy(row[1+len(texts):], []warehouse.Value{warehouse.Value(l.FirstQueued(m)), warehouse.Value(m.EndedAt),
		truth[l.Rehearsal], truth[l.Warmed]})
	w.Append(false)
	return nil
}
