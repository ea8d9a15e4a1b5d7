package main

import (
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/segmentio/analytics-go/v3"

	"healthctl/internal/testserver"
)

const lendingSettings = `
timezone: UTC
tables:
  loans: {source: ads, key: [id], into: events, set: {name: loan}, map: {ssoid: user_id, ts: made_at, loan_id: id}}
  repayments: {source: ads, key: [id], into: events, set: {name: repayment}, map: {ssoid: user_id, ts: made_at}}
`

func TestALoanWithoutARepaymentIsChasedAMonthLater(t *testing.T) {
	t.Parallel()
	hook := testserver.NewWebhook(t)
	f := followMySQL(t, testserver.NewMySQL(t, testserver.MySQLServer))
	f.declare(sourceAt(f.url) + lendingSettings + hook.Settings("", "sms"))
	f.exec(`CREATE TABLE loans (id INT PRIMARY KEY, user_id VARCHAR(20), made_at DATETIME, owed DECIMAL(10,2));
		CREATE TABLE repayments (id INT PRIMARY KEY, user_id VARCHAR(20), made_at DATETIME, loan_id INT)`)
	f.sync()
	f.line("campaign", "apply", "../../docs/examples/campaigns/5-not-after.json")
	f.line(
		"campaign",
		"apply",
		f.write(
			"owing.json",
			`{"batchId": "owing", "type": "trigger", "triggerEvent": "loan", "pushRules": [{"pushType": "sms",
				"content": "x"}],
		"after": "1M", "statusConditions": [{"name": "related", "table": "loans", "function": "sum",
			"field": "owed", "range": {"left": 1000000}}]}`,
		),
	)
	s := f.serve()
	kill := f.start()
	f.exec(
		"INSERT INTO loans VALUES (1, 'owes', '2027-01-04 12:00:05', 100), (2, 'repaid', '2027-01-04 12:00:05', " +
			"100), (3, 'just-in-time', '2027-01-04 12:00:05', 100)",
	)
	f.exec("INSERT INTO repayments VALUES (2, 'repaid', '2027-01-05 09:00:00', 2)")
	await(t, "the timers",
		func() bool { return strings.Count(f.line("campaign", "list", "--json"), `"delayed":3`) == 2 })
	kill()
	s.stop(syscall.SIGKILL)

	f.line("sync", "--once", "--now", "2027-02-04T12:00:00Z")
	f.says(`"sent":0`, exitDone, "campaign", "run", "--json", "--now", "2027-02-04T12:00:00Z")
	// With sync down the last repayment is not known, so nobody is chased.
	f.exec("INSERT INTO repayments VALUES (1, 'just-in-time', '2027-02-04 12:00:04', 3); UPDATE loans SET owed = 101")
	const later = "2027-02-04T12:30:00Z"
	f.says(`"sent":0`, exitDone, "campaign", "run", "--json", "--now", later)
	// A rule that has lost its column waits, says so, and holds up no other.
	f.exec("ALTER TABLE loans DROP COLUMN owed")
	f.line("sync", "--once", "--now", later)
	s = f.serve("--now", later)
	await(t, "the message",
		func() bool { return len(hook.Accepted()) > 0 && strings.Contains(s.log.String(), `owing waits`) })
	s.stop(syscall.SIGTERM)
	f.says(`loans has no column "owed"`, exitFailed, "campaign", "run", "--now", later)
	if got := hook.Accepted(); len(got) != 1 || got[0].SSOID != "owes" ||
		got[0].Content != "Hello, a repayment on loan 1 is due." {
		t.Error(got)
	}
}

type segmentResults chan error

func (r segmentResults) Success(analytics.Message)              { r <- nil }
func (r segmentResults) Failure(_ analytics.Message, err error) { r <- err }

func TestEventsFromSegmentsClientAndFromKafka(t *testing.T) {
	t.Parallel()
	hook := testserver.NewWebhook(t)
	source, produce := topic(t)
	f := declare(t, "sources:\n"+strings.Replace(source, "canal", "json", 1)+"    complete: true\n"+
		"tables: {clicks: {source: bus, key: [id], into: events}}\n"+hook.Settings("", "app"))
	f.line("init")
	f.line(
		"campaign",
		"apply",
		f.write("rule.json", `{"batchId": "thanks", "type": "trigger", "triggerEvent": "Order Completed",
		"pushRules": [{"pushType": "app",
			"content": "#{userInfo.name|Friend}: #{event.name} for #{event.unitPrice}"}]}`),
	)
	token := f.token("ingest")
	s := f.serve()
	results := make(segmentResults, 10)
	defer f.start()()
	segment, err := analytics.NewWithConfig(token, analytics.Config{Endpoint: s.url, Callback: results})
	must(t, err)
	// The library stamps its calls by the real clock, which is not the server's.
	order := analytics.Track{
		UserId:     "007",
		Event:      "Order Completed",
		MessageId:  "m1",
		Properties: analytics.Properties{"name": "Shoes", "unitPrice": 59.5, "ssoid": "x", "deleted": true},
	}
	for _, message := range []analytics.Message{analytics.Identify{UserId: "007",
		Traits: analytics.Traits{"name": "Ann", "tags": []string{"run"}}}, order, order,
		analytics.Track{AnonymousId: "nobody", Event: "Viewed"}} {
		must(t, segment.Enqueue(message))
	}
	must(t, segment.Close())
	for range 4 {
		must(t, <-results)
	}
	produce(
		`{"id": "k1", "ssoid": "bob", "name": "Order Completed", "ts": "2027-01-04T12:00:00Z", ` +
			`"property_name": "Socks", "unitPrice": 3}`,
	)
	await(t, "the messages", func() bool { return len(hook.Accepted()) >= 2 })
	if got := fmt.Sprint(hook.Accepted()); !strings.Contains(got, "Ann: Shoes for 59.5") ||
		!strings.Contains(got, "Friend: Socks for 3") {
		t.Error(got)
	}
	f.expect("SELECT ssoid, id FROM events ORDER BY ALL", "007,m1 bob,k1")
	if n := f.line(
		"campaign",
		"audience",
		f.write("tag.json", `{"statusConditions": [{"name": "contains", "field": "tags", "value": "run"}]}`),
	); n != "007" {
		t.Error(n)
	}
	s.expect(200, http.MethodPost, "/v1/track", "", `{"writeKey": "`+token+`", "userId": 7, "event": "Viewed"}`)
	for _, body := range []string{
		`{"userId": "a"}`, `{"event": "a"}`, `{"userId": "a", "event": "b", "timestamp": "soon"}`, `[1]`, `{`,
		`{"userId": "a", "event": "b", "properties": 5}`,
	} {
		s.expect(400, http.MethodPost, "/v1/track", token, body)
	}
}
