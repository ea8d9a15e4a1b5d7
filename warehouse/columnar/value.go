package columnar

import (
	"math"
)

// Value is a cell on its way to a file: a whole number, a count of days or
// microseconds, 0 or 1 for a boolean, or what FloatValue or Writer.Text return.
type Value int64

const (
	// Null is no value. In a partial update it leaves the column as it was.
	Null Value = math.MinInt64 + iota
	// Cleared is no value, and in a partial update it empties the column.
	Cleared
)

// FloatValue returns the cell for a finite number.
func FloatValue(f float64) Value {
	if f == 0 {
		return 0 // the bits of minus zero are those of Null
	}
	return Value(math.Float64bits(f))
}

// Float is the inverse of FloatValue.
func (v Value) Float() float64 { return math.Float64frombits(uint64(v)) }

// Present reports whether v is a value.
func (v Value) Present() bool { return v > Cleared }
