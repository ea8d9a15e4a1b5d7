package main

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"healthctl/campaign"
	"healthctl/campaign/delivery"
	"healthctl/internal/calendar"
	"healthctl/internal/config"
	"healthctl/internal/store"
	"healthctl/internal/testserver"
	"healthctl/warehouse"
)

// lender follows three users who each owe money.
type lender struct {
	*followed
	hook *testserver.Webhook
}

const (
	membersTable = "  members: {source: ads, key: [id], into: users, map: {ssoid: id}}\n"
	debtsTable   = "  debts: {source: ads, key: [ssoid]}\n"
	owing        = `"statusConditions": [{"name": "related", "table": "debts",
		"function": "sum", "field": "owed", "range": {"left": 1}}]`
	// cy has no debt any more, and bob wants no message.
	paidAndOptedOut = "UPDATE debts SET owed = 0 WHERE ssoid = 'cy'; " +
		"UPDATE members SET opt_out = 'true' WHERE id = 'bob'"
)

// january returns the flag for a time in that month.
func january(day int, clock string) string {
	return fmt.Sprintf("--now=2027-01-%02dT%s:00Z", day, clock)
}

func newLender(t *testing.T, server *testserver.MySQL, store, tables string) lender {
	l := lender{followMySQL(t, server), testserver.NewWebhook(t)}
	l.store = store
	l.declare(sourceAt(l.url) + "timezone: UTC\npublic_url: https://health.example.com\ntables:\n" + tables +
		l.hook.Settings("", "sms", "app"))
	l.exec(`CREATE TABLE members (id VARCHAR(20) PRIMARY KEY, opt_out VARCHAR(5));
		CREATE TABLE debts (ssoid VARCHAR(20) PRIMARY KEY, owed INT);
		INSERT INTO members VALUES ('ann', 'false'), ('bob', 'false'), ('cy', 'false');
		INSERT INTO debts VALUES ('ann', 5), ('bob', 5), ('cy', 5)`)
	l.sync()
	return l
}

func (l lender) applyRule(id, keys string) {
	rule := fmt.Sprintf(`{"batchId": %q, %s, "pushRules": [{"pushType": "sms", "content": "pay"}]}`, id, keys)
	l.line("campaign", "apply", l.write(id+".json", rule))
}

// expectSent compares all that the provider has had, each message as its campaign and user.
func (l lender) expectSent(want string) {
	l.t.Helper()
	var got []string
	for _, m := range l.hook.Accepted() {
		got = append(got, m.BatchID+":"+m.SSOID)
	}
	slices.Sort(got)
	if strings.Join(got, " ") != want {
		l.t.Fatalf("the provider has had %q, want %q", got, want)
	}
}

// expectWaiting compares the campaigns that are a problem at a time, since they wait for the source.
func (l lender) expectWaiting(now, want string) {
	l.t.Helper()
	ctx := l.t.Context()
	settings, err := config.Load(l.settings, config.Settings{})
	must(l.t, err)
	at, err := time.Parse(time.RFC3339, strings.TrimPrefix(now, "--now="))
	must(l.t, err)
	w, err := warehouse.Open(ctx, warehouse.Options{Dir: l.data, Memory: 1 << 30, Clock: calendar.StartingAt(at)})
	must(l.t, err)
	defer w.Close()
	s, err := store.Open(ctx, l.store, warehouse.PrivatePath(l.data, store.EmbeddedFile))
	must(l.t, err)
	defer s.Close()
	problems, err := campaign.Monitor{Config: settings, Warehouse: w, Store: s}.Problems(ctx)
	must(l.t, err)
	var names []string
	for _, p := range problems {
		names = append(names, p.Name)
		if !strings.Contains(p.Cause, "waits for the source ads") {
			l.t.Errorf("%+v", p)
		}
	}
	slices.Sort(names)
	if strings.Join(names, " ") != want {
		l.t.Fatalf("the problems are %+v, want those of %q", problems, want)
	}
}

func TestCampaignsWaitForTheirSources(t *testing.T) {
	t.Parallel()
	server := testserver.NewMySQL(t, testserver.MariaDBServer)
	mongo := testserver.NewMongo(t)
	for name, test := range map[string]func(lender){"choosing": choosingWaits, "leaving": leavingWaits} {
		for kind, address := range map[string]string{"embedded": store.Embedded, "mongodb": mongo.NewDatabase()} {
			t.Run(name+"/"+kind, func(t *testing.T) { test(newLender(t, server, address, membersTable+debtsTable)) })
		}
	}
	t.Run("worker", func(t *testing.T) { aWorkerWaits(newLender(t, server, mongo.NewDatabase(), membersTable)) })
	t.Run("unrelated", func(t *testing.T) {
		l := newLender(t, server, store.Embedded, debtsTable)
		l.load("users.csv", "ssoid", "ann")
		l.applyRule("news", `"type": "usual", "everyone": true`)
		l.line("campaign", "run", "news", "--yes", january(7, "12:00"))
		l.expectSent("news:ann")
	})
}

func choosingWaits(l lender) {
	l.applyRule("daily", `"type": "usual", "schedule": "0 12 * * *", `+owing)
	l.applyRule("timed", `"type": "usual", "at": "2027-01-07 12:00:00", `+owing)
	l.applyRule("manual", `"type": "usual", `+owing)
	l.applyRule("trigger", `"type": "trigger", "triggerEvent": "login", "after": "3d"`)
	token := l.token("ingest")
	s := l.serve()
	for _, user := range []string{"ann", "bob"} {
		s.expect(200, "POST", "/v1/track", token,
			`{"userId": "`+user+`", "event": "login", "timestamp": "2027-01-04T12:00:30Z"}`)
	}
	s.stop(syscall.SIGTERM)
	l.exec(paidAndOptedOut)
	l.line("campaign", "run", january(7, "12:01"))
	l.expectSent("")
	l.says("waits for the source ads", exitFailed, "campaign", "run", "manual", "--yes", january(7, "12:01"))
	l.expectWaiting(january(7, "12:02"), "daily manual timed trigger")

	// A sync from four minutes before they were due is enough, however much later they are sent.
	l.line("sync", "--once", january(7, "11:57"))
	l.expectWaiting(january(7, "12:02"), "")
	l.line("campaign", "run", january(7, "15:00"))
	l.expectSent("daily:ann manual:ann timed:ann trigger:ann")
}

func leavingWaits(l lender) {
	l.load("daily.csv", "ssoid,day,steps", "ann,2027-01-02,500", "bob,2027-01-02,500")
	l.line("weekly", "run")
	l.applyRule("chase", `"type": "usual", "expiry": "12h", `+owing)
	l.line("sync", "--once", january(4, "23:00"))
	l.says(`"waiting":3`, exitDone, "campaign", "run", "chase", "--yes", "--json", january(4, "23:01"))
	l.says(`"waiting":2`, exitDone, "weekly", "push", "--json", january(4, "23:01"))
	l.exec(paidAndOptedOut)
	l.says(`"waiting":5`, exitDone, "campaign", "run", "--json", january(5, "08:30"))
	l.says("waits for the source ads", exitDone, "campaign", "run", january(9, "12:00"))
	l.expectSent("")
	l.expectWaiting(january(9, "12:00"), "chase "+delivery.Weekly)
	l.line("sync", "--once", january(9, "12:00"))
	l.line("campaign", "run", january(9, "12:30"))
	l.expectSent("chase:ann weekly:ann")
	l.expectWaiting(january(9, "12:30"), "")
}

func aWorkerWaits(l lender) {
	l.applyRule("news", `"type": "usual", "everyone": true`)
	l.line("sync", "--once", january(4, "23:00"))
	l.line("campaign", "run", "news", "--yes", january(4, "23:01"))
	l.exec(paidAndOptedOut)
	worker := l.command("campaign", "deliver", "--data", l.t.TempDir(), january(5, "09:00"))
	must(l.t, worker.Start())
	defer func() {
		must(l.t, worker.Process.Signal(syscall.SIGTERM))
		must(l.t, worker.Wait())
	}()
	s, err := store.Open(l.t.Context(), l.store, "")
	must(l.t, err)
	defer s.Close()
	await(l.t, "the worker to set the messages aside", func() bool {
		stalled, err := delivery.Waiting(l.t.Context(), s.Batches(), delivery.SendingStalled)
		return err == nil && stalled["news"] == 3
	})
	l.expectSent("")
	l.line("sync", "--once", january(5, "09:00"))
	// This sends nothing itself, and tells the store how far the source has come.
	l.line("campaign", "resume", "news", january(5, "09:00"))
	await(l.t, "the messages", func() bool { return len(l.hook.Accepted()) >= 2 })
	l.expectSent("news:ann news:cy")
}
