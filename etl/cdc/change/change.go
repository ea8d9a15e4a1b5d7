// Package change is the one form in which every source gives its rows: a
// database's copy, its log, a topic, or a dump of one.
package change

import (
	"context"
	"errors"
	"math"

	"healthctl/internal/calendar"
	"healthctl/warehouse"
)

// Kind says what a Value holds.
type Kind uint8

// The kinds of value.
const (
	Null Kind = iota
	// Spelled is text. For other types it is their plain SQL spelling, with a point and in ISO order.
	Spelled
	Whole
	// Fraction holds the bits of a float64.
	Fraction
	// Numeral is text that JSON gave as a number.
	Numeral
	// Unchanged stands for a large value that an update did not touch, and the log left out.
	Unchanged
)

// Value is one cell of a row.
type Value struct {
	Text string
	N    int64
	Kind Kind
}

// Text returns the value of a text.
func Text(s string) Value { return Value{Text: s, Kind: Spelled} }

// Int returns the value of a whole number.
func Int(n int64) Value { return Value{N: n, Kind: Whole} }

// Float returns the value of a floating-point number.
func Float(f float64) Value { return Value{N: int64(math.Float64bits(f)), Kind: Fraction} }

// Shape is the columns of some rows. One without a type leaves it to its values.
// Rows share a Shape for as long as their columns stay the same.
type Shape struct {
	// Table is the name at the source.
	Table   string
	Columns []warehouse.Column
}

// Row is the change of one row. Its values are valid only during the call that delivers it.
type Row struct {
	Shape *Shape
	// Before is nil where the log has no old row, and After is nil for a deletion.
	Before, After []Value
	// Certain says that nothing is hidden: Before is the whole old row, or there was none.
	Certain bool
	// At is the place in a database's log where it takes effect.
	At Offset
	// Origin is the message that it came in, if any.
	Origin *Origin
}

// Offset is a place in a log. Later places are larger.
type Offset uint64

// Position is where reading a log goes on.
type Position struct {
	Offset Offset `json:"offset"`
	// Detail is the source's own.
	Detail string `json:"detail,omitempty"`
}

// ResyncRequest is a change to a table that the log does not give row by row.
type ResyncRequest struct {
	// Table is empty for all tables.
	Table  string
	Reason string
	// Archives says that the dates it empties keep their summaries.
	Archives bool
	// Truncates says that it leaves the table empty.
	Truncates bool
	At        Offset
	Origin    *Origin
}

// Origin is a message, and where it stands.
type Origin struct {
	Place, Text string
	Line        int64
}

// Applier takes what messages say. Any error from it ends the reading.
type Applier interface {
	Apply(Row) error
	RequestResync(ResyncRequest) error
	// Reject takes a message that could not be understood.
	Reject(message Origin, reason error) error
}

// Sink takes what a log says.
type Sink interface {
	Applier
	// Altered says that a table's columns may have changed.
	Altered(table string) error
	// Reached says that all before a position is delivered, and no transaction
	// is open; idle, that nothing more has arrived for a moment. It returns how far rows are safely stored.
	// It may call the log's End.
	Reached(p Position, idle bool) (saved Position, err error)
}

// ErrLost says that a log no longer has all that followed a position.
var ErrLost = errors.New("the log cannot be followed from where it was left")

// ErrChanged says that the source's tables were changed in a way that following must begin again for.
var ErrChanged = errors.New("the source's tables were changed")

// Log is a stream of changes.
type Log interface {
	// Check reports every setting that keeps the log from being followed, with its remedy. It writes nothing.
	Check(ctx context.Context) error
	// Start returns a position from which all that happens from now on can be read.
	Start(ctx context.Context) (Position, error)
	// End returns where the log ends now.
	End(ctx context.Context) (Offset, error)
	// Follow reads until ctx ends, or the sink or the connection fails.
	Follow(ctx context.Context, from Position, sink Sink) error
	Close() error
}

// Schema is a table as its database describes it.
type Schema struct {
	Shape
	// Unique lists the columns of each unique index, the primary key first.
	Unique [][]string
	// Defaulted lists the columns that rows had a value in from the moment they were added.
	Defaulted []string
	// Identity changes when the table is another under the same name, or has other partitions.
	Identity string
	// ColumnIDs tell a column from an earlier one of its name, where the database has such.
	ColumnIDs map[string]int
}

// Selection is some rows of a table.
type Selection struct {
	Schema *Schema
	// A selection is the first Limit rows in the order of Key, after the row whose key is After.
	Key   []string
	After [][]byte
	Limit int
	// Or it is those whose column Date lies in Time, on that column's own clock.
	Date string
	Time *warehouse.Range[calendar.Micros]
}

// Database is where whole tables can be read.
type Database interface {
	Describe(ctx context.Context, table string) (*Schema, error)
	// Settle waits until reads see all that the log holds now, and returns where that ends.
	Settle(ctx context.Context) (Offset, error)
	// Read visits the selected rows, and returns the key of the last, as the database spells it.
	Read(ctx context.Context, s Selection, visit func([]Value) error) (last [][]byte, err error)
	Close() error
}

// Refusal is a fault that trying again will not mend.
type Refusal struct{ Err error }

func (r Refusal) Error() string { return r.Err.Error() }
func (r Refusal) Unwrap() error { return r.Err }

// Refuse marks an error, if there is one, as a Refusal.
func Refuse(err error) error {
	if err == nil {
		return nil
	}
	return Refusal{err}
}
