package cdc

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"
	"golang.org/x/sync/errgroup"

	"healthctl/etl/cdc/change"
	"healthctl/etl/load"
)

// syncJob names the lock, and the runs in the catalog.
const syncJob = "sync"

// SourceSummary is what a sync did for one source.
type SourceSummary struct {
	Source   string `json:"source"`
	Copied   int64  `json:"copied"`
	Changes  int64  `json:"changes"`
	Rejected int64  `json:"rejected"`
}

// Sync copies the tables that need it, and then follows every source until ctx ends or, with once,
// until it has caught up. It fails with warehouse.ErrBusy if another sync is running.
func (s *Sources) Sync(ctx context.Context, once bool) (summaries []SourceSummary, err error) {
	unlock, err := s.Warehouse.TryLock(syncJob)
	if err != nil {
		return nil, err
	}
	defer unlock()
	err = s.Warehouse.Record(ctx, syncJob, func() (string, error) {
		summaries, err = s.followAll(ctx, once)
		return "", err
	})
	return summaries, err
}

// followAll checks every source first, so that one run reports the faults of all of them.
func (s *Sources) followAll(ctx context.Context, once bool) (summaries []SourceSummary, err error) {
	var followers []*follower
	var faults []error
	for _, name := range s.Followed() {
		c, err := s.connect(name)
		if err == nil {
			defer c.close()
			f := s.newFollower(name, c, once)
			followers = append(followers, f)
			err = f.check(ctx)
		}
		if err != nil {
			s.recordFailure(ctx, name, err)
			faults = append(faults, fmt.Errorf("source %s:\n%w", name, err))
		}
	}
	if len(faults) > 0 {
		return nil, errors.Join(faults...)
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, f := range followers {
		group.Go(func() error { return f.run(ctx) })
	}
	err = group.Wait()
	for _, f := range followers {
		summaries = append(summaries, f.summary)
	}
	return summaries, err
}

// check checks the source. Even if that fails, a publication no longer blocks the application's writes afterwards.
func (f *follower) check(ctx context.Context) (err error) {
	if f.publisher != nil {
		defer func() { err = errors.Join(err, f.closeBatch()) }()
		if err := f.restore(ctx); err != nil {
			return err
		}
		if err := f.publisher.Withdraw(ctx, f); err != nil {
			return err
		}
	}
	return f.log.Check(ctx)
}

// These end an attempt, but are not failures.
var (
	errCaughtUp = errors.New("caught up")
	errCopyDue  = errors.New("a table must be copied")
)

// maxRetriesOnce is how often a sync with once tries again without making progress. Without once, it never gives up.
const maxRetriesOnce = 5

func newBackoff() backoff.BackOff {
	return &backoff.ExponentialBackOff{
		InitialInterval: 200 * time.Millisecond,
		Multiplier:      2,
		MaxInterval:     10 * time.Second,
	}
}

// run follows the source through any number of attempts.
func (f *follower) run(ctx context.Context) (err error) {
	// A compaction uses this ctx, which must not end before the compaction does.
	defer func() { err = errors.Join(err, f.compaction.Wait()) }()
	retries := 0
	for {
		f.progressed = false
		err := f.attempt(ctx)
		if f.progressed {
			retries = 0
			f.backoff.Reset()
		}
		switch {
		case errors.Is(err, errCaughtUp):
			return nil
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case errors.Is(err, errCopyDue), errors.Is(err, load.ErrReadAgain), errors.Is(err, change.ErrChanged):
			continue
		}
		f.sources.recordFailure(ctx, f.name, err)
		_, refused := errors.AsType[change.Refusal](err)
		if refused || f.once && retries == maxRetriesOnce {
			return fmt.Errorf("source %s: %w", f.name, err)
		}
		retries++
		pause := f.backoff.NextBackOff()
		f.logger.Warn("source "+f.name, "error", fmt.Errorf("%w; trying again in %s", err, pause))
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
}
