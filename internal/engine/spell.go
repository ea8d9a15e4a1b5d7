package engine

import (
	"strings"

	"healthctl/internal/calendar"
)

// Text returns s as an SQL string literal.
func Text(s string) string { return "'" + strings.ReplaceAll(s, "'", "''") + "'" }

// Name returns s as a quoted SQL identifier.
func Name(s string) string { return `"` + strings.ReplaceAll(s, `"`, `""`) + `"` }

// Date returns d as an SQL literal.
func Date(d calendar.Day) string { return "DATE '" + d.String() + "'" }

// Instant returns m as an SQL literal.
func Instant(m calendar.Micros) string {
	return "TIMESTAMPTZ '" + m.Time().Format("2006-01-02 15:04:05.999999") + "+00'"
}

var globEscaper = strings.NewReplacer("[", "[[]", "*", "[*]", "?", "[?]")

// ReadParquet returns a table expression for exactly these files, whatever
// their paths look like: DuckDB reads "[", "*" and "a=b" as instructions.
func ReadParquet(paths ...string) string {
	list := List(paths, func(path string) string { return Text(globEscaper.Replace(path)) })
	return "read_parquet([" + list + "], hive_partitioning = false)"
}

// List spells each item and joins them with commas.
func List[T any](items []T, spell func(T) string) string {
	spelled := make([]string, len(items))
	for i, item := range items {
		spelled[i] = spell(item)
	}
	return strings.Join(spelled, ", ")
}
