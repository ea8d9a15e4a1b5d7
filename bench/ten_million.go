package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// A week of ten million users is too large to generate, sort and keep. So it is made of copies of fewer
// users, each copy with an id of its own, and only one day's files exist at a time.

// dayBounds cut the last week into its days, in UTC.
var dayBounds = []string{
	noStart, "2026-12-22", "2026-12-23", "2026-12-24", "2026-12-25", "2026-12-26", "2026-12-27", noEnd,
}

// tenMillion times files to MongoDB for 100 copies of a third of the users, beside 3 copies.
func (b *bench) tenMillion() (ours, theirs timing, err error) {
	originals, err := b.generated("parquet", b.users/3, 1, monday)
	if err != nil {
		return ours, theirs, err
	}
	week := func(copies int) func() (timing, error) {
		load := func(data string) (timing, error) { return b.loadByDay(data, originals, copies) }
		return func() (timing, error) { return b.toNewDatabase(load) }
	}
	return b.median(week(100), week(3))
}

// loadByDay times one ingest for each day of some copies of the users in a folder.
func (b *bench) loadByDay(data, originals string, copies int) (total timing, err error) {
	paths, err := filepath.Glob(filepath.Join(originals, "*.parquet"))
	if err != nil {
		return total, err
	}
	for i, from := range dayBounds[:len(dayBounds)-1] {
		var script string
		for _, path := range paths {
			script += copiesSQL(path, arrivesBetween(path, from, dayBounds[i+1]), copies)
		}
		t, err := b.ingestOutput(data, b.path("day-"+from), script)
		if err != nil {
			return total, err
		}
		remark("the files from %s: ingest %.1f s", from, t.seconds)
		total = total.plus(t)
	}
	return total, nil
}

// copiesSQL writes some rows of a file into the current folder, in their order, once for each copy of their user.
func copiesSQL(path, condition string, copies int) string {
	return fmt.Sprintf(`COPY (SELECT md5(unnest(list_transform(range(%d), lambda n: ssoid || n))) AS ssoid,
		* EXCLUDE (ssoid) FROM '%s' WHERE %s) TO '%s';`,
		copies, path, condition, filepath.Base(path))
}

// ingestOutput times the loading of the files that a script writes into a folder, and removes them.
func (b *bench) ingestOutput(data, dir, script string) (t timing, err error) {
	if err := makeEmptyDir(dir); err != nil {
		return t, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	if _, err := b.duckdb(dir, script); err != nil {
		return t, err
	}
	return b.ingesting(dir)(data)
}
