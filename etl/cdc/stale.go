package cdc

import (
	"errors"
	"slices"
	"strings"

	"healthctl/etl/cdc/audit"
	"healthctl/etl/cdc/change"
	"healthctl/internal/calendar"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// The messages of a source with read_from only name dates. The rows of those dates are read from the database.

// markStale notes the dates that a message names. A message that names none makes the whole table stale.
func (f *follower) markStale(table string, row change.Row) error {
	w, err := f.writer(table)
	if err != nil {
		return err
	}
	f.batch.Result.Rows++
	stale := f.stale[w.Name]
	if stale == nil {
		stale = map[calendar.Day]bool{}
		f.stale[w.Name] = stale
	}
	at := slices.IndexFunc(row.Shape.Columns, func(c warehouse.Column) bool {
		return strings.EqualFold(c.Name, w.Date)
	})
	dayOf := func(values []change.Value) calendar.Day {
		if at < 0 || values[at].Kind == change.Null {
			return tables.Undated
		}
		return w.DayOf(&values[at])
	}
	if row.Before != nil {
		// The old row of an update may be only a key. It then has no date, and the new row's date is used alone.
		if day := dayOf(row.Before); day != tables.Undated || row.After == nil {
			stale[day] = true
		}
	}
	if row.After != nil {
		stale[dayOf(row.After)] = true
	}
	return nil
}

// rereadStale makes the stale dates equal to the database's.
func (f *follower) rereadStale() error {
	for table, days := range f.stale {
		if f.state.Tables[table].Copy != nil {
			continue
		}
		if days[tables.Undated] {
			days = map[calendar.Day]bool{tables.Undated: true}
		}
		for day := range days {
			if err := f.reread(table, day); err != nil {
				return change.Blame(table, err)
			}
		}
	}
	clear(f.stale)
	return nil
}

// reread makes one date equal to the database's, or the whole table for tables.Undated.
func (f *follower) reread(table string, day calendar.Day) error {
	c := audit.Comparison{Repair: true, Live: true}
	if day != tables.Undated {
		c.Scope.Days = &warehouse.Days{First: day, Last: day}
	}
	result, err := f.sources.compare(f.ctx, f.db, f.table(table), c)
	for _, reject := range result.Rejects {
		err = errors.Join(err, f.Reject(change.Origin{Place: table}, errors.New(reject.Reason)))
	}
	return err
}
