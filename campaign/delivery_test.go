package campaign_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"healthctl/campaign"
	"healthctl/campaign/delivery"
	"healthctl/campaign/delivery/provider"
	"healthctl/internal/store"
	"healthctl/internal/testserver"
	"healthctl/ops/erase"
	"healthctl/warehouse"
)

func (d *harness) crowd(n int) {
	d.t.Helper()
	lines := []string{"ssoid"}
	for i := range n {
		lines = append(lines, fmt.Sprintf("u%04d", i))
	}
	d.Load("users.csv", lines...)
}

func (d *harness) expectTally(got, want campaign.Tally) {
	d.t.Helper()
	got.Rehearsal = false
	if got != want {
		d.t.Errorf("the tally is %+v, want %+v", got, want)
	}
}

func TestUsersTextStaysTextAndAHoleFails(t *testing.T) {
	d := newHarness(t, "")
	d.Load("users.csv", "ssoid,name,city", "a,#{link}<script>,Oslo", "b,'; DROP,", "c,,Rome")
	d.apply(usual("hello", "#{userInfo.name} in #{userInfo.city|town}", ""))
	d.expectTally(d.run("hello"), campaign.Tally{Sent: 2, Failed: 1})
	d.expectRehearsed("a: #{link}<script> in Oslo", "b: '; DROP in town")
	d.Expect("SELECT ssoid, reason FROM deliveries WHERE outcome = 'failed'", `c,"no value for #{userInfo.name}"`)
}

func TestOptOutQuietHoursAndExpiry(t *testing.T) {
	onBothStores(t, func(t *testing.T, address string) {
		d := harnessOn(t, address, "")
		// It is noon in UTC, 23:00 in Sydney and 04:00 in Los Angeles.
		d.Load("users.csv", "ssoid,timezone,opt_out", "awake,,false", "out,,yes", "la,America/Los_Angeles,",
			"changed,America/Los_Angeles,", "sydney,Australia/Sydney,")
		d.apply(usual("offer", "typo", `, "expiry": "6h"`))
		d.expectTally(d.run("offer"), campaign.Tally{Sent: 1, Skipped: 1, Waiting: 3})
		d.Load("users.csv", "ssoid,opt_out", "changed,true")
		d.apply(usual("offer", "mended", `, "expiry": "6h"`))
		d.sendsDue(3*time.Hour+58*time.Minute, 0)
		d.sendsDue(2*time.Minute, 1)
		d.sendsDue(5*time.Hour, 0)
		d.expectRehearsed("awake: typo", "la: mended")
		d.Expect("SELECT ssoid, reason FROM deliveries WHERE outcome = 'suppressed' ORDER BY ALL", "changed,opt-out",
			"out,opt-out", "sydney,expired")
		d.expectTally(d.run("offer"), campaign.Tally{Sent: 1})
		d.expectRehearsed("awake: typo", "la: mended", "sydney: mended")
	})
}

func TestACapHoldsAcrossCampaigns(t *testing.T) {
	onBothStores(t, func(t *testing.T, address string) {
		d := harnessOn(t, address, "delivery: {caps: [{count: 2, per: 1d}]}")
		d.crowd(300)
		for _, id := range []string{"a", "b", "c"} {
			d.apply(usual(id, id, `, "at": "2027-01-04 12:00:00"`))
		}
		d.sendsDue(0, 600)
		d.Expect("SELECT count(DISTINCT ssoid), count(*) FROM deliveries WHERE reason = 'capped'", "300,300")
		d.apply(usual("d", "d", `, "at": "2027-01-05 12:00:00"`))
		d.sendsDue(day, 300)
	})
}

func TestTwoWorkersClaimEachMessageOnce(t *testing.T) {
	onBothStores(t, func(t *testing.T, address string) {
		hook := testserver.NewWebhook(t)
		d := harnessOn(t, address, hook.Settings("", "sms"))
		d.crowd(3000)
		other := d.c.Dispatcher
		d.restart(hook.Settings("", "sms"))
		ctx, stop := context.WithCancel(t.Context())
		var working sync.WaitGroup
		working.Go(func() { other.Run(ctx) })
		defer working.Wait()
		defer stop()
		d.apply(usual("offer", "hi", `, "rate": 5000`))
		d.expectTally(d.run("offer"), campaign.Tally{Sent: 3000})
		ids := map[string]bool{}
		for _, m := range hook.Accepted() {
			ids[m.ID] = true
		}
		if len(ids) != 3000 || len(hook.Accepted()) != 3000 {
			t.Errorf("%d ids in %d messages", len(ids), len(hook.Accepted()))
		}
	})
}

func TestStoppedOrPausedAfterTwoOfFour(t *testing.T) {
	for _, how := range []string{"stopped", "paused"} {
		hook := testserver.NewWebhook(t)
		d := newHarness(t, hook.Settings(", batch: 1, concurrency: 1", "sms"))
		d.crowd(4)
		d.apply(usual("offer", "hi", ""))
		ctx, stop := context.WithCancel(t.Context())
		hook.Answer(func(http.ResponseWriter, []testserver.Message) bool {
			if len(hook.Accepted()) == 1 && how == "stopped" {
				stop()
			} else if len(hook.Accepted()) == 1 {
				d.Must(d.c.SetState(t.Context(), "offer", delivery.Paused, ""))
			}
			return true
		})
		if _, err := d.c.Run(ctx, "offer", ""); len(hook.Accepted()) != 2 {
			t.Fatalf("%s after %d: %v", how, len(hook.Accepted()), err)
		}
		stop()
		d.Must(d.c.SetState(t.Context(), "offer", delivery.Active, ""))
		d.restart(hook.Settings("", "sms"))
		d.expectTally(d.run("offer"), campaign.Tally{Sent: 2})
		if len(hook.Accepted()) != 4 {
			t.Error(hook.Accepted())
		}
	}
}

func TestWebhookRetriesAndOneRefusalFailsAlone(t *testing.T) {
	hook := testserver.NewWebhook(t)
	d := newHarness(t, hook.Settings("", "sms"))
	d.Ticking = time.Now()
	d.crowd(50)
	elsewhere := httptest.NewServer(
		http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a redirect was followed") }))
	defer elsewhere.Close()
	var requests atomic.Int64
	var allowed atomic.Pointer[time.Time]
	hook.Answer(func(w http.ResponseWriter, batch []testserver.Message) bool {
		if until := allowed.Load(); until != nil && time.Now().Before(*until) {
			t.Error("Retry-After was not honoured")
		}
		switch n := requests.Add(1); {
		case n == 1:
			allowed.Store(new(time.Now().Add(time.Second)))
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusTooManyRequests)
		case n == 2:
			w.Header().Set("Location", elsewhere.URL)
			w.WriteHeader(http.StatusTemporaryRedirect)
		case n == 3:
			w.WriteHeader(http.StatusBadGateway)
		case slices.ContainsFunc(batch, func(m testserver.Message) bool { return m.SSOID == "u0017" }):
			w.WriteHeader(http.StatusUnprocessableEntity)
		default:
			return true
		}
		return false
	})
	d.apply(usual("offer", "hi", ""))
	d.expectTally(d.run("offer"), campaign.Tally{Sent: 49, Failed: 1})
	d.Expect("SELECT ssoid, reason FROM deliveries WHERE outcome = 'failed'",
		"u0017,refused with 422 Unprocessable Entity")
}

func TestAChannelsOwnProviderAndBody(t *testing.T) {
	bodies := make(chan string, 1)
	gateway := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		bodies <- string(body)
	}))
	defer gateway.Close()
	d := newHarness(t,
		`providers: {sms: {type: file}, sms/cl: {type: webhook, url: "`+gateway.URL+`", body: '{"mobile": "#{to}", `+
			`"text": "#{content}"}'}}`)
	d.Load("users.csv", "ssoid,phone,name", `ann,0123,"a"", ""mobile"": ""9"`)
	d.apply(`{"batchId": "x", "type": "usual", "everyone": true, "pushRules": [
		{"pushType": "sms", "channel": "cl", "to": "#{userInfo.phone}", "content": "#{userInfo.name}"}, ` +
		`{"pushType": "sms", "channel": "other", "content": "filed"}]}`)
	d.run("x")
	if body := <-bodies; body != `{"mobile": "0123", "text": "a\", \"mobile\": \"9"}` {
		t.Error(body)
	}
	d.expectRehearsed("ann: filed")
	if _, err := d.c.Apply(t.Context(), []byte(onLogin("hi", "")), ""); err == nil ||
		!strings.Contains(err.Error(), "no provider for app") {
		t.Error(err)
	}
}

func TestMessagesAndRecordsToKafka(t *testing.T) {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(2, "messages", "records"))
	if err != nil {
		t.Fatal(err)
	}
	defer cluster.Close()
	address := cluster.ListenAddrs()[0]
	d := newHarness(
		t,
		fmt.Sprintf(
			"providers: {sms: {type: kafka, url: 'kafka://%s/messages'}}\ndelivery: {records: 'kafka://%[1]s/records'}",
			address),
	)
	d.Load("users.csv", "ssoid,opt_out", "ann,", "bob,true")
	d.apply(usual("offer", "hi", ""))
	d.run("offer")
	client, err := kgo.NewClient(kgo.SeedBrokers(address), kgo.ConsumeTopics("messages", "records"))
	d.Must(err)
	defer client.Close()
	var got []string
	for len(got) < 3 {
		for record := range client.PollFetches(t.Context()).RecordsAll() {
			var value struct{ Content, Outcome string }
			d.Must(json.Unmarshal(record.Value, &value))
			got = append(got, fmt.Sprint(record.Topic, " ", string(record.Key), " ", value.Content, value.Outcome))
		}
	}
	slices.Sort(got)
	if !slices.Equal(got, []string{"messages ann hi", "records ann sent", "records bob suppressed"}) {
		t.Error(got)
	}
}

func TestARehearsalUsesUpNoOccurrence(t *testing.T) {
	d := newHarness(t, "")
	hook := testserver.NewWebhook(t)
	d.crowd(3)
	d.apply(usual("offer", "hi", ""))
	d.expectTally(d.run("offer"), campaign.Tally{Sent: 3})
	d.expectTally(d.run("offer"), campaign.Tally{})
	d.restart(hook.Settings("", "sms"))
	d.expectTally(d.run("offer"), campaign.Tally{Sent: 3})
	if r, err := d.c.Report(t.Context(), "offer"); r.Sent != 3 || r.Rehearsal || len(hook.Accepted()) != 3 {
		t.Error(r, err)
	}
}

func TestARestoredOutboxSendsNothingAgain(t *testing.T) {
	hook := testserver.NewWebhook(t)
	d := newHarness(t, hook.Settings("", "sms"))
	d.Load("users.csv", "ssoid,timezone", "ann,America/Los_Angeles")
	d.apply(usual("offer", "hi", ""))
	d.expectTally(d.run("offer"), campaign.Tally{Waiting: 1})
	path := warehouse.PrivatePath(d.Dir(), store.EmbeddedFile)
	old := d.Write("store.db", "")
	for _, suffix := range []string{"", "-wal"} {
		content, err := os.ReadFile(path + suffix)
		d.Must(errors.Join(err, os.WriteFile(old+suffix, content, 0o600)))
	}
	d.sendsDue(5*time.Hour, 1)
	restored, err := store.Open(t.Context(), store.Embedded, old)
	d.Must(err)
	defer restored.Close()
	d.Store = restored
	d.restart(hook.Settings("", "sms"))
	d.Load("users.csv", "ssoid", "bob")
	_, dueErr := d.c.RunDue(t.Context())
	if _, err := d.c.Run(t.Context(), "offer", ""); !errors.Is(err, campaign.ErrHeld) ||
		!errors.Is(dueErr, campaign.ErrHeld) {
		t.Fatal(err, dueErr)
	}
	d.Must(d.c.Adopt(t.Context()))
	d.run("offer")
	if len(hook.Accepted()) != 2 || hook.Accepted()[1].SSOID != "bob" {
		t.Error(hook.Accepted())
	}
}

func TestErasureReachesTheOutbox(t *testing.T) {
	d := newHarness(t, "delivery: {caps: [{count: 9, per: 1d}]}")
	d.Load("users.csv", "ssoid,timezone", "secret-one,", "secret-two,America/Los_Angeles", "kept,America/Los_Angeles")
	d.apply(usual("offer", "hi", `, "repeat": "1d"`))
	d.apply(onLogin("later", `, "after": "1d"`))
	d.track("secret-one", "login", "1", 0, "")
	d.run("offer")
	d.sendsDue(0, 0)
	_, err := erase.Eraser{
		Warehouse: d.Warehouse,
		Stores:    []store.Store{d.Store},
		Elsewhere: func(_ context.Context, ssoids []string) error {
			return provider.EraseFiles(provider.FilesDir(d.Dir()), ssoids)
		},
	}.Erase(t.Context(), []string{"secret-one", "secret-two"})
	d.Must(err)
	for _, suffix := range []string{"", "-wal"} {
		content, _ := os.ReadFile(warehouse.PrivatePath(d.Dir(), store.EmbeddedFile) + suffix)
		if strings.Contains(string(content), "secret-") {
			t.Error("the store still has an id")
		}
	}
	d.sendsDue(day+5*time.Hour, 1)
	d.expectRehearsed("kept: hi")
	d.Expect("SELECT ssoid FROM deliveries", "kept")
}

func TestConversionAgainstAHoldout(t *testing.T) {
	d := newHarness(t, "")
	d.crowd(1000)
	d.apply(usual("offer", "hi", `, "holdout": 0.2, "goal": {"event": "purchase", "within": "3d"}`))
	tally := d.run("offer")
	held := strings.Fields(d.Query("SELECT ssoid FROM deliveries WHERE reason = 'holdout'"))
	if len(held) < 150 || len(held) > 250 || tally.Sent+int64(len(held)) != 1000 {
		t.Fatal(tally, len(held))
	}
	events := []string{
		"ssoid,ts,name",
		held[0] + ",2027-01-05 10:00,purchase",
		held[1] + ",2027-01-04 11:00,purchase",
		held[2] + ",2027-01-08 10:00,purchase",
	}
	for _, message := range d.rehearsed()[:80] {
		events = append(events, message[:5]+",2027-01-05 10:00,purchase", message[:5]+",2027-01-06 10:00,purchase")
	}
	d.Load("events.csv", events...)
	d.Now = d.Now.Add(10 * day)
	r, err := d.c.Report(t.Context(), "offer")
	d.Must(err)
	v := r.Conversion
	if r.Matched != 1000 || v.Messaged.Converted != 80 || v.Holdout.Converted != 1 ||
		v.Holdout.Users != int64(len(held)) ||
		v.Lift.Low <= 0 {
		t.Fatalf("%+v %+v", r, v)
	}
	// Wilson's bounds are the rates from which the observed one lies 1.96 standard errors away.
	for _, bound := range []float64{v.Messaged.Low, v.Messaged.High} {
		z := math.Abs(v.Messaged.Rate-bound) / math.Sqrt(bound*(1-bound)/float64(v.Messaged.Users))
		if math.Abs(z-1.96) > 0.001 {
			t.Error(v.Messaged, z)
		}
	}
}
