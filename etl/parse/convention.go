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

// example is a value, and the line on which it stands.
type example struct {
	line int64
	text string
}

// convention is one of two ways of writing, such as the order of day and month. Only the whole
// file shows which one it uses. Ambiguous values are read on a guess, and if the file then
// shows the other convention, it must be read again.
type convention[T comparable] struct {
	// Given is the convention that the user named, or that an earlier reading showed.
	Given T
	// Usual is the convention to assume when the file shows none.
	Usual T
	// shown holds the first example of each convention, and first is the one that was shown first.
	shown map[T]example
	first T

	// ambiguous is the first value that could be read both ways, and guess is how it was read.
	ambiguous example
	guess     T
}

// show notes a text that can be read by only one convention.
func (c *convention[T]) show(value T, line int64, text string) {
	if value == c.first {
		return
	}
	if _, seen := c.shown[value]; !seen {
		if c.shown == nil {
			c.shown, c.first = map[T]example{}, value
		}
		c.shown[value] = example{line, text}
	}
}

// choose returns the convention by which to read an ambiguous text.
func (c *convention[T]) choose(fallback T, line int64, text string) T {
	if c.ambiguous.line == 0 {
		c.ambiguous = example{line, text}
		c.guess = cmp.Or(c.Given, c.first, c.Usual, fallback)
	}
	return c.guess
}

// decided reports whether the convention was given, or does not matter.
func (c *convention[T]) decided() bool {
	var none T
	return c.Given != none || c.ambiguous.line == 0
}

// conclude takes value as the file's convention, and reports whether the guess was another.
func (c *convention[T]) conclude(value T) (misread bool) {
	misread = value != c.guess
	c.Given = value
	return misread
}

// Finding is what reading a file has found out about one convention. Both fields are empty if it never mattered.
type Finding[T comparable] struct {
	// Shown is the convention that the file itself proves.
	Shown T `json:"shown,omitempty"`
	// Assumed is the convention that values were read by without such proof.
	Assumed T `json:"assumed,omitempty"`
}

// Finding returns what the file has shown of its date order. Call it after Finish.
func (t *Times) Finding() Finding[DateOrder] {
	used := cmp.Or(t.Given, t.first)
	switch {
	case len(t.shown) == 1 && t.first == used:
		return Finding[DateOrder]{Shown: used}
	case len(t.shown) > 0 || t.ambiguous.line > 0:
		return Finding[DateOrder]{Assumed: used}
	}
	return Finding[DateOrder]{}
}

// Finding returns what the file has shown of its decimal mark. Call it after Finish.
// Only ambiguous numbers depend on the mark.
func (n *Numbers) Finding() Finding[DecimalMark] {
	var shown DecimalMark
	if len(n.shown) <= 1 {
		shown = cmp.Or(n.first, n.hinted)
	}
	if n.ambiguous.line > 0 && n.Given != shown {
		return Finding[DecimalMark]{Assumed: n.Given}
	}
	return Finding[DecimalMark]{Shown: shown}
}

// Allows reports whether an option leaves the file to be read as it was. It does not overrule the file's own proof.
func (f Finding[T]) Allows(given T) bool {
	var none T
	return f.Assumed == none || given == none || given == f.Assumed
}

// ForLaterLines returns the convention by which to read lines that were appended to the file.
func (f Finding[T]) ForLaterLines(given T) T { return cmp.Or(f.Shown, f.Assumed, given) }

// After returns the finding for a whole file, given that f is the finding for its appended lines.
func (f Finding[T]) After(prefix Finding[T]) Finding[T] {
	return cmp.Or(prefix, f)
}
