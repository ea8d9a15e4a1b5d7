package main

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"healthctl/fixtures/testbed"
	"healthctl/internal/kafkaurl"
	"healthctl/internal/testserver"
	"healthctl/warehouse"
)

// bus is a site that follows the topic "changes" of its own broker.
type bus struct {
	*followed
	cluster *kfake.Cluster
}

func newBus(t *testing.T, partitions int32, options ...kfake.Opt) *bus {
	t.Helper()
	cluster, err := kfake.NewCluster(append(options, kfake.NumBrokers(1), kfake.SeedTopics(partitions, "changes"))...)
	must(t, err)
	t.Cleanup(cluster.Close)
	b := &bus{followed: declare(t, ""), cluster: cluster}
	b.url = "kafka://" + cluster.ListenAddrs()[0] + "/changes"
	return b
}

// follow declares the topic as complete, with more settings of the source, and tables that have the key id.
func (b *bus) follow(settings string, tables ...string) {
	text := fmt.Sprintf("sources: {bus: {url: %q, complete: true, %s}}\ntables:\n", b.url, settings)
	for _, table := range tables {
		name, more, _ := strings.Cut(table, ": ")
		text += fmt.Sprintf("  %s: {source: bus, key: [id], %s}\n", name, more)
	}
	b.declare(text)
}

func (b *bus) produce(partition int, messages ...string) {
	b.t.Helper()
	args := []string{"-P", "-b", b.cluster.ListenAddrs()[0], "-t", "changes", "-p", strconv.Itoa(partition)}
	args = append(args, "-X", "message.timeout.ms=20000")
	command := exec.CommandContext(b.t.Context(), testserver.Kcat.Need(b.t), args...)
	command.Stdin = strings.NewReader(testbed.Lines(messages...))
	if said, err := command.CombinedOutput(); err != nil {
		b.t.Fatalf("kcat: %v\n%s", err, said)
	}
}

func (b *bus) makeTopicAgain() {
	b.t.Helper()
	must(b.t, b.cluster.DeleteTopic("changes"))
	must(b.t, b.cluster.CreateTopic("changes", 1, nil))
}

func (b *bus) expectIDs(table, want string) {
	b.t.Helper()
	b.expect("SELECT id FROM "+table+" ORDER BY id", want)
}

func TestATopicOverTLSWithEachLogin(t *testing.T) {
	t.Parallel()
	// The test server of net/http has a certificate for 127.0.0.1.
	https := httptest.NewTLSServer(nil)
	https.Close()
	https.TLS.NextProtos = nil
	b := newBus(t, 1, kfake.TLS(https.TLS), kfake.EnableSASL(), kfake.Superuser("PLAIN", "plain", "p@ss"),
		kfake.Superuser("SCRAM-SHA-256", "scram-sha-256", "p@ss"),
		kfake.Superuser("SCRAM-SHA-512", "scram-sha-512", "p@ss"))
	ca := b.write("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: https.Certificate().Raw})))
	use := func(login, parameters string) {
		b.url = fmt.Sprintf("kafka://%s@%s/changes?%s", login, b.cluster.ListenAddrs()[0], parameters)
		b.follow("format: canal", "items")
	}
	secure := "tls=true&ca=" + ca
	for i, mechanism := range []string{"plain", "scram-sha-256", "scram-sha-512"} {
		use(mechanism+":p%40ss", secure+"&sasl="+mechanism)
		// kcat cannot log in to this broker, which lacks the first version of the SASL handshake.
		address, err := kafkaurl.Parse(b.url)
		must(t, err)
		producer, err := kgo.NewClient(append(address.Options, kgo.DefaultProduceTopic(address.Topic))...)
		must(t, err)
		must(t, producer.ProduceSync(t.Context(), kgo.StringRecord(canalRow("items", i, 0, 0))).FirstErr())
		producer.Close()
		b.sync()
	}
	b.expectIDs("items", "0 1 2")
	for _, c := range []struct{ login, parameters, want string }{
		{"plain:hunter2", secure + "&sasl=plain", "user and password"},
		{"scram-sha-512:hunter2", secure, "user and password"},
		{"plain:hunter2", "tls=true&sasl=plain", "ca=FILE"},
		{"plain:hunter2", "sasl=plain", "tls=true"},
		{"plain:hunter2", "ssl=true", `"ssl" is none of`},
	} {
		use(c.login, c.parameters)
		_, said := b.exits(exitFailed, "sync", "--once")
		if !strings.Contains(said, c.want) || strings.Contains(said, "hunter2") {
			t.Errorf("%s with %s must say %q, and not the password:\n%s", c.login, c.parameters, c.want, said)
		}
	}
}

func TestADebeziumTopicWithATableDeclaredTwice(t *testing.T) {
	t.Parallel()
	for settings, want := range map[string]string{
		"format: debezium":                   "-26588.24",
		"format: debezium, decimals: string": "1234.00",
	} {
		b := newBus(t, 1)
		const columns = `columns: {cost: "decimal(12,2)", at: time}`
		b.follow(settings, "costs: "+columns, "twin: table: costs, "+columns)
		b.produce(0, debeziumRow("costs", "r", `{"id":1,"cost":null,"at":null}`), debeziumRow("costs", "t", "null"),
			debeziumRow("costs", "c", `{"id":2,"cost":"1234","at":60000000}`))
		b.sync()
		b.expect("FROM costs UNION ALL FROM twin", fmt.Sprintf("2,%s,00:01:00 2,%[1]s,00:01:00", want))
	}
}

func TestATrimmedTopicNeedsADump(t *testing.T) {
	t.Parallel()
	b := newBus(t, 2)
	b.produce(1, canalRow("items", 1, 0, 0), canalRow("items", 2, 0, 0))
	must(t, b.cluster.DeleteRecords("changes", 1, 1))
	b.follow("format: canal", "items")
	b.says("partition 1 has lost its first 1 messages", exitFailed, "sync", "--once")
	b.follow("format: canal, after_dump: true", "items")
	b.exits(exitDone, "ingest", "--format", "canal", b.write("dump.jsonl", canalRow("items", 1, 0, 0)))
	b.sync()
	b.expectIDs("items", "1 2")

	t.Log("retention removes a message that was not read")
	b.produce(1, canalRow("items", 3, 0, 0), canalRow("items", 4, 0, 0))
	must(t, b.cluster.DeleteRecords("changes", 1, 3))
	b.says("no longer has the message at offset 2", exitFailed, "sync", "--once")
}

func TestATableThatIsDeclaredAfterATrimWaitsForATruncate(t *testing.T) {
	t.Parallel()
	b := newBus(t, 1)
	b.follow("format: canal", "items")
	b.produce(0, canalRow("notes", 1, 0, 0), canalRow("notes", 2, 0, 0))
	b.sync()
	must(t, b.cluster.DeleteRecords("changes", 0, 1))
	b.follow("format: canal", "items", "notes")
	b.says("notes is stopped: the topic changes is not complete", exitFailed, "sync", "--once")
	b.produce(0, canalTruncate("shop", "notes", 0, 0), canalRow("notes", 3, 0, 0))
	b.sync()
	b.expectIDs("notes", "3")
}

// storeBareOffsets gives the source the state that format 1 has.
func (b *bus) storeBareOffsets(offsets string) {
	b.t.Helper()
	w, err := warehouse.Open(b.t.Context(), warehouse.Options{Dir: b.data, Clock: time.Now})
	must(b.t, err)
	defer w.Close()
	var state map[string]json.RawMessage
	must(b.t, w.State(b.t.Context(), "source/bus", &state))
	position := decoded[map[string]any](b.t, string(state["position"]))
	for key, value := range position {
		if _, isDetail := value.(string); isDetail {
			position[key] = offsets
		}
	}
	old := map[string]any{"home": state["home"], "position": position, "tables": struct{}{}}
	must(b.t, w.Note(b.t.Context(), "source/bus", old))
}

func TestATopicThatIsMadeAgainIsRefused(t *testing.T) {
	t.Parallel()
	b := newBus(t, 1)
	b.follow("format: canal", "items")
	b.produce(0, canalRow("items", 1, 0, 0))
	b.sync()
	t.Log("a position of format 1 is followed, and gains the topic's id")
	b.produce(0, canalRow("items", 2, 0, 0), canalRow("items", 3, 0, 0))
	b.storeBareOffsets(`{"0":2}`)
	b.sync()
	b.expectIDs("items", "1 3")

	kill := b.start()
	b.produce(0, canalRow("items", 4, 0, 0))
	await(t, "the row", func() bool { return b.mirrored("SELECT max(id) FROM items") == "4" })
	b.makeTopicAgain()
	for id := 10; id < 15; id++ {
		b.produce(0, canalRow("items", id, 0, 0))
	}
	await(t, "the refusal", func() bool {
		said, _ := b.command("rollup", "status").CombinedOutput()
		return strings.Contains(string(said), "deleted and made again")
	})
	kill()
	b.says("deleted and made again", exitFailed, "sync", "--once")
	b.expectIDs("items", "1 3 4")
}

func TestATruncateIsOrderedAcrossPartitions(t *testing.T) {
	t.Parallel()
	b := newBus(t, 3)
	b.follow("format: canal", "early", "late")
	before := func(table string) { b.produce(1, canalRow(table, 1, 1000, 1), canalRow(table, 2, 5000, 4)) }
	after := func(table string) { b.produce(2, canalRow(table, 3, 5000, 6), canalRow(table, 4, 9000, 7)) }
	truncate := func(table string) {
		b.produce(0, canalRow(table, 5, 5000, 5), canalTruncate("shop", table, 5000, 5), canalRow(table, 6, 5000, 5))
	}
	t.Log("early gets its TRUNCATE before the other partitions' rows, and late after them")
	truncate("early")
	before("late")
	after("late")
	b.sync()
	b.expectIDs("late", "1 2 3 4")
	before("early")
	after("early")
	truncate("late")
	before("added")
	after("added")
	truncate("added")
	b.produce(0, canalTruncate("shop_test", "late", 20000, 9))
	b.sync()
	b.follow("format: canal", "early", "late", "added")
	b.sync()
	for _, table := range []string{"early", "late", "added"} {
		b.expectIDs(table, "3 4 6")
	}

	t.Log("a table cannot be declared later if rows from after its TRUNCATE may be gone")
	must(t, b.cluster.DeleteRecords("changes", 2, 1))
	b.follow("format: canal", "early", "twin: table: late")
	b.says("twin is stopped: partition 2 has lost", exitFailed, "sync", "--once")
}

func TestATruncateWithoutAnOrderStopsOnlyItsTable(t *testing.T) {
	t.Parallel()
	b := newBus(t, 3)
	b.follow("format: canal", "items", "twice", "notes", "either")
	b.produce(0, canalTruncate("shop", "items", 5000, 5), canalTruncate("shop", "twice", 0, 0),
		canalTruncate("shop_test", "notes", 5000, 5),
		canalTruncate("shop", "either", 5000, 5), canalTruncate("shop_test", "either", 6000, 6))
	b.produce(1, canalRow("items", 1, 5000, 5), canalTruncate("shop", "twice", 0, 0), canalRow("notes", 1, 1000, 1))
	_, said := b.exits(exitFailed, "sync", "--once")
	for _, want := range []string{"items is stopped", "twice is stopped", "read_from", "both emptied"} {
		if !strings.Contains(said, want) {
			t.Errorf("sync does not say %q:\n%s", want, said)
		}
	}
	b.expectIDs("notes", "1")

	t.Log("a later TRUNCATE settles it")
	b.follow("format: canal", "items", "notes")
	b.produce(0, canalTruncate("shop", "items", 8000, 8))
	b.produce(1, canalRow("items", 2, 9000, 9))
	b.sync()
	b.expectIDs("items", "2")

	b.produce(2, canalRowIn("shop_test", "items", 3, 8000, 8))
	b.says("`table: shop.items`", exitRejected, "sync", "--once")
	b.expectIDs("items", "2")
}
