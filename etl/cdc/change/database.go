package change

import (
	"context"

	"healthctl/internal/calendar"
	"healthctl/warehouse"
)

// Database is a source from which whole tables can be read.
type Database interface {
	Describe(ctx context.Context, table string) (*Schema, error)
	// WaitUntilVisible waits until reads see all that the log holds now, and returns where that ends.
	WaitUntilVisible(ctx context.Context) (Offset, error)
	// Read visits the selected rows. It returns the key of the last one, in the form that Selection.After takes.
	Read(ctx context.Context, s Selection, visit func([]Value) error) (lastKey [][]byte, err error)
	Close() error
}

// Schema is a table as its database describes it.
type Schema struct {
	Shape
	// Unique lists the columns of each unique index, the primary key first.
	Unique [][]string
	// Defaulted lists the columns in which existing rows got a value when the column was added.
	Defaulted []string
	// Identity changes when another table takes the same name, or when the table's partitions change.
	Identity string
	// ColumnIDs tell a column from an earlier one of the same name, if the database has such ids.
	ColumnIDs map[string]int
}

// Selection is some rows of a table. With only a Schema, it is all of them.
type Selection struct {
	Schema *Schema
	// Limit selects that many rows in the order of Key, after the row whose key is After.
	Key   []string
	After [][]byte
	Limit int
	// Time selects instead the rows whose column Date lies in it, in that column's own time zone.
	Date string
	Time *warehouse.Range[calendar.Micros]
}
