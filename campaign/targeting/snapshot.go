package campaign

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"healthctl/internal/calendar"
	"healthctl/internal/config"
	"healthctl/internal/engine"
	"healthctl/reports"
	"healthctl/rules/audience"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// Finder answers questions about audiences. It needs no store.
type Finder struct {
	In *warehouse.Warehouse
	// Zone is that of the times in rules. It is never nil.
	Zone     *time.Location
	Declared config.Named[config.Table]
}

// facts is what rules can test, at one commit.
type facts struct {
	*warehouse.Snapshot
	audience.Compiler
	engine  *engine.Engine
	related map[audience.Relation]*tables.Declared
	// figures has the SQL of each field of the week.
	figures map[string]string
	week    calendar.Week
}

func (f Finder) facts(ctx context.Context) (*facts, error) {
	e, err := f.In.WideEngine()
	if err != nil {
		return nil, err
	}
	now := f.In.Now()
	s, declared, err := tables.Pin(ctx, f.In, []*warehouse.Table{tables.Users, tables.Events, tables.UserWeek, tables.FullWeek},
		func(d *tables.Declared) bool { return d.Index(d.User) >= 0 })
	if err != nil {
		return nil, err
	}
	k := &facts{Snapshot: s, engine: e, related: map[audience.Relation]*tables.Declared{}, week: calendar.LastFinishedWeek(now.In(f.Zone)),
		Compiler: audience.Compiler{Zone: f.Zone, Now: calendar.At(now), Schema: audience.Schema{
			audience.Users: columnsOf(tables.Users.Columns, s.Metadata(tables.Users)), audience.Events: columnsOf(tables.Events.Columns, s.Metadata(tables.Events))}}}
	k.Schema[audience.Week], k.figures = weekFigures()
	for _, d := range declared {
		k.related[audience.RelatedTo(d.Name)], k.Schema[audience.RelatedTo(d.Name)] = d, columnsOf(d.Table().Columns, warehouse.Metadata{})
	}
	for _, t := range f.Declared {
		if stored, err := tables.ReadDeclared(ctx, f.In, t.Name); k.related[audience.RelatedTo(t.Name)] == nil && err == nil && len(stored.Columns) == 0 {
			k.Schema[audience.RelatedTo(t.Name)] = nil
		}
	}
	return k, nil
}

func classOf(t warehouse.Type) audience.Class {
	if _, scale, exact := t.Digits(); exact && scale == 0 {
		return audience.Whole
	} else if exact {
		return audience.Number
	}
	return cmp.Or(map[warehouse.Type]audience.Class{warehouse.Float: audience.Number, warehouse.Bool: audience.Truth,
		warehouse.Date: audience.Date, warehouse.Timestamp: audience.Clock, warehouse.Instant: audience.Instant}[t], audience.Text)
}

func columnsOf(declared []warehouse.Column, traits warehouse.Metadata) (columns []audience.Column) {
	for _, c := range declared {
		if c.Meaning != "" && c.Type != warehouse.IntList {
			columns = append(columns, audience.Column{Name: c.Name, Class: classOf(c.Type), Meaning: c.Meaning})
		}
	}
	for _, a := range traits.Attributes {
		columns = append(columns, audience.Column{Name: a.Name, Class: classOf(a.Type), Spelled: true})
	}
	return columns
}

func weekFigures() (columns []audience.Column, values map[string]string) {
	values = map[string]string{}
	add := func(c audience.Column, value string) {
		c.Name = string(audience.Week) + "." + strings.ReplaceAll(c.Name, "_", ".")
		columns, values[c.Name] = append(columns, c), value
	}
	for _, c := range columnsOf(tables.UserWeek.Columns, warehouse.Metadata{})[1:] {
		add(c, "own."+c.Name)
	}
	for _, ranked := range reports.RankedFigures {
		section, _, _ := strings.Cut(ranked, "_")
		known := fmt.Sprintf("own.%s IS NOT NULL AND everyone.%s_users >= %d", ranked, section, reports.FewestUsers)
		add(audience.Column{Name: section + "_percentile", Class: audience.Whole, Meaning: "percent of users with less"},
			fmt.Sprintf("CASE WHEN %s THEN len(list_filter(%s_cuts, lambda cut: cut < own.%s)) END", known, section, ranked))
		add(audience.Column{Name: section + "_rank", Class: audience.Whole, Meaning: "place among all users, up to 1,000"},
			fmt.Sprintf("CASE WHEN %s AND own.%[3]s >= %[2]s_top[-1] THEN 1 + len(list_filter(%[2]s_top, lambda top: top > own.%[3]s)) END", known, section, ranked))
	}
	return columns, values
}

// scope narrows a query to some users.
type scope struct {
	// owners bounds their ids, and where, unless empty, is true of their rows alone.
	owners warehouse.Region
	where  string
	// copied has, for a relation, a quicker query for their rows.
	copied map[audience.Relation]string
}

// among returns the scope of some users, whose ids become one more parameter of q.
func among(q *audience.Query, ssoids []string) scope {
	q.Args = append(q.Args, ssoids)
	return scope{owners: warehouse.Region{From: slices.Min(ssoids), Before: slices.Max(ssoids) + "\x01"},
		where: fmt.Sprintf("ssoid IN (SELECT unnest(CAST($%d AS VARCHAR[])))", len(q.Args))}
}

func (k *facts) eventsSince(since calendar.Micros, owners warehouse.Region) string {
	return k.Rows(tables.Events, owners.During(warehouse.Span{First: max(since, 0), Last: k.Now}))
}

// rows returns the query for a relation, with the given columns after ssoid.
func (k *facts) rows(r audience.Relation, needs audience.Needs, s scope) string {
	columns, from := slices.DeleteFunc(slices.Clone(needs.Columns[r]), func(name string) bool { return name == tables.SSOID }), s.copied[r]
	value := engine.Name
	switch r {
	case audience.Users:
		from = cmp.Or(from, k.Rows(tables.Users, s.owners))
	case audience.Events:
		columns, from = eventColumns(needs), cmp.Or(from, k.eventsSince(needs.Since, s.owners))
	case audience.Week:
		monday := warehouse.SpanOfDay(k.week.Monday())
		from = fmt.Sprintf("SELECT %s FROM (%s) own LEFT JOIN (%s) everyone ON true",
			strings.TrimSuffix("ssoid, "+engine.List(columns, func(name string) string { return k.figures[name] + " AS " + engine.Name(name) }), ", "),
			k.Rows(tables.UserWeek, s.owners.During(monday)), k.Rows(tables.FullWeek, warehouse.Region{}.During(monday)))
	case audience.Population:
		from = fmt.Sprintf("SELECT ssoid FROM (%s) UNION SELECT ssoid FROM (%s) UNION SELECT ssoid FROM (%s)",
			k.Rows(tables.Users, s.owners), k.Rows(tables.Events, s.owners), k.Rows(tables.UserWeek, s.owners))
	default:
		if from = "SELECT '' AS ssoid WHERE false"; k.related[r] != nil {
			d := k.related[r]
			from = fmt.Sprintf("SELECT %s FROM (%s)", strings.TrimSuffix("CAST("+engine.Name(d.User)+" AS VARCHAR) AS ssoid, "+engine.List(columns, value), ", "),
				k.Rows(d.Table(), warehouse.Region{}))
		}
	}
	return fmt.Sprintf("SELECT %s FROM (%s) WHERE %s", engine.List(append([]string{tables.SSOID}, columns...), value), from, cmp.Or(s.where, "true"))
}

// eventColumns lists, after ssoid, those of events that a query reads or that identify one.
func eventColumns(needs audience.Needs) []string {
	columns := slices.Concat([]string{"name", "ts", "id", tables.Variant}, needs.Columns[audience.Events], needs.Columns[audience.Fired])
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(columns))), func(name string) bool { return name == tables.SSOID })
}

// statement completes a compiled query with its relations. before and after are further steps around those.
func (k *facts) statement(q *audience.Query, s scope, before, after []string) string {
	steps := slices.Clone(before)
	for _, r := range slices.Sorted(maps.Keys(q.Needs.Columns)) {
		// All users' events are too many to keep, and each reader wants only some of them.
		keep := map[bool]string{true: "NOT MATERIALIZED", false: "MATERIALIZED"}[s.where == ""]
		if r != audience.Fired {
			steps = append(steps, fmt.Sprintf("%s AS %s (\n%s\n)", engine.Name(string(r)), keep, k.rows(r, q.Needs, s)))
		}
	}
	return "WITH " + strings.Join(slices.Concat(steps, after, q.Steps), ",\n") + "\n" + q.Select
}

// unready returns an error if a related table that a query reads does not yet hold its source's rows.
func (k *facts) unready(q *audience.Query) error {
	for r := range q.Needs.Columns {
		if table, related := r.Table(); related && (k.related[r] == nil || k.related[r].Copying) {
			return fmt.Errorf("the table %s is not loaded yet, so users would match who should not; run `healthctl sync` or `healthctl ingest` first", table)
		}
	}
	return nil
}
