package build

import (
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/zeebo/xxh3"

	"healthctl/sql"
)

// The files of macros. Each engine gets its own, and then the shared one.
const (
	duckDBMacros = "macros/duckdb"
	sparkMacros  = "macros/spark"
	sharedMacros = "macros/shared"
)

// definitions holds the text of every SQL file on which the figures depend, by name.
type definitions map[string]string

func readDefinitions(read func(name string) string) definitions {
	if read == nil {
		read = sql.Text
	}
	names := []string{duckDBMacros, sparkMacros, sharedMacros}
	for _, st := range slices.Concat(folds, []stage{dayStage, weekStage, populationStage}) {
		names = append(names, st.models...)
	}
	d := definitions{}
	for _, name := range names {
		d[name] = read(name)
	}
	return d
}

// version is a hash of all the files. It covers the macros of both engines, so that
// a change of engine recomputes nothing.
func (d definitions) version() string {
	hash := xxh3.New()
	for _, name := range slices.Sorted(maps.Keys(d)) {
		fmt.Fprintf(hash, "%s %d\n%s", name, len(d[name]), d[name])
	}
	return fmt.Sprintf("%016x", hash.Sum64())
}

// macros returns the statements that define all the macros of an engine, given the name of its own file.
func (d definitions) macros(own string) string { return d[own] + d[sharedMacros] }

// model returns a file as a step that has the file's own name.
func (d definitions) model(name string) sql.Step {
	return sql.Step{Name: path.Base(name), Query: d[name]}
}
