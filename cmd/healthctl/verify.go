package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/urfave/cli/v2"

	"healthctl/app"
	"healthctl/internal/layout"
)

func verifyRollups(c *cli.Context, a *invocation) error {
	r, days, err := openRollups(c, a)
	if err != nil {
		return err
	}
	v, err := a.VerifyRollups(c.Context, r, days, c.Bool("repair"))
	complete := err == nil
	if complete && len(v.Differences) > 0 && !v.Repaired {
		err = errors.New("there are differences; pass --repair to mend them")
	}
	problemsErr := a.printWithProblems(v, v.Problems, func(out io.Writer) error {
		return printVerification(out, v, complete)
	})
	return cmp.Or(err, problemsErr)
}

// printVerification gives a verdict only if the verification is complete.
func printVerification(out io.Writer, v app.Verification, complete bool) error {
	for _, d := range v.Differences {
		on := ""
		if d.Date != nil {
			on = " on " + d.Date.String()
		}
		fmt.Fprintf(out, "%s differs from its %s%s in %s\n", d.Name, d.Between, on, layout.Count(d.Rows, "row"))
	}
	for _, u := range v.Uncompared {
		fmt.Fprintln(out, layout.Safe(u.Name+" was not compared: "+u.Reason))
	}
	verdict := ""
	if complete && len(v.Differences) == 0 && len(v.Uncompared) == 0 && len(v.Problems) == 0 {
		verdict = "Everything agrees.\n"
	} else if complete && len(v.Differences) > 0 && v.Repaired {
		verdict = "Repaired.\n"
	}
	_, err := io.WriteString(out, verdict)
	return err
}
