package staging

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"healthctl/internal/calendar"
	"healthctl/internal/engine"
	"healthctl/internal/intern"
	"healthctl/sql"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

const (
	// maxPartialLookups is how often Zones asks for some users before it reads all of them.
	// A small upload must not pay for reading three million users.
	maxPartialLookups = 3
	// maxRefreshedUsers is the number of changed users from which Refresh empties the cache instead.
	maxRefreshedUsers = 10_000
)

// Zones is a cache of the users' time zones. It asks the warehouse only when a row needs a zone.
type Zones struct {
	warehouse *warehouse.Warehouse
	// fallback is the zone of users who have none. It is nil if none was chosen.
	fallback *Zone
	byName   map[string]*Zone
	// byUser tags each user with the number of their zone, which is its position in used. The first is the fallback.
	byUser  intern.Table
	used    []*Zone
	lookups int
	// complete says that byUser holds every user who has a zone.
	complete bool
	// refreshed is the commit that Refresh saw last.
	refreshed warehouse.Commit
}

// NewZones returns an empty cache. fallback, which may be nil, is the zone of users who have none.
func NewZones(w *warehouse.Warehouse, fallback *time.Location) *Zones {
	z := &Zones{warehouse: w, byName: map[string]*Zone{}}
	if fallback != nil {
		z.fallback = &Zone{location: fallback}
	}
	z.used = []*Zone{z.fallback}
	return z
}

// FallbackName returns the name of the zone of users who have none. That is UTC if none was chosen.
func (z *Zones) FallbackName() string {
	if z.fallback == nil {
		return time.UTC.String()
	}
	return z.fallback.Name()
}

// Clear empties the cache, after the users have changed.
func (z *Zones) Clear() {
	z.byUser = intern.Table{}
	z.lookups = 0
	z.complete = false
}

// Refresh brings the cache up to date with what any process has committed.
func (z *Zones) Refresh(ctx context.Context) (err error) {
	s, err := z.warehouse.Snapshot(ctx, tables.Users)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	since := z.refreshed
	z.refreshed = s.Position.Commit
	if len(s.Changed(tables.Users, warehouse.Region{}, since)) == 0 {
		return nil
	}
	updated, err := z.updateChanged(ctx, s, since)
	if !updated {
		z.Clear()
	}
	return err
}

// updateChanged reads the zones of the users who changed after a commit, if the cache is complete and they are few.
func (z *Zones) updateChanged(ctx context.Context, s *warehouse.Snapshot, since warehouse.Commit) (bool, error) {
	e, err := z.warehouse.Engine()
	if err != nil || !z.complete {
		return false, err
	}
	changes := s.Changes(tables.Users, warehouse.Region{}, since)
	query := fmt.Sprintf("SELECT ssoid FROM (%s) LIMIT %d", changes, maxRefreshedUsers)
	ids, err := engine.Column[string](ctx, e, query)
	if err != nil || len(ids) == 0 || len(ids) >= maxRefreshedUsers {
		return false, err
	}
	err = z.fetch(ctx, ids)
	z.complete = true
	return err == nil, err
}

var zoneWord = regexp.MustCompile(`[a-z]+`)

// Named returns an IANA zone, whatever the letter case of its name.
func (z *Zones) Named(name string) (*Zone, error) {
	if known := z.byName[name]; known != nil {
		return known, nil
	}
	location, err := loadZone(name)
	if err != nil {
		return nil, err
	}
	zone := &Zone{location: location}
	z.byName[strings.Clone(name)] = zone
	return zone, nil
}

func loadZone(name string) (*time.Location, error) {
	location, err := calendar.LoadZone(name)
	if err == nil {
		return location, nil
	}
	capitalized := zoneWord.ReplaceAllStringFunc(strings.ToLower(name), func(word string) string {
		return strings.ToUpper(word[:1]) + word[1:]
	})
	for _, variant := range []string{capitalized, strings.ToUpper(name)} {
		if location, err := calendar.LoadZone(variant); err == nil {
			return location, nil
		}
	}
	return nil, err
}

// OfUser returns a user's zone, or else the fallback, or else nil.
func (z *Zones) OfUser(ctx context.Context, id string) (*Zone, error) {
	number, err := z.NumberOfUser(ctx, id, func() []string { return []string{id} })
	if err != nil {
		return nil, err
	}
	return z.Numbered(number), nil
}

// Numbered returns the zone with a number from NumberOfUser. It is nil for a user without one, if there is no fallback.
func (z *Zones) Numbered(number uint32) *Zone { return z.used[number] }

// NumberOfUser returns the number of a user's zone, or else that of the fallback. A number never changes its zone.
// upcoming lists the users who will be asked for next, so that one query serves them all.
func (z *Zones) NumberOfUser(ctx context.Context, id string, upcoming func() []string) (uint32, error) {
	user := z.byUser.Find(id)
	if user == nil && !z.complete {
		var ids []string
		z.lookups++
		if z.lookups <= maxPartialLookups {
			ids = upcoming()
		}
		if err := z.fetch(ctx, ids); err != nil {
			return 0, fmt.Errorf("read the users' zones: %w", err)
		}
		user = z.byUser.Find(id)
	}
	if user == nil {
		return 0, nil
	}
	return user.Tag(), nil
}

// fetch reads the zones of the given users, or of all users if ids is nil.
func (z *Zones) fetch(ctx context.Context, ids []string) (err error) {
	s, err := z.warehouse.Snapshot(ctx, tables.Users)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	if len(s.Files(tables.Users, warehouse.Region{})) == 0 {
		z.complete = true
		return nil
	}
	e, err := z.warehouse.Engine()
	if err != nil {
		return err
	}
	z.complete = ids == nil
	for _, id := range ids {
		z.byUser.Add(id).SetTag(0)
	}
	inputs := []sql.Step{{Name: "users", Query: selectUsers(s, ids), Reread: true}}
	var name, users string
	return e.Each(ctx, sql.With(inputs, sql.Text("load/users_by_zone")), []any{&name, &users}, func() error {
		zone, err := z.Named(name)
		if err != nil {
			return err
		}
		number := slices.Index(z.used, zone)
		if number < 0 {
			number = len(z.used)
			z.used = append(z.used, zone)
		}
		for id := range strings.SplitSeq(users, "\n") {
			z.byUser.Add(id).SetTag(uint32(number))
		}
		return nil
	})
}

// selectUsers returns a query for the given users, or for all users if ids is nil.
func selectUsers(s *warehouse.Snapshot, ids []string) string {
	if ids == nil {
		return s.Rows(tables.Users, warehouse.Region{})
	}
	rows := s.Rows(tables.Users, warehouse.Region{From: slices.Min(ids)})
	return fmt.Sprintf("SELECT * FROM (%s) WHERE ssoid <= %s AND ssoid IN (SELECT unnest([%s]))",
		rows, engine.Text(slices.Max(ids)), engine.List(ids, engine.Text))
}
