package campaign

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"healthctl/campaign/delivery"
	"healthctl/internal/calendar"
	"healthctl/internal/engine"
	"healthctl/internal/layout"
	"healthctl/internal/store"
	"healthctl/reports"
	"healthctl/reports/build"
	"healthctl/rules/audience"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

const (
	pushJob  = "weekly push"
	pushType = "app"
	// pushWindow is how long a week is pushed without being named.
	pushWindow = 48 * calendar.Hour
	// ticketWeeks is how long the push's tickets are kept. After that, deliveries alone says who had a week.
	ticketWeeks = 4
)

// PushOptions change what a push does.
type PushOptions struct {
	// Week, if set, is pushed however long ago it ended, and offered again to those who have not had it.
	Week *calendar.Week
	// Rate is in messages a second; 0 for that of the settings.
	Rate int
	// Accept pushes a week that is held. DryRun counts, and changes nothing.
	Accept, DryRun bool
}

// Pushed is the result of a push.
type Pushed struct {
	Tally
	// Weeks lists those that were due for someone.
	Weeks []calendar.Week `json:"weeks"`
	// Notes say why users were left for later.
	Notes  []string `json:"notes,omitempty"`
	DryRun bool     `json:"dryRun,omitempty"`
}

// push is one call of Push.
type push struct {
	*Campaigns
	PushOptions
	Pushed
	board delivery.CampaignStates
	// ready is the latest due time that the sources allow.
	ready calendar.Micros
}

// Push sends each user whose Monday morning has come the report of the week before, once.
func (c *Campaigns) Push(ctx context.Context, o PushOptions) (Pushed, error) {
	p := &push{Campaigns: c, PushOptions: o, Pushed: Pushed{Weeks: []calendar.Week{}, DryRun: o.DryRun}}
	if err := delivery.CheckProvider(c.Delivery.Providers, pushType, ""); err != nil {
		return p.Pushed, err
	}
	// Whatever its text, the message has the report's link in a field of its own.
	if err := c.checkLinks(); err != nil {
		return p.Pushed, err
	}
	if o.DryRun {
		err := p.queue(ctx)
		return p.Pushed, err
	}
	unlock, err := c.Warehouse.TryLock(pushJob)
	if err != nil {
		return p.Pushed, err
	}
	defer unlock()
	p.Tally, err = c.send(ctx, delivery.Weekly, p.queue)
	if err == nil && p.Sent+p.Skipped+p.Failed == 0 {
		return p.Pushed, nil
	}
	// A push with nothing to do leaves no record, as a run does.
	err = c.Warehouse.Record(ctx, pushJob, func() (string, error) {
		return fmt.Sprintf("%d sent, %d warmed, %d skipped, %d failed", p.Sent, p.Warmed, p.Skipped, p.Failed), err
	})
	return p.Pushed, err
}

func (p *push) note(format string, args ...any) {
	p.Notes = append(p.Notes, fmt.Sprintf(format, args...))
}

func (p *push) queue(ctx context.Context) (err error) {
	if p.board, err = p.Outbox.Present(ctx); err != nil {
		return err
	}
	if p.board.Campaigns[delivery.Weekly].State == delivery.Paused {
		p.note("the weekly push is paused; `healthctl campaign resume weekly` lets it go on")
	}
	now := p.Warehouse.Now()
	weeks := slices.Compact([]calendar.Week{calendar.LastFinishedWeek(now.In(calendar.LastZone)), calendar.LastFinishedWeek(now.In(calendar.FirstZone))})
	if p.Week != nil {
		weeks = []calendar.Week{*p.Week}
	}
	for _, week := range weeks {
		err = errors.Join(err, p.queueWeek(ctx, week))
	}
	return err
}

func (p *push) dueAt(week calendar.Week, zone *time.Location) calendar.Micros {
	return (week.Add(1).Monday().Start() + p.PushAt).InstantIn(zone)
}

// dueZones returns the names of the zones in which a week is to be pushed now; "" stands for users without one.
func (p *push) dueZones(ctx context.Context, week calendar.Week) (names []string, err error) {
	now := p.now()
	if now < p.dueAt(week, calendar.FirstZone) {
		if p.Week != nil {
			p.note("%s is pushed from %s on %s", week, p.PushAt.Time().Format("15:04"), week.Add(1).Monday())
		}
		return nil, nil
	}
	zones, zonesErr := reports.Zones(ctx, p.Warehouse)
	coverage, err := reports.ReadCoverage(ctx, p.Store, p.Warehouse.Now())
	if err := cmp.Or(zonesErr, err); err != nil {
		return nil, err
	}
	zones[""] = p.Zone
	var stale, late bool
	for _, name := range slices.Sorted(maps.Keys(zones)) {
		switch due := p.dueAt(week, zones[name]); {
		case now < due:
		case now >= due+pushWindow && p.Week == nil:
			late = true
		case !coverage.Covers(week, zones[name]):
			stale = true
		default:
			names = append(names, name)
		}
	}
	if stale {
		p.note("some zones wait for a `healthctl weekly run` begun after their Sunday of %s ended", week)
	}
	if late && len(names) == 0 && !stale && week == calendar.LastFinishedWeek(now.Time().In(calendar.FirstZone)) {
		p.note("%s ended over 48 hours ago, so it is pushed only with --week %[1]s", week)
	}
	return names, nil
}

func (p *push) queueWeek(ctx context.Context, week calendar.Week) error {
	zones, err := p.dueZones(ctx, week)
	if err != nil || len(zones) == 0 {
		return err
	}
	status, err := (&build.Weekly{Warehouse: p.Warehouse, Store: p.Store, Zone: p.Zone}).Status(ctx)
	switch {
	case err != nil:
		return err
	case !slices.Contains(status.Published, week) && p.Week != nil:
		return fmt.Errorf("%s is not published; run `healthctl weekly run` first", week)
	case !slices.Contains(status.Published, week) || slices.Contains(status.Unpublished, week):
		p.note("%s waits for `healthctl weekly run` to publish it", week)
		return nil
	}
	if p.Accept && !p.PushOptions.DryRun {
		if err := store.SetSetting(ctx, p.Store, acceptedLabel(week), true); err != nil {
			return err
		}
		if err := p.Log(ctx, "command line", "accepted "+week.String(), delivery.Weekly); err != nil {
			return err
		}
	}
	if hold, err := HoldOf(ctx, p.Warehouse, p.Store, week); err != nil || hold != nil && !p.Accept {
		return cmp.Or(err, error(hold))
	}
	current, err := p.sourcesCurrent(ctx)
	if err != nil {
		return err
	}
	// The letters wait in the outbox for a source that is merely behind, so its outage cannot outlast the
	// push's window. Before a first copy, though, not even the users' zones are known.
	var source string
	if p.ready, source = p.sourceState(current).Ready(delivery.Weekly); source != "" && current[source] == 0 {
		return p.sourceWait(delivery.Weekly, source, current)
	}
	p.Weeks = append(p.Weeks, week)
	return p.queueUsers(ctx, week, zones)
}

func (p *push) queueUsers(ctx context.Context, week calendar.Week, zones []string) (err error) {
	w, err := p.weeklyWriter(ctx, week)
	if err != nil {
		return err
	}
	k, err := p.facts(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, k.Close()) }()
	s, err := p.Warehouse.Snapshot(ctx, tables.Deliveries)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	if p.PushOptions.DryRun {
		if w.unwilling, err = k.unwilling(ctx); err != nil {
			return err
		}
	}
	columns := engine.List(w.fields, func(f audience.Field) string {
		if column, known := k.Schema.Find(audience.Users, f.Name); known {
			return "coalesce(CAST(" + engine.Name(column.Name) + " AS VARCHAR), '')"
		}
		return "''"
	})
	all, monday := warehouse.Region{}, warehouse.SpanOfDay(week.Monday())
	since := warehouse.Span{First: week.Sunday().Start(), Last: p.now() + 200*365*calendar.FullDay}
	outcomes, err := p.outcomes(ctx, s, all.During(since))
	if err != nil {
		return err
	}
	// One row per user with a report who has not been offered it or, with --week, has not had it.
	query := fmt.Sprintf(`WITH offered AS (
			SELECT ssoid, bool_or(had) AS _had, min(epoch_us(queued_at)) AS _queued FROM (%s)
			WHERE campaign = '%s' AND turn = '%s' AND rehearsal = %t GROUP BY ssoid
		)
		SELECT ssoid, coalesce(_queued, 0), %s
		FROM (SELECT ssoid FROM (%s)) LEFT JOIN (%s) USING (ssoid) LEFT JOIN offered USING (ssoid)
		WHERE coalesce(timezone, '') IN (%s) AND (_had IS NULL OR NOT _had AND %t) ORDER BY ssoid`,
		outcomes, delivery.Weekly, week, w.Rehearsal(), columns, k.Rows(tables.UserWeek, all.During(monday)),
		k.Rows(tables.Users, all), engine.List(zones, engine.Text), p.Week != nil)
	var ssoid string
	var firstQueued calendar.Micros
	var zoneless int64
	values, dest := w.fields.scan(&ssoid, &firstQueued)
	if err := k.engine.Each(ctx, query, dest, func() error {
		if values[zoneField] == "" && p.Config.Zone == nil {
			zoneless++
			return nil
		}
		return w.add(ctx, recipient{ssoid: ssoid, values: slices.Clone(values), turn: week.String(),
			firstQueued: firstQueued})
	}); err != nil {
		return err
	}
	if err := w.flush(ctx); err != nil {
		return err
	}
	if err := p.forgetOld(ctx, week); err != nil {
		return err
	}
	if w.held != nil || zoneless == 0 {
		return w.held
	}
	return fmt.Errorf("%s got no push, since they have no zone and their Monday morning is unknown; load users.timezone, or pass --timezone", layout.Count(zoneless, "user"))
}

// forgetOld removes the reads and the tickets of weeks that are long past.
func (p *push) forgetOld(ctx context.Context, week calendar.Week) error {
	if p.PushOptions.DryRun || p.Week != nil {
		return nil
	}
	groups, err := p.Store.Groups(ctx, store.IdempotencyKeys)
	for _, group := range groups {
		if turn, weekly := strings.CutPrefix(group, delivery.Weekly+"\t"); weekly && err == nil && turn < week.Add(-ticketWeeks).String() {
			err = store.DeleteGroup(ctx, p.Store, store.IdempotencyKeys, group)
		}
	}
	if err != nil {
		return err
	}
	return reports.ForgetReads(ctx, p.Store, week)
}
