package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/urfave/cli/v2"

	"healthctl/etl"
	"healthctl/internal/layout"
	"healthctl/internal/problem"
	"healthctl/rollup"
	"healthctl/warehouse"
)

type verification struct {
	rollup.Verification
	Repaired bool              `json:"repaired"`
	Problems []problem.Problem `json:"problems"`
	// complete says that every comparison was made.
	complete bool
}

func verifyRollups(c *cli.Context, a *app) error {
	r, days, err := a.openRollups(c)
	if err != nil {
		return err
	}
	v := verification{Repaired: c.Bool("repair")}
	v.Differences = []rollup.Difference{}
	compareErr := a.compareRollups(c.Context, r, days, &v)
	if compareErr == nil {
		compareErr = v.uncomparedError()
	}
	v.complete = compareErr == nil
	v.Problems = a.rollupProblems(c.Context, r)
	if compareErr == nil && len(v.Differences) > 0 && !v.Repaired {
		compareErr = errors.New("there are differences; pass --repair to mend them")
	}
	problemsErr := a.printWithProblems(v, v.Problems, v.print)
	return cmp.Or(compareErr, problemsErr)
}

func (a *app) compareRollups(ctx context.Context, r *rollup.Rollups, days *warehouse.Days, v *verification) error {
	if err := a.verifyMirrors(ctx, r, days, v); err != nil {
		return err
	}
	if v.Repaired {
		if _, err := r.Run(ctx); err != nil {
			return err
		}
	}
	syncing, err := a.sources(r.Warehouse).Running(ctx)
	if err != nil {
		return err
	}
	return r.Verify(ctx, rollup.VerifyOptions{Days: days, Repair: v.Repaired, Syncing: syncing}, &v.Verification)
}

func (a *app) verifyMirrors(ctx context.Context, r *rollup.Rollups, days *warehouse.Days, v *verification) error {
	sources := a.sources(r.Warehouse)
	statuses, err := sources.Status(ctx)
	if err != nil {
		return err
	}
	var neverCopied []string
	for _, s := range statuses {
		neverCopied = append(neverCopied, s.TablesIn(etl.TableNeverCopied)...)
	}
	dated, lookups := r.Inputs()
	for _, table := range a.Tables.Names() {
		if r.Only != "" && !slices.Contains(append(dated, lookups...), table) {
			continue
		}
		if slices.Contains(neverCopied, table) && !v.Repaired {
			const reason = "it was never copied; run `healthctl sync`"
			v.Uncompared = append(v.Uncompared, rollup.Uncompared{Name: table, Reason: reason})
			continue
		}
		counts, err := sources.Verify(ctx, table, days, v.Repaired)
		if err != nil {
			return fmt.Errorf("verify %s: %w", table, err)
		}
		v.Differences = append(v.Differences, rollup.Differences("source", table, counts)...)
	}
	return nil
}

// uncomparedError names the first thing that should have been compared and was not. It is nil if there is none.
func (v verification) uncomparedError() error {
	for _, u := range v.Uncompared {
		if !u.Expected {
			return fmt.Errorf("%s was not compared: %s", u.Name, u.Reason)
		}
	}
	return nil
}

func (v verification) print(out io.Writer) error {
	for _, d := range v.Differences {
		on := ""
		if d.Date != nil {
			on = " on " + d.Date.String()
		}
		fmt.Fprintf(out, "%s differs from its %s%s in %s\n", d.Name, d.Between, on, layout.Count(d.Rows, "row"))
	}
	for _, u := range v.Uncompared {
		fmt.Fprintln(out, layout.Safe(u.Name+" was not compared: "+u.Reason))
	}
	verdict := ""
	if v.complete && len(v.Differences) == 0 && len(v.Uncompared) == 0 && len(v.Problems) == 0 {
		verdict = "Everything agrees.\n"
	} else if v.complete && len(v.Differences) > 0 && v.Repaired {
		verdict = "Repaired.\n"
	}
	_, err := io.WriteString(out, verdict)
	return err
}
