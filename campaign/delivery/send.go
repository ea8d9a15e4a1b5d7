package delivery

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"

	"healthctl/internal/calendar"
	"healthctl/internal/store"
)

// deliver sends a load's due letters, a few at a time, so that each is checked just before it leaves.
func (c *Dispatcher) deliver(ctx context.Context, l *load) error {
	pending, err := c.pending(ctx, l)
	if err != nil {
		return err
	}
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

// pending returns a load's letters whose time has come, brought up to date, in the order in which to try them.
func (c *Dispatcher) pending(ctx context.Context, l *load) (letters []*Delivery, err error) {
	m, err := c.moment(ctx)
	if err != nil {
		return nil, err
	}
	outdated := map[string][]*Delivery{}
	l.change(func() {
		for _, letter := range l.letters() {
			if !letter.Waits() || letter.Deferred > m.now || !m.timely(letter) {
				continue
			}
			letters = append(letters, letter)
			if m.outdated(letter) {
				outdated[letter.Campaign] = append(outdated[letter.Campaign], letter)
			}
		}
	})
	for campaign, some := range outdated {
		if err := c.rewrite(ctx, l, campaign, some); err != nil {
			return nil, err
		}
	}
	// Messages that were refused go last, and the rest in any order, so that a run of bad ones holds up no other.
	if slices.ContainsFunc(letters, func(letter *Delivery) bool { return letter.attempts() > 0 }) {
		rand.Shuffle(len(letters), func(i, j int) { letters[i], letters[j] = letters[j], letters[i] })
		slices.SortStableFunc(letters, func(a, b *Delivery) int { return a.attempts() - b.attempts() })
	}
	return letters, nil
}

func (l *Delivery) attempts() (most int) {
	for i := range l.Messages {
		most = max(most, l.Messages[i].Attempts)
	}
	return most
}

// rewrite brings letters up to date. It works on copies, since the load is saved meanwhile.
func (c *Dispatcher) rewrite(ctx context.Context, l *load, campaign string, letters []*Delivery) error {
	now := c.Outbox.now()
	if c.Rewrite == nil {
		c.rest(campaign, now+2*calendar.Second)
		return nil
	}
	copies := make([]*Delivery, len(letters))
	for i, letter := range letters {
		copies[i] = new(*letter)
		copies[i].Messages = slices.Clone(letter.Messages)
	}
	if err := c.Rewrite(ctx, campaign, copies); err != nil {
		return err
	}
	l.change(func() {
		for i, letter := range letters {
			*letter = *copies[i]
			letter.Tested = now
		}
	})
	return nil
}

// handful returns how many letters may go at once: what their providers take, and a tenth of a second's worth.
func (c *Dispatcher) handful(letters []*Delivery) int {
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

func (c *Dispatcher) warm(ctx context.Context, l *load, letters []*Delivery) {
	var keys []store.Key
	var warmed []*Delivery
	for _, letter := range letters {
		if !letter.Warm || letter.Warmed || c.Warm == nil {
			continue
		}
		if week, err := calendar.ParseWeek(letter.Occurrence); err == nil {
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
	letter  *Delivery
	message *Message
}

func (c *Dispatcher) byRoute(letters []*Delivery) map[*route][]item {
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

func (c *Dispatcher) send(ctx context.Context, l *load, letters []*Delivery) {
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
				t := transfer{Dispatcher: c, load: l, route: r}
				t.send(ctx, batch)
			})
		}
	}
	requests.Wait()
}
