package delivery

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"healthctl/internal/calendar"
	"healthctl/internal/config"
)

// provider hands messages on. Any error but a Refusal means that they are tried again.
type provider interface {
	Send(ctx context.Context, batch []Envelope) error
	Close() error
}

// Refusal says that a provider did not take a batch because of what it held, or so it claims.
type Refusal struct{ Reason string }

func (r Refusal) Error() string { return r.Reason }

// busyError is a failure with the time that the provider asked to be left alone for.
type busyError struct {
	error
	wait time.Duration
}

// requestTime is how long a provider has to answer.
const requestTime = 10 * time.Second

// route is a provider, with its limits and how it has been doing.
type route struct {
	config.Provider
	name     string
	provider provider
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
	if _, refused := errors.AsType[Refusal](err); err == nil || refused {
		r.failures = 0
		return r.until
	}
	// Requests that fail side by side count as one failure.
	if now >= r.until {
		r.until = now + backoff(r.failures)
		r.failures++
	}
	if busy, asked := errors.AsType[busyError](err); asked {
		r.until = max(r.until, now+calendar.Of(min(busy.wait, longestAsked)))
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
	open := func(name string, p config.Provider) (r *route, err error) {
		r = &route{Provider: p, name: name, open: make(chan struct{}, p.Concurrency), probes: map[string]probeRound{}}
		switch p.Type {
		case config.Webhook:
			r.provider, err = newWebhook(&r.Provider)
		case config.Topic:
			r.provider, err = OpenTopic(p.URL)
		case config.File:
			r.provider, r.Batch = files{dir, strings.Map(fileRune, name), clock}, loadSize
		}
		return r, err
	}
	routes := &Routes{byName: map[string]*route{}}
	routes.rehearsal, _ = open("rehearsal", config.Provider{Type: config.File, Concurrency: 1})
	for _, p := range providers {
		r, err := open(p.Name, p.Value)
		if err != nil {
			return nil, errors.Join(fmt.Errorf("providers.%s: %w", p.Name, err), routes.Close())
		}
		routes.byName[p.Name] = r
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
