package delivery

import (
	"context"
	"sync"
	"time"

	"healthctl/internal/calendar"
	"healthctl/internal/recent"
	"healthctl/internal/store"
)

// A rate holds for all workers together. Each books time in the store, a slice at a time.
const slicesPerSecond = 10

// pacer has the messages that this process has booked and not sent.
type pacer struct {
	mu     sync.Mutex
	booked int
}

// pace waits until the letters fit the rates of their campaigns and their providers.
func (c *Dispatcher) pace(ctx context.Context, letters []*Delivery) error {
	type limit struct {
		name string
		rate int
	}
	counts := map[limit]int{}
	for r, items := range c.byRoute(letters) {
		counts[limit{"provider " + r.name, r.Rate}] += len(items)
		for _, it := range items {
			counts[limit{it.letter.Campaign, it.letter.Rate}]++
		}
	}
	for l, n := range counts {
		if l.rate > 0 {
			p, _ := c.pacers.LoadOrStore(l, &pacer{})
			if err := p.(*pacer).take(ctx, c.Outbox.Store, l.name, l.rate, n); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *pacer) take(ctx context.Context, s store.Records, name string, rate, n int) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.booked < n {
		slice := max(n-p.booked, rate/slicesPerSecond)
		length := calendar.Second * calendar.Micros(slice) / calendar.Micros(rate)
		free, err := store.EditSetting(ctx, s, store.RecordKey{Group: "pace", Name: name}, func(free *calendar.Micros) error {
			// A booking far ahead is that of a machine whose clock was wrong.
			if now := calendar.At(time.Now()); *free < now || *free > now+calendar.Minute {
				*free = now
			}
			*free += length
			return nil
		})
		if err != nil {
			return err
		}
		if err := recent.Sleep(ctx, time.Until((free - length).Time())); err != nil {
			return err
		}
		p.booked += slice
	}
	p.booked -= n
	return nil
}
