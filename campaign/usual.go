package campaign

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"healthctl/campaign/delivery"
	"healthctl/internal/calendar"
	"healthctl/internal/schedule"
	"healthctl/internal/store"
	"healthctl/rules/audience"
	"healthctl/warehouse"
)

// batchUsers is how many users' letters are written and queued at a time.
const batchUsers = 5000

// errStopped ends the queuing of a campaign that was paused, cancelled or changed meanwhile.
var errStopped = errors.New("the campaign has changed")

// Runnable returns the rule of a campaign that can be sent now, or why it cannot.
func (c *Campaigns) Runnable(ctx context.Context, id string) (*audience.Rule, error) {
	l, err := c.runnable(ctx, id)
	return l.Rule, err
}

func (c *Campaigns) runnable(ctx context.Context, id string) (live, error) {
	if id == delivery.Weekly {
		return live{}, errors.New("the weekly push has a command of its own: `healthctl weekly push`")
	}
	board, err := c.reconcile(ctx)
	if err != nil {
		return live{}, err
	}
	l, err := c.find(ctx, board, id)
	switch {
	case err != nil:
		return l, err
	case l.Type == audience.Trigger:
		return l, fmt.Errorf("%s is a trigger, and only a usual campaign can be run; `healthctl serve` or "+
			"`healthctl campaign run` looks after it, and `healthctl campaign retry %[1]s` "+
			"offers what failed again", id)
	case l.Type != audience.Usual:
		return l, fmt.Errorf("%s is a %s, and only a usual campaign can be run; `healthctl serve` or `healthctl campaign run` looks after it", id, l.Type)
	}
	if err := checkActive(l); err != nil {
		return l, err
	}
	return l, c.checkSendable(l.Rule)
}

// Start marks a usual campaign as due now. Whoever sends what is due takes it up.
func (c *Campaigns) Start(ctx context.Context, id, by string) error {
	if _, err := c.runnable(ctx, id); err != nil {
		return err
	}
	if _, err := c.Outbox.EditCampaignState(ctx, id, func(s *delivery.CampaignState) error {
		// A run that is not finished keeps its time, so that a `sync --once` since then is enough for it.
		if s.Running == 0 || s.Rehearsing && !c.Rehearsal() {
			s.Running, s.Rehearsing = c.now(), c.Rehearsal()
		}
		return nil
	}); err != nil {
		return err
	}
	return c.Log(ctx, by, "sent", id)
}

// Run sends a usual campaign to those who match and have not had it, and finishes what an earlier run left.
func (c *Campaigns) Run(ctx context.Context, id, by string) (Tally, error) {
	unlock, err := c.Warehouse.TryLock(runJob(id) + " command")
	if err != nil {
		return Tally{}, busyAs(err, "campaign run "+id)
	}
	defer unlock()
	return c.send(ctx, id, func(ctx context.Context) error {
		unlock, err := c.Warehouse.Lock(ctx, runJob(id))
		if err != nil {
			return err
		}
		defer unlock()
		if err := c.Start(ctx, id, by); err != nil {
			return err
		}
		return c.queueUsual(ctx, id)
	})
}

// runJob names the lock of whoever queues a campaign, whose id need not be fit for a file's name.
func runJob(id string) string { return fmt.Sprintf("campaign %016x", xxh3.HashString(id)) }

func busyAs(err error, job string) error {
	if errors.Is(err, warehouse.ErrBusy) {
		return fmt.Errorf("another %s %w", job, warehouse.ErrBusy)
	}
	return err
}

// occasion returns the time of the run that a usual campaign is due for; 0 if there is none.
func (c *Campaigns) occasion(l live, now calendar.Micros) calendar.Micros {
	switch {
	case l.State != delivery.Active:
	case l.Running > 0:
		return l.Running
	case l.At != nil && *l.At <= now && *l.At > l.Ran:
		return *l.At
	case l.Schedule != nil:
		// Runs that were missed are made up for once.
		if latest, due := schedule.Latest(l.Schedule, max(l.Ran, l.Edited).Time().In(c.Zone), now.Time()); due {
			return calendar.At(latest)
		}
	}
	return 0
}

// QueueDue queues every usual campaign whose time has come, unless another process is doing so.
func (c *Campaigns) QueueDue(ctx context.Context) error {
	board, err := c.Outbox.CampaignStates.Get(ctx)
	if err != nil {
		return err
	}
	usual, err := c.all(ctx, board, audience.Usual)
	for _, l := range usual {
		if c.occasion(l, c.now()) == 0 {
			continue
		}
		// Finding an audience is too much work to fail at every second.
		if last, failed := c.failures.Load(l.ID); failed && last.(failedRun).holds(l, board) {
			err = errors.Join(err, last.(failedRun).error)
			continue
		}
		unlock, failure := c.Warehouse.TryLock(runJob(l.ID))
		if failure == nil {
			failure = c.queueUsual(ctx, l.ID)
			unlock()
		}
		_, waits := errors.AsType[*SourceWait](failure)
		if failure != nil && !waits && !errors.Is(failure, warehouse.ErrBusy) {
			failure = fmt.Errorf("%s: %w", l.ID, failure)
			c.failures.Store(l.ID, failedRun{failure, time.Now(), l.CampaignState, board.Fence})
			err = errors.Join(err, failure)
		}
	}
	return err
}

// failedRun is why a campaign could not be queued, with how things stood.
type failedRun struct {
	error
	at       time.Time
	standing delivery.CampaignState
	fence    calendar.Micros
}

func (f failedRun) holds(l live, board delivery.CampaignStates) bool {
	return time.Since(f.at) < 30*time.Second && f.standing == l.CampaignState && f.fence == board.Fence
}

// queueUsual queues a campaign's due run, if it has one. Its caller holds the campaign's lock.
func (c *Campaigns) queueUsual(ctx context.Context, id string) error {
	for {
		if err := c.queueOccurrence(ctx, id); !errors.Is(err, errStopped) {
			return err
		}
	}
}

func (c *Campaigns) queueOccurrence(ctx context.Context, id string) error {
	board, err := c.reconcile(ctx)
	if err != nil {
		return err
	}
	l, err := c.find(ctx, board, id)
	if err != nil {
		return err
	}
	due := c.occasion(l, c.now())
	rehearsalAsked := l.Running > 0 && l.Rehearsing
	// A rehearsal beside real providers must leave the real occurrences as they are.
	aside := board.Real && c.Rehearsal()
	switch {
	case due == 0:
		return nil
	case aside && !rehearsalAsked:
		return errNoProviders
	case rehearsalAsked && !c.Rehearsal():
		return c.dropRehearsal(ctx, id)
	}
	if err := c.checkSources(ctx, l, due); err != nil {
		return err
	}
	// Only a later turn of a campaign that repeats is sure not to have been sent.
	fenced := due <= board.Fence || l.Applied <= board.Fence && (l.Repeat.IsZero() || l.Running > 0)
	held := c.queueAudience(ctx, l, due, fenced)
	if held != nil && !errors.Is(held, ErrHeld) {
		return held
	}
	_, err = c.Outbox.EditCampaignState(ctx, id, func(s *delivery.CampaignState) error {
		if s.Generation != l.Generation {
			return errStopped
		}
		s.Running, s.Rehearsing = 0, false
		if held == nil && !aside {
			s.Ran = max(s.Ran, due)
			s.Release(due, c.now())
		}
		return nil
	})
	return errors.Join(held, err)
}

// dropRehearsal forgets a rehearsal that was not finished, so that it is not sent for real.
func (c *Campaigns) dropRehearsal(ctx context.Context, id string) error {
	_, err := c.Outbox.EditCampaignState(ctx, id, func(s *delivery.CampaignState) error {
		if s.Rehearsing {
			s.Running, s.Rehearsing = 0, false
		}
		return nil
	})
	if err != nil {
		return err
	}
	return errStopped
}

var errNoProviders = errors.New("this outbox has been used with providers, and these settings have none; what is due is left to a process that has them")

func (c *Campaigns) queueAudience(ctx context.Context, l live, due calendar.Micros, fenced bool) error {
	if err := c.checkSendable(l.Rule); err != nil {
		return unfitError{err}
	}
	return c.eachBatch(ctx, l, due, func(b *batch) error {
		board, err := c.Outbox.CampaignStates.Get(ctx)
		if err != nil {
			return err
		}
		if s := board.Campaigns[l.ID]; s.Generation != l.Generation || s.State == delivery.Withdrawn {
			return errStopped
		}
		b.fenced = fenced
		return b.post(ctx)
	})
}

func (c *Campaigns) newBatch(ctx context.Context, l live) (b *batch, err error) {
	if err := c.share(ctx); err != nil {
		return nil, err
	}
	b = &batch{pen: c.pen(fieldsOf(l.Rule)), again: true}
	anyone, err := c.Store.List(ctx, store.IdempotencyKeys, b.ticketLabel(l, "", 1).Group, "", 1)
	if err != nil {
		return nil, err
	}
	b.fresh = len(anyone) == 0
	if l.Postponed && !l.Repeat.IsZero() {
		b.postponed, err = c.Outbox.WaitingUsers(ctx, l.ID, c.Rehearsal())
	}
	return b, err
}

// eachBatch writes the letters of one occurrence of a usual campaign, some at a time. visit empties the batch.
func (c *Campaigns) eachBatch(ctx context.Context, l live, due calendar.Micros, visit func(*batch) error) error {
	b, err := c.newBatch(ctx, l)
	if err != nil {
		return err
	}
	var recipients []recipient
	flush := func() error {
		if err := b.add(ctx, l, recipients); err != nil {
			return err
		}
		recipients = recipients[:0]
		return visit(b)
	}
	return c.ask(ctx, audienceOf(l.Rule, b.fields...), func(k *facts, q *audience.Query) error {
		var ssoid string
		values, dest := b.fields.scan(&ssoid)
		if err := k.unready(q); err != nil {
			return err
		}
		if err := k.engine.Each(ctx, k.statement(q, scope{}, nil, nil)+"\nORDER BY 1", dest, func() error {
			recipients = append(recipients, recipient{ssoid: ssoid, values: slices.Clone(values), due: due})
			if len(recipients) < batchUsers {
				return nil
			}
			return flush()
		}, q.Args...); err != nil {
			return err
		}
		return flush()
	})
}

// Preview is a rule's messages as one matching user would get them.
type Preview struct {
	SSOID    string             `json:"ssoid"`
	Messages []delivery.Message `json:"messages"`
}

// Preview fills a rule's messages in for the first user who matches; it returns nil if none does.
func (c *Campaigns) Preview(ctx context.Context, r *audience.Rule) (preview *Preview, err error) {
	list := fieldsOf(r)
	own := slices.DeleteFunc(slices.Clone(list), func(f audience.Field) bool { return f.Relation != audience.Users })
	err = c.ask(ctx, audienceOf(r, own...), func(k *facts, q *audience.Query) error {
		var ssoid string
		values, dest := own.scan(&ssoid)
		return k.engine.Each(ctx, k.statement(q, scope{}, nil, nil)+"\nORDER BY 1 LIMIT 1", dest, func() error {
			sample := recipient{ssoid: ssoid}
			for _, f := range list {
				// No event has fired, so its properties stand for themselves.
				if i := slices.Index(own, f); i >= 0 {
					sample.values = append(sample.values, values[i])
				} else {
					sample.values = append(sample.values, "‹"+f.Name+"›")
				}
			}
			sheets, err := c.pen(list).sheets(ctx, r.Pushes, []recipient{sample})
			preview = &Preview{SSOID: ssoid}
			for i, push := range r.Pushes {
				if err == nil {
					sheets[0].link = c.PublicURL + "/r/…"
					preview.Messages = append(preview.Messages, sheets[0].message(i, push, 0))
				}
			}
			return err
		}, q.Args...)
	})
	return preview, err
}
