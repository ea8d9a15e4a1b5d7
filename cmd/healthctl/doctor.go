package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/urfave/cli/v2"

	"healthctl/doctor"
	"healthctl/internal/layout"
)

func doctorCommand() *cli.Command {
	return &cli.Command{
		Name:  "doctor",
		Usage: "check the settings, the disk, every file and every server",
		Description: "It gives a remedy for each failure, and then exits with 1. It changes no data, and may run beside the jobs.\n\n" +
			"Example:\n  healthctl doctor --config /etc/healthctl/healthctl.yaml",
		Action: func(c *cli.Context) error {
			// Wrong settings end any other command, and are this one's first finding.
			if _, err := newApp(c); err != nil {
				return misused((&app{json: c.Bool("json")}).printFindings([]doctor.Finding{doctor.Settings(err)}))
			}
			return action(noOperands, func(c *cli.Context, a *app) error {
				return a.printFindings(doctor.Examine(c.Context, a.Config, a.warehouseOptions()))
			})(c)
		},
	}
}

func (a *app) printFindings(findings []doctor.Finding) error {
	failed := doctor.Failed(findings)
	err := a.print(struct {
		Healthy bool             `json:"healthy"`
		Checks  []doctor.Finding `json:"checks"`
	}{failed == 0, findings}, func(out io.Writer) error {
		var rows [][]string
		for _, f := range findings {
			verdict, subject := map[doctor.Verdict]string{doctor.OK: "ok", doctor.Warning: "warn", doctor.Failure: "FAIL"}[f.Verdict], f.Subject
			for line := range strings.SplitSeq(f.Detail, "\n") {
				rows, verdict, subject = append(rows, []string{verdict, subject, line}), "", ""
			}
			if f.Remedy != "" {
				rows = append(rows, []string{"", "", "→ " + f.Remedy})
			}
		}
		return new(layout.Columns).Print(out, rows...)
	})
	if err == nil && failed > 0 {
		err = fmt.Errorf("%s failed", layout.Count(int64(failed), "check"))
	}
	return err
}
