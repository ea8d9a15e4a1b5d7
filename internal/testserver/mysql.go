package testserver

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"

	"healthctl/internal/mysqldb"
)

// The programs of MySQL and of MariaDB. conda-forge has no MariaDB, which comes as Debian's mariadb-server.
var (
	MySQLServer   = Program{Name: "mysqld", Packages: []string{"mysql-server"}, Unlike: "mariadbd"}
	MariaDBServer = Program{Name: "mariadbd"}
	// MySQL57Server is too old to be followed, but can be read.
	MySQL57Server = Program{Name: "mysqld", Packages: []string{"mysql=5.7"}, Pinned: true}
)

// MySQL is a server of MySQL or MariaDB, set up to be followed.
type MySQL struct {
	*Process
	databases atomic.Int64
}

// StartMySQL starts one of the two servers. Later settings win over the usual ones.
func StartMySQL(ctx context.Context, program Program, settings ...string) (*MySQL, error) {
	path, err := program.Find(ctx)
	if err != nil {
		return nil, err
	}
	p, err := newProcess()
	if err != nil {
		return nil, err
	}
	m := &MySQL{Process: p}
	common := []string{
		"--no-defaults",
		"--datadir=" + filepath.Join(p.Dir, "data"),
		"--tmpdir=" + p.Dir,
		"--innodb-flush-log-at-trx-commit=2",
	}
	if os.Geteuid() == 0 {
		common = append(common, "--user=root")
	}
	install := exec.CommandContext(ctx, path, append(common, "--initialize-insecure")...)
	// A server ignores a setting that it does not know if that is marked as loose.
	own := []string{"--loose-mysqlx=OFF", "--performance-schema=OFF", "--loose-skip-replica-start"}
	if program.Name == MariaDBServer.Name {
		args := append(common, "--auth-root-authentication-method=normal", "--skip-test-db")
		install = exec.CommandContext(ctx, "mariadb-install-db", args...)
		own = nil
	}
	if output, err := install.CombinedOutput(); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w\n%s", install.Path, err, output), p.Close())
	}
	p.command = func() *exec.Cmd {
		usual := []string{
			"--bind-address=127.0.0.1", fmt.Sprint("--port=", p.Port), "--socket=" + filepath.Join(p.Dir, "socket"),
			fmt.Sprint("--server-id=", p.Port), "--log-bin=binlog", "--sync-binlog=0", "--binlog-format=ROW",
			"--loose-binlog-row-metadata=FULL", "--character-set-server=utf8mb4", "--local-infile=ON",
		}
		return exec.CommandContext(context.Background(), path, slices.Concat(common, usual, own, settings)...)
	}
	p.ready = func(ctx context.Context) error {
		db, err := OpenMySQL(m.URL("mysql"))
		if err != nil {
			return err
		}
		return cmp.Or(db.PingContext(ctx), db.Close())
	}
	if err := p.Start(ctx); err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return m, nil
}

// NewMySQL starts a server that ends with the test.
func NewMySQL(t testing.TB, program Program, settings ...string) *MySQL {
	t.Helper()
	program.Need(t)
	m, err := StartMySQL(t.Context(), program, settings...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = m.Close() })
	return m
}

// URL returns that of a database, for root.
func (m *MySQL) URL(database string) string {
	return fmt.Sprintf("mysql://root@127.0.0.1:%d/%s", m.Port, database)
}

// OpenMySQL returns connections that take several statements at once.
func OpenMySQL(address string) (*sql.DB, error) {
	c, err := mysqldb.Parse(address)
	if err != nil {
		return nil, err
	}
	c.MultiStatements, c.AllowAllFiles = true, true
	return mysqldb.Open(c)
}

// NewDatabase makes an empty database, and returns its URL.
func (m *MySQL) NewDatabase(ctx context.Context) (string, error) {
	db, err := OpenMySQL(m.URL("mysql"))
	if err != nil {
		return "", err
	}
	name := fmt.Sprint("ads", m.databases.Add(1))
	_, err = db.ExecContext(ctx, "CREATE DATABASE "+name)
	return m.URL(name), errors.Join(err, db.Close())
}
