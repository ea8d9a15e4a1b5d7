package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"

	"healthctl/internal/testserver"
)

func TestNoReportWithoutATokenOrALink(t *testing.T) {
	t.Parallel()
	f := declare(t, "")
	f.walkers(2)
	read := f.token("read")
	ingest := f.token("ingest")
	revoked := f.token("read")
	s := f.serve()
	s.get(200, "/v1/reports/u0/latest", revoked)
	f.line("token", "revoke", revoked)
	time.Sleep(time.Second)
	for _, path := range []string{
		"/v1/reports/u0/latest", "/v1/reports/u0/2026-W53", "/v1/reports/u0", "/v1/reports/nobody/latest", "/metrics",
		"/v1/slots/a?ssoid=u0",
	} {
		for token, status := range map[string]int{"": 401, "wrong": 401, revoked: 401, ingest: 403} {
			if r := s.get(status, path, token); r.header.Get("Content-Type") != "application/problem+json" ||
				decoded[struct{ Status int }](t, r.body).Status != status {
				t.Error(path, r)
			}
		}
	}
	for _, path := range []string{"/v1/ingest/daily", "/v1/track", "/v1/identify", "/v1/batch"} {
		s.expect(401, http.MethodPost, path, "", `{"userId": "u0", "event": "a"}`)
		s.expect(403, http.MethodPost, path, read, `{"userId": "u0", "event": "a"}`)
	}
	link := f.link("u0")
	for _, query := range []string{"", "?ssoid=u1", "?week=2026-W52&ssoid=u1"} {
		if r := s.get(200, link+query, ""); !strings.Contains(r.body, "1,000") || strings.Contains(r.body, "1,001") ||
			r.header.Get("Referrer-Policy") != "no-referrer" {
			t.Errorf("%s shows %s", query, r.body)
		}
	}
	// No change of one character, and no graft of another user's link, opens anything.
	other := f.link("u1")
	for i := len("/r/"); i < len(link); i++ {
		s.get(404, link[:i]+string("AB"[strings.Count(link[i:i+1], "A")])+link[i+1:], "")
	}
	s.get(404, link[:25]+other[25:], "")
	s.get(404, f.link("u0", "--now", "2026-12-01T00:00:00Z"), "")
	s.get(401, "/v1/reports/u0/latest", strings.TrimPrefix(link, "/r/"))
	if said := s.log.String() + s.get(200, "/metrics", read).body + f.line("token",
		"list"); strings.Contains(said, link[3:]) ||
		strings.Contains(said, read) {
		t.Error("a link or a token is shown")
	}
	if code := s.stop(syscall.SIGTERM); code != exitDone {
		t.Errorf("it exited with %d", code)
	}
}

func TestTheAPIIsAsItsDescriptionSays(t *testing.T) {
	t.Parallel()
	f := declare(t, "")
	f.line("ingest", uploads(t, 20)[0])
	f.line("weekly", "run")
	admin := f.token("admin")
	s := f.serve()
	spec, err := openapi3.NewLoader().LoadFromData([]byte(s.get(200, "/openapi.json", "").body))
	must(t, err)
	must(t, spec.Validate(t.Context()))
	const user, event = "u00000001", `{"type": "track", "userId": "a", "event": "b"}`
	bodies := map[string]string{
		"/v1/ingest/{table}": "ssoid\na",
		"/v1/audience":       `{"everyone": true}`,
		"/v1/track":          event,
		"/v1/identify":       event,
		"/v1/batch":          `{"batch": [` + event + `]}`,
	}
	for _, name := range []string{"page", "screen", "group", "alias"} {
		bodies["/v1/"+name] = event
	}
	for _, name := range []string{"import", "b"} {
		bodies["/v1/"+name] = bodies["/v1/batch"]
	}
	fill := strings.NewReplacer(
		"/v1/users/{ssoid}",
		"/v1/users/u00000002",
		"{ssoid}",
		user,
		"{weekCode}",
		"latest",
		"{code}",
		"latest",
		"{table}",
		"users",
		"/r/{link}",
		f.link(user),
		"{slot}",
		"a?ssoid=a",
	)
	for path, item := range spec.Paths.Map() {
		for method, operation := range item.Operations() {
			r, err := s.try(method, fill.Replace(path), admin, bodies[path])
			must(t, err)
			if operation.Responses.Status(r.status) == nil {
				t.Fatalf("%s gave %v", path, r)
			}
			described := operation.Responses.Status(r.status).Value.Content
			isPage := described["text/html"] != nil && strings.HasPrefix(r.header.Get("Content-Type"), "text/html")
			if content := described["application/json"]; content != nil && !isPage {
				must(t, content.Schema.Value.VisitJSON(decoded[any](t, r.body)))
			}
		}
	}
	report := s.get(200, "/v1/reports/"+user+"/2026-W53", admin)
	if shown := f.line("report", "show", user, "--json"); report.body != shown {
		t.Errorf("the API gives %s\nand the command %s", report.body, shown)
	}
	s.get(304, "/v1/reports/"+user+"/latest", admin, "If-None-Match", report.header.Get("ETag"))
	first := decoded[struct{ Next string }](t, s.get(200, "/v1/reports/"+user+"?limit=1", admin).body)
	if second := s.get(200, first.Next, admin).body; !strings.Contains(second, `"weeks":["2026-W52"]`) {
		t.Error(second)
	}
	for path, status := range map[string]int{
		"/v1/reports/a/2025-W53": 400, "/v1/reports/a?limit=0": 400, "/v1/reports/a/latest": 404,
		"/v1/reports/" + user + "/2027-W01": 404, "/v2": 404, "/v1/track": 405,
	} {
		if r := s.get(status, path, admin); r.header.Get("Content-Type") != "application/problem+json" {
			t.Error(path, r)
		}
	}
}

// keepReading reads a path from each server until it is stopped, so that reads race whatever happens meanwhile.
func keepReading(servers []*served, path, token string) (stop func()) {
	var stopped atomic.Bool
	var readers sync.WaitGroup
	for _, s := range servers {
		readers.Go(func() {
			for !stopped.Load() {
				s.get(200, path, token)
				time.Sleep(time.Millisecond)
			}
		})
	}
	return func() {
		stopped.Store(true)
		readers.Wait()
	}
}

func TestNothingStaleIsServedWhateverRedisDoes(t *testing.T) {
	t.Parallel()
	redis := testserver.NewRedis(t)
	f := declare(t, "cache: "+redis.URL)
	f.store = testserver.NewMongo(t).NewDatabase()
	f.walkers(30)
	token := f.token("read")
	link := f.link("u2")
	start := func() *served { return f.serve("--reports-only", "--data", t.TempDir()) }
	servers := []*served{start(), start()}
	expect := func(ssoid string, total int) {
		t.Helper()
		for _, s := range servers {
			r := s.get(200, "/v1/reports/"+ssoid+"/2026-W53", token)
			if !strings.Contains(r.body, fmt.Sprintf(`"total":%d,`, total)) {
				t.Fatalf("want %d steps: %s", total, r.body)
			}
		}
	}
	revise := func(ssoid string, total int) {
		f.load("daily.csv", "ssoid,day,steps", fmt.Sprintf("%s,2026-12-29,%d", ssoid, total))
		f.line("weekly", "run")
		time.Sleep(time.Second)
	}
	stopReading := keepReading(servers, "/v1/reports/u0/latest", token)
	revise("u0", 5000)
	expect("u0", 5000)
	stopReading()

	// Redis misses a revision and an erasure, and comes back with what it had.
	expect("u1", 1001)
	servers[0].get(200, link, "")
	must(t, redis.Client.Save(t.Context()).Err())
	redis.Kill()
	expect("u5", 1005)
	f.line("users", "erase", "u2")
	revise("u1", 6000)
	must(t, redis.Start(t.Context()))
	if kept := redis.Client.Keys(t.Context(), "*:u[12]").Val(); len(kept) != 2 {
		t.Fatalf("Redis came back with %v", kept)
	}
	servers = append([]*served{start()}, servers...)
	expect("u1", 6000)
	for _, s := range servers {
		s.get(404, link, "")
		s.get(404, "/v1/reports/u2/2026-W53", token)
	}
	f.line("users", "erase", "u1")
	if len(redis.Client.Keys(t.Context(), "*:u1").Val()) > 0 {
		t.Error("an erased user's report is in Redis")
	}

	must(t, redis.Client.ConfigSet(t.Context(), "maxmemory", "1").Err())
	expect("u6", 1006)
	revise("u0", 7000)
	expect("u0", 7000)
	f.says(`"sent":28,"warmed":0`, exitDone, "weekly", "push", "--timezone", "UTC", "--json")
}

func TestBrokenRulesLeaveTheLastGoodOnes(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"file", "url"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			f := declare(t, "")
			f.walkers(1)
			set := func(code string) string {
				return f.write("rules", `overview.rule.step=[{"type": 3, "code": `+code+`}]`)
			}
			location := set(`"first"`)
			if path := location; kind == "url" {
				centre := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
					text, _ := os.ReadFile(path)
					_, _ = w.Write(text)
				}))
				defer centre.Close()
				location = centre.URL
			}
			token := f.token("read")
			s := f.serve("--rules", location)
			expect := func(code string) {
				t.Helper()
				if r := s.get(200, "/v1/reports/u0/latest", token); !strings.Contains(r.body, `"step":"`+code+`"`) {
					t.Fatal(r.body)
				}
			}
			expect("first")
			set("oops")
			await(t, "the complaint", func() bool { return strings.Contains(s.log.String(), "line 1") })
			expect("first")
			set(`"second"`)
			time.Sleep(2 * time.Second)
			expect("second")
			set("oops")
			s.stop(syscall.SIGKILL)
			s = f.serve("--rules", location)
			expect("second")
		})
	}
}

func TestAnAcknowledgedUploadSurvivesAKill(t *testing.T) {
	t.Parallel()
	f := declare(t, "")
	f.line("init")
	token := f.token("ingest")
	s := f.serve()
	const path, header = "/v1/ingest/daily", "ssoid,day,steps\n"
	if r := s.expect(
		200,
		http.MethodPost,
		path,
		token,
		header+"a,2027-01-01,1\nb,2027-01-01,-1\n",
	); !strings.Contains(r.body, `"rows":1,"rejected":1,"rejects":[{"line":3,`) {
		t.Error(r.body)
	}
	s.expect(404, http.MethodPost, "/v1/ingest/user_week", token, header)
	s.expect(413, http.MethodPost, path, token, strings.Repeat("x", 32<<20+1))
	var acknowledged sync.Map
	var count atomic.Int64
	var senders sync.WaitGroup
	for sender := range 12 {
		senders.Go(func() {
			for i := 0; ; i++ {
				ssoid := fmt.Sprint("u", sender, "-", i)
				// Refused uploads share commits with good ones, and must leave nothing behind.
				body, want := fmt.Sprintf(`{"ssoid": %q, "day": "2027-01-02", "steps": 5}`, ssoid), 200
				if i%3 == 0 {
					body, want = header+"refused,2027-01-02,5\nx,x,x\nx,x,x\n", 400
				}
				r, err := s.try(http.MethodPost, path, token, body)
				if err != nil {
					return
				} else if r.status != want {
					t.Error(r)
				} else if want == 200 {
					acknowledged.Store(ssoid, count.Add(1))
				}
			}
		})
	}
	await(t, "uploads", func() bool { return count.Load() > 200 })
	s.stop(syscall.SIGKILL)
	senders.Wait()
	stored := " " + f.mirrored("SELECT ssoid FROM daily") + " "
	for ssoid := range acknowledged.Range {
		if !strings.Contains(stored, " "+ssoid.(string)+" ") || strings.Contains(stored, "refused") {
			t.Fatalf("%s is not among %s", ssoid, stored)
		}
	}
}

func TestTheSchedulerMakesUpForAMissedRun(t *testing.T) {
	t.Parallel()
	f := declare(t, "timezone: Asia/Shanghai\nschedule: {weekly run: \"0 9 * * 1\", weekly push: \"0 9 * * 1\"}")
	f.walkers(3)
	f.line("ingest", "--now", "2027-01-13T00:00:00Z",
		f.write("daily.csv", "ssoid,day,steps", "u0,2027-01-05,500", "u1,2027-01-05,500", "u0,2027-01-12,500"))
	token := f.token("read")
	s := f.serve("--now", "2027-01-10T12:00:00+08:00")
	s.get(200, "/v1/reports/u0/2026-W53", token)
	s.stop(syscall.SIGTERM)
	s = f.serve("--now", "2027-01-11T15:00:00+08:00")
	await(t, "the push",
		func() bool { return strings.Contains(s.log.String(), "weekly push: 2 messages sent, 1 warmed.") })
	s.get(200, "/v1/reports/u0/2027-W01", token)
	if metrics := s.get(200, "/metrics", token).body; !strings.Contains(metrics, "healthctl_cache_misses_total 0\n") ||
		!strings.Contains(metrics, `healthctl_job_age_seconds{name="weekly run"}`) {
		t.Error(metrics)
	}
	s.stop(syscall.SIGTERM)
	s = f.serve("--now", "2027-01-18T08:59:59+08:00")
	await(t, "the run", func() bool { return strings.Contains(s.log.String(), "weekly run: 1 written") })
}
