package delivery

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"healthctl/campaign/delivery/provider"
	"healthctl/internal/calendar"
	"healthctl/internal/config"
)

// route is a provider, with its limits and how it has been doing.
type route struct {
	config.Provider
	name     string
	provider provider.Provider
	// open has an element for each request under way.
	open chan struct{}

	mu       sync.Mutex
	failures int
	until    calendar.Micros
	// probes has, by campaign, the tries that are made while the provider is down.
	probes map[string]probeRound

	// accepted counts the requests that it took from this process, and refused says that it has left a message waiting.
	accepted atomic.Int64
	refused  atomic.Bool
}

// probeRound is up to downAfter single messages. The next round begins after a growing pause.
type probeRound struct {
	number, left int
	next         calendar.Micros
}

// probe reports whether a campaign may try one more message on a provider that is down, or else when it may.
// Each campaign has its own rounds, since the provider may refuse only what one of them says.
func (r *route) probe(campaign string, now calendar.Micros) (next calendar.Micros, allowed bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	round := r.probes[campaign]
	if now >= round.next {
		round = probeRound{number: round.number + 1, left: downAfter, next: now + backoff(round.number)}
	}
	if round.left == 0 {
		return round.next, false
	}
	round.left--
	r.probes[campaign] = round
	return round.next, true
}

func (r *route) endProbes() {
	r.mu.Lock()
	defer r.mu.Unlock()
	clear(r.probes)
}

// backoff returns the pause that follows a failure, after so many earlier ones.
func backoff(earlier int) calendar.Micros {
	const first, longest = 250 * time.Millisecond, 16 * time.Second
	pause := min(first<<min(earlier, 10), longest)
	return calendar.Of(pause + rand.N(pause/4))
}

func (r *route) restsUntil() calendar.Micros {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.until
}

// settle takes note of a request's result, and returns when the provider may be tried next.
func (r *route) settle(err error, now calendar.Micros) calendar.Micros {
	const longestAsked = 6 * time.Hour
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, refused := errors.AsType[provider.Refusal](err); err == nil || refused {
		r.failures = 0
		return r.until
	}
	// Requests that fail side by side count as one failure.
	if now >= r.until {
		r.until = now + backoff(r.failures)
		r.failures++
	}
	if busy, asked := errors.AsType[provider.BusyError](err); asked {
		r.until = max(r.until, now+calendar.Of(min(busy.RetryAfter, longestAsked)))
	}
	return r.until
}

// Routes is where each kind of message goes.
type Routes struct {
	byName    map[string]*route
	rehearsal *route
}

// OpenRoutes prepares the providers, without connecting. Files are written in dir.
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

func newRoute(name string, p provider.Provider, settings config.Provider) *route {
	settings.Batch = cmp.Or(p.BatchSize(), loadSize)
	open := make(chan struct{}, settings.Concurrency)
	return &route{Provider: settings, name: name, provider: p, open: open, probes: map[string]probeRound{}}
}

// Close ends the providers' connections.
func (r *Routes) Close() (err error) {
	for _, route := range r.byName {
		err = errors.Join(err, route.provider.Close())
	}
	return err
}

func (r *Routes) find(pushType, channel string) *route {
	if channel != "" {
		if own := r.byName[pushType+"/"+channel]; own != nil {
			return own
		}
	}
	return r.byName[pushType]
}

func (r *Routes) of(l *Delivery, m *Message) *route {
	if l.Rehearsal {
		return r.rehearsal
	}
	return r.find(m.PushType, m.Channel)
}

// CheckProvider fails if there are providers, and none for a kind of message.
func CheckProvider(providers config.Named[config.Provider], pushType, channel string) error {
	_, forType := providers.Get(pushType)
	_, forChannel := providers.Get(pushType + "/" + channel)
	if len(providers) == 0 || forType || forChannel {
		return nil
	}
	return NoProvider(pushType, channel)
}

// ErrNoPublicURL refuses to hand a provider a link that no user could open.
var ErrNoPublicURL = errors.New("the message holds a link, and public_url is not set; " +
	"set it to the address at which users reach `healthctl serve`")

// NoProvider returns the error for a kind of message that has none.
func NoProvider(pushType, channel string) error {
	if channel != "" {
		return fmt.Errorf("there is no provider for %[1]s/%[2]s; add providers.%[1]s to the settings", pushType, channel)
	}
	return fmt.Errorf("there is no provider for %[1]s; add providers.%[1]s to the settings", pushType)
}
