package warehouse

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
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

// States calls visit with each JSON value whose name has the prefix, in the order of their names.
func (w *Warehouse) States(ctx context.Context, prefix string, visit func(value []byte) error) error {
	return w.catalog.Read(ctx, func(c *sqlite.Tx) error {
		var value []byte
		const query = "SELECT value FROM states WHERE name >= ?1 AND name < ?1 || char(1114111) ORDER BY name"
		return c.Each(query, sqlite.Args{prefix}, []any{&value}, func() error { return visit(value) })
	})
}

// Note stores a named JSON value by itself, outside any commit.
func (w *Warehouse) Note(ctx context.Context, name string, value any) error {
	return w.catalog.Write(ctx, func(c *sqlite.Tx) error { return writeState(c, name, value) })
}

// PersonalPrefix begins the names of states that may quote a user's id, such as an error message.
// An erasure deletes each of them that does.
const PersonalPrefix = "personal/"

// StateTx reads and writes several states in one transaction of the catalog.
type StateTx struct{ catalog *sqlite.Tx }

// ReadStates runs read on one unchanging version of the states.
func (w *Warehouse) ReadStates(ctx context.Context, read func(StateTx) error) error {
	return w.catalog.Read(ctx, func(c *sqlite.Tx) error { return read(StateTx{c}) })
}

// EditStates stores all of edit's changes or none, outside any commit.
func (w *Warehouse) EditStates(ctx context.Context, edit func(StateTx) error) error {
	return w.catalog.Write(ctx, func(c *sqlite.Tx) error { return edit(StateTx{c}) })
}

// EditStates runs edit as a part of the commit. An error from it stops the commit.
func (tx *Tx) EditStates(edit func(StateTx) error) {
	tx.note(func(c *sqlite.Tx) error { return edit(StateTx{c}) })
}

// Get reads the named JSON value into value, which stays as it is when there is none.
func (s StateTx) Get(name string, value any) error { return readState(s.catalog, name, value) }

// Set stores a named JSON value.
func (s StateTx) Set(name string, value any) error { return writeState(s.catalog, name, value) }

// Delete removes a state, if it exists.
func (s StateTx) Delete(name string) error {
	return s.catalog.Exec("DELETE FROM states WHERE name = ?", name)
}

// DeleteRange removes at most limit states whose names sort from first up to, but not including, end.
func (s StateTx) DeleteRange(first, end string, limit int) error {
	const statement = "DELETE FROM states WHERE name IN (SELECT name FROM states WHERE name >= ? AND name < ? LIMIT ?)"
	return s.catalog.Exec(statement, first, end, limit)
}

// Names returns the names that begin with any of the prefixes.
func (s StateTx) Names(prefixes ...string) ([]string, error) {
	const query = `SELECT name FROM json_each(?) prefix CROSS JOIN states
		WHERE name >= prefix.value AND name < prefix.value || char(1114111) ORDER BY name`
	var names []string
	var name string
	err := s.catalog.Each(query, sqlite.Args{sqlite.List(prefixes)}, []any{&name}, func() error {
		names = append(names, name)
		return nil
	})
	return names, err
}

// deletePersonalStates removes the states under PersonalPrefix that quote one of the ids.
func deletePersonalStates(c *sqlite.Tx, ids []string) error {
	const statement = "DELETE FROM states WHERE name >= ?1 AND name < ?1 || char(1114111) AND instr(value, ?2) > 0"
	return c.ExecEach(statement, len(ids), func(i int) sqlite.Args {
		quoted, _ := json.Marshal(ids[i]) // a text cannot fail
		return sqlite.Args{PersonalPrefix, strings.Trim(string(quoted), `"`)}
	})
}
