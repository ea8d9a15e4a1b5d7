package delivery

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"sync"
	"time"

	"healthctl/internal/calendar"
	"healthctl/internal/recent"
	"healthctl/internal/store"
)

// saveInterval is how often a worker stores its progress.
const saveInterval = 200 * time.Millisecond

// lease is the batches that one worker has claimed. No other worker may send them until the lease ends.
type lease struct {
	outbox  *Outbox
	token   string
	batches []*openBatch

	// mu guards the fields below and the deliveries, which are saved while they are being sent.
	mu    sync.Mutex
	dirty bool
	// accepted says that a provider has accepted one of the messages.
	accepted bool
	// postponed is the latest time until which one of the messages waits for its provider.
	postponed calendar.Micros
}

// claim leases some batches. It returns nil if none fits the claim.
func (o *Outbox) claim(ctx context.Context, c store.Claim) (*lease, error) {
	c.Now = calendar.At(time.Now())
	c.Until = o.leaseEnd()
	c.Token = rand.Text()
	batches, err := o.Store.Batches().Claim(ctx, c)
	if err != nil || len(batches) == 0 {
		return nil, err
	}
	l := &lease{outbox: o, token: c.Token}
	for _, b := range batches {
		l.batches = append(l.batches, &openBatch{Batch: b})
	}
	return l, nil
}

// open decodes the deliveries, and drops the duplicates from any batch that may still have some.
func (l *lease) open(ctx context.Context, mark Mark) error {
	var unchecked []*openBatch
	for _, b := range l.batches {
		deliveries, err := Deliveries(b.Batch)
		if err != nil {
			return err
		}
		b.deliveries = deliveries
		if b.Checked <= mark.Restored {
			unchecked = append(unchecked, b)
		}
	}
	if len(unchecked) == 0 {
		return nil
	}
	if err := l.outbox.dedupe(ctx, unchecked); err != nil {
		return err
	}
	l.dirty = true
	return l.save(ctx)
}

func (l *lease) deliveries() (deliveries []*Delivery) {
	for _, b := range l.batches {
		deliveries = append(deliveries, b.deliveries...)
	}
	return deliveries
}

// change runs an edit of the deliveries under the lock, and has the next save store them.
func (l *lease) change(edit func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	edit()
	l.dirty = true
}

// keepAlive saves the progress and renews the lease, until stop ends.
func (l *lease) keepAlive(stop context.Context) error {
	// A save is never interrupted, so that its result is known.
	ctx := context.WithoutCancel(stop)
	lastSave := time.Now()
	for recent.Sleep(stop, saveInterval) == nil {
		l.mu.Lock()
		needed := l.dirty || time.Since(lastSave) > l.outbox.leaseDuration/4
		l.mu.Unlock()
		if !needed {
			continue
		}
		lastSave = time.Now()
		if err := l.save(ctx); err != nil {
			return err
		}
	}
	return nil
}

// save renews the lease, and stores the deliveries if they have changed.
func (l *lease) save(ctx context.Context) (err error) {
	batches := make([]store.Batch, len(l.batches))
	l.mu.Lock()
	for i, b := range l.batches {
		b.Body = nil
		b.Until = l.outbox.leaseEnd()
		if l.dirty {
			// Until its outcomes are recorded, the batch must stay due for any worker that takes it over.
			due := b.Due
			err = errors.Join(err, pack(&b.Batch, b.deliveries))
			b.Due = due
			b.Size = max(b.Size, 1)
		}
		batches[i] = b.Batch
	}
	l.dirty = false
	l.mu.Unlock()
	if err != nil {
		return err
	}
	// Once the lease has ended, another worker may be sending the same messages. So give up before that.
	ctx, cancel := context.WithTimeout(ctx, l.outbox.leaseDuration*3/4)
	defer cancel()
	return l.outbox.Store.Batches().Save(ctx, l.token, batches)
}

// release ends the lease. It moves the messages that have ended to the queue Ended, and gives the others back.
func (l *lease) release(ctx context.Context) (err error) {
	if err := l.freeMissed(ctx); err != nil {
		return err
	}
	var added, kept []store.Batch
	for _, b := range l.batches {
		b.Until = 0
		ended, remaining := splitEnded(b.deliveries)
		if len(remaining) == 0 {
			// The batch itself moves, which spares the store a new one.
			b.Queue = Ended
			remaining = ended
		} else if len(ended) > 0 {
			finished := store.NewBatch(Ended, b.Campaign, b.Due)
			err = errors.Join(err, pack(&finished, ended))
			added = append(added, finished)
		}
		due, stalled := b.stall(remaining, l.outbox.now())
		err = errors.Join(err, pack(&b.Batch, remaining))
		if stalled {
			b.Due = due
		}
		kept = append(kept, b.Batch)
	}
	if err != nil {
		return err
	}
	batches := l.outbox.Store.Batches()
	if err := batches.Add(ctx, added); err != nil {
		return err
	}
	return batches.Save(ctx, l.token, kept)
}

// freeMissed lets the messages that have ended without reaching their users be offered again.
func (l *lease) freeMissed(ctx context.Context) error {
	var missed []batchedDelivery
	for _, b := range l.batches {
		for _, d := range b.deliveries {
			if d.Missed() {
				missed = append(missed, batchedDelivery{b.ID, d})
			}
		}
	}
	if len(missed) == 0 {
		return nil
	}
	// The outcomes are stored first, so that a worker that takes the batches over sends none of these messages.
	l.dirty = true
	if err := l.save(ctx); err != nil {
		return err
	}
	return l.outbox.freeMissed(ctx, missed)
}

// splitEnded sorts deliveries by whether their messages have ended. A delivery with both kinds is split in two.
func splitEnded(deliveries []*Delivery) (ended, waiting []*Delivery) {
	for _, d := range deliveries {
		switch {
		case !d.Waits():
			ended = append(ended, d)
		case !slices.ContainsFunc(d.Messages, Message.ended):
			waiting = append(waiting, d)
		default:
			endedPart := *d
			endedPart.Messages = slices.DeleteFunc(slices.Clone(d.Messages), Message.waits)
			ended = append(ended, &endedPart)

			waitingPart := *d
			waitingPart.Messages = slices.DeleteFunc(slices.Clone(d.Messages), Message.ended)
			waitingPart.Begun = true
			waiting = append(waiting, &waitingPart)
		}
	}
	return ended, waiting
}
