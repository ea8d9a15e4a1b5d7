package main

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"runtime/debug"
	"slices"
	"time"

	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"healthctl/etl"
	"healthctl/internal/calendar"
	"healthctl/internal/config"
	"healthctl/internal/layout"
	"healthctl/internal/logging"
	"healthctl/internal/progress"
	"healthctl/internal/store"
	"healthctl/internal/suggest"
	"healthctl/reports"
	"healthctl/rollup"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// app is what a command works with: the settings, and what it has opened.
type app struct {
	config.Config
	// command is the name of the running command, and permission what it may do.
	command    string
	permission permission
	// adopts says that it was given --adopt, and is no dry run.
	adopts bool

	clock    calendar.Clock
	json     bool
	log      *slog.Logger
	progress *progress.Display
	opened   []io.Closer
	// The warehouse, and each store, is opened once.
	w      *warehouse.Warehouse
	stores map[string]store.Store
}

// operands says how many arguments a command takes; most is -1 for any number.
type operands struct{ least, most int }

var (
	noOperands   = operands{0, 0}
	oneOperand   = operands{1, 1}
	someOperands = operands{1, -1}
)

// action runs a command with its settings, and closes what it opened.
func action(wanted operands, command func(*cli.Context, *app) error) cli.ActionFunc {
	return func(c *cli.Context) error {
		if c.NArg() < wanted.least {
			return usage("%s needs %s; see `%s --help`", c.Command.HelpName, c.Command.ArgsUsage, c.Command.HelpName)
		}
		if wanted.most >= 0 && c.NArg() > wanted.most {
			return usage("%s does not expect %q; see `%s --help`", c.Command.HelpName, c.Args().Get(wanted.most), c.Command.HelpName)
		}
		a, err := newApp(c)
		if err != nil {
			return misused(err)
		}
		err = command(c, a)
		unrecorded := a.recordResult(c.Context, jobOf(c), err)
		err = cmp.Or(err, unrecorded)
		for _, opened := range slices.Backward(a.opened) {
			unclosed := opened.Close()
			err = cmp.Or(err, unclosed)
		}
		return err
	}
}

func newApp(c *cli.Context) (*app, error) {
	given := config.Settings{Data: c.String("data"), Store: c.String("store"), Engine: c.String("engine"), Timezone: c.String("timezone"), Memory: c.String("memory")}
	given.Weekly.Rules, given.Cache.URL, given.Listen, given.PublicURL = c.String("rules"), c.String("cache"), c.String("listen"), c.String("public-url")
	path := c.String("config")
	if _, err := os.Stat(path); path != "" && err != nil && c.Command.Name == "init" {
		path = os.DevNull // init is about to write it
	}
	settings, err := config.Load(path, given)
	if err != nil {
		return nil, err
	}
	a := &app{Config: settings, clock: time.Now, json: c.Bool("json"), stores: map[string]store.Store{}}
	a.command, a.permission = commandName(c), permissionOf(c)
	a.adopts = a.permission == writes && c.Bool("adopt")
	if text := c.String("now"); text != "" {
		now, err := time.Parse(time.RFC3339, text)
		if err != nil {
			return nil, fmt.Errorf("--now is an RFC 3339 time such as 2026-12-28T09:00:00+08:00, and not %q", text)
		}
		a.clock = calendar.StartingAt(now)
	}
	a.log = logging.New(os.Stderr, func() time.Time { return a.clock().In(a.zone()) })
	if isTerminal(os.Stderr) {
		a.progress = progress.On(os.Stderr)
	}
	// sync runs all day beside the other jobs, so it takes less unless it is given more.
	if c.Command.Name == "sync" && !a.MemoryGiven {
		a.Memory = min(a.Memory, syncMemory)
	}
	// The engine has most of the budget, outside Go's heap.
	debug.SetMemoryLimit(a.Memory * 4 / 10)
	return a, cmp.Or(a.checkRetention(), etl.CheckDeclared(a.Tables), rollup.Check(a.Declarations, c.String("only")))
}

func (a *app) checkRetention() error {
	dated := tables.Names(slices.DeleteFunc(slices.Clone(tables.Raw), func(t *warehouse.Table) bool { return t.Time == "" }))
	for name := range a.Retention {
		if !slices.Contains(dated, name) {
			return fmt.Errorf("retention: there is no table %q with dated rows; %s", name, suggest.Hint(name, dated))
		}
	}
	return nil
}

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// opener is warehouse.Open or warehouse.Create.
type opener func(context.Context, warehouse.Options) (*warehouse.Warehouse, error)

func (a *app) warehouseOptions() warehouse.Options {
	return warehouse.Options{Dir: a.Data, Memory: a.Memory, Clock: a.clock, ReadOnly: a.permission.readOnly()}
}

// warehouse opens the warehouse, and decides the time zone.
func (a *app) warehouse(ctx context.Context, open opener) (*warehouse.Warehouse, error) {
	if a.w != nil {
		return a.w, nil
	}
	w, err := open(ctx, a.warehouseOptions())
	if err != nil {
		return nil, err
	}
	a.w, a.opened = w, append(a.opened, w)
	return w, a.chooseZone(ctx, w)
}

func (a *app) zone() *time.Location { return cmp.Or(a.Zone, time.UTC) }

func (a *app) store(ctx context.Context, address string) (store.Store, error) {
	if s := a.stores[address]; s != nil {
		return s, nil
	}
	path, open := warehouse.PrivatePath(a.Data, store.EmbeddedFile), store.Open
	if a.permission.readOnly() {
		open = store.OpenReadOnly
	}
	if address == a.Store {
		if err := a.checkEmbeddedStore(ctx); err != nil {
			return nil, err
		}
	}
	s, err := open(ctx, address, path)
	if err == nil {
		a.stores[address], a.opened = s, append(a.opened, s)
	}
	return s, err
}

// checkEmbeddedStore keeps a command from taking a store that was lost for a new one, if that store is in use.
func (a *app) checkEmbeddedStore(ctx context.Context) error {
	if a.Store != store.Embedded {
		return nil
	}
	path := warehouse.PrivatePath(a.Data, store.EmbeddedFile)
	err := store.CheckEmbeddedFile(path)
	if errors.Is(err, store.ErrLost) && (a.adopts || a.command == reports.Job && a.permission == writes) {
		a.log.Warn(fmt.Sprintf("%s %v; starting a new store", path, store.ErrLost))
		err = store.ReplaceLost(ctx, path)
	}
	if err != nil || !a.adopts {
		return err
	}
	return store.AcceptLoss(path)
}

// storeAlone opens the store for a command that needs no warehouse beside MongoDB.
func (a *app) storeAlone(ctx context.Context) (store.Store, error) {
	if a.Store == store.Embedded {
		if _, err := a.warehouse(ctx, warehouse.Open); err != nil {
			return nil, err
		}
	}
	return a.store(ctx, a.Store)
}

func (a *app) reader(ctx context.Context) (r reports.Reader, err error) {
	if r.Rules, err = reports.LoadRules(ctx, a.Rules); err != nil {
		return r, err
	}
	if r.Store, err = a.storeAlone(ctx); err != nil || a.Rules != "" {
		return r, err
	}
	// The console may have saved rules in the store.
	book, err := a.ruleBook(ctx, r.Store)
	if err == nil {
		r.Rules = *book.Current()
	}
	return r, err
}

// say prints a result that for people is one line.
func (a *app) say(value any, format string, args ...any) error {
	return a.print(value, func(out io.Writer) error {
		_, err := fmt.Fprintln(out, layout.Safe(fmt.Sprintf(format, args...)))
		return err
	})
}

// print writes a command's result: value as JSON, or else what forPeople writes.
func (a *app) print(value any, forPeople func(out io.Writer) error) error {
	out := bufio.NewWriter(os.Stdout)
	if a.json {
		return errors.Join(jsonEncoder(out).Encode(value), out.Flush())
	}
	return errors.Join(forPeople(out), out.Flush())
}

func jsonEncoder(out io.Writer) *json.Encoder {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	return encoder
}

func weekFlag(usage string) cli.Flag { return &cli.StringFlag{Name: "week", Usage: usage} }

// week returns the --week flag, or nil.
func week(c *cli.Context) (*calendar.Week, error) {
	if !c.IsSet("week") {
		return nil, nil
	}
	w, err := calendar.ParseWeek(c.String("week"))
	return &w, misused(err)
}

func rulesFlag() cli.Flag {
	return &cli.StringFlag{Name: "rules", Usage: "read WeekRule from a `FILE` or URL", EnvVars: []string{"HEALTHCTL_RULES", "HEALTHCTL_WEEKLY_RULES"}}
}

func publicURLFlag() cli.Flag {
	return &cli.StringFlag{Name: "public-url", Usage: "begin links with `URL` (default: http://127.0.0.1:8080)", EnvVars: []string{"HEALTHCTL_PUBLIC_URL"}}
}
