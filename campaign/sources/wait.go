package sources

import (
	"context"
	"fmt"
	"slices"
	"time"

	"healthctl/campaign/delivery"
	"healthctl/campaign/registry"
	"healthctl/internal/calendar"
	"healthctl/internal/store"
	"healthctl/rules/audience"
)

// Wait says that a campaign waits for a source to catch up.
type Wait struct {
	Campaign, Source string
	// Current is when the warehouse last had all of the source. It is zero if the source is still to be copied.
	Current time.Time
}

// Cause describes the wait without naming the campaign.
func (w *Wait) Cause() string {
	if w.Current.IsZero() {
		return fmt.Sprintf("waits for the source %s, which sync has not copied yet", w.Source)
	}
	return fmt.Sprintf("waits for the source %s, which sync last caught up with at %s",
		w.Source, w.Current.Format("2006-01-02 15:04:05 MST"))
}

func (w *Wait) Error() string {
	return fmt.Sprintf("%s %s; start `healthctl sync`, or run `healthctl sync --once`", w.Campaign, w.Cause())
}

// NewWait says that a campaign waits for a source.
func (t Tracker) NewWait(campaign, source string, progress Progress) *Wait {
	w := &Wait{Campaign: campaign, Source: source}
	if progress[source] > 0 {
		w.Current = progress[source].Time().In(t.Zone)
	}
	return w
}

// Check returns a *Wait unless a campaign's users may be chosen for an occurrence.
func (t Tracker) Check(ctx context.Context, c registry.Campaign, due calendar.Micros) error {
	progress, err := t.Progress(ctx)
	if err != nil {
		return err
	}
	if ready, source := t.State(progress, c).Ready(c.ID); ready < c.Earliest(due) {
		return t.NewWait(c.ID, source, progress)
	}
	return nil
}

// Waits lists the active campaigns that have something due which a source holds up.
func (t Tracker) Waits(ctx context.Context, r *registry.Registry, states delivery.CampaignStates) ([]*Wait, error) {
	progress, err := t.Progress(ctx)
	if err != nil || len(progress) == 0 {
		return nil, err
	}
	campaigns, err := r.Active(ctx, states, audience.Usual, audience.Trigger)
	if err != nil {
		return nil, err
	}
	state := t.State(progress, campaigns...)
	now := calendar.At(t.Warehouse.Now())
	overdue := overdueBatches{batches: r.Store.Batches(), now: now}
	stalled := []store.Queue{delivery.SendingStalled, delivery.RehearsingStalled}

	var waits []*Wait
	ready, source := state.Ready(delivery.Weekly)
	if !states.Campaigns[delivery.Weekly].Holds() && overdue.exist(ctx, delivery.Weekly, ready, stalled...) {
		waits = append(waits, t.NewWait(delivery.Weekly, source, progress))
	}
	for _, c := range campaigns {
		ready, source := state.Ready(c.ID)
		if ready >= now {
			continue
		}
		waiting := !c.Holds() && overdue.exist(ctx, c.ID, ready, stalled...)
		if c.Type == audience.Usual {
			due := c.DueRun(now, t.Zone)
			waiting = waiting || due > 0 && c.Earliest(due) > ready
		} else if !waiting {
			ready, source = t.TimersReady(c, progress)
			waiting = overdue.exist(ctx, c.ID, ready, registry.TimerQueue)
		}
		if waiting {
			waits = append(waits, t.NewWait(c.ID, source, progress))
		}
	}
	return waits, overdue.err
}

// overdueBatches looks for batches that fell due after some time. It asks the store
// once for each time, so campaigns that wait for the same source share a query.
type overdueBatches struct {
	batches store.Batches
	now     calendar.Micros
	depths  map[calendar.Micros][]store.Depth
	err     error
}

func (o *overdueBatches) exist(
	ctx context.Context, campaign string, after calendar.Micros, queues ...store.Queue,
) bool {
	if after >= o.now || o.err != nil {
		return false
	}
	if o.depths == nil {
		o.depths = map[calendar.Micros][]store.Depth{}
	}
	if _, known := o.depths[after]; !known {
		o.depths[after], o.err = o.batches.Depths(ctx, after, o.now)
	}
	return slices.ContainsFunc(o.depths[after], func(d store.Depth) bool {
		return d.Campaign == campaign && d.Size > 0 && slices.Contains(queues, d.Queue)
	})
}
