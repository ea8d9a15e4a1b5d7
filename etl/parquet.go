package etl

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"healthctl/internal/batches"
	"healthctl/internal/progress"
	"healthctl/warehouse"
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
	line := int64(1)
	file.TextAsDictionary = true
	return file.Each(ctx, batchCells/max(1, len(s.header)), func(batch arrow.RecordBatch) error {
		first := line
		line += batch.NumRows()
		bar.Add(info.Size() * batch.NumRows() / file.Rows)
		return sendColumns(out, s, batch.Columns(), func(row int) int64 { return first + int64(row) })
	})
}

// batchCells is how many cells are decoded at a time.
const batchCells = 16 * blockCells

// sendColumns adds the rows of some Arrow columns, a block at a time.
func sendColumns(out *feed, s *sheet, columns []arrow.Array, lineOf func(row int) int64) error {
	rows, step := columns[0].Len(), blockCells/len(columns)
	for from := 0; from < rows; from += step {
		records, err := out.addBatch(s, min(step, rows-from))
		if err != nil {
			return err
		}
		for row := range records {
			records[row].line = lineOf(from + row)
		}
		for i, column := range columns {
			if err := fillColumn(records, i, array.NewSlice(column, int64(from), int64(from+len(records)))); err != nil {
				return err
			}
		}
	}
	return nil
}

// fillColumn sets one cell of every record.
func fillColumn(records []record, i int, column arrow.Array) error {
	switch a := column.(type) {
	case *array.Dictionary:
		place := a.GetValueIndex
		if indices, usual := a.Indices().(*array.Int32); usual {
			places := indices.Values()
			place = func(row int) int { return int(places[row]) }
		}
		return fillTexts(records, i, a, a.Dictionary(), place)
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
	case *array.Decimal128:
		t := a.DataType().(*arrow.Decimal128Type)
		if t.Precision > warehouse.ValueDigits || t.Scale < 0 {
			return fillTexts(records, i, a, a, func(row int) int { return row })
		}
		for row, n := range a.Values() {
			records[row].cells[i] = cell{kind: wholeCell, n: int64(n.LowBits()), scale: uint8(t.Scale)}
		}
	case *array.Timestamp:
		fillTimes(records, i, a)
	default:
		return fillTexts(records, i, a, a, func(row int) int { return row })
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
		records[row].cells[i] = cell{kind: kind, n: int64(n)}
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

// fillTexts serves text, and every type that is read by its spelling: small
// numbers, decimals, booleans and lists. place finds a row's value among values.
func fillTexts(records []record, i int, column, values arrow.Array, place func(row int) int) error {
	id := values.DataType().ID()
	numeric := arrow.IsInteger(id) || arrow.IsFloating(id) || arrow.IsDecimal(id)
	c, last, nulls := cell{}, -1, column.NullN() > 0
	for row := range records {
		if nulls && column.IsNull(row) {
			records[row].cells[i] = cell{}
			continue
		}
		if at := place(row); at != last {
			if c, last = textOf(spell(values, at)), at; len(c.text) > mostRowBytes {
				return atLine(records[row].line, "%w", errLongRow)
			} else if !utf8.ValidString(c.text) {
				records[row].fault, last = "it holds bytes that are not UTF-8 text", -1
			} else if numeric {
				c.kind = numberCell
			}
		}
		records[row].cells[i] = c
	}
	return nil
}

func spell(values arrow.Array, at int) string {
	switch a := values.(type) {
	case *array.String:
		return a.Value(at)
	case *array.Binary:
		return a.ValueString(at)
	case *array.Float32:
		return strconv.FormatFloat(float64(a.Value(at)), 'f', -1, 32)
	}
	return values.ValueStr(at)
}
