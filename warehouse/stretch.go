package warehouse

import (
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

var arrowTypes = map[Type]arrow.DataType{
	Text:      &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int32, ValueType: arrow.BinaryTypes.String},
	Int:       arrow.PrimitiveTypes.Int64,
	Float:     arrow.PrimitiveTypes.Float64,
	Bool:      arrow.FixedWidthTypes.Boolean,
	Date:      arrow.FixedWidthTypes.Date32,
	Timestamp: &arrow.TimestampType{Unit: arrow.Microsecond},
	Instant:   &arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: "UTC"},
}

// stretch is some consecutive rows of a chunk that has been put in order.
type stretch struct {
	*chunk
	// used lists the columns to write.
	used     []int
	from, to int
}

func (c *chunk) ownerOf(row int) string {
	column := c.table.Index(c.table.Owner)
	if column < 0 {
		return ""
	}
	return c.texts[column].texts[c.cells[column][row]]
}

// arrays returns the rows as Arrow columns. Those of eight bytes a value share the chunk's memory.
func (s stretch) arrays() []arrow.Array {
	arrays := make([]arrow.Array, len(s.used))
	for n, i := range s.used {
		cells, is := s.cells[i][s.from:s.to], s.columns[i].Type
		valid, nulls := validity(s.columns[i], cells)
		data := func(values []byte) *array.Data {
			return array.NewData(arrowTypes[is], len(cells), []*memory.Buffer{valid, memory.NewBufferBytes(values)}, nil, nulls, 0)
		}
		switch is {
		case Text:
			indices, texts := s.texts[i].subset(cells)
			d := data(arrow.GetBytes(indices))
			d.SetDictionary(texts.Data())
			arrays[n] = array.NewDictionaryData(d)
		case Bool:
			arrays[n] = array.MakeFromData(data(bits(cells, func(v Value) bool { return v > 0 })))
		case Date:
			days := make([]int32, len(cells))
			for row, v := range cells {
				days[row] = int32(v)
			}
			arrays[n] = array.MakeFromData(data(arrow.GetBytes(days)))
		default:
			arrays[n] = array.MakeFromData(data(unsafe.Slice((*byte)(unsafe.Pointer(&cells[0])), 8*len(cells))))
		}
	}
	return arrays
}

func validity(c Column, cells []Value) (valid *memory.Buffer, nulls int) {
	if c.Filled {
		return nil, 0
	}
	for _, v := range cells {
		if !v.Present() {
			nulls++
		}
	}
	if nulls == 0 {
		return nil, 0
	}
	return memory.NewBufferBytes(bits(cells, Value.Present)), nulls
}

func bits(cells []Value, set func(Value) bool) []byte {
	bitmap := make([]byte, bitutil.BytesForBits(int64(len(cells))))
	for row, v := range cells {
		if set(v) {
			bitutil.SetBit(bitmap, row)
		}
	}
	return bitmap
}

// subset returns the texts that the cells use, and each cell's place among them.
func (d *dictionary) subset(cells []Value) ([]int32, arrow.Array) {
	texts := array.NewStringBuilder(memory.DefaultAllocator)
	indices, places := make([]int32, len(cells)), make([]int32, len(d.texts))
	for row, v := range cells {
		if !v.Present() {
			continue
		}
		if places[v] == 0 {
			texts.Append(d.texts[v])
			places[v] = int32(texts.Len())
		}
		indices[row] = places[v] - 1
	}
	if texts.Len() == 0 {
		texts.Append("") // a dictionary may not be empty
	}
	return indices, texts.NewArray()
}
