package query

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"healthctl/internal/engine"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// Every file of a view is checked against its checksum before the query runs. So
// that a query for one day does not pay for a year, the engine is first asked which
// days it would read. It plans the query on a placeholder for the table, with one
// branch for each run of days, and drops the branches that the query's filters exclude.

// pruneBytes is the size of a table from which planning twice is quicker than checking it all.
var pruneBytes int64 = 64 << 20

// maxBranches bounds the time that planning takes.
const maxBranches = 64

// branchMark finds the branches that are left in a plan, by the table's number and their own.
var branchMark = regexp.MustCompile(`healthctl_branch_(\d+)_(\d+)_`)

// regions returns the part of each table that a script can read. It is all of the table unless the plan shows less.
func (s *Session) regions(ctx context.Context, src sources, statements []statement) ([]warehouse.Region, error) {
	snapshot, wanted := src.snapshot, src.tables
	regions := make([]warehouse.Region, len(wanted))
	branches := make([][]warehouse.Days, len(wanted))
	for i, t := range wanted {
		branches[i] = branchesOf(t, snapshot.Files(t, warehouse.Region{}))
	}
	// A statement may depend on an earlier one, and then cannot be planned ahead.
	alone := len(statements) == 1 && statements[0].kind == selects
	if !alone || !slices.ContainsFunc(branches, func(b []warehouse.Days) bool { return len(b) > 1 }) {
		return regions, nil
	}
	err := s.create(ctx, src, func(i int) string { return placeholder(snapshot, wanted[i], i, branches[i]) })
	if err != nil {
		return nil, err
	}
	plan, planned := s.plan(ctx, statements[0].text)
	if !planned {
		return regions, ctx.Err()
	}
	for _, mark := range branchMark.FindAllStringSubmatch(plan, -1) {
		i, _ := strconv.Atoi(mark[1])
		n, _ := strconv.Atoi(mark[2])
		if i >= len(wanted) || n >= len(branches[i]) {
			continue // the query's own text looks like a mark
		}
		span := warehouse.SpanOf(branches[i][n])
		if known := regions[i].Time; known != nil {
			span = span.Hull(*known)
		}
		regions[i].Time = &span
	}
	return regions, nil
}

// plan returns a query's plan. If there is none, running the query tells why.
func (s *Session) plan(ctx context.Context, query string) (plan string, planned bool) {
	var title string
	explain := "EXPLAIN (FORMAT json) FROM (\n" + query + "\n)"
	err := s.engine.Each(ctx, explain, []any{&title, &plan}, func() error { return nil })
	return plan, err == nil
}

// branchesOf cuts the days of a large table into runs of equal length. It returns none for any other table.
func branchesOf(t *warehouse.Table, files []warehouse.File) (branches []warehouse.Days) {
	if shownTime(t) == "" || warehouse.CountBytes(files) <= pruneBytes || slices.ContainsFunc(files, hasUndated) {
		return nil
	}
	all := warehouse.DaysOf(warehouse.TimeOf(files))
	length := (all.Last-all.First)/maxBranches + 1
	for first := all.First; first <= all.Last; first += length {
		branches = append(branches, warehouse.Days{First: first, Last: first + length - 1})
	}
	return branches
}

// placeholder returns a query with a table's columns, of whose values the engine knows only the days of each branch.
func placeholder(snapshot *warehouse.Snapshot, t *warehouse.Table, number int, branches []warehouse.Days) string {
	columns := viewColumns(snapshot, t)
	if len(branches) == 0 {
		return fmt.Sprintf("SELECT %s FROM range(1000) numbers(_number)", engine.List(columns, unknownValue))
	}
	// Only the columns of time stand in each branch, since the engine is slow to parse a wide table many times.
	var times, selected []string
	for _, c := range columns {
		if c.Name == shownTime(t) || c.Name == tables.Day {
			times = append(times, unknownValue(c))
			selected = append(selected, engine.Name(c.Name))
		} else {
			selected = append(selected, unknownValue(c))
		}
	}
	selects := make([]string, len(branches))
	for n, days := range branches {
		const branch = "FROM (SELECT _number, %s FROM range(1000) numbers(_number) " +
			"WHERE concat(_number) <> 'healthctl_branch_%d_%d_') WHERE %s"
		selects[n] = fmt.Sprintf(branch, strings.Join(times, ", "), number, n, within(snapshot, t, days))
	}
	return fmt.Sprintf("SELECT %s FROM (%s)", strings.Join(selected, ", "), strings.Join(selects, " UNION ALL "))
}

// unknownValue returns an expression for a column, of which the engine can tell nothing but the type.
// No two columns have the same expression, or the engine would take them to be equal.
func unknownValue(c Column) string {
	return fmt.Sprintf("TRY_CAST(concat(_number, %s) AS %s) AS %s", engine.Text(c.Name), c.Type, engine.Name(c.Name))
}

// within returns what is true of a table's rows on some UTC days.
func within(snapshot *warehouse.Snapshot, t *warehouse.Table, days warehouse.Days) string {
	span := warehouse.SpanOf(days)
	shown := *t
	shown.Time = shownTime(t)
	condition := warehouse.Region{}.During(span).Condition(&shown)
	if len(t.Offsets) == 0 || t.Index(tables.Day) < 0 {
		return condition
	}
	offsets := snapshot.Offsets(t)
	first := (span.First + offsets.First).Day()
	last := (span.Last + offsets.Last).Day()
	return fmt.Sprintf("%s AND %s BETWEEN %s AND %s", condition, tables.Day, engine.Date(first), engine.Date(last))
}

// shownTime returns the column of a table's view by which its files are arranged; "" if there is none.
func shownTime(t *warehouse.Table) string {
	if t.Time == tables.Filed {
		return t.TimeSource
	}
	return t.Time
}
