package load

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"healthctl/etl/cdc/change"
	"healthctl/etl/format"
	"healthctl/etl/load/builtin"
	"healthctl/etl/load/declared"
	"healthctl/etl/load/staging"
	"healthctl/etl/parse"
	"healthctl/internal/intern"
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
	// finalErr is what is wrong with the sheet unless its header grows.
	finalErr error
}

// HeaderError says that the columns of an input do not suit its table.
type HeaderError struct{ error }

func (e HeaderError) Unwrap() error { return e.error }

// Read runs read, and at the same time stores the records that it adds to its feed.
func (l *Load) Read(ctx context.Context, read func(context.Context, *format.Feed) error) error {
	readNewLines := func(ctx context.Context, out *format.Feed) error {
		out.LoadedLines = l.input.loadedLines()
		out.SendsLoaded = l.input.ReadsLoadedLines
		return read(ctx, out)
	}
	if l.input.Format != "" {
		return format.Stream(ctx, l.loader.blocks, readNewLines, l.replayBlock)
	}
	return format.Consumer{Records: l.storeBlock, Columns: l.storeColumns}.Stream(ctx, l.loader.blocks, readNewLines)
}

// storeColumns stores the ordinary rows of a batch from a position on, and returns their number.
func (l *Load) storeColumns(ctx context.Context, b *format.Block, batch *format.Batch, from int) (int, error) {
	if b.Sheet.Personal {
		return 0, nil
	}
	sheet, err := l.bind(ctx, b)
	if err != nil {
		return 0, err
	}
	bound, isBuiltin := sheet.binding.(*builtin.Binding)
	if !isBuiltin {
		return 0, nil
	}
	stored, err := bound.StoreOrdinary(ctx, batch, from)
	l.Result.Rows += int64(stored)
	return stored, staging.FatalCause(err)
}

func (l *Load) storeBlock(ctx context.Context, b *format.Block) error {
	if b.Sheet.Personal && !l.input.TakesExported(b.Sheet.Table) {
		return nil
	}
	sheet, err := l.bind(ctx, b)
	if err != nil {
		return err
	}
	for records := range slices.Chunk(b.Records, intern.BatchTexts) {
		if bound, isBuiltin := sheet.binding.(*builtin.Binding); isBuiltin {
			bound.Expect(records)
		}
		for i := range records {
			if err := l.storeRecord(ctx, sheet, b, &records[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *Load) storeRecord(ctx context.Context, sheet *boundSheet, b *format.Block, r *format.Record) error {
	if r.IsTotal {
		l.Result.TotalLines = append(l.Result.TotalLines, r.Line)
		return nil
	}
	l.tx.NoReadings = 0
	fault := sheet.Store(ctx, b, r)
	if r.Loaded {
		return staging.FatalCause(fault)
	}
	l.Result.NoReading += l.tx.NoReadings
	switch {
	case fault == nil:
		l.Result.Rows++
		return nil
	case errors.Is(fault, staging.ErrNoReading):
		return nil
	}
	if b.Sheet.IsResult {
		fault = fmt.Errorf("in row %d of the query's result, %w", r.Line, fault)
	}
	origin := change.Origin{Place: l.input.Name, Line: r.Line, Text: r.String(b.Sheet.Separator)}
	if settings, _ := l.input.Declared.Get(sheet.table); len(settings.Exclude) > 0 {
		// In a bad row, any cell may be the excluded one. So neither the text nor the reason has a value.
		return l.rejectWithText(staging.Unquoted(fault), origin, withheldText, sheet.table, "")
	}
	return l.reject(fault, origin, sheet.table, sheet.UserID(r))
}

// bind returns the binding of a block's sheet. It makes a new one whenever the header has grown.
func (l *Load) bind(ctx context.Context, b *format.Block) (*boundSheet, error) {
	if known := l.sheets[b.Sheet]; known != nil && len(known.header) == len(b.Header) {
		return known, nil
	}
	s := b.SheetSoFar()
	if l.input.MayBeNoData() && (matcher{l.input.ReadOptions}).Fit(s).Known == 0 {
		return nil, l.input.notOfTable(s)
	}
	sheet := &boundSheet{table: l.input.declaredTable(s), header: b.Header}
	var err error
	if sheet.table != "" {
		sheet.binding, err = l.bindDeclared(ctx, sheet.table, b.Header)
		settings, _ := l.input.Declared.Get(sheet.table)
		sheet.finalErr = declared.CheckMap(settings, b.Header, l.input.mapping())
	} else {
		err = l.bindBuiltin(ctx, sheet, s)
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
	bound, err := w.BindSheet(header, l.input.mapping())
	if err != nil {
		return nil, HeaderError{err}
	}
	return bound, nil
}

func (l *Load) bindBuiltin(ctx context.Context, bound *boundSheet, sheet *format.Sheet) error {
	layout, err := l.input.layout(sheet)
	if l.input.isOtherData(layout) {
		return l.input.notOfTable(sheet)
	}
	if err != nil {
		return HeaderError{err}
	}
	w, err := l.builtinWriter(ctx, layout.Table, sheet)
	if err != nil {
		return err
	}
	for _, name := range layout.Ignored {
		if !slices.Contains(l.Result.Ignored, name) {
			l.Result.Ignored = append(l.Result.Ignored, name)
		}
	}
	bound.binding = w.Bind(layout)
	bound.table = layout.Table.Name
	bound.finalErr = layout.FinalErr()
	return nil
}
