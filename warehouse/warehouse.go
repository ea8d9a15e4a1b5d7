// Package warehouse keeps tables as immutable Parquet files, listed by a SQLite
// catalog. Rows enter as keyed changes, and the change with the highest commit
// number wins. Any number of processes may read and write at once.
//
// The packages below it declare tables (schema), write Parquet files (columnar), hold file
// locks (lease) and record runs (runlog). It imports only those, and from internal.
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
	"sync"
	"sync/atomic"
	"time"

	"healthctl/internal/budget"
	"healthctl/internal/calendar"
	"healthctl/internal/engine"
	"healthctl/internal/sqlite"
	"healthctl/warehouse/lease"
	"healthctl/warehouse/runlog"
)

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
	// Log records the runs of jobs.
	*runlog.Log

	dir     string
	id      string
	stamp   string // marks this process's commits
	memory  budget.Memory
	clock   calendar.Clock
	catalog *sqlite.DB
	leases  lease.Dir
	locks   lease.Locks
	engines engines
}

type (
	// Run is one run of a job.
	Run = runlog.Run
	// Outcome is how a run ended, or that it has not.
	Outcome = runlog.Outcome
)

// The outcomes of a run.
const (
	Running     = runlog.Running
	Done        = runlog.Done
	Failed      = runlog.Failed
	Interrupted = runlog.Interrupted
	Killed      = runlog.Killed
)

// Open opens the warehouse in a folder, which must have one.
func Open(ctx context.Context, o Options) (*Warehouse, error) {
	dir, err := filepath.Abs(o.Dir)
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(filepath.Join(dir, CatalogFile)); errors.Is(err, fs.ErrNotExist) {
		const remedy = "pass --data with its folder, or make one with `healthctl init` or `healthctl ingest`"
		return nil, cmp.Or(checkNotLost(dir), fmt.Errorf("%w in %s; %s", ErrMissing, dir, remedy))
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
	leases := lease.Dir(filepath.Join(dir, leasesDir))
	w := &Warehouse{
		Log:     runlog.New(catalog, leases, o.Clock),
		dir:     dir,
		stamp:   rand.Text()[:16],
		memory:  budget.Memory(o.Memory),
		clock:   o.Clock,
		catalog: catalog,
		leases:  leases,
		locks:   lease.Locks{Dir: filepath.Join(dir, privateDir), ReadOnly: o.ReadOnly},
	}
	if err := w.State(ctx, "id", &w.id); err != nil {
		return nil, errors.Join(err, catalog.Close())
	}
	return w, nil
}

// Close releases what this process holds.
func (w *Warehouse) Close() error {
	return errors.Join(w.catalog.Close(), w.engines.narrow.close(), w.engines.wide.close())
}

// Dir returns the data folder.
func (w *Warehouse) Dir() string { return w.dir }

// ID tells this warehouse from all others.
func (w *Warehouse) ID() string { return w.id }

// Now returns the time on the warehouse's clock.
func (w *Warehouse) Now() time.Time { return w.clock() }

// engines holds the two engines of a process. Each is started on first use.
type engines struct {
	mu           sync.Mutex
	narrow, wide lazyEngine
	// both says that both are started, and share the engines' part of the budget.
	both atomic.Bool
}

// lazyEngine is an engine, once it is started, with the folder that it spills to.
type lazyEngine struct {
	engine *engine.Engine
	spill  *Scratch
}

// Budget returns the memory of the process.
func (w *Warehouse) Budget() budget.Memory { return w.memory }

// Workers is how many shards may be worked on at once within the memory budget.
func (w *Warehouse) Workers() int { return w.memory.Workers() }

// ShardRows is how many narrow rows one worker takes at a time.
func (w *Warehouse) ShardRows() int64 { return w.memory.ShardRows(w.engines.both.Load()) }

// FittingRows is how many narrow rows fit in one worker's memory.
func (w *Warehouse) FittingRows() int64 { return w.memory.FittingRows(w.engines.both.Load()) }

// Engine returns the process's engine, started on first use. Each of its queries runs on
// one thread, because several shards side by side are faster than one parallel query.
func (w *Warehouse) Engine() (*engine.Engine, error) {
	options := engine.Options{Memory: w.memory.Engine(), Threads: 1}
	share, otherShare := w.memory.SharedEngine(), w.memory.SharedWideEngine()
	return w.startEngine(&w.engines.narrow, &w.engines.wide, options, share, otherShare)
}

// WideEngine returns a second engine, each of whose queries uses every core.
func (w *Warehouse) WideEngine() (*engine.Engine, error) {
	options := engine.Options{Memory: w.memory.WideEngine(), Threads: w.Workers()}
	share, otherShare := w.memory.SharedWideEngine(), w.memory.SharedEngine()
	return w.startEngine(&w.engines.wide, &w.engines.narrow, options, share, otherShare)
}

// startEngine starts the wanted engine, unless it is running. If the other one is running,
// that one first gives up memory, so that the two together stay within their shares of the budget.
func (w *Warehouse) startEngine(
	wanted, other *lazyEngine, options engine.Options, share, otherShare int64,
) (*engine.Engine, error) {
	w.engines.mu.Lock()
	defer w.engines.mu.Unlock()
	if wanted.engine != nil {
		return wanted.engine, nil
	}
	if other.engine != nil {
		options.Memory = share
		if err := other.engine.LimitMemory(context.Background(), otherShare); err != nil {
			return nil, err
		}
		w.engines.both.Store(true)
	}
	spill, err := w.Scratch()
	if err != nil {
		return nil, err
	}
	options.SpillDir, err = spill.Path("")
	if err == nil {
		wanted.engine, err = engine.Open(options)
	}
	if err != nil {
		return nil, errors.Join(err, spill.Close())
	}
	wanted.spill = spill
	return wanted.engine, nil
}

func (l lazyEngine) close() error {
	if l.engine == nil {
		return nil
	}
	return errors.Join(l.engine.Close(), l.spill.Close())
}
