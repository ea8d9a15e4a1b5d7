package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"healthctl/campaign/delivery"
	"healthctl/internal/cache"
	"healthctl/internal/layout"
	"healthctl/internal/store"
	"healthctl/ops/erase"
	"healthctl/reports"
	"healthctl/rollup"
	"healthctl/warehouse"
)

func usersCommand() *cli.Command {
	return &cli.Command{
		Name:  "users",
		Usage: "act on single users",
		Subcommands: []*cli.Command{{
			Name:      "erase",
			Usage:     "remove people from every file, the rollups, the store, the cache and the outbox, for good",
			ArgsUsage: "SSOID…",
			Description: "It asks no question. A replay of old files does not bring their rows back.\n" +
				"The next weekly run revises the population's figures.\n\nExample:\n  healthctl users erase 1503960366",
			Action: action(someOperands, eraseUsers),
		}},
	}
}

func eraseUsers(c *cli.Context, a *app) error {
	ssoids := c.Args().Slice()
	if slices.ContainsFunc(ssoids, func(id string) bool { return id == "" || id != strings.TrimSpace(id) }) {
		return usage("an SSOID is empty, or has spaces around it")
	}
	w, err := a.warehouse(c.Context, warehouse.Open)
	if err != nil {
		return err
	}
	weekly := a.weekly(w)
	if weekly.Store, err = a.store(c.Context, a.Store); err != nil {
		return err
	}
	summary, err := a.erase(c.Context, weekly, ssoids)
	if err != nil {
		return err
	}
	result := erasureResult{Summary: summary}
	if result.Due, err = a.rollups(w, "").DueErasures(c.Context); err != nil {
		return err
	}
	return a.print(result, result.print)
}

// erase waits for any weekly run to end, and erases from the warehouse and its stores.
func (a *app) erase(ctx context.Context, weekly *reports.Weekly, ssoids []string) (erase.Summary, error) {
	rollups := a.newRollups(weekly.Warehouse, "")
	defer rollups.Close()
	eraser := erase.Eraser{Warehouse: weekly.Warehouse, Stores: []store.Store{reports.WithInvalidationLog(weekly.Store)}, Progress: a.progress,
		Derived: rollups.Erase, UserColumns: rollup.UserColumns(a.Declarations),
		Elsewhere: func(ctx context.Context, ssoids []string) error {
			a.evict(ctx, weekly.Store, ssoids)
			return delivery.EraseFiles(delivery.FilesDir(weekly.Warehouse.Dir()), ssoids)
		}}
	// The data folder may still hold reports from before MongoDB was set up.
	if a.Store != store.Embedded {
		embedded, err := a.store(ctx, store.Embedded)
		if err != nil {
			return erase.Summary{}, err
		}
		eraser.Stores = append(eraser.Stores, reports.WithInvalidationLog(embedded))
	}
	resume, err := reports.Pause(ctx, weekly.Warehouse)
	if err != nil {
		return erase.Summary{}, err
	}
	defer resume()
	summary, err := eraser.Erase(ctx, ssoids)
	if err != nil || summary.Users == 0 {
		return summary, err
	}
	if err := weekly.NoteErasure(ctx, summary.Generations); err != nil {
		return summary, err
	}
	// A sink that is down holds nothing else up. It is a problem until a later run has finished it.
	if err := rollups.FinishErasures(ctx); err != nil {
		a.log.Info(err.Error())
	}
	return summary, ctx.Err()
}

// erasureResult is what `users erase` prints.
type erasureResult struct {
	erase.Summary
	// Due lists the sinks that may still hold the users.
	Due []rollup.DueErasure `json:"due,omitempty"`
}

func (r erasureResult) print(out io.Writer) error {
	_, err := fmt.Fprintf(out, "Erased %s: %s and %s. The next weekly run revises the population's figures.\n",
		layout.Count(int64(r.Users), "user"), layout.Count(r.Rows, "row"), layout.Count(r.Reports, "report"))
	if r.Rows+r.Reports == 0 {
		fmt.Fprintln(out, "Nothing was stored under the given ids. If something should have been, check their spelling.")
	}
	for _, due := range r.Due {
		fmt.Fprintf(out, "Not yet erased from the sink %s of the rollup %s. "+
			"The next `healthctl rollup` or `healthctl sync` that can reach sources.%[1]s does that.\n", due.Sink, due.Rollup)
	}
	return err
}

// evict takes erased users' reports out of Redis. No server would serve them, so a Redis that is down holds nothing up.
func (a *app) evict(ctx context.Context, s store.Store, ssoids []string) {
	if a.Cache == cache.InProcess {
		return
	}
	opened, err := cache.Open(a.Cache, 0)
	if err == nil {
		err = errors.Join(reports.NewCache(s, opened, nil, 0).Evict(ctx, ssoids), opened.Close())
	}
	if err != nil {
		a.log.Info(fmt.Sprintf("cached copies are not served, and expire within 30 hours, but could not be removed: %v", err))
	}
}
