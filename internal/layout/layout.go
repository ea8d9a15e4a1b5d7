// Package layout sets text for a terminal: columns that line up whatever the
// script, numbers with separators, and users' text that cannot move the cursor.
//
// It imports nothing from this module.
package layout

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"

	"github.com/dustin/go-humanize"
	"github.com/mattn/go-runewidth"
)

// Safe returns text with its control characters spelled out.
func Safe(text string) string {
	if !strings.ContainsFunc(text, unicode.IsControl) {
		return text
	}
	var safe strings.Builder
	for _, r := range text {
		if unicode.IsControl(r) {
			safe.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

// Number returns n with separators between thousands.
func Number(n int64) string { return humanize.Comma(n) }

// List joins values with commas.
func List[T fmt.Stringer](values []T) string {
	texts := make([]string, len(values))
	for i, value := range values {
		texts[i] = value.String()
	}
	return strings.Join(texts, ", ")
}

// Count returns n with its noun: "1 row", "2 rows".
func Count(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Number(n) + " " + noun
}

// Columns prints rows of cells in aligned columns. It may be given its rows in
// parts; the columns then widen as needed.
type Columns struct {
	Indent string
	// Right marks the columns that are aligned on the right.
	Right  []bool
	widths []int
}

// Fit widens the columns for rows that will be printed.
func (c *Columns) Fit(rows ...[]string) {
	for _, row := range rows {
		for i, cell := range row {
			if i == len(c.widths) {
				c.widths = append(c.widths, 0)
			}
			c.widths[i] = max(c.widths[i], runewidth.StringWidth(Safe(cell)))
		}
	}
}

// Rule returns a row of lines as wide as the columns.
func (c *Columns) Rule() []string {
	rule := make([]string, len(c.widths))
	for i, width := range c.widths {
		rule[i] = strings.Repeat("-", width)
	}
	return rule
}

// Print writes the rows.
func (c *Columns) Print(out io.Writer, rows ...[]string) error {
	c.Fit(rows...)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			if i < len(c.Right) && c.Right[i] {
				cells[i] = runewidth.FillLeft(Safe(cell), c.widths[i])
			} else {
				cells[i] = runewidth.FillRight(Safe(cell), c.widths[i])
			}
		}
		if _, err := fmt.Fprintln(out, strings.TrimRight(c.Indent+strings.Join(cells, "  "), " ")); err != nil {
			return err
		}
	}
	return nil
}
