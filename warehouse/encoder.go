package warehouse

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"unsafe"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"healthctl/internal/engine"
)

// mostFileRows keeps a file's footer quick to read, and a file quick to rewrite.
const mostFileRows = 4_000_000

// encoder writes one Parquet file from the rows of one or more chunks.
type encoder struct {
	tx    *Tx
	table *Table
	name  string
	used  []int // the chunk's columns that the file has

	out       *os.File
	buffer    *bufio.Writer
	parquet   *file.Writer
	err       error
	rows      int
	lastOwner string
}

// encoder begins a file. A failure shows when it is written or finished.
func (tx *Tx) encoder(c *chunk, used []int) *encoder {
	e := &encoder{tx: tx, table: c.table, used: used}
	e.err = e.begin(c)
	return e
}

func (e *encoder) begin(c *chunk) error {
	name, path, err := e.tx.newFile(e.table)
	if err != nil {
		return err
	}
	if e.out, err = os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600); err != nil {
		return err
	}
	e.name, e.buffer = name, bufio.NewWriterSize(e.out, 256<<10)
	properties := []parquet.WriterProperty{
		parquet.WithCompression(compress.Codecs.Snappy), parquet.WithDictionaryDefault(false),
		parquet.WithBatchSize(engine.RowGroupRows),
	}
	var fields schema.FieldList
	for _, i := range e.used {
		column := c.columns[i]
		fields = append(fields, parquetField(column))
		if column.Type == Text {
			properties = append(properties, parquet.WithDictionaryFor(column.Name, true))
		}
	}
	root := schema.MustGroup(schema.NewGroupNode("schema", parquet.Repetitions.Required, fields, -1))
	e.parquet, err = file.NewParquetWriterWithError(e.buffer, root, file.WithWriterProps(parquet.NewWriterProperties(properties...)))
	return err
}

func parquetField(c Column) schema.Node {
	repetition := parquet.Repetitions.Optional
	if c.Filled {
		repetition = parquet.Repetitions.Required
	}
	physical, logical := parquet.Types.Int64, schema.LogicalType(schema.NoLogicalType{})
	switch c.Type {
	case Text:
		physical, logical = parquet.Types.ByteArray, schema.StringLogicalType{}
	case Float:
		physical = parquet.Types.Double
	case Bool:
		physical = parquet.Types.Boolean
	case Date:
		physical, logical = parquet.Types.Int32, schema.DateLogicalType{}
	case Timestamp, Instant:
		logical = schema.NewTimestampLogicalType(c.Type == Instant, schema.TimeUnitMicros)
	}
	return schema.MustPrimitive(schema.NewPrimitiveNodeLogical(c.Name, repetition, logical, physical, -1, -1))
}

// continues reports whether the rows can go on in this file, which needs them
// to have later owners than it has: a file holds a key only once.
func (e *encoder) continues(c *chunk, used []int, rows []int32) bool {
	return e.rows < mostFileRows && slices.Equal(e.used, used) && (len(e.table.Key) == 0 || c.ownerOf(rows[0]) > e.lastOwner)
}

func (c *chunk) ownerOf(row int32) string {
	column := c.table.Index(c.table.Owner)
	if column < 0 {
		return ""
	}
	return c.texts[column].texts[c.cells[column][row]]
}

// write adds the rows to the file, in row groups of even size.
func (e *encoder) write(c *chunk, rows []int32) error {
	e.rows, e.lastOwner = e.rows+len(rows), c.ownerOf(rows[len(rows)-1])
	space := spaces.Get().(*space)
	defer spaces.Put(space)
	groups := (len(rows) + engine.RowGroupRows - 1) / engine.RowGroupRows
	for group := range slices.Chunk(rows, (len(rows)+groups-1)/groups) {
		if e.err == nil {
			e.err = e.writeGroup(c, group, space)
		}
	}
	return e.err
}

func (e *encoder) writeGroup(c *chunk, rows []int32, space *space) error {
	group, err := e.parquet.AppendRowGroupChecked()
	if err != nil {
		return err
	}
	for _, i := range e.used {
		column, err := group.NextColumn()
		if err != nil {
			return err
		}
		if err := space.write(column, c, i, rows); err != nil {
			return fmt.Errorf("write %s: %w", e.out.Name(), err)
		}
	}
	return group.Close()
}

// finish closes the file and adds it to the transaction.
func (e *encoder) finish() error {
	if e.err == nil {
		e.err = errors.Join(e.parquet.Close(), e.buffer.Flush())
	}
	if closed := e.out.Close(); e.err != nil || closed != nil {
		return cmp.Or(e.err, closed)
	}
	return e.tx.add(e.table, e.name)
}

// space is where one column of a row group is gathered.
type space struct {
	levels []int16
	ints   []int64
	days   []int32
	floats []float64
	bools  []bool
	texts  []parquet.ByteArray
}

var spaces = sync.Pool{New: func() any { return new(space) }}

func (s *space) write(column file.ColumnChunkWriter, c *chunk, i int, rows []int32) (err error) {
	cells := c.cells[i]
	var levels []int16
	if !c.columns[i].Filled {
		s.levels = slices.Grow(s.levels[:0], len(rows))[:len(rows)]
		levels = s.levels
		for n, row := range rows {
			levels[n] = 0
			if cells[row].Present() {
				levels[n] = 1
			}
		}
	}
	switch w := column.(type) {
	case *file.Int64ColumnChunkWriter:
		_, err = w.WriteBatch(gather(&s.ints, cells, rows, func(v Value) int64 { return int64(v) }), levels, nil)
	case *file.Int32ColumnChunkWriter:
		_, err = w.WriteBatch(gather(&s.days, cells, rows, func(v Value) int32 { return int32(v) }), levels, nil)
	case *file.Float64ColumnChunkWriter:
		_, err = w.WriteBatch(gather(&s.floats, cells, rows, Value.Float), levels, nil)
	case *file.BooleanColumnChunkWriter:
		_, err = w.WriteBatch(gather(&s.bools, cells, rows, func(v Value) bool { return v != 0 }), levels, nil)
	case *file.ByteArrayColumnChunkWriter:
		texts := c.texts[i].texts
		_, err = w.WriteBatch(gather(&s.texts, cells, rows, func(v Value) parquet.ByteArray {
			return unsafe.Slice(unsafe.StringData(texts[v]), len(texts[v]))
		}), levels, nil)
	}
	return err
}

// gather collects the rows' values, leaving out those that have none.
func gather[T any](into *[]T, cells []Value, rows []int32, convert func(Value) T) []T {
	values := slices.Grow((*into)[:0], len(rows))
	for _, row := range rows {
		if v := cells[row]; v.Present() {
			values = append(values, convert(v))
		}
	}
	*into = values
	return values
}
