package batches_test

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"healthctl/internal/batches"
	"healthctl/internal/engine"
)

func TestEveryRowComesInBatchesOfTheGivenSize(t *testing.T) {
	e, err := engine.Open(engine.Options{Memory: 64 << 20, Threads: 1})
	if err != nil {
		t.Fatal(err)
	}
	defer e.Close()
	for query, want := range map[string][]int64{"FROM range(10)": {4, 4, 2}, "FROM range(0)": nil} {
		path := filepath.Join(t.TempDir(), "rows.parquet")
		if _, err := e.WriteParquet(t.Context(), query, path); err != nil {
			t.Fatal(err)
		}
		file, err := batches.Open(path)
		if err != nil {
			t.Fatal(err)
		}
		var sizes []int64
		err = file.Each(t.Context(), 4, func(batch arrow.RecordBatch) error {
			sizes = append(sizes, batch.NumRows())
			return nil
		})
		if !slices.Equal(sizes, want) || err != nil || file.Close() != nil {
			t.Errorf("%s gave %v, %v", query, sizes, err)
		}
	}
}
