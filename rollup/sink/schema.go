package sink

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"healthctl/internal/mysqldb"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// table is a table that exists in a sink.
type table struct {
	isView  bool
	comment string
	// madeByFormat1 says that it has the collation and the index that format 1 gave every table.
	madeByFormat1 bool
	// lacksKey says that it has no primary key.
	lacksKey bool
	// columns gives each column's type, by its name in lower case.
	columns map[string]string
	// required lists, in lower case, the columns that an INSERT must give a value for.
	required []string
}

const whereTable = " WHERE table_schema = DATABASE() AND table_name = ?"

// describe returns a table of the sink, or nil if there is none that the account can see.
func (s *Sink) describe(ctx context.Context, name string) (*table, error) {
	const (
		tableQuery  = "SELECT table_type, table_comment, table_collation FROM information_schema.tables" + whereTable
		columnQuery = `SELECT lower(column_name), column_type,
			is_nullable = 'NO' AND column_default IS NULL AND extra = '' FROM information_schema.columns` + whereTable
		indexQuery = "SELECT DISTINCT index_name FROM information_schema.statistics" + whereTable
	)
	found, err := s.query(ctx, tableQuery, name)
	if err != nil || len(found) == 0 {
		return nil, err
	}
	kind, comment, collation := found[0][0], found[0][1], found[0][2]
	t := &table{isView: strings.Contains(kind, "VIEW"), comment: comment, columns: map[string]string{}}
	columns, err := s.query(ctx, columnQuery, name)
	if err != nil {
		return nil, err
	}
	for _, column := range columns {
		columnName, columnType, required := column[0], column[1], column[2]
		t.columns[columnName] = columnType
		if required == "1" {
			t.required = append(t.required, columnName)
		}
	}
	indexes, err := s.query(ctx, indexQuery, name)
	indexNames := slices.Concat(indexes...)
	t.lacksKey = !slices.Contains(indexNames, "PRIMARY")
	t.madeByFormat1 = !strings.Contains(comment, markPrefix) && collation == "utf8mb4_bin" &&
		slices.Contains(indexNames, "by_date")
	return t, err
}

// lacksColumns reports whether a level needs a new table, a new column or a wider one.
func (c *Claim) lacksColumns(level *tables.Declared) bool {
	return !c.Exists(level.Name) || len(alterTable(level, c.tables[level.Name].columns)) > 0
}

// keyColumn is the primary key. The grouping columns could not be one, since they may be NULL or long.
// SELECT * does not show it in MySQL from 8.0.23, or in MariaDB from 10.3.3. Each skips the other's comment.
const keyColumn = "`_healthctl_id` bigint unsigned NOT NULL AUTO_INCREMENT " +
	"/*!80023 INVISIBLE */ /*M!100303 INVISIBLE */ PRIMARY KEY"

// maxIndexedColumns is how many of a level's grouping columns the index has after the date.
const maxIndexedColumns = 3

func createTable(level *tables.Declared, comment string) string {
	var columns, index []string
	for i, c := range level.Columns {
		columns = append(columns, columnDefinition(level, i))
		if i > min(level.By, maxIndexedColumns) {
			continue
		}
		part := mysqldb.Name(c.Name)
		if c.Type == warehouse.Text {
			part += "(64)"
		}
		index = append(index, part)
	}
	columns = append(columns, keyColumn)
	return fmt.Sprintf("CREATE TABLE %s (%s, KEY by_date (%s)) "+
		"ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_bin COMMENT = '%s'",
		mysqldb.Name(level.Name), strings.Join(columns, ", "), strings.Join(index, ", "), comment)
}

// alterTable returns the statements that add or widen columns. No column is ever dropped or narrowed.
func alterTable(level *tables.Declared, existing map[string]string) (statements []string) {
	alter := "ALTER TABLE " + mysqldb.Name(level.Name)
	for i, c := range level.Columns {
		existingType, exists := existing[strings.ToLower(c.Name)]
		if !exists {
			statements = append(statements, alter+" ADD COLUMN "+columnDefinition(level, i))
		} else if needsWidening(existingType, c.Type) {
			statements = append(statements, alter+" MODIFY COLUMN "+columnDefinition(level, i))
		}
	}
	return statements
}

// needsWidening reports whether a column of exact numbers is too narrow for the values of a type.
func needsWidening(existingType string, wanted warehouse.Type) bool {
	old, _ := tables.ParseType(existingType)
	_, _, exact := old.Digits()
	wider := old.Widen(wanted)
	if !exact || wanted == warehouse.Bool || wider == old {
		return false
	}
	// A decimal column that became a whole number would lose the fractions that it holds.
	return wider == wanted || old == warehouse.Int || wanted != warehouse.Int
}

func columnDefinition(level *tables.Declared, position int) string {
	c := level.Columns[position]
	return mysqldb.Name(c.Name) + " " + columnType(c)
}

// columnType returns MySQL's type for a column of a level.
func columnType(c warehouse.Column) string {
	switch c.Type {
	case warehouse.Text:
		return "longtext"
	case warehouse.Bool:
		return "tinyint"
	case warehouse.Timestamp, warehouse.Instant:
		return "datetime(6)"
	}
	return strings.ToLower(string(c.Type))
}
