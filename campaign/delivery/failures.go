package delivery

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

// providerError is a provider's failure. All processes learn of it through the provider's Health.
type providerError struct {
	provider string
	err      error
}

func (e providerError) Error() string { return fmt.Sprintf("provider %s: %v", e.provider, e.err) }
func (e providerError) Unwrap() error { return e.err }

// failureLog is what a dispatcher remembers of the failures that have delayed its messages.
type failureLog struct {
	mu   sync.Mutex
	last error
	// lastLocal is the last failure that was not a provider's, and that only this process knows of.
	lastLocal     error
	lastLocalTime time.Time
	// warned has the time at which each error's text was last logged.
	warned map[string]time.Time
}

// noteFailure remembers and logs a failure that delays messages. It ignores nil, and any failure after ctx has ended.
func (p *Dispatcher) noteFailure(ctx context.Context, err error) {
	if err == nil || ctx.Err() != nil {
		return
	}
	f := &p.failures
	f.mu.Lock()
	f.last = err
	if _, ofProvider := errors.AsType[providerError](err); !ofProvider {
		f.lastLocal = err
		f.lastLocalTime = time.Now()
	}
	f.mu.Unlock()
	p.warn(err)
}

// warn logs a failure, unless it has logged the same in the last minute.
func (p *Dispatcher) warn(err error) {
	const maxRemembered = 100
	f := &p.failures
	f.mu.Lock()
	defer f.mu.Unlock()
	if time.Since(f.warned[err.Error()]) <= time.Minute {
		return
	}
	if f.warned == nil || len(f.warned) > maxRemembered {
		f.warned = map[string]time.Time{}
	}
	f.warned[err.Error()] = time.Now()
	p.Logger.Warn("delivery", "error", err)
}

// Trouble returns the last failure that delayed messages, if there was one, and the refusals that still delay some.
func (p *Dispatcher) Trouble(ctx context.Context) error {
	return errors.Join(p.lastFailure(), p.refusals(ctx))
}

// Fault returns a failure, other than a provider's, that has delayed messages in the last seconds.
func (p *Dispatcher) Fault() error {
	// Delayed messages are tried again within this time, so an older failure is over.
	const maxAge = 15 * time.Second
	f := &p.failures
	f.mu.Lock()
	defer f.mu.Unlock()
	if time.Since(f.lastLocalTime) > maxAge {
		return nil
	}
	return f.lastLocal
}

func (p *Dispatcher) lastFailure() error {
	p.failures.mu.Lock()
	defer p.failures.mu.Unlock()
	return p.failures.last
}

// refusals describes the providers that have refused a message of this dispatcher, and have accepted none since.
func (p *Dispatcher) refusals(ctx context.Context) error {
	all, err := p.Outbox.Health.Get(ctx)
	for name, r := range p.Routes.byName {
		health := all[name]
		if r.refused.Load() && len(health.Refused) > 0 {
			err = errors.Join(err, fmt.Errorf("provider %s: %s; check its url and secret", name, health.Describe()))
		}
	}
	return err
}

// onlyRefused reports whether refusals are the only reason that messages wait.
func (p *Dispatcher) onlyRefused(ctx context.Context) bool {
	for _, r := range p.Routes.byName {
		if len(r.inFlight) > 0 && !r.refused.Load() {
			return false
		}
	}
	return p.lastFailure() == nil && p.refusals(ctx) != nil
}
