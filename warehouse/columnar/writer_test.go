package columnar_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"healthctl/internal/batches"
	"healthctl/internal/calendar"
	"healthctl/warehouse/columnar"
	"healthctl/warehouse/schema"
)

var scores = &schema.Table{
	Key: []string{"user"}, ShardKey: "user",
	Columns: []schema.Column{
		{Name: "user", Type: schema.Text, NotNull: true},
		{Name: "score", Type: schema.Int},
		{Name: "unused", Type: schema.Float},
	},
}

// write writes the scores of bob, ann and bob again.
func write(newFile func() (name, path string, err error)) error {
	files := columnar.Files{New: newFile, Add: func(string) error { return nil }, Newest: func(*calendar.Micros) {}}
	w := columnar.NewWriter(scores, files, columnar.Options{ChunkBytes: 1 << 20, Workers: 1, Clock: time.Now})
	for i, user := range []string{"bob", "ann", "bob"} {
		row, err := w.Row(user)
		if err != nil {
			return err
		}
		row[1] = columnar.Value(i + 1)
		w.Append(false)
	}
	return w.Close()
}

func TestAFileHasTheLastRowOfEachKeyInOrderAndNoEmptyColumn(t *testing.T) {
	path := filepath.Join(t.TempDir(), "1.parquet")
	if err := write(func() (string, string, error) { return "1", path, nil }); err != nil {
		t.Fatal(err)
	}
	file, err := batches.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	var got []string
	err = file.Each(t.Context(), 10, func(batch arrow.RecordBatch) error {
		for i, column := range batch.Columns() {
			got = append(got, fmt.Sprint(batch.ColumnName(i), " ", column))
		}
		return nil
	})
	if want := []string{`user ["ann" "bob"]`, "score [2 3]"}; !slices.Equal(got, want) || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestCloseReportsAFileThatCouldNotBeMade(t *testing.T) {
	failure := errors.New("the disk is full")
	if err := write(func() (string, string, error) { return "", "", failure }); !errors.Is(err, failure) {
		t.Errorf("got %v", err)
	}
}
