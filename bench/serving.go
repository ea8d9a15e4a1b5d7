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
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"golang.org/x/sync/errgroup"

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

// serviceWarehouse returns a fresh copy of a warehouse whose week is computed and not published.
func (b *bench) serviceWarehouse() (string, error) {
	loaded, err := b.people()
	if err != nil {
		return "", err
	}
	source := b.path("warehouse-service")
	if !b.prepared["service"] {
		b.prepared["service"] = true
		computed, err := b.computed(loaded)
		if err != nil {
			return "", err
		}
		if err := replaceDir(computed, source); err != nil {
			return "", err
		}
	}
	return b.clone(source)
}

func (b *bench) withService(work func(service) error) (err error) {
	s := service{bench: b}
	if s.data, err = b.serviceWarehouse(); err != nil {
		return err
	}
	if s.redis, err = testserver.StartRedis(b.ctx); err != nil {
		return err
	}
	err = b.withDatabase(func(db database) error {
		s.db = db
		if _, _, err := s.run("weekly", "run"); err != nil {
			return err
		}
		if err := b.flushMongo(db); err != nil {
			return err
		}
		return work(s)
	})
	return errors.Join(err, s.redis.Close())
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
			reads = append(reads, store.Record{RecordKey: store.RecordKey{Group: "2026-W51", Name: opaqueID(n)}})
		}
	}
	if _, err := opened.Put(s.ctx, store.Reads, reads); err != nil {
		return err
	}
	settings, stop, err := s.provider(func([]byte) {})
	defer stop()
	if err != nil {
		return err
	}
	out, _, err := s.run("weekly", "push", "--config", settings, "--cache", s.redis.URL, "--json")
	warmed := gjson.Get(out, "warmed").Int()
	if err == nil && (warmed != int64(len(reads)) || warmed != s.redis.Client.DBSize(s.ctx).Val()) {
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
		if err != nil {
			return err
		}
		if err := s.redis.Client.FlushAll(b.ctx).Err(); err != nil {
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
  for path in io.lines(args[1]) do
    requests[#requests + 1] = wrk.format("GET", path, {Authorization = "Bearer " .. args[2]})
  end
end
request = function() i = i % #requests + 1 return requests[i] end
done = function(s, latency)
  local e = s.errors
  print("result", s.requests, s.duration, e.connect + e.read + e.write + e.status + e.timeout, latency:percentile(99))
end`

// load has wrk ask for some paths at 200 connections, and returns the time that 100,000 requests take.
func (s service) load(name, url, token string, seconds int, paths []string) (timing, error) {
	wrk, err := testserver.Wrk.Find(s.ctx)
	if err != nil {
		return timing{}, err
	}
	if err := os.WriteFile(s.path("load.lua"), []byte(wrkScript), 0o600); err != nil {
		return timing{}, err
	}
	if err := os.WriteFile(s.path("paths"), []byte(strings.Join(paths, "\n")), 0o600); err != nil {
		return timing{}, err
	}
	duration := fmt.Sprint("-d", seconds)
	out, _, err := s.exec(s.dir, "", wrk, "-t1", "-c200", duration, "-s", "load.lua", url, "--", "paths", token)
	if err != nil {
		return timing{}, err
	}
	var requests, micros, failures, p99 float64
	_, result, _ := strings.Cut(out, "result")
	if _, err := fmt.Sscan(result, &requests, &micros, &failures, &p99); err != nil || failures > 0 {
		return timing{}, fmt.Errorf("wrk: %s", out)
	}
	if name != "" {
		remark("%s: %.0f a second, p99 %.1f ms", name, requests/micros*1e6, p99/1000)
	}
	return timing{seconds: micros / requests / 10, p99: p99 / 1e6}, nil
}

// scatteredUsers returns the number of every user, in no order that the store has.
func (b *bench) scatteredUsers() []int {
	const stride = 7919 // a prime, so that everyone is visited
	numbers := make([]int, b.users)
	for i := range numbers {
		numbers[i] = i*stride%b.users + 1
	}
	return numbers
}

func reportPath(n int) string { return "/v1/reports/" + opaqueID(n) + "/" + lastWeek }

func (b *bench) serveCached() (ours, theirs timing, err error) {
	var warm, cold []string
	for _, n := range b.scatteredUsers() {
		path := reportPath(n)
		if isReader(n) {
			warm = append(warm, path)
		} else {
			cold = append(cold, path)
		}
	}
	err = b.withService(func(s service) error {
		token, err := b.token(s.data, "--store", s.db.url)
		if err != nil {
			return err
		}
		if err := s.pushWarm(); err != nil {
			return err
		}
		running, err := b.serve(s.data, "--reports-only", "--store", s.db.url, "--cache", s.redis.URL)
		if err != nil {
			return err
		}
		ours, theirs, err = s.loadReports(running.url, token, warm, cold)
		var stopErr error
		ours.peak, stopErr = running.stop()
		return cmp.Or(err, stopErr)
	})
	return ours, theirs, err
}

// loadReports times cached reports beside /healthz, and prints the rates of the other kinds of request.
func (s service) loadReports(url, token string, warm, cold []string) (ours, theirs timing, err error) {
	// The first two loads are short, so that they end before they ask for a report a second time.
	seconds := max(1, s.users/75_000)
	if _, err := s.load("warmed in Redis, each read once", url, token, seconds, warm); err != nil {
		return ours, theirs, err
	}
	if _, err := s.load("cold, from MongoDB, each read once", url, token, 2*seconds, cold); err != nil {
		return ours, theirs, err
	}
	if _, err := s.load("", url, token, 3*seconds, warm); err != nil {
		return ours, theirs, err
	}
	cached := func() (timing, error) { return s.load("cached", url, token, 5, warm) }
	health := func() (timing, error) { return s.load("/healthz", url, token, 5, []string{"/healthz"}) }
	return s.median(cached, health)
}

const everyoneRule = `{"batchId": "all", "type": "usual", "everyone": true,
  "pushRules": [{"pushType": "app", "content": "#{userInfo.name}, your spring offer is waiting in the app."}]}`

// deliver times a command that sends to all users, and then inserts of the same messages that arrived.
func (b *bench) deliver(command ...string) (ours, theirs timing, err error) {
	var arriving sync.Mutex
	var bodies [][]byte
	settings, stop, err := b.provider(func(body []byte) {
		arriving.Lock()
		defer arriving.Unlock()
		bodies = append(bodies, body)
	})
	defer stop()
	if err != nil {
		return ours, theirs, err
	}
	rule, err := b.writeRule("all", everyoneRule)
	if err != nil {
		return ours, theirs, err
	}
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
		messages, err := messagesIn(bodies)
		if err != nil {
			return t, err
		}
		if len(messages) != b.users {
			return t, fmt.Errorf("%d messages arrived for %d users", len(messages), b.users)
		}
		err = b.withDatabase(func(db database) (err error) {
			t, err = b.insert(db.Collection("messages"), messages)
			return err
		})
		return t, err
	})
}

// messagesIn returns the messages of a webhook's requests as documents, each with its id as the key.
func messagesIn(bodies [][]byte) (messages []bson.Raw, err error) {
	for _, body := range bodies {
		for _, m := range gjson.GetBytes(body, "messages").Array() {
			text := bytes.Replace([]byte(m.Raw), []byte(`"id"`), []byte(`"_id"`), 1)
			var message bson.Raw
			if err := bson.UnmarshalExtJSON(text, false, &message); err != nil {
				return nil, err
			}
			messages = append(messages, message)
		}
	}
	return messages, nil
}

// insert stores ready-made documents in unordered batches. It fails on an id that comes twice.
func (b *bench) insert(collection *mongo.Collection, documents []bson.Raw) (timing, error) {
	began := time.Now()
	group, ctx := errgroup.WithContext(b.ctx)
	group.SetLimit(3)
	for batch := range slices.Chunk(documents, 1000) {
		group.Go(func() error {
			_, err := collection.InsertMany(ctx, batch, options.InsertMany().SetOrdered(false))
			return err
		})
	}
	err := group.Wait()
	return timing{seconds: time.Since(began).Seconds()}, err
}
