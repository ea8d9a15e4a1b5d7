package warehouse

import (
	"context"

	"healthctl/internal/calendar"
)

// graceDays is how far past a table's newest row the clock is believed.
const graceDays = 7

// FirstRetained returns the first day of t that a retention of some days keeps.
// Loads and the removal of old rows both go by it.
//
// A clock may be wrong, and removed rows do not come back. So retention counts
// back from the earlier of today and a week after the table's newest row, and
// it always keeps the day of that row.
func (s *Snapshot) FirstRetained(t *Table, days int) calendar.Day {
	today := calendar.At(s.w.Now()).Day()
	if len(s.Files(t, Region{})) == 0 {
		return today - calendar.Day(days)
	}
	newest := s.newest(t)
	from := min(today, newest.Day()+graceDays)
	newestLocalDay := (newest + s.Offsets(t).First).Day()
	return min(from-calendar.Day(days), newestLocalDay)
}

// FirstRetained is Snapshot.FirstRetained, for the present state of t.
func (w *Warehouse) FirstRetained(ctx context.Context, t *Table, days int) (calendar.Day, error) {
	s, err := w.Snapshot(ctx, t)
	if err != nil {
		return 0, err
	}
	return s.FirstRetained(t, days), s.Close()
}

// newest returns the time of t's latest row that was not dated after its own load.
func (s *Snapshot) newest(t *Table) calendar.Micros {
	if newest := s.Metadata(t).Newest; newest != nil {
		return *newest
	}
	// Format 1 has no record of it. No row was loaded later than its file was written.
	var newest calendar.Micros
	for _, f := range s.Files(t, Region{}) {
		written := calendar.Micros(f.Written / 1000)
		newest = max(newest, min(f.Time.Last, written))
	}
	return newest
}

// newest returns the time of the chunk's latest row that is not after now; nil if it has none.
func (c *chunk) newest(now calendar.Micros) *calendar.Micros {
	column := c.table.Index(c.table.Time)
	if column < 0 {
		return nil
	}
	unit := calendar.Micros(1)
	if c.columns[column].Type == Date {
		unit = calendar.FullDay
	}
	newest, limit := Null, Value(now/unit)
	for row, v := range c.cells[column] {
		if v > newest && v <= limit && c.effects[row] != deletes {
			newest = v
		}
	}
	if !newest.Present() {
		return nil
	}
	return new(calendar.Micros(newest) * unit)
}
