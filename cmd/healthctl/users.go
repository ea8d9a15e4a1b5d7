package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"healthctl/erase"
	"healthctl/internal/layout"
	"healthctl/internal/store"
	"healthctl/reports"
	"healthctl/warehouse"
)

func usersCommand() *cli.Command {
	return &cli.Command{
		Name:  "users",
		Usage: "act on single users",
		Subcommands: []*cli.Command{{
			Name:      "erase",
			Usage:     "remove people from every file and from the store, for good",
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
	return a.print(summary, func(out io.Writer) error {
		_, err := fmt.Fprintf(out, "Erased %s: %s and %s. The next weekly run revises the population's figures.\n",
			layout.Count(int64(summary.Users), "user"), layout.Count(summary.Rows, "row"), layout.Count(summary.Reports, "report"))
		return err
	})
}

// erase waits for any weekly run to end, and erases from the warehouse and its stores.
func (a *app) erase(ctx context.Context, weekly *reports.Weekly, ssoids []string) (erase.Summary, error) {
	eraser := erase.Eraser{Warehouse: weekly.Warehouse, Stores: []store.Store{weekly.Store}, Progress: a.progress}
	// The data folder may still hold reports from before MongoDB was set up.
	if a.Store != store.Embedded {
		embedded, err := a.store(ctx, store.Embedded)
		if err != nil {
			return erase.Summary{}, err
		}
		eraser.Stores = append(eraser.Stores, embedded)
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
	return summary, weekly.NoteErasure(ctx, summary.Generations)
}

// resumeErasure finishes an erasure that was cut short, before its users could be published again.
func (a *app) resumeErasure(ctx context.Context, weekly *reports.Weekly) error {
	erasures, err := weekly.Warehouse.Erasures(ctx)
	if err != nil || len(erasures.Pending) == 0 {
		return err
	}
	_, err = a.erase(ctx, weekly, nil)
	return err
}
