// Package columnar gathers rows, sorts them by day and key, and encodes them as Parquet files. Rows that
// do not fit in memory are sorted through a scratch file. It knows nothing of commits or the catalog.
//
// It imports only package schema and internal.
package columnar

import (
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"healthctl/internal/calendar"
	"healthctl/internal/intern"
	"healthctl/warehouse/schema"
)

// DayFileRows is the number of rows from which a day gets files of its own. Smaller days share a file.
const DayFileRows = 16_384

// Files is where a Writer puts its files. Its functions may be called from several goroutines.
type Files struct {
	// New returns the name and the path of a file that does not exist yet.
	New func() (name, path string, err error)
	// Add takes a finished file.
	Add func(name string) error
	// Newest is told the time of each chunk's latest row that is not in the future; nil if it has none.
	Newest func(*calendar.Micros)
	// Scratch returns the path for a file that the writer removes again.
	Scratch func() (string, error)
}

// Options say what a Writer may use.
type Options struct {
	// ChunkBytes is the size at which a chunk is sorted.
	ChunkBytes int
	// ShardKeyBytes limits the shard keys that are kept while their rows wait in a scratch file.
	ShardKeyBytes int
	// Workers is how many files may be written at once.
	Workers int
	Clock   calendar.Clock
}

// Writer adds rows to a table, in bounded memory. Of rows with one key, the last wins.
// It sorts each chunk of rows in the background while the next is gathered.
//
// Input in the order of its shard keys goes straight to files. Any other input that fills a chunk,
// such as rows in order of time, waits in a scratch file. In both cases the files share no key.
type Writer struct {
	// output belongs to the background while flushing runs.
	output   output
	flushing errgroup.Group
	options  Options

	gathering, spare *chunk
	texts            []dictionary
	// newTextBytes is the size of the texts that the chunk has added.
	newTextBytes int
	// row is the present row, which lies just past the end of the chunk's cells.
	row []Value
	// owners is what Owners returned last.
	owners []intern.Entry

	// spills says that chunks go to the scratch file, and so share the dictionaries.
	spills bool
	// Until then, lastOwner is the shard key of the last row, and ordered counts the rows since the keys went backwards.
	lastOwner string
	ordered   int
}

// NewWriter returns a writer for t.
func NewWriter(t *schema.Table, files Files, o Options) *Writer {
	l := newLayout(t)
	return &Writer{
		output:    output{files: files},
		options:   o,
		gathering: &chunk{layout: l},
		spare:     &chunk{},
		texts:     make([]dictionary, len(l.columns)),
	}
}

// Share has the writer use one of n equal parts of its memory, for a transaction that fills n tables at once.
func (w *Writer) Share(n int) {
	w.options.ChunkBytes /= n
	w.options.ShardKeyBytes /= n
}

// AddAttribute adds a text column to an open table, and returns its position in a row.
// It forgets a row that was begun and not appended.
func (w *Writer) AddAttribute(name string) int {
	at := w.gathering.effect
	w.gathering.addAttribute(schema.Column{Name: name, Type: schema.Text})
	w.texts = slices.Insert(w.texts, at, dictionary{})
	if w.spills {
		_ = w.flushing.Wait() // the next flush returns the same error
		w.output.addAttribute(at)
	}
	return at
}

// Expect makes Row quicker, if its next calls have these shard keys in this order. It takes at most intern.BatchTexts.
func (w *Writer) Expect(shardKeys []string) { w.texts[w.gathering.shardKey].expect(shardKeys) }

// Row begins a row of the given shard key, with every other cell Null. It is
// stored by Append, and forgotten by the next call of Row.
func (w *Writer) Row(shardKey string) ([]Value, error) {
	if w.endsBefore(shardKey) {
		if err := w.flush(false); err != nil {
			return nil, err
		}
	}
	c := w.gathering
	w.row = c.nextRow(w.options.ChunkBytes)
	if c.shardKey >= 0 {
		w.row[c.shardKey] = w.Text(c.shardKey, shardKey)
	}
	return w.row[:c.effect], nil
}

// Owner returns the entry of the present row's shard key. The caller may note in its tag what it knows
// of that key. The writer may forget a tag at any call of Row.
func (w *Writer) Owner() intern.Entry { return w.texts[w.gathering.shardKey].last }

func (w *Writer) size() int { return 8*len(w.gathering.cells) + w.newTextBytes }

// limit returns the size at which the chunk ends. One that will spill is kept small enough for the processor's cache,
// unless there are so many shard keys that its runs would have only a few rows for each range of them.
func (w *Writer) limit() int {
	const cacheBytes, bytesPerShardKey = 6 << 20, 24
	if !w.spills {
		return w.options.ChunkBytes
	}
	return min(w.options.ChunkBytes, max(cacheBytes, bytesPerShardKey*w.texts[w.gathering.shardKey].Len()))
}

// longRunRows is the number of rows in order from which input counts as ordered.
const longRunRows = 8 * DayFileRows

// endsBefore reports whether the present chunk should end before a row of the
// shard key. Ending it between two shard keys, and where ordered input starts over,
// keeps files from overlapping.
func (w *Writer) endsBefore(shardKey string) bool {
	size := w.size()
	limit := w.limit()
	switch {
	case w.spills || w.gathering.shardKey < 0:
		return size >= limit
	case shardKey == w.lastOwner:
		return size >= limit*5/4
	case w.ordered >= longRunRows && shardKey < w.lastOwner:
		return true
	}
	return size >= limit
}

// holdsWholeOwners reports whether later chunks are unlikely to have rows for the days and shard keys of this one.
// Rows in order of time may be in the order of their shard keys for an hour, but not for most of a day.
func (w *Writer) holdsWholeOwners() bool {
	c := w.gathering
	if c.shardKey < 0 || c.len() == 0 {
		return true
	}
	if w.ordered < c.len() {
		return false
	}
	if c.time < 0 || c.timeIsDate {
		return true
	}
	for row := range int32(c.len()) {
		distance := calendar.Micros(c.cell(row, c.time) - c.cell(0, c.time))
		if max(distance, -distance) > calendar.FullDay/2 {
			return true
		}
	}
	return false
}

// Text returns the cell for a text in a column of the present row.
func (w *Writer) Text(column int, text string) Value {
	d := &w.texts[column]
	if d.choose(text) {
		const overhead = 32
		w.newTextBytes += len(text) + overhead
	}
	return Value(d.last.Number())
}

// Append stores the present row. A deleted one removes its key.
func (w *Writer) Append(deleted bool) {
	c := w.gathering
	w.row[c.effect] = updates
	if deleted {
		w.row[c.effect] = deletes
		for i, column := range c.columns {
			if !column.NotNull && !slices.Contains(c.table.Key, column.Name) {
				w.row[i] = Null
			}
		}
	}
	c.cells = c.cells[:len(c.cells)+len(w.row)]
	if !w.spills && c.shardKey >= 0 {
		w.noteOrder(w.Owner().Text())
	}
}

// Owners begins several rows, to be stored by AppendColumns, and returns the entry of each one's shard key.
// It returns fewer where the chunk may have to end. The next row must then be begun by Row.
func (w *Writer) Owners(shardKeys []string) []intern.Entry {
	c := w.gathering
	room := (w.limit() - w.size()) / (8 * len(c.columns))
	shardKeys = shardKeys[:max(0, min(room, len(shardKeys)))]
	if !w.spills && w.ordered+len(shardKeys) >= longRunRows {
		shardKeys = inOrder(w.lastOwner, shardKeys)
	}
	d := &w.texts[c.shardKey]
	w.owners = w.owners[:0]
	for some := range slices.Chunk(shardKeys, intern.BatchTexts) {
		w.owners = d.FindAll(w.owners, some)
	}
	for i, owner := range w.owners {
		if owner == nil {
			w.Text(c.shardKey, shardKeys[i])
			w.owners[i] = d.last
		}
	}
	return w.owners
}

// inOrder returns the first texts, as far as they do not go backwards from an earlier one.
func inOrder(earlier string, texts []string) []string {
	for i, text := range texts {
		if text < earlier {
			return texts[:i]
		}
		earlier = text
	}
	return texts
}

// AppendColumns stores the first n of the rows that Owners began. columns has a list of cells
// for each column, or nil for one that is Null throughout.
func (w *Writer) AppendColumns(columns [][]Value, n int) {
	c := w.gathering
	width := len(c.columns)
	first := len(c.cells)
	for range n {
		row := c.nextRow(w.options.ChunkBytes)
		row[c.effect] = updates
		c.cells = c.cells[:len(c.cells)+width]
	}
	for column, cells := range columns {
		target := c.cells[first:]
		for row, v := range cells[:min(n, len(cells))] {
			target[row*width+column] = v
		}
	}
	if !w.spills {
		for _, owner := range w.owners[:n] {
			w.noteOrder(owner.Text())
		}
	}
}

func (w *Writer) noteOrder(shardKey string) {
	if shardKey < w.lastOwner {
		w.ordered = 0
	}
	w.lastOwner = shardKey
	w.ordered++
}

// flush hands the chunk to the background, and begins another. Once a chunk has spilled, the later ones do too.
func (w *Writer) flush(isLast bool) error {
	if err := w.flushing.Wait(); err != nil {
		return err
	}
	w.spills = w.spills || !isLast && !w.holdsWholeOwners()
	full, next := w.gathering, w.spare
	next.layout, next.cells = full.layout, next.cells[:0]
	w.gathering, w.spare = next, full
	full.texts = full.texts[:0]
	for i := range w.texts {
		full.texts = append(full.texts, w.texts[i].Texts)
	}
	w.newTextBytes, w.lastOwner, w.ordered = 0, "", 0
	options := w.options
	switch {
	case !w.spills:
		clear(w.texts)
		w.flushing.Go(func() error { return w.output.write(full, options) })
	case isLast || w.textsAreFull():
		w.spills = false
		clear(w.texts)
		w.flushing.Go(func() error { return w.output.spillAndMerge(full, options) })
	default:
		w.flushing.Go(func() error { return w.output.spillRows(full, options) })
	}
	return nil
}

// textsAreFull reports whether the spilled rows must be written now, so that their texts can be forgotten.
func (w *Writer) textsAreFull() bool {
	shardKeys := &w.texts[w.gathering.shardKey]
	others := -shardKeys.Bytes()
	for i := range w.texts {
		others += w.texts[i].Bytes()
	}
	return shardKeys.Bytes()+w.output.bytes() >= w.options.ShardKeyBytes || others >= 2*w.options.ChunkBytes
}

// Close writes the rows that are still in memory or in the scratch file. The writer can be used again afterwards.
func (w *Writer) Close() error {
	defer w.Abandon()
	if err := errors.Join(w.flush(true), w.flushing.Wait()); err != nil {
		return err
	}
	return w.output.finish()
}

// Abandon stops a writer whose transaction will not commit. After Close it does nothing.
func (w *Writer) Abandon() {
	_ = w.flushing.Wait()
	w.output.abandon()
}

// Losers returns the rows that lost to a later row before they reached a file. Call it after Close.
func (w *Writer) Losers() Losers { return w.output.losers }
