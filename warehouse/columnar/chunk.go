package warehouse

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"healthctl/internal/calendar"
)

// Value is a cell on its way to a file: a whole number, a count of days or
// microseconds, 0 or 1 for a boolean, or what FloatValue or Writer.Text return.
type Value int64

const (
	// Null is no value. In a patched table it leaves the column as it was.
	Null Value = math.MinInt64 + iota
	// Cleared is no value, and in a patched table it empties the column.
	Cleared
)

// FloatValue returns the cell for a finite number.
func FloatValue(f float64) Value {
	if f == 0 {
		return 0 // the bits of minus zero are those of Null
	}
	return Value(math.Float64bits(f))
}

// Float is the inverse of FloatValue.
func (v Value) Float() float64 { return math.Float64frombits(uint64(v)) }

// Present reports whether v is a value.
func (v Value) Present() bool { return v > Cleared }

// effect is what a row does to the older versions of its key.
type effect uint8

const (
	updates effect = iota
	// supplants is a patch that follows a deletion: nothing older shows through.
	supplants
	deletes
)

// chunk is the rows that are sorted and written together, held by column.
type chunk struct {
	table   *Table
	columns []Column
	cells   [][]Value
	effects []effect      // one for each row
	room    int           // the length of each column, which runs ahead of the rows
	texts   []*dictionary // for the text columns
	space   []Value       // a spare column
	bytes   int           // of the texts
}

// dictionary numbers a column's distinct texts.
type dictionary struct {
	texts []string
	codes map[string]Value
	last  Value
}

func (c *chunk) addColumn(column Column, spare []Value) {
	c.columns = append(c.columns, column)
	c.cells = append(c.cells, append(spare[:0], slices.Repeat([]Value{Null}, c.room)...))
	c.texts = append(c.texts, &dictionary{codes: map[string]Value{}})
}

func (c *chunk) resize(rows int) {
	for i, cells := range c.cells {
		c.cells[i] = slices.Grow(cells, max(0, rows-len(cells)))[:rows]
	}
	c.room = rows
}

func (c *chunk) text(column int, s string) Value {
	d := c.texts[column]
	if len(d.texts) > 0 && d.texts[d.last] == s {
		return d.last
	}
	// A few devices or stages are found sooner by looking than by hashing.
	const few = 8
	if len(d.texts) <= few {
		if i := slices.Index(d.texts, s); i >= 0 {
			d.last = Value(i)
			return d.last
		}
	}
	code, known := d.codes[s]
	if !known {
		s, code = strings.Clone(s), Value(len(d.texts))
		d.texts, d.codes[s] = append(d.texts, s), code
		const overhead = 64
		c.bytes += len(s) + overhead
	}
	d.last = code
	return code
}

// dayRows is the rows of one day, as positions in a chunk, by owner and then by key.
type dayRows struct {
	day  calendar.Day
	rows []int32
}

// arrange sorts the rows by day and key, and keeps one for each key.
func (c *chunk) arrange() []dayRows {
	rows := make([]int32, len(c.effects))
	for i := range rows {
		rows[i] = int32(i)
	}
	if owner := c.table.Index(c.table.ShardKey); owner >= 0 {
		ranks := rank(c.texts[owner].texts)
		// Input that is in order already numbers its owners in order.
		if owners := c.cells[owner]; !slices.IsSorted(ranks) || !slices.IsSorted(owners) {
			rows, _ = countingSort(rows, len(ranks), func(row int32) int { return ranks[owners[row]] })
		}
	}
	days := c.byDay(rows)
	if len(c.table.Key) > 0 {
		for i := range days {
			days[i].rows = c.settle(days[i].rows)
		}
	}
	return days
}

// rank returns each text's place in sorted order.
func rank(texts []string) []int {
	order := indexes(len(texts))
	slices.SortFunc(order, func(a, b int) int { return strings.Compare(texts[a], texts[b]) })
	ranks := make([]int, len(texts))
	for place, i := range order {
		ranks[i] = place
	}
	return ranks
}

// countingSort orders rows by a key below n, keeping the order of equal ones,
// and also returns where the rows of each key end.
func countingSort(rows []int32, n int, key func(int32) int) (sorted []int32, ends []int) {
	ends = make([]int, n+1)
	for _, row := range rows {
		ends[key(row)+1]++
	}
	for k := range n {
		ends[k+1] += ends[k]
	}
	sorted = make([]int32, len(rows))
	for _, row := range rows {
		k := key(row)
		sorted[ends[k]] = row
		ends[k]++
	}
	return sorted, ends[:n]
}

func (c *chunk) byDay(rows []int32) []dayRows {
	column := c.table.Index(c.table.Time)
	if column < 0 {
		return []dayRows{{rows: rows}}
	}
	times := c.cells[column]
	dayOf := func(v Value) calendar.Day { return calendar.Micros(v).Day() }
	if c.columns[column].Type == Date {
		dayOf = func(v Value) calendar.Day { return calendar.Day(v) }
	}
	first, last := dayOf(slices.Min(times)), dayOf(slices.Max(times))
	rows, ends := countingSort(rows, int(last-first)+1, func(row int32) int { return int(dayOf(times[row]) - first) })
	var days []dayRows
	start := 0
	for i, end := range ends {
		if end > start {
			days = append(days, dayRows{first + calendar.Day(i), rows[start:end:end]})
		}
		start = end
	}
	return days
}

// settle sorts each owner's rows by key, and folds the rows of a key into the last to arrive.
func (c *chunk) settle(rows []int32) []int32 {
	t := c.table
	var key [][]Value
	for _, name := range slices.Concat([]string{t.Time}, filter(t.Key, func(name string) bool { return name != t.Time })) {
		if name != "" && name != t.ShardKey {
			key = append(key, c.cells[t.Index(name)])
		}
	}
	compare := func(a, b int32) int {
		for _, column := range key {
			if column[a] != column[b] {
				return cmp.Compare(column[a], column[b])
			}
		}
		return 0
	}
	var owners []Value
	if t.ShardKey != "" {
		owners = c.cells[t.Index(t.ShardKey)]
	}
	kept := rows[:0]
	for len(rows) > 0 {
		own := rows[:sameOwner(rows, owners)]
		rows = rows[len(own):]
		if ascends(own, key) {
			kept = append(kept, own...)
			continue
		}
		slices.SortFunc(own, func(a, b int32) int { return cmp.Or(compare(a, b), int(a-b)) })
		for i, row := range own {
			if i+1 < len(own) && compare(row, own[i+1]) == 0 {
				c.inherit(row, own[i+1])
			} else {
				kept = append(kept, row)
			}
		}
	}
	return kept
}

// ascends reports whether the first column of the key alone puts the rows in strict order.
func ascends(rows []int32, key [][]Value) bool {
	for i := 1; i < len(rows); i++ {
		if len(key) == 0 || key[0][rows[i-1]] >= key[0][rows[i]] {
			return false
		}
	}
	return true
}

// sameOwner counts the leading rows that have the first one's owner.
func sameOwner(rows []int32, owners []Value) int {
	if owners == nil {
		return len(rows)
	}
	n := 1
	for n < len(rows) && owners[rows[n]] == owners[rows[0]] {
		n++
	}
	return n
}

// inherit gives a patch what an earlier one for its key carried and it does not.
func (c *chunk) inherit(earlier, later int32) {
	if !c.table.PartialUpdate || c.effects[later] == deletes {
		return
	}
	c.effects[later] = min(c.effects[earlier], supplants)
	for _, column := range c.cells {
		if column[later] == Null {
			column[later] = column[earlier]
		}
	}
}

// addBookkeeping adds the columns that say what each row does to older ones.
func (c *chunk) addBookkeeping() {
	deleted := make([]Value, len(c.effects))
	for row, e := range c.effects {
		if e == deletes {
			deleted[row] = 1
		}
	}
	declared := len(c.columns)
	c.columns, c.cells, c.texts = append(c.columns, Column{Name: DeletedColumn, Type: Bool, NotNull: true}), append(c.cells, deleted), append(c.texts, nil)
	if !c.table.PartialUpdate {
		return
	}
	c.addColumn(Column{Name: clearedColumn, Type: Text}, nil)
	at := len(c.columns) - 1
	var names []string
	for row, e := range c.effects {
		names = names[:0]
		if e != updates {
			names = append(names, clearsAll)
		}
		for i, column := range c.cells[:declared] {
			if column[row] == Cleared {
				names = append(names, c.columns[i].Name)
			}
		}
		if len(names) > 0 {
			c.cells[at][row] = c.text(at, strings.Join(names, clearedSeparator))
		}
	}
}

// reorder puts the given rows in order and drops the rest, and returns the
// columns that hold anything. Each column is read once from start to end,
// which is far kinder to the cache than picking one day's rows out of it.
func (c *chunk) reorder(days []dayRows) (used []int) {
	var kept int32
	space := c.space
	// Dropped rows land on the last place, which they leave free.
	places := slices.Repeat([]int32{int32(len(c.effects) - 1)}, len(c.effects))
	for _, d := range days {
		for _, row := range d.rows {
			places[row], kept = kept, kept+1
		}
	}
	for i, cells := range c.cells {
		if !c.holds(i) {
			continue
		}
		space = slices.Grow(space[:0], len(cells))[:len(cells)]
		for row, v := range cells {
			space[places[row]] = v
		}
		c.cells[i], space, used = space[:kept], cells, append(used, i)
	}
	c.space = space
	return used
}

// holds is false of a column that a file may leave out.
func (c *chunk) holds(i int) bool {
	column := c.columns[i]
	if slices.Contains(c.table.Key, column.Name) && !column.NotNull || column.Name == c.table.ShardKey || column.Name == c.table.Time {
		return true
	}
	zeroIsAbsent := column.NotNull && column.Type != Text
	for _, v := range c.cells[i] {
		if v.Present() && (v != 0 || !zeroIsAbsent) {
			return true
		}
	}
	return false
}
