package main

import (
	"context"
	"database/sql"
	"errors"
	"io"
	"os"

	_ "github.com/duckdb/duckdb-go/v2" // the driver
)

// duckDBCommand is the argument with which this program runs a script, instead of the benchmarks. So a
// baseline has a process of its own, with the version of DuckDB that healthctl embeds and its default settings.
const duckDBCommand = "duckdb"

// runScript runs the SQL statements on standard input.
func runScript() error {
	script, err := io.ReadAll(os.Stdin)
	if err != nil {
		return err
	}
	db, err := sql.Open("duckdb", "")
	if err != nil {
		return err
	}
	_, err = db.ExecContext(context.Background(), "SET TimeZone = 'UTC';\n"+string(script))
	return errors.Join(err, db.Close())
}

// duckdb times a script in a folder.
func (b *bench) duckdb(dir, script string) (timing, error) {
	_, t, err := b.duckdbPrinting(dir, script)
	return t, err
}

// duckdbRows times a query in a folder, and returns its rows as CSV without a header.
func (b *bench) duckdbRows(dir, query string) (string, timing, error) {
	return b.duckdbPrinting(dir, "COPY ("+query+") TO '/dev/stdout' (FORMAT csv, HEADER false)")
}

func (b *bench) duckdbPrinting(dir, script string) (string, timing, error) {
	program, err := os.Executable()
	if err != nil {
		return "", timing{}, err
	}
	return b.exec(dir, script, program, duckDBCommand)
}
