package tables

import (
	"context"
	"errors"
	"slices"

	"healthctl/warehouse"
)

// Pin returns a snapshot of some built-in tables and of the wanted declared tables. It also returns the latter.
func Pin(
	ctx context.Context,
	w *warehouse.Warehouse,
	builtIn []*warehouse.Table,
	wanted func(*Declared) bool,
) (*warehouse.Snapshot, []*Declared, error) {
	before, err := AllDeclared(ctx, w)
	if err != nil {
		return nil, nil, err
	}
	pinned := slices.Clone(builtIn)
	for _, d := range before {
		if wanted(d) {
			pinned = append(pinned, d.Table())
		}
	}
	s, err := w.Snapshot(ctx, pinned...)
	if err != nil || len(pinned) == len(builtIn) {
		return s, nil, err
	}
	// Columns are read again, since they must be at least as new as the files.
	after, err := AllDeclared(ctx, w)
	if err != nil {
		return nil, nil, errors.Join(err, s.Close())
	}
	return s, slices.DeleteFunc(after, func(d *Declared) bool { return Find(pinned, d.Name) == nil }), nil
}
