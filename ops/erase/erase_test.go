package erase_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"healthctl/etl"
	"healthctl/fixtures/testbed"
	"healthctl/internal/calendar"
	"healthctl/internal/engine"
	"healthctl/internal/store"
	"healthctl/internal/testserver"
	"healthctl/ops/erase"
	"healthctl/warehouse/tables"
)

// secret sorts last, so that it is also a bound in the catalog.
const secret = "zq9-forget-me"

// history writes the files of bob and, if it is not empty, of another user.
func history(b *testbed.Bed, other string) (paths []string) {
	for name, lines := range map[string][]string{
		"users.csv": {"ssoid,name", "@,Someone"},
		"daily.csv": {
			"ssoid,day,steps", "@,2026-12-21,100", "@,2026-12-22,100", "@,2026-12-23,100",
			"@,2026-12-28,200", "@,2027-01-06,300", "@,2030-01-01,1", `@,"2026`,
		},
		"sleep.jsonl": {
			`{"ssoid": "@", "start_at": "2026-12-21 00:00", "end_at": "2026-12-21 07:00"}`,
			`{"ssoid":"@","sta`,
		},
		"events.csv": {"ssoid,ts,name", "@,2026-12-21,login"},
	} {
		text := strings.ReplaceAll(testbed.Lines(lines...), "@", "bob")
		for _, line := range lines {
			if other != "" && strings.Contains(line, "@") {
				text += strings.ReplaceAll(line, "@", other) + "\n"
			}
		}
		paths = append(paths, b.Write(name, text))
	}
	return paths
}

func load(b *testbed.Bed, paths []string) {
	_, err := b.TryIngest(paths...)
	b.Must(err)
}

func eraser(b *testbed.Bed) erase.Eraser {
	return erase.Eraser{Warehouse: b.Warehouse, Stores: []store.Store{b.Store}}
}

// expectNoTrace looks at every byte of the data folder, and at every value of its Parquet files.
func expectNoTrace(t *testing.T, b *testbed.Bed) {
	t.Helper()
	b.Must(filepath.WalkDir(b.Dir(), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		if filepath.Ext(path) == ".parquet" {
			content = append(content, b.Query("FROM "+engine.ReadParquet(path))...)
		}
		if bytes.Contains(content, []byte(secret)) {
			t.Errorf("the id is in %s", path)
		}
		return err
	}))
	if weeks, err := b.Store.Periods(t.Context(), store.UserReports, secret); err != nil || len(weeks) > 0 {
		t.Errorf("the store has the id in %v (%v)", weeks, err)
	}
}

func TestAnErasedUserIsGoneAndStaysGone(t *testing.T) {
	for name, address := range map[string]func(*testing.T) string{
		"embedded": func(*testing.T) string { return store.Embedded },
		"mongodb":  func(t *testing.T) string { return testserver.NewMongo(t).NewDatabase() },
	} {
		t.Run(name, func(t *testing.T) {
			b := testbed.NewWithStore(t, address(t))
			without := testbed.New(t)
			paths := history(b, secret)
			load(b, paths)
			b.Run()
			// A reader holds on to files that have since been retired.
			reader, err := b.Snapshot(t.Context(), tables.Daily)
			b.Must(err)
			b.Load("daily.csv", "ssoid,day,steps", secret+",2026-12-21,101")
			b.Must(b.CompactAll(t.Context(), b.AllTables()...))

			summary, err := eraser(b).Erase(t.Context(), []string{secret})
			b.Must(errors.Join(err, reader.Close()))
			if summary.Users != 1 || summary.Reports != 2 {
				t.Errorf("got %+v", summary)
			}
			expectNoTrace(t, b)
			b.Options.Again = true
			load(b, paths)
			b.Run()
			expectNoTrace(t, b)
			load(without, history(without, ""))
			without.Run()
			if diff := cmp.Diff(without.Figures(), b.Figures()); diff != "" {
				t.Error(diff)
			}
			b.Expect("SELECT count(*) FROM rejects", "6")

			// What the person records afterwards is theirs to send.
			b.Now = b.Now.AddDate(0, 0, 7)
			b.Load("daily.csv", "ssoid,day,steps", secret+",2027-01-06,1", secret+",2027-01-08,2")
			b.Expect("SELECT steps FROM daily WHERE ssoid <> 'bob'", "2")
		})
	}
}

// A deletion has no name, so its file has a NULL in the column by which events are clustered.
func TestEventsAreErasedFromAFileThatHasADeletion(t *testing.T) {
	b := testbed.New(t)
	b.Load("events.csv", "ssoid,id,ts,name,deleted",
		secret+",1,2027-01-01,login,", "bob,1,2027-01-01,,true", "cy,1,2027-01-01,login,")
	dir := filepath.Join(b.Dir(), "tables", "events")
	files, err := os.ReadDir(dir)
	b.Must(err)
	b.Expect("SELECT ssoid FROM "+engine.ReadParquet(filepath.Join(dir, files[0].Name()))+" WHERE name IS NULL", "bob")
	_, err = eraser(b).Erase(t.Context(), []string{secret})
	b.Must(err)
	expectNoTrace(t, b)
	b.Expect("SELECT ssoid FROM events", "cy")
}

type unreachable struct{ store.Store }

func (unreachable) Erase(_ context.Context, ssoids []string) (int64, error) {
	return 0, fmt.Errorf("delete %q: %w", ssoids, io.ErrUnexpectedEOF)
}

func TestAnErasureThatWasCutShortResumes(t *testing.T) {
	b := testbed.New(t)
	load(b, history(b, secret))
	b.Run()
	failing := erase.Eraser{Warehouse: b.Warehouse, Stores: []store.Store{unreachable{b.Store}}}
	_, err := failing.Erase(t.Context(), []string{secret})
	if !errors.Is(err, io.ErrUnexpectedEOF) || strings.Contains(err.Error(), secret) {
		t.Fatalf("without its store it gave %v", err)
	}
	if _, err := eraser(b).Erase(t.Context(), []string{"a\x00"}); err == nil {
		t.Error("an id with a NUL was recorded")
	}
	_, err = eraser(b).Erase(t.Context(), nil)
	b.Must(err)
	expectNoTrace(t, b)
}

func TestAStoreThatMissedTheErasureCatchesUp(t *testing.T) {
	b := testbed.New(t)
	load(b, history(b, secret))
	b.Store = testbed.New(t).Store
	b.Run()
	_, err := erase.Eraser{Warehouse: b.Warehouse}.Erase(t.Context(), []string{secret})
	b.Must(err)
	if b.Run().Removed != 2 {
		t.Error("the reports were not removed")
	}
	expectNoTrace(t, b)
}

func TestALoadThatIsUnderWayCannotBringRowsBack(t *testing.T) {
	b := testbed.New(t)
	// The load has read its rows, and waits for the table while the erasure is recorded.
	unlock, err := b.LockTables(t.Context(), tables.Daily)
	b.Must(err)
	loaded := make(chan error)
	path := b.Write("daily.csv", testbed.Lines("ssoid,day,steps", "bob,2026-12-21,1", secret+",2026-12-21,1"))
	go func() {
		_, err := etl.Ingest(t.Context(), b.Warehouse, []string{path}, b.Options)
		loaded <- err
	}()
	for staged := []fs.DirEntry(nil); len(staged) == 0; {
		staged, _ = os.ReadDir(filepath.Join(b.Dir(), "tables", "daily"))
	}
	b.Must(b.BeginErasure(t.Context(), map[string]calendar.Micros{secret: calendar.At(b.Now)}))
	_, err = eraser(b).Erase(t.Context(), nil)
	unlock()
	b.Must(errors.Join(err, <-loaded))
	expectNoTrace(t, b)
	b.Expect("SELECT ssoid FROM daily", "bob")
}
