package status

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"healthctl/internal/config"
	"healthctl/internal/problem"
	"healthctl/ops/backup"
	"healthctl/reports/build"
	"healthctl/rollup"
	"healthctl/warehouse"
)

// The jobs whose runs are recorded under their command's name, and that no package of theirs names.
const (
	SyncJob     = "sync"
	CampaignJob = "campaign run"
)

// checkRuns adds the jobs that have failed. It comes after the other checks, which tell whether work is left.
func (c *checker) checkRuns(ctx context.Context) {
	c.ask(ctx, problem.Job, func(ctx context.Context) (problems []problem.Problem, err error) {
		failures, err := c.Warehouse.Failures(ctx)
		if err != nil {
			return nil, err
		}
		masked, err := backup.MaskedFailures(ctx, c.Warehouse)
		if err != nil {
			return nil, err
		}
		for _, run := range append(failures, masked...) {
			if !c.coversJob(run.Job) {
				continue
			}
			stands, err := c.failureStands(ctx, run)
			if err != nil {
				return problems, err
			}
			if stands {
				problems = append(problems, c.failureProblem(run))
			}
		}
		return problems, nil
	})
}

// coversJob reports whether a job works on anything in the scope.
func (c *checker) coversJob(job string) bool {
	if !c.scope.Rollups {
		return true
	}
	if job == SyncJob {
		return slices.ContainsFunc(c.sources().Followed(), c.coversSource)
	}
	return job == config.RollUp
}

func (c *checker) failureProblem(run warehouse.Run) problem.Problem {
	began := run.Began.In(c.zone()).Format(time.DateTime)
	p := problem.Problem{Area: problem.Job, Name: run.Job}
	if run.Outcome == warehouse.Killed {
		p.Cause = fmt.Sprintf("the run of %s was killed", began)
		p.Remedy = fmt.Sprintf("Run `healthctl %s` again. If the machine ran out of memory, lower `memory`.", run.Job)
	} else {
		p.Cause = fmt.Sprintf("the run of %s failed: %s", began, strings.TrimSpace(run.Detail))
		p.Remedy = fmt.Sprintf("Mend the cause, and run `healthctl %s` again.", run.Job)
	}
	return p
}

// failureStands reports whether a job that has failed may still have work to do.
func (c *checker) failureStands(ctx context.Context, run warehouse.Run) (bool, error) {
	switch run.Job {
	case build.Job:
		// A run that failed in the midst of its work may have left what the status does not show, such as compaction.
		weekly := c.report.weekly
		failedAtWork := run.Worked && run.Outcome == warehouse.Failed
		return failedAtWork || weekly == nil || weekly.Outdated || len(weekly.Unpublished) > 0, nil
	case build.ComputeJob:
		weekly, err := c.weekly(nil).Status(ctx)
		return weekly.Outdated, err
	case SyncJob:
		return c.syncFailureStands(ctx)
	case config.RollUp:
		// A running sync does the same work.
		following, err := c.Following(ctx, c.scope.Only)
		unfinished := func(s rollup.Status) bool { return len(s.Dirty) > 0 || s.Error != "" }
		return slices.ContainsFunc(following.Rollups, unfinished), err
	default:
		return true, nil
	}
}

// syncFailureStands allows for sync's running until it is stopped. Once it has
// been started again, the problems of its sources tell how it is doing.
func (c *checker) syncFailureStands(ctx context.Context) (bool, error) {
	if len(c.sources().Followed()) == 0 {
		return false, nil
	}
	if running, err := c.sources().Running(ctx); err != nil || running {
		return false, err
	}
	latest, err := c.Warehouse.Runs(ctx, 1)
	stopped := func(r warehouse.Run) bool { return r.Job == SyncJob && r.Outcome == warehouse.Interrupted }
	return !slices.ContainsFunc(latest, stopped), err
}
