package warehouse

import (
	"bufio"
	"cmp"
	"fmt"
	"os"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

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

	schema    *arrow.Schema
	out       *os.File
	buffer    *bufio.Writer
	parquet   *pqarrow.FileWriter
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
		parquet.WithCompression(compress.Codecs.Snappy), parquet.WithDictionaryDefault(false), parquet.WithBatchSize(engine.RowGroupRows),
	}
	var fields []arrow.Field
	for _, i := range e.used {
		c := like.columns[i]
		fields = append(fields, arrow.Field{Name: c.Name, Type: arrowTypes[c.Type], Nullable: !c.Filled})
		// Readers skip row groups by owner and time. Other ranges would cost more than they save.
		properties = append(properties, parquet.WithDictionaryFor(c.Name, c.Type == Text),
			parquet.WithStatsFor(c.Name, c.Name == e.table.Owner || c.Filled && c.Type != Text))
	}
	e.schema = arrow.NewSchema(fields, nil)
	e.parquet, err = pqarrow.NewFileWriter(e.schema, e.buffer, parquet.NewWriterProperties(properties...), pqarrow.DefaultWriterProps())
	return err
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
		if err := e.parquet.Write(array.NewRecordBatch(e.schema, group.arrays(), int64(group.to-group.from))); err != nil {
			e.err = fmt.Errorf("write %s: %w", e.out.Name(), err)
		}
	}
	return e.err
}

// finish closes the file and adds it to the transaction.
func (e *encoder) finish() error {
	if e.err == nil {
		e.err = cmp.Or(e.parquet.Close(), e.buffer.Flush())
	}
	if err := cmp.Or(e.err, e.out.Close()); err != nil {
		return err
	}
	return e.tx.add(e.table, e.name)
}
