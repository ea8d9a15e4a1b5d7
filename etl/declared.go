package etl

import (
	"context"
	"errors"
	"maps"
	"slices"

	"healthctl/etl/cdc/change"
	"healthctl/etl/format"
	"healthctl/etl/parse"
	"healthctl/internal/naming"
	"healthctl/warehouse"
)

// declaredFor returns the declared table that a sheet is for, or "". Of several names, the longest wins.
func (r ReadOptions) declaredFor(s *format.Sheet) (name string) {
	if _, declared := r.Declared.Get(r.Table); s.Table != nil || r.Table != "" && !declared {
		return ""
	} else if declared {
		return r.Table
	}
	for _, d := range r.Declared {
		if builtIn := tableByName(s.Name); named(s.Name, d.Name) && len(d.Name) > len(name) && (builtIn == nil || len(d.Name) > len(builtIn.Name)) {
			name = d.Name
		}
	}
	return name
}

// declaredColumns returns a header's columns, named as the settings name them.
func (r ReadOptions) declaredColumns(table string, header []string) []warehouse.Column {
	t, _ := r.Declared.Get(table)
	known := slices.Concat(t.Key, []string{t.Date}, t.Columns.Names())
	columns := make([]warehouse.Column, len(header))
	for i, h := range header {
		if columns[i].Name = naming.Column(h); squash(h) == "" {
			continue
		}
		if at := slices.IndexFunc(known, func(name string) bool { return squash(name) == squash(h) }); at >= 0 {
			columns[i].Name = known[at]
		}
		for target, source := range r.Map {
			if squash(source) == squash(h) {
				columns[i].Name = target
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.Set)) {
		columns = append(columns, warehouse.Column{Name: name})
	}
	return columns
}

func (r ReadOptions) declaredFit(table string, s *format.Sheet) (f format.Fit) {
	t, _ := r.Declared.Get(table)
	for _, c := range r.declaredColumns(table, s.Header) {
		if slices.Contains(t.Key, c.Name) {
			f.Known++
		}
	}
	f.Complete = f.Known >= len(t.Key)
	return f
}

// declaredSheet is a sheet bound to a declared table.
type declaredSheet struct {
	binding binding
	width   int
	// deleted is the position of that column, or -1.
	deleted   int
	constants []format.Cell
}

func (l *loader) bindSheet(m *mirror, b *format.Block) (s *declaredSheet, err error) {
	if s := l.sheets[b.Sheet]; s != nil && s.width == len(b.Header) {
		return s, nil
	}
	columns := l.options.declaredColumns(m.Name, b.Header)
	s = &declaredSheet{width: len(b.Header), deleted: -1}
	for i, c := range columns {
		if _, own := m.settings.Columns.Get(c.Name); c.Name == deletedColumn && !own {
			s.deleted, columns[i].Name = i, ""
		} else if c.Name != "" && slices.Index(columns, c) < i {
			return nil, errors.New("it has two columns for " + c.Name + "; remove one")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(l.options.Set)) {
		s.constants = append(s.constants, format.TextCell(l.options.Set[name]))
	}
	if l.sheets[b.Sheet] = s; b.Sheet.Separator != ';' {
		l.numbers.Usual = parse.DecimalPoint
	}
	s.binding, err = m.bind(columns)
	return s, err
}

// checkDeclared loads a block of a file into a declared table.
func (l *loader) checkDeclared(ctx context.Context, table string, b *format.Block) error {
	m, err := l.mirrorOf(ctx, table)
	if err != nil {
		return err
	}
	s, err := l.bindSheet(m, b)
	if err != nil {
		return err
	}
	var padded []format.Cell
	for i := range b.Records {
		r := &b.Records[i]
		cells := r.Cells
		if len(s.constants) > 0 {
			padded = append(append(append(padded[:0], cells...), make([]format.Cell, s.width-len(cells))...), s.constants...)
			cells = padded
		}
		if err := s.store(m, r, cells); err == nil {
			l.result.Rows++
		} else if err := l.drop(err, change.Origin{Place: l.source.Name, Line: r.Line, Text: r.String(b.Sheet.Separator)}, table, ""); err != nil {
			return err
		}
	}
	return nil
}

func (s *declaredSheet) store(m *mirror, r *format.Record, cells []format.Cell) error {
	if r.Fault != "" {
		return errors.New(r.Fault)
	}
	e := upserts
	if s.deleted >= 0 && s.deleted < len(cells) {
		if deleted, err := truthOf(&cells[s.deleted]); err != nil {
			return err
		} else if deleted {
			e = m.unsureDeletion()
		}
	}
	return m.put(s.binding, cells, r.Line, e, false)
}

// replay applies a block of a dump.
func (l *loader) replay(ctx context.Context, b *format.Block) error {
	if l.dump == nil {
		l.dump = newApplier(ctx, l, l.options.Declared)
		l.decoder = decoderFor(l.options.Format, l.options.Declared)
	}
	for _, r := range b.Records {
		if err := l.decoder.Deliver(change.Origin{Place: l.source.Name, Line: r.Line, Text: r.Text}, l.dump); err != nil {
			return err
		}
	}
	return nil
}
