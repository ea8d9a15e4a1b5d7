package warehouse

import (
	"bufio"
	"errors"
	"os"
	"slices"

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

// encoder begins a file for rows like these. A failure shows when it is written or finished.
func (tx *Tx) encoder(like stretch) *encoder {
	e := &encoder{tx: tx, table: like.table, used: like.used}
	e.err = e.begin(like)
	return e
}

func (e *encoder) begin(like stretch) error {
	name, path, err := e.tx.newFile(e.table)
	if err != nil {
		return err
	}
	if e.out, err = os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600); err != nil {
		return err
	}
	e.name, e.buffer = name, bufio.NewWriterSize(e.out, 64<<10)
	properties := []parquet.WriterProperty{
		parquet.WithCompression(compress.Codecs.Snappy), parquet.WithBatchSize(engine.RowGroupRows),
	}
	var fields schema.FieldList
	for _, i := range e.used {
		c := like.columns[i]
		fields = append(fields, parquetField(c))
		// Readers skip row groups by owner and time. Other ranges would cost more than they save.
		properties = append(properties, parquet.WithDictionaryFor(c.Name, c.Type == Text),
			parquet.WithStatsFor(c.Name, c.Name == e.table.ShardKey || c.Type == Date || c.NotNull && c.Type != Text))
		// Bookkeeping numbers come in long runs, which Snappy passes over faster still.
		if c.Type == Instant || c.Type == Int && !c.NotNull {
			properties = append(properties, parquet.WithEncodingFor(c.Name, parquet.Encodings.DeltaBinaryPacked),
				parquet.WithCompressionFor(c.Name, compress.Codecs.Uncompressed))
		}
	}
	root := schema.MustGroup(schema.NewGroupNode("schema", parquet.Repetitions.Required, fields, -1))
	e.parquet, err = file.NewParquetWriterWithError(e.buffer, root, file.WithWriterProps(parquet.NewWriterProperties(properties...)))
	return err
}

func parquetField(c Column) schema.Node {
	repetition := parquet.Repetitions.Optional
	if c.NotNull {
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
	if digits, scale, exact := c.Type.Digits(); exact && c.Type != Int {
		logical = schema.NewDecimalLogicalType(int32(digits), int32(scale))
	}
	return schema.MustPrimitive(schema.NewPrimitiveNodeLogical(c.Name, repetition, logical, physical, -1, -1))
}

// continues reports whether the rows can go on in this file, which needs them
// to have later owners than it has: a file holds a key only once.
func (e *encoder) continues(rows stretch) bool {
	return e.rows < mostFileRows && slices.Equal(e.used, rows.used) && (len(e.table.Key) == 0 || rows.ownerOf(rows.from) > e.lastOwner)
}

// write adds the rows to the file, in row groups of even size.
func (e *encoder) write(rows stretch) error {
	n := rows.to - rows.from
	e.rows, e.lastOwner = e.rows+n, rows.ownerOf(rows.to-1)
	groups := (n + engine.RowGroupRows - 1) / engine.RowGroupRows
	for g := 0; g < groups && e.err == nil; g++ {
		group := stretch{rows.chunk, rows.used, rows.from + n*g/groups, rows.from + n*(g+1)/groups}
		e.err = group.writeTo(e.parquet)
	}
	return e.err
}

// finish closes the file and adds it to the transaction.
func (e *encoder) finish() error {
	if e.err == nil {
		e.err = e.parquet.Close()
	}
	if e.err == nil {
		e.err = e.buffer.Flush()
	}
	if err := errors.Join(e.err, e.out.Close()); err != nil {
		return err
	}
	return e.tx.add(e.table, e.name)
}
