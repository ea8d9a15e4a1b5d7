package delivery

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"healthctl/internal/calendar"
	"healthctl/internal/config"
	"healthctl/internal/layout"
	"healthctl/internal/store"
)

const (
	// workers times loadSize is how many messages a process has in flight. One
	// campaign may take all workers but one, so that a large one delays no other.
	workers = 4
	// A drain waits for what falls due within horizon, and gives up after patience without progress.
	horizon  = time.Minute
	patience = 30 * time.Second
	// refusalPatience takes its place where a provider only refuses, which seldom passes by itself.
	refusalPatience = 5 * time.Second
)

// Dispatcher sends what is due in an outbox. Any number may work on one, on any machine.
type Dispatcher struct {
	Outbox   *Outbox
	Settings config.Delivery
	Routes   *Routes
	Logger   *slog.Logger
	// PublicURL is empty unless the operator has set it.
	PublicURL string
	// Prepare, if set, is called before the opt-outs and the state of the sources are read.
	Prepare func(context.Context) error
	// Rewrite brings letters up to date with their campaign and the data. Without it they are left to another courier.
	Rewrite func(ctx context.Context, campaign string, letters []*Delivery) error
	// Warm, if set, puts reports in the cache.
	Warm func(context.Context, []store.Key) error

	mu sync.Mutex
	// working counts the workers on each campaign, and resting has when each may be claimed again.
	working map[string]int
	resting map[string]calendar.Micros
	told    map[string]time.Time
	// trouble is the last failure, and fault the last that was not a provider's.
	trouble, fault error
	faultTime      time.Time
	pacers         sync.Map
	zones          sync.Map
	// unstalling guards noneStalled, which says that no parcel can be waiting for a source.
	unstalling  sync.Mutex
	noneStalled bool
}

// lanes returns those that this courier serves. Without providers, it must leave real messages alone.
func (c *Dispatcher) lanes() []store.Queue {
	if len(c.Settings.Providers) == 0 {
		return []store.Queue{Rehearsing}
	}
	return []store.Queue{Sending, Rehearsing}
}

// Run sends until ctx ends, and then gives back what it has not begun.
func (c *Dispatcher) Run(ctx context.Context) {
	var looked time.Time
	_ = c.dispatch(ctx, "", func() (bool, error) {
		if time.Since(looked) > time.Second {
			looked = time.Now()
			c.complain(ctx, c.unstall(ctx))
		}
		return false, nil
	})
}

// Drain sends one campaign's messages, or with no id everyone's, until posted is closed
// and none is due. It also waits for those that another worker holds.
func (c *Dispatcher) Drain(ctx context.Context, only string, posted <-chan struct{}) error {
	least, progressed := int64(-1), time.Now()
	return c.dispatch(ctx, only, func() (bool, error) {
		select {
		case <-posted:
		default:
			progressed = time.Now()
			return false, nil
		}
		c.complain(ctx, c.unstall(ctx))
		due, err := c.due(ctx, only)
		if err == nil && due != least {
			least, progressed = due, time.Now()
		}
		idle := time.Since(progressed)
		if idle > patience+c.Settings.Lease/3 || idle > refusalPatience && c.onlyRefused(ctx) {
			left := fmt.Errorf("%s could not be sent for now, and will be tried by the next run",
				layout.Count(max(least, 0), "message"))
			return true, errors.Join(err, left, c.Trouble(ctx))
		}
		return err == nil && due == 0, nil
	})
}

// due counts the messages that this courier could send within the horizon.
func (c *Dispatcher) due(ctx context.Context, only string) (due int64, err error) {
	board, err := c.Outbox.CampaignStates.Get(ctx)
	if err != nil {
		return 0, err
	}
	depths, err := c.Outbox.Store.Batches().Depths(ctx, board.Fence, c.Outbox.now()+calendar.Of(horizon))
	for _, d := range depths {
		if slices.Contains(c.lanes(), d.Queue) && (only == "" || only == d.Campaign) &&
			!board.Campaigns[d.Campaign].Holds() {
			// A parcel whose messages all failed as they were written has no size, and must still be recorded.
			due += max(d.Size, 1)
		}
	}
	return due, err
}

func (c *Dispatcher) dispatch(ctx context.Context, only string, finished func() (bool, error)) error {
	ctx, stop := context.WithCancel(ctx)
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	busy, asked := make(chan struct{}, workers), time.Now()
	for ctx.Err() == nil {
		var l *load
		if len(busy) < workers {
			l = c.next(ctx, only)
		}
		if l != nil {
			busy <- struct{}{}
			running.Go(func() {
				c.work(ctx, l)
				<-busy
				c.Outbox.wake()
			})
		}
		if l == nil && len(busy) == 0 || time.Since(asked) > time.Second {
			asked = time.Now()
			if done, err := finished(); done && (len(busy) == 0 || err != nil) {
				return err
			}
		}
		if l == nil {
			select {
			case <-ctx.Done():
			case <-c.Outbox.posted:
			case <-time.After(100 * time.Millisecond):
			}
		}
	}
	return context.Cause(ctx)
}

// next claims a load, if there is one.
func (c *Dispatcher) next(ctx context.Context, only string) *load {
	board, err := c.Outbox.CampaignStates.Get(ctx)
	if err != nil {
		c.complain(ctx, err)
		return nil
	}
	claim := store.Claim{Queues: c.lanes(), After: board.Fence, Due: c.Outbox.now(), Only: only, Size: loadSize}
	for id, s := range board.Campaigns {
		if s.Holds() {
			claim.Except = append(claim.Except, id)
		}
	}
	c.mu.Lock()
	for id, n := range c.working {
		if n >= workers-1 || c.resting[id] > claim.Due {
			claim.Except = append(claim.Except, id)
		}
	}
	c.mu.Unlock()
	l, err := c.Outbox.claim(ctx, claim)
	if c.complain(ctx, err); l != nil {
		c.count(l, 1)
	}
	return l
}

func (c *Dispatcher) count(l *load, by int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.working == nil {
		c.working, c.resting = map[string]int{}, map[string]calendar.Micros{}
	}
	counted := map[string]bool{}
	for _, h := range l.parcels {
		if !counted[h.Campaign] {
			c.working[h.Campaign], counted[h.Campaign] = c.working[h.Campaign]+by, true
		}
	}
}

// rest keeps this courier from a campaign until a time.
func (c *Dispatcher) rest(campaign string, until calendar.Micros) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.resting[campaign] = max(c.resting[campaign], until)
}

func (c *Dispatcher) work(ctx context.Context, l *load) {
	defer c.count(l, -1)
	board, err := c.Outbox.CampaignStates.Get(ctx)
	if err == nil {
		err = l.open(ctx, board.Mark)
	}
	if err != nil {
		c.complain(ctx, err)
		return
	}
	sending, lose := context.WithCancelCause(ctx)
	defer lose(nil)
	keeping, stop := context.WithCancel(context.WithoutCancel(ctx))
	var keeper sync.WaitGroup
	keeper.Go(func() {
		if err := l.keep(keeping); err != nil {
			lose(err)
		}
	})
	err = c.deliver(sending, l)
	// The campaign's other parcels would fare no better just now. One provider's trouble must not slow another, though.
	until := c.Outbox.now() + calendar.Second
	if err != nil {
		c.complain(ctx, errors.Join(err, context.Cause(sending)))
	} else {
		until = min(until, l.postponed)
	}
	if err != nil || !l.accepted {
		for _, h := range l.parcels {
			c.rest(h.Campaign, until)
		}
	}
	stop()
	keeper.Wait()
	c.complain(context.WithoutCancel(ctx), l.release(context.WithoutCancel(ctx)))
}

// complain keeps a failure that holds messages up, and tells of it.
func (c *Dispatcher) complain(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil {
		c.mu.Lock()
		c.trouble = err
		if _, shared := errors.AsType[providerError](err); !shared {
			c.fault, c.faultTime = err, time.Now()
		}
		c.mu.Unlock()
		c.tell(err)
	}
}

// tell says what has failed, unless it has done so in the last minute.
func (c *Dispatcher) tell(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.told[err.Error()]) > time.Minute {
		if c.told == nil || len(c.told) > 100 {
			c.told = map[string]time.Time{}
		}
		c.told[err.Error()] = time.Now()
		c.Logger.Warn("delivery", "error", err)
	}
}

// Trouble returns the last failure that kept messages waiting, if there was one, and the refusals that still do.
func (c *Dispatcher) Trouble(ctx context.Context) error {
	return errors.Join(c.lastFailure(), c.refusals(ctx))
}

func (c *Dispatcher) lastFailure() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.trouble
}

// refusals describes the providers that have refused this courier a message, and accepted none since.
func (c *Dispatcher) refusals(ctx context.Context) error {
	health, err := c.Outbox.Health.Get(ctx)
	for name, r := range c.Routes.byName {
		if h := health[name]; r.refused.Load() && len(h.Refused) > 0 {
			err = errors.Join(err, fmt.Errorf("provider %s: %s; check its url and secret", name, h.Describe()))
		}
	}
	return err
}

// onlyRefused reports whether refusals are all that keeps messages waiting.
func (c *Dispatcher) onlyRefused(ctx context.Context) bool {
	for _, r := range c.Routes.byName {
		if len(r.open) > 0 && !r.refused.Load() {
			return false
		}
	}
	return c.lastFailure() == nil && c.refusals(ctx) != nil
}

// Fault returns a failure, other than a provider's, that has just kept messages waiting.
func (c *Dispatcher) Fault() error {
	// Messages that such a failure holds up are tried again within this time.
	const lately = 15 * time.Second
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.faultTime) > lately {
		return nil
	}
	return c.fault
}
