package main

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"healthctl/internal/testserver"
)

// flip changes one bit in the middle of a file, and leaves its size and its time as they were.
func flip(t *testing.T, path string) {
	t.Helper()
	info, err := os.Stat(path)
	must(t, err)
	content, err := os.ReadFile(path)
	must(t, err)
	content[len(content)/2] ^= 4
	must(t, os.WriteFile(path, content, 0o600))
	must(t, os.Chtimes(path, info.ModTime(), info.ModTime()))
}

func fileOf(t *testing.T, dir, table string) (found string) {
	t.Helper()
	must(
		t,
		filepath.WalkDir(filepath.Join(dir, "tables", table), func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				found = path
			}
			return err
		}),
	)
	return found
}

func TestBackupsBesideJobsAndKills(t *testing.T) {
	t.Parallel()
	dirs := uploads(t, 300, 200, 20)
	s := newSite(t)
	backup := filepath.Join(t.TempDir(), "backup")
	want := freshResults(t, dirs)
	r := rand.New(rand.NewPCG(1, 0))
	s.run("ingest", dirs[0])
	var restored []site
	for _, args := range [][]string{{"weekly", "run"}, {"ingest", dirs[1]}, {"weekly", "run"}} {
		job := s.command(args...)
		must(t, job.Start())
		s.killUntilDone(r, "backup", backup)
		must(t, job.Wait())
		restored = append(restored, newSite(t))
		restored[len(restored)-1].killUntilDone(r, "restore", backup)
	}
	for i, again := range restored {
		again.run("doctor")
		again.run(append([]string{"ingest"}, dirs...)...)
		again.run("weekly", "run")
		if again.results() != want {
			t.Errorf("backup %d leads to other results than a fresh build", i)
		}
	}
}

func TestARestoredSystemSendsNothingAgain(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"embedded", "mongodb"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			hook := testserver.NewWebhook(t)
			backup := t.TempDir()
			f := declare(t, "timezone: UTC\npublic_url: https://health.example.com\n"+hook.Settings("", "app"))
			if kind == "mongodb" {
				f.store = testserver.NewMongo(t).NewDatabase()
			}
			f.walkers(5)
			offer := func(id string) {
				f.line(
					"campaign",
					"apply",
					f.write(
						"rule.json",
						`{"batchId": "`+id+`", "type": "usual", "everyone": true,
						"pushRules": [{"pushType": "app", "content": "a"}]}`,
					),
				)
			}
			offer("before")
			offer("after")
			f.line("campaign", "run", "before", "--yes")
			token := f.token("read")
			f.line("backup", backup)
			f.line("campaign", "run", "after", "--yes")
			f.line("weekly", "push")

			const later = "--now=2027-01-04T13:00:00Z"
			f.says("nothing is overwritten", exitFailed, "restore", backup)
			must(t, os.RemoveAll(f.data))
			f.line("restore", backup, later)
			f.says("held back", exitDone, "doctor", later)
			for _, args := range [][]string{
				{"campaign", "run", "before", "--yes"}, {"campaign", "run", "after", "--yes"}, {"weekly", "push"},
				{"campaign", "run"},
			} {
				_ = f.command(append(args, later)...).Run()
			}
			f.serve(later).get(200, "/v1/reports/u0/latest", token)
			if len(hook.Accepted()) != 15 {
				t.Fatalf("%d messages were sent, want 15", len(hook.Accepted()))
			}
			f.line(
				"campaign",
				"apply",
				"--now=2027-01-04T14:00:00Z",
				f.write(
					"rule.json",
					`{"batchId": "new", "type": "usual", "everyone": true, "pushRules": [{"pushType": "app", `+
						`"content": "a"}]}`,
				),
			)
			f.says("5 messages sent", exitDone, "campaign", "run", "new", "--yes", "--now=2027-01-04T14:01:00Z")
		})
	}
}

func TestABackupOverwritesNothingElse(t *testing.T) {
	t.Parallel()
	f := declare(t, "")
	other := declare(t, "")
	backup := t.TempDir()
	f.walkers(2)
	other.walkers(1)
	f.says("no finished backup", exitFailed, "restore", backup, "--data", t.TempDir())
	f.says("would be lost with it", exitFailed, "backup", filepath.Join(f.data, "copy"))
	f.says("choose an empty folder", exitFailed, "backup", filepath.Dir(f.settings))
	f.line("backup", backup)
	f.says("copying 0 B", exitDone, "backup", backup)
	other.says("another warehouse", exitFailed, "backup", backup)
	flip(t, fileOf(t, backup, "daily"))
	target := t.TempDir()
	f.says(fileOf(t, backup, "daily"), exitFailed, "restore", backup, "--data", target)
	f.says("no warehouse", exitFailed, "status", "--data", target)
	f.line("backup", backup)
	f.line("restore", backup, "--data", target)
}

func TestADamagedFileIsNamed(t *testing.T) {
	t.Parallel()
	f := declare(t, "")
	f.walkers(50)
	backup := t.TempDir()
	f.line("backup", backup)
	for _, damage := range []func(string){
		func(path string) { flip(t, path) },
		func(path string) { must(t, os.Truncate(path, 100)) },
		func(path string) { must(t, os.Remove(path)) },
	} {
		path := fileOf(t, f.data, "daily")
		damage(path)
		for _, args := range [][]string{
			{"sql", "SELECT count(*) FROM daily"}, {"sql", "FROM daily WHERE steps > 5 AND day = '2026-12-22'"},
			{"sql", "FROM user_day JOIN daily USING (ssoid)"},
			{"sql", "FROM user_day ANTI JOIN daily USING (ssoid)"}, {"weekly", "run", "--force"}, {"doctor"},
			{"backup", t.TempDir()},
		} {
			f.says(path, exitFailed, args...)
		}
		whole, err := os.ReadFile(strings.Replace(path, f.data, backup, 1))
		must(t, err)
		must(t, os.WriteFile(path, whole, 0o600))
		f.expect("SELECT sum(steps) FROM daily", fmt.Sprint(2*(50*1000+49*50/2)))
	}
	for _, cut := range []struct {
		name string
		size int64
	}{{"private/store.db", 5000}, {"catalog.db", 5000}, {"catalog.db", 0}} {
		must(t, os.Truncate(filepath.Join(f.data, cut.name), cut.size))
		f.says(cut.name, exitFailed, "doctor")
		f.says(cut.name, exitFailed, "weekly", "run")
	}
}
