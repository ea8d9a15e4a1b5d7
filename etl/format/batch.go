package format

import (
	"context"
	"slices"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
)

// Batch is some rows of one sheet, held by column.
type Batch struct {
	Columns []Vector
	Rows    int

	lineOf func(row int) int64
	// readable says that no row has a fault that only its record could show.
	readable bool
}

func newBatch(columns []arrow.Array, lineOf func(row int) int64) *Batch {
	b := &Batch{Rows: columns[0].Len(), lineOf: lineOf, readable: true}
	for _, column := range columns {
		// The reader must not use the column's memory again. The garbage collector frees it.
		column.Retain()
		v := newVector(column)
		b.readable = b.readable && v.isReadable()
		b.Columns = append(b.Columns, v)
	}
	return b
}

// Consumer takes what a reader has read.
type Consumer struct {
	// Records takes the records of a block.
	Records func(context.Context, *Block) error
	// Columns, unless it is nil, is offered the rows of a batch from a position on, and returns how many it took.
	// The rows that it stops at go to Records. The block has only the sheet and the header.
	Columns func(ctx context.Context, b *Block, batch *Batch, from int) (int, error)
}

// consume passes on a block's rows. It makes records of a batch a few at a time, and only when they are
// needed, so that they never leave the cache of this processor core.
func (c Consumer) consume(ctx context.Context, b *Block) error {
	batch := b.batch
	if batch == nil {
		return c.Records(ctx, b)
	}
	b.batch = nil
	mostRecords := max(1, blockCells/len(b.Header))
	records := mostRecords
	for from := 0; from < batch.Rows; {
		var taken int
		if c.Columns != nil && batch.readable {
			var err error
			if taken, err = c.Columns(ctx, b, batch, from); err != nil {
				return err
			}
		}
		from += taken
		// After a long run of rows that Columns took, only the row that stopped it goes to Records.
		// After each short run, twice as many do.
		const worthwhileRows = 16
		records = min(2*records, mostRecords)
		if taken >= worthwhileRows {
			records = 1
		}
		if from == batch.Rows {
			break
		}
		if err := b.fill(batch, from, min(records, batch.Rows-from)); err != nil {
			return err
		}
		if err := c.Records(ctx, b); err != nil {
			return err
		}
		from += len(b.Records)
	}
	return nil
}

// fill gives the block n records, from a position of a batch on.
func (b *Block) fill(batch *Batch, from, n int) error {
	width := len(batch.Columns)
	b.cells = b.cells[:n*width]
	b.Records = slices.Grow(b.Records[:0], n)[:n]
	for i := range b.Records {
		r := &b.Records[i]
		*r = Record{Line: batch.lineOf(from + i), Cells: b.cells[i*width : (i+1)*width]}
		for column := range r.Cells {
			r.Cells[column] = batch.Columns[column].Cell(from + i)
		}
		if batch.readable {
			continue
		}
		for _, c := range r.Cells {
			if len(c.Text) > MaxRowBytes {
				return AtLine(r.Line, "%w", errLongRow)
			}
			if !utf8.ValidString(c.Text) {
				r.Fault = "it holds bytes that are not UTF-8 text"
			}
		}
	}
	return nil
}
