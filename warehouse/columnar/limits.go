package columnar

import "healthctl/internal/calendar"

// This file decides where a chunk ends, and whether it goes to the scratch file.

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

func (w *Writer) noteOrder(shardKey string) {
	if shardKey < w.lastOwner {
		w.ordered = 0
	}
	w.lastOwner = shardKey
	w.ordered++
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
