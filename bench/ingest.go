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
	data := b.path("warehouse-clone")
	copies := b.path("copies")
	if ours, theirs, err = b.median(func() (timing, error) {
		if err := os.RemoveAll(data); err != nil {
			return timing{}, err
		}
		out, t, err := b.healthctl(data, "ingest", files, "--json")
		if err != nil {
			return t, err
		}
		return t, json.Unmarshal([]byte(out), &loaded)
	}, func() (timing, error) {
		if err := makeEmptyDir(copies); err != nil {
			return timing{}, err
		}
		return b.duckdb(copies, script)
	}); err != nil {
		return ours, theirs, err
	}
	out, _, err := b.duckdbRows(copies, "SELECT sum(num_rows) FROM parquet_file_metadata('*.parquet')")
	if copied := strings.TrimSpace(out); err == nil && copied != strconv.FormatInt(loaded.Rows, 10) {
		err = fmt.Errorf("ingest loaded %d rows, and DuckDB copied %s", loaded.Rows, copied)
	}
	removeErr := os.RemoveAll(copies)
	return ours, theirs, cmp.Or(err, removeErr)
}
