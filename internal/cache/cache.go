// Package cache keeps small values for a while, in this process or in Redis.
// A value may be gone at any time, so a caller must be able to work without it. It imports nothing of the project.
package cache

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/maypok86/otter/v2"
)

// Item is a value, and how long it may be kept.
type Item struct {
	Key   string
	Value []byte
	Life  time.Duration
}

// Overhead is about how many bytes an item takes besides its key and its value.
const Overhead = 100

// Cache is safe for concurrent use.
type Cache interface {
	// Get returns nil for a key that is not there.
	Get(ctx context.Context, key string) ([]byte, error)
	Put(ctx context.Context, items ...Item) error
	Remove(ctx context.Context, keys ...string) error
	Close() error
}

// InProcess is the address of the cache that each process has to itself.
const InProcess = "memory"

// Check reports whether an address is that of a cache.
func Check(address string) error {
	if address == InProcess || strings.HasPrefix(address, "redis://") || strings.HasPrefix(address, "rediss://") {
		return nil
	}
	return errors.New(`a cache is "memory" or a URL such as redis://127.0.0.1:6379`)
}

// Open returns the cache at an address, without connecting. budget bounds the one in this process.
func Open(address string, budget int64) (Cache, error) {
	if address != InProcess {
		r, err := openRedis(address)
		if err != nil {
			return nil, err
		}
		return r, nil
	}
	return local{otter.Must(&otter.Options[string, Item]{
		MaximumWeight: uint64(max(budget, 1)),
		Weigher:       func(key string, item Item) uint32 { return uint32(len(key) + len(item.Value) + Overhead) },
		ExpiryCalculator: otter.ExpiryWritingFunc(func(e otter.Entry[string, Item]) time.Duration {
			return e.Value.Life
		}),
	})}, nil
}

type local struct{ items *otter.Cache[string, Item] }

func (l local) Get(_ context.Context, key string) ([]byte, error) {
	item, _ := l.items.GetIfPresent(key)
	return item.Value, nil
}

func (l local) Put(_ context.Context, items ...Item) error {
	for _, item := range items {
		l.items.Set(item.Key, item)
	}
	return nil
}

func (l local) Remove(_ context.Context, keys ...string) error {
	for _, key := range keys {
		l.items.Invalidate(key)
	}
	return nil
}

func (l local) Close() error {
	l.items.StopAllGoroutines()
	return nil
}
