package change

import "math"

// Kind says what a Value holds.
type Kind uint8

// The kinds of value.
const (
	Null Kind = iota
	// Spelled is held in Text. Numbers and dates may come as text too, with a decimal point and in ISO order.
	Spelled
	// Whole is held in N.
	Whole
	// Fraction has the bits of a float64 in N.
	Fraction
	// Numeral is a number from JSON, whose digits are held in Text.
	Numeral
	// Unchanged stands for a large value that an update did not change, and that the log left out.
	Unchanged
)

// Value is one cell of a row. The zero Value is NULL.
type Value struct {
	Text string
	N    int64
	Kind Kind
}

// Text returns the value of a text.
func Text(s string) Value { return Value{Text: s, Kind: Spelled} }

// Int returns the value of an integer.
func Int(n int64) Value { return Value{N: n, Kind: Whole} }

// Float returns the value of a floating-point number.
func Float(f float64) Value { return Value{N: int64(math.Float64bits(f)), Kind: Fraction} }
