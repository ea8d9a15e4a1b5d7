package engine_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"healthctl/internal/engine"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// open starts an engine that cannot spill.
func open(t *testing.T, memory int64) *engine.Engine {
	e, err := engine.Open(engine.Options{Memory: memory, Threads: 1})
	must(t, err)
	t.Cleanup(func() { must(t, e.Close()) })
	return e
}

func TestTextsNamesAndPathsAreTakenLiterally(t *testing.T) {
	e := open(t, 64<<20)
	dir := filepath.Join(t.TempDir(), "it's [a]=b*")
	must(t, os.Mkdir(dir, 0o700))
	path := filepath.Join(dir, "1.parquet")
	name := engine.Name(`a "name"`)
	_, err := e.WriteParquet(t.Context(), "SELECT "+engine.Text("o'clock")+" AS "+name, path)
	must(t, err)
	got, err := engine.Column[string](t.Context(), e, "SELECT "+name+" FROM "+engine.ReadParquet(path))
	if !slices.Equal(got, []string{"o'clock"}) || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

const largeTable = "CREATE TABLE large AS SELECT hash(range) FROM range(4000000)" // 32 MB

func TestRunningOutOfMemoryNamesTheRemedy(t *testing.T) {
	err := open(t, 8<<20).Exec(t.Context(), largeTable)
	if err == nil || !strings.Contains(err.Error(), "raise --memory") {
		t.Errorf("got %v", err)
	}
}

func TestALowerLimitWaitsForMemoryThatIsInUse(t *testing.T) {
	e := open(t, 256<<20)
	must(t, e.Exec(t.Context(), largeTable))
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	if err := e.LimitMemory(ctx, 8<<20); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("with the table in memory, got %v", err)
	}
	must(t, e.Exec(t.Context(), "DROP TABLE large"))
	must(t, e.LimitMemory(t.Context(), 8<<20))
}
