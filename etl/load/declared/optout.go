package declared

import (
	"errors"

	"healthctl/etl/format"
	"healthctl/etl/load/staging"
	"healthctl/warehouse/tables"
)

// optOutState follows the opt-outs of a table whose rows go into users. A row that
// this table rejects never reaches users, so its opt-out has to be noted here.
type optOutState struct {
	// columns gives the positions of the columns that become opt_out.
	columns       []int
	all, rejected staging.OptOuts
}

// OptOuts returns the opt-outs that the load has read so far.
func (w *Writer) OptOuts() staging.OptOuts { return w.optOuts.all }

// RejectedOptOuts returns those of them whose rows were rejected.
func (w *Writer) RejectedOptOuts() staging.OptOuts { return w.optOuts.rejected }

func (w *Writer) optOutColumns() []int {
	if w.into != tables.Users || w.userAt < 0 {
		return nil
	}
	for target, source := range w.settings.Map {
		if w.into.AttributeName(target) == tables.OptOut {
			return []int{w.Index(source)}
		}
	}
	var columns []int
	for i, c := range w.Columns {
		if w.into.AttributeName(c.Name) == tables.OptOut {
			columns = append(columns, i)
		}
	}
	return columns
}

// noteOptOut records what a row says about opting out. fault is why the row was not stored, or nil.
func (w *Writer) noteOptOut(p positions, cells []format.Cell, fault error) {
	ssoid := p.cell(cells, w.userAt).String()
	for _, column := range w.optOuts.columns {
		c := p.cell(cells, column)
		if c.Kind <= format.KindNull || staging.IsMissingText(c.Text) || !tables.IsOptedOut(c.String()) {
			continue
		}
		if staging.CheckID(ssoid) != nil || errors.Is(fault, staging.ErrErased) {
			return
		}
		w.optOuts.all.Add(ssoid, c.String())
		if fault != nil {
			w.optOuts.rejected.Add(ssoid, c.String())
		}
		return
	}
	if fault == nil {
		delete(w.optOuts.all, ssoid)
		delete(w.optOuts.rejected, ssoid)
	}
}
