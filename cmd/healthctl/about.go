package main

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/urfave/cli/v2"

	"healthctl/app"
	"healthctl/internal/store"
	"healthctl/warehouse"
)

// version is that of the changelog's first entry.
const version = "0.2.0"

func versionCommand() *cli.Command {
	return &cli.Command{
		Name:        "version",
		Usage:       "print the version, and the formats that it reads",
		Description: "Example:\n  healthctl version",
		// It works whatever the settings are.
		Action: func(c *cli.Context) error {
			about := struct {
				Version   string `json:"version"`
				Commit    string `json:"commit,omitempty"`
				Go        string `json:"go"`
				Warehouse int    `json:"warehouseFormat"`
				Store     int    `json:"storeFormat"`
			}{Version: version, Go: runtime.Version(), Warehouse: warehouse.Format, Store: store.Format}
			if info, ok := debug.ReadBuildInfo(); ok {
				for _, setting := range info.Settings {
					if setting.Key == "vcs.revision" {
						about.Commit = setting.Value[:min(12, len(setting.Value))]
					}
				}
			}
			if c.Bool("json") {
				return json.NewEncoder(os.Stdout).Encode(about)
			}
			_, err := fmt.Printf("healthctl %s (commit %s, %s, warehouse format %d, store format %d)\n",
				about.Version, cmp.Or(about.Commit, "unknown"), about.Go, about.Warehouse, about.Store)
			return err
		},
	}
}

func completionCommand() *cli.Command {
	return &cli.Command{
		Name:      "completion",
		Usage:     "print the completions for a shell, or the man page",
		ArgsUsage: "bash|zsh|fish|man",
		Description: "`make install` puts them all in place.\n\nExample:\n" +
			"  healthctl completion bash > ~/.local/share/bash-completion/completions/healthctl",
		Action: func(c *cli.Context) (err error) {
			var text string
			switch program := newProgram(); strings.Join(c.Args().Slice(), " ") {
			case "bash":
				text = bashCompletion(program)
			case "zsh":
				text = "#compdef healthctl\nautoload -U bashcompinit && bashcompinit\n" + bashCompletion(program)
			case "fish":
				text, err = program.ToFishCompletion()
			case "man":
				describeForManual(program.Commands)
				text, err = program.ToManWithSection(1)
			default:
				return app.Usagef("healthctl completion needs one of bash, zsh, fish or man")
			}
			fmt.Print(text)
			return err
		},
	}
}

// describeForManual gives each command its own flags alone, and its examples where the library's page shows them.
func describeForManual(commands []*cli.Command) {
	for _, c := range commands {
		describeForManual(c.Subcommands)
		if c.Action != nil {
			c.Flags = c.Flags[:len(c.Flags)-len(globalFlags())]
			c.UsageText = c.Description + "\n"
		}
	}
}

//go:embed completion.bash
var bashScript string

func bashCompletion(program *cli.App) string {
	var cases strings.Builder
	var add func(path string, commands []*cli.Command, flags []cli.Flag)
	add = func(path string, commands []*cli.Command, flags []cli.Flag) {
		var names []string
		for _, f := range flags {
			names = append(names, "--"+f.Names()[0])
		}
		fmt.Fprintf(&cases, "    %q) commands=%q flags=%q ;;\n",
			path, strings.Join(commandNames(commands), " "), strings.Join(names, " "))
		for _, c := range commands {
			add(path+" "+c.Name, c.Subcommands, c.Flags)
		}
	}
	add("", program.Commands, program.Flags)
	return strings.Replace(bashScript, "    # CASES\n", cases.String(), 1)
}
