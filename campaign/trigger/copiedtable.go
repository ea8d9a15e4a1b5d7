package trigger

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"healthctl/internal/engine"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// copiedTable is some columns of a table, in the engine's memory. A change is appended as a newer
// version of its row, and a query picks the latest version among the few rows that it reads.
//
// A row is the hash of its user's id, and one JSON array of its values. Every query scans the whole
// table for a few users, and with two columns that takes half as long as with one for each value.
type copiedTable struct {
	name   string
	source *warehouse.Table
	// columns gives the order of a row's values. An older row lacks those that were added after it.
	columns []string
}

func newCopiedTable(source *warehouse.Table, columns []string) copiedTable {
	always := []string{tables.SSOID, warehouse.CommitColumn, warehouse.DeletedColumn}
	return copiedTable{name: "copied_" + source.Name, source: source, columns: slices.Concat(always, columns)}
}

// addNewColumns adds those of the wanted columns that the source did not have when it was copied.
// No copied row has a value in those, so the rows stay as they are.
func (t *copiedTable) addNewColumns(wanted []string, had []warehouse.Column) {
	for _, name := range wanted {
		existed := slices.ContainsFunc(had, func(c warehouse.Column) bool { return c.Name == name })
		if !existed && !slices.Contains(t.columns, name) {
			t.columns = append(t.columns, name)
		}
	}
}

// create makes the table, with the rows of a query.
func (t *copiedTable) create(ctx context.Context, e *engine.Engine, rows string) error {
	return e.Exec(ctx, fmt.Sprintf("CREATE OR REPLACE TABLE %s AS %s", t.name, t.pack(rows)))
}

// insert appends the rows of a query, and returns how many they are.
func (t *copiedTable) insert(ctx context.Context, e *engine.Engine, rows string) (int64, error) {
	inserted, err := engine.Column[int64](ctx, e, fmt.Sprintf("INSERT INTO %s %s", t.name, t.pack(rows)))
	if err != nil {
		return 0, err
	}
	return inserted[0], nil
}

// drop removes the table. The zero value has none.
func (t *copiedTable) drop(ctx context.Context, e *engine.Engine) error {
	if t.name == "" {
		return nil
	}
	return e.Exec(ctx, "DROP TABLE IF EXISTS "+t.name)
}

// pack returns a query for some rows of the source, in the form that the copy has.
func (t *copiedTable) pack(rows string) string {
	values := engine.List(t.columns, func(name string) string {
		if t.typeOf(name) == warehouse.Instant {
			return "epoch_us(" + engine.Name(name) + ")"
		}
		return engine.Name(name)
	})
	const query = "SELECT hash(ssoid) AS _user, CAST(json_array(%s) AS VARCHAR) AS _values FROM (%s)"
	return fmt.Sprintf(query, values, rows)
}

// dueRows returns a query for the present rows of the users in the step due.
// It may also give rows of other users whose ids have the same hash.
func (t *copiedTable) dueRows() string {
	columns := make([]string, len(t.columns))
	for i, name := range t.columns {
		value := fmt.Sprintf("CAST(_texts[%d] AS %s)", i+1, t.typeOf(name))
		if t.typeOf(name) == warehouse.Instant {
			value = fmt.Sprintf("make_timestamptz(CAST(_texts[%d] AS BIGINT))", i+1)
		}
		columns[i] = value + " AS " + engine.Name(name)
	}
	versions := fmt.Sprintf(`SELECT %s FROM (
		SELECT from_json(_values, '["VARCHAR"]') AS _texts FROM %s WHERE _user IN (SELECT hash(ssoid) FROM due))`,
		strings.Join(columns, ", "), t.name)
	return fmt.Sprintf(`SELECT * FROM (%s)
		QUALIFY row_number() OVER (PARTITION BY %s ORDER BY _commit DESC) = 1 AND NOT _deleted`,
		versions, t.source.KeySQL())
}

func (t *copiedTable) typeOf(name string) warehouse.Type {
	for _, c := range slices.Concat(t.source.Columns, t.source.SystemColumns()) {
		if c.Name == name {
			return c.Type
		}
	}
	// Any other column is an attribute, and those are stored as text.
	return warehouse.Text
}
