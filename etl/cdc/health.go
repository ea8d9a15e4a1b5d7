package cdc

import (
	"context"
	"fmt"
	"time"

	"healthctl/etl/cdc/change"
	"healthctl/internal/config"
)

const (
	// askEvery is how often a source is asked where its log ends. Triggers wait about that long for a source.
	askEvery = 250 * time.Millisecond
	// askShare keeps asking, during which the log is not read, to one part in so many of the time.
	askShare = 5
	// askPatience is how long a source has to answer.
	askPatience = 30 * time.Second
)

// logEnd is where a source said that its log ended. Every change made before it was asked lies below.
type logEnd struct {
	offset change.Offset
	asked  time.Time
}

// askForEnd gives the follower an end to reach, if it has none and it is time to ask.
// A pause in the log proves nothing: over a slow link, much more may be on its way.
func (f *follower) askForEnd() error {
	began := time.Now()
	if f.end != nil || began.Before(f.nextAsk) {
		return nil
	}
	ctx, cancel := context.WithTimeout(f.ctx, askPatience)
	defer cancel()
	asked := f.Warehouse.Now()
	offset, err := f.log.End(ctx)
	if err != nil {
		return fmt.Errorf("ask where the log ends: %w", err)
	}
	f.end = &logEnd{offset: offset, asked: asked}
	f.nextAsk = began.Add(max(askEvery, askShare*time.Since(began)))
	return nil
}

// noteCaughtUp records that everything up to the end is committed.
func (f *follower) noteCaughtUp() error {
	asked := f.end.asked
	f.end, f.progressed = nil, true
	return f.noteHealth(f.ctx, health{Current: asked})
}

// noteProgress records that the source's trouble, if it had any, is over.
func (f *follower) noteProgress() error {
	f.progressed = true
	return f.noteHealth(f.ctx, health{Current: f.health.Current})
}

func (f *follower) noteHealth(ctx context.Context, h health) error {
	if h == f.health {
		return nil
	}
	if err := f.Warehouse.Note(ctx, healthState(f.name), h); err != nil {
		return err
	}
	f.health = h
	return nil
}

// noteTrouble records why a source cannot be followed. A failure to do so is passed over:
// the cause is reported in any case, and may be the warehouse itself.
func (s *Sources) noteTrouble(ctx context.Context, source string, cause error) {
	var h health
	if s.Warehouse.State(ctx, healthState(source), &h) != nil {
		return
	}
	h.Trouble = config.Redact(cause.Error())
	_ = s.Warehouse.Note(ctx, healthState(source), h)
}
