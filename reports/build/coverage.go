package reports

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"healthctl/internal/calendar"
	"healthctl/internal/engine"
	"healthctl/internal/layout"
	"healthctl/internal/store"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// Coverage says when the runs began that last brought a store up to date.
type Coverage struct {
	// All is of a run for every week, and Weeks of those for one alone.
	All   calendar.Micros                   `json:"all"`
	Weeks map[calendar.Week]calendar.Micros `json:"weeks,omitempty"`
}

var coverageLabel = store.RecordKey{Group: "weekly", Name: "coverage"}

// ReadCoverage returns a store's. It leaves out the runs whose clock was ahead, since they covered nothing yet.
func ReadCoverage(ctx context.Context, s store.Records, now time.Time) (Coverage, error) {
	c, err := store.Setting[Coverage](ctx, s, coverageLabel)
	if calendar.IsFromWrongClock(c.All.Time(), now) {
		c.All = 0
	}
	maps.DeleteFunc(c.Weeks, func(_ calendar.Week, began calendar.Micros) bool {
		return calendar.IsFromWrongClock(began.Time(), now)
	})
	return c, err
}

// Covers reports whether a run began after a week had ended in a zone.
func (c Coverage) Covers(week calendar.Week, zone *time.Location) bool {
	return max(c.All, c.Weeks[week]) >= week.Add(1).Monday().Start().InstantIn(zone)
}

// noteCoverage records a run that has ended well. One that had nothing to do is
// recorded only if it is the first since someone's Sunday ended, in a week that has reports.
func (w *Weekly) noteCoverage(ctx context.Context, began time.Time, only *calendar.Week, worked bool) error {
	known, err := ReadCoverage(ctx, w.Store, began)
	if err != nil {
		return err
	}
	after := Coverage{All: known.All, Weeks: map[calendar.Week]calendar.Micros{}}
	if only == nil {
		after.All = calendar.At(began)
	} else {
		maps.Copy(after.Weeks, known.Weeks)
		after.Weeks[*only] = calendar.At(began)
	}
	if !worked {
		if more, err := w.coversMore(ctx, after, known); err != nil || !more {
			return err
		}
	}
	return store.SetSetting(ctx, w.Store, coverageLabel, after)
}

func (w *Weekly) coversMore(ctx context.Context, after, before Coverage) (bool, error) {
	weeks, err := w.Store.Weeks(ctx, store.FullWeeks, "")
	if weeks = slices.DeleteFunc(weeks, func(week calendar.Week) bool { return before.Covers(week, calendar.LastZone) }); err != nil || len(weeks) == 0 {
		return false, err
	}
	zones, err := Zones(ctx, w.Warehouse)
	return slices.ContainsFunc(append(slices.Collect(maps.Values(zones)), w.Zone), func(zone *time.Location) bool {
		return slices.ContainsFunc(weeks, func(week calendar.Week) bool { return after.Covers(week, zone) && !before.Covers(week, zone) })
	}), err
}

// Shortfall is a day with far fewer users than the same weekday had a week before.
type Shortfall struct {
	Day    calendar.Day `json:"day"`
	Users  int64        `json:"users"`
	Before int64        `json:"before"`
	// Table names the one raw table that is short; empty if the day has too few users altogether.
	Table string `json:"table,omitempty"`
}

func (s Shortfall) String() string {
	users := layout.Count(s.Users, "user")
	if s.Table != "" {
		users += " in " + s.Table
	}
	return fmt.Sprintf("%s %s has %s, %d%% of the %s a week before",
		s.Day.Start().Time().Weekday(), s.Day, users, 100*s.Users/s.Before, layout.Number(s.Before))
}

// feeds lists the tables of days whose users are counted. Each feed can stop while the others go on.
var feeds = []struct {
	name string
	days *warehouse.Table
}{
	{"", tables.UserDay},
	{"steps", tables.StepDay},
	{"sleep", tables.SleepDay},
	{"daily", tables.TotalDay},
}

// A day is short if it has under shortPercent of the users of a week before, and those were at least fewestUsers.
const (
	fewestUsers  = 1000
	shortPercent = 70
)

// Shortfalls returns, in order and once each, the days of a week that look as if a load had failed.
func Shortfalls(ctx context.Context, w *warehouse.Warehouse, week calendar.Week) (short []Shortfall, err error) {
	var pinned []*warehouse.Table
	for _, feed := range feeds {
		pinned = append(pinned, feed.days)
	}
	s, err := w.Snapshot(ctx, pinned...)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	users := make([]map[calendar.Day]int64, len(feeds))
	for i, feed := range feeds {
		if users[i], err = usersByDay(ctx, w, s, feed.days, week); err != nil {
			return nil, err
		}
	}
	for day := week.Monday(); day <= week.Sunday(); day++ {
		for i, feed := range feeds {
			now, before := users[i][day], users[i][day-7]
			if before >= fewestUsers && 100*now < shortPercent*before {
				short = append(short, Shortfall{Day: day, Users: now, Before: before, Table: feed.name})
				break
			}
		}
	}
	return short, nil
}

// usersByDay counts a table's users on each day of a week and of the one before. It skips a table that is too small.
func usersByDay(ctx context.Context, w *warehouse.Warehouse, s *warehouse.Snapshot, t *warehouse.Table,
	week calendar.Week) (map[calendar.Day]int64, error) {
	region := warehouse.Region{}.During(warehouse.SpanOf(warehouse.Days{First: week.Add(-1).Monday(), Last: week.Sunday()}))
	if warehouse.CountRows(s.Files(t, region)) < fewestUsers {
		return nil, nil
	}
	e, err := w.Engine()
	if err != nil {
		return nil, err
	}
	users := map[calendar.Day]int64{}
	var day calendar.Day
	var n int64
	query := fmt.Sprintf("SELECT day - %s, count(*) FROM (%s) GROUP BY day", engine.Date(0), s.Rows(t, region))
	err = e.Each(ctx, query, []any{&day, &n}, func() error {
		users[day] = n
		return nil
	})
	return users, err
}
