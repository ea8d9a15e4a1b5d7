package main

import (
	"fmt"
	"os"
	"strings"
)

// analystQueries scan raw rows, find one user, join days to weeks, and rank.
var analystQueries = []string{
	"SELECT day, device, sum(steps) FROM steps GROUP BY ALL ORDER BY ALL",
	"SELECT count(*), max(bpm) FROM heart_rate WHERE ssoid = '" + opaqueID(42) + "'",
	"SELECT steps_goalDays, count(*), max(asleep_min) " +
		"FROM user_day JOIN user_week USING (ssoid) GROUP BY ALL ORDER BY ALL",
	"SELECT ssoid, steps_total FROM user_week ORDER BY steps_total DESC, ssoid LIMIT 10",
}

// query times analysts' queries on a warehouse as loading and a run left it, and
// in DuckDB on one sorted file for each table. Each time is the mean over the queries.
func (b *bench) query() (ours, theirs timing, err error) {
	data, err := b.people()
	if err == nil {
		data, err = b.computed(data)
	}
	if err != nil {
		return ours, theirs, err
	}
	files := b.path("compacted")
	if err := os.MkdirAll(files, 0o750); err != nil {
		return ours, theirs, err
	}
	defer os.RemoveAll(files)
	var fromFiles []string
	for _, table := range []string{"steps", "heart_rate", "user_day", "user_week"} {
		export := []string{"sql", "FROM " + table + " ORDER BY ssoid", "--out", files + "/" + table + ".parquet"}
		if err := b.all(data, export); err != nil {
			return ours, theirs, err
		}
		fromFiles = append(fromFiles, " "+table+" ", " '"+table+".parquet' ")
	}
	same := sameResults{}
	if ours, theirs, err = b.median(same.timed(analystQueries, func(query string) (string, timing, error) {
		out, t, err := b.healthctl(data, "sql", "--format", "csv", query)
		_, rows, _ := strings.Cut(out, "\n")
		return rows, t, err
	}), same.timed(analystQueries, func(query string) (string, timing, error) {
		return b.duckdbRows(files, strings.NewReplacer(fromFiles...).Replace(query))
	})); err != nil {
		return ours, theirs, err
	}
	ours.seconds /= float64(len(analystQueries))
	theirs.seconds /= float64(len(analystQueries))
	return ours, theirs, nil
}

// sameResults holds each query's first result, which every later one must equal.
type sameResults map[string]string

// timed returns a measurement of the queries, one after another.
func (s sameResults) timed(queries []string, run func(query string) (string, timing, error)) func() (timing, error) {
	return func() (total timing, err error) {
		for _, query := range queries {
			out, t, err := run(query)
			if err != nil {
				return total, err
			}
			if s[query] == "" {
				s[query] = out
			}
			if out != s[query] {
				return total, fmt.Errorf("%s gave\n%s\nand then\n%s", query, s[query], out)
			}
			total = total.plus(t)
		}
		return total, nil
	}
}
