package campaign

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"healthctl/campaign/delivery"
	"healthctl/internal/config"
	"healthctl/internal/problem"
	"healthctl/internal/store"
	"healthctl/reports"
	"healthctl/rules/audience"
	"healthctl/warehouse"
)

// Monitor finds what keeps messages from being sent. It opens no provider and stores nothing.
type Monitor struct {
	Config    config.Config
	Warehouse *warehouse.Warehouse
	Store     store.Store
}

func (m Monitor) campaigns() *Campaigns {
	return &Campaigns{
		Options: Options{Config: m.Config, Warehouse: m.Warehouse, Store: m.Store},
		Finder:  Finder{In: m.Warehouse, Zone: cmp.Or(m.Config.Zone, time.UTC), Declared: m.Config.Tables},
		Outbox:  delivery.NewOutbox(m.Store, m.Warehouse.Now, m.Config.Delivery.Lease),
	}
}

// Trusted returns ErrHeld for an outbox that is new or restored, whether or not it holds any message back.
func (m Monitor) Trusted(ctx context.Context) error { return m.campaigns().Trusted(ctx) }

// Problems returns what is wrong with the campaigns, the outbox and the providers.
// It leaves out a push that is held for missing data, which HoldOf finds at a higher cost.
func (m Monitor) Problems(ctx context.Context) ([]problem.Problem, error) {
	c := m.campaigns()
	board, err := c.Outbox.Present(ctx)
	if err != nil {
		return nil, err
	}
	var all []problem.Problem
	for _, find := range []func(context.Context, delivery.CampaignStates) ([]problem.Problem, error){
		c.outboxProblems, c.pushProblems, c.ruleProblems, c.providerProblems, c.sourceProblems, c.taskProblems,
	} {
		found, findErr := find(ctx, board)
		all = append(all, found...)
		err = errors.Join(err, findErr)
	}
	return all, err
}

func (c *Campaigns) outboxProblems(ctx context.Context, _ delivery.CampaignStates) ([]problem.Problem, error) {
	switch err := c.Trusted(ctx); {
	case errors.Is(err, ErrForeignOutbox):
		return []problem.Problem{{
			Area:   problem.Outbox,
			Cause:  "the store's outbox belongs to another warehouse",
			Remedy: "Check --data and --store. If they are right, run `healthctl campaign run --adopt`.",
		}}, nil
	case errors.Is(err, ErrHeld):
		if holds, err := c.holdsMessages(ctx); err != nil || !holds {
			return nil, err
		}
		return []problem.Problem{{
			Area:   problem.Outbox,
			Cause:  "the outbox is new or restored, so what was already due may have been sent, and is held back",
			Remedy: "Cancel the campaigns that must not go out again. Then run `healthctl campaign run --adopt`.",
		}}, nil
	default:
		return nil, err
	}
}

func (c *Campaigns) pushProblems(ctx context.Context, board delivery.CampaignStates) ([]problem.Problem, error) {
	if board.Campaigns[delivery.Weekly].State == delivery.Paused {
		return []problem.Problem{{
			Area:   problem.Campaign,
			Name:   delivery.Weekly,
			Cause:  "the weekly push is paused",
			Remedy: "Run `healthctl campaign resume weekly`.",
		}}, nil
	}
	if _, pushes := c.Delivery.Providers.Get(pushType); !pushes || c.checkLinks() == nil {
		return nil, nil
	}
	// A provider for the app may serve campaigns alone, where there are no reports to push.
	coverage, err := reports.ReadCoverage(ctx, c.Store, c.Warehouse.Now())
	_, scheduled := c.Schedule.Get(config.WeeklyPush)
	if err != nil || !scheduled && coverage.All == 0 && len(coverage.Weeks) == 0 {
		return nil, err
	}
	return []problem.Problem{{
		Area:   problem.Campaign,
		Name:   delivery.Weekly,
		Cause:  "the weekly push holds links, and public_url is not set",
		Remedy: "Set `public_url` to the address at which users reach `healthctl serve`.",
	}}, nil
}

// providerProblems lists the providers that have accepted nothing since they last failed, while messages wait for them.
func (c *Campaigns) providerProblems(ctx context.Context, board delivery.CampaignStates) (found []problem.Problem, err error) {
	all, err := c.Outbox.Health.Get(ctx)
	if err != nil {
		return nil, err
	}
	var waiting map[string]int64
	for _, name := range slices.Sorted(maps.Keys(all)) {
		health := all[name]
		if _, declared := c.Delivery.Providers.Get(name); !declared || health.Cause == "" {
			continue
		}
		if waiting == nil {
			if waiting, err = delivery.Waiting(ctx, c.Store.Batches(), delivery.Sending); err != nil {
				return nil, err
			}
		}
		waits := func(id string) bool { return waiting[id] > 0 && !board.Campaigns[id].Holds() }
		if slices.ContainsFunc(health.Campaigns, waits) {
			found = append(found, problem.Problem{
				Area:  problem.Provider,
				Name:  name,
				Cause: config.Redact(health.Describe()) + "; its messages wait",
				Remedy: fmt.Sprintf("Check the provider, and the url and secret of providers.%s. "+
					"`healthctl serve` or `healthctl campaign run` then sends what has waited.", name),
			})
		}
	}
	return found, nil
}

func (c *Campaigns) sourceProblems(ctx context.Context, board delivery.CampaignStates) (found []problem.Problem, err error) {
	waits, err := c.sourceWaits(ctx, board)
	for _, wait := range waits {
		found = append(found, problem.Problem{
			Area:   problem.Campaign,
			Name:   wait.Campaign,
			Cause:  "it " + wait.cause(),
			Remedy: syncRemedy,
		})
	}
	return found, err
}

// active returns the campaigns of some types that are neither paused nor cancelled.
func (c *Campaigns) active(ctx context.Context, board delivery.CampaignStates, types ...audience.Type) ([]live, error) {
	var found []live
	for _, t := range types {
		some, err := c.all(ctx, board, t)
		if err != nil {
			return nil, err
		}
		found = append(found, some...)
	}
	return slices.DeleteFunc(found, func(l live) bool { return l.State != delivery.Active }), nil
}

func (c *Campaigns) ruleProblems(ctx context.Context, board delivery.CampaignStates) (found []problem.Problem, err error) {
	campaigns, err := c.active(ctx, board, audience.Usual, audience.Trigger, audience.Slot)
	if err != nil || len(campaigns) == 0 {
		return nil, err
	}
	k, err := c.facts(ctx)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, k.Close()) }()
	for _, l := range campaigns {
		fault := c.checkSendable(l.Rule)
		if fault == nil {
			fault = k.checkFields(ctx, l.Rule)
		}
		if fault == nil {
			continue
		}
		found = append(found, problem.Problem{
			Area:  problem.Campaign,
			Name:  l.ID,
			Cause: fault.Error(),
			Remedy: fmt.Sprintf("Correct the settings or the data, apply a corrected rule, "+
				"or run `healthctl campaign cancel %s`.", l.ID),
		})
	}
	return found, ctx.Err()
}

// checkFields is the part of Check that needs no scan of a table: it fails for a field or a table that is not there.
func (k *facts) checkFields(ctx context.Context, r *audience.Rule) error {
	q, err := k.Audience(r)
	if err != nil {
		return err
	}
	doubts, err := k.variableDoubts(r)
	if err != nil {
		return err
	}
	doubts = slices.DeleteFunc(append(doubts, q.Doubts...), func(d audience.Doubt) bool {
		return d.Harmless || d.Confirms != ""
	})
	_, err = k.settle(ctx, doubts)
	return err
}
