package main

import (
	"context"
	"errors"

	"github.com/urfave/cli/v2"

	"healthctl/internal/config"
	"healthctl/ops/backup"
	"healthctl/ops/status"
	"healthctl/reports"
	"healthctl/warehouse"
)

// jobOf returns the name under which a command's result is recorded; "" if it is no job.
// Ingest keeps its own record, for each folder.
func jobOf(c *cli.Context) string {
	switch name := commandName(c); {
	case c.Bool("dry-run"):
		return ""
	case name == reports.Job:
		return reports.RunOptions{NoPublish: c.Bool("no-publish")}.Job()
	case name == status.CampaignJob && c.NArg() > 0:
		// An operator's wrong id, or their "no" at the prompt, is no failure of the job.
		return ""
	case name == config.WeeklyPush, name == config.RollUp, name == status.SyncJob, name == status.CampaignJob,
		name == backup.Job:
		return name
	default:
		return ""
	}
}

// recordResult keeps how a job's command ended, however early that was, so that status can tell.
// A command that is refused for its usage is no run of the job.
func (a *app) recordResult(ctx context.Context, job string, result error) error {
	_, wrongUsage := errors.AsType[usageError](result)
	if job == "" || wrongUsage {
		return nil
	}
	// A warehouse that does not open is a problem by itself.
	_, _ = a.warehouse(ctx, warehouse.Open)
	if a.w == nil {
		return nil
	}
	if errors.Is(result, errRejected) {
		result = nil
	}
	return a.w.RecordResult(ctx, job, result)
}
