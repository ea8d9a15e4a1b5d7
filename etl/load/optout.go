package load

import (
	"context"
	"errors"
	"maps"

	"healthctl/etl/format"
	"healthctl/etl/load/staging"
	"healthctl/warehouse/tables"
)

// KeepOptOuts commits the opt-outs that a refused load has read, and nothing else of it. It may follow Close.
func (l *Load) KeepOptOuts(ctx context.Context) error {
	optOuts := staging.OptOuts{}
	for _, w := range l.builtin {
		maps.Copy(optOuts, w.OptOuts())
	}
	for _, w := range l.declared {
		maps.Copy(optOuts, w.OptOuts())
	}
	if len(optOuts) == 0 {
		return nil
	}
	err := ErrReadAgain
	for attempt := 0; errors.Is(err, ErrReadAgain) && attempt < MaxAttempts; attempt++ {
		err = l.loader.commitOptOuts(ctx, optOuts)
	}
	if err != nil {
		return format.AsStorageError(err)
	}
	return format.AsStorageError(l.tx.Warehouse.Compact(ctx, tables.Users))
}

func (l *Loader) commitOptOuts(ctx context.Context, optOuts staging.OptOuts) (err error) {
	load, err := l.Begin(ctx, Input{})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, load.Close()) }()
	if err := load.addOptOuts(ctx, optOuts); err != nil {
		return err
	}
	return load.Commit(ctx)
}

func (l *Load) addOptOuts(ctx context.Context, optOuts staging.OptOuts) error {
	if len(optOuts) == 0 {
		return nil
	}
	w, err := l.builtinWriter(ctx, tables.Users, &format.Sheet{})
	if err != nil {
		return err
	}
	return w.AddOptOuts(optOuts)
}
