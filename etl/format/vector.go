package format

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"unicode/utf8"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"healthctl/internal/calendar"
	"healthctl/warehouse"
)

// Vector is one column of some rows. It holds them either as numbers of one Kind, or as cells.
type Vector struct {
	// Kind and Scale are those of every cell that is not empty, and N has the N of each row.
	// Kind is KindEmpty for a vector of cells.
	Kind  Kind
	Scale uint8
	N     []int64

	// plain, unless it is nil, has texts that need no trimming and no check.
	plain *array.String
	// cells has a cell for each row, unless indices gives each row's position in it.
	cells   []Cell
	indices []int32
	// empty is nil if no row is NULL.
	empty []bool
}

// IsEmpty reports whether a row is NULL. A vector of numbers has no other empty cells.
func (v *Vector) IsEmpty(row int) bool { return v.empty != nil && v.empty[row] }

// Cell returns the cell of a row.
func (v *Vector) Cell(row int) Cell {
	switch {
	case v.IsEmpty(row):
		return Cell{}
	case v.Kind != KindEmpty:
		return Cell{Kind: v.Kind, N: v.N[row], Scale: v.Scale}
	case v.plain != nil:
		if text := v.plain.Value(row); text != "" {
			return Cell{Kind: KindText, Text: text}
		}
		return Cell{}
	case v.indices != nil:
		return v.cells[v.indices[row]]
	}
	return v.cells[row]
}

// newVector converts an Arrow column, and may share its memory. Any type that is not named here is read as text:
// small numbers, wide decimals, booleans and lists.
func newVector(column arrow.Array) Vector {
	var v Vector
	switch a := column.(type) {
	case *array.Dictionary:
		v = dictionaryVector(a)
	case *array.String:
		v = textVector(a)
	case *array.Int64:
		v = Vector{Kind: KindWhole, N: a.Values()}
	case *array.Int32:
		v = Vector{Kind: KindWhole, N: widened(a.Values())}
	case *array.Date32:
		v = Vector{Kind: KindDate, N: widened(a.Values())}
	case *array.Float64:
		v = Vector{Kind: KindFloat, N: bitsOf(a.Values())}
	case *array.Decimal128:
		v = decimalVector(a)
	case *array.Timestamp:
		v = timeVector(a)
	default:
		v = Vector{cells: cellsOf(a)}
	}
	if column.NullN() > 0 {
		v.empty = make([]bool, column.Len())
		for row := range v.empty {
			v.empty[row] = column.IsNull(row)
		}
	}
	return v
}

func textVector(a *array.String) Vector {
	longest := int32(0)
	for offsets := a.ValueOffsets(); len(offsets) > 1; offsets = offsets[1:] {
		longest = max(longest, offsets[1]-offsets[0])
	}
	if longest <= MaxRowBytes && isPlain(a.ValueBytes()) {
		return Vector{plain: a}
	}
	return Vector{cells: cellsOf(a)}
}

// isPlain reports whether a text has only ASCII characters above the space, as ids do.
func isPlain(text []byte) bool {
	// Eight bytes are tested at once. The high bit of a byte is set if it is not ASCII,
	// or if taking off the first character above the space makes it borrow.
	const firstAboveSpace, highBits = 0x2121212121212121, 0x8080808080808080
	var seen uint64
	for ; len(text) >= 8; text = text[8:] {
		word := binary.LittleEndian.Uint64(text)
		seen |= word | (word - firstAboveSpace)
	}
	isOther := func(b byte) bool { return b <= ' ' || b >= utf8.RuneSelf }
	return seen&highBits == 0 && !slices.ContainsFunc(text, isOther)
}

func widened[T ~int32](values []T) []int64 {
	wide := make([]int64, len(values))
	for row, n := range values {
		wide[row] = int64(n)
	}
	return wide
}

func bitsOf[T ~int64 | float64](values []T) []int64 {
	return unsafe.Slice((*int64)(unsafe.Pointer(unsafe.SliceData(values))), len(values))
}

func decimalVector(a *array.Decimal128) Vector {
	t := a.DataType().(*arrow.Decimal128Type)
	if t.Precision > warehouse.ValueDigits || t.Scale < 0 {
		return Vector{cells: cellsOf(a)}
	}
	v := Vector{Kind: KindWhole, Scale: uint8(t.Scale), N: make([]int64, a.Len())}
	for row, n := range a.Values() {
		v.N[row] = int64(n.LowBits())
	}
	return v
}

func timeVector(a *array.Timestamp) Vector {
	t := a.DataType().(*arrow.TimestampType)
	v := Vector{Kind: KindInstant, N: bitsOf(a.Values())}
	if t.TimeZone == "" {
		v.Kind = KindClock
	}
	if t.Unit != arrow.Microsecond {
		v.N = slices.Clone(v.N)
		for row, n := range v.N {
			v.N[row] = arrow.ConvertTimestampValue(t.Unit, arrow.Microsecond, n)
		}
	}
	return v
}

// dictionaryVector converts just the entries that the rows use, since a dictionary may serve many batches.
func dictionaryVector(a *array.Dictionary) Vector {
	v := Vector{indices: make([]int32, a.Len())}
	entries := a.Dictionary()
	positions := make([]int32, entries.Len()) // in v.cells, from 1
	entryOf := a.GetValueIndex
	if indices, usual := a.Indices().(*array.Int32); usual {
		values := indices.Values()
		entryOf = func(row int) int { return int(values[row]) }
	}
	hasNulls := a.NullN() > 0
	for row := range v.indices {
		if hasNulls && a.IsNull(row) {
			continue
		}
		entry := entryOf(row)
		if positions[entry] == 0 {
			v.cells = append(v.cells, cellAt(entries, entry))
			positions[entry] = int32(len(v.cells))
		}
		v.indices[row] = positions[entry] - 1
	}
	return v
}

func cellsOf(values arrow.Array) []Cell {
	cells := make([]Cell, values.Len())
	for row := range cells {
		if values.IsValid(row) {
			cells[row] = cellAt(values, row)
		}
	}
	return cells
}

func cellAt(values arrow.Array, at int) Cell {
	switch a := values.(type) {
	case *array.String:
		return TextCell(a.Value(at))
	case *array.Binary:
		return TextCell(a.ValueString(at))
	case *array.Float32:
		return Cell{Kind: KindNumber, Text: strconv.FormatFloat(float64(a.Value(at)), 'f', -1, 32)}
	case *array.FixedSizeBinary:
		if len(a.Value(at)) == intervalBytes {
			return intervalCell(a.Value(at))
		}
	}
	c := TextCell(values.ValueStr(at))
	if id := values.DataType().ID(); arrow.IsInteger(id) || arrow.IsFloating(id) || arrow.IsDecimal(id) {
		c.Kind = KindNumber
	}
	return c
}

// intervalBytes is the size of Parquet's interval: months, days and milliseconds.
const intervalBytes = 12

func intervalCell(value []byte) Cell {
	months := binary.LittleEndian.Uint32(value)
	days := binary.LittleEndian.Uint32(value[4:])
	milliseconds := binary.LittleEndian.Uint32(value[8:])
	const mostDays = 1 << 16
	if months > 0 || days > mostDays {
		return TextCell(fmt.Sprintf("%d months and %d days", months, days))
	}
	return Cell{Kind: KindLength, N: int64(days)*int64(calendar.FullDay) + int64(milliseconds)*1000}
}

// isReadable reports whether no cell has a text that is too long, or not UTF-8.
func (v *Vector) isReadable() bool {
	for i := range v.cells {
		if text := v.cells[i].Text; len(text) > MaxRowBytes || !utf8.ValidString(text) {
			return false
		}
	}
	return true
}
