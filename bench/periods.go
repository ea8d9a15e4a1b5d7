package main

import (
	"fmt"
	"os"
	"slices"

	"healthctl/internal/calendar"
)

const newYear = "2027-01-01T12:00:00Z"

const oneMoreSection = `sections:
  glucose:
    columns: {mmol: {min: 1, max: 40}}
    day: {mmol: avg(mmol)}
    figures: {mean: {sql: avg(mmol), decimals: 1}}
    main: mean
    daily: mmol
`

// settings returns the flags for a settings file with some text.
func (b *bench) settings(name, text string) ([]string, error) {
	file := b.path(name + ".yaml")
	return []string{"--config", file}, os.WriteFile(file, []byte(text), 0o600)
}

// continued returns a copy of a warehouse in which some more commands have run.
func (b *bench) continued(name, source string, commands ...[]string) (string, error) {
	clone, err := b.clone(source)
	if err != nil {
		return "", err
	}
	dir := b.path("warehouse-" + name)
	if err := replaceDir(clone, dir); err != nil {
		return "", err
	}
	return dir, b.all(dir, commands...)
}

// expectTrue checks the warehouse of the last measurement with a query that gives one truth value.
func (b *bench) expectTrue(settings []string, condition string) error {
	query := []string{"sql", "--format", "csv", "SELECT " + condition + " AS holds"}
	out, _, err := b.healthctl(b.path("warehouse-clone"), slices.Concat(settings, query)...)
	if err == nil && out != "holds\ntrue\n" {
		return fmt.Errorf("it is not true that %s", condition)
	}
	return err
}

func (b *bench) computeMonth() (ours, theirs timing, err error) { return b.computeLast(calendar.Month) }
func (b *bench) computeYear() (ours, theirs timing, err error)  { return b.computeLast(calendar.Year) }

// computeLast times the run on New Year's Day, for which December or the year has just finished.
func (b *bench) computeLast(kind calendar.PeriodKind) (ours, theirs timing, err error) {
	settings, err := b.settings(kind.String(), fmt.Sprintf("periods: [week, %s]", kind))
	if err != nil {
		return ours, theirs, err
	}
	long, err := b.history(52)
	if err != nil {
		return ours, theirs, err
	}
	short, err := b.history(1)
	if err != nil {
		return ours, theirs, err
	}
	run := slices.Concat(settings, computeOnly)
	before, err := b.continued(kind.String(), long, run)
	if err != nil {
		return ours, theirs, err
	}
	finish := b.onClone(before, slices.Concat(run, []string{"--now", newYear})...)
	if theirs, ours, err = b.median(b.onClone(short, computeOnly...), finish); err != nil {
		return ours, theirs, err
	}
	const allSteps = "(SELECT sum(steps_total) FROM user_%s) = (SELECT sum(steps) FROM user_day)"
	return ours, theirs, b.expectTrue(settings, fmt.Sprintf(allSteps, kind))
}

// addSection times the first run with a new section, in which every tenth user has four rows a day.
func (b *bench) addSection() (ours, theirs timing, err error) {
	settings, err := b.settings("section", oneMoreSection)
	if err != nil {
		return ours, theirs, err
	}
	files, whole, err := b.plainWeek()
	if err != nil {
		return ours, theirs, err
	}
	rows, err := b.input("glucose", func(dir string) error {
		_, err := b.duckdb(dir, fmt.Sprintf(`COPY (
			SELECT ssoid, TIMESTAMP '2026-12-21' + INTERVAL (6 * n) HOUR AS ts, 4 + hash(ssoid, n) %% 80 / 10 AS mmol
			FROM '%s/users.parquet', range(28) readings(n) WHERE hash(ssoid) %% 10 = 0 ORDER BY ts
			) TO 'glucose.parquet'`, files))
		return err
	})
	if err != nil {
		return ours, theirs, err
	}
	before, err := b.continued("section", whole, computeOnly, slices.Concat(settings, []string{"ingest", rows}))
	if err != nil {
		return ours, theirs, err
	}
	add := b.onClone(before, slices.Concat(settings, computeOnly)...)
	if theirs, ours, err = b.median(b.onClone(whole, computeOnly...), add); err != nil {
		return ours, theirs, err
	}
	const allDays = "(SELECT 4 * sum(glucose_days) FROM user_week) = (SELECT count(*) FROM glucose)"
	return ours, theirs, b.expectTrue(settings, allDays)
}
