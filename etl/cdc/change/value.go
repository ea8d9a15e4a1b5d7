package change

import "healthctl/etl/format"

// Value is one cell of a row. Sources and files share the type, so their rows pass through the same code.
type Value = format.Cell

// The kinds of value that a source gives.
const (
	// Null is the kind of the zero Value.
	Null = format.KindEmpty
	// String is text. A value of another type is in its plain SQL form, with a point and in ISO order.
	String = format.KindString
	// Integer is held in N.
	Integer = format.KindWhole
	// Double has the bits of a float64 in N.
	Double = format.KindFloat
	// Number is text that JSON gave as a number.
	Number = format.KindNumber
	// Unchanged stands for a large value that an update did not change, and that the log left out.
	Unchanged = format.KindUnchanged
)

// Text returns the value of a text.
func Text(s string) Value { return Value{Text: s, Kind: String} }

// Int returns the value of an integer.
func Int(n int64) Value { return Value{N: n, Kind: Integer} }

// Float returns the value of a floating-point number.
func Float(f float64) Value { return format.FloatCell(f) }
