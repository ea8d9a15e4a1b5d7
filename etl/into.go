package etl

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"healthctl/etl/cdc/change"
	"healthctl/etl/format"
	"healthctl/internal/config"
	"healthctl/internal/engine"
	"healthctl/internal/naming"
	"healthctl/warehouse/tables"
)

// userColumn returns the column of a declared table that holds users' ids.
func userColumn(t config.Table) string {
	for target, source := range t.Map {
		if squash(target) == tables.SSOID {
			return source
		}
	}
	return tables.SSOID
}

func hasSpelling(names []string, name string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return squash(other) == squash(name) })
}

// builtInColumns returns the select list that makes a built-in table's rows of a declared table's, and its key.
func (m *mirror) builtInColumns() (list string, key []string, err error) {
	var terms, names []string
	add := func(value, name string) {
		terms, names = append(terms, value+" AS "+engine.Name(name)), append(names, name)
	}
	for _, target := range slices.Sorted(maps.Keys(m.settings.Map)) {
		if m.Index(m.settings.Map[target]) < 0 {
			return "", nil, fmt.Errorf("tables.%s.map: there is no column %s to make %s of", m.Name, m.settings.Map[target], target)
		}
		add(engine.Name(m.settings.Map[target]), target)
	}
	for _, target := range slices.Sorted(maps.Keys(m.settings.Set)) {
		add(engine.Text(m.settings.Set[target]), target)
	}
	// The tables of two kinds of event both number their rows from 1, so such a number is no event's id.
	oneKind := hasSpelling(slices.Collect(maps.Keys(m.settings.Set)), "name")
	given := slices.Clone(names)
	for _, c := range m.Columns {
		mapped := slices.ContainsFunc(slices.Collect(maps.Values(m.settings.Map)), func(source string) bool { return strings.EqualFold(source, c.Name) })
		taken := names
		if m.into == tables.Users && m.into.AttributeName(c.Name) == tables.OptOut {
			// Every spelling is passed on, so that an opt-out in any of them counts.
			taken = given
		}
		if !mapped && oneKind && m.into == tables.Events && squash(c.Name) == "id" {
			add(engine.Name(c.Name), naming.PropertyPrefix+"id")
		} else if !mapped && !hasSpelling(taken, c.Name) {
			add(engine.Name(c.Name), c.Name)
		}
	}
	has := func(name string) bool { return hasSpelling(names, name) }
	if !has(tables.SSOID) {
		return "", nil, fmt.Errorf("tables.%s.map must say which column is the ssoid", m.Name)
	}
	// Without an id, an event would be kept once more for every update.
	if m.into == tables.Events && !has("id") {
		add("concat_ws(':', "+engine.Text(m.Name)+", "+engine.List(m.Key, engine.Name)+")", "id")
	}
	if !has(deletedColumn) {
		add("false", deletedColumn)
	}
	key = slices.DeleteFunc(names, func(name string) bool {
		column := inputColumn(m.into, name)
		return !slices.Contains(m.into.Key, column) && (m.into != tables.Sleep || column != "stage")
	})
	return strings.Join(terms, ", "), key, nil
}

// feedBuiltIn passes a declared table's changes on to the built-in table that it
// feeds, through the same checks as any file, and in the same commit.
func (l *loader) feedBuiltIn(ctx context.Context, m *mirror) error {
	list, key, err := m.builtInColumns()
	if err != nil {
		return change.Refuse(err)
	}
	t, with := m.Table(), l.tx.Preview()
	shards, err := l.stagedShards(with, t)
	if err != nil {
		return err
	}
	// All deletions go before any row, which may take over another's key.
	for _, query := range []string{
		`SELECT DISTINCT %[4]s, true AS deleted FROM (SELECT %[1]s FROM (%[3]s) SEMI JOIN (%[2]s) USING (%[5]s))
			EXCEPT SELECT %[4]s, true FROM (SELECT %[1]s FROM (%[2]s) WHERE NOT _deleted)`,
		"SELECT %[1]s FROM (%[2]s) WHERE NOT _deleted",
	} {
		for _, r := range shards {
			if err := l.loadQuery(ctx, m, fmt.Sprintf(query, list, with.Changes(t, r, l.tx.Position.Commit), l.tx.Rows(t, r),
				engine.List(key, engine.Name), engine.List(t.Key, engine.Name))); err != nil {
				return err
			}
		}
	}
	if err := l.writeOptOuts(ctx, m.optOuts.rejected.stated); err != nil {
		return err
	}
	return l.closeWriters()
}

func (l *loader) loadQuery(ctx context.Context, m *mirror, query string) error {
	e, err := l.w.Engine()
	if err != nil {
		return err
	}
	path, err := l.tx.Path(".parquet")
	if err != nil {
		return err
	}
	defer os.Remove(path)
	if rows, err := e.WriteParquet(ctx, query, path); err != nil || rows == 0 {
		return err
	}
	// These rows have been counted once, and no option of a file applies to them.
	usual, rows, source := l.ingest, l.result.Rows, l.source
	plain := *usual
	plain.options.ReadOptions = ReadOptions{}
	l.ingest, l.source.Name = &plain, m.Name
	defer func() { l.ingest, l.result.Rows, l.source = usual, rows, source }()
	if err := l.readAll(ctx, func(ctx context.Context, out *format.Feed) error {
		return format.ReadParquet(ctx, path, &format.Sheet{Table: m.into, Clears: true}, out, nil)
	}); err != nil {
		return change.Refuse(fmt.Errorf("%s into %s: %w", m.Name, m.into.Name, err))
	}
	return nil
}
