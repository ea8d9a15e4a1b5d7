package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"strings"

	"github.com/urfave/cli/v2"

	"healthctl/campaign"
	"healthctl/campaign/delivery"
	"healthctl/internal/cache"
	"healthctl/internal/calendar"
	"healthctl/internal/layout"
	"healthctl/internal/store"
	"healthctl/reports"
	"healthctl/warehouse"
)

func pushCommand() *cli.Command {
	return &cli.Command{
		Name:  "push",
		Usage: "tell each user, once, that their report is ready",
		Description: "It sends from 09:00 on each user's Monday, for 48 hours, and is safe to run at any time.\n" +
			"With no provider in the settings it is a rehearsal, to a file under outbox/ in the data folder.\n\n" +
			"Examples:\n  healthctl weekly push --dry-run\n  healthctl weekly push --cache redis://127.0.0.1:6379",
		Flags: []cli.Flag{
			weekFlag("push `WEEK`, however long ago it ended, to all who have not had it"),
			&cli.IntFlag{Name: "rate", Usage: "send at most `N` messages a second", DefaultText: "1000"},
			switchFlag("accept", "push a week that is held for missing data"),
			switchFlag("dry-run", "count, and send nothing"),
			adoptOutboxFlag(), publicURLFlag(), rulesFlag(),
		},
		Action: action(noOperands, runPush),
	}
}

func adoptOutboxFlag() cli.Flag {
	return switchFlag("adopt", "take over an outbox that is new, restored or another warehouse's, and send what it held back")
}

func (a *app) library(s store.Store, book *reports.RuleBook) (*reports.Cache, error) {
	opened, err := cache.Open(a.Cache, a.CacheBudget*2)
	if err != nil {
		return nil, misused(err)
	}
	a.opened = append(a.opened, opened)
	return reports.NewCache(s, opened, book, a.Memory/8), nil
}

// campaigns opens them for one command, which can only warm a cache that others share.
func (a *app) campaigns(ctx context.Context) (*campaign.Campaigns, error) {
	return a.commandCampaigns(ctx, false)
}

// unwritten is records that drop what is put. With it, a dry run reads WeekRule without keeping a copy in the store.
type unwritten struct{ store.Records }

func (unwritten) Put(context.Context, store.Namespace, []store.Record) ([]int, error) {
	return nil, nil
}

func (a *app) commandCampaigns(ctx context.Context, dryRun bool) (*campaign.Campaigns, error) {
	if _, err := a.warehouse(ctx, warehouse.Open); err != nil {
		return nil, err
	}
	s, err := a.store(ctx, a.Store)
	if err != nil {
		return nil, err
	}
	book := &reports.RuleBook{Location: a.Rules, Store: s}
	if dryRun {
		book.Store = unwritten{s}
	}
	err = book.Open(ctx, a.log)
	var library *reports.Cache
	if err == nil && a.Cache != cache.InProcess {
		library, err = a.library(s, book)
	}
	if err != nil {
		return nil, err
	}
	return a.openCampaigns(ctx, book, library)
}

func (a *app) openCampaigns(ctx context.Context, book *reports.RuleBook, library *reports.Cache) (*campaign.Campaigns, error) {
	// Sending keeps little and allocates much, so at the usual pace it would collect all the time.
	debug.SetGCPercent(300)
	o := campaign.Options{Rules: book, Cache: library, Logger: a.log}
	var err error
	if o.Warehouse, err = a.warehouse(ctx, warehouse.Open); err != nil {
		return nil, err
	}
	if o.Store, err = a.store(ctx, a.Store); err != nil {
		return nil, err
	}
	o.Config = a.Config
	campaigns, err := campaign.Open(o)
	if err == nil {
		a.opened = append(a.opened, campaigns)
	}
	return campaigns, misused(err)
}

// campaignsToSend also honours --adopt.
func (a *app) campaignsToSend(c *cli.Context) (*campaign.Campaigns, error) {
	campaigns, err := a.commandCampaigns(c.Context, c.Bool("dry-run"))
	if err == nil && c.Bool("adopt") && !c.Bool("dry-run") {
		err = campaigns.Adopt(c.Context)
	}
	return campaigns, err
}

func runPush(c *cli.Context, a *app) (err error) {
	o := campaign.PushOptions{Rate: c.Int("rate"), Accept: c.Bool("accept"), DryRun: c.Bool("dry-run")}
	if o.Week, err = week(c); err != nil {
		return err
	}
	if c.IsSet("rate") && o.Rate < 1 {
		return usage("--rate must be at least 1")
	}
	campaigns, err := a.campaignsToSend(c)
	if err != nil {
		return err
	}
	pushed, err := campaigns.Push(c.Context, o)
	if errors.Is(err, warehouse.ErrBusy) || c.Err() != nil {
		return err
	}
	for _, note := range pushed.Notes {
		fmt.Fprintln(os.Stderr, note)
	}
	return afterSending(pushed.Tally, err, a.print(pushed, func(out io.Writer) error {
		switch {
		case o.DryRun:
			fmt.Fprintf(out, "Would send %s, warm %s and skip %s; %s would wait.\n",
				layout.Count(pushed.Sent, "message"), layout.Number(pushed.Warmed), layout.Number(pushed.Skipped), layout.Number(pushed.Waiting))
		case len(pushed.Weeks) > 0:
			fmt.Fprintf(out, "%s: %s\n", calendar.ListWeeks(pushed.Weeks), a.describeSending(pushed.Tally))
		case pushed.Sent+pushed.Waiting > 0:
			fmt.Fprintln(out, a.describeSending(pushed.Tally))
		case err == nil:
			fmt.Fprintln(out, "Nothing is due.")
		}
		return nil
	}))
}

// afterSending returns the errors of a command that sends, or else whether some messages failed.
func afterSending(t campaign.Tally, errs ...error) error {
	if err := errors.Join(errs...); err != nil || t.Failed == 0 {
		return err
	}
	fmt.Fprintf(os.Stderr, "%s failed. To see why: healthctl sql \"FROM deliveries WHERE outcome = 'failed'\"\n", layout.Count(t.Failed, "message"))
	return errRejected
}

func describeTally(t campaign.Tally) string {
	parts := []string{layout.Count(t.Sent, "message") + " sent"}
	for i, n := range []int64{t.Warmed, t.Skipped, t.Failed, t.Waiting} {
		if n > 0 {
			parts = append(parts, layout.Number(n)+" "+[]string{"warmed", "skipped", "failed", "waiting"}[i])
		}
	}
	return strings.Join(parts, ", ") + "."
}

func (a *app) describeSending(t campaign.Tally) string {
	text := describeTally(t)
	if t.Rehearsal && t.Sent > 0 {
		text += fmt.Sprintf(" No provider is set, so this was a rehearsal, to %s.", delivery.FilesDir(a.Data))
	}
	if t.Waiting > 0 {
		text += " Messages wait during quiet hours, a pause, a provider's failure or a source's delay. " +
			"`healthctl serve` or `healthctl campaign run` sends them afterwards."
	}
	return text
}
