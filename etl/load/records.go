package load

import (
	"context"
	"slices"

	"healthctl/etl/cdc/change"
	"healthctl/etl/format"
	"healthctl/etl/parse"
)

// binding stores the records of one sheet. It is a builtin.Binding or a declared.SheetBinding.
type binding interface {
	// Store adds one record of a block to the table, or returns what is wrong with the record.
	Store(context.Context, *format.Block, *format.Record) error
	// UserID returns the user under whom a rejected record is kept, or "".
	UserID(*format.Record) string
}

// boundSheet is a sheet with the binding for its header.
type boundSheet struct {
	binding
	table  string
	header []string
}

// Read runs read, and at the same time stores the records that it adds to its feed.
func (l *Load) Read(ctx context.Context, read func(context.Context, *format.Feed) error) error {
	readNewLines := func(ctx context.Context, out *format.Feed) error {
		out.LoadedLines = l.input.loadedLines()
		return read(ctx, out)
	}
	if l.input.Format != "" {
		return format.Stream(ctx, l.loader.blocks, readNewLines, l.replayBlock)
	}
	return format.Stream(ctx, l.loader.blocks, readNewLines, l.storeBlock)
}

func (l *Load) storeBlock(ctx context.Context, b *format.Block) error {
	sheet, err := l.bind(ctx, b)
	if err != nil {
		return err
	}
	for i := range b.Records {
		r := &b.Records[i]
		fault := sheet.Store(ctx, b, r)
		if fault == nil {
			l.Result.Rows++
			continue
		}
		origin := change.Origin{Place: l.input.Name, Line: r.Line, Text: r.String(b.Sheet.Separator)}
		if err := l.reject(fault, origin, sheet.table, sheet.UserID(r)); err != nil {
			return err
		}
	}
	return nil
}

// bind returns the binding of a block's sheet. It makes a new one whenever the header has grown.
func (l *Load) bind(ctx context.Context, b *format.Block) (*boundSheet, error) {
	if known := l.sheets[b.Sheet]; known != nil && len(known.header) == len(b.Header) {
		return known, nil
	}
	sheet := &boundSheet{table: l.input.declaredTable(b.Sheet), header: b.Header}
	var err error
	if sheet.table != "" {
		sheet.binding, err = l.bindDeclared(ctx, sheet.table, b.Header)
	} else {
		sheet.binding, sheet.table, err = l.bindBuiltin(ctx, b)
	}
	if err != nil {
		return nil, err
	}
	// Semicolons are the separator of the countries that write decimal commas.
	if b.Sheet.Separator != ';' {
		l.tx.Numbers.Usual = parse.DecimalPoint
	}
	l.sheets[b.Sheet] = sheet
	return sheet, nil
}

func (l *Load) bindDeclared(ctx context.Context, table string, header []string) (binding, error) {
	w, err := l.declaredWriter(ctx, table)
	if err != nil {
		return nil, err
	}
	return w.BindSheet(header, l.input.mapping())
}

func (l *Load) bindBuiltin(ctx context.Context, b *format.Block) (_ binding, table string, _ error) {
	// The reader may still be adding to the sheet's own header, so that field must not be read here.
	sheet := &format.Sheet{
		Name:      b.Sheet.Name,
		Table:     b.Sheet.Table,
		Header:    b.Header,
		Loose:     b.Sheet.Loose,
		Separator: b.Sheet.Separator,
		Exported:  b.Sheet.Exported,
		Clears:    b.Sheet.Clears,
	}
	layout, err := l.input.layout(sheet)
	if err != nil {
		return nil, "", err
	}
	w, err := l.builtinWriter(ctx, layout.Table, sheet)
	if err != nil {
		return nil, "", err
	}
	for _, name := range layout.Ignored {
		if !slices.Contains(l.Result.Ignored, name) {
			l.Result.Ignored = append(l.Result.Ignored, name)
		}
	}
	return w.Bind(layout), layout.Table.Name, nil
}
