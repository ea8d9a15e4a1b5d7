package delivery

import (
	"context"
	"sync"
	"time"

	"healthctl/internal/calendar"
	"healthctl/internal/recent"
	"healthctl/internal/store"
)

// A rate holds for all processes together. For each rate, the store keeps the time up to which it is reserved.
// A process reserves the next interval, waits for it to begin, and then sends the messages that fit in it.
const (
	rateGroup             = "pace"
	reservationsPerSecond = 10
)

// rateLimit is the rate of a campaign or a provider.
type rateLimit struct {
	name      string
	perSecond int
}

// limiter is this process's share of one rateLimit.
type limiter struct {
	mu sync.Mutex
	// reserved counts the messages that this process has reserved time for, and has not sent.
	reserved int
}

// limitToReservation lowers a number of messages to what one reservation of a rate allows. A rate of 0 is no limit.
func limitToReservation(messages, rate int) int {
	if rate == 0 {
		return messages
	}
	return min(messages, max(1, rate/reservationsPerSecond))
}

// waitForRates waits until the deliveries fit the rates of their campaigns and their providers.
func (p *Dispatcher) waitForRates(ctx context.Context, deliveries []*Delivery) error {
	counts := map[rateLimit]int{}
	for r, messages := range p.byRoute(deliveries) {
		counts[rateLimit{"provider " + r.name, r.rate}] += len(messages)
		for _, out := range messages {
			counts[rateLimit{out.delivery.Campaign, out.delivery.Rate}]++
		}
	}
	for limit, n := range counts {
		if limit.perSecond <= 0 {
			continue
		}
		l, _ := p.limiters.LoadOrStore(limit, &limiter{})
		if err := l.(*limiter).wait(ctx, p.Outbox.Store, limit, n); err != nil {
			return err
		}
	}
	return nil
}

// wait returns once n more messages may be sent.
func (l *limiter) wait(ctx context.Context, s store.Records, limit rateLimit, n int) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.reserved < n {
		messages := max(n-l.reserved, limit.perSecond/reservationsPerSecond)
		start, err := limit.reserve(ctx, s, messages)
		if err != nil {
			return err
		}
		if err := recent.Sleep(ctx, time.Until(start)); err != nil {
			return err
		}
		l.reserved += messages
	}
	l.reserved -= n
	return nil
}

// reserve takes the next free interval that is long enough for some messages, and returns its start.
func (r rateLimit) reserve(ctx context.Context, s store.Records, messages int) (time.Time, error) {
	length := calendar.Second * calendar.Micros(messages) / calendar.Micros(r.perSecond)
	key := store.RecordKey{Group: rateGroup, Name: r.name}
	end, err := store.EditSetting(ctx, s, key, func(reservedUntil *calendar.Micros) error {
		now := calendar.At(time.Now())
		// A reservation far in the future comes from a machine whose clock was wrong.
		if *reservedUntil < now || *reservedUntil > now+calendar.Minute {
			*reservedUntil = now
		}
		*reservedUntil += length
		return nil
	})
	return (end - length).Time(), err
}
