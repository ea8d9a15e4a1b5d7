// Package schema declares tables: their columns, types and keys, and the columns that the warehouse adds.
// Jobs use these types by their names in package warehouse.
//
// It imports only from internal.
package schema

import (
	"slices"

	"healthctl/internal/engine"
	"healthctl/internal/naming"
)

// Column is a stored column.
type Column struct {
	Name string `json:"name"`
	Type Type   `json:"type"`
	// NotNull says that the column is never NULL. A file may leave it out when
	// it is zero throughout, as it may any other column that is NULL throughout.
	NotNull bool `json:"-"`
	// Meaning is what the column holds, with its unit, for people.
	Meaning string `json:"-"`
	// Field is its path in a published document, with dots. It is empty for a column that is not published.
	Field string `json:"-"`
}

// AbsentSQL returns the SQL for the column's value in a file that leaves it out.
func (c Column) AbsentSQL() string {
	value := "NULL"
	if c.NotNull {
		value = c.Type.zeroSQL()
	}
	return "CAST(" + value + " AS " + string(c.Type) + ")"
}

// The columns that the warehouse adds to every table.
const (
	// CommitColumn is the commit that stored the row. New files leave it to the
	// catalog, since their number is not known until they commit.
	CommitColumn = "_commit"
	// DeletedColumn marks a row that removes its key.
	DeletedColumn = "_deleted"
	// ClearedColumn names the columns that a partial update sets to NULL, or ClearsAll.
	ClearedColumn = "_cleared"

	// ClearsAll stands for every column.
	ClearsAll = "*"
	// ClearedSeparator stands between the names.
	ClearedSeparator = "|"
)

// Table declares a table. The warehouse learns of it with its first file.
type Table struct {
	Name    string
	Meaning string
	Columns []Column
	// Key names the columns that identify a row; it includes ShardKey and Time.
	// A table without a key keeps every row.
	Key []string
	// ShardKey names the text column by which rows are ordered and sharded, if any.
	ShardKey string
	// Time names the date or instant column by whose day rows are filed, if any.
	Time string
	// ClusterBy names a text column with few values, of which most queries want only some, if there is one.
	// A large file keeps the rows of each value together, so that a query skips the others.
	ClusterBy string
	// Offsets names columns of minutes between UTC and a local clock. Their
	// range is kept, to tell which local days a span of time can touch.
	Offsets []string
	// PartialUpdate says that a row updates only the columns that it carries.
	PartialUpdate bool
	// Open says that rows may bring further columns, called attributes.
	Open bool
	// Known lists the attributes that are one column under any spelling.
	Known []KnownAttribute
	// Evolves says that its columns' types may have been narrower in older files.
	Evolves bool
	// TimeSource names a column with the same values as Time, where Time itself is hidden from analysts.
	TimeSource string
	// KeepsDeletions is for a table that destinations outside the warehouse
	// follow, since the warehouse cannot know how far they all are.
	KeepsDeletions bool
}

// Index returns the position of the named column, or -1.
func (t *Table) Index(name string) int {
	return slices.IndexFunc(t.Columns, func(c Column) bool { return c.Name == name })
}

// SystemColumns returns the columns that the warehouse adds to t.
func (t *Table) SystemColumns() []Column {
	columns := []Column{
		{Name: CommitColumn, Type: Int, NotNull: true},
		{Name: DeletedColumn, Type: Bool, NotNull: true},
	}
	if t.PartialUpdate {
		columns = append(columns, Column{Name: ClearedColumn, Type: Text})
	}
	return columns
}

// KeySQL returns the key as an SQL list.
func (t *Table) KeySQL() string { return engine.List(t.Key, engine.Name) }

// Names returns the columns' names as an SQL list.
func Names(columns []Column) string {
	return engine.List(columns, func(c Column) string { return engine.Name(c.Name) })
}

// KnownAttribute is an attribute that has a meaning to the product. Stored
// files may spell its name in other ways, and all of those are read as one column.
type KnownAttribute struct {
	Name string
	// Prevails returns an SQL condition. Where one stored row has several spellings, a value that meets it wins.
	// Between rows the latest wins, as for any column.
	Prevails func(value string) string
}

// AttributeName returns the name of the known attribute that a name is a spelling of, or else the name itself.
func (t *Table) AttributeName(name string) string {
	for _, known := range t.Known {
		if naming.Key(known.Name) == naming.Key(name) {
			return known.Name
		}
	}
	return name
}
