package campaign

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"healthctl/campaign/delivery"
	"healthctl/campaign/push"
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
	return newCampaigns(Options{Config: m.Config, Warehouse: m.Warehouse, Store: m.Store})
}

// Trusted returns ErrHeld for an outbox that is new or restored, whether or not it holds any message back.
func (m Monitor) Trusted(ctx context.Context) error {
	return m.campaigns().history.Trusted(ctx)
}

// Problems returns what is wrong with the campaigns, the outbox and the providers.
// It leaves out a push that is held for missing data, which HoldOf finds at a higher cost.
func (m Monitor) Problems(ctx context.Context) ([]problem.Problem, error) {
	c := m.campaigns()
	states, err := c.Outbox.Present(ctx)
	if err != nil {
		return nil, err
	}
	var all []problem.Problem
	checks := []func(context.Context, delivery.CampaignStates) ([]problem.Problem, error){
		c.outboxProblems, m.pushProblems, c.ruleProblems, c.providerProblems, c.sourceProblems, c.taskProblems,
	}
	for _, find := range checks {
		found, findErr := find(ctx, states)
		all = append(all, found...)
		err = errors.Join(err, findErr)
	}
	return all, err
}

func (c *Campaigns) outboxProblems(ctx context.Context, _ delivery.CampaignStates) ([]problem.Problem, error) {
	switch err := c.history.Trusted(ctx); {
	case errors.Is(err, ErrForeignOutbox):
		return []problem.Problem{{
			Area:   problem.Outbox,
			Cause:  "the store's outbox belongs to another warehouse",
			Remedy: "Check --data and --store. If they are right, run `healthctl campaign run --adopt`.",
		}}, nil
	case errors.Is(err, ErrHeld):
		if holds, err := c.history.HoldsMessages(ctx); err != nil || !holds {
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

func (m Monitor) pushProblems(ctx context.Context, states delivery.CampaignStates) ([]problem.Problem, error) {
	if states.Campaigns[delivery.Weekly].State == delivery.Paused {
		return []problem.Problem{{
			Area:   problem.Campaign,
			Name:   delivery.Weekly,
			Cause:  "the weekly push is paused",
			Remedy: "Run `healthctl campaign resume weekly`.",
		}}, nil
	}
	capabilities := capabilitiesOf(m.Config)
	if _, pushes := capabilities.Providers.Get(push.Type); !pushes || capabilities.CheckLinks() == nil {
		return nil, nil
	}
	// A provider for the app may serve campaigns alone, where there are no reports to push.
	coverage, err := reports.ReadCoverage(ctx, m.Store, m.Warehouse.Now())
	_, scheduled := m.Config.Schedule.Get(config.WeeklyPush)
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
func (c *Campaigns) providerProblems(
	ctx context.Context, states delivery.CampaignStates,
) (found []problem.Problem, err error) {
	all, err := c.Outbox.Health.Get(ctx)
	if err != nil {
		return nil, err
	}
	var waiting map[string]int64
	for _, name := range slices.Sorted(maps.Keys(all)) {
		health := all[name]
		if _, declared := c.capabilities.Providers.Get(name); !declared || health.Cause == "" {
			continue
		}
		if waiting == nil {
			waiting, err = delivery.Waiting(ctx, c.Store.Batches(), delivery.Sending)
			if err != nil {
				return nil, err
			}
		}
		waits := func(id string) bool { return waiting[id] > 0 && !states.Campaigns[id].Holds() }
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

func (c *Campaigns) sourceProblems(
	ctx context.Context, states delivery.CampaignStates,
) (found []problem.Problem, err error) {
	waits, err := c.sources.Waits(ctx, c.registry, states)
	for _, wait := range waits {
		found = append(found, problem.Problem{
			Area:  problem.Campaign,
			Name:  wait.Campaign,
			Cause: "it " + wait.Cause(),
			Remedy: "Start `healthctl sync`, or run `healthctl sync --once`. " +
				"`healthctl serve` or `healthctl campaign run` then sends what has waited.",
		})
	}
	return found, err
}

func (c *Campaigns) ruleProblems(
	ctx context.Context, states delivery.CampaignStates,
) (found []problem.Problem, err error) {
	campaigns, err := c.registry.Active(ctx, states, audience.Usual, audience.Trigger, audience.Slot)
	if err != nil || len(campaigns) == 0 {
		return nil, err
	}
	snapshot, err := c.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, snapshot.Close()) }()
	for _, campaign := range campaigns {
		fault := c.capabilities.CheckSendable(campaign.Rule)
		if fault == nil {
			fault = snapshot.CheckFields(ctx, campaign.Rule)
		}
		if fault == nil {
			continue
		}
		found = append(found, problem.Problem{
			Area:  problem.Campaign,
			Name:  campaign.ID,
			Cause: fault.Error(),
			Remedy: fmt.Sprintf("Correct the settings or the data, apply a corrected rule, "+
				"or run `healthctl campaign cancel %s`.", campaign.ID),
		})
	}
	return found, ctx.Err()
}
