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

// write adds sorted rows. After an error, the caller must call abandon.
func (e *encoder) write(c *chunk, rows []int32) error {
	groups := rowGroupsOf(c, rows)
	if !e.continues(c, rows[0]) {
		if err := e.finish(); err != nil {
			return err
		}
		if err := e.begin(c, sampleOf(rows, groups)); err != nil {
			return err
		}
	}
	e.rows += len(rows)
	e.lastOwner = c.ownerOf(rows[len(rows)-1])
	columns := e.columnsIn(c)
	for _, group := range groups {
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

// sampleOf returns the rows by which to choose encodings. It returns none if the rows are too few for that to matter.
func sampleOf(rows []int32, groups [][]int32) []int32 {
	if len(rows) < DayFileRows {
		return nil
	}
	return slices.MaxFunc(groups, func(a, b []int32) int { return len(a) - len(b) })
}

func (e *encoder) begin(like *chunk, sample []int32) error {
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
		fields = append(fields, parquetField(like.columns[i]))
		properties = append(properties, columnProperties(like, i, sample)...)
	}
	root := pqschema.MustGroup(pqschema.NewGroupNode("schema", parquet.Repetitions.Required, fields, -1))
	options := file.WithWriterProps(parquet.NewWriterProperties(properties...))
	e.parquet, err = file.NewParquetWriterWithError(e.buffer, root, options)
	return err
}

// columnProperties chooses how a column is stored.
func columnProperties(c *chunk, i int, sample []int32) []parquet.WriterProperty {
	column := c.columns[i]
	// Readers skip row groups by these columns. Other ranges would cost more than they save.
	withStats := i == c.shardKey || column.Name == c.table.ClusterBy ||
		column.Type == schema.Date || column.NotNull && column.Type != schema.Text
	// The numbers of system columns are left out. They come in long runs, which Snappy passes over faster still.
	isWhole := column.Type == schema.Instant || column.Type == schema.Int && !column.NotNull
	// A dictionary is slower to read for texts that seldom repeat, and larger for such numbers.
	const textRepeats, numberRepeats = 2, 6
	var isDictionary bool
	switch {
	case column.Type == schema.Text:
		isDictionary = sample == nil || meanRepeats(c, i, sample) >= textRepeats
	case isWhole || column.Type == schema.Float:
		isDictionary = sample != nil && meanRepeats(c, i, sample) >= numberRepeats
	}
	properties := []parquet.WriterProperty{
		parquet.WithDictionaryFor(column.Name, isDictionary), parquet.WithStatsFor(column.Name, withStats),
	}
	if isWhole && !isDictionary {
		properties = append(properties, parquet.WithEncodingFor(column.Name, parquet.Encodings.DeltaBinaryPacked),
			parquet.WithCompressionFor(column.Name, compress.Codecs.Uncompressed))
	}
	return properties
}

// meanRepeats returns how many of some rows have each distinct value of a column, on average.
func meanRepeats(c *chunk, column int, rows []int32) int {
	values := make([]Value, len(rows))
	for i, row := range rows {
		values[i] = c.cell(row, column)
	}
	var distinct distinctValues
	distinct.number(nil, values)
	return len(values) / len(distinct.values)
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
