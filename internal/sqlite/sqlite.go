// Package sqlite opens the SQLite databases that hold the catalog and the
// embedded store, with the settings and the format check that both need.
//
// It imports nothing from this module.
package sqlite

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
)

// Journal is how a database makes its transactions atomic.
type Journal string

const (
	// Rollback lets people who cannot write the folder read the database.
	Rollback Journal = "DELETE"
	// WriteAhead lets readers go on while a long write is under way.
	WriteAhead Journal = "WAL"
)

// LeastBytes is the size of the smallest database. SQLite takes a shorter file for an empty one.
const LeastBytes = 512

// DB is an open database.
type DB struct {
	*sql.DB
	path     string
	readOnly bool
}

// Options say how a database is opened.
type Options struct {
	Journal Journal
	// Migration i takes a database from format i to format i+1. An empty one only raises the number.
	Migrations []string
	// ReadOnly makes every write fail.
	ReadOnly bool
}

// ErrReadOnly is the failure of a write in a command that must only read.
var ErrReadOnly = errors.New("this command only reads, and tried to write")

// Open opens or creates a database and, unless it is read-only, brings it to the latest format.
func Open(ctx context.Context, path string, o Options) (*DB, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	settings := url.Values{
		"_journal_mode": {string(o.Journal)},
		"_busy_timeout": {"60000"},
		// In rollback mode a commit is the journal's removal, which only EXTRA syncs.
		"_synchronous": {"EXTRA"},
		// An erased id must not linger in a free page.
		"_secure_delete": {"on"},
	}
	address := url.URL{Scheme: "file", Path: path, RawQuery: settings.Encode()}
	pool, err := sql.Open("sqlite3", address.String())
	if err != nil {
		return nil, err
	}
	// Opening a connection costs more than most queries, so a busy server keeps its few.
	const connections = 12
	pool.SetMaxOpenConns(connections)
	pool.SetMaxIdleConns(connections)
	db := &DB{pool, path, o.ReadOnly}
	if err := db.migrate(ctx, o.Migrations); err != nil {
		err = db.named(err)
		if !strings.Contains(err.Error(), path) {
			err = fmt.Errorf("%s: %w", path, err)
		}
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

func (db *DB) migrate(ctx context.Context, migrations []string) error {
	var format int
	if err := db.QueryRowContext(ctx, "PRAGMA user_version").Scan(&format); err != nil || format == len(migrations) {
		return err
	}
	if db.readOnly {
		return checkReadable(format, migrations)
	}
	return db.Write(ctx, func(tx *Tx) error {
		if err := tx.Get("PRAGMA user_version", nil, &format); err != nil {
			return err
		}
		if format > len(migrations) {
			return checkReadable(format, migrations)
		}
		for _, migration := range migrations[format:] {
			if err := tx.Exec(migration); err != nil {
				return err
			}
		}
		return tx.Exec(fmt.Sprintf("PRAGMA user_version = %d", len(migrations)))
	})
}

// checkReadable reports why a database of some format cannot be read as it is.
func checkReadable(format int, migrations []string) error {
	if format > len(migrations) {
		return fmt.Errorf("it has format %d, and this healthctl reads up to format %d; upgrade healthctl",
			format, len(migrations))
	}
	if strings.Join(migrations[format:], "") != "" {
		return fmt.Errorf("it has format %d; run `healthctl init` to bring it to format %d", format, len(migrations))
	}
	return nil
}

// Read runs work on one unchanging state of the database.
func (db *DB) Read(ctx context.Context, work func(*Tx) error) error {
	return db.named(db.transact(ctx, "BEGIN", work))
}

// Write runs work as the database's only writer, and keeps all its changes or none.
func (db *DB) Write(ctx context.Context, work func(*Tx) error) error {
	if db.readOnly {
		return fmt.Errorf("%w to %s", ErrReadOnly, db.path)
	}
	return db.named(db.transact(ctx, "BEGIN IMMEDIATE", work))
}

func (db *DB) transact(ctx context.Context, begin string, work func(*Tx) error) error {
	conn, err := db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	// Once begun, a transaction is short and runs to its end, so that the
	// caller always learns whether it committed.
	tx := &Tx{ctx: context.WithoutCancel(ctx), conn: conn}
	if err := tx.Exec(begin); err != nil {
		return err
	}
	err = work(tx)
	if err == nil {
		err = tx.Exec("COMMIT")
	}
	if err != nil {
		_ = tx.Exec("ROLLBACK") // after some failures SQLite has rolled back already
	}
	return err
}

// Tx is a transaction.
type Tx struct {
	ctx  context.Context
	conn *sql.Conn
}

// Args are the values of a statement's parameters.
type Args = []any

// Exec runs a statement.
func (tx *Tx) Exec(statement string, args ...any) error {
	_, err := tx.conn.ExecContext(tx.ctx, statement, args...)
	return err
}

// ExecEach runs a statement n times, with the arguments that args gives for each.
func (tx *Tx) ExecEach(statement string, n int, args func(i int) Args) error {
	_, err := tx.TryEach(statement, n, args)
	return err
}

// TryEach is ExecEach, and returns each i for which no row changed.
func (tx *Tx) TryEach(statement string, n int, args func(i int) Args) (idle []int, err error) {
	prepared, err := tx.conn.PrepareContext(tx.ctx, statement)
	if err != nil {
		return nil, err
	}
	defer prepared.Close()
	for i := range n {
		result, err := prepared.ExecContext(tx.ctx, args(i)...)
		if err != nil {
			return nil, err
		}
		if changed, _ := result.RowsAffected(); changed == 0 {
			idle = append(idle, i)
		}
	}
	return idle, nil
}

// List returns texts as one parameter, for json_each.
func List(texts []string) string {
	list, _ := json.Marshal(append([]string{}, texts...))
	return string(list)
}

// Get scans a query's first row into dest, which stays as it is when there is no row.
func (tx *Tx) Get(query string, args Args, dest ...any) error {
	if err := tx.conn.QueryRowContext(tx.ctx, query, args...).Scan(dest...); !errors.Is(err, sql.ErrNoRows) {
		return err
	}
	return nil
}

// Each scans every row of a query into dest, and then calls visit.
func (tx *Tx) Each(query string, args Args, dest []any, visit func() error) error {
	rows, err := tx.conn.QueryContext(tx.ctx, query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(dest...); err != nil {
			return err
		}
		if err := visit(); err != nil {
			return err
		}
	}
	return rows.Err()
}
