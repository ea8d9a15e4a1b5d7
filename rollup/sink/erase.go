package sink

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"healthctl/internal/calendar"
	"healthctl/internal/mysqldb"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

const idsPerStatement = 1000

// OwnedLevels returns the levels whose tables the rollup owns. It fails if the rollup
// has written to this sink, and the account can no longer see one of the tables.
func (c *Claim) OwnedLevels(ctx context.Context, levels []*tables.Declared) (owned []*tables.Declared, err error) {
	for _, level := range levels {
		if c.Owns(level.Name) {
			owned = append(owned, level)
		}
		if c.Exists(level.Name) {
			continue
		}
		// The server does not list a table that the account has no privilege on.
		hidden := IsDenied(c.sink.prepare(ctx, "SELECT 1 FROM "+mysqldb.Name(level.Name)))
		if hidden && c.checkpoint.Warehouse == c.owner.Warehouse {
			return nil, c.sink.missingGrant(ctx, level.Name, "SELECT", "INSERT", "DELETE")
		}
	}
	return owned, nil
}

// DeleteErased deletes the rows of an owned level that hold an erased id in one of the
// given columns. It also looks in a column that the table has and the level no longer has.
func (c *Claim) DeleteErased(
	ctx context.Context, level *tables.Declared, columns []string, erasures *warehouse.Erasures,
) error {
	for _, column := range columns {
		_, exists := c.tables[level.Name].columns[strings.ToLower(column)]
		isMetric := level.Index(column) > level.By
		if !exists || isMetric {
			continue
		}
		ids, err := c.sink.erasedIDs(ctx, level.Name, column, erasures)
		if err != nil {
			return err
		}
		if err := c.deleteIDs(ctx, level.Name, column, ids); err != nil {
			return err
		}
	}
	return nil
}

// erasedIDs reads every value of a column, because the warehouse keeps only hashes of the erased ids.
func (s *Sink) erasedIDs(ctx context.Context, table, column string, erasures *warehouse.Erasures) ([]string, error) {
	query := fmt.Sprintf("SELECT DISTINCT %[1]s FROM %[2]s WHERE %[1]s IS NOT NULL",
		mysqldb.Name(column), mysqldb.Name(table))
	rows, err := s.db.QueryContext(ctx, query)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var ids []string
	for rows.Next() {
		var id string
		if err := rows.Scan(&id); err != nil {
			return nil, err
		}
		if _, erased := erasures.Until(id); erased {
			ids = append(ids, id)
		}
	}
	return ids, rows.Err()
}

func (c *Claim) deleteIDs(ctx context.Context, table, column string, ids []string) error {
	for batch := range slices.Chunk(ids, idsPerStatement) {
		args := make([]any, len(batch))
		for i, id := range batch {
			args[i] = id
		}
		condition := fmt.Sprintf("CAST(%s AS BINARY) IN (%s)", mysqldb.Name(column), repeatList("?", len(batch)))
		if err := c.deleteWhere(ctx, table, condition, args...); err != nil {
			return err
		}
	}
	return nil
}

// DeleteDate deletes a date's rows from owned levels.
func (c *Claim) DeleteDate(ctx context.Context, levels []*tables.Declared, day calendar.Day) error {
	for _, level := range levels {
		if err := c.deleteWhere(ctx, level.Name, mysqldb.Name(level.Date)+" = ?", day.String()); err != nil {
			return err
		}
	}
	return nil
}
