package trigger

import (
	"context"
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

// copiedTables names the copy's tables in the engine.
var copiedTables = map[audience.Relation]string{audience.Users: "copied_users", audience.Events: "copied_events"}

// workingCopy holds, in the engine's memory, just the users' fields and the events that the triggers read.
// It can be thrown away at any time. A change is appended as a newer version of its row, and a query
// picks the latest version among the few rows that it reads.
type workingCopy struct {
	needs audience.Needs
	// schema is that of the commit below.
	schema audience.Schema
	// commit is the one that the copy is up to date with. It is 0 if the copy must be built.
	commit warehouse.Commit
	// erasures is compared in place of the tables' purges: the copy keeps old versions of rows,
	// and those must go even if the warehouse had none left to purge.
	erasures warehouse.Generation
	// built and appended count the rows of the last build, and of the changes since.
	built, appended int64
}

// covers reports whether the copy has all that a query needs. A nil copy has nothing.
func (w *workingCopy) covers(needs audience.Needs) bool {
	return w != nil && w.commit > 0 &&
		needs.Since >= w.needs.Since &&
		isSubset(needs.EventNames, w.needs.EventNames) &&
		isSubset(targeting.EventColumns(needs), targeting.EventColumns(w.needs)) &&
		isSubset(needs.Columns[audience.Users], w.needs.Columns[audience.Users])
}

func isSubset(part, whole []string) bool {
	return !slices.ContainsFunc(part, func(name string) bool { return !slices.Contains(whole, name) })
}

// rows returns queries for the copy's rows of the users in the step due, or nil if it does not cover the needs.
func (w *workingCopy) rows(needs audience.Needs) map[audience.Relation]string {
	if !w.covers(needs) {
		return nil
	}
	const latest = `SELECT * FROM (SELECT * FROM %s WHERE _user IN (SELECT hash(ssoid) FROM due)
		QUALIFY row_number() OVER (PARTITION BY %s ORDER BY _commit DESC) = 1) WHERE NOT _deleted`
	return map[audience.Relation]string{
		audience.Users:  fmt.Sprintf(latest, copiedTables[audience.Users], "ssoid"),
		audience.Events: fmt.Sprintf(latest, copiedTables[audience.Events], engine.List(tables.Events.Key, engine.Name)),
	}
}

// update brings the copy up to a snapshot. It builds it anew when the rules need more, or someone was erased.
func (w *workingCopy) update(
	ctx context.Context, s *targeting.Snapshot, campaigns []registry.Campaign, erasures warehouse.Generation,
) error {
	if w == nil || len(campaigns) == 0 {
		return nil
	}
	var maxDelay calendar.Micros
	for _, c := range campaigns {
		maxDelay = max(maxDelay, c.Due(s.Now, s.Zone)-s.Now)
	}
	rules := rulesOf(campaigns)
	q, err := compile(s, rules, s.Now-maxDelay-maxLateness, message.FieldsOf(rules...))
	if err != nil {
		return err
	}
	if err := w.addNewColumns(ctx, s.Engine, q.Needs); err != nil {
		return err
	}
	if !w.covers(q.Needs) || w.erasures != erasures || w.appended > max(w.built/2, minAppended) {
		q.Needs.Since -= monthMargin
		*w = workingCopy{needs: q.Needs, erasures: erasures}
	}
	since := w.commit
	// If this fails, the next call starts over.
	w.commit = 0
	if since == 0 {
		err = w.build(ctx, s)
	} else {
		err = w.appendChanges(ctx, s, since)
	}
	if err == nil {
		w.commit = s.Position.Commit
		w.schema = s.Schema
	}
	return err
}

// addNewColumns adds the needed columns that the warehouse did not have at the copy's commit.
// No copied row has a value in those, so the copy need not be built anew.
func (w *workingCopy) addNewColumns(ctx context.Context, e *engine.Engine, needs audience.Needs) error {
	if w.commit == 0 {
		return nil
	}
	for relation, table := range copiedTables {
		known := w.schema.Names(relation)
		for _, name := range copiedColumns(relation, needs) {
			if slices.Contains(known, name) || slices.Contains(copiedColumns(relation, w.needs), name) {
				continue
			}
			// A new column is an attribute, and those are stored as text.
			err := e.Exec(ctx, fmt.Sprintf("ALTER TABLE %s ADD COLUMN %s VARCHAR", table, engine.Name(name)))
			if err != nil {
				w.commit = 0
				return err
			}
			w.needs.Columns[relation] = append(w.needs.Columns[relation], name)
		}
	}
	return nil
}

// copiedColumns lists the columns that the copy of a relation must have, besides ssoid.
func copiedColumns(relation audience.Relation, needs audience.Needs) []string {
	if relation == audience.Events {
		return targeting.EventColumns(needs)
	}
	return needs.Columns[relation]
}

func (w *workingCopy) columns() (users, events string) {
	list := func(names []string) string {
		return "hash(ssoid) AS _user, " + engine.List(append([]string{tables.SSOID}, names...), engine.Name)
	}
	return list(w.needs.Columns[audience.Users]), list(targeting.EventColumns(w.needs))
}

func (w *workingCopy) build(ctx context.Context, s *targeting.Snapshot) error {
	const version = "CAST(0 AS BIGINT) AS _commit, false AS _deleted"
	userColumns, eventColumns := w.columns()
	region := warehouse.Region{}.During(warehouse.Span{First: max(w.needs.Since, 0), Last: s.Now + farFuture})
	w.built = warehouse.CountRows(s.Files(tables.Events, region))
	users := fmt.Sprintf("SELECT %s, %s FROM (%s)", userColumns, version, s.Rows(tables.Users, warehouse.Region{}))
	events := fmt.Sprintf("SELECT %s, %s FROM (%s) WHERE name IN (%s)",
		eventColumns, version, s.Rows(tables.Events, region), engine.List(w.needs.EventNames, engine.Text))
	return s.Engine.Exec(ctx, fmt.Sprintf(`DROP TABLE IF EXISTS copied_users;
		DROP TABLE IF EXISTS copied_events;
		CREATE TABLE copied_users AS %s;
		CREATE TABLE copied_events AS %s`, users, events))
}

func (w *workingCopy) appendChanges(ctx context.Context, s *targeting.Snapshot, since warehouse.Commit) error {
	userColumns, eventColumns := w.columns()
	all := warehouse.Region{}
	var inserts []string
	if len(s.Changed(tables.Users, all, since)) > 0 {
		// A change to a user carries only some columns, so the whole row is read again.
		inserts = append(inserts, fmt.Sprintf(
			`INSERT INTO copied_users BY NAME SELECT %s, %d AS _commit, false AS _deleted
			FROM (SELECT ssoid FROM (%s)) LEFT JOIN (%s) USING (ssoid)`,
			userColumns, s.Position.Commit, s.Changes(tables.Users, all, since), s.Rows(tables.Users, all)))
	}
	if len(s.Changed(tables.Events, all, since)) > 0 {
		inserts = append(inserts, fmt.Sprintf("INSERT INTO copied_events BY NAME SELECT %s, _commit, _deleted FROM (%s)",
			eventColumns, s.Changes(tables.Events, all, since)))
	}
	for _, insert := range inserts {
		inserted, err := engine.Column[int64](ctx, s.Engine, insert)
		if err != nil {
			return err
		}
		w.appended += inserted[0]
	}
	return nil
}
