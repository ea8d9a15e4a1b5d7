package warehouse

import (
	"context"
	"encoding/json"
	"strings"

	"healthctl/internal/sqlite"
)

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

// Lease returns a name by which other processes can ask whether the scratch folder is still held.
func (s *Scratch) Lease() string { return s.lease.name }

// LeaseHeld reports whether the process that took a lease still holds it. It writes nothing.
func (w *Warehouse) LeaseHeld(name string) (bool, error) { return w.alive(name) }
