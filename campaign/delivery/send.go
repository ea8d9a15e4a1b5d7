package delivery

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"healthctl/internal/calendar"
	"healthctl/internal/store"
)

// deliver sends a load's due letters, a few at a time, so that each is checked just before it leaves.
func (c *Courier) deliver(ctx context.Context, l *load, board Board) error {
	if err := c.rewriteStale(ctx, l, board); err != nil {
		return err
	}
	now := c.Outbox.now()
	pending := slices.DeleteFunc(l.letters(), func(letter *Letter) bool { return !letter.Waits() || letter.Deferred > now })
	for len(pending) > 0 {
		n := c.handful(pending)
		letters, err := c.admit(ctx, l, pending[:n])
		if err == nil {
			err = c.pace(ctx, letters)
		}
		if err != nil || ctx.Err() != nil {
			return errors.Join(err, ctx.Err())
		}
		c.warm(ctx, l, letters)
		c.send(ctx, l, letters)
		pending = pending[n:]
	}
	return nil
}

func stale(l *Letter, s Standing) bool {
	return l.Edition < s.Edition && !l.Begun && !s.Drops(l.Edition) && l.Waits()
}

func (c *Courier) rewriteStale(ctx context.Context, l *load, board Board) error {
	for _, h := range l.parcels {
		var positions []int
		var copies []*Letter
		for i, letter := range h.letters {
			if stale(letter, board.Campaigns[h.Campaign]) {
				rewritten := *letter
				rewritten.Messages = slices.Clone(letter.Messages)
				positions, copies = append(positions, i), append(copies, &rewritten)
			}
		}
		if len(copies) > 0 && c.Rewrite == nil {
			c.rest(h.Campaign, c.Outbox.now()+2*calendar.Second)
		} else if len(copies) > 0 {
			if err := c.Rewrite(ctx, h.Campaign, copies); err != nil {
				return err
			}
			l.change(func() {
				for n, i := range positions {
					h.letters[i] = copies[n]
				}
			})
		}
	}
	return nil
}

// handful returns how many letters may go at once: what their providers take, and a tenth of a second's worth.
func (c *Courier) handful(letters []*Letter) int {
	most := len(letters)
	for n := 0; n < most; n++ {
		most = within(most, letters[n].Rate)
		for i := range letters[n].Messages {
			if r := c.Routes.of(letters[n], &letters[n].Messages[i]); r != nil {
				most = within(min(most, r.Batch*r.Concurrency), r.Rate)
			}
		}
	}
	return most
}

func within(most, rate int) int {
	if rate == 0 {
		return most
	}
	return min(most, max(1, rate/slicesPerSecond))
}

func (c *Courier) warm(ctx context.Context, l *load, letters []*Letter) {
	var keys []store.Key
	var warmed []*Letter
	for _, letter := range letters {
		if !letter.Warm || letter.Warmed || c.Warm == nil {
			continue
		}
		if week, err := calendar.ParseWeek(letter.Turn); err == nil {
			keys, warmed = append(keys, store.Key{Week: week, SSOID: letter.SSOID}), append(warmed, letter)
		}
	}
	if len(keys) == 0 {
		return
	}
	if err := c.Warm(ctx, keys); err != nil {
		c.tell(fmt.Errorf("the push goes on without warming: %w", err))
		return
	}
	l.change(func() {
		for _, letter := range warmed {
			letter.Warmed = true
		}
	})
}

// item is a waiting message with its letter.
type item struct {
	letter  *Letter
	message *Message
}

func (c *Courier) byRoute(letters []*Letter) map[*route][]item {
	routed := map[*route][]item{}
	for _, letter := range letters {
		for i := range letter.Messages {
			if m := &letter.Messages[i]; m.waits() {
				r := c.Routes.of(letter, m)
				routed[r] = append(routed[r], item{letter, m})
			}
		}
	}
	return routed
}

func (c *Courier) send(ctx context.Context, l *load, letters []*Letter) {
	var requests sync.WaitGroup
	for r, items := range c.byRoute(letters) {
		for len(items) > 0 {
			// A batch that keeps failing is halved, in case one message is the cause.
			n := min(len(items), max(1, r.Batch>>min(30, max(0, items[0].message.Attempts-2))))
			batch := items[:n]
			items = items[n:]
			r.open <- struct{}{}
			requests.Go(func() {
				defer func() { <-r.open }()
				c.request(ctx, l, r, batch)
			})
		}
	}
	requests.Wait()
}

// request sends one batch. A refused one is cut in two until the message at fault stands alone.
func (c *Courier) request(ctx context.Context, l *load, r *route, batch []item) {
	if until := r.restsUntil(); ctx.Err() != nil || until > c.Outbox.now() {
		l.change(func() { c.postpone(batch, until) })
		return
	}
	envelopes := make([]Envelope, len(batch))
	for i, it := range batch {
		envelopes[i] = it.letter.envelope(it.message)
	}
	// A request that has begun runs to its end, so that its outcome is known.
	err := r.provider.Send(context.WithoutCancel(ctx), envelopes)
	refusal, refused := errors.AsType[Refusal](err)
	if refused && len(batch) > 1 {
		c.request(ctx, l, r, batch[:len(batch)/2])
		c.request(ctx, l, r, batch[len(batch)/2:])
		return
	}
	now := c.Outbox.now()
	until := r.settle(err, now)
	l.change(func() {
		for _, it := range batch {
			if it.letter.Begun, it.message.Attempts = true, it.message.Attempts+1; err == nil {
				it.message.End(Sent, "", now)
			} else if refused {
				it.message.End(Failed, refusal.Reason, now)
			}
		}
		if err != nil && !refused {
			c.postpone(batch, until)
		}
	})
	if err != nil && !refused {
		c.complain(ctx, fmt.Errorf("provider %s: %w", r.name, err))
	}
}

func (c *Courier) postpone(batch []item, until calendar.Micros) {
	for _, it := range batch {
		it.letter.Deferred = max(it.letter.Deferred, until)
		c.rest(it.letter.Campaign, until)
	}
}
