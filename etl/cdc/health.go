package cdc

import (
	"context"
	"fmt"
	"time"

	"healthctl/etl/cdc/change"
	"healthctl/internal/config"
)

// health is how following a source goes. It is stored apart from the rows, for the status to read.
type health struct {
	// Current is when the follower asked for the latest end of the log that is fully committed.
	Current time.Time `json:"current,omitzero"`
	// Failure is why the latest attempt failed. It is empty again once an attempt makes progress.
	Failure string `json:"trouble,omitempty"`
}

func healthKey(source string) string { return "health/" + source }

const (
	// pollInterval is how often a source is asked where its log ends. Triggers wait about that long for a source.
	pollInterval = 250 * time.Millisecond
	// The log is not read during a poll. So the interval is at least slowPollFactor times as long as the poll took.
	slowPollFactor = 5
	// pollTimeout is how long a source has to answer.
	pollTimeout = 30 * time.Second
)

// logEnd is where a source said that its log ended. Every change made before it was asked lies below offset.
type logEnd struct {
	offset change.Offset
	// asked is by the warehouse's clock, and askedHere by the real one.
	asked, askedHere time.Time
}

// pollLogEnd gives the follower a target, if it has none and a poll is due.
// A pause in the log does not prove that the follower has caught up: over a slow link, more may be on its way.
func (f *follower) pollLogEnd() error {
	began := time.Now()
	if f.target != nil || began.Before(f.nextPoll) {
		return nil
	}
	ctx, cancel := context.WithTimeout(f.ctx, pollTimeout)
	defer cancel()
	asked := f.warehouse.Now()
	offset, err := f.log.End(ctx)
	if err != nil {
		return fmt.Errorf("ask where the log ends: %w", err)
	}
	f.target = &logEnd{offset: offset, asked: asked, askedHere: began}
	f.nextPoll = began.Add(max(pollInterval, slowPollFactor*time.Since(began)))
	return nil
}

// recordCaughtUp records that everything up to the target is committed.
func (f *follower) recordCaughtUp() error {
	asked := f.target.asked
	f.caughtUpWith.Store(&f.target.askedHere)
	f.target = nil
	f.progressed = true
	return f.saveHealth(f.ctx, health{Current: asked})
}

// recordProgress records that the source's failure, if it had one, is over.
func (f *follower) recordProgress() error {
	f.progressed = true
	return f.saveHealth(f.ctx, health{Current: f.health.Current})
}

func (f *follower) saveHealth(ctx context.Context, h health) error {
	if h == f.health {
		return nil
	}
	if err := f.warehouse.Note(ctx, healthKey(f.name), h); err != nil {
		return err
	}
	f.health = h
	return nil
}

// recordFailure records why a source cannot be followed. It ignores its own errors,
// because the caller reports the cause in any case, and the cause may be the warehouse itself.
func (s *Sources) recordFailure(ctx context.Context, source string, cause error) {
	var h health
	if s.Warehouse.State(ctx, healthKey(source), &h) != nil {
		return
	}
	h.Failure = config.Redact(cause.Error())
	_ = s.Warehouse.Note(ctx, healthKey(source), h)
}
