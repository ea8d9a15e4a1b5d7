package columnar

import (
	"bufio"
	"errors"
	"os"
	"slices"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
	pqschema "github.com/apache/arrow-go/v18/parquet/schema"

	"healthctl/internal/engine"
	"healthctl/warehouse/schema"
)

// maxFileRows keeps a file's footer quick to read, and a file quick to rewrite.
const maxFileRows = 4_000_000

// encoder writes one Parquet file from the rows of one or more chunks.
type encoder struct {
	files Files
	table *schema.Table
	name  string
	used  []int // the chunk's columns that the file has

	out       *os.File
	buffer    *bufio.Writer
	parquet   *file.Writer
	err       error
	rows      int
	lastOwner string
}

// newEncoder begins a file with the columns of some rows. If that fails, write and finish return the error.
func newEncoder(files Files, like rowRange) *encoder {
	e := &encoder{files: files, table: like.table, used: like.used}
	e.err = e.begin(like)
	return e
}

func (e *encoder) begin(like rowRange) error {
	name, path, err := e.files.New()
	if err != nil {
		return err
	}
	e.out, err = os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	e.name = name
	e.buffer = bufio.NewWriterSize(e.out, 64<<10)
	properties := []parquet.WriterProperty{
		parquet.WithCompression(compress.Codecs.Snappy), parquet.WithBatchSize(engine.RowGroupRows),
	}
	var fields pqschema.FieldList
	for _, i := range e.used {
		c := like.columns[i]
		fields = append(fields, parquetField(c))
		// Readers skip row groups by shard key and time. Other ranges would cost more than they save.
		withStats := c.Name == e.table.ShardKey || c.Type == schema.Date || c.NotNull && c.Type != schema.Text
		properties = append(properties, parquet.WithDictionaryFor(c.Name, c.Type == schema.Text),
			parquet.WithStatsFor(c.Name, withStats))
		// The numbers of system columns come in long runs, which Snappy passes over faster still.
		if c.Type == schema.Instant || c.Type == schema.Int && !c.NotNull {
			properties = append(properties, parquet.WithEncodingFor(c.Name, parquet.Encodings.DeltaBinaryPacked),
				parquet.WithCompressionFor(c.Name, compress.Codecs.Uncompressed))
		}
	}
	root := pqschema.MustGroup(pqschema.NewGroupNode("schema", parquet.Repetitions.Required, fields, -1))
	options := file.WithWriterProps(parquet.NewWriterProperties(properties...))
	e.parquet, err = file.NewParquetWriterWithError(e.buffer, root, options)
	return err
}

func parquetField(c schema.Column) pqschema.Node {
	repetition := parquet.Repetitions.Optional
	if c.NotNull {
		repetition = parquet.Repetitions.Required
	}
	physical := parquet.Types.Int64
	logical := pqschema.LogicalType(pqschema.NoLogicalType{})
	switch c.Type {
	case schema.Text:
		physical, logical = parquet.Types.ByteArray, pqschema.StringLogicalType{}
	case schema.Float:
		physical = parquet.Types.Double
	case schema.Bool:
		physical = parquet.Types.Boolean
	case schema.Date:
		physical, logical = parquet.Types.Int32, pqschema.DateLogicalType{}
	case schema.Timestamp, schema.Instant:
		logical = pqschema.NewTimestampLogicalType(c.Type == schema.Instant, pqschema.TimeUnitMicros)
	}
	if digits, scale, exact := c.Type.Digits(); exact && c.Type != schema.Int {
		logical = pqschema.NewDecimalLogicalType(int32(digits), int32(scale))
	}
	return pqschema.MustPrimitive(pqschema.NewPrimitiveNodeLogical(c.Name, repetition, logical, physical, -1, -1))
}

// continues reports whether the rows can go on in this file, which needs them
// to have later shard keys than it has: a file holds a key only once.
func (e *encoder) continues(rows rowRange) bool {
	ordered := len(e.table.Key) == 0 || rows.ownerOf(rows.from) > e.lastOwner
	return ordered && e.rows < maxFileRows && slices.Equal(e.used, rows.used)
}

// write adds the rows to the file, in row groups of even size.
func (e *encoder) write(rows rowRange) error {
	n := rows.to - rows.from
	e.rows += n
	e.lastOwner = rows.ownerOf(rows.to - 1)
	groups := (n + engine.RowGroupRows - 1) / engine.RowGroupRows
	for g := 0; g < groups && e.err == nil; g++ {
		group := rowRange{rows.chunk, rows.used, rows.from + n*g/groups, rows.from + n*(g+1)/groups}
		e.err = group.writeTo(e.parquet)
	}
	return e.err
}

// finish closes the file and hands it over.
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
	return e.files.Add(e.name)
}
