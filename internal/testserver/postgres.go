package testserver

import (
	"context"
	"database/sql"
	"fmt"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib" // the driver for tests' own statements
)

// PostgresServer is PostgreSQL's program.
var PostgresServer = Program{Name: "postgres", Packages: []string{"postgresql"}}

// Postgres18Server is that of the first version in which a generated column can make a publication block writes.
var Postgres18Server = Program{Name: "postgres", Packages: []string{"postgresql=18"}, Pinned: true}

// Postgres is a server of PostgreSQL.
type Postgres struct {
	*Process
	// program is the path of postgres.
	program   string
	databases atomic.Int64
}

// NewPostgres starts a server that ends with the test. Later settings win over the usual ones.
func NewPostgres(t testing.TB, settings ...string) *Postgres {
	t.Helper()
	return NewPostgresOf(t, PostgresServer, settings...)
}

// NewPostgresOf is NewPostgres with a chosen program.
func NewPostgresOf(t testing.TB, program Program, settings ...string) *Postgres {
	t.Helper()
	initdb := []string{"initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"}
	return startPostgres(t, program.Need(t), initdb, settings)
}

// NewStandby starts a server that replays this one's log, and ends with the test.
func (p *Postgres) NewStandby(t testing.TB) *Postgres {
	t.Helper()
	backup := []string{
		"pg_basebackup", "-d", p.URL("postgres"), "--write-recovery-conf", "--checkpoint=fast", "--no-sync",
	}
	return startPostgres(t, p.program, backup, nil)
}

// startPostgres first runs the command that fills the data folder.
func startPostgres(t testing.TB, path string, fill, settings []string) *Postgres {
	t.Helper()
	p, err := newProcess()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = p.Close() })
	data := filepath.Join(p.Dir, "data")
	command := unprivileged(filepath.Join(filepath.Dir(path), fill[0]), append(fill[1:], "-D", data)...)
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", fill[0], err, output)
	}
	server := &Postgres{Process: p, program: path}
	p.command = func() *exec.Cmd {
		return unprivileged(
			path,
			append([]string{"-D", data, "-h", "127.0.0.1", "-p", fmt.Sprint(p.Port), "-k", "", "-F",
				"--wal_level=logical", "--max_replication_slots=50"}, settings...)...)
	}
	p.ready = func(ctx context.Context) error { return server.exec(ctx, "SELECT 1") }
	if err := p.Start(t.Context()); err != nil {
		t.Fatal(err)
	}
	return server
}

// URL returns that of a database, for the superuser.
func (p *Postgres) URL(database string) string {
	return fmt.Sprintf("postgres://postgres@127.0.0.1:%d/%s", p.Port, database)
}

func (p *Postgres) exec(ctx context.Context, statement string) error {
	db, err := sql.Open("pgx", p.URL("postgres"))
	if err != nil {
		return err
	}
	defer db.Close()
	_, err = db.ExecContext(ctx, statement)
	return err
}

// NewDatabase makes an empty database, and returns its URL.
func (p *Postgres) NewDatabase(ctx context.Context) (string, error) {
	name := fmt.Sprint("ads", p.databases.Add(1))
	return p.URL(name), p.exec(ctx, "CREATE DATABASE "+name)
}

// OpenPostgres returns connections that end with the test.
func OpenPostgres(t testing.TB, url string) *sql.DB {
	t.Helper()
	db, err := sql.Open("pgx", url)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	return db
}
