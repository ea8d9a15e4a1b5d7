package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/urfave/cli/v2"

	"healthctl/etl"
	"healthctl/internal/config"
	"healthctl/internal/layout"
	"healthctl/rollup"
	"healthctl/warehouse"
)

const syncMemory = 3 << 29

func syncCommand() *cli.Command {
	return &cli.Command{
		Name:  "sync",
		Usage: "mirror the tables of databases and topics, and keep their rollups current",
		Description: "Copies each declared table once, and then follows its source's log until it is stopped.\n" +
			"It checks each server first, and prints the statement that mends a wrong setting.\n\n" +
			"Examples:\n  healthctl sync\n  healthctl sync --once",
		Flags:  []cli.Flag{switchFlag("once", "stop after catching up and rolling up"), adoptSinkFlag()},
		Action: action(noOperands, runSync),
	}
}

func adoptSinkFlag() cli.Flag {
	return switchFlag("adopt", "take over the tables in a sink that are not this rollup's, and delete their rows")
}

func (a *app) sources(w *warehouse.Warehouse) *etl.Sources {
	return &etl.Sources{Warehouse: w, Sources: a.Sources, Logger: a.log,
		Options: etl.Options{ReadOptions: etl.ReadOptions{Declared: a.Tables}, Zone: a.Zone, Retention: a.Retention, Progress: a.progress}}
}

type syncResult struct {
	Sources []etl.SourceSummary `json:"sources"`
	rollup.Summary
}

func runSync(c *cli.Context, a *app) error {
	if !slices.ContainsFunc(a.Tables, func(t config.Entry[config.Table]) bool { return t.Value.Source != "" }) {
		return usage("no table has a source; declare some under `tables` in the settings")
	}
	w, err := a.warehouse(c.Context, warehouse.Create)
	if err != nil {
		return err
	}
	rollups := a.rollups(w, "")
	if rollups.Adopt = c.Bool("adopt"); !c.Bool("once") {
		return a.follow(c.Context, w, rollups)
	}
	var result syncResult
	if result.Sources, err = a.sources(w).Sync(c.Context, true); err != nil {
		return err
	}
	result.Summary, err = rollups.Run(c.Context)
	if err := errors.Join(err, a.print(result, result.print)); err != nil {
		return err
	}
	if slices.ContainsFunc(result.Sources, func(s etl.SourceSummary) bool { return s.Rejected > 0 }) {
		return errRejected
	}
	return nil
}

// follow mirrors and rolls up until it is stopped.
func (a *app) follow(ctx context.Context, w *warehouse.Warehouse, rollups *rollup.Rollups) error {
	ctx, stop := context.WithCancel(ctx)
	var rolling sync.WaitGroup
	rolling.Go(func() { rollups.Follow(ctx, a.log) })
	_, err := a.sources(w).Sync(ctx, false)
	stop()
	rolling.Wait()
	return err
}

func (r syncResult) print(out io.Writer) error {
	for _, s := range r.Sources {
		fmt.Fprintf(out, "%s: copied %s, applied %s, rejected %d.\n", s.Source, layout.Count(s.Copied, "row"), layout.Count(s.Changes, "change"), s.Rejected)
	}
	return printRollup(out, "Rolled up", r.Summary)
}
