package main

import (
	"fmt"
	"io"
	"os"
	"os/user"

	"github.com/urfave/cli/v2"

	"healthctl/campaign"
	"healthctl/campaign/delivery"
	"healthctl/internal/layout"
)

func campaignCommand() *cli.Command {
	setState := func(name, usage string, state delivery.State) *cli.Command {
		run := func(c *cli.Context, a *invocation) error { return setCampaignState(c, a, state) }
		return &cli.Command{
			Name:        name,
			Usage:       usage,
			ArgsUsage:   "ID",
			Description: "Example:\n  healthctl campaign " + name + " credit-offer",
			Action:      action(oneOperand, run),
		}
	}
	return &cli.Command{
		Name:  "campaign",
		Usage: "choose users by rules, and message each once",
		Subcommands: append(audienceCommands(), &cli.Command{
			Name:      "apply",
			Usage:     "put a rule in force, as a new campaign or a new version",
			ArgsUsage: "FILE",
			Description: "It sends nothing itself, and resumes nothing. A wrong rule changes nothing.\n\n" +
				"Example:\n  healthctl campaign apply offer.json",
			Action: action(oneOperand, applyCampaign),
		}, &cli.Command{
			Name:        "list",
			Usage:       "list the campaigns, and what each has waiting",
			Description: "Example:\n  healthctl campaign list",
			Action:      action(noOperands, listCampaigns),
		},
			setState("pause", "stop sending, and keep what is waiting; the weekly push's ID is weekly",
				delivery.Paused),
			setState("resume", "go on after a pause or a cancellation", delivery.Active),
			setState("cancel", "stop, and drop what is waiting", delivery.Withdrawn),
			runCampaignCommand(), retryCommand(), deliverCommand(), campaignReportCommand()),
	}
}

// operator names whoever runs the command, for the log of changes.
func operator() string {
	if u, err := user.Current(); err == nil {
		return u.Username + " on the command line"
	}
	return "the command line"
}

func warn(warnings []string) {
	for _, warning := range warnings {
		fmt.Fprintln(os.Stderr, "warning:", layout.Safe(warning))
	}
}

func applyCampaign(c *cli.Context, a *invocation) error {
	path := c.Args().First()
	text, err := readRuleText(path)
	if err != nil {
		return err
	}
	campaigns, err := a.Campaigns(c.Context)
	if err != nil {
		return err
	}
	applied, err := campaigns.Apply(c.Context, text, operator())
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	warn(applied.Warnings)
	if applied.Unchanged {
		return a.say(applied, "%s is unchanged, at version %d, and %s.", applied.ID, applied.Version, applied.State)
	}
	if applied.State != delivery.Active {
		return a.say(applied, "%s is at version %d, and %s. It sends nothing until `healthctl campaign resume %[1]s`.",
			applied.ID, applied.Version, applied.State)
	}
	return a.say(applied, "%s is at version %d, and %s. It goes out %s.",
		applied.ID, applied.Version, applied.State, applied.When)
}

func listCampaigns(c *cli.Context, a *invocation) error {
	campaigns, err := a.Campaigns(c.Context)
	if err != nil {
		return err
	}
	list, err := campaigns.List(c.Context)
	if err != nil {
		return err
	}
	return a.print(map[string][]campaign.Listed{"campaigns": list}, func(out io.Writer) error {
		rows := [][]string{{"ID", "TYPE", "STATE", "VERSION", "DELAYED", "QUEUED", "GOES OUT"}}
		for _, l := range list {
			version := "-"
			if l.Version > 0 {
				version = fmt.Sprint(l.Version)
			}
			rows = append(rows, []string{
				l.ID, string(l.Type), string(l.State), version,
				layout.Number(l.Delayed), layout.Number(l.Queued), l.When,
			})
		}
		return (&layout.Columns{Right: []bool{3: true, 4: true, 5: true}}).Print(out, rows...)
	})
}

func setCampaignState(c *cli.Context, a *invocation, state delivery.State) error {
	campaigns, err := a.Campaigns(c.Context)
	if err != nil {
		return err
	}
	id := c.Args().First()
	if err := campaigns.SetState(c.Context, id, state, operator()); err != nil {
		return err
	}
	return a.say(map[string]string{"batchId": id, "state": string(state)}, "%s is %s.", id, state)
}

func campaignReportCommand() *cli.Command {
	return &cli.Command{
		Name:        "report",
		Usage:       "show what was sent, what was not and why, and the conversion",
		ArgsUsage:   "ID",
		Description: "Example:\n  healthctl campaign report credit-offer",
		Action: action(oneOperand, func(c *cli.Context, a *invocation) error {
			campaigns, err := a.Campaigns(c.Context)
			if err != nil {
				return err
			}
			r, err := campaigns.Report(c.Context, c.Args().First())
			if err != nil {
				return err
			}
			return a.print(r, func(out io.Writer) error { return printCampaignReport(out, r) })
		}),
	}
}

func printCampaignReport(out io.Writer, r campaign.Report) error {
	heading := fmt.Sprintf("%s is %s", r.ID, r.State)
	if r.Rehearsal {
		heading += "; these are the figures of its rehearsal"
	}
	fmt.Fprintln(out, heading)
	var rows [][]string
	add := func(name string, messages int64) { rows = append(rows, []string{name, layout.Number(messages)}) }
	addWithReasons := func(outcome delivery.Outcome, messages int64) {
		add(string(outcome), messages)
		for _, reason := range r.Reasons {
			if reason.Outcome == outcome {
				add("  "+reason.Reason, reason.Messages)
			}
		}
	}
	add("matched", r.Matched)
	add("sent", r.Sent)
	addWithReasons(delivery.Failed, r.Failed)
	addWithReasons(delivery.Suppressed, r.Suppressed)
	add("queued", r.Queued)
	add("delayed", r.Delayed)
	if err := printFigures(out, rows); err != nil {
		return err
	}
	if r.CanRetry() {
		fmt.Fprintf(out, "To offer the messages that were not sent again: healthctl campaign retry %s\n", r.ID)
	}
	if r.Conversion == nil {
		return nil
	}
	return printConversion(out, r.Conversion)
}

func printConversion(out io.Writer, v *campaign.Conversion) error {
	fmt.Fprintf(out, "Did %s within %s, with 95%% confidence intervals\n", v.Goal, v.Within)
	var rows [][]string
	add := func(name, format string, e campaign.Estimate, unit string) {
		rate := fmt.Sprintf(format, 100*e.Rate)
		interval := fmt.Sprintf(format+" to "+format, 100*e.Low, 100*e.High)
		rows = append(rows, []string{name, rate, interval, unit})
	}
	addGroup := func(name string, g campaign.Group) {
		if g.Users > 0 {
			add(name, "%.1f%%", g.Estimate, layout.Number(g.Converted)+" of "+layout.Number(g.Users))
		}
	}
	addGroup("messaged", v.Messaged)
	addGroup("holdout", v.Holdout)
	if v.Lift != nil {
		add("lift", "%+.1f", *v.Lift, "points")
	}
	return printFigures(out, rows)
}

func printFigures(out io.Writer, rows [][]string) error {
	columns := layout.Columns{Indent: "  ", Right: []bool{1: true}}
	return columns.Print(out, rows...)
}
