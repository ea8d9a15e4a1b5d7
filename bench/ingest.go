package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"strings"
)

// ingest loads every table of a generated week, beside DuckDB copying the same files to Parquet.
func (b *bench) ingest(format string) (ours, theirs timing, err error) {
	files, err := b.generated(format, b.users, 1, monday)
	if err != nil {
		return ours, theirs, err
	}
	entries, err := os.ReadDir(files)
	if err != nil {
		return ours, theirs, err
	}
	var script string
	for _, entry := range entries {
		script += fmt.Sprintf("COPY (FROM '%s/%s') TO '%s.parquet';\n", files, entry.Name(), entry.Name())
	}
	var loaded struct{ Rows int64 }
	data, copies := b.path("warehouse-clone"), b.path("copies")
	if ours, theirs, err = b.median(func() (timing, error) {
		if err := os.RemoveAll(data); err != nil {
			return timing{}, err
		}
		out, t, err := b.healthctl(data, "ingest", files, "--json")
		return t, cmp.Or(err, json.Unmarshal([]byte(out), &loaded))
	}, func() (timing, error) {
		if err := cmp.Or(os.RemoveAll(copies), os.Mkdir(copies, 0o750)); err != nil {
			return timing{}, err
		}
		_, t, err := b.duckdb(copies, script)
		return t, err
	}); err != nil {
		return ours, theirs, err
	}
	out, _, err := b.duckdb(copies, "SELECT sum(num_rows) FROM parquet_file_metadata('*.parquet')")
	if copied := strings.TrimSpace(out); err == nil && copied != strconv.FormatInt(loaded.Rows, 10) {
		err = fmt.Errorf("ingest loaded %d rows, and DuckDB copied %s", loaded.Rows, copied)
	}
	return ours, theirs, cmp.Or(err, os.RemoveAll(copies))
}
