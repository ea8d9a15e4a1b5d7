package campaign

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"healthctl/campaign/delivery"
	"healthctl/etl"
	"healthctl/internal/calendar"
	"healthctl/internal/config"
	"healthctl/internal/store"
	"healthctl/rules/audience"
	"healthctl/warehouse/tables"
)

// sourcesCurrent returns, for each followed source, when the warehouse last had all of it; 0 if it is being copied.
func (c *Campaigns) sourcesCurrent(ctx context.Context) (map[string]calendar.Micros, error) {
	sources := etl.Sources{
		Warehouse: c.Warehouse,
		Sources:   c.Sources,
		Options:   etl.Options{ReadOptions: etl.ReadOptions{Declared: c.Tables}},
	}
	statuses, err := sources.Status(ctx)
	if err != nil || len(statuses) == 0 {
		return nil, err
	}
	current := map[string]calendar.Micros{}
	for _, s := range statuses {
		current[s.Source] = 0
		if !s.Current.IsZero() && len(s.Copying) == 0 {
			current[s.Source] = calendar.At(s.Current)
		}
	}
	return current, nil
}

// sourcesWhere lists, in order, the sources of the followed tables that pass a test.
func (c *Campaigns) sourcesWhere(test func(name string, t config.Table) bool) (sources []string) {
	for _, t := range c.Tables {
		if t.Value.Source != "" && test(t.Name, t.Value) {
			sources = append(sources, t.Value.Source)
		}
	}
	slices.Sort(sources)
	return slices.Compact(sources)
}

// conditionSources lists the sources that a rule's conditions read, themselves or through users and events.
func (c *Campaigns) conditionSources(r *audience.Rule) []string {
	var related, events []string
	var users bool
	r.Walk(func(condition *audience.Condition, _ int) {
		switch {
		case condition.Kind == audience.Related:
			related = append(related, condition.Source)
		case condition.Kind == audience.Event:
			events = append(events, condition.Source, condition.Window.Anchor)
		case condition.Field != "" && !strings.HasPrefix(condition.Field, string(audience.Week)+"."):
			users = true
		}
	})
	return c.sourcesWhere(func(name string, t config.Table) bool {
		event, oneEvent := t.Set["name"]
		return slices.Contains(related, name) ||
			t.Into == tables.Users.Name && users ||
			t.Into == tables.Events.Name && len(events) > 0 && (!oneEvent || slices.Contains(events, event))
	})
}

// dependencies returns what a campaign's messages depend on. Any source of users may bring an opt-out.
// The weekly push has no rule.
func (c *Campaigns) dependencies(l live) delivery.Dependencies {
	d := delivery.Dependencies{Version: l.Version}
	d.Sources = c.sourcesWhere(func(_ string, t config.Table) bool { return t.Into == tables.Users.Name })
	if l.Rule == nil {
		return d
	}
	read := c.conditionSources(l.Rule)
	if l.Type == audience.Trigger {
		// The event that set it off may be corrected or deleted at its source.
		read = append(read, c.sourcesWhere(func(_ string, t config.Table) bool {
			return t.Into == tables.Events.Name && t.Set["name"] == l.TriggerEvent
		})...)
	}
	d.Conditions = len(read) > 0
	d.Sources = slices.Compact(slices.Sorted(slices.Values(append(d.Sources, read...))))
	return d
}

// sourceState returns how current the sources are, and which of them some campaigns depend on.
func (c *Campaigns) sourceState(current map[string]calendar.Micros, campaigns ...live) delivery.Sources {
	if len(current) == 0 {
		return delivery.Sources{}
	}
	s := delivery.Sources{Current: current, Campaigns: map[string]delivery.Dependencies{}}
	s.Campaigns[delivery.Weekly] = c.dependencies(live{})
	for _, l := range campaigns {
		s.Campaigns[l.ID] = c.dependencies(l)
	}
	return s
}

// timersReady returns the latest due time of a trigger's timers that may be tested, and the source that sets it.
// A source that the conditions read gets no allowance: "did not repay within a month" needs the month's last second.
func (c *Campaigns) timersReady(l live, current map[string]calendar.Micros) (until calendar.Micros, source string) {
	until, source = c.sourceState(current, l).Ready(l.ID)
	for _, name := range c.conditionSources(l.Rule) {
		if current[name] < until {
			until, source = current[name], name
		}
	}
	return until, source
}

// share gives the store what workers need of the warehouse: the opt-outs, and how current the sources are.
func (c *Campaigns) share(ctx context.Context) error {
	// The sources are asked first, so that the opt-outs are at least as new as is claimed.
	current, err := c.sourcesCurrent(ctx)
	if err != nil {
		return err
	}
	if err := c.shareOptOuts(ctx); err != nil {
		return err
	}
	board, err := c.Outbox.CampaignStates.Get(ctx)
	// Settings without the providers are not those that messages are sent by, and may lack the sources too.
	if err != nil || board.Real && c.Rehearsal() && len(current) == 0 {
		return err
	}
	var campaigns []live
	for id, s := range board.Campaigns {
		if len(current) == 0 || s.Version == 0 || s.State == delivery.Withdrawn {
			continue
		}
		l, err := c.find(ctx, board, id)
		if err != nil {
			return err
		}
		campaigns = append(campaigns, l)
	}
	state := c.sourceState(current, campaigns...)
	shared, err := c.Outbox.Sources.Get(ctx)
	if err != nil || reflect.DeepEqual(shared, state) {
		return err
	}
	return c.Outbox.ShareSources(ctx, state)
}

// SourceWait says that a campaign waits for a source to catch up.
type SourceWait struct {
	Campaign, Source string
	// Current is when the warehouse last had all of the source; zero if it is still to be copied.
	Current time.Time
}

const syncRemedy = "Start `healthctl sync`, or run `healthctl sync --once`. " +
	"`healthctl serve` or `healthctl campaign run` then sends what has waited."

func (w *SourceWait) cause() string {
	if w.Current.IsZero() {
		return fmt.Sprintf("waits for the source %s, which sync has not copied yet", w.Source)
	}
	return fmt.Sprintf("waits for the source %s, which sync last caught up with at %s",
		w.Source, w.Current.Format("2006-01-02 15:04:05 MST"))
}

func (w *SourceWait) Error() string {
	return fmt.Sprintf("%s %s; start `healthctl sync`, or run `healthctl sync --once`", w.Campaign, w.cause())
}

func (c *Campaigns) sourceWait(campaign, source string, current map[string]calendar.Micros) *SourceWait {
	w := &SourceWait{Campaign: campaign, Source: source}
	if current[source] > 0 {
		w.Current = current[source].Time().In(c.Zone)
	}
	return w
}

// earliest returns when an occurrence could first be sent: not before its time was set, or its campaign resumed.
func (l live) earliest(due calendar.Micros) calendar.Micros { return max(due, l.Edited, l.Resumed) }

// checkSources returns a *SourceWait unless a campaign's users may be chosen for an occurrence.
func (c *Campaigns) checkSources(ctx context.Context, l live, due calendar.Micros) error {
	current, err := c.sourcesCurrent(ctx)
	if err != nil {
		return err
	}
	if ready, source := c.sourceState(current, l).Ready(l.ID); ready < l.earliest(due) {
		return c.sourceWait(l.ID, source, current)
	}
	return nil
}

// sourceWaits lists the active campaigns that have something due which a source holds up.
func (c *Campaigns) sourceWaits(ctx context.Context, board delivery.CampaignStates) (waits []*SourceWait, err error) {
	current, err := c.sourcesCurrent(ctx)
	if err != nil || len(current) == 0 {
		return nil, err
	}
	campaigns, err := c.active(ctx, board, audience.Usual, audience.Trigger)
	if err != nil {
		return nil, err
	}
	state, now := c.sourceState(current, campaigns...), c.now()
	overdue := overdueParcels{queue: c.Store.Batches(), now: now}
	if ready, source := state.Ready(delivery.Weekly); !board.Campaigns[delivery.Weekly].Holds() &&
		overdue.any(ctx, delivery.Weekly, ready, delivery.SendingStalled, delivery.RehearsingStalled) {
		waits = append(waits, c.sourceWait(delivery.Weekly, source, current))
	}
	for _, l := range campaigns {
		ready, source := state.Ready(l.ID)
		if ready >= now {
			continue
		}
		waiting := !l.Holds() && overdue.any(ctx, l.ID, ready, delivery.SendingStalled, delivery.RehearsingStalled)
		if l.Type == audience.Usual {
			due := c.occasion(l, now)
			waiting = waiting || due > 0 && l.earliest(due) > ready
		} else if !waiting {
			ready, source = c.timersReady(l, current)
			waiting = overdue.any(ctx, l.ID, ready, timerLane)
		}
		if waiting {
			waits = append(waits, c.sourceWait(l.ID, source, current))
		}
	}
	return waits, overdue.err
}

// overdueParcels looks for parcels that fell due after some time. Campaigns of one source share a look.
type overdueParcels struct {
	queue  store.Batches
	now    calendar.Micros
	depths map[calendar.Micros][]store.Depth
	err    error
}

func (o *overdueParcels) any(ctx context.Context, campaign string, after calendar.Micros, lanes ...store.Queue) bool {
	if after >= o.now || o.err != nil {
		return false
	}
	if o.depths == nil {
		o.depths = map[calendar.Micros][]store.Depth{}
	}
	if _, known := o.depths[after]; !known {
		o.depths[after], o.err = o.queue.Depths(ctx, after, o.now)
	}
	return slices.ContainsFunc(o.depths[after], func(d store.Depth) bool {
		return d.Campaign == campaign && d.Size > 0 && slices.Contains(lanes, d.Queue)
	})
}
