package main

import (
	"cmp"
	"fmt"
	"os"
	"strings"
)

// analystQueries scan raw rows, find one user, join days to weeks, and rank.
var analystQueries = []string{
	"SELECT day, device, sum(steps) FROM steps GROUP BY ALL ORDER BY ALL",
	"SELECT count(*), max(bpm) FROM heart_rate WHERE ssoid = 'u00000042'",
	"SELECT steps_goalDays, count(*), max(asleep_min) FROM user_day JOIN user_week USING (ssoid) GROUP BY ALL ORDER BY ALL",
	"SELECT ssoid, steps_total FROM user_week ORDER BY steps_total DESC, ssoid LIMIT 10",
}

// query times analysts' queries on a warehouse as loading and a run left it, and
// in DuckDB on one sorted file for each table. A time is the mean of a query's.
func (b *bench) query() (ours, theirs timing, err error) {
	data, err := b.people()
	if err == nil {
		data, err = b.computed(data)
	}
	files := b.path("compacted")
	if err = cmp.Or(err, os.MkdirAll(files, 0o750)); err != nil {
		return ours, theirs, err
	}
	defer os.RemoveAll(files)
	var fromFiles []string
	for _, table := range []string{"steps", "heart_rate", "user_day", "user_week"} {
		if err := b.all(data, []string{"sql", "FROM " + table + " ORDER BY ssoid", "--out", files + "/" + table + ".parquet"}); err != nil {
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
		return b.duckdb(files, ".nullvalue ''\n"+strings.NewReplacer(fromFiles...).Replace(query))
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
			if s[query] = cmp.Or(s[query], out); err != nil || out != s[query] {
				return total, cmp.Or(err, fmt.Errorf("%s gave\n%s\nand then\n%s", query, s[query], out))
			}
			total = timing{total.seconds + t.seconds, max(total.peak, t.peak)}
		}
		return total, nil
	}
}
