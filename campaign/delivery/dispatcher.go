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
	// A process has at most workers times batchMessages messages in flight.
	workers = 4
	// One campaign may not take every worker, so that a large campaign delays no other.
	maxWorkersPerCampaign = workers - 1
	// pollInterval is how often an idle dispatcher looks for work that another process has queued.
	pollInterval = 100 * time.Millisecond

	// Drain waits for the messages that are due within drainHorizon.
	drainHorizon = time.Minute
	// Drain gives up after drainTimeout without progress.
	drainTimeout = 30 * time.Second
	// refusalTimeout replaces drainTimeout if a provider only refuses messages, which seldom ends by itself.
	refusalTimeout = 5 * time.Second
)

// Dispatcher sends what is due in an outbox. Any number of dispatchers, on any machines, may share one outbox.
type Dispatcher struct {
	Outbox   *Outbox
	Settings config.Delivery
	Routes   *Routes
	Logger   *slog.Logger
	// PublicURL is empty unless the operator has set it.
	PublicURL string
	// Prepare, if set, is called before the opt-outs and the state of the sources are read.
	Prepare func(context.Context) error
	// Rewrite brings deliveries up to date with their campaign and the data.
	// If it is nil, outdated deliveries are left to another dispatcher.
	Rewrite func(ctx context.Context, campaign string, deliveries []*Delivery) error
	// Warm, if set, puts reports in the cache.
	Warm func(context.Context, []store.Key) error

	// mu guards activeWorkers and skippedUntil, which are keyed by campaign.
	mu            sync.Mutex
	activeWorkers map[string]int
	skippedUntil  map[string]calendar.Micros

	failures failureLog
	// limiters has a *limiter for each rateLimit.
	limiters sync.Map
	// zones has a *time.Location for each zone's name.
	zones sync.Map

	// unstalling guards noneStalled, which says that no batch can be waiting for a source.
	unstalling  sync.Mutex
	noneStalled bool
}

// queues returns the queues that this dispatcher serves. Without providers, it must leave real messages alone.
func (p *Dispatcher) queues() []store.Queue {
	if len(p.Settings.Providers) == 0 {
		return []store.Queue{Rehearsing}
	}
	return []store.Queue{Sending, Rehearsing}
}

// Run sends until ctx ends, and then gives back the messages that it has not begun.
func (p *Dispatcher) Run(ctx context.Context) {
	var lastUnstall time.Time
	// The only error is that of ctx.
	_ = p.dispatch(ctx, "", func() (bool, error) {
		if time.Since(lastUnstall) > time.Second {
			lastUnstall = time.Now()
			p.noteFailure(ctx, p.unstall(ctx))
		}
		return false, nil
	})
}

// Drain sends the messages of the campaign only, or of all campaigns if that is empty. It returns once posted is
// closed and no message is due. It also waits for the messages that another worker has leased.
func (p *Dispatcher) Drain(ctx context.Context, only string, posted <-chan struct{}) error {
	lastDue := int64(-1)
	lastProgress := time.Now()
	return p.dispatch(ctx, only, func() (bool, error) {
		select {
		case <-posted:
		default:
			lastProgress = time.Now()
			return false, nil
		}
		p.noteFailure(ctx, p.unstall(ctx))
		due, err := p.countDue(ctx, only)
		if err == nil && due != lastDue {
			lastDue = due
			lastProgress = time.Now()
		}
		idle := time.Since(lastProgress)
		if idle > drainTimeout+p.Settings.Lease/3 || idle > refusalTimeout && p.onlyRefused(ctx) {
			left := fmt.Errorf("%s could not be sent for now, and will be tried by the next run",
				layout.Count(max(lastDue, 0), "message"))
			return true, errors.Join(err, left, p.Trouble(ctx))
		}
		return err == nil && due == 0, nil
	})
}

// countDue counts the messages that this dispatcher could send within drainHorizon.
func (p *Dispatcher) countDue(ctx context.Context, only string) (due int64, err error) {
	states, err := p.Outbox.CampaignStates.Get(ctx)
	if err != nil {
		return 0, err
	}
	depths, err := p.Outbox.Store.Batches().Depths(ctx, states.Fence, p.Outbox.now()+calendar.Of(drainHorizon))
	for _, depth := range depths {
		wanted := slices.Contains(p.queues(), depth.Queue) && (only == "" || only == depth.Campaign)
		if wanted && !states.Campaigns[depth.Campaign].Holds() {
			// A batch whose messages all failed as they were composed has the size 0, and must still be recorded.
			due += max(depth.Size, 1)
		}
	}
	return due, err
}

// dispatch starts a worker for each lease that it can claim, until finished returns true or ctx ends.
// It calls finished whenever it is idle, and otherwise once a second.
func (p *Dispatcher) dispatch(ctx context.Context, only string, finished func() (bool, error)) error {
	ctx, stop := context.WithCancel(ctx)
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	busy := make(chan struct{}, workers)
	lastAsked := time.Now()
	for ctx.Err() == nil {
		var l *lease
		if len(busy) < workers {
			l = p.claimNext(ctx, only)
		}
		if l != nil {
			busy <- struct{}{}
			running.Go(func() {
				p.work(ctx, l)
				<-busy
				p.Outbox.wake()
			})
		}
		idle := l == nil && len(busy) == 0
		if idle || time.Since(lastAsked) > time.Second {
			lastAsked = time.Now()
			done, err := finished()
			if done && (len(busy) == 0 || err != nil) {
				return err
			}
		}
		if l == nil {
			select {
			case <-ctx.Done():
			case <-p.Outbox.wakeups:
			case <-time.After(pollInterval):
			}
		}
	}
	return context.Cause(ctx)
}

// claimNext leases some batches that are due. It returns nil if there is none.
func (p *Dispatcher) claimNext(ctx context.Context, only string) *lease {
	states, err := p.Outbox.CampaignStates.Get(ctx)
	if err != nil {
		p.noteFailure(ctx, err)
		return nil
	}
	claim := store.Claim{Queues: p.queues(), After: states.Fence, Due: p.Outbox.now(), Only: only, Size: batchMessages}
	for campaign, state := range states.Campaigns {
		if state.Holds() {
			claim.Except = append(claim.Except, campaign)
		}
	}
	p.mu.Lock()
	for campaign, active := range p.activeWorkers {
		if active >= maxWorkersPerCampaign || p.skippedUntil[campaign] > claim.Due {
			claim.Except = append(claim.Except, campaign)
		}
	}
	p.mu.Unlock()
	l, err := p.Outbox.claim(ctx, claim)
	p.noteFailure(ctx, err)
	if l != nil {
		p.countWorker(l, 1)
	}
	return l
}

// countWorker adds delta to the active workers of each campaign that has a batch in a lease.
func (p *Dispatcher) countWorker(l *lease, delta int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.activeWorkers == nil {
		p.activeWorkers = map[string]int{}
		p.skippedUntil = map[string]calendar.Micros{}
	}
	counted := map[string]bool{}
	for _, b := range l.batches {
		if !counted[b.Campaign] {
			counted[b.Campaign] = true
			p.activeWorkers[b.Campaign] += delta
		}
	}
}

// skipUntil stops this dispatcher from claiming a campaign's batches until a time.
func (p *Dispatcher) skipUntil(campaign string, until calendar.Micros) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.skippedUntil[campaign] = max(p.skippedUntil[campaign], until)
}

// work sends the messages of a lease while it keeps the lease alive, and then releases it.
func (p *Dispatcher) work(ctx context.Context, l *lease) {
	defer p.countWorker(l, -1)
	states, err := p.Outbox.CampaignStates.Get(ctx)
	if err == nil {
		err = l.open(ctx, states.Mark)
	}
	if err != nil {
		p.noteFailure(ctx, err)
		return
	}
	// The outcomes must be stored even when ctx has ended.
	uncancelled := context.WithoutCancel(ctx)
	sending, abortSending := context.WithCancelCause(ctx)
	defer abortSending(nil)
	renewing, stopRenewing := context.WithCancel(uncancelled)
	var renewer sync.WaitGroup
	renewer.Go(func() {
		if err := l.keepAlive(renewing); err != nil {
			abortSending(err)
		}
	})

	err = p.deliver(sending, l)
	// If nothing was sent, the campaign's other batches would fail in the same way, so they are skipped.
	// They are skipped for a second at most, so that one provider's failure does not slow down another provider.
	until := p.Outbox.now() + calendar.Second
	if err != nil {
		p.noteFailure(ctx, errors.Join(err, context.Cause(sending)))
	} else {
		until = min(until, l.postponed)
	}
	if err != nil || !l.accepted {
		for _, b := range l.batches {
			p.skipUntil(b.Campaign, until)
		}
	}

	stopRenewing()
	renewer.Wait()
	p.noteFailure(uncancelled, l.release(uncancelled))
}
