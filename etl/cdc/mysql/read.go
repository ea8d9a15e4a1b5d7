package mysql

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"healthctl/etl/cdc/change"
	"healthctl/internal/engine"
	"healthctl/internal/mysqldb"
)

// cell takes a value from the driver without another copy.
type cell struct {
	column *column
	value  *change.Value
	// raw is the value as the server gave it, kept for the columns of the key.
	raw  any
	keep bool
}

func (c *cell) Scan(v any) error {
	*c.value = c.column.value(v)
	if text, isText := v.([]byte); c.keep && isText {
		old, _ := c.raw.([]byte)
		c.raw = append(old[:0], text...)
	} else if c.keep {
		c.raw = v
	}
	return nil
}

// Read visits the selected rows. It takes no lock.
func (s *Server) Read(ctx context.Context, selection change.Selection, visit func([]change.Value) error) ([][]byte, error) {
	all, _, err := s.columns(ctx, selection.Schema.Table)
	if err != nil {
		return nil, err
	}
	row, cells, dest := make([]change.Value, len(selection.Schema.Columns)), map[string]*cell{}, []any{}
	var names []string
	for i, wanted := range selection.Schema.Columns {
		at := slices.IndexFunc(all, func(c column) bool { return c.Column == wanted })
		if at < 0 {
			return nil, fmt.Errorf("the column %s of %s has just changed", wanted.Name, selection.Schema.Table)
		}
		cells[wanted.Name] = &cell{column: &all[at], value: &row[i], keep: slices.Contains(selection.Key, wanted.Name)}
		names, dest = append(names, mysqldb.Name(wanted.Name)), append(dest, cells[wanted.Name])
	}
	condition, args := where(selection, cells)
	// A prepared statement gets numbers as they are stored; as text, a FLOAT has only six digits.
	statement, err := cmp.Or(s.replica, s.primary).PrepareContext(ctx, "SELECT "+strings.Join(names, ", ")+" FROM "+mysqldb.Name(selection.Schema.Table)+condition)
	if err != nil {
		return nil, err
	}
	defer statement.Close()
	rows, err := statement.QueryContext(ctx, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(dest...); err != nil {
			return nil, err
		}
		if err := visit(row); err != nil {
			return nil, err
		}
	}
	var last [][]byte
	for _, name := range selection.Key {
		text, isText := cells[name].raw.([]byte)
		if !isText {
			text = fmt.Append(nil, cells[name].raw)
		}
		last = append(last, text)
	}
	return last, rows.Err()
}

func where(s change.Selection, cells map[string]*cell) (condition string, args []any) {
	if s.Time != nil {
		const layout = time.DateTime + ".999999"
		return fmt.Sprintf(" WHERE %s BETWEEN ? AND ?", mysqldb.Name(s.Date)), []any{s.Time.First.Time().Format(layout), s.Time.Last.Time().Format(layout)}
	}
	if s.Limit == 0 {
		return "", nil
	}
	// An ENUM sorts by its place in the list, but compares as text.
	sortable := func(name string) string {
		if base := cells[name].column.base; base == "enum" || base == "set" {
			return "CONCAT(" + mysqldb.Name(name) + ")"
		}
		return mysqldb.Name(name)
	}
	// Spelled out term by term, since MySQL uses no index for (a, b) > (?, ?).
	var terms []string
	for n := range s.After {
		var parts []string
		for i, name := range s.Key[:n+1] {
			parts, args = append(parts, sortable(name)+map[bool]string{true: " = ?", false: " > ?"}[i < n]), append(args, string(s.After[i]))
		}
		terms = append(terms, "("+strings.Join(parts, " AND ")+")")
	}
	if len(terms) > 0 {
		condition = " WHERE " + strings.Join(terms, " OR ")
	}
	return fmt.Sprintf("%s ORDER BY %s LIMIT %d", condition, engine.List(s.Key, sortable), s.Limit), args
}
