package etl

import (
	"context"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"healthctl/internal/calendar"
	"healthctl/internal/engine"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// zone converts between instants and one place's clock.
type zone struct {
	location *time.Location
	// offset, in minutes, holds in [from, until): the stretch last asked about.
	offset      int32
	from, until calendar.Micros
}

func (z *zone) offsetAt(instant calendar.Micros) int32 {
	if instant < z.from || instant >= z.until {
		t := instant.Time().In(z.location)
		_, seconds := t.Zone()
		from, until := t.ZoneBounds()
		z.offset, z.from, z.until = int32(seconds/60), calendar.At(from), calendar.At(until)
		if until.IsZero() {
			z.until = math.MaxInt64
		}
	}
	return z.offset
}

// moment is an instant with its local clock.
type moment struct {
	instant calendar.Micros
	offset  int32 // minutes
	// skipped says that a clock change jumped over this local time.
	skipped bool
}

func (m moment) clock() calendar.Micros { return m.instant + calendar.Micros(m.offset)*calendar.Minute }

func onClock(clock calendar.Micros, offset int32) moment {
	return moment{instant: clock - calendar.Micros(offset)*calendar.Minute, offset: offset}
}

// place finds the moment at which the zone's clock showed a time. Of a time
// shown twice it takes the first, unless that lies before notBefore.
func (z *zone) place(clock, notBefore calendar.Micros) moment {
	const widest = 26 * calendar.Hour
	before, after := z.offsetAt(clock-widest), z.offsetAt(clock+widest)
	early, late := onClock(clock, before), onClock(clock, after)
	if before == after {
		return early
	}
	earlyShown, lateShown := z.offsetAt(early.instant) == before, z.offsetAt(late.instant) == after
	if lateShown && (!earlyShown || early.instant < notBefore) {
		return late
	}
	early.skipped = !earlyShown
	return early
}

// zones knows each user's zone, and asks the warehouse only when a row needs one.
type zones struct {
	w *warehouse.Warehouse
	// chosen is the zone of users without one; nil if there is none.
	chosen, utc *zone
	byName      map[string]*zone
	byUser      map[string]*zone
	// lookups counts the times that a few users were asked for; complete says that all were.
	lookups  int
	complete bool
	// head is the commit that refresh last saw.
	head warehouse.Commit
}

func newZones(w *warehouse.Warehouse, chosen *time.Location) *zones {
	z := &zones{w: w, utc: &zone{location: time.UTC}, byName: map[string]*zone{}, byUser: map[string]*zone{}}
	if chosen != nil {
		z.chosen = &zone{location: chosen}
	}
	return z
}

// forget drops what is known, after the users have changed.
func (z *zones) forget() { z.byUser, z.lookups, z.complete = map[string]*zone{}, 0, false }

// refresh brings what is known up to date, for a process that loads all day.
func (z *zones) refresh(ctx context.Context) (err error) {
	s, err := z.w.Snapshot(ctx, tables.Users)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	since, changed := z.head, s.Changed(tables.Users, warehouse.Region{}, z.head)
	if z.head = s.Position.Commit; len(changed) == 0 {
		return nil
	}
	const few = 10_000
	e, err := z.w.Engine()
	var ids []string
	if err == nil && z.complete {
		ids, err = engine.Column[string](ctx, e, fmt.Sprintf("SELECT ssoid FROM (%s) LIMIT %d", s.Changes(tables.Users, warehouse.Region{}, since), few))
	}
	if err == nil && len(ids) > 0 && len(ids) < few {
		err = z.fetch(ctx, ids)
		if z.complete = true; err == nil {
			return nil
		}
	}
	z.forget()
	return err
}

var zoneWord = regexp.MustCompile(`[a-z]+`)

// named returns an IANA zone, whatever the letter case of its name.
func (z *zones) named(name string) (*zone, error) {
	if known := z.byName[name]; known != nil {
		return known, nil
	}
	location, err := calendar.LoadZone(name)
	titled := zoneWord.ReplaceAllStringFunc(strings.ToLower(name), func(word string) string { return strings.ToUpper(word[:1]) + word[1:] })
	for _, spelling := range []string{titled, strings.ToUpper(name)} {
		if other, failed := calendar.LoadZone(spelling); err != nil && failed == nil {
			location, err = other, nil
		}
	}
	if err != nil {
		return nil, err
	}
	known := &zone{location: location}
	z.byName[strings.Clone(name)] = known
	return known, nil
}

// of returns a user's zone, or nil. neighbours lists users who will be asked about next.
func (z *zones) of(ctx context.Context, id string, neighbours func() []string) (*zone, error) {
	own, known := z.byUser[id]
	if !known && !z.complete {
		// A small upload must not pay for reading three million users.
		const fewLookups = 3
		var ids []string
		if z.lookups++; z.lookups <= fewLookups {
			ids = neighbours()
		}
		if err := z.fetch(ctx, ids); err != nil {
			return nil, fmt.Errorf("read the users' zones: %w", err)
		}
		own = z.byUser[id]
	}
	if own == nil {
		return z.chosen, nil
	}
	return own, nil
}

// fetch reads the zones of the given users, or of all if none are given.
func (z *zones) fetch(ctx context.Context, ids []string) (err error) {
	s, err := z.w.Snapshot(ctx, tables.Users)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	if len(s.Files(tables.Users, warehouse.Region{})) == 0 {
		z.complete = true
		return nil
	}
	e, err := z.w.Engine()
	if err != nil {
		return err
	}
	region, wanted := warehouse.Region{}, "true"
	if z.complete = ids == nil; !z.complete {
		region.From, wanted = slices.Min(ids), "ssoid <= "+engine.Text(slices.Max(ids))+" AND ssoid IN (SELECT unnest(["+engine.List(ids, engine.Text)+"]))"
	}
	for _, id := range ids {
		z.byUser[strings.Clone(id)] = nil
	}
	// One text for each zone is far quicker to fetch than a row for each user. No id holds a line break.
	var name, users string
	return e.Each(ctx, fmt.Sprintf("SELECT timezone, string_agg(ssoid, chr(10)) FROM (%s) WHERE timezone IS NOT NULL AND %s GROUP BY timezone",
		s.Rows(tables.Users, region), wanted), []any{&name, &users}, func() error {
		own, err := z.named(name)
		for id := range strings.SplitSeq(users, "\n") {
			z.byUser[id] = own
		}
		return err
	})
}
