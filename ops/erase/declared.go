package erase

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"healthctl/internal/engine"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// userColumn returns the column in which a declared table holds users' ids, or "" if it has none.
func (e Eraser) userColumn(d *tables.Declared) string {
	for _, name := range []string{d.User, e.UserColumns[d.Name]} {
		if i := d.Index(name); i >= 0 {
			return d.Columns[i].Name
		}
	}
	return ""
}

// saveUserColumns stores those columns with their tables, so that later loads drop the erased users' rows.
// The caller holds the tables' locks.
func (e Eraser) saveUserColumns(ctx context.Context) (err error) {
	declared, err := tables.AllDeclared(ctx, e.Warehouse)
	declared = slices.DeleteFunc(declared, func(d *tables.Declared) bool {
		return d.Index(d.User) >= 0 || e.userColumn(d) == ""
	})
	if err != nil || len(declared) == 0 {
		return err
	}
	tx, err := e.Warehouse.Begin(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, tx.Close()) }()
	for _, d := range declared {
		d.User = e.userColumn(d)
		d.Save(tx)
	}
	return tx.Commit(ctx)
}

// purgeDeclared removes the users' rows from a declared table. Where a key has passed to them from
// someone else, its earlier versions go too: without the users' row, one of those would be current again.
func (e Eraser) purgeDeclared(ctx context.Context, t *warehouse.Table, column string, ssoids []string,
) (rows int64, err error) {
	p := rowsOf(t, column, ssoids)
	if slices.Contains(t.Key, column) {
		return e.Warehouse.Purge(ctx, t, p)
	}
	db, err := e.Warehouse.Engine()
	if err != nil {
		return 0, err
	}
	s, err := e.Warehouse.Snapshot(ctx, t)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	path, err := s.Path(".parquet")
	if err != nil {
		return 0, err
	}
	key := engine.List(t.Key, engine.Name)
	theirs := fmt.Sprintf("SELECT %s, %s AS __latest FROM (%s) WHERE %s",
		key, warehouse.CommitColumn, s.Changes(t, warehouse.Region{}, 0), p.Condition)
	keys, err := db.WriteParquet(ctx, theirs, path)
	if err != nil {
		return 0, err
	}
	if keys > 0 {
		// A later version is someone else's, who has taken the key over meanwhile.
		p.Condition += fmt.Sprintf(" OR EXISTS (FROM (SELECT row(%[1]s) AS __key, __latest FROM %[2]s) "+
			"WHERE __key = row(%[1]s) AND %[3]s <= __latest)", key, engine.ReadParquet(path), warehouse.CommitColumn)
	}
	return e.Warehouse.Purge(ctx, t, p)
}
