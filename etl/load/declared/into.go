package declared

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"healthctl/etl/cdc/change"
	"healthctl/etl/load/builtin"
	"healthctl/etl/load/staging"
	"healthctl/internal/engine"
	"healthctl/internal/naming"
	"healthctl/sql"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// Into returns the built-in table that gets this table's rows too, or nil.
func (w *Writer) Into() *warehouse.Table { return w.into }

// IntoQueries returns queries for this load's changes, with the columns of the built-in table. Their results
// must be loaded in order: all deletions come before any row, since a row may take over a deleted row's key.
func (w *Writer) IntoQueries() ([]string, error) {
	t := w.Table()
	preview := w.tx.Preview()
	shards, err := w.stagedShards(preview)
	if err != nil || len(shards) == 0 {
		return nil, err
	}
	list, err := w.intoColumns()
	if err != nil {
		return nil, change.Refuse(err)
	}
	columns := strings.Join(list.terms, ", ")
	key := list.keyOf(w.into)
	lostKeys := fmt.Sprintf("SELECT DISTINCT %[1]s, true AS deleted FROM old EXCEPT SELECT %[1]s, true FROM new", key)
	var deletions, upserts []string
	for _, r := range shards {
		changes := preview.Changes(t, r, w.tx.Position.Commit)
		newRows := fmt.Sprintf("SELECT %s FROM (%s) WHERE NOT _deleted", columns, changes)
		oldRows := fmt.Sprintf("SELECT %s FROM (%s) SEMI JOIN (%s) USING (%s)",
			columns, w.tx.Rows(t, r), changes, engine.List(t.Key, engine.Name))
		steps := []sql.Step{{Name: "old", Query: oldRows, Reread: true}, {Name: "new", Query: newRows, Reread: true}}
		deletions = append(deletions, sql.With(steps, lostKeys))
		upserts = append(upserts, newRows)
	}
	return append(deletions, upserts...), nil
}

// checkInto reports what keeps the table's new columns from filling the built-in table as its old ones did.
func (w *Writer) checkInto(old *tables.Declared) error {
	if w.into == nil {
		return nil
	}
	list, err := w.intoColumns()
	if err != nil || w.into != tables.Users {
		return err
	}
	meansOptOut := func(name string) bool { return w.into.AttributeName(name) == tables.OptOut }
	for _, c := range old.Columns {
		if meansOptOut(c.Name) && w.Index(c.Name) < 0 && !slices.ContainsFunc(list.names, meansOptOut) {
			return fmt.Errorf("tables.%s: its column %s is gone, so opt-outs would be missed; "+
				"name the column that has them now with `map: {opt_out: COLUMN}`, "+
				"or declare the table under a new name",
				w.Name, c.Name)
		}
	}
	return nil
}

// selectList is the list of a SELECT, with the name of each term.
type selectList struct{ terms, names []string }

func (l *selectList) add(expression, name string) {
	l.terms = append(l.terms, expression+" AS "+engine.Name(name))
	l.names = append(l.names, name)
}

// keyOf returns, as SQL, the names that identify a row of a built-in table.
func (l *selectList) keyOf(t *warehouse.Table) string {
	var key []string
	for _, name := range l.names {
		if builtin.IdentifiesRow(t, builtin.InputColumn(t, name)) {
			key = append(key, name)
		}
	}
	return engine.List(key, engine.Name)
}

// containsName reports whether a list has a name, whatever its case and punctuation.
func containsName(names []string, name string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return naming.Key(other) == naming.Key(name) })
}

// intoColumns returns the select list that turns a row of this table into one of the built-in table.
func (w *Writer) intoColumns() (*selectList, error) {
	list := &selectList{}
	for _, target := range slices.Sorted(maps.Keys(w.settings.Map)) {
		source := w.settings.Map[target]
		if w.Index(source) < 0 {
			return nil, fmt.Errorf("tables.%s.map: there is no column %s to make %s of", w.Name, source, target)
		}
		list.add(engine.Name(source), target)
	}
	for _, target := range slices.Sorted(maps.Keys(w.settings.Set)) {
		list.add(engine.Text(w.settings.Set[target]), target)
	}
	w.addUnmappedColumns(list)
	if !containsName(list.names, tables.SSOID) {
		return nil, fmt.Errorf("tables.%s.map must say which column is the ssoid", w.Name)
	}
	// Without an id, an event would be stored once more for every update of its row.
	if w.into == tables.Events && !containsName(list.names, "id") {
		list.add("concat_ws(':', "+engine.Text(w.Name)+", "+engine.List(w.Key, engine.Name)+")", "id")
	}
	if !containsName(list.names, staging.DeletedColumn) {
		list.add("false", staging.DeletedColumn)
	}
	return list, nil
}

// addUnmappedColumns adds, under their own names, the columns that the settings do not mention.
func (w *Writer) addUnmappedColumns(list *selectList) {
	fromSettings := slices.Clone(list.names)
	mapped := slices.Collect(maps.Values(w.settings.Map))
	// Tables that each hold one kind of event all number their rows from 1, so such a number is no event's id.
	holdsOneKind := w.into == tables.Events && containsName(slices.Collect(maps.Keys(w.settings.Set)), "name")
	for _, c := range w.Columns {
		taken := list.names
		if w.into == tables.Users && w.into.AttributeName(c.Name) == tables.OptOut {
			// Every column that means opt_out is passed on, so that an opt-out in any of them counts.
			taken = fromSettings
		}
		switch {
		case slices.ContainsFunc(mapped, func(source string) bool { return strings.EqualFold(source, c.Name) }):
		case holdsOneKind && naming.Key(c.Name) == "id":
			list.add(engine.Name(c.Name), naming.PropertyPrefix+"id")
		case !containsName(taken, c.Name):
			list.add(engine.Name(c.Name), c.Name)
		}
	}
}
