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

// load is the parcels that one worker holds.
type load struct {
	outbox  *Outbox
	token   string
	parcels []*held

	// mu guards the letters, which are saved while they are being sent.
	mu    sync.Mutex
	dirty bool
	// accepted says that a provider took some message, and postponed until when others wait for one.
	accepted  bool
	postponed calendar.Micros
}

// claim takes some parcels under lease; it returns nil if there is none.
func (o *Outbox) claim(ctx context.Context, c store.Claim) (*load, error) {
	c.Now, c.Until, c.Token = calendar.At(time.Now()), o.leaseEnd(), rand.Text()
	parcels, err := o.Store.Batches().Claim(ctx, c)
	if err != nil || len(parcels) == 0 {
		return nil, err
	}
	l := &load{outbox: o, token: c.Token}
	for _, p := range parcels {
		l.parcels = append(l.parcels, &held{Batch: p})
	}
	return l, nil
}

// open reads the letters, and drops the repeats from any parcel that may still have some.
func (l *load) open(ctx context.Context, mark Mark) (err error) {
	var unchecked []*held
	for _, h := range l.parcels {
		if h.letters, err = Deliveries(h.Batch); err != nil {
			return err
		}
		if h.Checked <= mark.Restored {
			unchecked = append(unchecked, h)
		}
	}
	if len(unchecked) == 0 {
		return nil
	}
	if err := l.outbox.check(ctx, unchecked); err != nil {
		return err
	}
	l.dirty = true
	return l.save(ctx)
}

func (l *load) letters() (letters []*Delivery) {
	for _, h := range l.parcels {
		letters = append(letters, h.letters...)
	}
	return letters
}

// change runs an edit of the letters.
func (l *load) change(edit func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	edit()
	l.dirty = true
}

// keep saves the progress five times a second, and renews the lease, until stop ends.
func (l *load) keep(stop context.Context) error {
	// A save is never cut short, so that its result is known.
	ctx := context.WithoutCancel(stop)
	for saved := time.Now(); recent.Sleep(stop, 200*time.Millisecond) == nil; {
		l.mu.Lock()
		due := l.dirty || time.Since(saved) > l.outbox.lease/4
		l.mu.Unlock()
		if due {
			saved = time.Now()
			if err := l.save(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *load) save(ctx context.Context) (err error) {
	parcels := make([]store.Batch, len(l.parcels))
	l.mu.Lock()
	for i, h := range l.parcels {
		if h.Body, h.Until = nil, l.outbox.leaseEnd(); l.dirty {
			// While some letters are unrecorded, the parcel must stay due for whoever takes it over.
			due := h.Due
			err = errors.Join(err, pack(&h.Batch, h.letters))
			h.Due, h.Size = due, max(h.Size, 1)
		}
		parcels[i] = h.Batch
	}
	l.dirty = false
	l.mu.Unlock()
	if err != nil {
		return err
	}
	// Past the lease, another worker may be sending the same.
	ctx, cancel := context.WithTimeout(ctx, l.outbox.lease*3/4)
	defer cancel()
	return l.outbox.Store.Batches().Save(ctx, l.token, parcels)
}

// release moves what has ended to its own lane, and gives the rest back.
func (l *load) release(ctx context.Context) (err error) {
	if err := l.freeMissed(ctx); err != nil {
		return err
	}
	var added, kept []store.Batch
	for _, h := range l.parcels {
		ended, waiting := split(h.letters)
		if h.Until = 0; len(waiting) == 0 {
			h.Queue, waiting = Ended, ended
		} else if len(ended) > 0 {
			added = append(added, store.NewBatch(Ended, h.Campaign, h.Due))
			err = errors.Join(err, pack(&added[len(added)-1], ended))
		}
		due, stalled := h.stall(waiting, l.outbox.now())
		err = errors.Join(err, pack(&h.Batch, waiting))
		if stalled {
			h.Due = due
		}
		kept = append(kept, h.Batch)
	}
	if err != nil {
		return err
	}
	queue := l.outbox.Store.Batches()
	if err := queue.Add(ctx, added); err != nil {
		return err
	}
	return queue.Save(ctx, l.token, kept)
}

// freeMissed lets the messages that have ended without being had be offered again.
func (l *load) freeMissed(ctx context.Context) error {
	var missed []placed
	for _, h := range l.parcels {
		for _, letter := range h.letters {
			if letter.Missed() {
				missed = append(missed, placed{h.ID, letter})
			}
		}
	}
	if len(missed) == 0 {
		return nil
	}
	// The outcomes are stored first, so that whoever takes the parcels over sends none of these.
	l.dirty = true
	if err := l.save(ctx); err != nil {
		return err
	}
	return l.outbox.freeMissed(ctx, missed)
}

// split sorts letters by whether their messages wait. One that has both kinds is in both results.
func split(letters []*Delivery) (ended, waiting []*Delivery) {
	for _, l := range letters {
		switch {
		case !l.Waits():
			ended = append(ended, l)
		case !slices.ContainsFunc(l.Messages, Message.ended):
			waiting = append(waiting, l)
		default:
			done, rest := *l, *l
			done.Messages, rest.Messages = slices.DeleteFunc(slices.Clone(l.Messages), Message.waits), slices.DeleteFunc(slices.Clone(l.Messages), Message.ended)
			rest.Begun = true
			ended, waiting = append(ended, &done), append(waiting, &rest)
		}
	}
	return ended, waiting
}
