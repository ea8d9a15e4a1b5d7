// Package campaign chooses users by rules, and queues their messages: at a
// time, when an event sets a trigger off, or when their weekly report is ready.
//
// It is the one job that imports others: reports, and etl for its own events.
package campaign

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"healthctl/campaign/delivery"
	"healthctl/campaign/delivery/provider"
	"healthctl/etl"
	"healthctl/internal/calendar"
	"healthctl/internal/config"
	"healthctl/internal/store"
	"healthctl/reports"
	"healthctl/rules/audience"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// Options are what the campaigns work with.
type Options struct {
	config.Config
	Warehouse *warehouse.Warehouse
	Store     store.Store
	Rules     *reports.RuleBook
	// Uploads stores the events of pushed and opened reports. If it is nil, the campaigns open and close their own.
	Uploads *etl.Uploads
	// Cache is nil where there is no cache to warm.
	Cache  *reports.Reader
	Logger *slog.Logger
}

// Campaigns is the campaigns of one warehouse and its store. It is safe for concurrent use.
type Campaigns struct {
	Options
	Finder
	Outbox     *delivery.Outbox
	Dispatcher *delivery.Dispatcher

	ownsUploads bool
	routes      *delivery.Routes
	records     *provider.Topic
	optOuts     optOuts
	// parsed holds each version of a rule that has been read.
	parsed sync.Map
	// failures holds the last failedRun of each campaign.
	failures sync.Map
}

// Open prepares the campaigns, and connects to nothing.
func Open(o Options) (c *Campaigns, err error) {
	c = &Campaigns{Options: o, Outbox: delivery.NewOutbox(o.Store, o.Warehouse.Now, o.Delivery.Lease),
		Finder: Finder{In: o.Warehouse, Zone: cmp.Or(o.Zone, time.UTC), Declared: o.Tables}}
	if o.Uploads == nil {
		c.ownsUploads = true
		c.Uploads = &etl.Uploads{Warehouse: o.Warehouse, Logger: o.Logger,
			Options: etl.Options{ReadOptions: etl.ReadOptions{Declared: o.Tables}, Zone: o.Zone, Retention: o.Retention}}
	}
	if c.routes, err = delivery.OpenRoutes(o.Delivery.Providers, provider.FilesDir(o.Warehouse.Dir()), o.Warehouse.Now); err != nil {
		return nil, err
	}
	if o.Delivery.Records != "" {
		if c.records, err = provider.OpenTopic(o.Delivery.Records); err != nil {
			return nil, errors.Join(err, c.Close())
		}
	}
	c.Dispatcher = &delivery.Dispatcher{Outbox: c.Outbox, Settings: o.Delivery, Routes: c.routes, Logger: o.Logger,
		Prepare: c.share, Rewrite: c.rewrite}
	if o.PublicURLSet {
		c.Dispatcher.PublicURL = o.PublicURL
	}
	if o.Cache != nil {
		c.Dispatcher.Warm = o.Cache.Warm
	}
	return c, nil
}

// Close ends the providers' connections.
func (c *Campaigns) Close() error {
	var err error
	if c.ownsUploads {
		err = c.Uploads.Close()
	}
	err = errors.Join(err, c.routes.Close())
	if c.records != nil {
		err = errors.Join(err, c.records.Close())
	}
	return err
}

// Rehearsal reports whether messages only go to a file, since no provider is set.
func (c *Campaigns) Rehearsal() bool { return len(c.Delivery.Providers) == 0 }

// checkLinks fails if messages may not hold links.
func (c *Campaigns) checkLinks() error {
	if c.Rehearsal() || c.PublicURLSet {
		return nil
	}
	return delivery.ErrNoPublicURL
}

func (c *Campaigns) now() calendar.Micros { return calendar.At(c.Warehouse.Now()) }

// live is a campaign as it now stands.
type live struct {
	*audience.Rule
	delivery.CampaignState
	numbers pushNumbers
}

// withoutErased runs work, which stores users' ids, at a moment when no erasure
// can begin. Whoever is erased later is then erased from what work has stored.
func (c *Campaigns) withoutErased(ctx context.Context, work func(erased func(ssoid string) bool) error) error {
	unlock, err := c.Warehouse.LockTables(ctx, tables.Deliveries)
	if err != nil {
		return err
	}
	defer unlock()
	erasures, err := c.Warehouse.Erasures(ctx)
	if err != nil {
		return err
	}
	return work(func(ssoid string) bool {
		_, erased := erasures.Until(ssoid)
		return erased
	})
}
