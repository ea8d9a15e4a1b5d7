package postgres

import (
	"context"
	"strconv"
	"strings"

	"healthctl/etl/cdc/change"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// One row for each column: its name, its type (a domain's base type), its number,
// and whether existing rows got a value when it was added.
const columnsQuery = `
	SELECT attname, format_type(coalesce(nullif(typbasetype, 0), atttypid), greatest(atttypmod, typtypmod)),
		attnum, atthasdef OR atthasmissing OR attnotnull
	FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
	WHERE attrelid = $1::regclass AND attnum > 0 AND NOT attisdropped AND attgenerated = ''
	ORDER BY attnum`

// One row for each unique index, the primary key first: its columns, one on a line.
const uniqueKeysQuery = `
	SELECT (
		SELECT string_agg(attname, E'\n' ORDER BY n)
		FROM unnest(indkey) WITH ORDINALITY k(number, n) JOIN pg_attribute ON attrelid = indrelid AND attnum = number
		WHERE n <= indnkeyatts)
	FROM pg_index
	WHERE indrelid = $1::regclass AND indisunique AND indpred IS NULL AND indexprs IS NULL
	ORDER BY NOT indisprimary`

// One row: the OIDs of the table and of all its partitions.
const identityQuery = `
	SELECT concat_ws(' ', $1::regclass::oid, string_agg(relid::oid::text, ' ' ORDER BY relid::oid))
	FROM pg_partition_tree($1::regclass)`

// Describe returns a table's columns and unique keys as they are now.
// Generated columns are left out, since the log has no values for them.
func (s *Server) Describe(ctx context.Context, table string) (*change.Schema, error) {
	columns, err := s.primary.rows(ctx, columnsQuery, quoteTable(table))
	if err != nil {
		return nil, err
	}
	schema := &change.Schema{Shape: change.Shape{Table: table}, ColumnIDs: map[string]int{}}
	for _, row := range columns {
		name, typeName := row[0], row[1]
		schema.Columns = append(schema.Columns, warehouse.Column{Name: name, Type: typeOf(typeName)})
		schema.ColumnIDs[name], _ = strconv.Atoi(row[2])
		if row[3] == "t" {
			schema.Defaulted = append(schema.Defaulted, name)
		}
	}
	keys, err := s.primary.rows(ctx, uniqueKeysQuery, quoteTable(table))
	if err != nil {
		return nil, err
	}
	for _, key := range keys {
		schema.Unique = append(schema.Unique, strings.Split(key[0], "\n"))
	}
	identity, err := s.primary.row(ctx, identityQuery, quoteTable(table))
	if err != nil {
		return nil, err
	}
	schema.Identity = identity[0]
	return schema, nil
}

// typeOf returns the warehouse's type for a type of PostgreSQL. Unlike MySQL's, its BIT is text of zeros and ones.
func typeOf(name string) warehouse.Type {
	if strings.HasPrefix(name, "bit") {
		return warehouse.Text
	}
	t, _ := tables.ParseType(name)
	return t
}
