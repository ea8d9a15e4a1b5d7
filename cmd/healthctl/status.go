package main

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/urfave/cli/v2"

	"healthctl/internal/config"
	"healthctl/internal/layout"
	"healthctl/query"
	"healthctl/reports"
	"healthctl/warehouse"
)

func statusCommand() *cli.Command {
	return &cli.Command{
		Name:        "status",
		Usage:       "show what is loaded, what is waiting, and how the last runs ended",
		Description: "It exits with 1 if the store cannot be used.\n\nExample:\n  healthctl status --json",
		Action:      action(noOperands, runStatus),
	}
}

type status struct {
	Data     string          `json:"data"`
	Store    string          `json:"store"`
	Timezone string          `json:"timezone"`
	Tables   []query.Content `json:"tables"`
	Weekly   reports.Status  `json:"weekly"`
	rollupStatus
	// Erasing counts the users whose erasure was cut short.
	Erasing int             `json:"erasing,omitempty"`
	Runs    []warehouse.Run `json:"runs"`
}

func runStatus(c *cli.Context, a *app) error {
	ctx := c.Context
	w, err := a.warehouse(ctx, warehouse.Open)
	if err != nil {
		return err
	}
	address, _, _ := strings.Cut(config.Redact(a.Store), "?")
	s := status{Data: w.Dir(), Store: address, Timezone: a.zone().String()}
	if s.Tables, err = query.Contents(ctx, w); err != nil {
		return err
	}
	if s.Runs, err = w.Runs(ctx, 3); err != nil {
		return err
	}
	erasures, err := w.Erasures(ctx)
	if err != nil {
		return err
	}
	s.Erasing = len(erasures.Pending)
	if s.rollupStatus, err = a.rollupStatus(ctx, w, ""); err != nil {
		return err
	}
	// With the store out of reach, the rest is still worth seeing.
	weekly := a.weekly(w)
	var storeErr error
	if weekly.Store, storeErr = a.store(ctx, a.Store); storeErr == nil {
		s.Weekly, storeErr = weekly.Status(ctx)
	}
	if storeErr != nil {
		if s.Weekly, err = a.weekly(w).Status(ctx); err != nil {
			return err
		}
	}
	return errors.Join(storeErr, a.print(s, func(out io.Writer) error { return s.print(out, a.zone()) }))
}

func (s status) print(out io.Writer, zone *time.Location) error {
	fmt.Fprintf(out, "Warehouse  %s (%s)\nStore      %s\n", s.Data, s.Timezone, s.Store)
	if len(s.Weekly.Published) > 0 {
		fmt.Fprintf(out, "Published  %s\n", listWeeks(s.Weekly.Published))
	}
	fmt.Fprintf(out, "Waiting    %s\n", s.waiting())
	if err := s.rollupStatus.print(out); err != nil {
		return err
	}
	fmt.Fprintln(out)
	if len(s.Tables) == 0 {
		fmt.Fprintln(out, "Nothing is loaded yet. Next: healthctl ingest PATH")
	}
	var rows, runs [][]string
	for _, t := range s.Tables {
		count, days := layout.Count(t.Rows, "row"), ""
		if t.Rough {
			count = "about " + count
		}
		if t.First != nil {
			days = fmt.Sprintf("%s to %s", t.First, t.Last)
		}
		rows = append(rows, []string{t.Table, count, humanize.IBytes(uint64(t.Bytes)), days})
	}
	for _, r := range s.Runs {
		detail, _, _ := strings.Cut(r.Detail, "\n")
		runs = append(runs, []string{r.Job, r.Began.In(zone).Format(time.DateTime), string(r.Outcome), config.Redact(detail)})
	}
	if len(runs) > 0 {
		rows = append(rows, nil)
	}
	return errors.Join((&layout.Columns{Right: []bool{1: true, 2: true}}).Print(out, rows...), new(layout.Columns).Print(out, runs...))
}

func (s status) waiting() string {
	var work []string
	if len(s.Weekly.Unfolded) > 0 {
		work = append(work, "new rows in "+strings.Join(s.Weekly.Unfolded, ", "))
	} else if s.Weekly.Outdated {
		work = append(work, "weeks to compute")
	}
	if len(s.Weekly.Unpublished) > 0 {
		work = append(work, "publishing "+listWeeks(s.Weekly.Unpublished))
	}
	if s.Erasing > 0 {
		work = append(work, "erasing "+layout.Count(int64(s.Erasing), "user"))
	}
	if len(work) == 0 {
		return "nothing"
	}
	return strings.Join(work, "; ") + " (healthctl weekly run)"
}
