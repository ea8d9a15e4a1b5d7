package main

import (
	"cmp"
	"flag"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"healthctl/internal/store"
	"healthctl/internal/testserver"
)

// A sample is never written again once its format is released: a new format adds one.
var newSample = flag.String("new-sample", "",
	"write what this build stores to an archive, such as testdata/format-2.tar.gz")

const sampleSettings = `
timezone: UTC
public_url: http://127.0.0.1:8080
providers: {app: {type: file}}
tables: {spend: {key: [day, channel], date: day}}
rollups: {ads: {from: spend, metrics: {cost: sum(cost)}, levels: {total: {by: []}}}}
`

// fillSample stores something of every kind, and returns a token and a link.
func (f *followed) fillSample() (token, link string) {
	f.load("users.csv", "ssoid,timezone,tier", "u0,UTC,gold", "u1,UTC,", "u2,UTC,", "u3,America/Los_Angeles,")
	f.load("sleep.csv", "ssoid,start_at,end_at,stage", "u0,2026-12-28 23:00,2026-12-29 06:00,light")
	f.load("spend.csv", "day,channel,cost", "2026-12-29,1,5", "2026-12-29,2,7")
	f.walkers(4)
	f.line("rollup")
	f.line("users", "erase", "u2")
	f.line("weekly", "run")
	f.line("campaign", "apply", "../../docs/examples/campaigns/4-not-before.json")
	f.line(
		"campaign",
		"apply",
		f.write(
			"rule.json",
			`{"batchId": "offer", "type": "usual", "everyone": true, "pushRules": [{"pushType": "app", `+
				`"content": "#{userInfo.tier|plain}"}]}`,
		),
	)
	f.line(
		"campaign",
		"apply",
		f.write(
			"rule.json",
			`{"batchId": "later", "type": "trigger", "triggerEvent": "login", "after": "1h", `+
				`"pushRules": [{"pushType": "app", "content": "a"}]}`,
		),
	)
	// It is night for u3, whose message stays in the outbox.
	f.line("campaign", "run", "offer", "--yes")
	f.line("weekly", "push")
	token = f.token("admin")
	s := f.serve()
	s.expect(200, "POST", "/v1/track", token, `{"userId": "u1", "event": "login", "timestamp": "2027-01-04T12:00:30Z"}`)
	s.stop(os.Interrupt)
	f.line("campaign", "run", "--now", "2027-01-04T12:01:00Z")
	return token, f.link("u0")
}

func TestWritingASample(t *testing.T) {
	dir := t.TempDir()
	for _, kind := range []string{"embedded", "mongodb"} {
		f := declare(t, sampleSettings)
		if kind == "mongodb" {
			f.store = testserver.NewMongo(t).NewDatabase()
		}
		token, link := f.fillSample()
		files := map[string]string{"token": token, "link": link, "reports": f.line("report", "export")}
		if kind == "embedded" {
			f.line("backup", filepath.Join(dir, "backup"))
		} else {
			files["collections"] = dumpMongo(t, f.store)
		}
		for name, text := range files {
			must(t, os.WriteFile(filepath.Join(dir, kind+"."+name), []byte(text), 0o600))
		}
		must(t, os.Rename(f.data, filepath.Join(dir, kind)))
	}
	archive := cmp.Or(*newSample, filepath.Join(t.TempDir(), "sample.tar.gz"))
	must(t, exec.CommandContext(t.Context(), "tar", "-czf", archive, "--owner=0", "--group=0", "-C", dir, ".").Run())
	checkSample(t, archive)
}

func TestStoredFormatsStillOpen(t *testing.T) {
	t.Parallel()
	samples, _ := filepath.Glob("testdata/format-*.tar.gz")
	if len(samples) != store.Format {
		t.Fatalf("format %d has the samples %v", store.Format, samples)
	}
	for _, archive := range samples {
		checkSample(t, archive)
	}
}

func unpack(t *testing.T, archive string) (dir string) {
	dir = t.TempDir()
	must(t, exec.CommandContext(t.Context(), "tar", "-xzf", archive, "--no-same-owner", "-C", dir).Run())
	return dir
}

func TestAnUpgradeSurvivesKills(t *testing.T) {
	t.Parallel()
	ofFormat1 := func() *followed {
		f := declare(t, sampleSettings)
		f.data = filepath.Join(unpack(t, "testdata/format-1.tar.gz"), "embedded")
		return f
	}
	undisturbed := ofFormat1()
	undisturbed.line("weekly", "run")
	want := undisturbed.line("report", "export")
	for seed := range uint64(2) {
		f := ofFormat1()
		r := rand.New(rand.NewPCG(seed, 0))
		f.killUntilDone(r, "--config", f.settings, "init")
		f.killUntilDone(r, "--config", f.settings, "weekly", "run")
		f.line("doctor")
		if got := f.line("report", "export"); got != want {
			t.Errorf("after kills the reports are\n%s\nand not\n%s", got, want)
		}
	}
}

func checkSample(t *testing.T, archive string) {
	dir := unpack(t, archive)
	for _, kind := range []string{"embedded", "mongodb"} {
		t.Run(kind, func(t *testing.T) {
			read := func(name string) string {
				text, err := os.ReadFile(filepath.Join(dir, kind+"."+name))
				must(t, err)
				return string(text)
			}
			f := declare(t, sampleSettings)
			if kind == "mongodb" {
				f.store = testserver.NewMongo(t).NewDatabase()
				loadMongo(t, f.store, read("collections"))
			} else {
				f.line("restore", filepath.Join(dir, "backup"))
				if f.line("report", "export") != read("reports") {
					t.Error("the backup has other reports")
				}
			}
			f.data = filepath.Join(dir, kind)
			f.line("doctor")
			if got := f.line("report", "export"); got != read("reports") ||
				!strings.Contains(got, `"asleepMeanMin":420`) {
				t.Error(got)
			}
			f.expect("SELECT ssoid, sum(steps) FROM user_day GROUP BY ALL ORDER BY ALL", "u0,2000 u1,2002 u3,2006")
			f.expect("SELECT cost FROM ads_total", "12")
			if filepath.Base(archive) == "format-1.tar.gz" {
				f.expectRevisedDefinitions()
			}
			f.says("Up to date", exitDone, "weekly", "run")
			s := f.serve("--reports-only")
			s.get(200, "/v1/reports/u1/latest", read("token"))
			s.get(200, read("link"), "")

			// What waited is sent, and nothing else.
			const evening = "--now=2027-01-04T18:00:00Z"
			f.line("campaign", "run", "offer", "--yes", evening)
			f.line("campaign", "run", evening)
			f.line("weekly", "push", evening)
			f.expect("SELECT campaign, ssoid FROM deliveries WHERE ended_at > '2027-01-04 17:00' ORDER BY ALL",
				"later,u1 offer,u3 weekly,u3")
			f.load("daily.csv", "ssoid,day,steps", "u2,2026-12-29,1", "u1,2026-12-29,5")
			f.says("Wrote 1 report", exitDone, "weekly", "run", evening)
		})
	}
}

// expectRevisedDefinitions checks the first run on the sample of format 1. Its weeks are thin, so the later one
// loses its change, and its sleep gets a total. The earlier week's reports stay as they are.
func (f *followed) expectRevisedDefinitions() {
	f.t.Helper()
	const sent = "SELECT count(*) FROM deliveries WHERE campaign = 'weekly'"
	f.expect(sent, "2")
	f.says("Wrote 3 reports and removed 0", exitDone, "weekly", "run")
	earlier := f.line("report", "export", "--week", "2026-W52")
	later := f.line("report", "export", "--week", "2026-W53")
	if strings.Count(earlier, `"revision":1`) != 3 || strings.Count(later, `"revision":2`) != 3 ||
		strings.Contains(later, `"change"`) || !strings.Contains(later, `"totalMeanMin":420`) {
		f.t.Errorf("the reports are now:\n%s\n%s", earlier, later)
	}
	f.line("weekly", "push")
	f.expect(sent, "2")
}

func openMongo(t *testing.T, url string) *mongo.Database {
	client, err := mongo.Connect(options.Client().ApplyURI(url))
	must(t, err)
	t.Cleanup(func() { _ = client.Disconnect(t.Context()) })
	return client.Database(filepath.Base(url))
}

// dumpMongo returns the commands that make a database again, one a line.
func dumpMongo(t *testing.T, url string) string {
	db := openMongo(t, url)
	names, err := db.ListCollectionNames(t.Context(), bson.M{})
	must(t, err)
	all := func(cursor *mongo.Cursor, err error) (documents []bson.D) {
		must(t, err)
		must(t, cursor.All(t.Context(), &documents))
		return documents
	}
	var lines strings.Builder
	for _, name := range names {
		for _, command := range []bson.D{
			{{Key: "createIndexes", Value: name},
				{Key: "indexes", Value: all(db.Collection(name).Indexes().List(t.Context()))}},
			{{Key: "insert", Value: name}, {Key: "documents",
				Value: all(db.Collection(name).Find(t.Context(), bson.M{}))}},
		} {
			if len(command[1].Value.([]bson.D)) > 0 {
				line, err := bson.MarshalExtJSON(command, true, false)
				must(t, err)
				lines.Write(append(line, '\n'))
			}
		}
	}
	return lines.String()
}

func loadMongo(t *testing.T, url, dump string) {
	db := openMongo(t, url)
	for line := range strings.Lines(dump) {
		var command bson.D
		must(t, bson.UnmarshalExtJSON([]byte(line), true, &command))
		must(t, db.RunCommand(t.Context(), command).Err())
	}
}
