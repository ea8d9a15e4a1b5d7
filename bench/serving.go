package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"golang.org/x/sync/errgroup"

	"healthctl/fixtures"
	"healthctl/internal/store"
	"healthctl/internal/testserver"
)

// mondayEverywhere is late enough for every zone's push, and for a run before it.
const mondayEverywhere = "2026-12-28T20:00:00Z"

// isReader picks the 45% of users who read last week's report.
func isReader(n int) bool { return n%20 < 9 }

// service is a published week in MongoDB, and a Redis.
type service struct {
	*bench
	db    database
	redis *testserver.Redis
	data  string
}

func (b *bench) withService(work func(service) error) error {
	data, err := b.people()
	if err == nil && !b.prepared["service"] {
		b.prepared["service"] = true
		if data, err = b.computed(data); err == nil {
			err = cmp.Or(os.RemoveAll(b.path("warehouse-service")), os.Rename(data, b.path("warehouse-service")))
		}
	}
	s := service{bench: b}
	if err == nil {
		s.data, err = b.clone(b.path("warehouse-service"))
	}
	if err == nil {
		s.redis, err = testserver.StartRedis(b.ctx)
	}
	if err != nil {
		return err
	}
	return errors.Join(b.withDatabase(func(db database) error {
		s.db = db
		if _, _, err := s.run("weekly", "run"); err != nil {
			return err
		}
		return cmp.Or(b.settle(db), work(s))
	}), s.redis.Close())
}

func (s service) run(args ...string) (string, timing, error) {
	return s.healthctl(s.data, append(args, "--store", s.db.url, "--now", mondayEverywhere)...)
}

// pushWarm records the readers of the week before, and pushes with Redis.
func (s service) pushWarm() error {
	opened, err := store.Open(s.ctx, s.db.url, "")
	if err != nil {
		return err
	}
	defer opened.Close()
	var reads []store.Record
	for n := 1; n <= s.users; n++ {
		if isReader(n) {
			reads = append(reads, store.Record{RecordKey: store.RecordKey{Group: "2026-W51", Name: fixtures.UserID(n)}})
		}
	}
	_, putErr := opened.Put(s.ctx, store.Reads, reads)
	settings, stop, err := s.provider(func([]byte) {})
	defer stop()
	if err := cmp.Or(putErr, err); err != nil {
		return err
	}
	out, _, err := s.run("weekly", "push", "--config", settings, "--cache", s.redis.URL, "--json")
	if warmed := gjson.Get(out, "warmed").Int(); err == nil && (warmed != int64(len(reads)) || warmed != s.redis.Client.DBSize(s.ctx).Val()) {
		err = fmt.Errorf("%d users read, and the push says %s", len(reads), out)
	}
	return err
}

func (s service) redisMemory() (used float64) {
	_, _ = fmt.Sscan(s.redis.Client.InfoMap(s.ctx, "memory").Item("Memory", "used_memory"), &used)
	return used / (1 << 20)
}

// warmMemory measures in MiB, once, since memory does not vary.
func (b *bench) warmMemory() (ours, theirs timing, err error) {
	err = b.withService(func(s service) error {
		empty := s.redisMemory()
		if err := s.pushWarm(); err != nil {
			return err
		}
		ours.seconds = s.redisMemory() - empty
		reports, _, err := s.run("report", "export")
		if err := cmp.Or(err, s.redis.Client.FlushAll(b.ctx).Err()); err != nil {
			return err
		}
		empty = s.redisMemory()
		for lines := range slices.Chunk(strings.Split(strings.TrimSpace(reports), "\n"), 500) {
			pipe := s.redis.Client.Pipeline()
			for _, line := range lines {
				pipe.Set(b.ctx, lastWeek+":"+gjson.Get(line, "ssoid").Str, line, 24*time.Hour)
			}
			if _, err := pipe.Exec(b.ctx); err != nil {
				return err
			}
		}
		theirs.seconds = s.redisMemory() - empty
		return nil
	})
	return ours, theirs, err
}

// wrkScript asks for the paths in a file in turn, and prints the requests, the microseconds, the errors and the p99.
const wrkScript = `
local requests, i = {}, 0
init = function(args)
  for path in io.lines(args[1]) do requests[#requests + 1] = wrk.format("GET", path, {Authorization = "Bearer " .. args[2]}) end
end
request = function() i = i % #requests + 1 return requests[i] end
done = function(s, latency)
  local e = s.errors
  print("result", s.requests, s.duration, e.connect + e.read + e.write + e.status + e.timeout, latency:percentile(99))
end`

// load has wrk ask for some paths at 200 connections, and returns the time that 100,000 requests take.
func (s service) load(name, url, token string, seconds int, paths []string) (timing, error) {
	wrk, err := testserver.Wrk.Find(s.ctx)
	if err := cmp.Or(err, os.WriteFile(s.path("load.lua"), []byte(wrkScript), 0o600), os.WriteFile(s.path("paths"), []byte(strings.Join(paths, "\n")), 0o600)); err != nil {
		return timing{}, err
	}
	out, _, err := s.exec(s.dir, "", wrk, "-t1", "-c200", fmt.Sprint("-d", seconds), "-s", "load.lua", url, "--", "paths", token)
	var requests, micros, failures, p99 float64
	_, result, _ := strings.Cut(out, "result")
	if _, scanErr := fmt.Sscan(result, &requests, &micros, &failures, &p99); err != nil || scanErr != nil || failures > 0 {
		return timing{}, cmp.Or(err, fmt.Errorf("wrk: %s", out))
	}
	if name != "" {
		remark("%s: %.0f a second, p99 %.1f ms", name, requests/micros*1e6, p99/1000)
	}
	return timing{seconds: micros / requests / 10}, nil
}

func (b *bench) serveCached() (ours, theirs timing, err error) {
	paths := map[bool][]string{}
	// A stride that shares no factor with the count visits everyone, and in no order that the store has.
	for i := range b.users {
		n := i*7919%b.users + 1
		paths[isReader(n)] = append(paths[isReader(n)], "/v1/reports/"+fixtures.UserID(n)+"/"+lastWeek)
	}
	err = b.withService(func(s service) error {
		token, err := b.token(s.data, "--store", s.db.url)
		if err := cmp.Or(err, s.pushWarm()); err != nil {
			return err
		}
		running, err := b.serve(s.data, "--reports-only", "--store", s.db.url, "--cache", s.redis.URL)
		if err != nil {
			return err
		}
		// These end before they come round to a report that they have asked for.
		brief := max(1, b.users/75_000)
		_, warmErr := s.load("warmed in Redis, each read once", running.url, token, brief, paths[true])
		_, coldErr := s.load("cold, from MongoDB, each read once", running.url, token, 2*brief, paths[false])
		_, err = s.load("", running.url, token, 3*brief, paths[true])
		if err = cmp.Or(warmErr, coldErr, err); err == nil {
			ours, theirs, err = b.median(func() (timing, error) { return s.load("cached", running.url, token, 5, paths[true]) },
				func() (timing, error) { return s.load("/healthz", running.url, token, 5, []string{"/healthz"}) })
		}
		if err == nil {
			err = s.loadPage(running.url)
		}
		var stopErr error
		ours.peak, stopErr = running.stop()
		return cmp.Or(err, stopErr)
	})
	return ours, theirs, err
}

func (s service) loadPage(url string) error {
	link, _, err := s.run("report", "link", fixtures.UserID(1), "--public-url", url)
	if err == nil {
		_, err = s.load("the fullest report's page", url, "", 3, []string{strings.TrimPrefix(strings.TrimSpace(link), url)})
	}
	return err
}

// deliver times a campaign or the weekly push to all users, and then inserts of the very messages that arrived.
func (b *bench) deliver(weekly bool) (ours, theirs timing, err error) {
	var arriving sync.Mutex
	var bodies [][]byte
	settings, stop, err := b.provider(func(body []byte) {
		arriving.Lock()
		defer arriving.Unlock()
		bodies = append(bodies, body)
	})
	defer stop()
	rule, ruleErr := b.writeRule("all", `{"batchId": "all", "type": "usual", "everyone": true, "pushRules": [{"pushType": "app", "content": "#{userInfo.name}, your spring offer is waiting in the app."}]}`)
	if err := cmp.Or(err, ruleErr); err != nil {
		return ours, theirs, err
	}
	command := map[bool][]string{true: {"weekly", "push"}, false: {"campaign", "run", "all", "--yes"}}[weekly]
	return b.median(func() (t timing, err error) {
		err = b.withService(func(s service) (err error) {
			bodies = nil
			if _, _, err = s.run("campaign", "apply", rule); err == nil {
				_, t, err = s.run(append(command, "--config", settings)...)
			}
			return err
		})
		return t, err
	}, func() (t timing, err error) {
		var messages []bson.Raw
		for _, body := range bodies {
			for _, m := range gjson.GetBytes(body, "messages").Array() {
				messages = append(messages, nil)
				if err := bson.UnmarshalExtJSON(bytes.Replace([]byte(m.Raw), []byte(`"id"`), []byte(`"_id"`), 1), false, &messages[len(messages)-1]); err != nil {
					return t, err
				}
			}
		}
		if len(messages) != b.users {
			return t, fmt.Errorf("%d messages arrived for %d users", len(messages), b.users)
		}
		err = b.withDatabase(func(db database) (err error) {
			t, err = b.insert(db, messages)
			return err
		})
		return t, err
	})
}

// insert stores ready-made documents in unordered batches. It fails on an id that comes twice.
func (b *bench) insert(db database, documents []bson.Raw) (timing, error) {
	began := time.Now()
	group, ctx := errgroup.WithContext(b.ctx)
	group.SetLimit(3)
	for batch := range slices.Chunk(documents, 1000) {
		group.Go(func() error {
			_, err := db.Collection("messages").InsertMany(ctx, batch, options.InsertMany().SetOrdered(false))
			return err
		})
	}
	err := group.Wait()
	return timing{seconds: time.Since(began).Seconds()}, err
}
