package sink

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"healthctl/internal/mysqldb"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// alter runs an ALTER TABLE. It first adds a missing primary key,
// since a server with sql_require_primary_key refuses any other change to a table without one.
func (c *Claim) alter(ctx context.Context, name, statement string, args ...any) error {
	if err := c.addPrimaryKey(ctx, name); err != nil {
		return err
	}
	_, err := c.sink.db.ExecContext(ctx, statement, args...)
	if IsDenied(err) {
		return c.sink.missingGrant(ctx, name, "ALTER")
	}
	if err != nil {
		return fmt.Errorf("%s: %w", statement, err)
	}
	return nil
}

// addPrimaryKey gives a table a key if it has none. Writing needs no key, so the server may refuse.
func (c *Claim) addPrimaryKey(ctx context.Context, name string) error {
	t := c.tables[name]
	if !t.lacksKey {
		return nil
	}
	_, err := c.sink.db.ExecContext(ctx, "ALTER TABLE "+mysqldb.Name(name)+" ADD COLUMN "+keyColumn)
	if err != nil && !isFromServer(err) {
		return fmt.Errorf("add a primary key to %s: %w", name, err)
	}
	if err != nil && !slices.Contains(c.sink.unkeyable, name) {
		c.sink.unkeyable = append(c.sink.unkeyable, name)
	}
	t.lacksKey = err != nil
	return nil
}

// AddColumns makes the tables, and adds or widens the columns, that the levels need.
// Unlike Acquire, it leaves the checkpoint as it is.
func (c *Claim) AddColumns(ctx context.Context, levels []*tables.Declared) error {
	for _, level := range levels {
		if !c.Exists(level.Name) {
			mark := c.owner.mark(level.Name)
			if err := c.sink.execAll(ctx, createTable(level, mark)); err != nil {
				return err
			}
			c.tables[level.Name] = &table{comment: mark}
			continue
		}
		for _, statement := range alterTable(level, c.tables[level.Name].columns) {
			if err := c.alter(ctx, level.Name, statement); err != nil {
				return err
			}
		}
	}
	return nil
}

// widenText makes a table's text columns long enough for some rows. That rebuilds
// the table and needs the ALTER privilege, so it is not done before a value needs it.
func (c *Claim) widenText(ctx context.Context, level *tables.Declared, rows []row) error {
	types := c.tables[level.Name].columns
	for i, column := range level.Columns {
		name := strings.ToLower(column.Name)
		if column.Type != warehouse.Text || holdsText(types[name], rows, i) {
			continue
		}
		statement := fmt.Sprintf("ALTER TABLE %s MODIFY COLUMN %s longtext CHARACTER SET utf8mb4 COLLATE utf8mb4_bin",
			mysqldb.Name(level.Name), mysqldb.Name(column.Name))
		if err := c.alter(ctx, level.Name, statement); err != nil {
			return fmt.Errorf("a value of %s is too long for %s: %w", column.Name, types[name], err)
		}
		types[name] = "longtext"
	}
	return nil
}

var textBytes = map[string]int{"tinytext": 1<<8 - 1, "text": 1<<16 - 1, "mediumtext": 1<<24 - 1}

// holdsText reports whether a type is long enough for the rows' values at a position.
func holdsText(columnType string, rows []row, position int) bool {
	if limit, isText := textBytes[columnType]; isText {
		return !slices.ContainsFunc(rows, func(r row) bool { return len(r[position].String) > limit })
	}
	var limit int
	if count, _ := fmt.Sscanf(strings.TrimPrefix(columnType, "var"), "char(%d)", &limit); count == 0 {
		return true
	}
	return !slices.ContainsFunc(rows, func(r row) bool { return utf8.RuneCountInString(r[position].String) > limit })
}
