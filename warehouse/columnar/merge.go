package columnar

import (
	"context"
	"errors"
	"maps"
	"math"
	"slices"

	"golang.org/x/sync/errgroup"

	"healthctl/internal/engine"
	"healthctl/internal/intern"
)

// mergeTask is the rows of one output file: some ranges of a large day's shard keys, or several small days.
type mergeTask struct {
	runs   []run
	ranges []keyRange
}

var allKeys = keyRange{0, math.MaxInt32}

// merger turns the runs of a spill into files that share no key.
type merger struct {
	layout
	spill   *spill
	files   Files
	texts   []intern.Texts
	ranks   []int32
	workers int
	// maxRows is how many rows a worker may hold.
	maxRows int
}

// run writes the files, and returns the rows that lost to a later one.
func (m merger) run() (Losers, error) {
	tasks := m.tasks()
	losers := make([]Losers, len(tasks))
	idle := make(chan *mergeWorker, m.workers)
	for range m.workers {
		idle <- &mergeWorker{merger: m, reader: runReader{file: m.spill.file, ranks: m.ranks}}
	}
	group, failed := errgroup.WithContext(context.Background())
	for i, task := range tasks {
		worker := <-idle
		if failed.Err() != nil {
			break
		}
		group.Go(func() (err error) {
			out := &encoder{files: m.files}
			losers[i], err = worker.write(task, out)
			// The next task can run while this one waits for the disk.
			idle <- worker
			if err != nil {
				return errors.Join(err, out.abandon())
			}
			return out.finish()
		})
	}
	err := group.Wait()
	var all Losers
	for _, l := range losers {
		all.Add(l)
	}
	return all, err
}

func (m merger) tasks() (tasks []mergeTask) {
	var total int
	for _, runs := range m.spill.days {
		total += countRows(runs)
	}
	// Several tasks for each worker keep all of them busy until the end.
	const tasksPerWorker, leastFileRows = 6, 4 * engine.RowGroupRows
	fileRows := min(maxFileRows, max(leastFileRows, total/(tasksPerWorker*m.workers)))
	var small []run
	var smallRows int
	endSmallDays := func() {
		if len(small) > 0 {
			tasks = append(tasks, mergeTask{small, []keyRange{allKeys}})
		}
		small, smallRows = nil, 0
	}
	for _, day := range slices.Sorted(maps.Keys(m.spill.days)) {
		runs := m.spill.days[day]
		rows := countRows(runs)
		if rows < DayFileRows {
			if smallRows+rows > m.maxRows {
				endSmallDays()
			}
			small = append(small, runs...)
			smallRows += rows
			continue
		}
		ranges := m.cut(runs)
		files := ceilDiv(rows, fileRows)
		for some := range slices.Chunk(ranges, ceilDiv(len(ranges), files)) {
			tasks = append(tasks, mergeTask{runs, some})
		}
	}
	endSmallDays()
	return tasks
}

func countRows(runs []run) (rows int) {
	for _, r := range runs {
		rows += r.rows
	}
	return rows
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }

// cut returns ranges of shard keys, in order, that each have about a row group of the runs' rows.
// In a table that is clustered, a range makes several row groups.
func (m merger) cut(runs []run) []keyRange {
	var samples []int32
	for _, r := range runs {
		for _, number := range r.samples {
			samples = append(samples, m.ranks[number])
		}
	}
	slices.Sort(samples)
	// The samples only estimate the rows, so this aims lower than the limits.
	rangeRows := m.maxRows/2 + 1
	if m.table.ClusterBy == "" {
		rangeRows = min(rangeRows, engine.RowGroupRows*9/10)
	}
	count := ceilDiv(len(samples)*sampleRows, rangeRows)
	var ranges []keyRange
	rest := allKeys
	for i := 1; i < count; i++ {
		if at := samples[len(samples)*i/count]; at > rest.from {
			ranges = append(ranges, keyRange{rest.from, at})
			rest.from = at
		}
	}
	return append(ranges, rest)
}

// mergeWorker runs one task at a time, and keeps its memory for the next.
type mergeWorker struct {
	merger
	reader runReader
	chunk  chunk
	out    *encoder
}

func (w *mergeWorker) write(task mergeTask, out *encoder) (Losers, error) {
	w.chunk.layout = w.layout
	w.chunk.cells = w.chunk.cells[:0]
	w.chunk.texts = slices.Clone(w.texts)
	w.chunk.filled = slices.Clone(w.spill.filled)
	w.chunk.losers = Losers{}
	w.out = out
	for _, keys := range task.ranges {
		if err := w.writeRange(task.runs, keys); err != nil {
			return Losers{}, err
		}
	}
	return w.chunk.losers, nil
}

func (w *mergeWorker) writeRange(runs []run, keys keyRange) error {
	for _, r := range runs {
		// Only one shard key with very many rows on a day fills the chunk. Its files may then share keys.
		if w.chunk.len() >= w.maxRows {
			if err := w.flush(); err != nil {
				return err
			}
		}
		if err := w.reader.appendRows(&w.chunk, r, keys); err != nil {
			return err
		}
	}
	return w.flush()
}

func (w *mergeWorker) flush() error {
	c := &w.chunk
	if c.len() == 0 {
		return nil
	}
	days := c.sortRows(w.ranks)
	c.keepWinners(days)
	err := w.out.write(c, rowsOf(days))
	c.cells = c.cells[:0]
	return err
}

// rowsOf returns the rows of some days, one day after another.
func rowsOf(days []dayRows) (rows []int32) {
	if len(days) == 1 {
		return days[0].rows
	}
	for _, d := range days {
		rows = append(rows, d.rows...)
	}
	return rows
}
