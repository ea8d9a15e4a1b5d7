package main

import (
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

var (
	//go:embed baseline/gen.sql
	generateSQL string
	//go:embed baseline/views.sql
	viewsSQL string
	//go:embed baseline/weekly.sql
	weeklySQL string
)

var computeOnly = []string{"weekly", "run", "--no-publish"}

// plainFiles returns a folder of the baseline's data.
func (b *bench) plainFiles(name string, users int) (string, error) {
	return b.input(name, func(dir string) error {
		_, _, err := b.duckdb(dir, fmt.Sprintf("SET VARIABLE users = %d;\n%s", users, generateSQL))
		return err
	})
}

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
	if ours, theirs, err = b.median(b.onClone(data, computeOnly...), func() (timing, error) {
		_, t, err := b.duckdb(files, viewsSQL+weeklySQL)
		return t, err
	}); err != nil {
		return ours, theirs, err
	}
	return ours, theirs, b.checkAgainstPlain(files, b.path("warehouse-clone"))
}

// checkAgainstPlain compares every figure of the week with the plain SQL's.
func (b *bench) checkAgainstPlain(files, data string) error {
	script := viewsSQL + weeklySQL
	for _, table := range []string{"user_week", "full_week"} {
		script += fmt.Sprintf("\nCOPY %[1]s TO '../%[1]s.parquet';", table)
	}
	if _, _, err := b.duckdb(files, script); err != nil {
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
	files, whole, err := b.plainWeek()
	if err != nil {
		return ours, theirs, err
	}
	halves, err := b.input("halves", func(dir string) error {
		script := fmt.Sprintf("COPY (FROM '%s/users.parquet') TO 'before/users.parquet';", files)
		timeColumns := map[string]string{
			"steps": "start_at", "sleep": "start_at", "snore": "start_at", "workouts": "start_at",
			"spo2": "ts", "heart_rate": "ts", "daily": "day",
		}
		for table, column := range timeColumns {
			script += fmt.Sprintf(`
				COPY (FROM '%[1]s/%[2]s.parquet' WHERE %[3]s < '2026-12-27') TO 'before/%[2]s.parquet';
				COPY (FROM '%[1]s/%[2]s.parquet' WHERE %[3]s >= '2026-12-27') TO 'sunday/%[2]s.parquet';`,
				files, table, column)
		}
		for _, part := range []string{"before", "sunday"} {
			if err := os.Mkdir(filepath.Join(dir, part), 0o750); err != nil {
				return err
			}
		}
		_, _, err := b.duckdb(dir, script)
		return err
	})
	if err != nil {
		return ours, theirs, err
	}
	folded, err := b.warehouse("folded", []string{"ingest", halves + "/before"},
		[]string{"weekly", "run", "--no-publish", "--now", saturdayNight}, []string{"ingest", halves + "/sunday"})
	if err != nil {
		return ours, theirs, err
	}
	// The run under test goes last, so that its warehouse is there to be checked.
	if theirs, ours, err = b.median(b.onClone(whole, computeOnly...), b.onClone(folded, computeOnly...)); err != nil {
		return ours, theirs, err
	}
	return ours, theirs, b.checkAgainstPlain(files, b.path("warehouse-clone"))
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
