package sink

import (
	"context"
	"database/sql"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"healthctl/internal/calendar"
	"healthctl/internal/engine"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// row is a row of a level, as text that MySQL reads without loss.
type row []sql.NullString

func (r row) pointers() []any {
	pointers := make([]any, len(r))
	for i := range r {
		pointers[i] = &r[i]
	}
	return pointers
}

func (r row) values() []any {
	values := make([]any, len(r))
	for i := range r {
		values[i] = r[i]
	}
	return values
}

type rowsByDate map[calendar.Day][]row

// levelRows returns a level's rows on some dates.
func levelRows(
	ctx context.Context, db *engine.Engine, s *warehouse.Snapshot, level *tables.Declared, dates []calendar.Day,
) (rowsByDate, error) {
	span := warehouse.SpanOf(warehouse.Days{First: slices.Min(dates), Last: slices.Max(dates)})
	stored := s.Rows(level.Table(), warehouse.Region{}.During(span))
	query := fmt.Sprintf("SELECT %s FROM (%s) WHERE %s IN (%s)",
		engine.List(level.Columns, asMySQLText), stored, engine.Name(level.Date), engine.List(dates, engine.Date))
	rows := rowsByDate{}
	r := make(row, len(level.Columns))
	err := db.Each(ctx, query, r.pointers(), func() error {
		var day calendar.Day
		err := day.UnmarshalText([]byte(r[0].String))
		rows[day] = append(rows[day], slices.Clone(r))
		return err
	})
	return rows, err
}

// asMySQLText returns the DuckDB expression that formats a column for MySQL.
func asMySQLText(c warehouse.Column) string {
	value := engine.Name(c.Name)
	switch c.Type {
	case warehouse.Float:
		// MySQL has no infinity, and gives NULL for a division by zero.
		value = fmt.Sprintf("CASE WHEN isfinite(%[1]s) THEN %[1]s END", value)
	case warehouse.Bool:
		value += "::INT"
	case warehouse.Instant:
		value += "::TIMESTAMP"
	}
	return "CAST(" + value + " AS VARCHAR)"
}

// canonical formats a value in the same way, whether it came from DuckDB or from MySQL.
func canonical(c warehouse.Column, v sql.NullString) string {
	if !v.Valid {
		return "null"
	}
	if c.Type == warehouse.Text {
		return strconv.Quote(v.String)
	}
	if c.Type == warehouse.Float {
		if f, err := strconv.ParseFloat(v.String, 64); err == nil {
			return strconv.FormatFloat(f, 'g', -1, 64)
		}
	}
	if strings.Contains(v.String, ".") {
		return strings.TrimSuffix(strings.TrimRight(v.String, "0"), ".")
	}
	return v.String
}

func sameValue(c warehouse.Column, a, b sql.NullString) bool {
	if canonical(c, a) == canonical(c, b) {
		return true
	}
	// A floating-point sum depends on the order of its terms.
	x, _ := strconv.ParseFloat(a.String, 64)
	y, _ := strconv.ParseFloat(b.String, 64)
	return c.Type == warehouse.Float && a.Valid && b.Valid && math.Abs(x-y) <= 1e-13*math.Abs(x)
}

// rowDiff is what must change in one date of a table.
type rowDiff struct {
	// stale has one row of each group to delete, and fresh has the rows to insert.
	stale, fresh []row
	// groups counts the groups that differ.
	groups int64
}

func diffRows(level *tables.Declared, stored, wanted []row) rowDiff {
	sameRow := func(a, b row) bool {
		for i, c := range level.Columns {
			if !sameValue(c, a[i], b[i]) {
				return false
			}
		}
		return true
	}
	var diff rowDiff
	old := groupRows(level, stored)
	for key, rows := range groupRows(level, wanted) {
		if slices.EqualFunc(old[key], rows, sameRow) {
			delete(old, key)
			continue
		}
		diff.fresh = append(diff.fresh, rows...)
		if old[key] == nil {
			diff.groups++
		}
	}
	for _, rows := range old {
		diff.stale = append(diff.stale, rows[0])
		diff.groups++
	}
	return diff
}

// groupRows collects rows by their grouping values. A sink's table has no key on those, so it may hold a group twice.
func groupRows(level *tables.Declared, rows []row) map[string][]row {
	groups := map[string][]row{}
	for _, r := range rows {
		key := ""
		for i := 1; i <= level.By; i++ {
			key += canonical(level.Columns[i], r[i]) + ","
		}
		groups[key] = append(groups[key], r)
	}
	return groups
}
