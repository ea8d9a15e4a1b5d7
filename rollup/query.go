package rollup

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"healthctl/internal/calendar"
	"healthctl/internal/config"
	"healthctl/internal/engine"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// scan is one pass over a date's rows, which serves all the levels with the same filter.
type scan struct {
	where string
	// by and metrics hold each distinct expression once; the result numbers them.
	by, metrics []string
	levels      []levelPlan
}

// levelPlan says where a level's columns are in the result of its scan.
type levelPlan struct {
	// position is the level's own among the rollup's.
	position int
	by       []int
	// names and sources give each column after the date, and its name in the result.
	names, sources []string
}

func place(list *[]string, item string) int {
	if !slices.Contains(*list, item) {
		*list = append(*list, item)
	}
	return slices.Index(*list, item)
}

// metricsOf returns a level's metrics: the shared ones, replaced or added to by its own.
func (d definition) metricsOf(level config.Level) config.Named[string] {
	metrics := slices.Clone(d.Metrics)
	for _, own := range level.Metrics {
		if i := slices.Index(metrics.Names(), own.Name); i >= 0 {
			metrics[i] = own
		} else {
			metrics = append(metrics, own)
		}
	}
	return metrics
}

func (d definition) scans() []*scan {
	var scans []*scan
	for position, level := range d.Levels {
		i := slices.IndexFunc(scans, func(s *scan) bool { return s.where == level.Value.Where })
		if i < 0 {
			i, scans = len(scans), append(scans, &scan{where: level.Value.Where})
		}
		s, plan := scans[i], levelPlan{position: position}
		for _, column := range level.Value.By {
			parts := strings.Split(column, ".") // table.column, where two tables have it
			plan.by = append(plan.by, place(&s.by, strings.ReplaceAll(engine.List(parts, engine.Name), `", "`, `"."`)))
			plan.names, plan.sources = append(plan.names, parts[len(parts)-1]), append(plan.sources, fmt.Sprint("__b", plan.by[len(plan.by)-1]))
		}
		for _, metric := range d.metricsOf(level.Value) {
			plan.names, plan.sources = append(plan.names, metric.Name), append(plan.sources, fmt.Sprint("__m", place(&s.metrics, metric.Value)))
		}
		s.levels = append(s.levels, plan)
	}
	return scans
}

// rowsOf returns the FROM clause for some dates' rows, with their lookups beside them.
func (v *view) rowsOf(dates []calendar.Day) string {
	var parts []string
	for _, day := range dates {
		parts = append(parts, "("+v.tx.Rows(v.inputs[0], v.onDay(day))+")")
	}
	// Many small dates are read quicker as one stretch.
	if span := warehouse.SpanOf(warehouse.Days{First: slices.Min(dates), Last: slices.Max(dates)}); len(dates) > 4 {
		parts = []string{fmt.Sprintf("SELECT * FROM (%s) WHERE %s IN (%s)", v.tx.Rows(v.inputs[0], warehouse.Region{}.During(span)), tables.Filed, engine.List(dates, engine.Date))}
	}
	from := fmt.Sprintf("(%s) AS %s", untyping(v.declared[0], strings.Join(parts, " UNION ALL ")), engine.Name(v.From))
	for i, join := range v.Join {
		from += fmt.Sprintf(" LEFT JOIN (SELECT %s FROM (%s)) AS %s USING (%s)", warehouse.Names(v.declared[i+1].Columns),
			untyping(v.declared[i+1], v.tx.Rows(v.inputs[i+1], warehouse.Region{})), engine.Name(join.Name), engine.List(join.Value, engine.Name))
	}
	return from
}

// untyping lets any expression use a column that has had no value yet, such as a retention whose day has not come.
func untyping(d *tables.Declared, rows string) string {
	if len(d.Untyped) == 0 {
		return rows
	}
	return fmt.Sprintf("SELECT * REPLACE (%s) FROM (%s)", engine.List(d.Untyped, func(name string) string { return "NULL AS " + engine.Name(name) }), rows)
}

// query returns the SQL of a scan. Every level is computed from the source rows, so any aggregate will do.
func (s *scan) query(from string) string {
	list := []string{tables.Filed, "0 AS __level"}
	if len(s.by) > 0 {
		list[1] = "GROUPING(" + strings.Join(s.by, ", ") + ") AS __level"
	}
	for i, column := range s.by {
		list = append(list, fmt.Sprintf("%s AS __b%d", column, i))
	}
	for i, metric := range s.metrics {
		list = append(list, fmt.Sprintf("(%s\n) AS __m%d", metric, i))
	}
	var sets []string
	for _, level := range s.levels {
		columns := []string{tables.Filed}
		for _, i := range slices.Sorted(slices.Values(level.by)) {
			columns = append(columns, s.by[i])
		}
		place(&sets, "("+strings.Join(columns, ", ")+")")
	}
	return fmt.Sprintf("SELECT %s FROM %s WHERE (%s\n) GROUP BY GROUPING SETS (%s)", strings.Join(list, ", "), from, cmp.Or(s.where, "true"), strings.Join(sets, ", "))
}

// grouping returns what GROUPING gives for a level's rows: a bit for each column that it does not group by.
func (s *scan) grouping(level levelPlan) (bits uint64) {
	for i := range s.by {
		if bits <<= 1; !slices.Contains(level.by, i) {
			bits |= 1
		}
	}
	return bits
}
