package rollup

import (
	"context"
	"slices"

	"healthctl/internal/calendar"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// archivedState holds a table's emptied dates whose rows were removed on purpose.
func archivedState(table string) string { return "archived/" + table }

// Archive records that the emptied dates among some days are meant to keep their
// summaries, so that they are no longer a problem. It returns those dates.
func (r *Rollups) Archive(ctx context.Context, days warehouse.Days, dryRun bool) ([]calendar.Day, error) {
	all := []calendar.Day{}
	for _, d := range r.chosen() {
		emptied, err := tables.Emptied(ctx, r.Warehouse, d.From)
		if err != nil {
			return nil, err
		}
		emptied = slices.DeleteFunc(emptied, func(day calendar.Day) bool { return day < days.First || day > days.Last })
		all = append(all, emptied...)
		if dryRun || len(emptied) == 0 {
			continue
		}
		if err := r.Warehouse.EditStates(ctx, func(states warehouse.StateTx) error {
			var archived []calendar.Day
			if err := states.Get(archivedState(d.From), &archived); err != nil {
				return err
			}
			return states.Set(archivedState(d.From), distinctDays(append(archived, emptied...)))
		}); err != nil {
			return nil, err
		}
	}
	return distinctDays(all), nil
}

func distinctDays(days []calendar.Day) []calendar.Day {
	slices.Sort(days)
	return slices.Compact(days)
}

// withoutArchived leaves out the dates that were emptied on purpose.
func (v *view) withoutArchived(ctx context.Context, emptied []calendar.Day) ([]calendar.Day, error) {
	var archived []calendar.Day
	err := v.r.Warehouse.State(ctx, archivedState(v.From), &archived)
	return slices.DeleteFunc(emptied, func(day calendar.Day) bool { return slices.Contains(archived, day) }), err
}
