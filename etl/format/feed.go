package format

import (
	"bytes"
	"cmp"
	"context"

	"golang.org/x/sync/errgroup"
)

// Block is some records of one sheet.
type Block struct {
	Sheet   *Sheet
	Header  []string // the sheet's header, as far as it had grown when the block was full
	Records []Record
	cells   []Cell
	bytes   int
	// batch, unless it is nil, stands in for the records.
	batch *Batch
}

// SheetSoFar returns a copy of the block's sheet with the block's header. The reader may still be
// changing the sheet's own header, so a consumer must not read that.
func (b *Block) SheetSoFar() *Sheet {
	s := b.Sheet
	return &Sheet{
		Name:       s.Name,
		Table:      s.Table,
		Header:     b.Header,
		Loose:      s.Loose,
		Separator:  s.Separator,
		Exported:   s.Exported,
		Personal:   s.Personal,
		OwnOffsets: s.OwnOffsets,
		IsResult:   s.IsResult,
		Clears:     s.Clears,
	}
}

// hasRoom reports whether the block can take another record of width cells.
func (b *Block) hasRoom(width int) bool {
	return len(b.cells)+width <= blockCells && len(b.Records) < blockCells && b.bytes <= blockBytes
}

const (
	blockCells  = 8192
	blockBytes  = 1 << 20
	blocksAhead = 8
)

// Feed carries records from a reader to the loader, which runs at the same time.
type Feed struct {
	ctx     context.Context
	matcher Matcher
	full    chan *Block
	free    BlockPool
	filling *Block
	// LoadedLines counts the lines at the start of the file that are loaded already.
	LoadedLines int64
	// SendsLoaded has the records of those lines sent too, marked as Loaded. lastLoaded is the line of the latest.
	SendsLoaded bool
	lastLoaded  int64
}

// skips reports whether a record, which begins on a line, is to be left out because it is loaded already.
func (f *Feed) skips(line int64, text []byte) bool {
	if line > f.LoadedLines {
		return false
	}
	lastLine := line + int64(bytes.Count(bytes.TrimSuffix(text, newline), newline))
	if lastLine > f.LoadedLines {
		return false
	}
	f.lastLoaded = line
	return !f.SendsLoaded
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
	return Consumer{Records: consume}.Stream(ctx, pool, read)
}

// Stream runs read, and at the same time passes what it reads to the consumer, in order.
func (c Consumer) Stream(ctx context.Context, pool BlockPool, read func(context.Context, *Feed) error) error {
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
			if err := c.consume(ctx, b); err != nil {
				return err
			}
			feed.recycle(b)
		}
		return nil
	})
	err := group.Wait()
	return cmp.Or(err, readErr)
}

// Begin announces a sheet, so that its header is checked even if it has no records.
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

// Add returns a new record of about size bytes, with width empty cells for the reader to fill.
func (f *Feed) Add(s *Sheet, line int64, width, size int) (*Record, error) {
	if f.filling == nil || f.filling.Sheet != s || !f.filling.hasRoom(width) {
		if err := f.Begin(s); err != nil {
			return nil, err
		}
	}
	b := f.filling
	b.bytes += size
	b.cells = b.cells[:len(b.cells)+width]
	cells := b.cells[len(b.cells)-width:]
	clear(cells)
	b.Records = append(b.Records, Record{Line: line, Cells: cells, Loaded: line <= f.lastLoaded})
	s.records++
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

// addBatch adds some rows that are held by column.
func (f *Feed) addBatch(s *Sheet, batch *Batch) error {
	if err := f.Begin(s); err != nil {
		return err
	}
	f.filling.batch = batch
	return f.flush()
}
