package postgres

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"healthctl/etl/cdc/change"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// One row for each column: its name, its type (a domain's base type), its number, whether existing rows got
// a value when it was added, whether it is generated, and the labels of its enum type, the oldest first.
const columnsQuery = `
	SELECT attname, format_type(coalesce(nullif(typbasetype, 0), atttypid), greatest(atttypmod, typtypmod)),
		attnum, atthasdef OR atthasmissing OR attnotnull, attgenerated <> '',
		(SELECT string_agg(quote_literal(enumlabel), '' ORDER BY oid) FROM pg_enum
			WHERE enumtypid IN (atttypid, typbasetype, typelem))
	FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
	WHERE attrelid = $1::oid AND attnum > 0 AND NOT attisdropped
	ORDER BY attnum`

// indexColumns is an expression for the columns of a row of pg_index, one on a line.
const indexColumns = `(
	SELECT string_agg(attname, E'\n' ORDER BY n)
	FROM unnest(indkey) WITH ORDINALITY k(number, n) JOIN pg_attribute ON attrelid = indrelid AND attnum = number
	WHERE n <= indnkeyatts)`

// One row for each index on plain columns: those columns, whether it is unique,
// whether it is the primary key, and whether its first column allows no NULL.
const indexesQuery = `
	SELECT ` + indexColumns + `, indisunique, indisprimary,
		(SELECT attnotnull FROM pg_attribute WHERE attrelid = indrelid AND attnum = indkey[0])
	FROM pg_index
	WHERE indrelid = $1::oid AND indisvalid AND indpred IS NULL AND indexprs IS NULL
	ORDER BY NOT indisprimary, indexrelid`

// partitionTree begins a query with the step tree, which has what pg_partition_tree gives for the table $1.
// That function would wait for any lock on a partition.
const partitionTree = `
	WITH RECURSIVE tree (relid) AS (
		SELECT oid FROM pg_class WHERE oid = to_regclass($1) AND (relkind = 'p' OR relispartition)
		UNION ALL
		SELECT inhrelid FROM pg_inherits JOIN tree ON inhparent = relid)`

// One row for each table or partition whose old rows the log names by an index: its name, and that index's columns.
const loggedKeysQuery = partitionTree + `
	SELECT indrelid::regclass, ` + indexColumns + `
	FROM pg_index JOIN pg_class c ON c.oid = indrelid
	WHERE (c.oid = to_regclass($1) OR c.oid IN (SELECT relid FROM tree)) AND relkind = 'r'
		AND (relreplident = 'd' AND indisprimary OR relreplident = 'i' AND indisreplident)`

// One row, if the table exists: its OID, the OIDs of all its partitions, and its storage. That is the number of each
// file, and the transaction that attached each partition. TRUNCATE gives a table a new file, and so does any
// ALTER TABLE that computes new values.
const identityQuery = partitionTree + `
	SELECT root::oid, concat_ws(' ', root::oid, string_agg(relid::oid::text, ' ' ORDER BY relid::oid)),
		concat_ws(' ', pg_relation_filenode(root),
			string_agg(concat(pg_relation_filenode(relid), '/', i.xmin), ' ' ORDER BY relid::oid))
	FROM to_regclass($1) root
	LEFT JOIN tree ON true
	LEFT JOIN pg_inherits i ON inhrelid = relid
	WHERE root IS NOT NULL
	GROUP BY root`

// A column's definition is one of these, and then the labels of its enum type. Every other
// change of a column that may change its values gives the table a new file.
const (
	generatedColumn = "generated "
	plainColumn     = "plain "
)

// KeepsValues reports whether a column has at most gained labels.
func (s *Server) KeepsValues(before, after string) bool { return strings.HasPrefix(after, before) }

// Describe returns a table's columns and keys as they are now.
// Generated columns are left out, since the log has no values for them.
func (s *Server) Describe(ctx context.Context, table string) (*change.Schema, error) {
	found, err := s.primary.rows(ctx, identityQuery, quoteTable(table))
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, change.Refuse(fmt.Errorf("%s cannot be read: %s", table, missingTable))
	}
	oid := found[0][0]
	schema := &change.Schema{Shape: change.Shape{Table: table}, Identity: found[0][1], Storage: found[0][2]}
	if err := s.describeColumns(ctx, oid, schema); err != nil {
		return nil, err
	}
	return schema, s.describeIndexes(ctx, oid, schema)
}

func (s *Server) describeColumns(ctx context.Context, oid string, schema *change.Schema) error {
	columns, err := s.primary.rows(ctx, columnsQuery, oid)
	schema.ColumnIDs = map[string]int{}
	schema.Definitions = map[string]string{}
	for _, row := range columns {
		name, typeName, defaulted, generated, labels := row[0], row[1], row[3] == "t", row[4] == "t", row[5]
		if generated {
			schema.Definitions[name] = generatedColumn
			continue
		}
		schema.Definitions[name] = plainColumn + labels
		schema.Columns = append(schema.Columns, warehouse.Column{Name: name, Type: typeOf(typeName)})
		schema.ColumnIDs[name], _ = strconv.Atoi(row[2])
		if defaulted {
			schema.Defaulted = append(schema.Defaulted, name)
		}
	}
	return err
}

func (s *Server) describeIndexes(ctx context.Context, oid string, schema *change.Schema) error {
	indexes, err := s.primary.rows(ctx, indexesQuery, oid)
	if err != nil {
		return err
	}
	for _, row := range indexes {
		columns, unique, primary, required := strings.Split(row[0], "\n"), row[1] == "t", row[2] == "t", row[3] == "t"
		if slices.ContainsFunc(columns, func(name string) bool { return columnIndex(schema.Columns, name) < 0 }) {
			continue // it has a generated column
		}
		if unique {
			schema.Unique = append(schema.Unique, columns)
		}
		if primary {
			schema.PrimaryKey = columns
		}
		if required {
			schema.Indexed = append(schema.Indexed, columns[0])
		}
	}
	logged, err := s.primary.rows(ctx, loggedKeysQuery, quoteTable(schema.Table))
	schema.LoggedKeys = map[string][]string{}
	for _, row := range logged {
		schema.LoggedKeys[row[0]] = strings.Split(row[1], "\n")
	}
	return err
}

// typeOf returns the warehouse's type for a type of PostgreSQL. Unlike MySQL's, its BIT is text of zeros and ones.
func typeOf(name string) warehouse.Type {
	if strings.HasPrefix(name, "bit") {
		return warehouse.Text
	}
	t, _ := tables.ParseType(name)
	return t
}
