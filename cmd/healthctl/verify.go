package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/urfave/cli/v2"

	"healthctl/internal/layout"
	"healthctl/rollup"
	"healthctl/warehouse"
)

type verification struct {
	Differences []rollup.Difference `json:"differences"`
	Repaired    bool                `json:"repaired"`
}

func verifyRollups(c *cli.Context, a *app) error {
	r, days, err := a.openRollups(c)
	if err != nil {
		return err
	}
	v := verification{Differences: []rollup.Difference{}, Repaired: c.Bool("repair")}
	if err := a.verifyMirrors(c.Context, r, days, &v); err != nil {
		return err
	}
	if v.Repaired {
		if _, err := r.Run(c.Context); err != nil {
			return err
		}
	}
	inSinks, err := r.VerifySinks(c.Context, days, v.Repaired)
	if v.Differences = append(v.Differences, inSinks...); err != nil {
		return err
	}
	if err := a.print(v, v.print); err != nil || len(v.Differences) == 0 || v.Repaired {
		return err
	}
	return errors.New("there are differences; pass --repair to mend them")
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
	if len(v.Differences) == 0 {
		verdict = "Everything agrees.\n"
	} else if v.Repaired {
		verdict = "Repaired.\n"
	}
	_, err := io.WriteString(out, verdict)
	return err
}
