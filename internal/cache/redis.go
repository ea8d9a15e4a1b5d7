package cache

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
)

const (
	// A request waits for Redis no longer than patience, and after a failure nobody asks it for a rest.
	patience = 500 * time.Millisecond
	rest     = time.Second
)

type remote struct {
	client *redis.Client
	// down is the last failure, and when it ends.
	down atomic.Pointer[outage]
}

type outage struct {
	err   error
	until time.Time
}

func openRedis(address string) (Cache, error) {
	o, err := redis.ParseURL(address)
	if err != nil {
		return nil, errors.New("the cache's URL must be like redis://:password@127.0.0.1:6379/0")
	}
	logging.Disable()
	o.DialTimeout, o.ReadTimeout, o.WriteTimeout, o.PoolTimeout = patience, patience, patience, patience
	o.MaxRetries, o.DialerRetries = -1, 1
	return &remote{client: redis.NewClient(o)}, nil
}

// try calls Redis unless it has just been found down.
func (r *remote) try(ctx context.Context, call func() error) error {
	if down := r.down.Load(); down != nil && time.Now().Before(down.until) {
		return down.err
	}
	err := call()
	if err == nil || errors.Is(err, redis.Nil) {
		return nil
	}
	_, answered := errors.AsType[redis.Error](err)
	err = fmt.Errorf("the cache at %s: %w", r.client.Options().Addr, err)
	// A full Redis refuses writes, and still answers reads.
	if !answered && ctx.Err() == nil {
		r.down.Store(&outage{err, time.Now().Add(rest)})
	}
	return err
}

func (r *remote) Get(ctx context.Context, key string) (value []byte, err error) {
	err = r.try(ctx, func() (err error) {
		if value, err = r.client.Get(ctx, key).Bytes(); err != nil {
			value = nil
		}
		return err
	})
	return value, err
}

func (r *remote) Put(ctx context.Context, items ...Item) error {
	return r.try(ctx, func() error {
		pipe := r.client.Pipeline()
		for _, item := range items {
			pipe.Set(ctx, item.Key, item.Value, item.Life)
		}
		_, err := pipe.Exec(ctx)
		return err
	})
}

func (r *remote) Remove(ctx context.Context, keys ...string) error {
	if len(keys) == 0 {
		return nil
	}
	return r.try(ctx, func() error { return r.client.Del(ctx, keys...).Err() })
}

func (r *remote) Close() error { return r.client.Close() }
