package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestALostStoreDoesNotReplaceItsBackup(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(path string) error{
		"cut to zero bytes": func(path string) error { return os.Truncate(path, 0) },
		"removed":           os.Remove,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := declare(t, "")
			backup := t.TempDir()
			f.walkers(2)
			f.line("token", "create", "--scope", "read", "--name", "phone app")
			f.line("backup", backup)
			path := filepath.Join(f.data, "private", "store.db")
			must(t, lose(path))
			for _, args := range [][]string{
				{"doctor"}, {"status"}, {"backup", backup}, {"backup", t.TempDir()}, {"token", "list"},
				{"campaign", "list"},
			} {
				f.says("store.db", exitFailed, args...)
			}

			t.Log("a new store is not the one that the backup has")
			must(t, os.RemoveAll(path))
			f.says("Wrote 4 reports", exitDone, "weekly", "run")
			f.says("this warehouse has lost", exitFailed, "backup", backup)
			f.says("a new one was started", exitFailed, "status")
			f.line("weekly", "run", "--adopt")
			kept := filepath.Join(t.TempDir(), "kept")
			must(t, os.Rename(backup, kept))
			f.line("backup", backup)
			f.line("status")
			backup = kept

			f.data = filepath.Join(t.TempDir(), "restored")
			f.line("restore", backup)
			f.says("phone app", exitDone, "token", "list")
			f.line("backup", backup)
		})
	}
}

func TestARestoredWarehouseListsItsBackupAsDone(t *testing.T) {
	t.Parallel()
	f := declare(t, "")
	backup := t.TempDir()
	f.walkers(1)
	f.line("backup", backup)
	f.data = filepath.Join(t.TempDir(), "restored")
	f.line("restore", backup)
	runs := decoded[struct {
		Runs []struct{ Job, Outcome string }
	}](t, f.line("status", "--json")).Runs
	if fmt.Sprint(runs) != "[{backup done} {weekly run done}]" {
		t.Error(runs)
	}
}

func TestABackupReportsDamageToAFileThatItHasAlready(t *testing.T) {
	t.Parallel()
	f := declare(t, "")
	backup := t.TempDir()
	f.walkers(2)
	f.line("backup", backup)
	flip(t, fileOf(t, f.data, "daily"))
	f.says("is whole, but "+fileOf(t, f.data, "daily"), exitFailed, "backup", backup)
	f.line("restore", backup, "--data", t.TempDir())
}

func TestAClockThatIsAheadRemovesNoRecentRows(t *testing.T) {
	t.Parallel()
	const aYearAhead = "--now=2028-01-04T12:00:00Z"
	f := declare(t, "retention: {steps: 30d, events: 30d, daily: 2d}")
	// Counted from a week after 20 December, 30 days reach back to 27 November.
	f.line(
		"ingest",
		"--now=2026-12-20T12:00:00Z",
		f.write("steps.csv", "ssoid,start_at,steps", "ann,2026-11-26 10:00,1", "ann,2026-11-27 10:00,2",
			"ann,2026-12-20 10:00,3"),
		f.write("events.csv", "ssoid,ts,name", "ann,2026-11-26 10:00,a", "ann,2026-12-20 10:00,b",
			"ann,2027-12-31 10:00,c"),
		f.write("daily.csv", "ssoid,day,steps", "bob,2026-12-19,1", "bob,2026-12-20,2"),
	)
	f.line("weekly", "run", aYearAhead)
	f.expect("SELECT steps FROM steps ORDER BY ALL", "2 3")
	f.expect("SELECT name FROM events ORDER BY ALL", "b c")
	f.expect("SELECT day FROM daily", "2026-12-20")
	f.says("weekly run --expire", exitFailed, "status", aYearAhead)

	t.Log("today's rows load under either clock, and this week is not taken for a finished one")
	f.line("ingest", f.write("steps-1.csv", "ssoid,start_at,steps", "ann,2026-12-21 10:00,4"), aYearAhead)
	f.load("steps-2.csv", "ssoid,start_at,steps", "ann,2027-01-04 10:00,5")
	f.line("weekly", "run")
	f.expect("SELECT max(weekCode) FROM user_week", "2026-W52")

	f.line("weekly", "run", "--expire", aYearAhead)
	f.expect("SELECT (SELECT count(*) FROM steps), (SELECT count(*) FROM daily), (SELECT name FROM events)", "0,0,c")
	f.expect("SELECT sum(steps) FROM user_day WHERE ssoid = 'ann'", "15")
	f.line("status", aYearAhead)

	t.Log("even then, the days that never had rows stay open")
	f.line("ingest", f.write("steps-3.csv", "ssoid,start_at,steps", "ann,2027-01-05 10:00,6"),
		"--now=2027-01-05T12:00:00Z")
}

func TestEveryReaderNoticesDecayInALargeFile(t *testing.T) {
	t.Parallel()
	f := declare(t, "")
	random := rand.New(rand.NewPCG(1, 0))
	var lines strings.Builder
	for i := range 60_000 {
		fmt.Fprintf(&lines, "\nu%d,2026-12-22 10:00,buy,%016x%016x", i, random.Uint64(), random.Uint64())
	}
	f.load("events.csv", "ssoid,ts,name,receipt"+lines.String())
	path := fileOf(t, f.data, "events")
	if info, err := os.Stat(path); err != nil || info.Size() <= 1<<20 {
		t.Fatal("the file is too small for this test", info, err)
	}
	rule := f.write("rule.json", `{"eventConditions": [{"name": "event", "eventName": "buy", "range": {"left": 1}}]}`)
	f.says("60000", exitDone, "campaign", "audience", rule, "--count")
	flip(t, path)
	for _, args := range [][]string{
		{"sql", "SELECT max(receipt) FROM events"}, {"campaign", "audience", rule, "--count"}, {"status"}, {"doctor"},
	} {
		f.says(path, exitFailed, args...)
	}
}

func TestOnlyInitOrTheSettingsChangeTheTimeZone(t *testing.T) {
	t.Parallel()
	f := declare(t, "")
	zoneIs := func(want string) {
		t.Helper()
		if got := decoded[struct{ Timezone string }](t, f.line("status", "--json")).Timezone; got != want {
			t.Fatalf("the zone is %s, want %s", got, want)
		}
	}
	steps := func(name, user string) string {
		return f.write(name, "ssoid,start_at,steps", user+",2026-12-22T03:00:00Z,1")
	}
	f.line("ingest", steps("steps-1.csv", "ann"), "--timezone", "Asia/Shanghai")
	f.line("ingest", steps("steps-2.csv", "bob"), "--timezone", "America/New_York")
	f.line("ingest", steps("steps-3.csv", "cy"))
	zoneIs("Asia/Shanghai")
	f.expect("SELECT ssoid, hour(start_local) FROM steps ORDER BY ALL", "ann,11 bob,22 cy,11")
	f.says("2026-12-21 22:00", exitDone, "sql", "SELECT min(start_at) FROM steps", "--timezone", "America/New_York")

	for _, args := range [][]string{
		{"weekly", "run"}, {"weekly", "run", "--dry-run"}, {"weekly", "push"}, {"campaign", "run"},
		{"users", "erase", "ann"},
		{"serve", "--listen", "127.0.0.1:0"},
	} {
		f.says("healthctl init", exitUsage, append(args, "--timezone", "America/New_York")...)
	}
	f.line("weekly", "run", "--timezone", "Asia/Shanghai")
	zoneIs("Asia/Shanghai")

	f.line("init", "--timezone", "Europe/Berlin")
	zoneIs("Europe/Berlin")
	f.declare("timezone: Asia/Tokyo")
	f.says("settings file", exitUsage, "weekly", "run", "--timezone", "Europe/Berlin")
	f.line("ingest", steps("steps-4.csv", "dee"), "--timezone", "America/New_York")
	f.declare("")
	zoneIs("Asia/Tokyo")
}

func TestOneBackupsSuccessDoesNotHideAnothersFailure(t *testing.T) {
	t.Parallel()
	f := declare(t, "")
	first := t.TempDir()
	second := filepath.Join(t.TempDir(), "second")
	f.walkers(1)
	f.line("backup", second)
	must(t, os.RemoveAll(second))
	must(t, os.WriteFile(second, nil, 0o600))
	f.exits(exitFailed, "backup", second)
	f.line("backup", first)
	f.says(second, exitFailed, "status")
	t.Log("a folder that nobody has tried for over a week is no longer in use")
	f.line("status", "--now=2027-01-13T12:00:00Z")

	must(t, os.Remove(second))
	f.line("backup", second)
	f.line("status")
}

func TestARunUnderAClockThatIsAheadLetsNoPushLeave(t *testing.T) {
	t.Parallel()
	f := declare(t, "timezone: UTC")
	f.line("ingest", f.write("daily.csv", "ssoid,day,steps", "ann,2026-12-29,5"), "--now=2026-12-30T12:00:00Z")
	f.line("weekly", "run", "--now=2128-01-04T12:00:00Z")
	f.says(`"sent":0`, exitDone, "weekly", "push", "--json")
	f.line("weekly", "run")
	f.says(`"sent":1`, exitDone, "weekly", "push", "--json")
}
