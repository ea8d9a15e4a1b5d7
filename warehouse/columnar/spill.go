package columnar

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"sort"

	"healthctl/internal/calendar"
)

// sampleRows is how many rows of a run lie between two of its samples.
const sampleRows = 128

// About how much memory a packing takes for each column, and a run without its samples.
const packedColumnBytes, runBytes = 40, 64

// spill is a scratch file of sorted runs. It holds the numbers of texts, and never the texts.
type spill struct {
	file *os.File
	size int64
	// days has the runs of each day, in their order of arrival.
	days     map[calendar.Day][]run
	packings []*packing
	// filled says which columns any chunk has filled.
	filled []bool
	// bytes estimates the memory of days and packings.
	bytes  int
	buffer []byte
}

// run is the rows that one chunk had for one day, in the order of their shard keys.
type run struct {
	packing *packing
	offset  int64
	rows    int
	// samples has the number of the shard key in the first row, and in every sampleRows after it.
	samples []int32
}

func newSpill(newPath func() (string, error)) (*spill, error) {
	path, err := newPath()
	if err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	return &spill{file: file, days: map[calendar.Day][]run{}}, nil
}

func (s *spill) remove() error { return errors.Join(s.file.Close(), os.Remove(s.file.Name())) }

// add appends a run for each day of a chunk.
func (s *spill) add(c *chunk, days []dayRows, v variation) error {
	p := newPacking(v)
	s.packings = append(s.packings, p)
	s.filled = union(s.filled, c.filled)
	s.bytes += packedColumnBytes * len(p.first)
	for _, d := range days {
		r := run{packing: p, offset: s.size, rows: len(d.rows)}
		for i := 0; i < len(d.rows); i += sampleRows {
			r.samples = append(r.samples, int32(c.cell(d.rows[i], c.shardKey)))
		}
		if err := s.write(c, d.rows, p); err != nil {
			return err
		}
		s.days[d.day] = append(s.days[d.day], r)
		s.bytes += runBytes + 4*cap(r.samples)
	}
	return nil
}

func (s *spill) write(c *chunk, rows []int32, p *packing) error {
	const rowsPerWrite = 8192
	for some := range slices.Chunk(rows, rowsPerWrite) {
		size := len(some) * p.rowBytes
		s.buffer = resized(s.buffer, size+packingSlack)
		at := 0
		for tile := range slices.Chunk(some, tileRows) {
			c.prefetch(tile)
			for _, row := range tile {
				p.pack(s.buffer[at:], c.row(row))
				at += p.rowBytes
			}
		}
		if _, err := s.file.Write(s.buffer[:size]); err != nil {
			return err
		}
		s.size += int64(size)
	}
	return nil
}

// union marks the columns that a or b marks. Either may be nil.
func union(a, b []bool) []bool {
	if a == nil {
		return slices.Clone(b)
	}
	both := slices.Clone(a)
	for i, marked := range b {
		both[i] = both[i] || marked
	}
	return both
}

// keyRange is the shard keys whose ranks are at least from, and less than before.
type keyRange struct{ from, before int32 }

// runReader reads parts of runs.
type runReader struct {
	file   *os.File
	ranks  []int32
	buffer []byte
}

// appendRows adds to a chunk the rows of a run that lie in a range.
func (rr *runReader) appendRows(c *chunk, r run, keys keyRange) error {
	sampleFrom := func(rank int32) int {
		return sort.Search(len(r.samples), func(i int) bool { return rr.ranks[r.samples[i]] >= rank })
	}
	first := max(0, sampleFrom(keys.from)-1) * sampleRows
	rows := min(r.rows, sampleFrom(keys.before)*sampleRows) - first
	if rows <= 0 {
		return nil
	}
	p := r.packing
	rr.buffer = resized(rr.buffer, rows*p.rowBytes+packingSlack)
	if _, err := rr.file.ReadAt(rr.buffer[:rows*p.rowBytes], r.offset+int64(first*p.rowBytes)); err != nil {
		return fmt.Errorf("read a scratch file: %w", err)
	}
	width := len(c.columns)
	probe := make([]Value, width)
	rowFrom := func(rank int32) int {
		return sort.Search(rows, func(i int) bool {
			p.unpack(probe, rr.buffer[i*p.rowBytes:])
			return rr.ranks[probe[c.shardKey]] >= rank
		})
	}
	from, before := rowFrom(keys.from), rowFrom(keys.before)
	at := len(c.cells)
	c.cells = slices.Grow(c.cells, (before-from)*width)[:at+(before-from)*width]
	for i := from; i < before; i++ {
		p.unpack(c.cells[at:at+width], rr.buffer[i*p.rowBytes:])
		at += width
	}
	return nil
}
