package schedule

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
)

// Times is when something recurs. Next works in the zone of the time that it is given.
type Times = cron.Schedule

// allHours has the library's bit for each hour of the day.
const allHours = 1<<24 - 1

// Parse reads a cron line of five fields, or one such as @hourly or "@every 10m".
func Parse(line string) (Times, error) {
	if strings.Contains(line, "TZ=") {
		return nil, errors.New("a cron line names no zone; it is read in --timezone")
	}
	times, err := cron.ParseStandard(withSundayAsZero(line))
	if err != nil {
		return nil, fmt.Errorf("%q is not a cron line such as \"0 9 * * 1\": %w", line, err)
	}
	if times.Next(time.Date(2027, time.January, 1, 0, 0, 0, 0, time.UTC)).IsZero() {
		return nil, fmt.Errorf("the cron line %q never comes round", line)
	}
	// The library misses or repeats times when clocks change, so it only gets zones with a fixed offset.
	spec, hasFields := times.(*cron.SpecSchedule)
	switch {
	case !hasFields:
		return times, nil
	case spec.Hour&allHours == allHours:
		return everyHour{spec}, nil
	default:
		return fixedHours{spec}, nil
	}
}

// withSundayAsZero rewrites the days of the week for the library, which knows only 0 to 6.
func withSundayAsZero(line string) string {
	fields := strings.Fields(line)
	if len(fields) != 5 {
		return line
	}
	items := strings.Split(fields[4], ",")
	for i, item := range items {
		items[i] = rewriteWeekdays(item)
	}
	fields[4] = strings.Join(items, ",")
	return strings.Join(fields, " ")
}

// rewriteWeekdays lists the days of an item that has a 7, or ends on Sunday. It returns any other item as it is.
func rewriteWeekdays(item string) string {
	const sunday = 7
	days, stepText, hasStep := strings.Cut(item, "/")
	from, to, isRange := strings.Cut(days, "-")
	if !hasStep {
		stepText = "1"
	}
	if !isRange {
		to = from
	}
	first, last := weekdayNumber(from), weekdayNumber(to)
	step, err := strconv.Atoi(stepText)
	switch {
	case err != nil || step < 1 || first < 0 || last < 0:
		return item
	case first > 0 && last == 0:
		last = sunday
	case first == sunday && last < sunday:
		first = 0
	case last != sunday:
		return item
	}
	var listed []string
	for day := first; day <= last; day++ {
		if (day-first)%step == 0 {
			listed = append(listed, strconv.Itoa(day%sunday))
		}
	}
	return strings.Join(listed, ",")
}

// weekdayNumber returns 0 to 7, or -1 for what is no day of the week.
func weekdayNumber(text string) int {
	if n, err := strconv.Atoi(text); err == nil && n >= 0 && n <= 7 {
		return n
	}
	return slices.Index([]string{"sun", "mon", "tue", "wed", "thu", "fri", "sat"}, strings.ToLower(text))
}

// fixedHours fires once for each of its local times, at the instant that FirstAt gives.
type fixedHours struct{ spec *cron.SpecSchedule }

func (f fixedHours) Next(after time.Time) time.Time {
	clock := after.UTC().Add(offsetAt(after))
	for clock = f.spec.Next(clock); !clock.IsZero(); clock = f.spec.Next(clock) {
		if at := FirstAt(clock, after.Location()); at.After(after) {
			return at
		}
	}
	return time.Time{}
}

// everyHour fires whenever the local clock shows one of its times, so also in an hour that is repeated.
type everyHour struct{ spec *cron.SpecSchedule }

func (e everyHour) Next(after time.Time) time.Time {
	for period := after; ; {
		fixed := time.FixedZone("", int(offsetAt(period).Seconds()))
		next := e.spec.Next(after.In(fixed))
		end := offsetEnd(period)
		if next.IsZero() || end.IsZero() || next.Before(end) {
			return next.In(period.Location())
		}
		period = end
		after = end.Add(-time.Nanosecond)
	}
}

// FirstAt returns the first instant at which the clocks of a zone show a time, or jump past it.
// clock is that local time, written as if it were UTC.
func FirstAt(clock time.Time, zone *time.Location) time.Time {
	const maxOffset = 24 * time.Hour
	for period := clock.Add(-maxOffset).In(zone); ; {
		at := clock.Add(-offsetAt(period)).In(zone)
		if at.Before(period) {
			return period
		}
		end := offsetEnd(period)
		if end.IsZero() || at.Before(end) {
			return at
		}
		period = end
	}
}

func offsetAt(t time.Time) time.Duration {
	_, seconds := t.Zone()
	return time.Duration(seconds) * time.Second
}

// offsetEnd returns a later time before which t's offset does not change. It is zero if that never changes.
func offsetEnd(t time.Time) time.Time {
	_, end := t.ZoneBounds()
	// Where a zone's changes come from a rule, Go ends a leap year's last period one day early.
	if !end.IsZero() && !end.After(t) {
		return end.Add(24 * time.Hour)
	}
	return end
}
