package builtin

import (
	"context"
	"errors"
	"math"

	"healthctl/etl/format"
	"healthctl/etl/history"
	"healthctl/etl/load/staging"
	"healthctl/internal/calendar"
	"healthctl/internal/engine"
	"healthctl/sql"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

const (
	// EventWindow is how far apart two events with one id may lie and still be the same event.
	// The queries in sql/load have the same length.
	EventWindow = 7 * calendar.FullDay
	// maxLiveAge is the age above which an event starts no trigger.
	maxLiveAge = 72 * calendar.Hour
)

// EventOptions are the settings that apply only to the table events. All are optional.
type EventOptions struct {
	// RecentIDs finds repeated events without a scan.
	RecentIDs *RecentIDs
	// Previous is the last event without an id that an earlier load took from the same file. If this load
	// stores a row from the same line, that line was incomplete then, and the earlier event is deleted.
	Previous *history.EventKey
	// Sampler is given the record of each stored event that has no id.
	Sampler *history.EventSampler
}

type eventState struct {
	EventOptions
	// arrivals counts the events so far.
	arrivals warehouse.Value
	// firstVariant is a random number, from which the events without an id are numbered.
	firstVariant  warehouse.Value
	lastWithoutID history.EventKey
	// anyLive says that some event may start a trigger.
	anyLive bool
	// replacesPrevious says that a row was stored from the line of Previous.
	replacesPrevious bool
}

// LastEventWithoutID returns the key of the latest such event, or nil if there was none.
func (w *Writer) LastEventWithoutID() *history.EventKey {
	if w.events.lastWithoutID.Line == 0 {
		return nil
	}
	return new(w.events.lastWithoutID)
}

// setEventColumns sets the hidden columns of an event. One without an id gets a unique key, so it is always kept.
func (b *Binding) setEventColumns(start staging.Moment, line int64, deleted bool) error {
	events := &b.events
	events.arrivals++
	b.row[b.at.live] = 0
	if b.tx.Live && !deleted && start.Instant >= b.tx.Now-maxLiveAge {
		b.row[b.at.live] = math.MaxInt64
		events.anyLive = true
	}
	if b.row[b.at.eventID] != b.rows.Text(b.at.eventID, "") {
		b.row[b.at.variant] = 0
		b.row[b.at.arrival] = events.arrivals
		b.mayReplace = true
		return nil
	}
	if deleted {
		return errors.New("an event without an id cannot be deleted")
	}
	variant := events.firstVariant + events.arrivals
	b.row[b.at.variant] = variant
	b.row[b.at.arrival] = 0
	events.lastWithoutID = history.EventKey{Line: line, At: start.Instant, Variant: variant}
	return nil
}

// noteEvent is called after an event was stored.
func (b *Binding) noteEvent(r *format.Record) {
	events := &b.events
	if events.Previous != nil && r.Line == events.Previous.Line {
		events.replacesPrevious = true
	}
	if events.Sampler != nil && b.row[b.at.variant] != 0 {
		events.Sampler.Add(r)
	}
}

func (w *Writer) reconcileEvents(ctx context.Context) error {
	if w.mayReplace {
		if err := w.dedupeEvents(ctx); err != nil {
			return err
		}
	}
	if w.events.replacesPrevious {
		return w.events.Previous.Delete(ctx, w.tx.Tx)
	}
	return nil
}

// dedupeEvents handles the new events whose ids are stored already, or come twice.
func (w *Writer) dedupeEvents(ctx context.Context) error {
	t := tables.Events
	preview := w.tx.Preview()
	since := w.tx.Position.Commit
	staged := preview.Changed(t, warehouse.Region{}, since)
	if len(staged) == 0 {
		return nil
	}
	near := warehouse.Region{}.During(widen(warehouse.TimeOf(staged), EventWindow))
	arrived := preview.Changes(t, warehouse.Region{}, since)
	// A small load seldom repeats an event, and reading only the ids is enough to show that.
	if warehouse.CountRows(staged) <= w.tx.Warehouse.ShardRows()/4 {
		if may, err := w.mayRepeat(ctx, near, arrived, staged); err != nil || !may {
			return err
		}
	}
	if w.events.anyLive {
		steps := []sql.Step{
			{Name: "arrived", Query: arrived, Reread: true},
			{Name: "stored", Query: w.tx.Changes(t, near, 0), Reread: true},
			sql.Model("load/live_repeats"),
		}
		if err := w.tx.Insert(ctx, t, sql.With(steps, "SELECT * FROM live_repeats ORDER BY ssoid, ts")); err != nil {
			return err
		}
	}
	return w.deleteReplaced(ctx)
}

// mayRepeat reports whether the arrived events may share an id with each other, or with a stored event near them.
func (w *Writer) mayRepeat(
	ctx context.Context, near warehouse.Region, arrived string, staged []warehouse.File,
) (bool, error) {
	e, err := w.tx.Warehouse.Engine()
	if err != nil {
		return false, err
	}
	if recent := w.events.RecentIDs; recent != nil {
		covered, err := recent.cover(ctx, w.tx.Warehouse, w.tx.Snapshot, warehouse.DaysOf(*near.Time))
		if err != nil {
			return false, err
		}
		if covered {
			return recent.testAndAdd(ctx, e, arrived, staged)
		}
	}
	versions := withIsNew(w.tx.Preview().Versions(tables.Events, near), w.tx.Position.Commit)
	inputs := []sql.Step{
		{Name: "arrived", Query: arrived, Reread: true},
		{Name: "versions", Query: versions, Reread: true},
	}
	found, err := engine.Column[bool](ctx, e, sql.With(inputs, sql.Text("load/any_repeated_id")))
	return len(found) > 0, err
}
