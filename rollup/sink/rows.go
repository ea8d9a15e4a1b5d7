package rollup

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

// levelRows returns a level's rows on some dates.
func levelRows(ctx context.Context, e *engine.Engine, s *warehouse.Snapshot, level *tables.Declared, dates []calendar.Day) (map[calendar.Day][]row, error) {
	list := engine.List(level.Columns, func(c warehouse.Column) string {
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
	})
	span := warehouse.SpanOf(warehouse.Days{First: slices.Min(dates), Last: slices.Max(dates)})
	query := fmt.Sprintf("SELECT %s FROM (%s) WHERE %s IN (%s)", list, s.Rows(level.Table(), warehouse.Region{}.During(span)), engine.Name(level.Date), engine.List(dates, engine.Date))
	rows, r := map[calendar.Day][]row{}, make(row, len(level.Columns))
	return rows, e.Each(ctx, query, r.pointers(), func() error {
		var day calendar.Day
		err := day.UnmarshalText([]byte(r[0].String))
		rows[day] = append(rows[day], slices.Clone(r))
		return err
	})
}

// canonical spells a value the same whichever side it came from.
func canonical(c warehouse.Column, v sql.NullString) string {
	switch f, err := strconv.ParseFloat(v.String, 64); {
	case !v.Valid:
		return "null"
	case c.Type == warehouse.Float && err == nil:
		return strconv.FormatFloat(f, 'g', -1, 64)
	case c.Type != warehouse.Text && strings.Contains(v.String, "."):
		return strings.TrimSuffix(strings.TrimRight(v.String, "0"), ".")
	case c.Type != warehouse.Text:
		return v.String
	}
	return strconv.Quote(v.String)
}

func same(c warehouse.Column, a, b sql.NullString) bool {
	if canonical(c, a) == canonical(c, b) {
		return true
	}
	// A floating-point sum depends on the order of its terms.
	x, _ := strconv.ParseFloat(a.String, 64)
	y, _ := strconv.ParseFloat(b.String, 64)
	return c.Type == warehouse.Float && a.Valid && b.Valid && math.Abs(x-y) <= 1e-13*math.Abs(x)
}

// compare returns the stored rows to delete and the wanted ones to insert, and counts the groups that differ.
func compare(level *tables.Declared, stored, wanted []row) (stale, fresh []row, differing int64) {
	group := func(rows []row) map[string][]row {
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
	equal := func(a, b row) bool {
		for i, c := range level.Columns {
			if !same(c, a[i], b[i]) {
				return false
			}
		}
		return true
	}
	old := group(stored)
	for key, rows := range group(wanted) {
		if slices.EqualFunc(old[key], rows, equal) {
			delete(old, key)
		} else if fresh = append(fresh, rows...); old[key] == nil {
			differing++
		}
	}
	for _, rows := range old {
		stale = append(stale, rows[0])
	}
	return stale, fresh, differing + int64(len(stale))
}
