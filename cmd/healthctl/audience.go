package main

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/urfave/cli/v2"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"healthctl/app"
	"healthctl/campaign"
	"healthctl/internal/layout"
	"healthctl/rules/audience"
	"healthctl/warehouse"
)

func audienceCommands() []*cli.Command {
	return []*cli.Command{{
		Name:      "check",
		Usage:     "validate a rule against the data",
		ArgsUsage: "FILE",
		Description: "Only the conditions must be there. FILE may be - for standard input.\n\nExample:\n" +
			"  healthctl campaign check offer.json --sql",
		Flags:  []cli.Flag{switchFlag("sql", "show the query and its parameters")},
		Action: action(oneOperand, checkRule),
	}, {
		Name:      "audience",
		Usage:     "print the ids of the users who match a rule",
		ArgsUsage: "FILE",
		Description: "Only the conditions must be there.\n\n" +
			"Examples:\n  healthctl campaign audience offer.json --count\n" +
			"  healthctl campaign audience offer.json --explain u00000007",
		Flags: []cli.Flag{
			switchFlag("count", "print only how many they are"),
			&cli.StringFlag{Name: "explain", Usage: "show each condition's result for the user `SSOID`"},
		},
		Action: action(oneOperand, showAudience),
	}}
}

// withoutBOM decodes text that begins with a byte-order mark, and leaves any other as it is.
func withoutBOM(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(encoding.Nop.NewDecoder()))
}

func readRuleText(path string) (text []byte, err error) {
	file := os.Stdin
	if path != "-" {
		if file, err = os.Open(path); err != nil {
			return nil, err
		}
		defer file.Close()
	}
	return io.ReadAll(io.LimitReader(withoutBOM(file), audience.MaxBytes+1))
}

// ruleAndFinder reads the command's rule. The rule is not nil if only the warehouse is missing.
func (a *invocation) ruleAndFinder(c *cli.Context) (*audience.Rule, campaign.Finder, error) {
	text, err := readRuleText(c.Args().First())
	if err != nil {
		return nil, campaign.Finder{}, err
	}
	w, missing := a.OpenWarehouse(c.Context)
	rule, err := audience.Parse(text, a.Location())
	return rule, campaign.Finder{Warehouse: w, Zone: a.Location(), Declared: a.Tables}, cmp.Or(inRule(c, err), missing)
}

// inRule puts the file's name before an error, if there is one.
func inRule(c *cli.Context, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", c.Args().First(), err)
}

type ruleCheck struct {
	Valid      bool     `json:"valid"`
	Warnings   []string `json:"warnings,omitempty"`
	SQL        string   `json:"sql,omitempty"`
	Parameters []any    `json:"parameters,omitempty"`
}

func checkRule(c *cli.Context, a *invocation) error {
	result := ruleCheck{Valid: true}
	rule, finder, err := a.ruleAndFinder(c)
	if rule != nil && errors.Is(err, warehouse.ErrMissing) && !c.Bool("sql") {
		warn([]string{"there is no warehouse here, so its fields were not checked"})
		return a.say(result, "The rule is well formed.")
	} else if err != nil {
		return err
	}
	if result.Warnings, err = finder.Check(c.Context, rule); err != nil {
		return inRule(c, err)
	}
	if err := rule.Complete(); err != nil && rule.ID != "" {
		result.Warnings = append(result.Warnings, "before it can be applied: "+err.Error())
	}
	warn(result.Warnings)
	if !c.Bool("sql") {
		return a.say(result, "The rule is valid.")
	}
	q, err := finder.SQL(c.Context, rule)
	if err != nil {
		return err
	}
	result.SQL = q.Select
	result.Parameters = q.Args
	if len(q.Steps) > 0 {
		result.SQL = "WITH " + strings.Join(q.Steps, ",\n") + "\n" + q.Select
	}
	return a.print(result, func(out io.Writer) error {
		fmt.Fprintln(out, result.SQL)
		for i, value := range q.Args {
			fmt.Fprintf(out, "-- $%d = %.300s\n", i+1, fmt.Sprintf("%#v", value))
		}
		return nil
	})
}

func showAudience(c *cli.Context, a *invocation) error {
	rule, finder, err := a.ruleAndFinder(c)
	switch {
	case err != nil:
		return err
	case c.IsSet("explain") && c.Bool("count"):
		return app.Usagef("give --count or --explain, and not both")
	case c.IsSet("explain"):
		e, err := finder.Explain(c.Context, rule, c.String("explain"))
		if err != nil {
			return inRule(c, err)
		}
		return a.print(e, func(out io.Writer) error { return printExplanation(out, e) })
	case c.Bool("count"):
		n, err := finder.Count(c.Context, rule)
		if err != nil {
			return inRule(c, err)
		}
		return a.say(map[string]int64{"count": n}, "%d", n)
	}
	listed := struct {
		Count int      `json:"count"`
		Users []string `json:"users"`
	}{Users: []string{}}
	out := bufio.NewWriterSize(os.Stdout, 256<<10)
	if err := finder.Each(c.Context, rule, func(ssoid string) error {
		listed.Count++
		if a.json {
			listed.Users = append(listed.Users, ssoid)
			return nil
		}
		_, _ = out.WriteString(ssoid)
		return out.WriteByte('\n')
	}); err != nil {
		return inRule(c, err)
	}
	return a.print(listed, func(io.Writer) error { return out.Flush() })
}

func printExplanation(out io.Writer, e campaign.Explanation) error {
	verdict := "does not match"
	if e.Matches {
		verdict = "matches"
	}
	fmt.Fprintf(out, "%s %s.\n", layout.Safe(e.SSOID), verdict)
	var rows [][]string
	for _, v := range e.Conditions {
		row := []string{fmt.Sprint(v.Holds), strings.Repeat("  ", v.Depth) + v.Condition}
		if v.Value != nil {
			row = append(row, "found "+*v.Value)
		}
		rows = append(rows, row)
	}
	return (&layout.Columns{Indent: "  "}).Print(out, rows...)
}
