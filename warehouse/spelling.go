package warehouse

import (
	"fmt"
	"slices"
	"strings"

	"healthctl/internal/engine"
	"healthctl/internal/naming"
)

// KnownAttribute is an attribute that has a meaning to the product. Stored
// files may spell its name in other ways, and all of those are read as one column.
type KnownAttribute struct {
	Name string
	// Prevails returns the SQL that is true of a value which wins where one stored row has several spellings.
	// Between rows the latest wins, as for any column.
	Prevails func(value string) string
}

// AttributeName returns the name of the known attribute that a name is a spelling of, or else the name itself.
func (t *Table) AttributeName(name string) string {
	for _, known := range t.Known {
		if naming.Key(known.Name) == naming.Key(name) {
			return known.Name
		}
	}
	return name
}

// mergeSpellings returns a table's traits with one attribute for all spellings of each known one.
func (t *Table) mergeSpellings(traits Metadata) Metadata {
	if len(t.Known) == 0 {
		return traits
	}
	renamed := slices.Clone(traits.Attributes)
	for i := range renamed {
		renamed[i].Name = t.AttributeName(renamed[i].Name)
	}
	return Metadata{Offsets: traits.Offsets}.widen(Metadata{Attributes: renamed})
}

// spellings returns the names under which files of t may have a column, its own first.
func (s *Snapshot) spellings(t *Table, column string) []string {
	names := []string{column}
	if !slices.ContainsFunc(t.Known, func(known KnownAttribute) bool { return known.Name == column }) {
		return names
	}
	for _, a := range s.traits[t.Name].Attributes {
		if a.Name != column && t.AttributeName(a.Name) == column {
			names = append(names, a.Name)
		}
	}
	return names
}

// readSpellings makes values, which gives the SQL for each column of some files, give each known attribute too.
func (s *Snapshot) readSpellings(t *Table, values map[string]string) {
	for _, known := range t.Known {
		var present, prevailing []string
		for _, name := range s.spellings(t, known.Name) {
			if value, stored := values[name]; stored {
				present = append(present, value)
				prevailing = append(prevailing, fmt.Sprintf("CASE WHEN %s THEN %s END", known.Prevails(value), value))
			}
		}
		if len(present) == 1 {
			values[known.Name] = present[0]
		} else if len(present) > 1 {
			values[known.Name] = "coalesce(" + strings.Join(slices.Concat(prevailing, present), ", ") + ")"
		}
	}
}

// clearingNames returns an SQL list of the entries of clearedColumn that clear a column.
func (s *Snapshot) clearingNames(t *Table, column string) string {
	return engine.List(append([]string{clearsAll}, s.spellings(t, column)...), engine.Text)
}
