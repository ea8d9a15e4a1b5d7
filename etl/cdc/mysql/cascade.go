package mysql

import (
	"context"
	"fmt"
	"slices"

	"github.com/go-mysql-org/go-mysql/replication"
)

// cascade is a foreign key that changes the child's rows when the parent's change.
// The binlog has no events for those changes of the child.
type cascade struct {
	child, parent string
	// column is the parent's column that the key refers to.
	column             string
	onDelete, onUpdate bool
}

const foreignKeysQuery = `
	SELECT c.table_name, c.referenced_table_name, k.referenced_column_name,
		c.delete_rule IN ('CASCADE', 'SET NULL'), c.update_rule IN ('CASCADE', 'SET NULL')
	FROM information_schema.referential_constraints c
	JOIN information_schema.key_column_usage k ON k.constraint_schema = c.constraint_schema
		AND k.constraint_name = c.constraint_name AND k.table_name = c.table_name
	WHERE c.constraint_schema = DATABASE() AND k.referenced_column_name IS NOT NULL`

func (s *Server) cascades(ctx context.Context) ([]cascade, error) {
	rows, err := s.query(ctx, foreignKeysQuery)
	var cascades []cascade
	for _, row := range rows {
		c := cascade{child: row[0], parent: row[1], column: row[2], onDelete: row[3] == "1", onUpdate: row[4] == "1"}
		if c.onDelete || c.onUpdate {
			cascades = append(cascades, c)
		}
	}
	return cascades, err
}

// resyncCascaded requests a resync of every table that an event may have changed through a chain of foreign keys.
func (h *eventHandler) resyncCascaded(table string, e *replication.RowsEvent) error {
	var affected []string
	for _, c := range h.cascades {
		if c.parent == table && c.isTriggeredBy(e) {
			affected = append(affected, c.child)
		}
	}
	// The list grows while it is walked.
	for i := 0; i < len(affected); i++ {
		reason := fmt.Sprintf("a foreign key passes changes of %s on to it, which the binlog leaves out", table)
		if err := h.resync(affected[i], reason); err != nil {
			return err
		}
		for _, c := range h.cascades {
			if c.parent == affected[i] && !slices.Contains(affected, c.child) {
				affected = append(affected, c.child)
			}
		}
	}
	return nil
}

func (c cascade) isTriggeredBy(e *replication.RowsEvent) bool {
	switch e.Type() {
	case replication.EnumRowsEventTypeDelete:
		return c.onDelete
	case replication.EnumRowsEventTypeUpdate:
		return c.onUpdate && mayUpdateColumn(e, c.column)
	default:
		return false
	}
}

// mayUpdateColumn reports whether an update changes a column in any row, or does not name the column.
func mayUpdateColumn(e *replication.RowsEvent, column string) bool {
	at := slices.Index(e.Table.ColumnNameString(), column)
	for i := 0; i < len(e.Rows); i += 2 {
		if at < 0 || fmt.Sprint(e.Rows[i][at]) != fmt.Sprint(e.Rows[i+1][at]) {
			return true
		}
	}
	return false
}
