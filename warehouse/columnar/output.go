package columnar

import (
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"healthctl/internal/calendar"
)

// output takes a writer's full chunks, one at a time.
type output struct {
	files Files
	// open holds the files that the next chunk may go on with.
	open map[calendar.Day]*encoder
	// spill is nil unless rows wait in a scratch file. ranking is the order of their shard keys.
	spill   *spill
	ranking ranking
	losers  Losers
}

// write puts each large day of a chunk in a file of that day, and the rest in one file.
func (out *output) write(c *chunk, o Options) error {
	if c.len() == 0 {
		return nil
	}
	var own ranking
	if c.shardKey >= 0 {
		own.extend(c.texts[c.shardKey])
	}
	c.filled = c.filledColumns(c.variation())
	c.losers = Losers{}
	days := c.sortRows(own.ranks)
	out.files.Newest(c.newest(calendar.At(o.Clock())))
	c.keepWinners(days)
	out.losers.Add(c.losers)

	earlier := out.open
	out.open = map[calendar.Day]*encoder{}
	var group errgroup.Group
	group.SetLimit(o.Workers)
	var small []dayRows
	for _, d := range days {
		if len(d.rows) < DayFileRows {
			small = append(small, d)
			continue
		}
		e := earlier[d.day]
		delete(earlier, d.day)
		if e == nil {
			e = &encoder{files: out.files}
		}
		out.open[d.day] = e
		group.Go(func() error { return e.write(c, d.rows) })
	}
	for _, e := range earlier {
		group.Go(e.finish)
	}
	if len(small) > 0 {
		group.Go(func() error {
			e := &encoder{files: out.files}
			if err := e.write(c, rowsOf(small)); err != nil {
				return errors.Join(err, e.abandon())
			}
			return e.finish()
		})
	}
	return group.Wait()
}

// spillRows adds a chunk to the scratch file.
func (out *output) spillRows(c *chunk, o Options) (err error) {
	if out.spill == nil {
		// No later rows may go on in these files, since the spilled ones lie between.
		if err := out.finish(); err != nil {
			return err
		}
		if out.spill, err = newSpill(out.files.Scratch); err != nil {
			return err
		}
	}
	if c.len() == 0 {
		return nil
	}
	out.ranking.extend(c.texts[c.shardKey])
	v := c.variation()
	c.filled = c.filledColumns(v)
	days := c.sortRows(out.ranking.ranks)
	out.files.Newest(c.newest(calendar.At(o.Clock())))
	return out.spill.add(c, days, v)
}

// spillAndMerge writes all spilled rows to files, with those of a last chunk.
func (out *output) spillAndMerge(c *chunk, o Options) error {
	if err := out.spillRows(c, o); err != nil {
		return err
	}
	losers, err := merger{
		layout:  c.layout,
		spill:   out.spill,
		files:   out.files,
		texts:   c.texts,
		ranks:   out.ranking.ranks,
		workers: o.Workers,
		maxRows: max(1, o.ChunkBytes/8/len(c.columns)/o.Workers),
	}.run()
	out.losers.Add(losers)
	return errors.Join(err, out.removeSpill())
}

func (out *output) removeSpill() error {
	s := out.spill
	out.spill, out.ranking = nil, ranking{}
	if s == nil {
		return nil
	}
	return s.remove()
}

// bytes returns the memory that is held for the spilled rows.
func (out *output) bytes() int {
	if out.spill == nil {
		return 0
	}
	return out.spill.bytes + 8*len(out.ranking.ranks)
}

// addAttribute gives the spilled rows an empty cell at a position.
func (out *output) addAttribute(at int) {
	if out.spill == nil || out.spill.filled == nil {
		return
	}
	out.spill.filled = slices.Insert(out.spill.filled, at, false)
	for _, p := range out.spill.packings {
		p.addAttribute(at)
	}
}

// finish closes the open files.
func (out *output) finish() error {
	var group errgroup.Group
	for _, e := range out.open {
		group.Go(e.finish)
	}
	clear(out.open)
	return group.Wait()
}

// abandon frees what a failed writer holds. Its transaction removes the files.
func (out *output) abandon() {
	for _, e := range out.open {
		_ = e.abandon()
	}
	clear(out.open)
	_ = out.removeSpill()
}
