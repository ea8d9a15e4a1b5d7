package warehouse

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"healthctl/internal/calendar"
	"healthctl/internal/sqlite"
)

// State reads the named JSON value into value, which stays as it is when there is none.
func (w *Warehouse) State(ctx context.Context, name string, value any) error {
	return w.catalog.Read(ctx, func(c *sqlite.Tx) error { return readState(c, name, value) })
}

func readState(c *sqlite.Tx, name string, value any) error {
	var text []byte
	if err := c.Get("SELECT value FROM states WHERE name = ?", sqlite.Args{name}, &text); err != nil || text == nil {
		return err
	}
	if err := json.Unmarshal(text, value); err != nil {
		return fmt.Errorf("the catalog's entry %q is damaged: %w", name, err)
	}
	return nil
}

func writeState(c *sqlite.Tx, name string, value any) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return c.Exec("INSERT OR REPLACE INTO states VALUES (?, ?)", name, string(text))
}

const zoneState = "timezone"

// Zone returns the time zone that was chosen for the warehouse, or nil.
func (w *Warehouse) Zone(ctx context.Context) (*time.Location, error) {
	var name string
	if err := w.State(ctx, zoneState, &name); err != nil || name == "" {
		return nil, err
	}
	return calendar.LoadZone(name)
}

// RememberZone makes zone the warehouse's own.
func (w *Warehouse) RememberZone(ctx context.Context, zone *time.Location) error {
	known, err := w.Zone(ctx)
	if err != nil || known != nil && known.String() == zone.String() {
		return err
	}
	return w.Note(ctx, zoneState, zone.String())
}

// Passed reports whether p is a point in this warehouse's own past.
func (w *Warehouse) Passed(ctx context.Context, p Checkpoint) (bool, error) {
	var last Commit
	err := w.catalog.Read(ctx, func(c *sqlite.Tx) error {
		return c.Get("SELECT number FROM commits WHERE stamp = ?", sqlite.Args{p.Stamp}, &last)
	})
	return p.Warehouse == w.id && p.Commit <= last, err
}

// States calls visit with each JSON value whose name has the prefix, in the order of their names.
func (w *Warehouse) States(ctx context.Context, prefix string, visit func(value []byte) error) error {
	return w.catalog.Read(ctx, func(c *sqlite.Tx) error {
		var value []byte
		return c.Each("SELECT value FROM states WHERE name >= ?1 AND name < ?1 || char(1114111) ORDER BY name", sqlite.Args{prefix}, []any{&value},
			func() error { return visit(value) })
	})
}

// Note stores a named JSON value by itself, outside any commit.
func (w *Warehouse) Note(ctx context.Context, name string, value any) error {
	return w.catalog.Write(ctx, func(c *sqlite.Tx) error { return writeState(c, name, value) })
}

// Head returns the number of the latest commit.
func (w *Warehouse) Head(ctx context.Context) (Commit, error) {
	var p Checkpoint
	err := w.catalog.Read(ctx, func(c *sqlite.Tx) error { return w.readPosition(c, &p) })
	return p.Commit, err
}
