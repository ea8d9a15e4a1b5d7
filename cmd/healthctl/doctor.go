package main

import (
	"io"
	"strings"

	"github.com/urfave/cli/v2"

	"healthctl/app"
	"healthctl/internal/layout"
	"healthctl/ops/doctor"
)

func doctorCommand() *cli.Command {
	return &cli.Command{
		Name:  "doctor",
		Usage: "check the settings, the disk, every file and every server",
		Description: "It lists the same problems as status, and also reads every stored byte. " +
			"It exits with 1 if there is a problem.\n" +
			"It writes nothing, and may run beside the jobs.\n\n" +
			"Example:\n  healthctl doctor --config /etc/healthctl/healthctl.yaml",
		Action: func(c *cli.Context) error {
			// Wrong settings end any other command, and are this one's first finding.
			if _, err := newInvocation(c); err != nil {
				return app.AsUsage((&invocation{json: c.Bool("json")}).printFindings(doctor.WrongSettings(err)))
			}
			return action(noOperands, runDoctor)(c)
		},
	}
}

func runDoctor(c *cli.Context, a *invocation) error {
	return a.printFindings(a.Examine(c.Context))
}

var verdictWords = map[doctor.Verdict]string{doctor.OK: "ok", doctor.Warning: "warn", doctor.Failure: "FAIL"}

func (a *invocation) printFindings(result doctor.Result) error {
	if err := a.print(result, func(out io.Writer) error {
		var rows [][]string
		for _, f := range result.Checks {
			verdict, subject := verdictWords[f.Verdict], f.Subject
			for line := range strings.SplitSeq(f.Detail, "\n") {
				rows = append(rows, []string{verdict, subject, line})
				verdict, subject = "", ""
			}
			if f.Remedy != "" {
				rows = append(rows, []string{"", "", "→ " + f.Remedy})
			}
		}
		return new(layout.Columns).Print(out, rows...)
	}); err != nil {
		return err
	}
	return problemsError(result.Problems)
}
