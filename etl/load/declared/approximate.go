package declared

import (
	"errors"
	"math/big"
	"slices"
	"strings"

	"healthctl/etl/cdc/change"
	"healthctl/etl/format"
	"healthctl/etl/load/staging"
	"healthctl/warehouse"
)

// A database's column may hold what no type of the warehouse does: a third to any number of digits, NaN, or an infinite
// date. Dropping the row for that would change every sum, even if nothing uses the column. So the row is kept.

// nonFinite lists, in lower case, the ways in which sources write what is no number and no date.
var nonFinite = []string{"nan", "infinity", "-infinity", "+infinity"}

// approximate returns what to store for a source's value that its column cannot hold. fault says why it cannot.
// It returns fault if the value is simply wrong, or is part of the key.
func (w *Writer) approximate(i int, c *format.Cell, fault error) (warehouse.Value, error) {
	s := &w.storage[i]
	if errors.Is(fault, errColumnChanged) || staging.FatalCause(fault) != nil || s.keyed || s.guessed {
		return 0, fault
	}
	text := c.String()
	// The settings may give a column a type that its values were never meant to have.
	hasOwnType := indexOf(w.typed, w.Columns[i].Name) < 0
	if s.exact && s.scale > 0 && (w.Described || hasOwnType) && isPlainNumber(text) {
		if _, fraction := significantDigits(text); len(fraction) > s.scale {
			number, _ := new(big.Rat).SetString(text)
			rounded := change.Text(number.FloatString(s.scale))
			return w.convert(i, &rounded, 0)
		}
	}
	if w.Described && hasOwnType || slices.Contains(nonFinite, strings.ToLower(text)) {
		w.nulledInRow++
		return warehouse.Null, nil
	}
	return 0, fault
}

// TakeNulled returns how many values were stored as NULL since its last call, because their columns cannot hold them.
func (w *Writer) TakeNulled() int64 {
	nulled := w.nulled
	w.nulled = 0
	return nulled
}
