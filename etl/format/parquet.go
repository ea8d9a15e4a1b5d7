package format

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"healthctl/internal/batches"
	"healthctl/internal/progress"
)

// ReadParquet reads a Parquet file. A row's number stands for its line.
func ReadParquet(ctx context.Context, path string, s *Sheet, out *Feed, bar *progress.Bar) error {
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
		s.Header = append(s.Header, field.Name)
	}
	if len(s.Header) > MaxColumns {
		return ErrTooManyColumns
	}
	if err := out.Begin(s); err != nil {
		return err
	}
	line := int64(1)
	file.TextAsDictionary = true
	return file.Each(ctx, batchCells/max(1, len(s.Header)), func(batch arrow.RecordBatch) error {
		first := line
		line += batch.NumRows()
		bar.Add(info.Size() * batch.NumRows() / file.Rows)
		return out.addBatch(s, newBatch(batch.Columns(), func(row int) int64 { return first + int64(row) }))
	})
}

// ReadParquetWithLines reads a scratch Parquet file whose first column is the line that each row came from.
func ReadParquetWithLines(ctx context.Context, path string, s *Sheet, out *Feed) error {
	file, err := batches.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	for _, field := range file.Schema.Fields()[1:] {
		s.Header = append(s.Header, field.Name)
	}
	if err := out.Begin(s); err != nil {
		return err
	}
	file.TextAsDictionary = true
	return file.Each(ctx, batchCells/len(s.Header), func(batch arrow.RecordBatch) error {
		lines := slices.Clone(batch.Column(0).(*array.Int64).Values())
		return out.addBatch(s, newBatch(batch.Columns()[1:], func(row int) int64 { return lines[row] }))
	})
}

// batchCells is how many cells are decoded at a time.
const batchCells = 16 * blockCells
