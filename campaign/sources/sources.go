// Package sources works out which followed sources each campaign depends on,
// and whether sync has caught up with them. A campaign waits for its sources,
// so that it never acts on stale data.
//
// It imports etl for the state of the sources, and registry and delivery of campaign.
package sources

import (
	"context"
	"slices"
	"strings"
	"time"

	"healthctl/campaign/delivery"
	"healthctl/campaign/registry"
	"healthctl/etl/cdc"
	"healthctl/internal/calendar"
	"healthctl/internal/config"
	"healthctl/rules/audience"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// Tracker knows the followed sources, and the tables that they fill.
type Tracker struct {
	Warehouse *warehouse.Warehouse
	Sources   config.Named[config.Source]
	Tables    config.Named[config.Table]
	// Zone is the one in which errors give times.
	Zone *time.Location
}

// Progress has, for each followed source, when the warehouse last had all of it. That is 0 while it is being copied.
type Progress map[string]calendar.Micros

// Progress reads how far sync has got.
func (t Tracker) Progress(ctx context.Context) (Progress, error) {
	followed := cdc.Sources{
		Warehouse: t.Warehouse,
		Sources:   t.Sources,
		Tables:    t.Tables,
	}
	statuses, err := followed.Status(ctx)
	if err != nil || len(statuses) == 0 {
		return nil, err
	}
	progress := Progress{}
	for _, s := range statuses {
		progress[s.Source] = 0
		if !s.Current.IsZero() && len(s.Copying) == 0 {
			progress[s.Source] = calendar.At(s.Current)
		}
	}
	return progress, nil
}

// State returns how current the sources are, and which of them the weekly push and some campaigns depend on.
func (t Tracker) State(progress Progress, campaigns ...registry.Campaign) delivery.Sources {
	if len(progress) == 0 {
		return delivery.Sources{}
	}
	dependencies := map[string]delivery.Dependencies{delivery.Weekly: t.dependencies(registry.Campaign{})}
	for _, c := range campaigns {
		dependencies[c.ID] = t.dependencies(c)
	}
	return delivery.Sources{Current: progress, Campaigns: dependencies}
}

// TimersReady returns the latest due time of a trigger's timers that may be tested, and the source that sets it.
// A source that the conditions read gets no allowance: "did not repay within a month" needs the month's last second.
func (t Tracker) TimersReady(c registry.Campaign, progress Progress) (until calendar.Micros, source string) {
	until, source = t.State(progress, c).Ready(c.ID)
	for _, name := range t.ofConditions(c.Rule) {
		if progress[name] < until {
			until = progress[name]
			source = name
		}
	}
	return until, source
}

// dependencies returns what a campaign's messages depend on. The weekly push has no rule.
func (t Tracker) dependencies(c registry.Campaign) delivery.Dependencies {
	d := delivery.Dependencies{Version: c.Version}
	// Any source of users may bring an opt-out.
	d.Sources = t.ofTables(func(_ string, table config.Table) bool { return table.Into == tables.Users.Name })
	if c.Rule == nil {
		return d
	}
	read := t.ofConditions(c.Rule)
	if c.Type == audience.Trigger {
		// The event that set it off may be corrected or deleted at its source.
		read = append(read, t.ofTables(func(_ string, table config.Table) bool {
			return table.Into == tables.Events.Name && table.Set["name"] == c.TriggerEvent
		})...)
	}
	d.Conditions = len(read) > 0
	d.Sources = append(d.Sources, read...)
	slices.Sort(d.Sources)
	d.Sources = slices.Compact(d.Sources)
	return d
}

// ofConditions lists the sources that a rule's conditions read, directly or through users and events.
func (t Tracker) ofConditions(r *audience.Rule) []string {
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
	return t.ofTables(func(name string, table config.Table) bool {
		event, oneEvent := table.Set["name"]
		return slices.Contains(related, name) ||
			table.Into == tables.Users.Name && users ||
			table.Into == tables.Events.Name && len(events) > 0 && (!oneEvent || slices.Contains(events, event))
	})
}

// ofTables lists, in order, the sources of the followed tables that pass a test.
func (t Tracker) ofTables(test func(name string, table config.Table) bool) (sources []string) {
	for _, table := range t.Tables {
		if table.Value.Source != "" && test(table.Name, table.Value) {
			sources = append(sources, table.Value.Source)
		}
	}
	slices.Sort(sources)
	return slices.Compact(sources)
}
