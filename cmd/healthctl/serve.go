package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/urfave/cli/v2"

	"healthctl/campaign"
	"healthctl/internal/access"
	"healthctl/internal/config"
	"healthctl/internal/schedule"
	"healthctl/internal/store"
	"healthctl/reports"
	"healthctl/server"
	"healthctl/server/console"
	"healthctl/warehouse"
)

func serveCommand() *cli.Command {
	return &cli.Command{
		Name:  "serve",
		Usage: "answer the HTTP API, send campaigns, and run the scheduled jobs",
		Description: "It serves reports, uploads, events, slots and /console. Every request but a link needs a token.\n" +
			"On SIGTERM it finishes what is under way, and exits with 0.\n\n" +
			"Examples:\n  healthctl serve\n  healthctl serve --reports-only --store mongodb://127.0.0.1/health --cache redis://127.0.0.1",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "listen", Usage: "listen on `ADDRESS` (default: 127.0.0.1:8080)", EnvVars: []string{"HEALTHCTL_LISTEN"}},
			switchFlag("reports-only", "serve only reports and their pages, which with MongoDB needs no warehouse"),
			publicURLFlag(), rulesFlag(),
		},
		Action: action(noOperands, runServe),
	}
}

func runServe(c *cli.Context, a *app) error {
	ctx := c.Context
	// A port that is taken must not leave a new warehouse behind.
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", a.Listen)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --listen", err)
	}
	defer listener.Close()
	if c.Bool("reports-only") {
		o, err := a.serving(ctx)
		if err != nil {
			return err
		}
		a.log.Info("serving reports on http://" + listener.Addr().String())
		return server.New(o).Run(ctx, listener)
	}
	if _, err := a.warehouse(ctx, warehouse.Create); err != nil {
		return err
	}
	o, err := a.serving(ctx)
	if err != nil {
		return err
	}
	if o.Campaigns, err = a.openCampaigns(ctx, o.Rules, o.Cache); err != nil {
		return err
	}
	o.Console = console.New(o.Campaigns, o.Status, o.Tokens)
	a.log.Info("serving on http://" + listener.Addr().String())
	ctx, stop := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { o.Campaigns.Serve(ctx) })
	running.Go(func() { a.scheduler(o.Campaigns).Run(ctx) })
	err = server.New(o).Run(ctx, listener)
	stop()
	running.Wait()
	return err
}

// serving opens what any server needs.
func (a *app) serving(ctx context.Context) (o server.Options, err error) {
	o.Clock, o.Logger = a.clock, a.log
	if o.Store, err = a.storeAlone(ctx); err != nil {
		return o, err
	}
	if o.Rules, err = a.ruleBook(ctx, o.Store); err != nil {
		return o, err
	}
	o.Tokens = access.NewTokens(o.Store)
	o.Status = a.statusReader(a.w)
	o.Status.OpenStore = func(context.Context) (store.Store, error) { return o.Store, nil }
	// A scrape of the metrics must end before Prometheus gives up on it.
	o.Status.Timeout = 3 * time.Second
	o.Cache, err = a.library(o.Store, o.Rules)
	return o, err
}

func (a *app) ruleBook(ctx context.Context, s store.Store) (*reports.RuleBook, error) {
	book := &reports.RuleBook{Location: a.Rules, Store: s}
	return book, book.Open(ctx, a.log)
}

func (a *app) scheduler(campaigns *campaign.Campaigns) schedule.Scheduler {
	w := campaigns.Warehouse
	rollups := a.rollups(w, "")
	work := map[string]func(context.Context) error{
		config.WeeklyRun: func(ctx context.Context) error {
			weekly := a.weekly(w)
			weekly.Store, weekly.Progress = campaigns.Store, nil
			s, err := a.publish(ctx, weekly, reports.RunOptions{})
			if len(s.Weeks) > 0 {
				a.log.Info(fmt.Sprintf("weekly run: %d written, %d removed", s.Written, s.Removed))
			}
			return err
		},
		config.WeeklyPush: func(ctx context.Context) error {
			p, err := campaigns.Push(ctx, campaign.PushOptions{})
			if p.Sent+p.Skipped+p.Failed > 0 {
				a.log.Info("weekly push: " + describeTally(p.Tally))
			}
			return err
		},
		config.RollUp: func(ctx context.Context) error {
			_, err := rollups.Run(ctx)
			return err
		},
	}
	s := schedule.Scheduler{History: w, Clock: a.clock, Zone: a.zone(), Logger: a.log}
	for _, job := range a.Schedule {
		s.Jobs = append(s.Jobs, schedule.Job{Name: job.Name, Times: job.Value, Run: func(ctx context.Context) error {
			err := work[job.Name](ctx)
			if errors.Is(err, warehouse.ErrBusy) {
				return nil // another process is doing the job
			}
			return errors.Join(err, w.RecordResult(ctx, job.Name, err))
		}})
	}
	return s
}
