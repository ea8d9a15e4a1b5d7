// Package warehouse keeps tables as immutable Parquet files, listed by a SQLite
// catalog. Rows enter as keyed changes, and the change with the highest commit
// number wins. Any number of processes may read and write at once.
//
// It imports only from internal.
package warehouse

import (
	"cmp"
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	"healthctl/internal/calendar"
	"healthctl/internal/engine"
	"healthctl/internal/sqlite"
)

// What a data folder holds.
const (
	CatalogFile = "catalog.db"
	TablesDir   = "tables"  // a folder of Parquet files for each table
	leasesDir   = "leases"  // who is reading or writing, and their scratch files
	privateDir  = "private" // never shared with a group: locks, keys, the embedded store
	// RestoringDir is there while a restore is unfinished.
	RestoringDir = ".restoring"
)

// Folders lists those that stand beside the catalog.
var Folders = []string{TablesDir, leasesDir, privateDir}

// Format is the newest version of a warehouse that can be read.
const Format = 2

//go:embed catalog.sql
var catalogSchema string

// ErrMissing says that a folder holds no warehouse.
var ErrMissing = errors.New("no warehouse")

// Options say where a warehouse is and what this process may use.
type Options struct {
	Dir string
	// Memory is the process's budget in bytes.
	Memory int64
	Clock  calendar.Clock
	// ReadOnly makes every commit and note fail.
	ReadOnly bool
}

// Warehouse is an open data folder. It is safe for concurrent use.
type Warehouse struct {
	dir      string
	id       string
	stamp    string // marks this process's commits
	memory   int64
	clock    calendar.Clock
	catalog  *sqlite.DB
	readOnly bool

	starting     sync.Mutex
	narrow, wide lazyEngine
}

// Open opens the warehouse in a folder, which must have one.
func Open(ctx context.Context, o Options) (*Warehouse, error) {
	dir, err := filepath.Abs(o.Dir)
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(filepath.Join(dir, CatalogFile)); errors.Is(err, fs.ErrNotExist) {
		return nil, cmp.Or(checkNotLost(dir), fmt.Errorf("%w in %s; pass --data with its folder, or make one with `healthctl init` or `healthctl ingest`", ErrMissing, dir))
	} else if err != nil {
		return nil, err
	}
	return open(ctx, dir, o)
}

// Create opens the warehouse in a folder, first making one if there is none.
func Create(ctx context.Context, o Options) (*Warehouse, error) {
	dir, err := filepath.Abs(o.Dir)
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(filepath.Join(dir, CatalogFile)); errors.Is(err, fs.ErrNotExist) {
		if err := LayOut(dir); err != nil {
			return nil, fmt.Errorf("make a warehouse in %s: %w", dir, err)
		}
	}
	return open(ctx, dir, o)
}

// LayOut makes the folders and an empty catalog. Each is private by itself,
// since dir may be an existing folder that others can read.
func LayOut(dir string) error {
	if _, err := os.Stat(filepath.Join(dir, RestoringDir)); err == nil {
		return errors.New("a restore into it has not ended; run `healthctl restore` again")
	}
	if err := checkNotLost(dir); err != nil {
		return err
	}
	for _, name := range Folders {
		if err := os.MkdirAll(filepath.Join(dir, name), 0o700); err != nil {
			return err
		}
	}
	catalog, err := os.OpenFile(filepath.Join(dir, CatalogFile), os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(catalog.Close(), SyncPath(dir), SyncPath(filepath.Dir(dir)))
}

// checkNotLost keeps a catalog that is gone, or has been emptied, from passing for that of a new warehouse.
func checkNotLost(dir string) error {
	// A table is made only after the catalog, so it is looked for first.
	tables, _ := os.ReadDir(filepath.Join(dir, TablesDir))
	path := filepath.Join(dir, CatalogFile)
	if info, err := os.Stat(path); len(tables) > 0 && (err != nil || info.Size() < sqlite.LeastBytes) {
		return fmt.Errorf("%s is missing or damaged, though there are files under %s; restore a backup, or choose another folder", path, TablesDir)
	}
	return nil
}

func open(ctx context.Context, dir string, o Options) (*Warehouse, error) {
	if err := checkNotLost(dir); err != nil {
		return nil, err
	}
	first := catalogSchema + fmt.Sprintf("INSERT INTO states VALUES ('id', '%q');", rand.Text())
	// Format 2 has the same tables. Its number keeps out older releases, which would misread its states.
	migrations := [Format]string{first, ""}
	catalog, err := sqlite.Open(ctx, filepath.Join(dir, CatalogFile), sqlite.Options{
		Journal:    sqlite.Rollback,
		Migrations: migrations[:],
		ReadOnly:   o.ReadOnly,
	})
	if err != nil {
		return nil, err
	}
	w := &Warehouse{
		dir: dir, stamp: rand.Text()[:16], memory: o.Memory, clock: o.Clock, catalog: catalog, readOnly: o.ReadOnly,
	}
	if err := w.State(ctx, "id", &w.id); err != nil {
		return nil, errors.Join(err, catalog.Close())
	}
	return w, nil
}

// Close releases what this process holds.
func (w *Warehouse) Close() error {
	err := w.catalog.Close()
	for _, l := range []lazyEngine{w.narrow, w.wide} {
		if l.engine != nil {
			err = errors.Join(err, l.engine.Close(), l.spill.Close())
		}
	}
	return err
}

// Dir returns the data folder.
func (w *Warehouse) Dir() string { return w.dir }

// ID tells this warehouse from all others.
func (w *Warehouse) ID() string { return w.id }

// Now returns the time on the warehouse's clock.
func (w *Warehouse) Now() time.Time { return w.clock() }

// PrivatePath returns the path of a file in a data folder that only its owner can reach.
func PrivatePath(dir, name string) string { return filepath.Join(dir, privateDir, name) }

// Memory returns the process's budget in bytes.
func (w *Warehouse) Memory() int64 { return w.memory }

// Workers is how many shards may be worked on at once within the memory budget.
func (w *Warehouse) Workers() int {
	const workerMemory = 512 << 20
	return max(1, min(runtime.GOMAXPROCS(0), int(w.memory/workerMemory)))
}

// Engine returns the process's engine, started on first use. Each of its
// queries runs on one thread: shards side by side beat one parallel query.
func (w *Warehouse) Engine() (*engine.Engine, error) { return w.start(&w.narrow, 60, 1) }

// WideEngine returns a second engine, each of whose queries uses every core.
func (w *Warehouse) WideEngine() (*engine.Engine, error) { return w.start(&w.wide, 45, w.Workers()) }

// lazyEngine is an engine, once it is started, with the folder that it spills to.
type lazyEngine struct {
	engine *engine.Engine
	spill  *Scratch
}

func (w *Warehouse) start(l *lazyEngine, memoryPercent int64, threads int) (*engine.Engine, error) {
	w.starting.Lock()
	defer w.starting.Unlock()
	if l.engine != nil {
		return l.engine, nil
	}
	spill, err := w.Scratch()
	if err != nil {
		return nil, err
	}
	dir, err := spill.Path("")
	if err == nil {
		l.engine, err = engine.Open(engine.Options{Memory: w.memory * memoryPercent / 100, SpillDir: dir, Threads: threads})
	}
	if err != nil {
		return nil, errors.Join(err, spill.Close())
	}
	l.spill = spill
	return l.engine, nil
}

// SyncPath makes a file's content, or a folder's list of names, durable.
func SyncPath(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}
