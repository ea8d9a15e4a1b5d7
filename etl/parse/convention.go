// Package parse reads dates, times and numbers as people write them. Where a value can be read
// in two ways, the rest of its file decides.
//
// It imports only etl/format and internal.
package parse

import "cmp"

// DateOrder says how 04/05/2026 is read.
type DateOrder string

// The orders of day and month.
const (
	DayFirst   DateOrder = "dmy"
	MonthFirst DateOrder = "mdy"
)

// DecimalMark says how 1,234 and 1.234 are read.
type DecimalMark string

// The marks between whole and fraction.
const (
	DecimalPoint DecimalMark = "point"
	DecimalComma DecimalMark = "comma"
)

// sighting is a value, and the line on which it stands.
type sighting struct {
	line int64
	text string
}

// convention is one of two habits of spelling, which the whole of a file must
// reveal. Doubtful values are read on a guess; if the file turns out to show
// the other habit, it is read again.
type convention[T comparable] struct {
	// given is the habit that the user named, or that an earlier reading showed.
	Given T
	// usual is the habit to assume when the file shows none.
	Usual T
	shown map[T]sighting
	first T // the habit shown first

	doubt sighting
	guess T
}

func (c *convention[T]) show(habit T, line int64, text string) {
	if habit == c.first {
		return
	}
	if _, seen := c.shown[habit]; !seen {
		if c.shown == nil {
			c.shown, c.first = map[T]sighting{}, habit
		}
		c.shown[habit] = sighting{line, text}
	}
}

// choose returns the habit by which to read a doubtful value.
func (c *convention[T]) choose(fallback T, line int64, text string) T {
	if c.doubt.line == 0 {
		c.doubt, c.guess = sighting{line, text}, cmp.Or(c.Given, c.first, c.Usual, fallback)
	}
	return c.guess
}

// settled reports whether the doubtful values need no further thought.
func (c *convention[T]) settled() bool {
	var none T
	return c.Given != none || c.doubt.line == 0
}

// conclude takes habit as the file's, and reports whether the guess was another.
func (c *convention[T]) conclude(habit T) (misread bool) {
	misread = habit != c.guess
	c.Given = habit
	return misread
}

// finding is what reading a file has found out about one convention. Both fields are empty if it never mattered.
type Finding[T comparable] struct {
	// Shown is the convention that the file itself proves.
	Shown T `json:"shown,omitempty"`
	// Assumed is the convention that values were read by without such proof.
	Assumed T `json:"assumed,omitempty"`
}

// finding is called after the last row.
func (t *Times) Finding() Finding[DateOrder] {
	used := cmp.Or(t.Given, t.first)
	switch {
	case len(t.shown) == 1 && t.first == used:
		return Finding[DateOrder]{Shown: used}
	case len(t.shown) > 0 || t.doubt.line > 0:
		return Finding[DateOrder]{Assumed: used}
	}
	return Finding[DateOrder]{}
}

// finding is called after the last row. Only doubtful numbers depend on the mark.
func (n *Numbers) Finding() Finding[DecimalMark] {
	var shown DecimalMark
	if len(n.shown) <= 1 {
		shown = cmp.Or(n.first, n.hinted)
	}
	if n.doubt.line > 0 && n.Given != shown {
		return Finding[DecimalMark]{Assumed: n.Given}
	}
	return Finding[DecimalMark]{Shown: shown}
}

// allows reports whether an option leaves the file to be read as it was. It does not overrule the file's own proof.
func (f Finding[T]) Allows(given T) bool {
	var none T
	return f.Assumed == none || given == none || given == f.Assumed
}

// forLaterLines returns the convention by which to read lines that were appended to the file.
func (f Finding[T]) ForLaterLines(given T) T { return cmp.Or(f.Shown, f.Assumed, given) }

// after returns the finding for a whole file, of which f is that of the appended lines.
func (f Finding[T]) After(prefix Finding[T]) Finding[T] {
	return cmp.Or(prefix, f)
}
