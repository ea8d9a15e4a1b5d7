package main

import (
	_ "embed"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"
)

var (
	//go:embed baseline/views.sql
	viewsSQL string
	//go:embed baseline/weekly.sql
	weeklySQL string
)

var computeOnly = []string{"weekly", "run", "--no-publish"}

// plainWeek returns the baseline's data, and a warehouse with it loaded.
func (b *bench) plainWeek() (files, data string, err error) {
	if files, err = b.plainFiles("plain", b.users); err != nil {
		return "", "", err
	}
	data, err = b.warehouse("plain", []string{"ingest", files})
	return files, data, err
}

func (b *bench) computeWeek() (ours, theirs timing, err error) {
	files, data, err := b.plainWeek()
	if err != nil {
		return ours, theirs, err
	}
	if ours, theirs, err = b.median(b.onClone(data, computeOnly...), b.plainSQL(files)); err != nil {
		return ours, theirs, err
	}
	return ours, theirs, b.checkAgainstPlain(files, b.path("warehouse-clone"))
}

// plainSQL returns a measurement of the baseline on a folder of files.
func (b *bench) plainSQL(files string) func() (timing, error) {
	return func() (timing, error) { return b.duckdb(files, viewsSQL+weeklySQL) }
}

// filesToFigures times loading a folder into a new warehouse and computing its week, beside the plain SQL.
func (b *bench) filesToFigures(name string, users int, further ...string) (ours, theirs timing, err error) {
	files, err := b.plainFiles(name, users, further...)
	if err != nil {
		return ours, theirs, err
	}
	data := b.path("warehouse-clone")
	loadAndCompute := func() (timing, error) {
		if err := os.RemoveAll(data); err != nil {
			return timing{}, err
		}
		load, err := b.ingesting(files)(data)
		if err != nil {
			return load, err
		}
		_, run, err := b.healthctl(data, computeOnly...)
		remark("ingest %.1f s, weekly run %.1f s", load.seconds, run.seconds)
		return load.plus(run), err
	}
	if ours, theirs, err = b.median(loadAndCompute, b.plainSQL(files)); err != nil {
		return ours, theirs, err
	}
	return ours, theirs, b.checkAgainstPlain(files, data)
}

// checkAgainstPlain compares every figure of the week with the plain SQL's.
func (b *bench) checkAgainstPlain(files, data string) error {
	script := viewsSQL + weeklySQL
	for _, table := range []string{"user_week", "full_week"} {
		script += fmt.Sprintf("\nCOPY %[1]s TO '../%[1]s.parquet';", table)
	}
	if _, err := b.duckdb(files, script); err != nil {
		return err
	}
	return b.checkWeek(data, "%s.parquet")
}

// checkWeek compares a warehouse's weekly tables with a baseline's files, whose pattern takes a table's name.
func (b *bench) checkWeek(data, pattern string) error {
	for _, table := range []string{"user_week", "full_week"} {
		out, _, err := b.healthctl(data, "sql", "--format", "csv", fmt.Sprintf(`
			SELECT count(*) AS differences FROM (
				SELECT COLUMNS(lambda c: c NOT IN ('side', 'weekStart')), sum(side) AS balance
				FROM (
					SELECT *, 1 AS side FROM %[1]s
					UNION ALL BY NAME
					SELECT *, -1 AS side FROM '%[2]s' WHERE weekCode <= '%[3]s')
				GROUP BY ALL)
			WHERE balance <> 0`, table, fmt.Sprintf(pattern, table), lastWeek))
		if err != nil {
			return err
		}
		if out != "differences\n0\n" {
			return fmt.Errorf("%s differs from the plain SQL's: %s", table, strings.ReplaceAll(out, "\n", " "))
		}
	}
	return nil
}

// computeMonday computes Monday to Saturday beforehand, and times what Sunday's rows leave to do.
func (b *bench) computeMonday() (ours, theirs timing, err error) {
	const sunday = "2026-12-27"
	files, whole, err := b.plainWeek()
	if err != nil {
		return ours, theirs, err
	}
	folded, err := b.computedUntil("folded", sunday, saturdayNight, noEnd)
	if err != nil {
		return ours, theirs, err
	}
	// The run under test goes last, so that its warehouse is there to be checked.
	if theirs, ours, err = b.median(b.onClone(whole, computeOnly...), b.onClone(folded, computeOnly...)); err != nil {
		return ours, theirs, err
	}
	return ours, theirs, b.checkAgainstPlain(files, b.path("warehouse-clone"))
}

// computeOneMoreHour times Sunday's run at 15:00, in a warehouse that was also loaded and computed at 13:00 and 14:00.
func (b *bench) computeOneMoreHour() (ours, theirs timing, err error) {
	const hourBefore, hourBegins, hourEnds = "2026-12-27 13:00:00", "2026-12-27 14:00:00", "2026-12-27 15:00:00"
	files, whole, err := b.plainWeek()
	if err != nil {
		return ours, theirs, err
	}
	hourly, err := b.computedUntil("hourly", hourBefore, "2026-12-27T13:00:00Z", hourBegins)
	if err != nil {
		return ours, theirs, err
	}
	lastHour, err := b.between(hourBegins, hourEnds)
	if err != nil {
		return ours, theirs, err
	}
	runBefore := slices.Concat(computeOnly, []string{"--now", "2026-12-27T14:00:00Z"})
	if err := b.all(hourly, runBefore, []string{"ingest", lastHour}); err != nil {
		return ours, theirs, err
	}
	hourlyRun := b.onClone(hourly, slices.Concat(computeOnly, []string{"--now", "2026-12-27T15:00:00Z"})...)
	if theirs, ours, err = b.median(b.onClone(whole, computeOnly...), hourlyRun); err != nil {
		return ours, theirs, err
	}
	rest, err := b.between(hourEnds, noEnd)
	if err != nil {
		return ours, theirs, err
	}
	data := b.path("warehouse-clone")
	if err := b.all(data, []string{"ingest", rest}, computeOnly); err != nil {
		return ours, theirs, err
	}
	return ours, theirs, b.checkAgainstPlain(files, data)
}

// computedUntil returns a warehouse in which the baseline's rows before one time were computed at the time now.
// The rows from then until before loadedUntil were loaded afterwards.
func (b *bench) computedUntil(name, before, now, loadedUntil string) (string, error) {
	earlier, err := b.between(noStart, before)
	if err != nil {
		return "", err
	}
	later, err := b.between(before, loadedUntil)
	if err != nil {
		return "", err
	}
	return b.warehouse(name, []string{"ingest", earlier},
		slices.Concat(computeOnly, []string{"--now", now}), []string{"ingest", later})
}

// history returns a warehouse with the given weeks computed, and the next one loaded.
func (b *bench) history(weeks int) (string, error) {
	var commands [][]string
	// Weeks arrive and are computed a few at a time, as they would in service.
	for first := weeks; first > 0; first -= min(first, 4) {
		now := time.Date(2026, time.December, 21-7*(first-min(first, 4)), 12, 0, 0, 0, time.UTC).Format(time.RFC3339)
		files, err := b.generated("parquet", b.users/10, min(first, 4), now)
		if err != nil {
			return "", err
		}
		commands = append(commands, []string{"ingest", files}, []string{"weekly", "run", "--no-publish", "--now", now})
	}
	last, err := b.generated("parquet", b.users/10, 1, monday)
	if err != nil {
		return "", err
	}
	return b.warehouse(fmt.Sprint("history-", weeks), append(commands, []string{"ingest", last})...)
}

func (b *bench) computeOnHistory() (ours, theirs timing, err error) {
	long, err := b.history(52)
	if err != nil {
		return ours, theirs, err
	}
	short, err := b.history(1)
	if err != nil {
		return ours, theirs, err
	}
	return b.median(b.onClone(long, computeOnly...), b.onClone(short, computeOnly...))
}
