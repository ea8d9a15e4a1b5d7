package main

import (
	"crypto/sha256"
	"database/sql"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"healthctl/internal/testserver"
)

// everyCheck lists the commands that must write nothing.
var everyCheck = [][]string{
	{"status"}, {"doctor"}, {"rollup", "status"}, {"rollup", "verify"}, {"sql", "SELECT count(*) FROM daily"},
	{"rollup", "--dry-run"}, {"rollup", "--dry-run", "--adopt"}, {"rollup", "--dry-run", "--date", "2026-12-01"},
	{"weekly", "run", "--dry-run"}, {"weekly", "run", "--dry-run", "--force", "--adopt", "--expire"},
	{"weekly", "push", "--dry-run", "--timezone", "UTC"}, {"weekly", "push", "--dry-run", "--adopt", "--accept"},
}

// filesIn returns the name and the content's hash of each file under a folder.
func filesIn(t *testing.T, dir string) string {
	var list strings.Builder
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		fmt.Fprintf(&list, "%s %x\n", path, sha256.Sum256(content))
		return err
	}))
	return list.String()
}

// checksChangeNothing runs every check, whether it passes or not, and compares some state before and after each.
func (f *followed) checksChangeNothing(state func() string) {
	f.t.Helper()
	before := filesIn(f.t, f.data) + state()
	for _, args := range everyCheck {
		said, err := f.command(args...).CombinedOutput()
		if code := exitStatus(err); code != exitDone && code != exitFailed ||
			strings.Contains(string(said), "tried to write") {
			f.t.Errorf("%v exited with %d: %s", args, code, said)
		}
		if after := filesIn(f.t, f.data) + state(); after != before {
			f.t.Fatalf("%v changed\n%s\nto\n%s", args, before, after)
		}
	}
}

var redisWrites = regexp.MustCompile(`rdb_changes_since_last_save:\d+`)

func TestChecksAndDryRunsWriteNothing(t *testing.T) {
	t.Parallel()
	mysql := testserver.NewMySQL(t, testserver.MySQLServer)
	postgres := testserver.NewPostgres(t)
	mongo := testserver.NewMongo(t)
	redis := testserver.NewRedis(t)
	hook := testserver.NewWebhook(t)
	for _, kind := range []string{"embedded", "mongodb"} {
		t.Run(kind, func(t *testing.T) {
			f := followMySQL(t, mysql)
			url, err := postgres.NewDatabase(t.Context())
			must(t, err)
			crm := &followed{site: f.site}
			crm.db, err = sql.Open("pgx", url)
			crm.connected(url, err)
			crm.exec("CREATE TABLE members (id INT PRIMARY KEY)")
			f.declare(sourceAt(f.url) + "  crm: {url: '" + url + "'}\n" +
				strings.Replace(adsSettings, "tables:\n", "tables:\n  members: {source: crm, key: [id]}\n",
					1) + withSink +
				"public_url: https://health.example.com\nretention: {daily: 14d}\nweekly: {rules: rules.properties}\n" +
				"cache: " + redis.URL + "\n" + hook.Settings("", "app"))
			f.write("rules.properties", `overview.rule.step=[{"type": 3, "code": "any"}]`)
			if kind == "mongodb" {
				f.store = mongo.NewDatabase()
			}
			state := func() string {
				all := binlogSizes(t, mysql) +
					crm.remote("SELECT pubname FROM pg_publication") +
					crm.remote("SELECT concat(slot_name, confirmed_flush_lsn) FROM pg_replication_slots ORDER BY 1") +
					redisWrites.FindString(redis.Client.Info(t.Context(), "persistence").Val()) +
					fmt.Sprint(hook.Accepted())
				if kind == "mongodb" {
					all += dumpMongo(t, f.store)
				}
				return all
			}

			t.Log("before any job has run")
			f.load("daily.csv", "ssoid,day,steps", "u0,2026-12-22,1")
			f.checksChangeNothing(state)

			t.Log("with work left for every job")
			f.walkers(3)
			f.sync()
			f.exec("UPDATE stats SET users = 0; DELETE FROM ads_total")
			f.load("daily.csv", "ssoid,day,steps", "u0,2026-12-29,1")
			f.checksChangeNothing(state)
		})
	}
}

// binlogSizes changes with every write to a server.
func binlogSizes(t *testing.T, server *testserver.MySQL) (sizes string) {
	logs, err := filepath.Glob(filepath.Join(server.Dir, "data", "binlog.0*"))
	must(t, err)
	if len(logs) == 0 {
		t.Fatal("the server has no binlog")
	}
	for _, path := range logs {
		info, err := os.Stat(path)
		must(t, err)
		sizes += fmt.Sprintln(path, info.Size())
	}
	return sizes
}
