package schedule_test

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"healthctl/internal/schedule"
)

func parse(t *testing.T, line string) schedule.Times {
	t.Helper()
	times, err := schedule.Parse(line)
	if err != nil {
		t.Fatal(err)
	}
	return times
}

func TestWrongCronLinesAreRefused(t *testing.T) {
	for line, want := range map[string]string{
		"daily":              "is not a cron line",
		"0 9 30 2 *":         "never comes round",
		"TZ=UTC 0 9 * * Mon": "names no zone",
	} {
		if _, err := schedule.Parse(line); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", line, err, want)
		}
	}
}

func TestLatestExcludesItsStartAndIncludesItsEnd(t *testing.T) {
	daily := parse(t, "0 9 * * *")
	monday := time.Date(2027, time.January, 4, 9, 0, 0, 0, time.UTC)
	wednesday := monday.AddDate(0, 0, 2)
	if latest, ok := schedule.Latest(daily, monday, wednesday); !ok || !latest.Equal(wednesday) {
		t.Errorf("got %v and %v", latest, ok)
	}
	if latest, ok := schedule.Latest(daily, monday, monday.Add(23*time.Hour)); ok {
		t.Errorf("got %v", latest)
	}
}

// history keeps the last runs in memory.
type history map[string]time.Time

func (h history) State(_ context.Context, name string, value any) error {
	*value.(*time.Time) = h[name]
	return nil
}

func (h history) Note(_ context.Context, name string, value any) error {
	h[name] = value.(time.Time)
	return nil
}

// expectRuns runs a scheduler with one job for some time, and checks at which times of day, in UTC, the job began.
// The fake clock of synctest starts at midnight UTC.
func expectRuns(t *testing.T, h history, job schedule.Job, duration time.Duration, want ...string) {
	t.Helper()
	var began []string
	work := job.Run
	job.Run = func(ctx context.Context) error {
		began = append(began, time.Now().UTC().Format("15:04"))
		return work(ctx)
	}
	ctx, cancel := context.WithTimeout(t.Context(), duration)
	defer cancel()
	schedule.Scheduler{
		Jobs:    []schedule.Job{job},
		History: h,
		Clock:   time.Now,
		Zone:    time.FixedZone("half an hour ahead", 30*60),
		Logger:  slog.New(slog.DiscardHandler),
	}.Run(ctx)
	if !slices.Equal(began, want) {
		t.Errorf("the job began at %v, want %v", began, want)
	}
}

func hourly(t *testing.T, run func(context.Context) error) schedule.Job {
	return schedule.Job{Name: "job", Times: parse(t, "0 * * * *"), Run: run}
}

func succeed(context.Context) error { return nil }

func TestAJobRunsAtItsTimesInTheZoneAlsoAfterAFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fail := func(context.Context) error { return errors.New("injected failure") }
		expectRuns(t, history{}, hourly(t, fail), 2*time.Hour, "00:30", "01:30")
	})
}

func TestManyMissedTimesGiveOneRunAtTheStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := history{"schedule/job": time.Now().AddDate(0, 0, -3)}
		expectRuns(t, h, hourly(t, succeed), time.Hour, "00:00", "00:30")
	})
}

func TestAnInterruptedRunNeverOverlapsAndIsRepeatedAtTheNextStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := history{}
		hang := func(ctx context.Context) error {
			<-ctx.Done()
			return ctx.Err()
		}
		expectRuns(t, h, hourly(t, hang), 45*time.Minute, "00:30")
		expectRuns(t, h, hourly(t, succeed), time.Minute, "00:45")
		expectRuns(t, h, hourly(t, hang), 2*time.Hour, "01:30")
	})
}
