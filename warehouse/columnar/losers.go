package columnar

import (
	"cmp"
	"slices"
	"strings"

	"healthctl/internal/calendar"
	"healthctl/warehouse/schema"
)

// Losers counts the rows that lost a value to the last row with their key. A deletion makes no losers.
type Losers struct {
	Rows int64
	// ToSmaller counts those whose first differing amount is larger than the last row's.
	ToSmaller int64
	// ShardKey and Time belong to one of the rows. Time is on its local clock, and zero if the table has none.
	ShardKey string
	Time     calendar.Micros
}

// Add includes other in l.
func (l *Losers) Add(other Losers) {
	if l.Rows == 0 || l.ToSmaller == 0 && other.ToSmaller > 0 {
		l.ShardKey, l.Time = other.ShardKey, other.Time
	}
	l.Rows += other.Rows
	l.ToSmaller += other.ToSmaller
}

// HoldsValue reports whether a row can lose what it has in a column. The key and the hidden columns hold no value.
func HoldsValue(t *schema.Table, c schema.Column) bool {
	return !strings.HasPrefix(c.Name, "_") && !slices.Contains(t.Key, c.Name)
}

// HoldsAmount reports whether one value of a column can be smaller than another. The end of a row is an amount.
func HoldsAmount(c schema.Column) bool {
	return c.Type == schema.Int || c.Type == schema.Float || c.Type == schema.Instant
}

// fold merges the rows of one key, in their order of arrival, into the last, and counts those that lose a value.
func (c *chunk) fold(rows []int32) (winner int32) {
	winner = rows[len(rows)-1]
	if c.cell(winner, c.effect) == deletes {
		return winner
	}
	for _, earlier := range slices.Backward(rows[:len(rows)-1]) {
		c.inherit(earlier, winner)
		if c.cell(earlier, c.effect) == deletes {
			break
		}
		if lost, toSmaller := c.compare(earlier, winner); lost {
			c.losers.Add(c.loser(earlier, toSmaller))
		}
	}
	return winner
}

// inherit copies into a partial update the cells that it lacks, from an earlier row with its key.
func (c *chunk) inherit(earlier, later int32) {
	if !c.table.PartialUpdate {
		return
	}
	from, to := c.row(earlier), c.row(later)
	to[c.effect] = updates
	if from[c.effect] != updates {
		to[c.effect] = replaces
	}
	for i, v := range to[:c.effect] {
		if v == Null {
			to[i] = from[i]
		}
	}
}

// compare reports whether a row has a value that the winner has not, and whether the winner's is smaller.
func (c *chunk) compare(loser, winner int32) (lost, toSmaller bool) {
	for i, column := range c.columns {
		was, is := c.cell(loser, i), c.cell(winner, i)
		if was == is || !was.Present() || !HoldsValue(c.table, column) {
			continue
		}
		lost = true
		switch {
		case !is.Present() || !HoldsAmount(column):
		case column.Type == schema.Float:
			return true, cmp.Less(is.Float(), was.Float())
		default:
			return true, is < was
		}
	}
	return lost, false
}

func (c *chunk) loser(row int32, toSmaller bool) Losers {
	l := Losers{Rows: 1, ShardKey: strings.Clone(c.ownerOf(row))}
	if toSmaller {
		l.ToSmaller = 1
	}
	if c.time < 0 {
		return l
	}
	l.Time = calendar.Micros(c.cell(row, c.time)) * c.timeUnit()
	if t := c.table; !c.timeIsDate && len(t.Offsets) > 0 {
		l.Time += calendar.Micros(c.cell(row, t.Index(t.Offsets[0]))) * calendar.Minute
	}
	return l
}
