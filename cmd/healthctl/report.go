package main

import (
	"bufio"
	"cmp"
	"io"
	"os"

	"github.com/urfave/cli/v2"

	"healthctl/reports"
)

func reportCommand() *cli.Command {
	return &cli.Command{
		Name:  "report",
		Usage: "read published reports",
		Subcommands: []*cli.Command{{
			Name:        "show",
			Usage:       "draw one user's report",
			ArgsUsage:   "SSOID",
			Description: "Example:\n  healthctl report show 1503960366 --week 2016-W16",
			Flags:       []cli.Flag{weekFlag("show `WEEK` (default: the user's latest)"), rulesFlag()},
			Action:      action(oneOperand, showReport),
		}, {
			Name:        "export",
			Usage:       "stream reports as JSON Lines",
			Description: "Example:\n  healthctl report export --week 2026-W52 > reports.jsonl",
			Flags:       []cli.Flag{weekFlag("export `WEEK` (default: all)"), rulesFlag()},
			Action:      action(noOperands, exportReports),
		}},
	}
}

func showReport(c *cli.Context, a *app) error {
	ssoid := c.Args().First()
	chosen, err := week(c)
	if err != nil {
		return err
	}
	if ssoid == "" {
		return usage("the SSOID is empty")
	}
	reader, err := a.reader(c.Context)
	if err != nil {
		return err
	}
	var report *reports.Report
	if chosen == nil {
		report, err = reader.Latest(c.Context, ssoid)
	} else {
		report, err = reader.Report(c.Context, ssoid, *chosen)
	}
	if err != nil {
		return err
	}
	return a.print(report, func(out io.Writer) error { return report.Draw(out, reader.Rules) })
}

func exportReports(c *cli.Context, a *app) error {
	chosen, err := week(c)
	if err != nil {
		return err
	}
	reader, err := a.reader(c.Context)
	if err != nil {
		return err
	}
	out := bufio.NewWriterSize(os.Stdout, 256<<10)
	encoder := jsonEncoder(out)
	err = reader.Each(c.Context, chosen, func(r *reports.Report) error { return encoder.Encode(r) })
	return cmp.Or(err, out.Flush())
}
