package main

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"net"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"healthctl/etl/cdc"
	"healthctl/internal/config"
	"healthctl/internal/testserver"
	"healthctl/warehouse"
)

// current returns the instant up to which the only source is mirrored, as campaigns read it.
func (f *followed) current() time.Time {
	f.t.Helper()
	settings, err := config.Load(f.settings, config.Settings{})
	must(f.t, err)
	// By the real clock, the times that the commands store may seem to come from a wrong one.
	commandsClock := func() time.Time { return time.Date(2027, time.January, 4, 12, 0, 0, 0, time.UTC) }
	w, err := warehouse.Open(f.t.Context(), warehouse.Options{Dir: f.data, Clock: commandsClock})
	must(f.t, err)
	defer w.Close()
	sources := cdc.Sources{Warehouse: w, Sources: settings.Sources}
	sources.Tables = settings.Tables
	statuses, err := sources.Status(f.t.Context())
	must(f.t, err)
	return statuses[0].Current
}

func (f *followed) awaitCurrentOtherThan(old time.Time) (current time.Time) {
	f.t.Helper()
	f.eventually(func() string {
		current = f.current()
		if current.Equal(old) || current.IsZero() {
			return "the source does not catch up"
		}
		return ""
	})
	return current
}

// throughProxy returns a URL that reaches the same server through a proxy.
func throughProxy(t *testing.T, address string) (string, *testserver.Proxy) {
	t.Helper()
	u, err := url.Parse(address)
	must(t, err)
	proxy := testserver.NewProxy(t, u.Host)
	u.Host = proxy.Address
	return u.String(), proxy
}

func followPostgres(t *testing.T, server *testserver.Postgres) *followed {
	t.Helper()
	address, err := server.NewDatabase(t.Context())
	must(t, err)
	f := declare(t, sourceAt(address)+adsSettings)
	f.db, err = sql.Open("pgx", address)
	f.connected(address, err)
	return f
}

const loansSettings = "tables: {loans: {source: ads, key: [id]}}\n"

// catchesUp checks a source whose table loans gets a row, in a transaction of its own, from each call of write.
func catchesUp(f *followed, proxy *testserver.Proxy, write func(id int, note string)) {
	write(0, "")
	f.sync()
	before := f.current()
	if before.IsZero() {
		f.t.Fatal("sync --once did not catch up")
	}

	const backlog = 200
	for id := 1; id < backlog; id++ {
		write(id, strings.Repeat("x", 1000))
	}
	proxy.Set(testserver.SlowLink)
	defer f.start()()
	current := f.awaitCurrentOtherThan(before)
	proxy.Set(testserver.StalledLink)
	f.expect("SELECT count(*) FROM loans", fmt.Sprint(backlog))
	proxy.Set(testserver.FastLink)

	f.t.Log("idle")
	for range 3 {
		current = f.awaitCurrentOtherThan(current)
	}

	f.t.Log("under writes without a pause")
	done := make(chan struct{})
	var writing sync.WaitGroup
	defer writing.Wait()
	defer close(done)
	writing.Go(func() {
		for id := backlog; ; id++ {
			select {
			case <-done:
				return
			case <-time.After(time.Millisecond):
				write(id, "")
			}
		}
	})
	for range 4 {
		current = f.awaitCurrentOtherThan(current)
	}
}

func databaseCatchesUp(f *followed) {
	address, proxy := throughProxy(f.t, f.url)
	f.declare(sourceAt(address) + loansSettings)
	f.exec("CREATE TABLE loans (id INT PRIMARY KEY, note TEXT)")
	catchesUp(f, proxy, func(id int, note string) { f.exec("INSERT INTO loans VALUES (%d, '%s')", id, note) })
}

// advertised is a listener that gives another address as its own.
type advertised struct {
	net.Listener
	address net.Addr
}

func (a advertised) Addr() net.Addr { return a.address }

// proxiedTopic starts a broker that is reached only through a proxy, and returns a source for its topic.
func proxiedTopic(t *testing.T) (source string, proxy *testserver.Proxy, produce func(key, message string)) {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	proxy = testserver.NewProxy(t, listener.Addr().String())
	address, err := net.ResolveTCPAddr("tcp", proxy.Address)
	must(t, err)
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(3, "changes"),
		kfake.ListenFn(func(string, string) (net.Listener, error) { return advertised{listener, address}, nil }))
	must(t, err)
	t.Cleanup(cluster.Close)
	client, err := kgo.NewClient(kgo.SeedBrokers(proxy.Address), kgo.ProducerBatchCompression(kgo.NoCompression()))
	must(t, err)
	t.Cleanup(client.Close)
	source = sourceAt("kafka://"+proxy.Address+"/changes") + "    format: json\n    complete: true\n"
	return source, proxy, func(key, message string) {
		record := &kgo.Record{Topic: "changes", Key: []byte(key), Value: []byte(message)}
		must(t, client.ProduceSync(t.Context(), record).FirstErr())
	}
}

func TestATopicIsCurrentOnlyAtItsEnd(t *testing.T) {
	t.Parallel()
	source, proxy, produce := proxiedTopic(t)
	catchesUp(declare(t, source+loansSettings), proxy, func(id int, note string) {
		produce(fmt.Sprint(id), fmt.Sprintf(`{"id": %d, "note": %q}`, id, note))
	})
}

func TestATableDeclaredLaterGetsTheTopicsEarlierMessages(t *testing.T) {
	t.Parallel()
	source, _, produce := proxiedTopic(t)
	const declared = "tables:\n  loans: {source: ads, key: [id]}\n  fees: {source: ads, key: [id]}\n"
	f := declare(t, source+declared)
	produce("1", `{"table": "loans", "id": 1}`)
	produce("2", `{"table": "debts", "id": 2}`)
	produce("3", `{"table": "debts", "id": 3}`)
	f.sync()
	f.declare(source + declared + "  debts: {source: ads, key: [id]}")
	if !f.current().IsZero() {
		t.Error("the source is current without the new table")
	}
	produce("3", `{"table": "debts", "id": 3, "deleted": true}`)
	produce("4", `{"table": "debts", "id": 4}`)
	f.sync()
	f.expect("SELECT id FROM debts ORDER BY id", "2 4")
	f.expect("SELECT id FROM loans", "1")
}

func TestChecksMakeNoConsumerGroup(t *testing.T) {
	t.Parallel()
	source, proxy, produce := proxiedTopic(t)
	f := declare(t, source+loansSettings)
	produce("1", `{"id": 1}`)
	f.load("users.csv", "ssoid", "u1")
	before := f.storedState()
	f.runChecks()
	admin, err := kadm.NewOptClient(kgo.SeedBrokers(proxy.Address))
	must(t, err)
	defer admin.Close()
	groups, err := admin.ListGroups(t.Context())
	must(t, err)
	if len(groups) > 0 || f.storedState() != before {
		t.Errorf("the checks wrote to the warehouse, or made the groups %v", groups.Groups())
	}
}

// sourceState returns what `rollup status` says of the only source: its tables' states, and whether it has a lag.
func (f *followed) sourceState(code int) string {
	f.t.Helper()
	out, _ := f.exits(code, "rollup", "status", "--json")
	var status struct {
		Sources []struct {
			Running    bool
			LagSeconds *float64
			Copying    []string
			Tables     []struct{ Name, State string }
		}
	}
	must(f.t, json.Unmarshal([]byte(out), &status))
	s := status.Sources[0]
	return fmt.Sprintf("%v running=%t lag=%t copying=%v", s.Tables, s.Running, s.LagSeconds != nil, s.Copying)
}

func (f *followed) expectSourceState(code int, want string) {
	f.t.Helper()
	if got := f.sourceState(code); got != want {
		f.t.Fatalf("\n got %s\nwant %s", got, want)
	}
}

func eachTableHasItsOwnState(f *followed) {
	address, proxy := throughProxy(f.t, f.url)
	f.declare(sourceAt(address) + "tables: {channels: {source: ads, key: [channel]}}")
	f.sync()
	f.expectSourceState(exitDone, "[{channels copied}] running=false lag=true copying=[]")

	f.exec("CREATE TABLE loans (id INT PRIMARY KEY, note LONGTEXT); INSERT INTO loans VALUES (1, repeat('x', 4000000))")
	f.declare(sourceAt(address) + "tables: {channels: {source: ads, key: [channel]}, loans: {source: ads, key: [id]}}")
	const uncopied = "[{channels copied} {loans never copied}] running=false lag=false copying=[]"
	f.expectSourceState(exitFailed, uncopied)
	if !f.current().IsZero() {
		f.t.Error("the source is current without the new table")
	}

	proxy.Set(testserver.SlowLink)
	kill := f.start()
	f.eventually(func() string {
		out, _ := f.command("rollup", "status").Output()
		if !strings.Contains(string(out), "loans: copying") {
			return string(out)
		}
		return ""
	})
	f.expectSourceState(exitDone, "[{channels following} {loans copying}] running=true lag=false copying=[loans]")
	kill()
	f.expectSourceState(exitFailed, uncopied)
	proxy.Set(testserver.FastLink)
	f.sync()
	f.expectSourceState(exitDone, "[{channels copied} {loans copied}] running=false lag=true copying=[]")
}

func aWrongPasswordIsAProblemUntilSyncSucceeds(f *followed) {
	f.sync()
	f.declare(sourceAt(strings.Replace(f.url, "root", "root:hush-hush", 1)) + adsSettings)
	f.says("Access denied", exitFailed, "sync", "--once")
	// The stored trouble is shown although the server would answer now.
	f.declare(sourceAt(f.url) + adsSettings)
	f.says("Access denied", exitFailed, "rollup", "status")
	f.sync()
	f.exits(exitDone, "rollup", "status")
}

func aCheckDoesNotCutOffARunningSync(f *followed) {
	f.sync()
	before := f.current()
	defer f.start()()
	f.awaitCurrentOtherThan(before)
	const readers = "SELECT id FROM information_schema.processlist WHERE command LIKE 'Binlog Dump%' ORDER BY " +
		"id DESC LIMIT 1"
	reader := f.remote(readers)
	f.exits(exitDone, "doctor")
	if f.remote(
		"SELECT count(*) FROM information_schema.processlist WHERE command <> 'Killed' AND id = "+reader) != "1" {
		f.t.Error("the reader of the binlog was ended")
	}
}
