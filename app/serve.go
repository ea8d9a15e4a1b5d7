package app

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"healthctl/campaign"
	"healthctl/internal/access"
	"healthctl/internal/config"
	"healthctl/internal/schedule"
	"healthctl/internal/store"
	"healthctl/reports/build"
	"healthctl/server"
	"healthctl/server/console"
	"healthctl/warehouse"
)

// ServeReports answers for reports and their pages until ctx ends. Beside MongoDB it needs no warehouse.
func (a *App) ServeReports(ctx context.Context, listener net.Listener) error {
	collectGarbageSeldom()
	o, err := a.serverOptions(ctx)
	if err != nil {
		return err
	}
	a.Logger.Info("serving reports on http://" + listener.Addr().String())
	return server.New(o).Run(ctx, listener)
}

// Serve answers the whole API, sends campaigns and runs the scheduled jobs, until ctx ends.
// The endpoint for SQL may be nil.
func (a *App) Serve(ctx context.Context, listener net.Listener, endpoint *SQLEndpoint) error {
	w, err := a.CreateWarehouse(ctx)
	if err != nil {
		return err
	}
	o, err := a.serverOptions(ctx)
	if err != nil {
		return err
	}
	if o.Campaigns, err = a.openCampaigns(ctx, o.Rules, o.Reports); err != nil {
		return err
	}
	o.Uploads = a.openUploads(w)
	o.Erase = a.Erase
	o.Console = console.New(console.Options{
		Campaigns: o.Campaigns,
		Status:    o.Status,
		Tokens:    o.Tokens,
		Store:     o.Store,
		Reports:   o.Reports,
		Rules:     o.Rules,
		Changes:   a.changes(o.Store),
		Messages:  a.Messages,
		Tables:    a.Tables,
		Sources:   a.Sources,
		Zone:      a.Zone,
		Logger:    a.Logger,
	})
	scheduler := a.scheduler(w, o.Store, o.Campaigns)
	a.Logger.Info("serving on http://" + listener.Addr().String())

	ctx, stop := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { o.Campaigns.Serve(ctx) })
	running.Go(func() { scheduler.Run(ctx) })
	var sqlErr error
	if endpoint != nil {
		running.Go(func() {
			defer stop()
			sqlErr = a.serveSQL(ctx, endpoint, w, o)
		})
	}
	err = server.New(o).Run(ctx, listener)
	stop()
	running.Wait()
	return errors.Join(err, sqlErr)
}

// serverOptions opens what any server needs.
func (a *App) serverOptions(ctx context.Context) (o server.Options, err error) {
	o.Clock = a.Clock
	o.Logger = a.Logger
	o.LogRequests = a.LogRequests
	o.Messages = a.Messages
	o.Brand = a.Brand
	if o.Store, err = a.OpenStore(ctx); err != nil {
		return o, err
	}
	if o.Rules, err = a.ruleBook(ctx, o.Store); err != nil {
		return o, err
	}
	o.Tokens = access.NewTokens(o.Store)
	o.Status = a.StatusReader()
	o.Status.OpenStore = func(context.Context) (store.Store, error) { return o.Store, nil }
	// A scrape of the metrics must end before Prometheus gives up on it.
	o.Status.Timeout = 3 * time.Second
	o.Reports, err = a.reportCache(o.Store, o.Rules)
	return o, err
}

// scheduler returns the scheduler of the jobs that the settings give a cron line.
func (a *App) scheduler(w *warehouse.Warehouse, s store.Store, campaigns *campaign.Campaigns) schedule.Scheduler {
	rollups := a.rollups(w, "")
	work := map[string]func(context.Context) error{
		config.WeeklyRun: func(ctx context.Context) error {
			weekly := a.weekly(w, s)
			weekly.Progress = nil
			summary, err := a.publish(ctx, weekly, build.RunOptions{})
			if len(summary.Weeks) > 0 {
				a.Logger.Info(fmt.Sprintf("weekly run: %d written, %d removed", summary.Written, summary.Removed))
			}
			if err != nil {
				return err
			}
			// This job may run beside the one that rolls up, so it does not share that one's state.
			return a.newRollups(w, "").Expire(ctx, false)
		},
		config.WeeklyPush: func(ctx context.Context) error {
			pushed, err := campaigns.Push(ctx, campaign.PushOptions{})
			if pushed.Sent+pushed.Skipped+pushed.Failed > 0 {
				a.Logger.Info("weekly push: " + DescribeTally(pushed.Tally))
			}
			return err
		},
		config.RollUp: func(ctx context.Context) error {
			_, err := rollups.Run(ctx)
			return err
		},
	}
	scheduler := schedule.Scheduler{History: w, Clock: a.Clock, Zone: a.Location(), Logger: a.Logger}
	for _, job := range a.Schedule {
		run := func(ctx context.Context) error {
			err := work[job.Name](ctx)
			if errors.Is(err, warehouse.ErrBusy) {
				return schedule.ErrSkipped // another process is doing the job
			}
			recordErr := w.RecordResult(ctx, job.Name, err)
			return errors.Join(err, recordErr)
		}
		scheduler.Jobs = append(scheduler.Jobs, schedule.Job{Name: job.Name, Times: job.Value, Run: run})
	}
	return scheduler
}
