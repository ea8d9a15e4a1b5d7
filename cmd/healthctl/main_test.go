package main

import (
	"errors"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// TestMain puts this very program on PATH as healthctl.
func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"healthctl": main}) }

func exitStatus(err error) int {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode()
	} else if err != nil {
		return -2
	}
	return 0
}

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Setenv("HEALTHCTL_NOW", "2027-01-04T12:00:00Z")
			env.Setenv("TZ", "Pacific/Auckland") // the machine's zone must not matter
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			// exits CODE ARG… runs healthctl, and expects that exit code.
			"exits": func(ts *testscript.TestScript, _ bool, args []string) {
				if got := exitStatus(ts.Exec("healthctl", args[1:]...)); strconv.Itoa(got) != args[0] {
					ts.Fatalf("the exit code is %d, want %s", got, args[0])
				}
			},
			"private": func(ts *testscript.TestScript, _ bool, args []string) {
				info, err := os.Stat(ts.MkAbs(args[0]))
				ts.Check(err)
				if info.Mode().Perm()&0o077 != 0 {
					ts.Fatalf("%s has the mode %s", args[0], info.Mode())
				}
			},
		},
	})
}

func TestEveryCommandHasAnExample(t *testing.T) {
	for _, c := range newProgram().Commands {
		for _, leaf := range append(c.Subcommands, c) {
			if leaf.Action != nil && !helpExample.MatchString(leaf.Description) {
				t.Errorf("%s %s has none", c.Name, leaf.Name)
			}
		}
	}
}

var helpExample = regexp.MustCompile(`Examples?:\n  healthctl `)
