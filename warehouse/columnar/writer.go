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
	// owners is what BeginRows returned last.
	owners []intern.Entry

	// spills says that chunks go to the scratch file, and so share the dictionaries.
	spills bool
	// Until then, lastOwner is the shard key of the last row,
	// and ordered counts the rows since the keys went backwards.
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

// Row begins a row of the given shard key, with every other cell empty. It is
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

// ShardKeyEntry returns the entry of the present row's shard key. The caller may note in its tag what it knows
// of that key. The writer may forget a tag at any call of Row.
func (w *Writer) ShardKeyEntry() intern.Entry { return w.texts[w.gathering.shardKey].last }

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
		w.noteOrder(w.ShardKeyEntry().Text())
	}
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
