package load

import (
	"cmp"

	"healthctl/etl/format"
	"healthctl/etl/load/builtin"
	"healthctl/etl/load/declared"
	"healthctl/internal/naming"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// Reader returns a reader of files that follows the options of the current input. Uploads need no scratch folder.
func (l *Load) Reader(scratch *warehouse.Scratch) format.Reader {
	r := l.input.ReadOptions
	return format.Reader{Matcher: matcher{r}, Encoding: r.Encoding, Messages: r.Format != "", Scratch: scratch}
}

// matcher answers the readers' questions about the tables.
type matcher struct{ options ReadOptions }

func (m matcher) Fit(s *format.Sheet) format.Fit {
	if name := m.options.declaredTable(s); name != "" {
		settings, _ := m.options.Declared.Get(name)
		return declared.Fit(settings, s.Header, m.options.mapping())
	}
	t := builtin.TableFor(s, m.options.Table)
	if t == nil {
		return format.Fit{}
	}
	layout := builtin.Match(t, s, m.options.mapping())
	known := layout.KnownColumns()
	return format.Fit{Known: known, Complete: known > 0 && layout.Err() == nil}
}

func (m matcher) NamesTable(title string) bool {
	return builtin.TableByFileName(title) != nil || m.options.declaredTable(&format.Sheet{Name: title}) != ""
}

func (m matcher) ColumnName(file, key string) string {
	s := &format.Sheet{Name: file}
	t := builtin.TableFor(s, m.options.Table)
	if t == nil || m.options.declaredTable(s) != "" {
		return naming.Column(key)
	}
	if t == tables.Users && t.AttributeName(key) == tables.OptOut {
		// Each key that means opt_out keeps its own cell, so that an opt-out wins within one object too.
		return key
	}
	return cmp.Or(builtin.InputColumn(t, key), naming.Column(key))
}

func (m matcher) CheckName(file string) error {
	s := &format.Sheet{Name: file}
	if m.options.declaredTable(s) != "" {
		return nil
	}
	_, err := m.options.builtinTable(s)
	return err
}

func (m matcher) CheckHeader(s *format.Sheet) error {
	_, err := m.options.layout(s)
	return err
}
