package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/urfave/cli/v2"

	"healthctl/internal/config"
)

func initCommand() *cli.Command {
	return &cli.Command{
		Name:  "init",
		Usage: "make a warehouse and a commented settings file",
		Description: "It keeps whatever is there already.\n\nExample:\n" +
			"  healthctl init --timezone Asia/Shanghai --group analysts",
		Flags:  []cli.Flag{&cli.StringFlag{Name: "group", Usage: "let the members of a Unix `GROUP` run sql"}},
		Action: action(noOperands, runInit),
	}
}

func runInit(c *cli.Context, a *invocation) error {
	w, err := a.CreateWarehouse(c.Context)
	if err != nil {
		return err
	}
	if group := c.String("group"); group != "" {
		if err := w.ShareWith(group); err != nil {
			return err
		}
	}
	path, verb := cmp.Or(c.String("config"), config.DefaultFile), "Wrote"
	data := ""
	if c.IsSet("data") {
		data = w.Dir()
	}
	if err := writeNew(path, config.Template(data)); errors.Is(err, fs.ErrExist) {
		verb = "Kept"
	} else if err != nil {
		return err
	}
	result := map[string]string{"data": w.Dir(), "config": path, "timezone": a.Location().String()}
	return a.print(result, func(out io.Writer) error {
		_, err := fmt.Fprintf(out, "The warehouse is in %s, on %s time.\n%s %s.\nNext: healthctl ingest PATH\n",
			w.Dir(), a.Location(), verb, path)
		return err
	})
}

func writeNew(path, text string) error {
	f, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	_, err = f.WriteString(text)
	return errors.Join(err, f.Close())
}
