package main

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"healthctl/internal/testserver"
)

func tenThousand(t *testing.T) (*followed, *testserver.Webhook, *testserver.Redis) {
	hook := testserver.NewWebhook(t)
	redis := testserver.NewRedis(t)
	f := declare(
		t,
		"timezone: UTC\npublic_url: http://127.0.0.1:8080\npush: {rate: 20000}\n"+
			"delivery: {lease: 3s}\ncache: "+redis.URL+"\n"+hook.Settings(
			"",
			"app",
		),
	)
	f.store = testserver.NewMongo(t).NewDatabase()
	f.walkers(10_000)
	return f, hook, redis
}

func TestThePushWarmsLastWeeksReadersAndSendsOnce(t *testing.T) {
	t.Parallel()
	f, hook, redis := tenThousand(t)
	token := f.token("read")
	s := f.serve("--reports-only")
	var readers []string
	var reading sync.WaitGroup
	for first := range 4 {
		for i := first; i < 10_000; i += 10 {
			readers = append(readers, fmt.Sprint("u", i))
		}
		own := readers[len(readers)-1000:]
		reading.Go(func() {
			for _, ssoid := range own {
				s.get(200, "/v1/reports/"+ssoid+"/2026-W52", token)
			}
		})
	}
	reading.Wait()
	s.stop(syscall.SIGTERM)
	must(t, redis.Client.FlushAll(t.Context()).Err())
	f.says(`{"sent":10000,"warmed":4000,"skipped":0,`, exitDone, "weekly", "push", "--json", "--dry-run")
	f.says(`{"sent":10000,"warmed":4000,"skipped":0,`, exitDone, "weekly", "push", "--json")
	f.says(`{"sent":0,"warmed":0,"skipped":0,`, exitDone, "weekly", "push", "--json")
	var warm []string
	for _, key := range redis.Client.Keys(t.Context(), "*").Val() {
		_, ssoid, _ := strings.Cut(key, ":2026-W53:")
		warm = append(warm, ssoid)
	}
	slices.Sort(readers)
	if !slices.Equal(slices.Sorted(slices.Values(warm)), readers) || len(hook.Accepted()) != 10_000 {
		t.Errorf("%d keys, %d messages", len(warm), len(hook.Accepted()))
	}
	s = f.serve("--reports-only")
	first := hook.Accepted()[slices.IndexFunc(hook.Accepted(),
		func(m testserver.Message) bool { return m.SSOID == "u0" })]
	s.get(200, strings.TrimPrefix(first.Link, "http://127.0.0.1:8080"), "")
	if metrics := s.get(200, "/metrics", token).body; !strings.Contains(metrics, "healthctl_cache_misses_total 0\n") {
		t.Error("a warmed page needed the store")
	}
}

// oneIDEach returns the id of each user's message, which must be the same however often it came.
func oneIDEach(t *testing.T, hook *testserver.Webhook) map[string]string {
	t.Helper()
	ids := map[string]string{}
	for _, m := range hook.Accepted() {
		if earlier, repeated := ids[m.SSOID]; repeated && earlier != m.ID {
			t.Errorf("%s got two ids", m.SSOID)
		}
		ids[m.SSOID] = m.ID
	}
	return ids
}

func TestThePushLosesNobodyToAKill(t *testing.T) {
	t.Parallel()
	f, hook, _ := tenThousand(t)
	push := f.command("weekly", "push")
	var seen atomic.Int64
	half := make(chan struct{}, 100)
	hook.Answer(func(_ http.ResponseWriter, batch []testserver.Message) bool {
		if seen.Add(int64(len(batch))) > 5000 {
			half <- struct{}{}
		}
		return true
	})
	must(t, push.Start())
	<-half
	must(t, push.Process.Kill())
	hook.Answer(nil)
	if exitStatus(push.Wait()) != -1 {
		t.Fatal("it ended before the kill")
	}
	f.line("weekly", "push")
	ids := oneIDEach(t, hook)
	if len(ids) != 10_000 || len(hook.Accepted()) > 11_000 {
		t.Errorf("%d users got %d messages", len(ids), len(hook.Accepted()))
	}
	f.expect("SELECT count(*) FROM deliveries WHERE outcome = 'sent'", "10000")
}

func TestAWorkerOnAnotherMachine(t *testing.T) {
	t.Parallel()
	hook := testserver.NewWebhook(t)
	f := declare(t, "timezone: UTC\npublic_url: https://health.example.com\n"+hook.Settings("", "app"))
	f.store = testserver.NewMongo(t).NewDatabase()
	f.walkers(3)
	f.line("campaign", "pause", "weekly")
	f.says(`"sent":0,"warmed":0,"skipped":0,"failed":0,"waiting":3`, exitDone, "weekly", "push", "--json")
	f.load("users.csv", "ssoid,opt_out", "u1,true")
	f.line("campaign", "resume", "weekly")
	worker := f.command("campaign", "deliver", "--data", t.TempDir(), "--now", "2027-01-04T13:00:00Z")
	must(t, worker.Start())
	await(t, "the messages", func() bool { return len(hook.Accepted()) >= 2 })
	must(t, worker.Process.Signal(syscall.SIGTERM))
	must(t, worker.Wait())
	f.says(`"sent":2,"failed":0,"suppressed":1`, exitDone, "campaign", "report", "weekly", "--json")
}

func TestAHeldWeekShowsInTheStatus(t *testing.T) {
	t.Parallel()
	f := declare(t, "timezone: UTC")
	f.walkers(1)
	lines := []string{"ssoid,day,steps"}
	for i := range 1000 {
		lines = append(lines, fmt.Sprintf("u%d,2026-12-27,9", i))
	}
	f.load("daily.csv", lines...)
	f.line("weekly", "run")
	f.says("Sunday 2027-01-03 has 0 users", exitFailed, "status")
	f.says("--accept", exitFailed, "weekly", "push")
	f.says("1 message sent", exitDone, "weekly", "push", "--accept")
	f.line("status")
}
