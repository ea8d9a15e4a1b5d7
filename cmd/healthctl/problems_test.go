package main

import (
	"fmt"
	"html"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"healthctl/internal/testserver"
)

// listed is a problem as the commands print it.
type listed struct{ Area, Name, Cause, Remedy string }

func (p listed) subject() string { return strings.TrimSpace(p.Area + " " + p.Name) }

// problems runs a check, and returns its list.
func (f *followed) problems(code int, args ...string) []listed {
	f.t.Helper()
	out, said := f.exits(code, append(args, "--json")...)
	if strings.Contains(out+said, "hunter2") {
		f.t.Error("a password is shown:", out, said)
	}
	return decoded[struct{ Problems []listed }](f.t, out).Problems
}

func subjects(problems []listed) (all []string) {
	for _, p := range problems {
		all = append(all, p.subject())
	}
	return slices.Compact(all)
}

// breakage is one thing that a job depends on.
type breakage struct {
	name string
	// job is the command that needs it, and exit how that ends while it is broken.
	job  []string
	exit int
	// do breaks it, and returns how to mend it.
	do func() (mend func())
	// subject is that of a problem that must be listed, with these words in its remedy.
	subject, remedy string
}

// check expects status and doctor to list the problem while the thing is broken, and nothing afterwards.
// It calls also, if that is not nil, with the list.
func (b breakage) check(f *followed, also func([]listed)) {
	f.t.Helper()
	f.t.Log(b.name)
	mend := b.do()
	f.exits(b.exit, b.job...)
	problems := f.problems(exitFailed, "status")
	named := func(p listed) bool { return p.subject() == b.subject && strings.Contains(p.Remedy, b.remedy) }
	if !slices.ContainsFunc(problems, named) {
		f.t.Fatalf("no problem of %s has the remedy %q: %+v", b.subject, b.remedy, problems)
	}
	if got := subjects(f.problems(exitFailed, "doctor")); !slices.Equal(got, subjects(problems)) {
		f.t.Errorf("doctor lists %q, and status %q", got, subjects(problems))
	}
	if also != nil {
		also(problems)
	}
	mend()
	f.line(b.job...)
	// A running server ends its own problems when it next tries.
	f.eventually(func() string {
		if said, err := f.command("status").CombinedOutput(); err != nil {
			return string(said)
		}
		return ""
	})
}

// shows expects a server's metrics and console to list the same problems.
func (s *served) shows(token string) func([]listed) {
	return func(problems []listed) {
		s.t.Helper()
		metrics := s.get(200, "/metrics", token).body
		page := s.get(200, "/console/status", token).body
		for _, p := range problems {
			wanted := []string{fmt.Sprintf("healthctl_problem{area=%q,name=%q} ", p.Area, p.Name)}
			if p.Area == "job" {
				wanted = append(wanted, fmt.Sprintf("healthctl_job_failing{name=%q} 1", p.Name))
			}
			for _, line := range wanted {
				if !strings.Contains(metrics, line) {
					s.t.Errorf("the metrics lack %s", line)
				}
			}
			if !strings.Contains(html.UnescapeString(page), p.Remedy) {
				s.t.Errorf("the console lacks %+v", p)
			}
		}
	}
}

// stopping returns the breakage of killing a server.
func stopping(t *testing.T, server *testserver.Process) func() func() {
	return func() func() {
		server.Kill()
		return func() { must(t, server.Start(t.Context())) }
	}
}

// editing returns the breakage of replacing some text of the settings.
func (f *followed) editing(right, wrong string) func() func() {
	return func() func() {
		before, err := os.ReadFile(f.settings)
		must(f.t, err)
		f.declare(strings.Replace(string(before), right, wrong, 1))
		return func() { f.declare(string(before)) }
	}
}

// moving returns the breakage of taking a file away.
func moving(t *testing.T, path func() string) func() func() {
	return func() func() {
		from := path()
		to := filepath.Join(t.TempDir(), "moved")
		must(t, os.Rename(from, to))
		return func() { must(t, os.Rename(to, from)) }
	}
}

func TestStatusNamesWhatTheWeeklyJobsLack(t *testing.T) {
	t.Parallel()
	mongo := testserver.NewMongo(t)
	redis := testserver.NewRedis(t)
	f := declare(t, "timezone: UTC\ncache: "+redis.URL+"\nweekly: {rules: rules.properties}\n")
	other := declare(t, "")
	rules := f.write("rules.properties", `overview.rule.step=[{"type": 3, "code": "any"}]`)
	f.store = mongo.NewDatabase() + "?serverSelectionTimeoutMS=1000"
	other.store = mongo.NewDatabase()
	f.walkers(3)
	other.walkers(1)
	token := f.token("admin")
	s := f.serve()
	s.get(200, "/metrics", token)

	run := []string{"weekly", "run"}
	push := []string{"weekly", "push"}
	uploads := t.TempDir()
	steps := 0
	// withWork gives the weekly run something to do before it breaks something.
	withWork := func(do func() func()) func() func() {
		return func() func() {
			steps++
			f.load("daily.csv", "ssoid,day,steps", fmt.Sprint("u0,2026-12-29,", steps))
			return do()
		}
	}
	dailyFile := func() string { return fileOf(t, f.data, "daily") }
	backup := filepath.Join(t.TempDir(), "backup")
	for _, b := range []breakage{
		{"MongoDB is down", run, exitFailed, withWork(stopping(t, mongo.Process)), "job weekly run",
			"`healthctl weekly run` again"},
		{"the push has no store", push, exitFailed, stopping(t, mongo.Process), "store", "Start MongoDB"},
		{"Redis is down", push, exitDone, stopping(t, redis.Process), "cache", "Start the server"},
		{"the rules are gone", run, exitDone, moving(t, func() string { return rules }), "WeekRule", "rules check"},
		{"a file is gone", append(run, "--force"), exitFailed, moving(t, dailyFile), "warehouse", "backup"},
		{"the backup's folder is taken", []string{"backup", backup}, exitFailed, func() func() {
			must(t, os.WriteFile(backup, nil, 0o600))
			return func() { must(t, os.Remove(backup)) }
		}, "job backup", "`healthctl backup` again"},
		{"an upload is unreadable", []string{"ingest", uploads}, exitFailed, func() func() {
			path := filepath.Join(uploads, "daily.csv")
			must(t, os.WriteFile(path, []byte("ssoid,steps\nu1,5\n"), 0o600))
			return func() { must(t, os.WriteFile(path, []byte("ssoid,day,steps\nu1,2027-01-04,5\n"), 0o600)) }
		}, "ingest " + uploads, "healthctl ingest"},
		{"the push is paused", push, exitDone, func() func() {
			f.line("campaign", "pause", "weekly")
			return func() { f.line("campaign", "resume", "weekly") }
		}, "campaign weekly", "campaign resume weekly"},
	} {
		b.check(f, s.shows(token))
	}

	// The server keeps the settings with which it started.
	for _, b := range []breakage{
		{"Spark is down", run, exitFailed, withWork(f.editing("cache:", "engine: sc://127.0.0.1:1\ncache:")), "engine",
			"duckdb"},
		{"the store is another's", run, exitFailed, func() func() {
			own := f.store
			f.store = other.store
			return func() { f.store = own }
		}, "store", "--adopt"},
	} {
		b.check(f, nil)
	}
}

func TestAFailedJobIsAProblemUntilNothingIsLeftToDo(t *testing.T) {
	t.Parallel()
	f := declare(t, "")
	f.walkers(1)
	const unreachable = "--store=mongodb://127.0.0.1:1/health?serverSelectionTimeoutMS=100"
	f.exits(exitFailed, "weekly", "run", unreachable)
	f.line("status")

	f.load("daily.csv", "ssoid,day,steps", "u0,2026-12-29,5")
	f.exits(exitFailed, "weekly", "run", unreachable)
	f.says("job weekly run", exitFailed, "status")
	for _, partial := range []string{"--dry-run", "--no-publish"} {
		f.line("weekly", "run", partial)
		f.says("job weekly run", exitFailed, "status")
	}
	f.line("weekly", "run")
	f.line("status")

	t.Log("a run with nothing to do ends a failure too")
	f.exits(exitFailed, "campaign", "run", unreachable)
	f.says("job campaign run", exitFailed, "status")
	f.line("campaign", "run")
	f.line("status")
}

func TestStatusNamesWhatAnErasureLacks(t *testing.T) {
	t.Parallel()
	f := declare(t, "")
	f.walkers(2)
	dayFile := func() string { return fileOf(t, f.data, "user_day") }
	erase := []string{"users", "erase", "u1"}
	breakage{"a file is gone", erase, exitFailed, moving(t, dayFile), "erasure", "users erase"}.check(f, nil)
}

func TestStatusNamesWhatSendingLacks(t *testing.T) {
	t.Parallel()
	hook := testserver.NewWebhook(t)
	f := declare(t, "timezone: UTC\npublic_url: https://health.example.com\n"+hook.Settings("", "app"))
	f.walkers(3)
	offers := 0
	// withOffer applies a campaign that is due, before it breaks something.
	withOffer := func(do func() func()) func() func() {
		return func() func() {
			offers++
			f.line("campaign", "apply", "--now=2027-01-04T10:00:00Z", f.write("rule.json", fmt.Sprintf(
				`{"batchId": "offer%d", "type": "usual", "everyone": true, "at": "2027-01-04 11:00",
				  "pushRules": [{"pushType": "app", "content": "a"}]}`, offers)))
			return do()
		}
	}
	failing := func() func() {
		hook.Answer(func(w http.ResponseWriter, _ []testserver.Message) bool {
			w.WriteHeader(http.StatusInternalServerError)
			return false
		})
		return func() {
			hook.Answer(nil)
			f.line("campaign", "run", "--now=2027-01-04T13:00:00Z")
		}
	}
	send, push := []string{"campaign", "run"}, []string{"weekly", "push"}
	for _, b := range []breakage{
		{"links have no address", push, exitFailed, f.editing("public_url:", "#"), "campaign weekly", "public_url"},
		{"the provider is not declared", send, exitFailed, withOffer(f.editing("  app:", "  sms:")), "campaign offer1",
			"settings"},
		{"the provider answers 500", send, exitFailed, withOffer(failing), "provider app", "Check the provider"},
		{"the provider is not there", send, exitDone, f.editing(hook.URL, "http://127.0.0.1:1"), "provider app",
			"Start the server"},
	} {
		b.check(f, nil)
	}
	if got := len(hook.Accepted()); got != 9 {
		t.Errorf("%d messages arrived, want the push and two offers for each of three users", got)
	}
}

func TestEveryCheckNamesWhatFollowingLacks(t *testing.T) {
	t.Parallel()
	mysql := testserver.NewMySQL(t, testserver.MySQLServer)
	f := followMySQL(t, mysql)
	database := f.url[strings.LastIndex(f.url, "/")+1:]
	f.exec(`CREATE USER reader IDENTIFIED BY 'hunter2'; GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO reader;
		GRANT ALL ON %s.* TO reader`, database)
	f.declare(sourceAt(strings.Replace(f.url, "root@", "reader:hunter2@", 1)) + adsSettings + withSink)
	f.sync()
	token := f.token("admin")
	s := f.serve()

	// running returns the breakage of a statement, which follows a change that makes a date dirty.
	running := func(statement, mend string) func() func() {
		return func() func() {
			f.exec("UPDATE stats SET users = users + 1; %s", statement)
			return func() { f.exec("%s", mend) }
		}
	}
	rollupChecksAgree := func(problems []listed) {
		for _, check := range []string{"status", "verify"} {
			if got := subjects(f.problems(exitFailed, "rollup", check)); !slices.Equal(got, subjects(problems)) {
				t.Errorf("rollup %s lists %q, and status %q", check, got, subjects(problems))
			}
		}
		if out, _ := f.exits(exitFailed, "rollup", "verify"); strings.Contains(out, "Everything agrees") {
			t.Error(out)
		}
	}
	once := []string{"sync", "--once"}
	for _, b := range []breakage{
		{"the server is down", once, exitFailed, stopping(t, mysql.Process), "source ads", "the server"},
		{"the password is wrong", once, exitFailed,
			running("ALTER USER reader IDENTIFIED BY 'other'", "ALTER USER reader IDENTIFIED BY 'hunter2'"),
			"job sync", "`healthctl sync` again"},
		{"the log lacks columns", once, exitFailed,
			running("SET GLOBAL binlog_row_image = MINIMAL", "SET GLOBAL binlog_row_image = FULL"),
			"source ads", "statement"},
		{"the sink cannot be written", once, exitFailed,
			running("REVOKE INSERT ON "+database+".* FROM reader", "GRANT INSERT ON "+database+".* TO reader"),
			"sink ads", "can be written"},
		{"a table of the sink is dropped", []string{"rollup", "--dry-run"}, exitDone, func() func() {
			f.exec("DROP TABLE ads_total")
			return func() { f.line("rollup") }
		}, "sink ads", "Do what is said"},
	} {
		b.check(f, func(problems []listed) {
			rollupChecksAgree(problems)
			s.shows(token)(problems)
		})
	}
	breakage{"a metric names no column", once, exitFailed, f.editing("sum(spend)", "sum(spent)"),
		"rollup ads", "Correct rollups.ads"}.check(f, rollupChecksAgree)
	f.agrees()

	t.Log("a sync that was killed is a problem until it is started again")
	kill := f.start()
	await(t, "sync to run",
		func() bool { return strings.Contains(s.get(200, "/console/sources", token).body, "following") })
	kill()
	f.says("was killed", exitFailed, "status")
	page := s.get(200, "/console/sources", token).body
	if strings.Contains(page, "copying") || !strings.Contains(page, "sync is not running") {
		t.Error(page)
	}
	f.sync()
	f.line("status")

	t.Log("so is one that nobody runs, and a catching up under a wrong clock does not count")
	f.says("for 72 hours", exitFailed, "status", "--now=2027-01-07T12:00:00Z")
	f.line("sync", "--once", "--now=2128-01-04T12:00:00Z")
	f.says("has not caught up yet", exitDone, "rollup", "status")
}
