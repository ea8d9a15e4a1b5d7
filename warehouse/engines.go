package warehouse

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"healthctl/internal/budget"
	"healthctl/internal/engine"
)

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

// Engine returns the process's engine, started on first use. Each of its queries runs on
// one thread, because several shards side by side are faster than one parallel query.
func (w *Warehouse) Engine() (*engine.Engine, error) {
	options := engine.Options{Memory: w.memory.Engine(), Threads: 1}
	return w.startEngine(&w.engines.narrow, &w.engines.wide, options)
}

// WideEngine returns a second engine, each of whose queries uses every core.
func (w *Warehouse) WideEngine() (*engine.Engine, error) {
	options := engine.Options{Memory: w.memory.WideEngine(), Threads: w.Workers()}
	return w.startEngine(&w.engines.wide, &w.engines.narrow, options)
}

// startEngine starts the wanted engine, unless it is running. If the other one is running,
// that one first gives up memory, so that the two together stay within the budget.
func (w *Warehouse) startEngine(wanted, other *lazyEngine, options engine.Options) (*engine.Engine, error) {
	w.engines.mu.Lock()
	defer w.engines.mu.Unlock()
	if wanted.engine != nil {
		return wanted.engine, nil
	}
	if other.engine != nil {
		options.Memory = w.memory.SharedEngine()
		if err := other.engine.LimitMemory(context.Background(), options.Memory); err != nil {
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
