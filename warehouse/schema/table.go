package warehouse

import (
	"cmp"
	"slices"

	"healthctl/internal/calendar"
	"healthctl/internal/engine"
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
}

// absent returns the SQL for the column's value in a file that leaves it out.
func (c Column) absent() string {
	zero := "NULL"
	if c.NotNull {
		zero = cmp.Or(map[Type]string{Text: "''", Bool: "false", Int: "0", Float: "0"}[c.Type], "'1970-01-01 00:00:00+00'")
	}
	return "CAST(" + zero + " AS " + string(c.Type) + ")"
}

// The columns that the warehouse adds to every table.
const (
	// CommitColumn is the commit that stored the row. New files leave it to the
	// catalog, since their number is not known until they commit.
	CommitColumn = "_commit"
	// DeletedColumn marks a row that removes its key.
	DeletedColumn = "_deleted"
	// clearedColumn names the columns that a patch sets to NULL, or clearsAll.
	clearedColumn = "_cleared"

	clearsAll        = "*"
	clearedSeparator = "|"
)

// Table declares a table. The warehouse learns of it with its first file.
type Table struct {
	Name    string
	Meaning string
	Columns []Column
	// Key names the columns that identify a row; it includes Owner and Time.
	// A table without a key keeps every row.
	Key []string
	// ShardKey names the text column by which rows are ordered and sharded, if any.
	ShardKey string
	// Time names the date or instant column by whose day rows are filed, if any.
	Time string
	// Offsets names columns of minutes between UTC and a local clock. Their
	// range is kept, to tell which local days a stretch of time can touch.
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

// bookkeeping returns the columns that the warehouse adds to t.
func (t *Table) bookkeeping() []Column {
	columns := []Column{{Name: CommitColumn, Type: Int, NotNull: true}, {Name: DeletedColumn, Type: Bool, NotNull: true}}
	if t.PartialUpdate {
		columns = append(columns, Column{Name: clearedColumn, Type: Text})
	}
	return columns
}

func (t *Table) keyList() string { return engine.List(t.Key, engine.Name) }

// Names returns the columns' names as an SQL list.
func Names(columns []Column) string {
	return engine.List(columns, func(c Column) string { return engine.Name(c.Name) })
}

// Attribute is a column that rows brought to an open table. It is stored as
// text, so that nothing is lost when a later value widens its type.
type Attribute struct {
	Name string `json:"name"`
	Type Type   `json:"type"`
}

// Metadata is what a table's files have taught about it. They only ever widen,
// so they also cover rows that have since been replaced.
type Metadata struct {
	Attributes []Attribute `json:"attributes,omitempty"`
	// Offsets is the range of the table's offset columns, in minutes.
	Offsets *Range[int64] `json:"offsets,omitempty"`
	// Newest is the time of the latest row that was not dated after its own load.
	Newest *calendar.Micros `json:"newest,omitempty"`
	// Purges lists the purges that consumers must learn of, oldest first.
	Purges []PurgeRecord `json:"purges,omitempty"`
}

func (t Metadata) widen(other Metadata) Metadata {
	t.Attributes = slices.Clone(t.Attributes)
	for _, a := range other.Attributes {
		if i := slices.IndexFunc(t.Attributes, func(known Attribute) bool { return known.Name == a.Name }); i >= 0 {
			t.Attributes[i].Type = t.Attributes[i].Type.Widen(a.Type)
		} else {
			t.Attributes = append(t.Attributes, a)
		}
	}
	if other.Offsets != nil {
		t.Offsets = include(t.Offsets, *other.Offsets)
	}
	if other.Newest != nil && (t.Newest == nil || *other.Newest > *t.Newest) {
		t.Newest = other.Newest
	}
	return t
}
