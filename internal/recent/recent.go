// Package recent keeps a copy of something that other processes change, and
// limits how old that copy may be. It imports nothing of the project.
package recent

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"
)

// Copy is a value that was read less than a second ago. It is safe for concurrent use.
type Copy[T any] struct {
	read   func(ctx context.Context, before T) (T, error)
	latest atomic.Pointer[reading[T]]
	// reading is held while the value is read, and guards failed.
	reading sync.Mutex
	// failed is the last reading, if that failed.
	failed reading[error]
	// down says that the last reading failed.
	down atomic.Bool
}

type reading[T any] struct {
	value T
	began time.Time
}

const (
	// From refreshAge on, one caller reads the value again, while the others still get the copy.
	refreshAge = 250 * time.Millisecond
	// From maxAge on, every caller waits for the new value.
	maxAge      = 800 * time.Millisecond
	readTimeout = 3 * time.Second
)

// OutageGrace is how long a server goes on with what it last read, while the store does not answer.
const OutageGrace = time.Hour

// Of returns a copy of what read returns. read is given its previous result.
func Of[T any](read func(ctx context.Context, before T) (T, error)) *Copy[T] {
	c := &Copy[T]{read: read}
	c.latest.Store(&reading[T]{})
	return c
}

// Get returns the value, or an error if it cannot be known to be recent.
func (c *Copy[T]) Get(ctx context.Context) (T, error) {
	latest := c.latest.Load()
	switch age := time.Since(latest.began); {
	case age < refreshAge:
		return latest.value, nil
	case age >= maxAge:
		return c.Since(ctx, time.Now().Add(-maxAge))
	case !c.reading.TryLock():
		return latest.value, nil
	}
	defer c.reading.Unlock()
	return c.refresh(ctx)
}

// GetOrLast is Get for callers that can go on through an outage. While reading
// fails, it returns the last value at once, until that is older than limit.
func (c *Copy[T]) GetOrLast(ctx context.Context, limit time.Duration) (T, error) {
	latest := c.latest.Load()
	usable := !latest.began.IsZero() && time.Since(latest.began) < limit
	if usable && c.down.Load() {
		c.retryInBackground(ctx)
		return latest.value, nil
	}
	value, err := c.Get(ctx)
	if err != nil && usable {
		return latest.value, nil
	}
	return value, err
}

func (c *Copy[T]) retryInBackground(ctx context.Context) {
	if !c.reading.TryLock() {
		return
	}
	if time.Since(c.failed.began) < refreshAge {
		c.reading.Unlock()
		return
	}
	go func() {
		defer c.reading.Unlock()
		_, _ = c.refresh(ctx) // it keeps the result for the next caller
	}()
}

// Down reports whether the last reading failed.
func (c *Copy[T]) Down() bool { return c.down.Load() }

// Since returns the value as it was at some moment after t.
func (c *Copy[T]) Since(ctx context.Context, t time.Time) (T, error) {
	c.reading.Lock()
	defer c.reading.Unlock()
	latest := c.latest.Load()
	if latest.began.After(t) {
		return latest.value, nil
	}
	// Callers that waited behind a failed read get its error, so that they do not each wait for another timeout.
	if time.Since(c.failed.began) < refreshAge {
		return latest.value, c.failed.value
	}
	return c.refresh(ctx)
}

// Forget has the next caller read the value again, after this process has changed it.
func (c *Copy[T]) Forget() {
	c.reading.Lock()
	defer c.reading.Unlock()
	c.latest.Store(&reading[T]{value: c.latest.Load().value})
}

func (c *Copy[T]) refresh(ctx context.Context) (T, error) {
	// Others wait for this reading, so it does not end with its caller.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), readTimeout)
	defer cancel()
	began := time.Now()
	value, err := c.read(ctx, c.latest.Load().value)
	if err != nil {
		c.failed = reading[error]{err, time.Now()}
		c.down.Store(true)
		return value, err
	}
	c.latest.Store(&reading[T]{value, began})
	c.down.Store(false)
	return value, nil
}

// Sleep waits for a time, or until ctx ends, and returns ctx's error.
func Sleep(ctx context.Context, d time.Duration) error {
	if d > 0 {
		timer := time.NewTimer(d)
		defer timer.Stop()
		select {
		case <-ctx.Done():
		case <-timer.C:
		}
	}
	return ctx.Err()
}

// Repeat does some work again and again, with a pause between, until ctx ends.
// It logs a failure once, however often that recurs, and then pauses for at least a second.
func Repeat(ctx context.Context, pause time.Duration, log *slog.Logger, what string, work func(context.Context) error) {
	logged := ""
	for {
		wait := pause
		if err := work(ctx); err == nil {
			logged = ""
		} else {
			wait = max(pause, time.Second)
			if ctx.Err() == nil && err.Error() != logged {
				logged = err.Error()
				log.Warn(what, "error", err)
			}
		}
		if Sleep(ctx, wait) != nil {
			return
		}
	}
}
