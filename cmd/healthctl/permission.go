package main

import (
	"strings"

	"github.com/urfave/cli/v2"
)

// permission is what a command may do to the warehouse and the store.
type permission int

const (
	// writes is what a command does unless it is listed below.
	writes permission = iota
	// reads shows something. It may store a key of its own, and it may be given any time zone.
	reads
	// checks writes nothing: the warehouse and the store are opened read-only.
	checks
	// rehearses is a dry run. It writes nothing, and is refused wherever the real run would be.
	rehearses
)

var permissions = map[string]permission{
	"status": checks, "doctor": checks, "rollup status": checks, "sql": checks,
	"report show": reads, "report export": reads, "report link": reads, "rules check": reads, "token list": reads,
	"campaign check": reads, "campaign audience": reads, "campaign list": reads, "campaign report": reads,
}

// commandName returns the command without the program's name, as in "weekly run".
func commandName(c *cli.Context) string {
	return strings.TrimPrefix(c.Command.HelpName, c.App.Name+" ")
}

func permissionOf(c *cli.Context) permission {
	switch name := commandName(c); {
	case c.Bool("dry-run"):
		return rehearses
	case name == "rollup verify" && !c.Bool("repair"):
		return checks
	default:
		return permissions[name]
	}
}

func (p permission) readOnly() bool { return p == checks || p == rehearses }
