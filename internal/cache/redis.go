package cache

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
)

const (
	// timeout is how long a call waits for Redis.
	timeout = 500 * time.Millisecond
	// After a failure to reach Redis, all calls fail at once for retryDelay.
	retryDelay = time.Second
)

// remote is the cache in Redis.
type remote struct {
	client *redis.Client
	// down is the last failure, with the time from which Redis is called again.
	down atomic.Pointer[outage]
}

type outage struct {
	err   error
	until time.Time
}

func openRedis(address string) (*remote, error) {
	o, err := redis.ParseURL(address)
	if err != nil {
		return nil, errors.New("the cache's URL must be like redis://:password@127.0.0.1:6379/0")
	}
	logging.Disable()
	o.DialTimeout = timeout
	o.ReadTimeout = timeout
	o.WriteTimeout = timeout
	o.PoolTimeout = timeout
	o.MaxRetries = -1 // none
	o.DialerRetries = 1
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
		r.down.Store(&outage{err, time.Now().Add(retryDelay)})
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

// Probe reports why the Redis at an address cannot be used. It writes nothing.
func Probe(ctx context.Context, address string) error {
	r, err := openRedis(address)
	if err != nil {
		return err
	}
	defer r.Close()
	if err := r.try(ctx, func() error { return r.client.Ping(ctx).Err() }); err != nil {
		return err
	}
	info := r.client.InfoMap(ctx)
	if _, refused := errors.AsType[redis.Error](info.Err()); refused {
		return nil // a hosted Redis may forbid INFO, and works all the same
	} else if info.Err() != nil {
		return info.Err()
	}
	used, _ := strconv.ParseInt(info.Item("Memory", "used_memory"), 10, 64)
	limit, _ := strconv.ParseInt(info.Item("Memory", "maxmemory"), 10, 64)
	switch {
	case info.Item("Replication", "slave_read_only") == "1":
		return fmt.Errorf("the cache at %s is a read-only replica", r.client.Options().Addr)
	case limit > 0 && used >= limit && info.Item("Memory", "maxmemory_policy") == "noeviction":
		return fmt.Errorf("the cache at %s is full", r.client.Options().Addr)
	}
	return nil
}
