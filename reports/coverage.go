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

var coverageLabel = store.Label{Group: "weekly", Name: "coverage"}

// ReadCoverage returns a store's.
func ReadCoverage(ctx context.Context, s store.Records) (Coverage, error) {
	return store.Setting[Coverage](ctx, s, coverageLabel)
}

// Covers reports whether a run began after a week had ended in a zone.
func (c Coverage) Covers(week calendar.Week, zone *time.Location) bool {
	return max(c.All, c.Weeks[week]) >= week.Add(1).Monday().Start().InstantIn(zone)
}

// noteCoverage records a run that has ended well. One that had nothing to do is
// recorded only if it is the first since someone's Sunday ended, in a week that has reports.
func (w *Weekly) noteCoverage(ctx context.Context, began time.Time, only *calendar.Week, worked bool) error {
	known, err := ReadCoverage(ctx, w.Store)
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
}

func (s Shortfall) String() string {
	return fmt.Sprintf("%s %s has %s, %d%% of the %s a week before", s.Day.Start().Time().Weekday(), s.Day,
		layout.Count(s.Users, "user"), 100*s.Users/s.Before, layout.Number(s.Before))
}

// Shortfalls returns the days of a week that look as if a load had failed.
func Shortfalls(ctx context.Context, w *warehouse.Warehouse, week calendar.Week) (short []Shortfall, err error) {
	const fewest, percent = 1000, 70
	s, err := w.Snapshot(ctx, tables.UserDay)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	region := warehouse.Region{}.During(warehouse.SpanOf(warehouse.Days{First: week.Add(-1).Monday(), Last: week.Sunday()}))
	if warehouse.CountRows(s.Files(tables.UserDay, region)) < fewest {
		return nil, nil
	}
	e, err := w.Engine()
	if err != nil {
		return nil, err
	}
	users := map[calendar.Day]int64{}
	var day calendar.Day
	var n int64
	err = e.Each(ctx, fmt.Sprintf("SELECT day - %s, count(*) FROM (%s) GROUP BY day", engine.Date(0), s.Rows(tables.UserDay, region)), []any{&day, &n}, func() error {
		users[day] = n
		return nil
	})
	for day := week.Monday(); day <= week.Sunday(); day++ {
		if before := users[day-7]; before >= fewest && 100*users[day] < percent*before {
			short = append(short, Shortfall{day, users[day], before})
		}
	}
	return short, err
}
