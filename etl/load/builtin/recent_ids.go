package builtin

import (
	"context"
	"maps"
	"slices"

	"healthctl/internal/calendar"
	"healthctl/internal/engine"
	"healthctl/sql"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// RecentIDs holds a hash of the user and the id of each stored event near the present. Without it, a process
// that commits many times a second would scan two weeks of events each time. The zero value is ready to use.
type RecentIDs struct {
	days map[calendar.Day]*hashSet
	// upTo is the commit up to which the days are complete.
	upTo warehouse.Commit
	// addedFiles names the files of the last load, whose hashes were added before its commit.
	addedFiles []string
}

// cover brings the hashes of some days up to a snapshot, and reports whether it did. It declines days that
// are too old or too full. It also declines its first call, because that may be the only one.
func (r *RecentIDs) cover(
	ctx context.Context, w *warehouse.Warehouse, s *warehouse.Snapshot, days warehouse.Days,
) (bool, error) {
	now := calendar.At(w.Now())
	kept := warehouse.DaysOf(widen(warehouse.Span{First: now - maxLiveAge, Last: now + calendar.FullDay}, EventWindow))
	if r.days == nil || !fitsInMemory(w, s, kept) {
		r.days = map[calendar.Day]*hashSet{}
		return false, nil
	}
	if kept.Hull(days) != kept {
		return false, nil
	}
	e, err := w.Engine()
	if err != nil {
		return false, err
	}
	maps.DeleteFunc(r.days, func(day calendar.Day, _ *hashSet) bool { return day < kept.First })
	if err := r.catchUp(ctx, e, s); err != nil {
		return false, err
	}
	for day := days.First; day <= days.Last; day++ {
		if r.days[day] != nil {
			continue
		}
		set, err := readDay(ctx, e, s, day)
		if err != nil {
			return false, err
		}
		r.days[day] = set
	}
	return true, nil
}

func fitsInMemory(w *warehouse.Warehouse, s *warehouse.Snapshot, days warehouse.Days) bool {
	const hashBytes = 8
	events := warehouse.CountRows(s.Files(tables.Events, warehouse.Region{}.During(warehouse.SpanOf(days))))
	return hashBytes*events <= w.Budget().EventIDs()
}

func readDay(ctx context.Context, e *engine.Engine, s *warehouse.Snapshot, day calendar.Day) (*hashSet, error) {
	set := &hashSet{added: map[uint64]bool{}}
	events := s.Versions(tables.Events, warehouse.Region{}.During(warehouse.SpanOfDay(day)))
	err := eachIDHash(ctx, e, events, func(hash uint64, _ calendar.Day) { set.sorted = append(set.sorted, hash) })
	slices.Sort(set.sorted)
	return set, err
}

// catchUp adds the events that any process has committed since the last call.
func (r *RecentIDs) catchUp(ctx context.Context, e *engine.Engine, s *warehouse.Snapshot) error {
	changed := s.Changed(tables.Events, warehouse.Region{}, r.upTo)
	isUnread := func(f warehouse.File) bool { return !slices.Contains(r.addedFiles, f.Name) }
	if slices.ContainsFunc(changed, isUnread) && len(r.days) > 0 {
		events := s.Changes(tables.Events, warehouse.Region{}, r.upTo)
		if err := eachIDHash(ctx, e, events, r.add); err != nil {
			return err
		}
	}
	for _, f := range changed {
		r.upTo = max(r.upTo, f.Commits.Last)
	}
	return nil
}

func (r *RecentIDs) add(hash uint64, day calendar.Day) {
	if set := r.days[day]; set != nil {
		set.add(hash)
	}
}

// testAndAdd adds the events of a load's files, whose days must be covered. It reports whether
// they may share an id with each other, or with an earlier event. If the load never commits, its hashes stay.
// That is safe: a false match only makes a later load scan the stored events.
func (r *RecentIDs) testAndAdd(
	ctx context.Context, e *engine.Engine, events string, files []warehouse.File,
) (mayRepeat bool, err error) {
	err = eachIDHash(ctx, e, events, func(hash uint64, day calendar.Day) {
		for _, set := range r.days {
			mayRepeat = mayRepeat || set.has(hash)
		}
		r.add(hash, day)
	})
	if err != nil {
		return false, err
	}
	r.addedFiles = nil
	for _, f := range files {
		r.addedFiles = append(r.addedFiles, f.Name)
	}
	return mayRepeat, nil
}

// eachIDHash visits those results of a query for events that have an id.
func eachIDHash(ctx context.Context, e *engine.Engine, events string, visit func(uint64, calendar.Day)) error {
	query := sql.With([]sql.Step{{Name: "events", Query: events, Reread: true}}, sql.Text("load/event_id_hashes"))
	var hash uint64
	var at calendar.Micros
	return e.Each(ctx, query, []any{&hash, &at}, func() error {
		visit(hash, at.Day())
		return nil
	})
}

// hashSet is a set that takes little more than eight bytes for each member.
type hashSet struct {
	sorted []uint64
	// added holds the latest members, until there are enough of them to sort the slice again.
	added map[uint64]bool
}

func (s *hashSet) has(hash uint64) bool {
	_, found := slices.BinarySearch(s.sorted, hash)
	return found || s.added[hash]
}

func (s *hashSet) add(hash uint64) {
	s.added[hash] = true
	if len(s.added) > 1<<16+len(s.sorted)/8 {
		s.sorted = slices.Concat(s.sorted, slices.Collect(maps.Keys(s.added)))
		slices.Sort(s.sorted)
		s.added = map[uint64]bool{}
	}
}
