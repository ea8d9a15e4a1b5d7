// Package testserver finds, installs and starts the real servers that tests and
// benchmarks run against. Each listens on loopback and lives in a temporary folder.
//
// It imports only from internal.
package testserver

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gofrs/flock"
)

// Program is an executable, and the conda-forge packages that bring it.
type Program struct {
	Name     string
	Packages []string
	// Unlike names another program that this name may be a link to.
	Unlike string
	// Pinned says that PATH is not looked at, as when the first package names a version: postgresql=18.
	Pinned bool
}

// The programs that are used.
var (
	Mongod = Program{Name: "mongod", Packages: []string{"mongodb"}}
	Kcat   = Program{Name: "kcat"}
	// Chromium is Debian's, as Kcat, Curl and Wrk are.
	Chromium = Program{Name: "chromium"}
	Curl     = Program{Name: "curl"}
	Wrk      = Program{Name: "wrk"}
	// Psycopg is a Python with psycopg, pandas and SQLAlchemy.
	Psycopg = Program{Name: "python", Packages: []string{"psycopg", "pandas", "sqlalchemy"}, Pinned: true}
)

// CacheDir returns where programs are installed, outside the checkout.
func CacheDir() (string, error) {
	if dir := os.Getenv("HEALTHCTL_TOOLS"); dir != "" {
		return dir, nil
	}
	dir, err := os.UserCacheDir()
	return filepath.Join(dir, "healthctl", "servers"), err
}

// lockCache returns the cache folder, and locks it, since the tests of several packages may install at once.
func lockCache() (dir string, unlock func(), err error) {
	dir, err = CacheDir()
	if err != nil {
		return "", nil, err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", nil, err
	}
	lock := flock.New(filepath.Join(dir, "install.lock"))
	return dir, func() { _ = lock.Close() }, lock.Lock()
}

// Find returns the program's path: on PATH, in the cache, or after installing it there with micromamba.
func (p Program) Find(ctx context.Context) (string, error) {
	for _, name := range []string{p.Name, "/usr/sbin/" + p.Name} {
		path, err := exec.LookPath(name)
		target, _ := filepath.EvalSymlinks(path)
		if err == nil && !p.Pinned && filepath.Base(target) != p.Unlike {
			return target, nil
		}
	}
	if len(p.Packages) == 0 {
		return "", fmt.Errorf("%s is not installed; on Debian, run: "+
			"apt-get install mariadb-server curl kcat chromium wrk", p.Name)
	}
	cache, unlock, err := lockCache()
	if err != nil {
		return "", err
	}
	defer unlock()
	prefix := filepath.Join(cache, strings.Replace(p.Packages[0], "=", "-", 1))
	path := filepath.Join(prefix, "bin", p.Name)
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	if _, err := exec.LookPath("micromamba"); err != nil {
		return "", fmt.Errorf(
			"%s is not installed; put it on PATH, or install micromamba so that it can be fetched",
			p.Name,
		)
	}
	args := []string{
		"create", "--yes", "--quiet", "--prefix", prefix, "--override-channels", "--channel", "conda-forge",
	}
	install := exec.CommandContext(ctx, "micromamba", append(args, p.Packages...)...)
	if output, err := install.CombinedOutput(); err != nil {
		err = fmt.Errorf("install %s: %w: %s", p.Name, err, strings.TrimSpace(string(output)))
		return "", errors.Join(err, os.RemoveAll(prefix))
	}
	return path, nil
}

// Beside returns the path of another program that the same packages bring. It skips or fails the test as Need does.
func (p Program) Beside(t testing.TB, name string) string {
	t.Helper()
	p.Name = name
	p.Pinned = true
	return p.Need(t)
}

// JDBCDriver returns the path of PostgreSQL's driver for Java. It skips or fails the test as Need does.
func JDBCDriver(t testing.TB) string {
	t.Helper()
	const path = "/usr/share/java/postgresql.jar"
	if _, err := os.Stat(path); err != nil {
		need(t, fmt.Errorf("%w; on Debian, run: apt-get install libpostgresql-jdbc-java", err))
	}
	return path
}

// Need returns the program's path. Without it the test is skipped, or fails under CI.
func (p Program) Need(t testing.TB) string {
	t.Helper()
	path, err := p.Find(context.WithoutCancel(t.Context()))
	need(t, err)
	return path
}

// need skips a test for which something could not be installed. Under CI it fails it.
func need(t testing.TB, err error) {
	t.Helper()
	if err != nil && os.Getenv("CI") == "true" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip(err)
	}
}
