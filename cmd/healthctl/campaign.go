package main

import (
	"cmp"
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
		return &cli.Command{Name: name, Usage: usage, ArgsUsage: "ID", Description: "Example:\n  healthctl campaign " + name + " credit-offer",
			Action: action(oneOperand, func(c *cli.Context, a *invocation) error { return setCampaignState(c, a, state) })}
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
			setState("pause", "stop sending, and keep what is waiting; the weekly push's ID is weekly", delivery.Paused),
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
	return a.say(applied, "%s is at version %d, and %s. It goes out %s.", applied.ID, applied.Version, applied.State, applied.When)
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
			version := map[bool]string{true: fmt.Sprint(l.Version)}[l.Version > 0]
			rows = append(rows, []string{l.ID, string(l.Type), string(l.State), cmp.Or(version, "-"), layout.Number(l.Delayed), layout.Number(l.Queued), l.When})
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
	fmt.Fprintf(out, "%s is %s%s\n", r.ID, r.State, map[bool]string{true: "; these are the figures of its rehearsal"}[r.Rehearsal])
	rows := [][]string{{"matched", layout.Number(r.Matched)}, {"sent", layout.Number(r.Sent)}}
	for i, outcome := range []delivery.Outcome{delivery.Failed, delivery.Suppressed} {
		rows = append(rows, []string{string(outcome), layout.Number([]int64{r.Failed, r.Suppressed}[i])})
		for _, reason := range r.Reasons {
			if reason.Outcome == outcome {
				rows = append(rows, []string{"  " + reason.Reason, layout.Number(reason.Messages)})
			}
		}
	}
	rows = append(rows, []string{"queued", layout.Number(r.Queued)}, []string{"delayed", layout.Number(r.Delayed)})
	if err := (&layout.Columns{Indent: "  ", Right: []bool{1: true}}).Print(out, rows...); err != nil {
		return err
	}
	if r.CanRetry() {
		fmt.Fprintf(out, "To offer the messages that were not sent again: healthctl campaign retry %s\n", r.ID)
	}
	if r.Conversion == nil {
		return nil
	}
	v := r.Conversion
	fmt.Fprintf(out, "Did %s within %s, with 95%% confidence intervals\n", v.Goal, v.Within)
	rows = nil
	add := func(name, format string, e campaign.Estimate, users string) {
		rows = append(rows, []string{name, fmt.Sprintf(format, 100*e.Rate), fmt.Sprintf(format+" to "+format, 100*e.Low, 100*e.High), users})
	}
	for i, g := range []campaign.Group{v.Messaged, v.Holdout} {
		if g.Users > 0 {
			add([]string{"messaged", "holdout"}[i], "%.1f%%", g.Estimate, layout.Number(g.Converted)+" of "+layout.Number(g.Users))
		}
	}
	if v.Lift != nil {
		add("lift", "%+.1f", *v.Lift, "points")
	}
	return (&layout.Columns{Indent: "  ", Right: []bool{1: true}}).Print(out, rows...)
}
