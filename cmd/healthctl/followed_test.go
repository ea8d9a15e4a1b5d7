package main

import (
	"bytes"
	"database/sql"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"healthctl/internal/testserver"
)

const (
	adsSchema = `
CREATE TABLE stats (day DATE, channel INT, media INT, users INT, spend DECIMAL(12,2), PRIMARY KEY (day, channel));
CREATE TABLE channels (channel INT PRIMARY KEY, vendor INT);
INSERT INTO channels VALUES (1, 10), (2, 10), (3, 20);
INSERT INTO stats VALUES ('2026-06-01', 1, 1, 5, 1.10), ('2026-06-01', 2, 2, 7, 2.20), ('2026-12-01', 1, 1, 1, 0.10),
	('2026-12-01', 3, 2, 2, 0.20), ('2026-12-02', 4, 1, 3, 0.30);`

	adsSettings = `
tables:
  stats: {source: ads, key: [day, channel], date: day}
  channels: {source: ads, key: [channel]}
rollups:
  ads:
    from: stats
    join: {channels: [channel]}
    metrics: {users: sum(users), spend: sum(spend), medias: count(DISTINCT media)}
    levels:
      vendor: {by: [vendor]}
      media: {by: [media]}
      total: {by: []}
`
	withSink = "    sink: ads\n"
)

// followed is a site whose settings name a database.
type followed struct {
	site
	db            *sql.DB
	url, settings string
	sunk          bool
}

func declare(t *testing.T, settings string) *followed {
	t.Helper()
	f := &followed{site: newSite(t)}
	f.settings = filepath.Join(filepath.Dir(f.data), "settings.yaml")
	f.declare(settings)
	return f
}

func (f *followed) declare(settings string) {
	f.sunk = strings.Contains(settings, withSink)
	must(f.t, os.WriteFile(f.settings, []byte(settings), 0o600))
}

func sourceAt(url string) string { return fmt.Sprintf("sources:\n  ads:\n    url: %s\n", url) }

// followMySQL makes a database with the usual tables, which are not yet copied.
func followMySQL(t *testing.T, server *testserver.MySQL) *followed {
	t.Helper()
	url, err := server.NewDatabase(t.Context())
	must(t, err)
	f := declare(t, sourceAt(url)+adsSettings+withSink)
	f.db, err = testserver.OpenMySQL(url)
	f.connected(url, err)
	return f
}

func (f *followed) connected(url string, err error) {
	f.t.Helper()
	must(f.t, err)
	f.url = url
	f.t.Cleanup(func() { _ = f.db.Close() })
	f.exec(adsSchema)
}

func (f *followed) exec(statements string, args ...any) {
	f.t.Helper()
	_, err := f.db.ExecContext(f.t.Context(), fmt.Sprintf(statements, args...))
	must(f.t, err)
}

func (f *followed) command(args ...string) *exec.Cmd {
	return f.site.command(append([]string{"--config", f.settings}, args...)...)
}

// exits runs a command, and returns its two outputs.
func (f *followed) exits(code int, args ...string) (out, said string) {
	f.t.Helper()
	command := f.command(args...)
	var outs, errs bytes.Buffer
	command.Stdout, command.Stderr = &outs, &errs
	must(f.t, command.Start())
	defer time.AfterFunc(2*time.Minute, func() { _ = command.Process.Kill() }).Stop()
	if got := exitStatus(command.Wait()); got != code {
		f.t.Fatalf("%v exited with %d, want %d\n%s%s", args, got, code, &outs, &errs)
	}
	return outs.String(), errs.String()
}

// says expects a command to exit with a code, and to print some words.
func (f *followed) says(words string, code int, args ...string) {
	f.t.Helper()
	if out, said := f.exits(code, args...); !strings.Contains(out+said, words) {
		f.t.Fatalf("%v does not say %q:\n%s%s", args, words, out, said)
	}
}

// recomputes expects a command to roll up exactly these dates.
func (f *followed) recomputes(dates string, args ...string) {
	f.t.Helper()
	out, said := f.exits(exitDone, append(args, "--json")...)
	var result struct{ Dates []string }
	must(f.t, json.Unmarshal([]byte(out), &result))
	if got := strings.Join(result.Dates, " "); got != dates {
		f.t.Fatalf("%v recomputed %q, want %q\n%s", args, got, dates, said)
	}
}

func (f *followed) sync() {
	f.t.Helper()
	f.exits(exitDone, "sync", "--once")
}

// start runs sync until the function that it returns kills it.
func (f *followed) start() (kill func()) {
	f.t.Helper()
	command := f.command("sync")
	var said bytes.Buffer
	command.Stderr = &said
	must(f.t, command.Start())
	return func() {
		_ = command.Process.Kill()
		if code := exitStatus(command.Wait()); code != -1 {
			f.t.Errorf("sync ended by itself with %d:\n%s", code, &said)
		}
	}
}

// mirrored returns the rows of a query on the warehouse, with commas between values and spaces between rows.
func (f *followed) mirrored(query string) string {
	f.t.Helper()
	out, _ := f.exits(exitDone, "sql", "--format", "csv", query)
	_, rows, _ := strings.Cut(out, "\n")
	return strings.Join(strings.Fields(rows), " ")
}

func (f *followed) expect(query, want string) {
	f.t.Helper()
	if got := f.mirrored(query); got != want {
		f.t.Fatalf("%s\n got %s\nwant %s", query, got, want)
	}
}

// remote is mirrored for the database, whose query must give one column.
func (f *followed) remote(query string) string {
	f.t.Helper()
	rows, err := f.db.QueryContext(f.t.Context(), query)
	must(f.t, err)
	defer rows.Close()
	var lines []string
	for rows.Next() {
		var line string
		must(f.t, rows.Scan(&line))
		lines = append(lines, line)
	}
	must(f.t, rows.Err())
	return strings.Join(lines, " ")
}

// disagreement compares every level, in the warehouse and any sink, with the database's own GROUP BY.
func (f *followed) disagreement() string {
	f.t.Helper()
	for level, by := range map[string]string{"vendor": "day, vendor", "media": "day, media", "total": "day"} {
		lines := func(from string) string {
			return fmt.Sprintf("SELECT concat_ws('/', %s, users, spend, medias) FROM %s ORDER BY %s", by, from,
				strings.Replace(by, "vendor", "coalesce(vendor, 0)", 1))
		}
		want := f.remote(lines(fmt.Sprintf(`(SELECT %s, sum(users) users, sum(spend) spend, count(DISTINCT media) medias
			FROM stats LEFT JOIN channels USING (channel) GROUP BY %[1]s) g`, by)))
		if got := f.mirrored(lines("ads_" + level)); got != want {
			return fmt.Sprintf("ads_%s in the warehouse:\n got %s\nwant %s", level, got, want)
		}
		if f.sunk {
			if got := f.remote(lines("ads_" + level)); got != want {
				return fmt.Sprintf("ads_%s in the sink:\n got %s\nwant %s", level, got, want)
			}
		}
	}
	return ""
}

func (f *followed) agrees() {
	f.t.Helper()
	if d := f.disagreement(); d != "" {
		f.t.Fatal(d)
	}
}

// eventually waits until there is no complaint.
func (f *followed) eventually(complaint func() string) {
	f.t.Helper()
	for began := time.Now(); ; time.Sleep(100 * time.Millisecond) {
		if c := complaint(); c == "" {
			return
		} else if time.Since(began) > 90*time.Second {
			f.t.Fatal(c)
		}
	}
}

// basicCases are those that every kind of database must pass.
func basicCases(t *testing.T, f *followed) {
	f.recomputes("2026-06-01 2026-12-01 2026-12-02", "sync", "--once")
	f.agrees()
	for _, c := range []struct{ name, change, dates string }{
		{"nothing", "SELECT 1", ""},
		{"an old row", "UPDATE stats SET users = 50 WHERE day = '2026-06-01' AND channel = 1", "2026-06-01"},
		{"a move", "UPDATE stats SET day = '2026-12-03' WHERE day = '2026-06-01' AND channel = 2",
			"2026-06-01 2026-12-03"},
		{"a new key", "UPDATE stats SET channel = 2 WHERE day = '2026-12-01' AND channel = 1", "2026-12-01"},
		{"the last row", "DELETE FROM stats WHERE day = '2026-12-02'", "2026-12-02"},
		{"a lookup", "UPDATE channels SET vendor = 20 WHERE channel = 2", "2026-12-01 2026-12-03"},
		{"a rollback", "BEGIN; DELETE FROM stats; ROLLBACK", ""},
	} {
		t.Log(c.name)
		f.exec("%s", c.change)
		f.recomputes(c.dates, "sync", "--once")
		f.agrees()
	}
	f.exec("ALTER TABLE stats ADD COLUMN note VARCHAR(20); UPDATE stats SET note = 'né''e' WHERE channel = 3")
	f.sync()
	f.expect("SELECT day, channel, note FROM stats ORDER BY ALL",
		"2026-06-01,1, 2026-12-01,2, 2026-12-01,3,né'e 2026-12-03,2,")
	f.exits(exitDone, "rollup", "verify")

	t.Log("an emptied date keeps its summaries")
	f.exec(
		"TRUNCATE TABLE stats; INSERT INTO stats VALUES ('2026-12-01', 1, 1, 9, 9.99, NULL), ('2026-12-03', 1, " +
			"1, 8, 1, NULL)",
	)
	f.says("copying stats again", exitDone, "sync", "--once")
	f.expect("SELECT day, users FROM ads_total ORDER BY day", "2026-06-01,50 2026-12-01,9 2026-12-03,8")
	f.says("emptied 2026-06-01", exitFailed, "rollup", "status")
	f.says("Archived 2026-06-01.", exitDone, "rollup", "--from", "2026-01-01", "--to", "2026-12-31", "--archive")
	f.says("emptied 2026-06-01", exitDone, "rollup", "status")
	f.recomputes("2026-06-01", "rollup", "--date", "2026-06-01", "--allow-empty")
	f.agrees()

	t.Log("a dropped column stops the rollup")
	f.exec("ALTER TABLE stats DROP COLUMN spend; UPDATE stats SET users = 1")
	f.says("spend", exitFailed, "sync", "--once")
	f.expect("SELECT sum(users), (SELECT sum(users) FROM stats) FROM ads_total", "17,2")
}
