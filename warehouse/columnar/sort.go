package columnar

import (
	"cmp"
	"math"
	"math/bits"
	"slices"

	"healthctl/internal/calendar"
)

// dayRows is the rows of one day, as positions in a chunk, in the order of their shard keys.
type dayRows struct {
	day  calendar.Day
	rows []int32
}

// sorter holds the memory for sorting a chunk, which is used again for the next.
type sorter struct {
	// times and ranks have, by row, its time and the rank of its shard key.
	times []Value
	ranks []int32
	items []item
	spare []item
	rows  []int32
}

// item is a row, and the number to sort it by.
type item struct{ key, row int32 }

func resized[T any](list []T, n int) []T { return slices.Grow(list[:0], n)[:n] }

// sortRows sorts the rows by day, and then by shard key. Rows that are equal in both stay in their order of arrival.
func (c *chunk) sortRows(ranks []int32) []dayRows {
	s, n := &c.sorter, c.len()
	s.times, s.ranks, s.items = resized(s.times, n), resized(s.ranks, n), resized(s.items, n)
	for i := range int32(n) {
		row := c.row(i)
		s.times[i], s.ranks[i] = 0, 0
		if c.time >= 0 {
			s.times[i] = row[c.time]
		}
		if c.shardKey >= 0 {
			s.ranks[i] = ranks[row[c.shardKey]]
		}
		s.items[i] = item{s.ranks[i], i}
	}
	s.sortItems()
	first, last := c.dayOf(slices.Min(s.times)), c.dayOf(slices.Max(s.times))
	for i, it := range s.items {
		s.items[i].key = int32(first)
		if first != last {
			s.items[i].key = int32(c.dayOf(s.times[it.row]))
		}
	}
	s.sortItems()
	return s.days()
}

func (c *chunk) dayOf(time Value) calendar.Day {
	if c.timeIsDate {
		return calendar.Day(time)
	}
	return calendar.Micros(time).Day()
}

// days cuts items that are sorted by day.
func (s *sorter) days() (days []dayRows) {
	s.rows = resized(s.rows, len(s.items))
	start := 0
	for i, it := range s.items {
		s.rows[i] = it.row
		if end := i + 1; end == len(s.items) || s.items[end].key != it.key {
			days = append(days, dayRows{calendar.Day(it.key), s.rows[start:end:end]})
			start = end
		}
	}
	return days
}

// sortItems is a radix sort, which keeps the order of equal keys.
func (s *sorter) sortItems() {
	least, most := int32(math.MaxInt32), int32(math.MinInt32)
	sorted := true
	for _, it := range s.items {
		sorted = sorted && it.key >= most
		least, most = min(least, it.key), max(most, it.key)
	}
	if sorted {
		return
	}
	const digitBits = 12
	s.spare = resized(s.spare, len(s.items))
	for shift := 0; shift < bits.Len32(uint32(most-least)); shift += digitBits {
		digit := func(it item) uint32 { return uint32(it.key-least) >> shift % (1 << digitBits) }
		var next [1 << digitBits]int32
		for _, it := range s.items {
			next[digit(it)]++
		}
		var start int32
		for d, count := range next {
			next[d] = start
			start += count
		}
		for _, it := range s.items {
			d := digit(it)
			s.spare[next[d]] = it
			next[d]++
		}
		s.items, s.spare = s.spare, s.items
	}
}

// keepWinners leaves one row for each key in the days that sortRows gave.
func (c *chunk) keepWinners(days []dayRows) {
	if len(c.table.Key) > 0 {
		for i := range days {
			days[i].rows = c.dedupe(days[i].rows)
		}
	}
	if c.table.PartialUpdate {
		c.setClearedColumn(days)
	}
}

// dedupe sorts each shard key's rows by time and key, and folds the rows of a key into the last to arrive.
func (c *chunk) dedupe(rows []int32) []int32 {
	times, ranks := c.sorter.times, c.sorter.ranks
	byTime := func(a, b int32) int { return cmp.Compare(times[a], times[b]) }
	byRest := c.compareRestOfKey()
	kept := rows[:0]
	for len(rows) > 0 {
		n, ascending, tied := 1, true, false
		for ; n < len(rows) && ranks[rows[n]] == ranks[rows[0]]; n++ {
			before, time := times[rows[n-1]], times[rows[n]]
			ascending = ascending && before <= time
			tied = tied || before == time
		}
		own := rows[:n]
		rows = rows[n:]
		if !ascending {
			slices.SortFunc(own, func(a, b int32) int { return cmp.Or(byTime(a, b), int(a-b)) })
		} else if !tied {
			kept = append(kept, own...)
			continue
		}
		for len(own) > 0 {
			n := leading(own, byTime)
			kept = c.appendWinners(kept, own[:n], byRest)
			own = own[n:]
		}
	}
	return kept
}

// appendWinners appends one row for each key, of rows that have one shard key and one time.
func (c *chunk) appendWinners(kept, rows []int32, byRest func(a, b int32) int) []int32 {
	if len(rows) == 1 {
		return append(kept, rows[0])
	}
	slices.SortFunc(rows, func(a, b int32) int { return cmp.Or(byRest(a, b), int(a-b)) })
	for len(rows) > 0 {
		n := leading(rows, byRest)
		kept = append(kept, c.fold(rows[:n]))
		rows = rows[n:]
	}
	return kept
}

// leading counts the first rows that are equal.
func leading(rows []int32, compare func(a, b int32) int) int {
	n := 1
	for n < len(rows) && compare(rows[0], rows[n]) == 0 {
		n++
	}
	return n
}

// compareRestOfKey returns a comparison of rows by the columns of the key other than the shard key and the time.
func (c *chunk) compareRestOfKey() func(a, b int32) int {
	var columns []int
	for _, name := range c.table.Key {
		if i := c.table.Index(name); i != c.shardKey && i != c.time {
			columns = append(columns, i)
		}
	}
	return func(a, b int32) int {
		for _, i := range columns {
			if x, y := c.cell(a, i), c.cell(b, i); x != y {
				return cmp.Compare(x, y)
			}
		}
		return 0
	}
}
