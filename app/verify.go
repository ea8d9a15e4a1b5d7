package app

import (
	"context"
	"fmt"
	"slices"

	"healthctl/etl/cdc"
	"healthctl/internal/config"
	"healthctl/internal/problem"
	"healthctl/rollup"
	"healthctl/warehouse"
)

// Verification is the result of comparing the mirrors, the levels and the sinks.
type Verification struct {
	rollup.Verification
	Repaired bool              `json:"repaired"`
	Problems []problem.Problem `json:"problems"`
}

// VerifyRollups compares some days, or all for nil, and with repair mends what differs.
// It fails if a comparison could not be made. The result then holds what was found so far.
func (a *App) VerifyRollups(
	ctx context.Context, r *rollup.Rollups, days *warehouse.Days, repair bool,
) (Verification, error) {
	v := Verification{Repaired: repair}
	v.Differences = []rollup.Difference{}
	err := a.compareRollups(ctx, r, days, &v)
	v.Problems = a.RollupProblems(ctx, r.Only)
	if err != nil {
		return v, err
	}
	for _, u := range v.Uncompared {
		if !u.Expected {
			return v, fmt.Errorf("%s was not compared: %s", u.Name, u.Reason)
		}
	}
	return v, nil
}

func (a *App) compareRollups(ctx context.Context, r *rollup.Rollups, days *warehouse.Days, v *Verification) error {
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

func (a *App) verifyMirrors(ctx context.Context, r *rollup.Rollups, days *warehouse.Days, v *Verification) error {
	sources := a.sources(r.Warehouse)
	statuses, err := sources.Status(ctx)
	if err != nil {
		return err
	}
	var neverCopied []string
	for _, s := range statuses {
		neverCopied = append(neverCopied, s.TablesIn(cdc.TableNeverCopied)...)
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
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			v.Uncompared = append(v.Uncompared, rollup.Uncompared{Name: table, Reason: config.Redact(err.Error())})
		}
		v.Differences = append(v.Differences, rollup.Differences("source", table, counts)...)
	}
	return nil
}
