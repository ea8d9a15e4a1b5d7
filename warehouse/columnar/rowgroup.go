package columnar

import (
	"fmt"
	"sync"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"

	"healthctl/warehouse/schema"
)

// groupBuffers is the memory for writing one row group.
type groupBuffers struct {
	// cells has the group's columns, one after another.
	cells    []Value
	levels   []int16
	numbers  []int32
	truths   []bool
	distinct distinctValues
}

var groupBufferPool = sync.Pool{New: func() any { return new(groupBuffers) }}

// writeRowGroup writes some columns of some rows.
func writeRowGroup(out *file.Writer, c *chunk, columns []int, rows []int32) error {
	group, err := out.AppendRowGroupChecked()
	if err != nil {
		return err
	}
	b := groupBufferPool.Get().(*groupBuffers)
	defer groupBufferPool.Put(b)
	b.transpose(c, columns, rows)
	for n, i := range columns {
		column, err := group.NextColumn()
		if err != nil {
			return err
		}
		if err := b.writeColumn(column, c, i, b.cells[n*len(rows):][:len(rows)]); err != nil {
			return err
		}
	}
	return group.Close()
}

// transpose takes a few rows at a time, which stay in the processor's cache until their last column.
func (b *groupBuffers) transpose(c *chunk, columns []int, rows []int32) {
	b.cells = resized(b.cells, len(columns)*len(rows))
	width := len(c.columns)
	for from := 0; from < len(rows); from += tileRows {
		tile := rows[from:min(from+tileRows, len(rows))]
		for n, column := range columns {
			source := c.cells[column:]
			target := b.cells[n*len(rows)+from:][:len(tile)]
			for i, row := range tile {
				target[i] = source[int(row)*width]
			}
		}
	}
}

func (b *groupBuffers) writeColumn(column file.ColumnChunkWriter, c *chunk, i int, cells []Value) (err error) {
	var levels []int16
	values := cells
	if !c.columns[i].NotNull {
		b.levels = resized(b.levels, len(cells))
		levels = b.levels
		values = keepPresent(cells, levels)
	}
	if encoder, ok := column.CurrentEncoder().(dictionaryEncoder); ok && len(values) > 0 {
		b.numbers = b.distinct.number(b.numbers, values)
		return b.writeIndices(column, encoder, dictionaryOf(c, i, b.distinct.values), levels)
	}
	switch w := column.(type) {
	case *file.ByteArrayColumnChunkWriter:
		texts := make([]parquet.ByteArray, len(values))
		for row, v := range values {
			text := c.texts[i].Text(int(v))
			texts[row] = unsafe.Slice(unsafe.StringData(text), len(text))
		}
		_, err = w.WriteBatch(texts, levels, nil)
	case *file.Int64ColumnChunkWriter:
		_, err = w.WriteBatch(reinterpret[int64](values), levels, nil)
	case *file.Float64ColumnChunkWriter:
		_, err = w.WriteBatch(reinterpret[float64](values), levels, nil)
	case *file.Int32ColumnChunkWriter:
		b.numbers = resized(b.numbers, len(values))
		for row, v := range values {
			b.numbers[row] = int32(v)
		}
		_, err = w.WriteBatch(b.numbers, levels, nil)
	case *file.BooleanColumnChunkWriter:
		b.truths = resized(b.truths, len(values))
		for row, v := range values {
			b.truths[row] = v != 0
		}
		_, err = w.WriteBatch(b.truths, levels, nil)
	default:
		err = fmt.Errorf("the column %s has a type that cannot be written", c.columns[i].Name)
	}
	return err
}

// keepPresent moves the cells that have a value to the front, and returns them. It gives each a level of 1.
func keepPresent(cells []Value, levels []int16) []Value {
	n := 0
	for row, v := range cells {
		levels[row] = 0
		if v.Present() {
			levels[row] = 1
			cells[n] = v
			n++
		}
	}
	return cells[:n]
}

func reinterpret[T int64 | float64](cells []Value) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(cells))), len(cells))
}

// dictionaryEncoder is the encoder of a column that is stored as a dictionary and indices into it.
type dictionaryEncoder interface{ PutDictionary(arrow.Array) error }

// writeIndices hands Parquet a ready dictionary, and b.numbers as the indices, so
// that it need not hash and compare every value again.
func (b *groupBuffers) writeIndices(
	w file.ColumnChunkWriter, encoder dictionaryEncoder, dictionary arrow.Array, levels []int16,
) error {
	if err := encoder.PutDictionary(dictionary); err != nil {
		return err
	}
	if statistics := w.PageStatistics(); statistics != nil {
		statistics.IncNumValues(int64(len(b.numbers)))
		// DuckDB trusts this count. Levels are nil in a column that is never NULL.
		statistics.IncNulls(int64(max(len(levels)-len(b.numbers), 0)))
		if err := statistics.UpdateFromArrow(dictionary, false); err != nil {
			return err
		}
	}
	return w.WriteDictIndices(b.indices(levels), levels, nil)
}

// dictionaryOf returns some values of a column as an array of the type that Parquet stores.
func dictionaryOf(c *chunk, column int, values []Value) arrow.Array {
	switch c.columns[column].Type {
	case schema.Text:
		texts := make([]string, len(values))
		size := 0
		for i, v := range values {
			texts[i] = c.texts[column].Text(int(v))
			size += len(texts[i])
		}
		builder := array.NewStringBuilder(memory.DefaultAllocator)
		builder.ReserveData(size)
		builder.AppendValues(texts, nil)
		return builder.NewArray()
	case schema.Float:
		return arrayOf(arrow.PrimitiveTypes.Float64, values)
	default:
		return arrayOf(arrow.PrimitiveTypes.Int64, values)
	}
}

func arrayOf(t arrow.DataType, values []Value) arrow.Array {
	buffers := []*memory.Buffer{nil, memory.NewBufferBytes(arrow.GetBytes(reinterpret[int64](values)))}
	return array.MakeFromData(array.NewData(t, len(values), buffers, nil, 0, 0))
}

// indices returns b.numbers as an array that has a NULL for each level of 0.
func (b *groupBuffers) indices(levels []int16) arrow.Array {
	values := len(b.numbers)
	rows := max(values, len(levels))
	var validity *memory.Buffer
	if values < rows {
		valid := make([]byte, bitutil.BytesForBits(int64(rows)))
		spaced := make([]int32, rows)
		next := 0
		for row, level := range levels {
			if level == 1 {
				bitutil.SetBit(valid, row)
				spaced[row] = b.numbers[next]
				next++
			}
		}
		validity, b.numbers = memory.NewBufferBytes(valid), spaced
	}
	buffers := []*memory.Buffer{validity, memory.NewBufferBytes(arrow.GetBytes(b.numbers))}
	return array.NewInt32Data(array.NewData(arrow.PrimitiveTypes.Int32, rows, buffers, nil, rows-values, 0))
}
