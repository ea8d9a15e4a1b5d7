package etl

import (
	"cmp"
	"errors"

	"healthctl/etl/format"
	"healthctl/internal/naming"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// matcher answers the readers' questions about the tables.
type matcher struct{ options ReadOptions }

func (m matcher) Fit(s *format.Sheet) format.Fit { return m.options.fit(s) }

func (m matcher) NamesTable(title string) bool {
	return tableByName(title) != nil || m.options.declaredFor(&format.Sheet{Name: title}) != ""
}

func (m matcher) ColumnName(file, key string) string {
	s := &format.Sheet{Name: file}
	t, err := m.options.tableFor(s)
	if err != nil || m.options.declaredFor(s) != "" {
		return naming.Column(key)
	}
	if t == tables.Users && t.AttributeName(key) == tables.OptOut {
		// Each spelling keeps its own cell, so that an opt-out wins within one object too.
		return key
	}
	return cmp.Or(inputColumn(t, key), naming.Column(key))
}

func (m matcher) CheckName(file string) error {
	s := &format.Sheet{Name: file}
	if m.options.declaredFor(s) != "" {
		return nil
	}
	_, err := m.options.tableFor(s)
	return err
}

func (m matcher) CheckHeader(s *format.Sheet) error {
	l, err := m.options.layOut(s)
	if err != nil {
		return err
	}
	return errors.Join(l.faults...)
}

// reader returns a reader of files that follows the options.
func (r ReadOptions) reader(scratch *warehouse.Scratch) format.Reader {
	return format.Reader{Matcher: matcher{r}, Encoding: r.Encoding, Messages: r.Format != "", Scratch: scratch}
}
