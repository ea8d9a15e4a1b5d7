package etl

import (
	"slices"

	"healthctl/warehouse/tables"
)

// optOutCell returns the cell that counts for opt_out in a record which has that column under several
// spellings. Refusing the file would hold its opt-outs back, so an opt-out in any of them wins.
func (c *checker) optOutCell(f *field, r *record) *cell {
	chosen := f.in(r)
	for _, position := range c.moreOptOuts {
		if position < len(r.cells) && c.optOutRank(&r.cells[position]) > c.optOutRank(chosen) {
			chosen = &r.cells[position]
		}
	}
	return chosen
}

// optOutRank orders no value, a null, a plain no, and an opt-out.
func (c *checker) optOutRank(in *cell) int {
	switch {
	case in.kind == emptyCell || c.sheet.separator != 0 && slices.Contains(noValue, in.text):
		return 0
	case in.kind == nullCell:
		return 1
	case !tables.IsOptedOut(in.String()):
		return 2
	}
	return 3
}
