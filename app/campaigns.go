package app

import (
	"context"
	"strings"

	"healthctl/campaign"
	"healthctl/campaign/delivery"
	"healthctl/campaign/delivery/provider"
	"healthctl/internal/cache"
	"healthctl/internal/layout"
	"healthctl/reports"
)

// Campaigns opens the campaigns for one command, which can only warm a cache that other processes share.
// With Adopt it first takes over the outbox.
func (a *App) Campaigns(ctx context.Context) (*campaign.Campaigns, error) {
	if _, err := a.OpenWarehouse(ctx); err != nil {
		return nil, err
	}
	s, err := a.OpenStore(ctx)
	if err != nil {
		return nil, err
	}
	book, err := a.ruleBook(ctx, s)
	if err != nil {
		return nil, err
	}
	var shared *reports.Reader
	if a.Cache != cache.InProcess {
		if shared, err = a.reportCache(s, book); err != nil {
			return nil, err
		}
	}
	campaigns, err := a.openCampaigns(ctx, book, shared)
	if err != nil || !a.Adopt || a.Access != Write {
		return campaigns, err
	}
	return campaigns, campaigns.Adopt(ctx)
}

func (a *App) openCampaigns(
	ctx context.Context, book *reports.RuleBook, reportCache *reports.Reader,
) (*campaign.Campaigns, error) {
	collectGarbageSeldom()
	o := campaign.Options{Rules: book, Cache: reportCache, Logger: a.Logger}
	var err error
	if o.Warehouse, err = a.OpenWarehouse(ctx); err != nil {
		return nil, err
	}
	if o.Store, err = a.OpenStore(ctx); err != nil {
		return nil, err
	}
	o.Config = a.Config
	o.Sections = a.Sections
	o.Messages = a.Messages
	o.Uploads = a.openUploads(o.Warehouse)
	campaigns, err := campaign.Open(o)
	if err != nil {
		return nil, AsUsage(err)
	}
	a.closeLater(campaigns)
	return campaigns, nil
}

// Deliver works on the outbox until ctx ends. Beside MongoDB it needs no warehouse.
func (a *App) Deliver(ctx context.Context) error {
	if len(a.Delivery.Providers) == 0 {
		return Usagef("the settings have no providers to deliver to")
	}
	o, err := a.serverOptions(ctx)
	if err != nil {
		return err
	}
	routes, err := delivery.OpenRoutes(a.Delivery.Providers, provider.FilesDir(a.Data), a.Clock)
	if err != nil {
		return AsUsage(err)
	}
	dispatcher := &delivery.Dispatcher{
		Outbox:   delivery.NewOutbox(o.Store, a.Clock, a.Delivery.Lease),
		Settings: a.Delivery,
		Routes:   routes,
		Logger:   a.Logger,
	}
	if a.PublicURLSet {
		dispatcher.PublicURL = a.PublicURL
	}
	if a.Cache != cache.InProcess {
		dispatcher.Warm = o.Reports.Warm
	}
	dispatcher.Run(ctx)
	return routes.Close()
}

// DescribeTally says in one sentence what became of some messages.
func DescribeTally(t campaign.Tally) string {
	parts := []string{layout.Count(t.Sent, "message") + " sent"}
	add := func(n int64, outcome string) {
		if n > 0 {
			parts = append(parts, layout.Number(n)+" "+outcome)
		}
	}
	add(t.Warmed, "warmed")
	add(t.Skipped, "skipped")
	add(t.Failed, "failed")
	add(t.Waiting, "waiting")
	return strings.Join(parts, ", ") + "."
}
