package columnar

import (
	"errors"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/file"
)

// rowRange is some consecutive rows of a chunk that has been put in order.
type rowRange struct {
	*chunk
	// used lists the columns to write.
	used     []int
	from, to int
}

// writeTo writes the rows as one row group. It overwrites the chunk's cells.
func (r rowRange) writeTo(out *file.Writer) error {
	group, err := out.AppendRowGroupChecked()
	if err != nil {
		return err
	}
	levels := make([]int16, r.to-r.from)
	for _, i := range r.used {
		column, err := group.NextColumn()
		if err != nil {
			return err
		}
		if err := r.writeColumn(column, i, levels); err != nil {
			return err
		}
	}
	return group.Close()
}

func (r rowRange) writeColumn(column file.ColumnChunkWriter, i int, levels []int16) (err error) {
	cells := r.cells[i][r.from:r.to]
	if r.columns[i].NotNull {
		levels = nil
	} else {
		for row, v := range cells {
			levels[row] = 0
			if v.Present() {
				levels[row] = 1
			}
		}
	}
	switch w := column.(type) {
	case *file.ByteArrayColumnChunkWriter:
		return r.texts[i].write(w, cells, levels)
	case *file.Int64ColumnChunkWriter:
		_, err = w.WriteBatch(reinterpret[int64](present(cells)), levels, nil)
	case *file.Float64ColumnChunkWriter:
		_, err = w.WriteBatch(reinterpret[float64](present(cells)), levels, nil)
	case *file.Int32ColumnChunkWriter:
		_, err = w.WriteBatch(convert(present(cells), func(v Value) int32 { return int32(v) }), levels, nil)
	case *file.BooleanColumnChunkWriter:
		_, err = w.WriteBatch(convert(present(cells), func(v Value) bool { return v != 0 }), levels, nil)
	}
	return err
}

// present moves the cells that have a value to the front, and returns them.
func present(cells []Value) []Value {
	n := 0
	for _, v := range cells {
		if v.Present() {
			cells[n] = v
			n++
		}
	}
	return cells[:n]
}

func reinterpret[T int64 | float64](cells []Value) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(cells))), len(cells))
}

func convert[T any](cells []Value, to func(Value) T) []T {
	values := make([]T, len(cells))
	for row, v := range cells {
		values[row] = to(v)
	}
	return values
}

// write hands Parquet a ready dictionary of the texts that the cells use, so
// that it need not hash and compare every one again.
func (d *dictionary) write(w *file.ByteArrayColumnChunkWriter, cells []Value, levels []int16) error {
	builder := array.NewStringBuilder(memory.DefaultAllocator)
	indices := make([]int32, len(cells))
	places := make([]int32, len(d.texts)) // in the new dictionary, from 1
	values := 0
	valid := make([]byte, bitutil.BytesForBits(int64(len(cells))))
	for row, v := range cells {
		if !v.Present() {
			continue
		}
		bitutil.SetBit(valid, row)
		if places[v] == 0 {
			builder.Append(d.texts[v])
			places[v] = int32(builder.Len())
		}
		indices[row] = places[v] - 1
		values++
	}
	if values == 0 {
		_, err := w.WriteBatch(nil, levels, nil)
		return err
	}
	texts := builder.NewArray()
	encoder, ok := w.CurrentEncoder().(interface{ PutDictionary(arrow.Array) error })
	if !ok {
		return errors.New("the Parquet writer takes no dictionary")
	}
	if err := encoder.PutDictionary(texts); err != nil {
		return err
	}
	if statistics := w.PageStatistics(); statistics != nil {
		statistics.IncNumValues(int64(values))
		if err := statistics.UpdateFromArrow(texts, false); err != nil {
			return err
		}
	}
	buffers := []*memory.Buffer{memory.NewBufferBytes(valid), memory.NewBufferBytes(arrow.GetBytes(indices))}
	data := array.NewData(arrow.PrimitiveTypes.Int32, len(cells), buffers, nil, len(cells)-values, 0)
	return w.WriteDictIndices(array.NewInt32Data(data), levels, nil)
}
