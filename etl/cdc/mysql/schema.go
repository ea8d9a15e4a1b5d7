package mysql

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"healthctl/etl/cdc/change"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// Type returns the warehouse's type for a column type of MySQL. A TIMESTAMP is an instant, and a BOOL is a number.
func Type(columnType string) warehouse.Type {
	if strings.HasPrefix(strings.ToLower(columnType), "timestamp") {
		return warehouse.Instant
	}
	t, _ := tables.ParseType(columnType)
	if t == warehouse.Bool {
		return warehouse.Int
	}
	return t
}

// column is a column as information_schema describes it.
type column struct {
	warehouse.Column
	// dataType is its type without a length, such as varchar.
	dataType string
	// charset is empty unless the column holds text.
	charset string
	// width is its greatest length in bytes.
	width int
	// defaulted says that existing rows got a value when the column was added.
	defaulted bool
}

const columnsQuery = `
	SELECT column_name, column_type, data_type, character_set_name, character_octet_length,
		is_nullable = 'NO' OR coalesce(column_default, 'NULL') <> 'NULL' OR extra LIKE '%GENERATED%'
	FROM information_schema.columns
	WHERE table_schema = DATABASE() AND table_name = ?
	ORDER BY ordinal_position`

// columns returns a table's columns as they are now.
func (s *Server) columns(ctx context.Context, table string) ([]column, error) {
	rows, err := s.query(ctx, columnsQuery, table)
	if err != nil {
		return nil, err
	}
	if len(rows) == 0 {
		return nil, fmt.Errorf("the database %s has no table %s", s.config.DBName, table)
	}
	columns := make([]column, len(rows))
	for i, row := range rows {
		width, _ := strconv.Atoi(row[4])
		columns[i] = column{
			Column:    warehouse.Column{Name: row[0], Type: Type(row[1])},
			dataType:  strings.ToLower(row[2]),
			charset:   row[3],
			width:     width,
			defaulted: row[5] == "1",
		}
	}
	return columns, nil
}

const uniqueKeysQuery = `
	SELECT index_name, column_name
	FROM information_schema.statistics
	WHERE table_schema = DATABASE() AND table_name = ? AND non_unique = 0
	ORDER BY index_name <> 'PRIMARY', index_name, seq_in_index`

// Describe returns a table's columns and unique keys as they are now.
func (s *Server) Describe(ctx context.Context, table string) (*change.Schema, error) {
	columns, err := s.columns(ctx, table)
	if err != nil {
		return nil, err
	}
	schema := &change.Schema{Shape: change.Shape{Table: table}}
	for _, c := range columns {
		schema.Columns = append(schema.Columns, c.Column)
		if c.defaulted {
			schema.Defaulted = append(schema.Defaulted, c.Name)
		}
	}
	parts, err := s.query(ctx, uniqueKeysQuery, table)
	for i, part := range parts {
		index, name := part[0], part[1]
		if i == 0 || index != parts[i-1][0] {
			schema.Unique = append(schema.Unique, nil)
		}
		last := len(schema.Unique) - 1
		schema.Unique[last] = append(schema.Unique[last], name)
	}
	return schema, err
}
