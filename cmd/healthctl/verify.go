package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/urfave/cli/v2"

	"healthctl/internal/layout"
	"healthctl/internal/problem"
	"healthctl/rollup"
	"healthctl/warehouse"
)

type verification struct {
	Differences []rollup.Difference `json:"differences"`
	Repaired    bool                `json:"repaired"`
	Problems    []problem.Problem   `json:"problems"`
	// complete says that every comparison was made.
	complete bool
}

func verifyRollups(c *cli.Context, a *app) error {
	r, days, err := a.openRollups(c)
	if err != nil {
		return err
	}
	v := verification{Differences: []rollup.Difference{}, Repaired: c.Bool("repair")}
	compareErr := a.compareRollups(c.Context, r, days, &v)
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
	inSinks, err := r.VerifySinks(ctx, days, v.Repaired)
	v.Differences = append(v.Differences, inSinks...)
	return err
}

func (a *app) verifyMirrors(ctx context.Context, r *rollup.Rollups, days *warehouse.Days, v *verification) error {
	dated, lookups := r.Inputs()
	for _, table := range a.Tables.Names() {
		if r.Only != "" && !slices.Contains(append(dated, lookups...), table) {
			continue
		}
		counts, err := a.sources(r.Warehouse).Verify(ctx, table, days, v.Repaired)
		if err != nil {
			return fmt.Errorf("verify %s: %w", table, err)
		}
		v.Differences = append(v.Differences, rollup.Differences("source", table, counts)...)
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
	verdict := ""
	if v.complete && len(v.Differences) == 0 && len(v.Problems) == 0 {
		verdict = "Everything agrees.\n"
	} else if v.complete && len(v.Differences) > 0 && v.Repaired {
		verdict = "Repaired.\n"
	}
	_, err := io.WriteString(out, verdict)
	return err
}
