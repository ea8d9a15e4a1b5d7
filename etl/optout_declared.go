package etl

import (
	"errors"
	"slices"

	"healthctl/etl/format"
	"healthctl/warehouse/tables"
)

// mirrorOptOuts follows the opt-outs of a declared table that feeds users. A row that the
// declared table rejects is never passed on, so its opt-out has to be noted here.
type mirrorOptOuts struct {
	// columns gives the positions of the columns that become opt_out.
	columns []int
	// all is for the case that the whole load is refused.
	all, rejected optOutLog
}

func (m *mirror) findOptOutColumns() {
	m.optOuts.columns = nil
	if m.into != tables.Users || m.user < 0 {
		return
	}
	for target, source := range m.settings.Map {
		if m.into.AttributeName(target) == tables.OptOut {
			m.optOuts.columns = []int{m.Index(source)}
			return
		}
	}
	for i, c := range m.Columns {
		if m.into.AttributeName(c.Name) == tables.OptOut {
			m.optOuts.columns = append(m.optOuts.columns, i)
		}
	}
}

// noteOptOut logs a row. fault is why it was not stored, or nil.
func (m *mirror) noteOptOut(b binding, cells []format.Cell, fault error) {
	ssoid := b.cell(cells, m.user).String()
	for _, column := range m.optOuts.columns {
		in := b.cell(cells, column)
		if in.Kind <= format.KindNull || slices.Contains(noValue, in.Text) || !tables.IsOptedOut(in.String()) {
			continue
		}
		if checkID(ssoid) != nil || errors.Is(fault, errErased) {
			return
		}
		m.optOuts.all.state(ssoid, in.String())
		if fault != nil {
			m.optOuts.rejected.state(ssoid, in.String())
		}
		return
	}
	if fault == nil {
		delete(m.optOuts.all.stated, ssoid)
		delete(m.optOuts.rejected.stated, ssoid)
	}
}
