package delivery

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"

	"healthctl/campaign/delivery/provider"
	"healthctl/internal/calendar"
	"healthctl/internal/config"
)

// Routes says which provider gets each kind of message.
type Routes struct {
	// byName is keyed by push type, or by push type, "/" and channel.
	byName    map[string]*route
	rehearsal *route
}

// OpenRoutes prepares the providers, without connecting. The file providers write in dir.
func OpenRoutes(providers config.Named[config.Provider], dir string, clock calendar.Clock) (*Routes, error) {
	rehearsal := provider.NewFile("rehearsal", dir, clock)
	routes := &Routes{
		byName:    map[string]*route{},
		rehearsal: newRoute("rehearsal", rehearsal, config.Provider{Concurrency: 1}),
	}
	for _, named := range providers {
		p, err := provider.Open(named.Name, named.Value, dir, clock)
		if err != nil {
			return nil, errors.Join(fmt.Errorf("providers.%s: %w", named.Name, err), routes.Close())
		}
		routes.byName[named.Name] = newRoute(named.Name, p, named.Value)
	}
	return routes, nil
}

// Close ends the providers' connections.
func (r *Routes) Close() (err error) {
	for _, route := range r.byName {
		err = errors.Join(err, route.provider.Close())
	}
	return err
}

// of returns the route of a message: that of its channel, or else that of its push type. It is nil if there is neither.
func (r *Routes) of(d *Delivery, m *Message) *route {
	if d.Rehearsal {
		return r.rehearsal
	}
	if m.Channel != "" {
		if ofChannel := r.byName[m.PushType+"/"+m.Channel]; ofChannel != nil {
			return ofChannel
		}
	}
	return r.byName[m.PushType]
}

// CheckProvider fails if some provider is configured, but none for this kind of message.
func CheckProvider(providers config.Named[config.Provider], pushType, channel string) error {
	_, forType := providers.Get(pushType)
	_, forChannel := providers.Get(pushType + "/" + channel)
	if len(providers) == 0 || forType || forChannel {
		return nil
	}
	return NoProvider(pushType, channel)
}

// NoProvider returns the error for a kind of message that has no provider.
func NoProvider(pushType, channel string) error {
	kind := pushType
	if channel != "" {
		kind += "/" + channel
	}
	return fmt.Errorf("there is no provider for %s; add providers.%s to the settings", kind, pushType)
}

// route is a provider, with its limits and this process's record of its recent failures.
type route struct {
	name      string
	provider  provider.Provider
	batchSize int
	// rate is in messages a second; 0 for no limit.
	rate int
	// inFlight has an element for each request under way. Its capacity is the provider's concurrency.
	inFlight chan struct{}

	// mu guards backoff, retryAt and probes.
	mu      sync.Mutex
	backoff *backoff.ExponentialBackOff
	retryAt calendar.Micros
	// probes has, by campaign, the attempts that are made while the provider is down.
	probes map[string]*probeRound

	// accepted counts the requests of this process that the provider has accepted.
	accepted atomic.Int64
	// refused says that a message of this process has had to wait because the provider refused it.
	refused atomic.Bool
}

func newRoute(name string, p provider.Provider, settings config.Provider) *route {
	return &route{
		name:      name,
		provider:  p,
		batchSize: cmp.Or(p.BatchSize(), batchMessages),
		rate:      settings.Rate,
		inFlight:  make(chan struct{}, settings.Concurrency),
		backoff:   newBackoff(),
		probes:    map[string]*probeRound{},
	}
}

// requestSize returns how many messages go in a request whose first message has had some attempts. From the
// third failed attempt on, each one halves the size, in case a single message is the cause.
func (r *route) requestSize(attempts int) int {
	halvings := max(0, attempts-2)
	return max(1, r.batchSize>>halvings)
}

// nextAttempt returns the earliest time at which the provider may be called.
func (r *route) nextAttempt() calendar.Micros {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.retryAt
}

// recordResult takes the result of a request, and returns the earliest time at which the provider may be called again.
func (r *route) recordResult(err error, now calendar.Micros) calendar.Micros {
	const maxRetryAfter = 6 * time.Hour
	r.mu.Lock()
	defer r.mu.Unlock()
	_, refused := errors.AsType[provider.Refusal](err)
	if err == nil || refused {
		r.backoff.Reset()
		return r.retryAt
	}
	// Concurrent requests that fail together count as one failure.
	if now >= r.retryAt {
		r.retryAt = now + calendar.Of(r.backoff.NextBackOff())
	}
	if busy, ok := errors.AsType[provider.BusyError](err); ok {
		r.retryAt = max(r.retryAt, now+calendar.Of(min(busy.RetryAfter, maxRetryAfter)))
	}
	return r.retryAt
}

// probeRound is a number of attempts, each with one message, on a provider that is down.
type probeRound struct {
	// left is how many attempts remain in this round.
	left int
	// next is when the next round may begin. The pause between rounds grows.
	next    calendar.Micros
	backoff *backoff.ExponentialBackOff
}

// probe reports whether a campaign may try one more message on a provider that is down, or else when it may.
// Each campaign has its own rounds, since the provider may refuse only the content of one campaign.
func (r *route) probe(campaign string, now calendar.Micros) (next calendar.Micros, allowed bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	round := r.probes[campaign]
	if round == nil {
		round = &probeRound{backoff: newBackoff()}
		r.probes[campaign] = round
	}
	if now >= round.next {
		round.left = downAfter
		round.next = now + calendar.Of(round.backoff.NextBackOff())
	}
	if round.left == 0 {
		return round.next, false
	}
	round.left--
	return round.next, true
}

func (r *route) endProbes() {
	r.mu.Lock()
	defer r.mu.Unlock()
	clear(r.probes)
}

// newBackoff returns pauses that double from 250 ms to 16 s. Each is made longer by up to a quarter, at random.
func newBackoff() *backoff.ExponentialBackOff {
	// The library randomises in both directions, and 9/8 of a pause, plus or minus a ninth, is 1 to 1.25 times it.
	return &backoff.ExponentialBackOff{
		InitialInterval:     250 * time.Millisecond * 9 / 8,
		MaxInterval:         16 * time.Second * 9 / 8,
		RandomizationFactor: 1.0 / 9,
		Multiplier:          2,
	}
}

// pauseAfter returns the pause that follows a message's attempt with a given number, from 1.
// A message moves between processes, so only its count of attempts can be kept, and not its backoff.
func pauseAfter(attempt int) calendar.Micros {
	const attemptsToLongestPause = 7
	b := newBackoff()
	for range min(attempt, attemptsToLongestPause) - 1 {
		b.NextBackOff()
	}
	return calendar.Of(b.NextBackOff())
}
