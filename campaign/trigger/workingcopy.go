package trigger

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"healthctl/campaign/message"
	"healthctl/campaign/registry"
	"healthctl/campaign/targeting"
	"healthctl/internal/calendar"
	"healthctl/internal/engine"
	"healthctl/rules/audience"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

const (
	// maxLateness is how long after its due time a timer is still tested against the copy, and not the warehouse.
	maxLateness = 4 * calendar.FullDay
	// monthMargin keeps a month's changing length from calling for another build.
	monthMargin = 4 * calendar.FullDay
	// farFuture includes the events that are dated ahead.
	farFuture = 200 * 365 * calendar.FullDay
	// The copy is built anew once the appended rows exceed both minAppended and half of the rows that it began with.
	minAppended = 1_000_000
)

// workingCopy holds, in the engine's memory, just the users' fields and the events that the triggers read.
// It can be thrown away at any time.
type workingCopy struct {
	users, events copiedTable
	// The copy has the events with one of eventNames, from the time since on.
	eventNames []string
	since      calendar.Micros

	// commit is the one that the copy is up to date with. It is 0 if the copy must be built.
	commit warehouse.Commit
	// userColumns and eventColumns are all that the warehouse had at that commit.
	userColumns, eventColumns []warehouse.Column
	// erasures is compared in place of the tables' purges: the copy keeps old versions of rows,
	// and those must go even if the warehouse had none left to purge.
	erasures warehouse.Generation
	// built and appended count the rows of the last build, and of the changes since.
	built, appended int64

	// statements holds the rules' queries, whose text stays the same from round to round.
	statements engine.StatementCache
}

// covers reports whether the copy has all that a query needs. A nil copy has nothing.
func (w *workingCopy) covers(needs audience.Needs) bool {
	return w != nil && w.commit > 0 &&
		needs.Since >= w.since &&
		isSubset(needs.EventNames, w.eventNames) &&
		isSubset(targeting.EventColumns(needs), w.events.columns) &&
		isSubset(needs.Columns[audience.Users], w.users.columns)
}

func isSubset(part, whole []string) bool {
	return !slices.ContainsFunc(part, func(name string) bool { return !slices.Contains(whole, name) })
}

// rows returns queries for the copy's rows of the users in the step due, or nil if it does not cover the needs.
func (w *workingCopy) rows(needs audience.Needs) map[audience.Relation]string {
	if !w.covers(needs) {
		return nil
	}
	return map[audience.Relation]string{audience.Users: w.users.dueRows(), audience.Events: w.events.dueRows()}
}

// update brings the copy up to a snapshot. It builds it anew when the rules need more, or someone was erased.
func (w *workingCopy) update(
	ctx context.Context, s *targeting.Snapshot, campaigns []registry.Campaign, erasures warehouse.Generation,
) error {
	if w == nil {
		return nil
	}
	if len(campaigns) == 0 {
		// A copy that is no longer updated would keep the rows of users who are erased later.
		return w.drop(ctx, s.Engine)
	}
	needs, err := needsOf(s, campaigns)
	if err != nil {
		return err
	}
	w.users.addNewColumns(needs.Columns[audience.Users], w.userColumns)
	w.events.addNewColumns(targeting.EventColumns(needs), w.eventColumns)
	canAppend := w.covers(needs) && w.erasures == erasures && w.appended <= max(w.built/2, minAppended)
	since := w.commit
	// If this fails, the next call starts over.
	w.commit = 0
	if canAppend {
		err = w.appendChanges(ctx, s, since)
	} else {
		err = w.build(ctx, s, needs)
	}
	if err != nil {
		return err
	}
	w.commit = s.Position.Commit
	w.erasures = erasures
	w.userColumns = s.Columns(tables.Users)
	w.eventColumns = s.Columns(tables.Events)
	return nil
}

// needsOf returns what the campaigns read for any timer that is due now or later.
func needsOf(s *targeting.Snapshot, campaigns []registry.Campaign) (audience.Needs, error) {
	var maxDelay calendar.Micros
	for _, c := range campaigns {
		maxDelay = max(maxDelay, c.Due(s.Now, s.Zone)-s.Now)
	}
	rules := rulesOf(campaigns)
	q, err := compile(s, rules, s.Now-maxDelay-maxLateness, message.FieldsOf(rules...))
	if err != nil {
		return audience.Needs{}, err
	}
	return q.Needs, nil
}

// drop frees the copy's rows.
func (w *workingCopy) drop(ctx context.Context, e *engine.Engine) error {
	if err := errors.Join(w.statements.Clear(), w.users.drop(ctx, e), w.events.drop(ctx, e)); err != nil {
		return err
	}
	*w = workingCopy{}
	return nil
}

func (w *workingCopy) build(ctx context.Context, s *targeting.Snapshot, needs audience.Needs) error {
	if err := w.drop(ctx, s.Engine); err != nil {
		return err
	}
	w.users = newCopiedTable(tables.Users, needs.Columns[audience.Users])
	w.events = newCopiedTable(tables.Events, targeting.EventColumns(needs))
	w.eventNames = needs.EventNames
	w.since = needs.Since - monthMargin
	const version = "0 AS _commit, false AS _deleted"
	region := warehouse.Region{}.During(warehouse.Span{First: max(w.since, 0), Last: s.Now + farFuture})
	w.built = warehouse.CountRows(s.Files(tables.Events, region))
	users := fmt.Sprintf("SELECT *, %s FROM (%s)", version, s.Rows(tables.Users, warehouse.Region{}))
	events := fmt.Sprintf("SELECT *, %s FROM (%s) WHERE name IN (%s)",
		version, s.Rows(tables.Events, region), engine.List(w.eventNames, engine.Text))
	if err := w.users.create(ctx, s.Engine, users); err != nil {
		return err
	}
	return w.events.create(ctx, s.Engine, events)
}

func (w *workingCopy) appendChanges(ctx context.Context, s *targeting.Snapshot, since warehouse.Commit) error {
	all := warehouse.Region{}
	if len(s.Changed(tables.Users, all, since)) > 0 {
		// A change to a user carries only some columns, so the whole row is read again.
		users := fmt.Sprintf(
			"SELECT *, %d AS _commit, false AS _deleted FROM (SELECT ssoid FROM (%s)) LEFT JOIN (%s) USING (ssoid)",
			s.Position.Commit, s.Changes(tables.Users, all, since), s.Rows(tables.Users, all))
		count, err := w.users.insert(ctx, s.Engine, users)
		if err != nil {
			return err
		}
		w.appended += count
	}
	if len(s.Changed(tables.Events, all, since)) == 0 {
		return nil
	}
	count, err := w.events.insert(ctx, s.Engine, s.Changes(tables.Events, all, since))
	w.appended += count
	return err
}
