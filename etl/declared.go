package etl

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"

	"healthctl/etl/cdc/change"
	"healthctl/internal/naming"
	"healthctl/warehouse"
)

// declaredFor returns the declared table that a sheet is for, or "". Of several names, the longest wins.
func (r ReadOptions) declaredFor(s *sheet) (name string) {
	if _, declared := r.Declared.Get(r.Table); s.table != nil || r.Table != "" && !declared {
		return ""
	} else if declared {
		return r.Table
	}
	for _, d := range r.Declared {
		if builtIn := tableByName(s.name); named(s.name, d.Name) && len(d.Name) > len(name) && (builtIn == nil || len(d.Name) > len(builtIn.Name)) {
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

func (r ReadOptions) declaredFit(table string, s *sheet) (f fit) {
	t, _ := r.Declared.Get(table)
	for _, c := range r.declaredColumns(table, s.header) {
		if slices.Contains(t.Key, c.Name) {
			f.known++
		}
	}
	f.whole = f.known >= len(t.Key)
	return f
}

// declaredSheet is a sheet bound to a declared table.
type declaredSheet struct {
	binding binding
	width   int
	// deleted is the position of that column, or -1.
	deleted   int
	constants []cell
}

func (l *loader) bindSheet(m *mirror, b *block) (s *declaredSheet, err error) {
	if s := l.sheets[b.sheet]; s != nil && s.width == len(b.header) {
		return s, nil
	}
	columns := l.options.declaredColumns(m.Name, b.header)
	s = &declaredSheet{width: len(b.header), deleted: -1}
	for i, c := range columns {
		if _, own := m.settings.Columns.Get(c.Name); c.Name == deletedColumn && !own {
			s.deleted, columns[i].Name = i, ""
		} else if c.Name != "" && slices.Index(columns, c) < i {
			return nil, errors.New("it has two columns for " + c.Name + "; remove one")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(l.options.Set)) {
		s.constants = append(s.constants, textOf(l.options.Set[name]))
	}
	if l.sheets[b.sheet] = s; b.sheet.separator != ';' {
		l.numbers.usual = DecimalPoint
	}
	s.binding, err = m.bind(columns)
	return s, err
}

// checkDeclared loads a block of a file into a declared table.
func (l *loader) checkDeclared(ctx context.Context, table string, b *block) error {
	m, err := l.mirrorOf(ctx, table)
	if err != nil {
		return err
	}
	s, err := l.bindSheet(m, b)
	if err != nil {
		return err
	}
	var padded []cell
	for i := range b.records {
		r := &b.records[i]
		cells := r.cells
		if len(s.constants) > 0 {
			padded = append(append(append(padded[:0], cells...), make([]cell, s.width-len(cells))...), s.constants...)
			cells = padded
		}
		if err := s.store(m, r, cells); err == nil {
			l.result.Rows++
		} else if err := l.drop(err, change.Origin{Place: l.source.name, Line: r.line, Text: r.String(b.sheet.separator)}, table, ""); err != nil {
			return err
		}
	}
	return nil
}

func (s *declaredSheet) store(m *mirror, r *record, cells []cell) error {
	if r.fault != "" {
		return errors.New(r.fault)
	}
	e := upserts
	if s.deleted >= 0 && s.deleted < len(cells) {
		if deleted, err := truthOf(&cells[s.deleted]); err != nil {
			return err
		} else if deleted {
			e = m.unsureDeletion()
		}
	}
	return m.put(s.binding, cells, r.line, e, false)
}

// readMessages reads a dump of change messages, one to a line.
func readMessages(text *bufio.Reader, out *feed) error {
	s := &sheet{}
	for line := int64(1); ; line++ {
		message, err := text.ReadSlice('\n')
		if errors.Is(err, bufio.ErrBufferFull) {
			return atLine(line, "%w", errLongRow)
		}
		if out.isLoaded(line, message) {
			message = nil
		}
		r, full := out.add(s, line, 0, len(message))
		if full == nil {
			r.text = strings.TrimSpace(string(message))
		}
		if errors.Is(err, io.EOF) {
			return full
		} else if err := cmp.Or(err, full); err != nil {
			return err
		}
	}
}

// replay applies a block of a dump.
func (l *loader) replay(ctx context.Context, b *block) error {
	if l.dump == nil {
		l.dump = newApplier(ctx, l, l.options.Declared)
		l.decoder = decoderFor(l.options.Format, l.options.Declared)
	}
	for _, r := range b.records {
		if err := l.decoder.Deliver(change.Origin{Place: l.source.name, Line: r.line, Text: r.text}, l.dump); err != nil {
			return err
		}
	}
	return nil
}
