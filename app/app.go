// Package app connects the settings to the jobs, and holds the workflows that
// span several of them. A command, or another Go program, makes an App and calls it.
//
// It may import every package but cmd, and only cmd imports it.
package app

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"runtime/debug"
	"slices"
	"time"

	"healthctl/etl"
	"healthctl/etl/load/declared"
	"healthctl/internal/budget"
	"healthctl/internal/calendar"
	"healthctl/internal/config"
	"healthctl/internal/messages"
	"healthctl/internal/progress"
	"healthctl/internal/store"
	"healthctl/internal/suggest"
	"healthctl/reports/build"
	"healthctl/reports/render"
	"healthctl/rollup"
	"healthctl/sections"
	"healthctl/warehouse"
)

// Access is what an App may do to the warehouse and the store.
type Access int

const (
	// Write is for the jobs.
	Write Access = iota
	// Read shows something. It may store a key of its own, and it may be given any time zone.
	Read
	// Check writes nothing: the warehouse and the store are opened read-only.
	Check
	// DryRun writes nothing, and is refused wherever the real run would be.
	DryRun
)

func (a Access) readOnly() bool { return a == Check || a == DryRun }

// Options say what an App works with.
type Options struct {
	config.Config
	Access  Access
	ZoneUse ZoneUse
	// Adopt takes over a store, an outbox or a sink that is not this warehouse's, or that was lost.
	Adopt bool
	Clock calendar.Clock
	Log   io.Writer
	// QueueLog drops lines while Log is stuck, so that no request waits for it.
	QueueLog bool
	Progress *progress.Display
}

// App opens what its caller needs, each thing once. It must be closed.
type App struct {
	Options
	Logger *slog.Logger
	// Sections is what the settings say that reports hold. Opening the warehouse may take a built-in section out.
	Sections *sections.Set
	// Messages and Brand are the wording and the look that users see.
	Messages *messages.Catalog
	Brand    *render.Brand

	warehouse *warehouse.Warehouse
	uploads   *etl.Uploads
	stores    map[string]store.Store
	opened    []io.Closer
}

// UsageError says that the command line or the settings are wrong.
type UsageError struct{ error }

func (e UsageError) Unwrap() error { return e.error }

// Usagef returns a new UsageError.
func Usagef(format string, args ...any) error { return UsageError{fmt.Errorf(format, args...)} }

// AsUsage marks an error as a UsageError. It returns nil for nil.
func AsUsage(err error) error {
	if err == nil {
		return nil
	}
	return UsageError{err}
}

// New checks the parts of the settings that only the jobs understand, and opens nothing yet.
func New(o Options) (*App, error) {
	a := &App{Options: o, stores: map[string]store.Store{}}
	a.openLog()
	// The engine has most of the budget, outside Go's heap.
	debug.SetMemoryLimit(budget.Memory(a.Memory).Heap())
	var err error
	if a.Sections, err = sections.Declare(o.Reports, ownTables(o.Declarations)); err != nil {
		return nil, err
	}
	if err := a.loadLook(); err != nil {
		return nil, err
	}
	if err := build.CheckSections(context.Background(), a.Sections); err != nil {
		return nil, err
	}
	if err := checkRetention(o.Retention, a.Sections, expirable(o.Tables)); err != nil {
		return nil, err
	}
	if err := declared.Check(o.Tables, a.Sections); err != nil {
		return nil, err
	}
	return a, rollup.Check(o.Declarations, "")
}

// ownTables names the tables and the levels that the settings declare.
func ownTables(d config.Declarations) []string {
	return slices.Concat(d.Tables.Names(), rollup.LevelTables(d.Rollups))
}

func checkRetention(retention map[string]int, set *sections.Set, dated []string) error {
	for _, t := range set.Loadable() {
		if t.Time != "" {
			dated = append(dated, t.Name)
		}
	}
	for name := range retention {
		if !slices.Contains(dated, name) {
			return fmt.Errorf("retention: there is no table %q with dated rows; %s", name, suggest.Hint(name, dated))
		}
	}
	return nil
}

// Location returns the time zone in use, which is UTC if none was chosen.
func (a *App) Location() *time.Location { return cmp.Or(a.Zone, time.UTC) }

// Now returns the time on the App's clock, in its zone.
func (a *App) Now() time.Time { return a.Clock().In(a.Location()) }

func (a *App) closeLater(c io.Closer) { a.opened = append(a.opened, c) }

// Close closes everything that was opened, the latest first, and returns the first failure.
func (a *App) Close() error {
	var first error
	for _, opened := range slices.Backward(a.opened) {
		err := opened.Close()
		first = cmp.Or(first, err)
	}
	a.opened = nil
	return first
}

// collectGarbageSeldom is for sending and serving, which keep little and allocate much.
// At the usual pace, Go would collect their garbage all the time. The limit of the heap still holds.
func collectGarbageSeldom() { debug.SetGCPercent(300) }
