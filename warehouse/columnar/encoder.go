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

// encoder writes rows to a Parquet file, and begins another whenever they cannot go on in it.
type encoder struct {
	files Files
	// stored has the names of the columns that the file has. A later file has them too.
	stored map[string]bool

	name      string
	out       *os.File // nil while no file is open
	buffer    *bufio.Writer
	parquet   *file.Writer
	rows      int
	lastOwner string
}

// write adds sorted rows, in row groups of even size. After an error, the caller must call abandon.
func (e *encoder) write(c *chunk, rows []int32) error {
	if !e.continues(c, rows[0]) {
		if err := e.finish(); err != nil {
			return err
		}
		if err := e.begin(c, rows); err != nil {
			return err
		}
	}
	e.rows += len(rows)
	e.lastOwner = c.ownerOf(rows[len(rows)-1])
	columns := e.columnsIn(c)
	groups := ceilDiv(len(rows), engine.RowGroupRows)
	for group := range slices.Chunk(rows, ceilDiv(len(rows), groups)) {
		if err := writeRowGroup(e.parquet, c, columns, group); err != nil {
			return err
		}
	}
	return nil
}

// continues reports whether rows can go on in the open file, which needs them
// to have later shard keys than it has: a file holds a key only once.
func (e *encoder) continues(c *chunk, first int32) bool {
	if e.out == nil || e.rows >= maxFileRows {
		return false
	}
	for i, filled := range c.filled {
		if filled && !e.stored[c.columns[i].Name] {
			return false
		}
	}
	return len(c.table.Key) == 0 || c.ownerOf(first) > e.lastOwner
}

// columnsIn returns the positions that the file's columns have in a chunk.
func (e *encoder) columnsIn(c *chunk) (positions []int) {
	for i, column := range c.columns {
		if e.stored[column.Name] {
			positions = append(positions, i)
		}
	}
	return positions
}

func (e *encoder) begin(like *chunk, rows []int32) error {
	if e.stored == nil {
		e.stored = map[string]bool{}
	}
	for i, filled := range like.filled {
		if filled {
			e.stored[like.columns[i].Name] = true
		}
	}
	name, path, err := e.files.New()
	if err != nil {
		return err
	}
	e.out, err = os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	e.name, e.rows = name, 0
	e.buffer = bufio.NewWriterSize(e.out, 64<<10)
	properties := []parquet.WriterProperty{
		parquet.WithCompression(compress.Codecs.Snappy), parquet.WithBatchSize(engine.RowGroupRows),
	}
	var fields pqschema.FieldList
	for _, i := range e.columnsIn(like) {
		c := like.columns[i]
		fields = append(fields, parquetField(c))
		// Readers skip row groups by shard key and time. Other ranges would cost more than they save.
		withStats := i == like.shardKey || c.Type == schema.Date || c.NotNull && c.Type != schema.Text
		// The numbers of system columns come in long runs, which Snappy passes over faster still.
		isDelta := c.Type == schema.Instant || c.Type == schema.Int && !c.NotNull
		isDictionary := c.Type == schema.Text || (isDelta || c.Type == schema.Float) && repeatsValues(like, i, rows)
		properties = append(properties, parquet.WithDictionaryFor(c.Name, isDictionary),
			parquet.WithStatsFor(c.Name, withStats))
		if isDelta && !isDictionary {
			properties = append(properties, parquet.WithEncodingFor(c.Name, parquet.Encodings.DeltaBinaryPacked),
				parquet.WithCompressionFor(c.Name, compress.Codecs.Uncompressed))
		}
	}
	root := pqschema.MustGroup(pqschema.NewGroupNode("schema", parquet.Repetitions.Required, fields, -1))
	options := file.WithWriterProps(parquet.NewWriterProperties(properties...))
	e.parquet, err = file.NewParquetWriterWithError(e.buffer, root, options)
	return err
}

// repeatsValues reports whether a dictionary would store a column of some rows in much less room, as it does
// whole hours and heart rates. Few rows are not worth the test.
func repeatsValues(c *chunk, column int, rows []int32) bool {
	const leastRepeats = 6
	if len(rows) < DayFileRows {
		return false
	}
	sample := make([]Value, min(len(rows), engine.RowGroupRows))
	for i := range sample {
		sample[i] = c.cell(rows[i], column)
	}
	var distinct distinctValues
	distinct.number(nil, sample)
	return len(distinct.values)*leastRepeats <= len(sample)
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

// finish closes the open file, if there is one, and hands it over.
func (e *encoder) finish() error {
	if e.out == nil {
		return nil
	}
	err := e.parquet.Close()
	if err == nil {
		err = e.buffer.Flush()
	}
	if err := errors.Join(err, e.abandon()); err != nil {
		return err
	}
	return e.files.Add(e.name)
}

// abandon closes the open file as it is.
func (e *encoder) abandon() error {
	out := e.out
	e.out = nil
	if out == nil {
		return nil
	}
	return out.Close()
}
