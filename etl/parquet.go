package etl

import (
	"context"
	"fmt"
	"os"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"healthctl/internal/batches"
	"healthctl/internal/progress"
)

// readParquet reads a Parquet file. A row's number stands for its line.
func readParquet(ctx context.Context, path string, s *sheet, out *feed, bar *progress.Bar) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	file, err := batches.Open(path)
	if err != nil {
		return fmt.Errorf("the Parquet file is damaged or cut short: %w", err)
	}
	defer file.Close()
	for _, field := range file.Schema.Fields() {
		s.header = append(s.header, field.Name)
	}
	if len(s.header) > mostColumns {
		return errColumns
	}
	if err := out.begin(s); err != nil {
		return err
	}
	var line int64
	return file.Each(ctx, blockCells/max(1, len(s.header)), func(batch arrow.RecordBatch) error {
		records, err := out.addBatch(s, line+1, int(batch.NumRows()))
		if err != nil {
			return err
		}
		line += batch.NumRows()
		bar.Add(info.Size() * batch.NumRows() / file.Rows)
		return fillRecords(records, batch.Columns())
	})
}

func fillRecords(records []record, columns []arrow.Array) error {
	for i, column := range columns {
		if err := fillColumn(records, i, column); err != nil {
			return err
		}
	}
	return nil
}

func fillColumn(records []record, i int, column arrow.Array) error {
	switch a := column.(type) {
	case *array.String:
		return fillTexts(records, i, a)
	case *array.LargeString:
		return fillTexts(records, i, a)
	case *array.Int64:
		fillWhole(records, i, wholeCell, a.Values())
	case *array.Int32:
		fillWhole(records, i, wholeCell, a.Values())
	case *array.Date32:
		fillWhole(records, i, dateCell, a.Values())
	case *array.Float64:
		for row, f := range a.Values() {
			records[row].cells[i] = floatOf(f)
		}
	case *array.Timestamp:
		fillTimes(records, i, a)
	default:
		return fillTexts(records, i, spelled{a})
	}
	for row := 0; column.NullN() > 0 && row < len(records); row++ {
		if column.IsNull(row) {
			records[row].cells[i] = cell{}
		}
	}
	return nil
}

func fillWhole[T ~int32 | ~int64](records []record, i int, kind cellKind, values []T) {
	for row, n := range values {
		c := &records[row].cells[i]
		c.kind, c.n = kind, int64(n)
	}
}

func fillTimes(records []record, i int, a *array.Timestamp) {
	t := a.DataType().(*arrow.TimestampType)
	kind := instantCell
	if t.TimeZone == "" {
		kind = clockCell
	}
	fillWhole(records, i, kind, a.Values())
	for row := 0; t.Unit != arrow.Microsecond && row < len(records); row++ {
		c := &records[row].cells[i]
		c.n = arrow.ConvertTimestampValue(t.Unit, arrow.Microsecond, c.n)
	}
}

// texts is a column whose values can be had as text.
type texts interface {
	IsNull(row int) bool
	Value(row int) string
	DataType() arrow.DataType
}

// spelled gives the text of any other type: small numbers, decimals, booleans, lists.
type spelled struct{ arrow.Array }

func (s spelled) Value(row int) string {
	switch a := s.Array.(type) {
	case *array.Binary:
		return string(a.Value(row))
	case *array.Float32:
		return strconv.FormatFloat(float64(a.Value(row)), 'f', -1, 32)
	}
	return s.ValueStr(row)
}

func fillTexts(records []record, i int, a texts) error {
	id := a.DataType().ID()
	numeric := arrow.IsInteger(id) || arrow.IsFloating(id) || arrow.IsDecimal(id)
	for row := range records {
		if a.IsNull(row) {
			continue
		}
		c := textOf(a.Value(row))
		if len(c.text) > mostRowBytes {
			return atLine(records[row].line, "%w", errLongRow)
		}
		if numeric {
			c.kind = numberCell
		}
		records[row].cells[i] = c
	}
	return nil
}
