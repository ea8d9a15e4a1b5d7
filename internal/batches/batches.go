// Package batches reads a Parquet file as Arrow record batches.
//
// It imports nothing from this module.
package batches

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
)

// File is an open Parquet file.
type File struct {
	Schema *arrow.Schema
	Rows   int64

	// TextAsDictionary has Each give a dictionary array for text that the file stores as one, which is quicker.
	TextAsDictionary bool

	parquet *file.Reader
}

// Open reads a file's footer.
func Open(path string) (*File, error) {
	// Buffered streams keep memory flat however large a row group is.
	properties := parquet.NewReaderProperties(memory.DefaultAllocator)
	properties.BufferedStreamEnabled, properties.BufferSize = true, 64<<10
	reader, err := file.OpenParquetFile(path, false, file.WithReadProps(properties))
	if err != nil {
		return nil, err
	}
	footer := reader.MetaData()
	schema, err := pqarrow.FromParquet(footer.Schema, &pqarrow.ArrowReadProperties{}, footer.KeyValueMetadata())
	if err != nil {
		return nil, errors.Join(err, reader.Close())
	}
	return &File{Schema: schema, Rows: reader.NumRows(), parquet: reader}, nil
}

// Close closes the file.
func (f *File) Close() error { return f.parquet.Close() }

// isDictionary reports whether the file stores all values of a column as indices into dictionaries.
// A writer that finds too many distinct values stores them plainly, and to make a dictionary of those is slow.
func (f *File) isDictionary(column int) bool {
	isPlain := func(pages metadata.PageEncodingStats) bool {
		return pages.PageType != file.PageTypeDictionaryPage && pages.Encoding == parquet.Encodings.Plain
	}
	footer := f.parquet.MetaData()
	for i := range footer.NumRowGroups() {
		chunk, err := footer.RowGroup(i).ColumnChunk(column)
		if err != nil || !chunk.HasDictionaryPage() || slices.ContainsFunc(chunk.EncodingStats(), isPlain) {
			return false
		}
	}
	return true
}

// widestRow returns the bytes of a mean row, in the row group where that is largest.
func (f *File) widestRow() (bytes int64) {
	footer := f.parquet.MetaData()
	for i := range footer.NumRowGroups() {
		group := footer.RowGroup(i)
		bytes = max(bytes, group.TotalByteSize()/max(1, group.NumRows()))
	}
	return bytes
}

// batchBytes is about the most that a batch of long texts holds.
const batchBytes = 8 << 20

// Each calls visit with every batch of up to the given number of rows. A batch
// is valid during the call; strings taken from it stay valid.
func (f *File) Each(ctx context.Context, rows int, visit func(arrow.RecordBatch) error) (err error) {
	if f.Rows == 0 {
		return nil
	}
	rowBytes := max(1, f.widestRow())
	properties := pqarrow.ArrowReadProperties{
		BatchSize:          max(1, min(int64(rows), batchBytes/rowBytes)),
		PreAllocBinaryData: rowBytes <= batchBytes,
	}
	for i, column := range f.parquet.MetaData().Schema.Columns() {
		isText := column.PhysicalType() == parquet.Types.ByteArray && len(column.ColumnPath()) == 1
		properties.SetReadDict(i, f.TextAsDictionary && isText && f.isDictionary(i))
	}
	reader, err := pqarrow.NewFileReader(f.parquet, properties, memory.DefaultAllocator)
	if err != nil {
		return err
	}
	records, err := reader.GetRecordReader(ctx, nil, nil)
	if err != nil {
		return err
	}
	defer records.Release()
	var read int64
	for records.Next() {
		read += records.RecordBatch().NumRows()
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := visit(records.RecordBatch()); err != nil {
			return err
		}
	}
	if err := records.Err(); err != nil && !errors.Is(err, io.EOF) {
		return fmt.Errorf("the Parquet file is damaged after row %d: %w", read, err)
	}
	if read != f.Rows {
		return fmt.Errorf("the Parquet file is damaged: it has %d of its %d rows", read, f.Rows)
	}
	return nil
}
