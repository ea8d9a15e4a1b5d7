package query

import (
	"bufio"
	"encoding/csv"
	"errors"
	"io"

	"healthctl/internal/layout"
)

// pageRows is how many rows are seen before the columns' widths are fixed.
const pageRows = 1000

func forTable(c resultColumn, value string) (newValue, name string) {
	return "coalesce(CAST(" + value + " AS VARCHAR), 'NULL')", c.name
}

// writeTable lines up rows that come as CSV, a page at a time.
func writeTable(r result, rows io.Reader, out io.Writer) error {
	input := bufio.NewReader(rows)
	columns := &layout.Columns{}
	var header []string
	for _, c := range r.columns {
		header, columns.Right = append(header, c.name), append(columns.Right, c.numeric())
	}
	reader, buffered := csv.NewReader(input), bufio.NewWriter(out)
	for done := false; !done; header = nil {
		var page [][]string
		for len(page) < pageRows && !done {
			row, err := reader.Read()
			if done = errors.Is(err, io.EOF); err != nil && !done {
				return err
			} else if !done {
				page = append(page, row)
			}
		}
		if header != nil {
			columns.Fit(append(page, header)...)
			page = append([][]string{header, columns.Rule()}, page...)
		}
		if err := errors.Join(columns.Print(buffered, page...), buffered.Flush()); err != nil {
			return err
		}
	}
	return nil
}
