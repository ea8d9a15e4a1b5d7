package etl

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"healthctl/internal/calendar"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// recentIDs holds a hash of the user and the id of each stored event near the present.
// It spares a process that commits many times a second a scan of two weeks' events each time.
type recentIDs struct {
	days map[calendar.Day]*hashSet
	// at is the commit up to which the days are whole.
	at warehouse.Commit
}

// hashSet takes little more than eight bytes for each member.
type hashSet struct {
	sorted []uint64
	added  map[uint64]bool
}

func (s *hashSet) has(hash uint64) bool {
	_, found := slices.BinarySearch(s.sorted, hash)
	return found || s.added[hash]
}

func (s *hashSet) add(hash uint64) {
	if s.added[hash] = true; len(s.added) > 1<<16+len(s.sorted)/8 {
		s.sorted = slices.Concat(s.sorted, slices.Collect(maps.Keys(s.added)))
		slices.Sort(s.sorted)
		s.added = map[uint64]bool{}
	}
}

func eachID(ctx context.Context, w *warehouse.Warehouse, rows string, visit func(hash uint64, day calendar.Day)) error {
	e, err := w.Engine()
	if err != nil {
		return err
	}
	var hash uint64
	var at calendar.Micros
	return e.Each(ctx, fmt.Sprintf("SELECT hash(ssoid, id), epoch_us(ts) FROM (%s) WHERE id <> ''", rows), []any{&hash, &at}, func() error {
		visit(hash, at.Day())
		return nil
	})
}

// covers brings the hashes of some days up to a snapshot. It declines, as a nil
// recentIDs does, the first call, which may be the only one, and days that are old or too full.
func (r *recentIDs) covers(ctx context.Context, w *warehouse.Warehouse, s *warehouse.Snapshot, days warehouse.Days) (bool, error) {
	if r == nil {
		return false, nil
	}
	t, now, first := tables.Events, calendar.At(w.Now()), r.days == nil
	kept := warehouse.DaysOf(warehouse.Span{First: now - staleEvent - EventWindow, Last: now + calendar.FullDay + EventWindow})
	if first || 8*warehouse.CountRows(s.Files(t, warehouse.Region{}.During(warehouse.SpanOf(kept)))) > w.Budget().EventIDs() {
		r.days = map[calendar.Day]*hashSet{}
		return false, nil
	}
	if kept.Hull(days) != kept {
		return false, nil
	}
	maps.DeleteFunc(r.days, func(day calendar.Day, _ *hashSet) bool { return day < kept.First })
	if err := r.follow(ctx, w, s); err != nil {
		return false, err
	}
	for day := days.First; day <= days.Last; day++ {
		if r.days[day] != nil {
			continue
		}
		set := &hashSet{added: map[uint64]bool{}}
		if err := eachID(ctx, w, s.Versions(t, warehouse.Region{}.During(warehouse.SpanOfDay(day))), func(hash uint64, _ calendar.Day) {
			set.sorted = append(set.sorted, hash)
		}); err != nil {
			return false, err
		}
		slices.Sort(set.sorted)
		r.days[day] = set
	}
	return true, nil
}

// follow adds what any process has committed since the last call.
func (r *recentIDs) follow(ctx context.Context, w *warehouse.Warehouse, s *warehouse.Snapshot) error {
	changed := s.Changed(tables.Events, warehouse.Region{}, r.at)
	if len(changed) > 0 && len(r.days) > 0 {
		if err := eachID(ctx, w, s.Changes(tables.Events, warehouse.Region{}, r.at), func(hash uint64, day calendar.Day) {
			if set := r.days[day]; set != nil {
				set.add(hash)
			}
		}); err != nil {
			return err
		}
	}
	for _, f := range changed {
		r.at = max(r.at, f.Commits.Last)
	}
	return nil
}

// mayRepeat reports whether some rows may share an id with each other, or with an event of the covered days.
func (r *recentIDs) mayRepeat(ctx context.Context, w *warehouse.Warehouse, rows string) (may bool, err error) {
	own := map[uint64]bool{}
	err = eachID(ctx, w, rows, func(hash uint64, _ calendar.Day) {
		may, own[hash] = may || own[hash], true
		for _, set := range r.days {
			may = may || set.has(hash)
		}
	})
	return may, err
}
