// Package coalesce lets concurrent callers share one query for their keys.
//
// No caller waits for a timer. A query starts at once unless too many are running,
// and it then takes the keys of all who have arrived meanwhile.
//
// It imports nothing from this module.
package coalesce

import (
	"context"
	"sync"
)

// Loader is safe for concurrent use.
type Loader[K comparable, V any] struct {
	load    func(context.Context, []K) (map[K]V, error)
	maxKeys int
	// running has an element for each query that runs.
	running chan struct{}

	mu sync.Mutex
	// open is the batch that the next key joins, or nil.
	open *batch[K, V]
}

// batch is the keys of one query. Its result is set before done is closed.
type batch[K comparable, V any] struct {
	keys   []K
	values map[K]V
	err    error
	done   chan struct{}
	// callers counts those who still wait. The last to give up ends the query with cancel.
	callers int
	cancel  context.CancelFunc
}

// NewLoader returns a loader that runs load up to queries times at once, with up to maxKeys keys each.
// A key may be among them more than once.
func NewLoader[K comparable, V any](
	queries, maxKeys int, load func(context.Context, []K) (map[K]V, error),
) *Loader[K, V] {
	return &Loader[K, V]{load: load, maxKeys: maxKeys, running: make(chan struct{}, queries)}
}

// Get returns a key's value, or the zero value if it has none. The query that reads it begins after the call does.
func (l *Loader[K, V]) Get(ctx context.Context, key K) (value V, err error) {
	b := l.join(key)
	select {
	case <-b.done:
		return b.values[key], b.err
	case <-ctx.Done():
		l.leave(b)
		return value, ctx.Err()
	}
}

func (l *Loader[K, V]) join(key K) *batch[K, V] {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.open == nil || len(l.open.keys) == l.maxKeys {
		ctx, cancel := context.WithCancel(context.Background())
		l.open = &batch[K, V]{done: make(chan struct{}), cancel: cancel}
		go l.run(ctx, l.open)
	}
	l.open.keys = append(l.open.keys, key)
	l.open.callers++
	return l.open
}

func (l *Loader[K, V]) leave(b *batch[K, V]) {
	l.mu.Lock()
	defer l.mu.Unlock()
	b.callers--
	if b.callers == 0 {
		l.closeBatch(b)
		b.cancel()
	}
}

// closeBatch keeps further keys out of a batch. The caller holds the lock.
func (l *Loader[K, V]) closeBatch(b *batch[K, V]) {
	if l.open == b {
		l.open = nil
	}
}

func (l *Loader[K, V]) run(ctx context.Context, b *batch[K, V]) {
	defer b.cancel()
	select {
	case l.running <- struct{}{}:
	case <-ctx.Done():
		return
	}
	l.mu.Lock()
	l.closeBatch(b)
	l.mu.Unlock()
	b.values, b.err = l.load(ctx, b.keys)
	<-l.running
	close(b.done)
}
