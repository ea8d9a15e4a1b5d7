package schedule_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"healthctl/internal/schedule"
)

func loadZone(t *testing.T, name string) *time.Location {
	t.Helper()
	zone, err := time.LoadLocation(name)
	if err != nil {
		t.Fatal(err)
	}
	return zone
}

func TestTheDaysWhenClocksChange(t *testing.T) {
	for _, c := range []struct{ zone, line, from, want string }{
		{"Europe/Berlin", "30 2 * * *", "2027-03-27", "28 03:00+02:00, 29 02:30+02:00"},
		{"Europe/Berlin", "30 2 * * *", "2027-10-30", "31 02:30+02:00, 01 02:30+01:00"},
		{"Europe/Berlin", "0,30 2,3 28 3 *", "2027-03-27", "28 03:00+02:00, 28 03:30+02:00"},
		{"Europe/Berlin", "30 * 31 10 *", "2027-10-30",
			"31 00:30+02:00, 31 01:30+02:00, 31 02:30+02:00, 31 02:30+01:00, 31 03:30+01:00"},
		{"America/Havana", "@daily", "2027-03-13", "14 01:00-04:00, 15 00:00-04:00"},
		{"Australia/Lord_Howe", "15 2 * * *", "2027-10-02", "03 02:30+11:00, 04 02:15+11:00"},
		{"Europe/Berlin", "0 9 * * *", "2040-12-30", "31 09:00+01:00, 01 09:00+01:00, 02 09:00+01:00"},
	} {
		at, err := time.ParseInLocation(time.DateTime, c.from+" 12:00:00", loadZone(t, c.zone))
		if err != nil {
			t.Fatal(err)
		}
		for want := range strings.SplitSeq(c.want, ", ") {
			at = parse(t, c.line).Next(at)
			if got := at.Format("02 15:04-07:00"); got != want {
				t.Errorf("%q in %s fires at %s, want %s", c.line, c.zone, got, want)
			}
		}
	}
}

func TestSundayIsZeroOrSeven(t *testing.T) {
	monday := time.Date(2027, time.January, 4, 0, 0, 0, 0, time.UTC)
	for days, want := range map[string]string{
		"7": "Sun", "0": "Sun", "7-7": "Sun", "0,7": "Sun", "1,7": "Mon Sun", "5-7": "Fri Sat Sun",
		"FRI-sun": "Fri Sat Sun", "sat-7": "Sat Sun", "7-2": "Mon Tue Sun", "1-7/2": "Mon Wed Fri Sun",
		"2-7/2": "Tue Thu Sat", "*/7": "Sun", "1/2": "Mon Wed Fri", "0-7": "Mon Tue Wed Thu Fri Sat Sun",
	} {
		times := parse(t, "0 9 * * "+days)
		var got []string
		for at := times.Next(monday); at.Before(monday.AddDate(0, 0, 7)); at = times.Next(at) {
			got = append(got, at.Format("Mon"))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s is %v, want %s", days, got, want)
		}
	}
	for _, days := range []string{"8", "5-8", "1-7/0", "7-", "5-2", "1-2-7"} {
		if _, err := schedule.Parse("0 9 * * " + days); err == nil {
			t.Errorf("%s was accepted", days)
		}
	}
}

// cronLine is the minutes, hours and days of the week of a line. A nil list is a star.
type cronLine [3][]int

func randomLine(random *rand.Rand) cronLine {
	line := cronLine{{15 * random.IntN(4), random.IntN(60)}}
	if random.IntN(4) > 0 {
		line[1] = []int{random.IntN(4), (22 + random.IntN(6)) % 24}
	}
	if random.IntN(2) > 0 {
		line[2] = []int{random.IntN(8), 5 + random.IntN(3)}
	}
	return line
}

func (l cronLine) String() string {
	field := func(i int) string {
		if l[i] == nil {
			return "*"
		}
		return strings.ReplaceAll(strings.Trim(fmt.Sprint(l[i]), "[]"), " ", ",")
	}
	return fmt.Sprintf("%s %s * * %s", field(0), field(1), field(2))
}

func (l cronLine) matches(clock time.Time) bool {
	has := func(i, n int) bool { return l[i] == nil || slices.Contains(l[i], n) }
	day := int(clock.Weekday())
	return has(0, clock.Minute()) && has(1, clock.Hour()) && (has(2, day) || has(2, day+7))
}

// firings looks at the clock every minute. Fixed hours fire when the latest time ever shown passes one of theirs.
func (l cronLine) firings(from, to time.Time) (fired []time.Time) {
	clockAt := func(t time.Time) time.Time {
		return time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), 0, 0, time.UTC)
	}
	latest := clockAt(from)
	for at := from.Add(time.Minute); at.Before(to); at = at.Add(time.Minute) {
		clock := clockAt(at)
		due := false
		for latest.Before(clock) {
			latest = latest.Add(time.Minute)
			due = due || l.matches(latest)
		}
		if l[1] == nil {
			due = l.matches(clock)
		}
		if due {
			fired = append(fired, at)
		}
	}
	return fired
}

func TestNextAgreesWithAClockThatIsReadEveryMinute(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, c := range []struct {
		zone string
		year int
	}{
		{"Europe/Berlin", 2027}, {"America/New_York", 2040}, {"America/Havana", 2027}, {"America/Santiago", 2027},
		{"Australia/Lord_Howe", 2027}, {"Pacific/Chatham", 2027}, {"Antarctica/Troll", 2027}, {"Pacific/Apia", 2011},
	} {
		change := time.Date(c.year, time.January, 2, 0, 0, 0, 0, loadZone(t, c.zone))
		for range 3 {
			_, change = change.ZoneBounds()
			for range 30 {
				line := randomLine(random)
				times := parse(t, line.String())
				after := change.Add(-48 * time.Hour)
				for _, want := range line.firings(after, change.Add(48*time.Hour)) {
					between := after.Add(time.Duration(random.Int64N(int64(want.Sub(after)))))
					for _, from := range []time.Time{after, between} {
						if got := times.Next(from); !got.Equal(want) {
							t.Fatalf("%q in %s after %v: got %v, want %v", line, c.zone, from, got, want)
						}
					}
					after = want
				}
			}
		}
	}
}
