package campaign

import (
	"context"
	"errors"
	"time"

	"healthctl/campaign/delivery"
	"healthctl/campaign/registry"
	"healthctl/internal/config"
	"healthctl/internal/problem"
)

// task is a part of the work that Serve repeats.
type task string

const (
	triggersTask  task = "triggers"
	schedulesTask task = "campaigns"
	collectTask   task = "recording deliveries"
	optOutsTask   task = "opt-outs"
	sendingTask   task = "sending"
)

var tasks = []task{triggersTask, schedulesTask, collectTask, optOutsTask, sendingTask}

// state names the warehouse's note of a task's failure. It is not kept in the store, which may be what fails.
func (t task) state() string { return "campaigns/failure/" + string(t) }

// watch returns work that also keeps a note of its failure, until it next succeeds.
func (c *Campaigns) watch(t task, work func(context.Context) error) func(context.Context) error {
	// Another process may note a failure too, so even a task that keeps succeeding looks now and then.
	const lookAgain = 5 * time.Second
	var cleared time.Time
	return func(ctx context.Context) error {
		err := work(ctx)
		failure := notReportedElsewhere(err)
		if ctx.Err() != nil || failure == nil && time.Since(cleared) < lookAgain {
			return err
		}
		noteErr := c.noteFailure(ctx, t, failure)
		cleared = time.Time{}
		if failure == nil && noteErr == nil {
			cleared = time.Now()
		}
		return errors.Join(err, noteErr)
	}
}

func (c *Campaigns) noteFailure(ctx context.Context, t task, failure error) error {
	var noted, cause string
	if failure != nil {
		cause = config.Redact(failure.Error())
	}
	if err := c.Warehouse.State(ctx, t.state(), &noted); err != nil || noted == cause {
		return err
	}
	return c.Warehouse.Note(ctx, t.state(), cause)
}

// notReportedElsewhere leaves out the errors that Problems finds by itself,
// since it also sees at once when they are fixed.
func notReportedElsewhere(err error) error {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		var rest error
		for _, part := range joined.Unwrap() {
			rest = errors.Join(rest, notReportedElsewhere(part))
		}
		return rest
	}
	_, unfit := errors.AsType[registry.UnfitError](err)
	if unfit || errors.Is(err, ErrHeld) || errors.Is(err, ErrForeignOutbox) {
		return nil
	}
	return err
}

func (c *Campaigns) taskProblems(ctx context.Context, _ delivery.CampaignStates) (found []problem.Problem, err error) {
	for _, t := range tasks {
		var cause string
		if err := c.Warehouse.State(ctx, t.state(), &cause); err != nil {
			return nil, err
		}
		if cause != "" {
			found = append(found, problem.Problem{
				Area:  problem.Job,
				Name:  string(t),
				Cause: "it failed: " + cause,
				Remedy: "Mend the cause. `healthctl serve` tries again by itself; " +
					"without it, run `healthctl campaign run`.",
			})
		}
	}
	return found, nil
}
