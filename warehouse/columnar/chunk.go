package columnar

import (
	"slices"
	"strings"

	"healthctl/internal/calendar"
	"healthctl/internal/intern"
	"healthctl/warehouse/schema"
)

// What a row does to the older versions of its key. Its cell of schema.DeletedColumn holds that.
const (
	updates Value = iota
	deletes
	// replaces is a partial update that follows a deletion, so it keeps nothing of older rows.
	replaces
)

// layout says what each cell of a row holds.
type layout struct {
	table *schema.Table
	// columns has the table's columns, its attributes, schema.DeletedColumn and, in a table
	// with partial updates, schema.ClearedColumn.
	columns []schema.Column
	// The positions of some columns, or -1.
	shardKey, time, effect int
	// timeIsDate says that the time column counts days, and not microseconds.
	timeIsDate bool
	emptyRow   []Value
}

func newLayout(t *schema.Table) layout {
	isCommit := func(c schema.Column) bool { return c.Name == schema.CommitColumn }
	l := layout{
		table:    t,
		columns:  slices.Concat(t.Columns, slices.DeleteFunc(t.SystemColumns(), isCommit)),
		shardKey: t.Index(t.ShardKey),
		time:     t.Index(t.Time),
		effect:   len(t.Columns),
	}
	l.timeIsDate = l.time >= 0 && t.Columns[l.time].Type == schema.Date
	l.emptyRow = emptyRow(l.columns)
	return l
}

// emptyRow has Null in each column, but zero in one that cannot be NULL.
func emptyRow(columns []schema.Column) []Value {
	row := make([]Value, len(columns))
	for i, column := range columns {
		if !column.NotNull || column.Type == schema.Text {
			row[i] = Null
		}
	}
	return row
}

// withAttribute returns the layout with another column before the system's.
func (l layout) withAttribute(c schema.Column) layout {
	l.columns = slices.Insert(slices.Clone(l.columns), l.effect, c)
	l.effect++
	l.emptyRow = emptyRow(l.columns)
	return l
}

// timeUnit returns the unit in which the time column counts.
func (l layout) timeUnit() calendar.Micros {
	if l.timeIsDate {
		return calendar.FullDay
	}
	return 1
}

// chunk is the rows that are sorted together. It holds them by row, so that moving one is a single read of memory.
type chunk struct {
	layout
	cells []Value
	// texts has the texts of each text column, by the numbers that its cells hold.
	texts []intern.Texts
	// filled says which columns a file must store.
	filled []bool
	losers Losers
	sorter sorter
	// touched keeps the compiler from dropping the reads of prefetch.
	touched Value
}

func (c *chunk) len() int { return len(c.cells) / len(c.columns) }

func (c *chunk) row(i int32) []Value {
	width := len(c.columns)
	return c.cells[int(i)*width:][:width]
}

// nextRow returns the room just past the last row, with every cell empty. The chunk is expected to grow to maxBytes.
func (c *chunk) nextRow(maxBytes int) []Value {
	used, width := len(c.cells), len(c.columns)
	if used+width > cap(c.cells) {
		// Doubling copies less than append does, whose steps are smaller.
		const leastRows = 64
		c.cells = slices.Grow(c.cells, max(min(used, maxBytes/8-used), leastRows*width))
	}
	row := c.cells[used : used+width]
	copy(row, c.emptyRow)
	return row
}

func (c *chunk) cell(row int32, column int) Value { return c.cells[int(row)*len(c.columns)+column] }

// tileRows is a number of rows that fit in the processor's nearest cache.
const tileRows = 128

// prefetch brings some rows into the processor's cache. No read depends on another, so they wait for memory together.
func (c *chunk) prefetch(rows []int32) {
	width := len(c.columns)
	var touched Value
	for _, row := range rows {
		first := int(row) * width
		touched += c.cells[first] + c.cells[first+width/2] + c.cells[first+width-1]
	}
	c.touched = touched
}

func (c *chunk) ownerOf(row int32) string {
	if c.shardKey < 0 {
		return ""
	}
	return c.texts[c.shardKey].Text(int(c.cell(row, c.shardKey)))
}

// addAttribute gives every row an empty cell for another column.
func (c *chunk) addAttribute(column schema.Column) {
	wider := make([]Value, 0, len(c.cells)+c.len())
	for row := range slices.Chunk(c.cells, len(c.columns)) {
		wider = append(wider, row[:c.effect]...)
		wider = append(wider, Null)
		wider = append(wider, row[c.effect:]...)
	}
	c.cells = wider
	c.layout = c.withAttribute(column)
}

// variation says in which bits some rows differ from the first of them.
type variation struct {
	first []Value
	bits  []Value
}

// variation requires a chunk with rows.
func (c *chunk) variation() variation {
	first := slices.Clone(c.row(0))
	bits := make([]Value, len(first))
	for row := range slices.Chunk(c.cells, len(first)) {
		for i, v := range row[:len(first)] {
			bits[i] |= v ^ first[i]
		}
	}
	return variation{first, bits}
}

// filledColumns says which columns a file of some rows must store.
// It may leave out one that is empty or zero throughout.
func (l layout) filledColumns(v variation) []bool {
	filled := make([]bool, len(l.columns))
	for i, column := range l.columns {
		nullableKey := slices.Contains(l.table.Key, column.Name) && !column.NotNull
		zeroIsAbsent := column.NotNull && column.Type != schema.Text
		first := v.first[i]
		varies := v.bits[i] != 0
		if !first.Present() {
			varies = v.bits[i]&^(Null^Cleared) != 0
		}
		hasValue := varies || first.Present() && (first != 0 || !zeroIsAbsent)
		filled[i] = hasValue || nullableKey || i == l.shardKey || i == l.time
	}
	return filled
}

// setClearedColumn names, in each of some partial updates, the columns that it empties.
func (c *chunk) setClearedColumn(days []dayRows) {
	at := c.effect + 1
	var lists intern.Table
	var names []string
	for _, d := range days {
		for _, i := range d.rows {
			row := c.row(i)
			names = names[:0]
			if row[c.effect] != updates {
				names = append(names, schema.ClearsAll)
			}
			for column, v := range row[:c.effect] {
				if v == Cleared {
					names = append(names, c.columns[column].Name)
				}
			}
			row[at] = Null
			if len(names) > 0 {
				row[at] = Value(lists.Add(strings.Join(names, schema.ClearedSeparator)).Number())
			}
			if row[c.effect] == replaces {
				row[c.effect] = updates
			}
		}
	}
	c.texts[at] = lists.Texts
	c.filled[at] = lists.Len() > 0
}

// newest returns the time of a sorted chunk's latest row that is not after now; nil if it has none.
func (c *chunk) newest(now calendar.Micros) *calendar.Micros {
	if c.time < 0 {
		return nil
	}
	unit := c.timeUnit()
	newest, limit := Null, Value(now/unit)
	for row, v := range c.sorter.times {
		if v > newest && v <= limit && c.cell(int32(row), c.effect) != deletes {
			newest = v
		}
	}
	if !newest.Present() {
		return nil
	}
	return new(calendar.Micros(newest) * unit)
}
