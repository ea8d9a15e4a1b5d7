package format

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

	"golang.org/x/sync/errgroup"

	"healthctl/internal/calendar"
	"healthctl/internal/naming"
	"healthctl/warehouse"
)

// cellKind says what a file's format knows of a cell.
type Kind uint8

const (
	KindEmpty   Kind = iota
	KindNull         // JSON's null, which clears
	KindText         // text, spelled as its author liked
	KindNumber       // text that is a number in JSON's spelling
	KindString       // text from a database, which is exactly what it says
	KindWhole        // n, with its last scale digits after the point
	KindFloat        // the bits of n
	KindDate         // n days
	KindClock        // n microseconds on a local clock
	KindInstant      // n microseconds on the UTC clock
)

type Cell struct {
	Text  string
	N     int64
	Kind  Kind
	Scale uint8
}

// textOf returns the cell for a field of text, without the spaces around it.
func TextCell(s string) Cell {
	if s = strings.TrimSpace(s); s == "" {
		return Cell{}
	}
	return Cell{Kind: KindText, Text: s}
}

func FloatCell(f float64) Cell { return Cell{Kind: KindFloat, N: int64(math.Float64bits(f))} }

func (c *Cell) Float() float64 { return math.Float64frombits(uint64(c.N)) }

func (c *Cell) String() string {
	switch c.Kind {
	case KindWhole:
		if c.Scale > 0 {
			return decimal128.FromI64(c.N).ToString(int32(c.Scale))
		}
		return strconv.FormatInt(c.N, 10)
	case KindFloat:
		return strconv.FormatFloat(c.Float(), 'f', -1, 64)
	case KindDate:
		return calendar.Day(c.N).String()
	case KindClock:
		return calendar.Micros(c.N).Time().Format("2006-01-02 15:04:05.999999")
	case KindInstant:
		return calendar.Micros(c.N).Time().Format(time.RFC3339Nano)
	}
	return c.Text
}

// sheet is a run of records with one header: a file, or a part of one.
type Sheet struct {
	// name is the file's, or the worksheet's where that names a table.
	Name string
	// table is set when the format itself decides it.
	Table  *warehouse.Table
	Header []string
	// loose says that records need not have the same columns, so the header grows.
	Loose bool
	// separator is what stood between cells in delimited text.
	Separator rune
	// exported says that offsets are those of the moment of export, not of each row.
	Exported bool
	// clears says that a missing value empties its column, as in a database.
	Clears bool
}

// record is one row of a file.
type Record struct {
	Line  int64
	Cells []Cell
	// text is the row as it came, where the cells would not show it.
	Text string
	// fault is why the row could not be split into cells.
	Fault string
}

func (r *Record) String(separator rune) string {
	if r.Text != "" {
		return r.Text
	}
	texts := make([]string, len(r.Cells))
	for i := range r.Cells {
		texts[i] = r.Cells[i].String()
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
type Block struct {
	Sheet   *Sheet
	Header  []string // as far as it had grown
	Records []Record
	cells   []Cell
	bytes   int
}

const (
	blockCells  = 8192
	blockBytes  = 1 << 20
	blocksAhead = 8
)

// feed carries records from a reader to the loader, which runs beside it.
type Feed struct {
	ctx     context.Context
	matcher Matcher
	full    chan *Block
	free    BlockPool
	filling *Block
	// loadedLines counts the lines at the start of the file that are loaded already.
	LoadedLines int64
}

// isLoaded reports whether a record, which begins on a line, lies wholly in the part that is loaded already.
func (f *Feed) isLoaded(line int64, text []byte) bool {
	return line <= f.LoadedLines && line+int64(bytes.Count(bytes.TrimSuffix(text, newline), newline)) <= f.LoadedLines
}

// BlockPool holds the blocks that are free to be filled again.
type BlockPool chan *Block

// NewBlockPool returns a pool that is large enough for one Stream at a time.
func NewBlockPool() BlockPool { return make(BlockPool, blocksAhead+2) }

// Stream runs read, and at the same time passes the blocks that it fills to consume, in their order.
// A block is valid only until consume returns.
func Stream(
	ctx context.Context,
	pool BlockPool,
	read func(context.Context, *Feed) error,
	consume func(context.Context, *Block) error,
) error {
	group, ctx := errgroup.WithContext(ctx)
	feed := &Feed{ctx: ctx, full: make(chan *Block, blocksAhead), free: pool}
	var readErr error
	group.Go(func() error {
		defer close(feed.full)
		// What was read before a failure is still consumed, because a wrong header is the more useful error.
		readErr = read(ctx, feed)
		return feed.flush()
	})
	group.Go(func() error {
		for b := range feed.full {
			if err := consume(ctx, b); err != nil {
				return err
			}
			feed.recycle(b)
		}
		return nil
	})
	err := group.Wait()
	return cmp.Or(err, readErr)
}

// begin announces a sheet, so that its header is checked even if it has no records.
func (f *Feed) Begin(s *Sheet) error {
	if err := f.flush(); err != nil {
		return err
	}
	select {
	case f.filling = <-f.free:
	default:
		f.filling = &Block{cells: make([]Cell, 0, blockCells)}
	}
	*f.filling = Block{Sheet: s, Records: f.filling.Records[:0], cells: f.filling.cells[:0]}
	return nil
}

// add returns a new record of about size bytes, with width empty cells for the reader to fill.
func (f *Feed) Add(s *Sheet, line int64, width, size int) (*Record, error) {
	if b := f.filling; b == nil || b.Sheet != s || len(b.cells)+width > blockCells || len(b.Records) == blockCells || b.bytes > blockBytes {
		if err := f.Begin(s); err != nil {
			return nil, err
		}
	}
	b := f.filling
	b.bytes += size
	b.cells = b.cells[:len(b.cells)+width]
	cells := b.cells[len(b.cells)-width:]
	clear(cells)
	b.Records = append(b.Records, Record{Line: line, Cells: cells})
	return &b.Records[len(b.Records)-1], nil
}

// addFault adds a row that could not be split into cells.
func (f *Feed) addFault(s *Sheet, line int64, fault, text string) error {
	r, err := f.Add(s, line, 0, len(text))
	if err == nil {
		r.Fault, r.Text = fault, text
	}
	return err
}

func (f *Feed) flush() error {
	if f.filling == nil {
		return nil
	}
	f.filling.Header = f.filling.Sheet.Header
	select {
	case f.full <- f.filling:
		f.filling = nil
		return f.ctx.Err()
	case <-f.ctx.Done():
		return f.ctx.Err()
	}
}

// recycle hands a block back once the loader is done with it.
func (f *Feed) recycle(b *Block) {
	select {
	case f.free <- b:
	default:
	}
}

// addBatch returns a block of n new records, every cell of which the reader must set.
func (f *Feed) addBatch(s *Sheet, n int) ([]Record, error) {
	if err := f.Begin(s); err != nil {
		return nil, err
	}
	b, width := f.filling, len(s.Header)
	b.cells, b.Records = b.cells[:n*width], slices.Grow(b.Records, n)[:n]
	for i := range b.Records {
		b.Records[i] = Record{Cells: b.cells[i*width : (i+1)*width]}
	}
	return b.Records, nil
}

// Find returns the position of a header, or -1. Case, spaces and punctuation do not count.
func (s *Sheet) Find(header string) int {
	header = naming.Key(header)
	return slices.IndexFunc(s.Header, func(h string) bool { return naming.Key(h) == header })
}
