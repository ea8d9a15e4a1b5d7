// Package calendar has the time types of the domain: moments, days and ISO
// weeks. It imports nothing else from this module.
package calendar

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"time"
	_ "time/tzdata" // reports must not depend on the machine's zone files

	"healthctl/internal/layout"
)

// Micros counts microseconds since 1970, on the UTC clock or on a local one.
type Micros int64

// Lengths of time, in Micros.
const (
	Second  Micros = 1_000_000
	Minute         = 60 * Second
	Hour           = 60 * Minute
	FullDay        = 24 * Hour
)

// At returns the instant t.
func At(t time.Time) Micros { return Micros(t.UnixMicro()) }

// Time returns m as a time in UTC.
func (m Micros) Time() time.Time { return time.UnixMicro(int64(m)).UTC() }

// Day returns the date that m's clock shows.
func (m Micros) Day() Day {
	if m < 0 {
		m -= FullDay - 1
	}
	return Day(m / FullDay)
}

// Day is a date, counted from 1 January 1970.
type Day int32

// DayOf returns the date of t in t's own zone.
func DayOf(t time.Time) Day {
	y, m, d := t.Date()
	return At(time.Date(y, m, d, 0, 0, 0, 0, time.UTC)).Day()
}

// Start returns the midnight that begins d.
func (d Day) Start() Micros { return Micros(d) * FullDay }

// End returns the last moment of d.
func (d Day) End() Micros { return (d + 1).Start() - 1 }

// Week returns the week that holds d.
func (d Day) Week() Week {
	const firstMonday = 4
	return Week(d - ((d-firstMonday)%7+7)%7)
}

func (d Day) String() string { return d.Start().Time().Format(time.DateOnly) }

// MarshalText writes d as YYYY-MM-DD.
func (d Day) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText reads YYYY-MM-DD.
func (d *Day) UnmarshalText(text []byte) error {
	t, err := time.Parse(time.DateOnly, string(text))
	if err != nil {
		return fmt.Errorf("%q is not a date; write it as 2026-12-21", text)
	}
	*d = DayOf(t)
	return nil
}

// Week is an ISO week, held as its Monday.
type Week Day

var weekCode = regexp.MustCompile(`^(\d{4})-?[Ww](\d{1,2})$`)

// ParseWeek reads a week code such as 2026-W53.
func ParseWeek(code string) (Week, error) {
	parts := weekCode.FindStringSubmatch(code)
	if parts == nil {
		return 0, fmt.Errorf("%q is not a week; write it as 2026-W09", code)
	}
	year, _ := strconv.Atoi(parts[1])
	number, _ := strconv.Atoi(parts[2])
	// 4 January is always in a year's first week, and 28 December in its last.
	_, last := time.Date(year, time.December, 28, 0, 0, 0, 0, time.UTC).ISOWeek()
	if number < 1 || number > last {
		return 0, fmt.Errorf("there is no week %s: %d has weeks 1 to %d", code, year, last)
	}
	return DayOf(time.Date(year, time.January, 4, 0, 0, 0, 0, time.UTC)).Week().Add(number - 1), nil
}

// LastFinishedWeek returns the latest week whose Sunday has ended in now's zone.
func LastFinishedWeek(now time.Time) Week { return DayOf(now).Week().Add(-1) }

// Monday returns the week's first day.
func (w Week) Monday() Day { return Day(w) }

// Sunday returns the week's last day.
func (w Week) Sunday() Day { return Day(w) + 6 }

// Add returns the week n weeks later.
func (w Week) Add(n int) Week { return w + Week(7*n) }

func (w Week) String() string {
	year, number := w.Monday().Start().Time().ISOWeek()
	return fmt.Sprintf("%04d-W%02d", year, number)
}

// MarshalText writes the week's code.
func (w Week) MarshalText() ([]byte, error) { return []byte(w.String()), nil }

// UnmarshalText reads a week's code.
func (w *Week) UnmarshalText(text []byte) (err error) {
	*w, err = ParseWeek(string(text))
	return err
}

// ListWeeks names some weeks, which are in order.
func ListWeeks(weeks []Week) string {
	if len(weeks) > 3 {
		return fmt.Sprintf("%d weeks from %s to %s", len(weeks), weeks[0], weeks[len(weeks)-1])
	}
	return layout.List(weeks)
}

// DescribeDays names one date, or the number and the bounds of several.
func DescribeDays(days []Day) string {
	if len(days) == 1 {
		return days[0].String()
	}
	count := layout.Count(int64(len(days)), "date")
	return fmt.Sprintf("%s from %s to %s", count, slices.Min(days), slices.Max(days))
}

// Clock tells the time. Every job is given one, so that a replay can set it.
type Clock func() time.Time

// StartingAt returns a clock that shows start now, and runs on from there.
func StartingAt(start time.Time) Clock {
	began := time.Now()
	return func() time.Time { return start.Add(time.Since(began)) }
}

// A day begins first in FirstZone, and last in LastZone.
var (
	FirstZone = time.FixedZone("", 14*3600)
	LastZone  = time.FixedZone("", -12*3600)
)

// LoadZone returns the IANA zone of that name. Unlike time.LoadLocation, it
// never stands for the machine's own zone.
func LoadZone(name string) (*time.Location, error) {
	zone, err := time.LoadLocation(name)
	if err != nil || name == "" || name == "Local" || name == "localtime" {
		return nil, fmt.Errorf("%q is not a time zone; use an IANA name such as Asia/Shanghai or UTC", name)
	}
	return zone, nil
}

// IsFromWrongClock reports whether a stored time lies so far ahead that the clock which gave it was wrong.
// A replay's clock, now, may be far behind the real one, so the time must be ahead of both.
func IsFromWrongClock(stored, now time.Time) bool {
	const tolerance = 24 * time.Hour
	return stored.Sub(now) > tolerance && time.Until(stored) > tolerance
}
