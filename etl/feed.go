package etl

import (
	"bytes"
	"cmp"
	"context"
	"encoding/csv"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"healthctl/internal/calendar"
	"healthctl/warehouse"
)

// cellKind says what a file's format knows of a cell.
type cellKind uint8

const (
	emptyCell   cellKind = iota
	nullCell             // JSON's null, which clears
	textCell             // text, spelled as its author liked
	numberCell           // text that is a number in JSON's spelling
	stringCell           // text from a database, which is exactly what it says
	wholeCell            // n, with its last scale digits after the point
	floatCell            // the bits of n
	dateCell             // n days
	clockCell            // n microseconds on a local clock
	instantCell          // n microseconds on the UTC clock
)

type cell struct {
	text  string
	n     int64
	kind  cellKind
	scale uint8
}

// textOf returns the cell for a field of text, without the spaces around it.
func textOf(s string) cell {
	if s = strings.TrimSpace(s); s == "" {
		return cell{}
	}
	return cell{kind: textCell, text: s}
}

func floatOf(f float64) cell { return cell{kind: floatCell, n: int64(math.Float64bits(f))} }

func (c *cell) float() float64 { return math.Float64frombits(uint64(c.n)) }

func (c *cell) String() string {
	switch c.kind {
	case wholeCell:
		if c.scale > 0 {
			return decimal128.FromI64(c.n).ToString(int32(c.scale))
		}
		return strconv.FormatInt(c.n, 10)
	case floatCell:
		return strconv.FormatFloat(c.float(), 'f', -1, 64)
	case dateCell:
		return calendar.Day(c.n).String()
	case clockCell:
		return calendar.Micros(c.n).Time().Format("2006-01-02 15:04:05.999999")
	case instantCell:
		return calendar.Micros(c.n).Time().Format(time.RFC3339Nano)
	}
	return c.text
}

// sheet is a run of records with one header: a file, or a part of one.
type sheet struct {
	// name is the file's, or the worksheet's where that names a table.
	name string
	// table is set when the format itself decides it.
	table  *warehouse.Table
	header []string
	// loose says that records need not have the same columns, so the header grows.
	loose bool
	// separator is what stood between cells in delimited text.
	separator rune
	// exported says that offsets are those of the moment of export, not of each row.
	exported bool
	// clears says that a missing value empties its column, as in a database.
	clears bool
}

// record is one row of a file.
type record struct {
	line  int64
	cells []cell
	// text is the row as it came, where the cells would not show it.
	text string
	// fault is why the row could not be split into cells.
	fault string
}

func (r *record) String(separator rune) string {
	if r.text != "" {
		return r.text
	}
	texts := make([]string, len(r.cells))
	for i := range r.cells {
		texts[i] = r.cells[i].String()
	}
	return joinCells(texts, separator)
}

// joinCells spells a row as delimited text, so that it can be mended and loaded again.
func joinCells(texts []string, separator rune) string {
	var row strings.Builder
	w := csv.NewWriter(&row)
	w.Comma = cmp.Or(separator, ',')
	_ = w.WriteAll([][]string{texts}) // a builder cannot fail
	return strings.TrimSuffix(row.String(), "\n")
}

// block is some records of one sheet.
type block struct {
	sheet   *sheet
	header  []string // as far as it had grown
	records []record
	cells   []cell
	bytes   int
}

const (
	blockCells  = 8192
	blockBytes  = 1 << 20
	blocksAhead = 8
)

// feed carries records from a reader to the loader, which runs beside it.
type feed struct {
	ctx     context.Context
	reading ReadOptions
	full    chan *block
	free    chan *block
	filling *block
	// loadedLines counts the lines at the start of the file that are loaded already.
	loadedLines int64
}

// isLoaded reports whether a record, which begins on a line, lies wholly in the part that is loaded already.
func (f *feed) isLoaded(line int64, text []byte) bool {
	return line <= f.loadedLines && line+int64(bytes.Count(bytes.TrimSuffix(text, newline), newline)) <= f.loadedLines
}

// newBlocks returns a place for the blocks that are free to be filled again.
func newBlocks() chan *block { return make(chan *block, blocksAhead+2) }

func newFeed(ctx context.Context, reading ReadOptions, free chan *block) *feed {
	return &feed{ctx: ctx, reading: reading, full: make(chan *block, blocksAhead), free: free}
}

// begin announces a sheet, so that its header is checked even if it has no records.
func (f *feed) begin(s *sheet) error {
	if err := f.flush(); err != nil {
		return err
	}
	select {
	case f.filling = <-f.free:
	default:
		f.filling = &block{cells: make([]cell, 0, blockCells)}
	}
	*f.filling = block{sheet: s, records: f.filling.records[:0], cells: f.filling.cells[:0]}
	return nil
}

// add returns a new record of about size bytes, with width empty cells for the reader to fill.
func (f *feed) add(s *sheet, line int64, width, size int) (*record, error) {
	if b := f.filling; b == nil || b.sheet != s || len(b.cells)+width > blockCells || len(b.records) == blockCells || b.bytes > blockBytes {
		if err := f.begin(s); err != nil {
			return nil, err
		}
	}
	b := f.filling
	b.bytes += size
	b.cells = b.cells[:len(b.cells)+width]
	cells := b.cells[len(b.cells)-width:]
	clear(cells)
	b.records = append(b.records, record{line: line, cells: cells})
	return &b.records[len(b.records)-1], nil
}

// addFault adds a row that could not be split into cells.
func (f *feed) addFault(s *sheet, line int64, fault, text string) error {
	r, err := f.add(s, line, 0, len(text))
	if err == nil {
		r.fault, r.text = fault, text
	}
	return err
}

func (f *feed) flush() error {
	if f.filling == nil {
		return nil
	}
	f.filling.header = f.filling.sheet.header
	select {
	case f.full <- f.filling:
		f.filling = nil
		return f.ctx.Err()
	case <-f.ctx.Done():
		return f.ctx.Err()
	}
}

// recycle hands a block back once the loader is done with it.
func (f *feed) recycle(b *block) {
	select {
	case f.free <- b:
	default:
	}
}

// addBatch returns a block of n new records, every cell of which the reader must set.
func (f *feed) addBatch(s *sheet, n int) ([]record, error) {
	if err := f.begin(s); err != nil {
		return nil, err
	}
	b, width := f.filling, len(s.header)
	b.cells, b.records = b.cells[:n*width], slices.Grow(b.records, n)[:n]
	for i := range b.records {
		b.records[i] = record{cells: b.cells[i*width : (i+1)*width]}
	}
	return b.records, nil
}
