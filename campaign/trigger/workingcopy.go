package campaign

import (
	"context"
	"fmt"
	"slices"

	"healthctl/internal/calendar"
	"healthctl/internal/engine"
	"healthctl/rules/audience"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// workingCopy holds, in the engine's memory, just the users' fields and the events
// that live triggers read. It can be thrown away at any time. A change is appended
// as a newer version, and versions are settled only among the few rows that a test reads.
type workingCopy struct {
	needs    audience.Needs
	at       warehouse.Commit
	erasures warehouse.Generation
	// built and appended count the rows of the last build, and of the changes since.
	built, appended int64
}

// covers reports whether the copy has all that a query needs. A nil copy has nothing.
func (w *workingCopy) covers(needs audience.Needs) bool {
	within := func(part, whole []string) bool {
		return !slices.ContainsFunc(part, func(name string) bool { return !slices.Contains(whole, name) })
	}
	return w != nil && w.at > 0 && needs.Since >= w.needs.Since && within(needs.EventNames, w.needs.EventNames) &&
		within(eventColumns(needs), eventColumns(w.needs)) && within(needs.Columns[audience.Users], w.needs.Columns[audience.Users])
}

// rows returns queries for the copy's rows of the users in the step due; none if it does not cover the needs.
func (w *workingCopy) rows(needs audience.Needs) map[audience.Relation]string {
	if !w.covers(needs) {
		return nil
	}
	const current = `SELECT * FROM (SELECT * FROM %s WHERE _user IN (SELECT hash(ssoid) FROM due)
		QUALIFY row_number() OVER (PARTITION BY %s ORDER BY _commit DESC) = 1) WHERE NOT _deleted`
	return map[audience.Relation]string{
		audience.Users:  fmt.Sprintf(current, "copied_users", "ssoid"),
		audience.Events: fmt.Sprintf(current, "copied_events", engine.List(tables.Events.Key, engine.Name)),
	}
}

// follow brings the copy up to the facts, and builds it anew when the rules need more, or someone was erased.
func (w *workingCopy) follow(ctx context.Context, k *facts, campaigns []live, erasures warehouse.Generation) error {
	if w == nil || len(campaigns) == 0 {
		return nil
	}
	rules, wait := make([]*audience.Rule, len(campaigns)), calendar.Micros(0)
	for i, l := range campaigns {
		rules[i], wait = l.Rule, max(wait, l.Due(k.Now, k.Zone)-k.Now)
	}
	// Older timers than these are tested against the warehouse itself.
	q, err := k.firings(rules, k.Now-wait-4*calendar.FullDay, fieldsOf(rules...))
	if err != nil {
		return err
	}
	since := w.at
	if !w.covers(q.Needs) || w.erasures != erasures || w.appended > max(w.built/2, 1_000_000) {
		// The margin keeps a month's changing length from calling for another build.
		q.Needs.Since -= 4 * calendar.FullDay
		*w, since = workingCopy{needs: q.Needs, erasures: erasures}, 0
	}
	// If this fails, the next call starts over.
	w.at = 0
	if since == 0 {
		err = w.build(ctx, k)
	} else {
		err = w.append(ctx, k, since)
	}
	if err == nil {
		w.at = k.Position.Commit
	}
	return err
}

func (w *workingCopy) columns() (users, events string) {
	list := func(names []string) string {
		return "hash(ssoid) AS _user, " + engine.List(append([]string{tables.SSOID}, names...), engine.Name)
	}
	return list(w.needs.Columns[audience.Users]), list(eventColumns(w.needs))
}

func (w *workingCopy) build(ctx context.Context, k *facts) error {
	users, events := w.columns()
	const version = "CAST(0 AS BIGINT) AS _commit, false AS _deleted"
	region := warehouse.Region{}.During(warehouse.Span{First: max(w.needs.Since, 0), Last: k.Now + 200*365*calendar.FullDay})
	w.built = warehouse.CountRows(k.Files(tables.Events, region))
	return k.engine.Exec(ctx, fmt.Sprintf(`DROP TABLE IF EXISTS copied_users; DROP TABLE IF EXISTS copied_events;
		CREATE TABLE copied_users AS SELECT %s, %s FROM (%s);
		CREATE TABLE copied_events AS SELECT %s, %[2]s FROM (%[5]s) WHERE name IN (%[6]s)`,
		users, version, k.Rows(tables.Users, warehouse.Region{}), events, k.Rows(tables.Events, region), engine.List(w.needs.EventNames, engine.Text)))
}

func (w *workingCopy) append(ctx context.Context, k *facts, since warehouse.Commit) error {
	users, events := w.columns()
	all := warehouse.Region{}
	for t, query := range map[*warehouse.Table]string{
		// A change to a user carries only some columns, so the whole row is read again.
		tables.Users: fmt.Sprintf("INSERT INTO copied_users SELECT %s, %d, false FROM (SELECT ssoid FROM (%s)) LEFT JOIN (%s) USING (ssoid)",
			users, k.Position.Commit, k.Changes(tables.Users, all, since), k.Rows(tables.Users, all)),
		tables.Events: fmt.Sprintf("INSERT INTO copied_events SELECT %s, _commit, _deleted FROM (%s)", events, k.Changes(tables.Events, all, since)),
	} {
		if len(k.Changed(t, all, since)) == 0 {
			continue
		}
		rows, err := engine.Column[int64](ctx, k.engine, query)
		if err != nil {
			return err
		}
		w.appended += rows[0]
	}
	return nil
}
