package load

import (
	"context"
	"fmt"

	"healthctl/etl/format"
)

// Rows is typed rows that Go code hands in. They pass the same checks as the records of a file.
type Rows struct {
	Columns []string
	// Cells has the cells of each row, in the order of Columns. A row may leave out its last
	// cells, and a column that every row leaves out is not added to the table.
	Cells [][]format.Cell
}

// Add appends a row.
func (r *Rows) Add(cells ...format.Cell) { r.Cells = append(r.Cells, cells) }

// Size returns about how many bytes the rows hold.
func (r *Rows) Size() int {
	size := 0
	for _, cells := range r.Cells {
		size += sizeOf(cells)
	}
	return size
}

func sizeOf(cells []format.Cell) int {
	const cellBytes = 32
	size := cellBytes * len(cells)
	for i := range cells {
		size += len(cells[i].Text)
	}
	return size
}

// ReadRows stores typed rows in the table that the input's options name. A row's number stands for its line.
func (l *Load) ReadRows(ctx context.Context, rows *Rows) error {
	width := 0
	for _, cells := range rows.Cells {
		width = max(width, len(cells))
	}
	if width > len(rows.Columns) {
		return fmt.Errorf("a row has %d cells, and there are %d columns", width, len(rows.Columns))
	}
	if width > format.MaxColumns {
		return format.ErrTooManyColumns
	}
	sheet := &format.Sheet{Name: l.input.Name, Header: rows.Columns[:width]}
	return l.Read(ctx, func(_ context.Context, out *format.Feed) error {
		for i, cells := range rows.Cells {
			r, err := out.Add(sheet, int64(i+1), len(cells), sizeOf(cells))
			if err != nil {
				return err
			}
			copy(r.Cells, cells)
		}
		return nil
	})
}
