package cdc

import (
	"fmt"
	"slices"
	"strings"

	"healthctl/etl/cdc/change"
	"healthctl/etl/load/declared"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// Altered gives a table its present columns. If the log cannot fill them, it marks the table for a new copy.
func (f *follower) Altered(remote string) error {
	if f.db == nil {
		return nil
	}
	at := slices.IndexFunc(f.tables, func(t declaredTable) bool { return declared.RemoteName(t) == remote })
	t := f.tables[at]
	schema, err := f.db.Describe(f.ctx, remote)
	if err != nil {
		return err
	}
	key, err := keyOf(t, schema)
	if err != nil {
		return err
	}
	hadBatch := f.batch != nil
	w, err := f.writer(remote)
	if err != nil {
		return err
	}
	before := w.Table()
	keyChanged := len(w.Columns) > 0 && (!slices.Equal(w.Key, key) || w.Date != t.Value.Date)
	misfit, err := w.Define(schema, key)
	if err != nil {
		return err
	}
	f.batch.ForgetShapes()
	if keyChanged {
		// Rows that are stored under another key cannot be compared with new ones.
		misfit = "its key or its date is another"
		// The rollups keep their summaries until the new copy is complete.
		everything := warehouse.Purge{Condition: "true", KeepOutput: true}
		if _, err := f.warehouse.Purge(f.ctx, before, everything); err != nil {
			return err
		}
	}
	if request, needsCopy := f.updateIdentity(t.Name, schema, misfit); needsCopy {
		return f.RequestResync(request)
	}
	if !hadBatch && !w.Redefined() {
		return f.closeBatch()
	}
	return nil
}

// updateIdentity records what identifies a table and its columns, and reports whether the table needs a copy.
// misfit is a reason for a copy that is already known, or "".
func (f *follower) updateIdentity(table string, schema *change.Schema, misfit string) (change.ResyncRequest, bool) {
	identity := tableIdentity(schema.Table, schema.Identity)
	state := f.state.Tables[table]
	if state == nil {
		f.state.Tables[table] = &tableState{New: true, Identity: identity, ColumnIDs: schema.ColumnIDs}
		return change.ResyncRequest{Table: schema.Table}, true
	}
	request := change.ResyncRequest{Table: schema.Table, Reason: misfit}
	for name, id := range schema.ColumnIDs {
		if old, known := state.ColumnIDs[name]; known && old != id {
			request.Reason = fmt.Sprintf("the column %s is another than before", name)
		}
	}
	if state.Identity != identity {
		request.Reason = "a table was swapped in, or its partitions were changed"
		request.Archives = true
	}
	state.Identity = identity
	state.ColumnIDs = schema.ColumnIDs
	return request, request.Reason != ""
}

// keyOf returns the columns by which a table's rows are stored and read.
// A log names a row by its primary key, so that is used where there is one.
func keyOf(t declaredTable, schema *change.Schema) ([]string, error) {
	declaredKey := t.Value.Key
	described := tables.Declared{Columns: schema.Columns}
	for _, name := range append(slices.Clone(declaredKey), t.Value.Date) {
		if name != "" && described.Index(name) < 0 {
			return nil, change.Refuse(fmt.Errorf("tables.%s: %s has no column %s", t.Name, schema.Table, name))
		}
	}
	if len(schema.Unique) == 0 {
		return described.Spelled(declaredKey...), nil
	}
	for _, unique := range schema.Unique {
		if containsAll(declaredKey, unique) {
			return schema.Unique[0], nil
		}
	}
	return nil, change.Refuse(
		fmt.Errorf("tables.%s: rows may share the key %v; use %v", t.Name, declaredKey, schema.Unique[0]))
}

// containsAll reports whether names has each of the wanted names, in any letter case.
func containsAll(names, wanted []string) bool {
	for _, w := range wanted {
		if !slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, w) }) {
			return false
		}
	}
	return true
}
