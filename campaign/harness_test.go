package campaign_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"healthctl/campaign"
	"healthctl/etl"
	"healthctl/fixtures/testbed"
	"healthctl/internal/config"
	"healthctl/internal/logging"
	"healthctl/internal/store"
	"healthctl/internal/testserver"
	"healthctl/reports"
	"healthctl/rules/audience"
)

// harness is a warehouse with its campaigns, at noon on Monday 4 January 2027.
type harness struct {
	*testbed.Bed
	t *testing.T
	c *campaign.Campaigns
	// options are those that c was opened with.
	options campaign.Options
}

func newHarness(t *testing.T, settings string) *harness {
	return harnessOn(t, store.Embedded, settings)
}

func harnessOn(t *testing.T, address, settings string) *harness {
	t.Helper()
	d := &harness{Bed: testbed.NewWithStore(t, address), t: t}
	d.restart(settings)
	return d
}

// onBothStores runs a test with the embedded store, and with MongoDB.
func onBothStores(t *testing.T, test func(t *testing.T, address string)) {
	t.Run("embedded", func(t *testing.T) { test(t, store.Embedded) })
	t.Run("mongodb", func(t *testing.T) { test(t, newMongoDatabase(t)) })
}

// restart opens the campaigns anew, as another process would.
func (d *harness) restart(settings string) {
	d.t.Helper()
	loaded, err := config.Load(d.Write("settings.yaml", settings), config.Settings{})
	d.Must(err)
	d.Options.Declared, d.Options.Zone = loaded.Tables, loaded.Zone
	book := &reports.RuleBook{Store: d.Store}
	d.Must(book.Reload(d.t.Context()))
	logger := logging.New(d.t.Output(), time.Now)
	uploads := &etl.Uploads{Warehouse: d.Warehouse, Options: d.Options, Logger: logger}
	uploads.Options.Retention = loaded.Retention
	d.t.Cleanup(func() { d.Must(uploads.Close()) })
	d.options = campaign.Options{
		Config:    loaded,
		Warehouse: d.Warehouse,
		Store:     d.Store,
		Rules:     book,
		Uploads:   uploads,
		Logger:    logger,
	}
	d.open()
}

func (d *harness) open() {
	d.t.Helper()
	opened, err := campaign.Open(d.options)
	d.Must(err)
	d.c = opened
	d.t.Cleanup(func() { d.Must(opened.Close()) })
}

func (d *harness) parse(rule string) *audience.Rule {
	d.t.Helper()
	r, err := audience.Parse([]byte(rule), d.c.Zone)
	d.Must(err)
	return r
}

func where(conditions ...string) string {
	return `{"statusConditions": [` + strings.Join(conditions, ", ") + `]}`
}

func not(condition string) string { return `{"name": "not", "conditions": [` + condition + `]}` }

func (d *harness) audience(rule string) (ssoids []string) {
	d.t.Helper()
	if err := d.c.Each(d.t.Context(), d.parse(rule), func(ssoid string) error {
		ssoids = append(ssoids, ssoid)
		return nil
	}); err != nil {
		d.t.Fatalf("%s\n%v", rule, err)
	}
	return ssoids
}

func (d *harness) matches(rule, want string) {
	d.t.Helper()
	if got := strings.Join(d.audience(rule), " "); got != want {
		d.t.Errorf("%s\nmatches %q, want %q", rule, got, want)
	}
}

func (d *harness) apply(rule string) {
	d.t.Helper()
	_, err := d.c.Apply(d.t.Context(), []byte(rule), "a test")
	d.Must(err)
}

// usual returns a rule for everyone, with more keys such as `, "rate": 5`.
func usual(id, content, more string) string {
	return fmt.Sprintf(
		`{"batchId": %q, "type": "usual", "everyone": true, "pushRules": [{"pushType": "sms", "content": %q}]%s}`, id,
		content, more)
}

func (d *harness) run(id string) campaign.Tally {
	d.t.Helper()
	tally, err := d.c.Run(d.t.Context(), id, "a test")
	d.Must(err)
	return tally
}

// sendsDue moves the clock on, and expects so many messages to be sent.
func (d *harness) sendsDue(after time.Duration, want int64) {
	d.t.Helper()
	d.Now = d.Now.Add(after)
	if tally, err := d.c.RunDue(d.t.Context()); err != nil || tally.Sent != want {
		d.t.Fatalf("at %s: %+v, %v; want %d sent", d.Now, tally, err, want)
	}
}

// track sends a live event, which happened some time ago, with more keys such as `, "amount": 5`.
func (d *harness) track(ssoid, name, id string, ago time.Duration, more string) {
	d.t.Helper()
	line := fmt.Sprintf(`{"ssoid": %q, "name": %q, "id": %q, "ts": %q%s}`, ssoid, name, id,
		d.Now.Add(-ago).Format(time.RFC3339), more)
	result, err := d.options.Uploads.Load(d.t.Context(),
		etl.Upload{ReadOptions: etl.ReadOptions{Table: "events"}, Content: []byte(line), Live: true})
	d.Must(err)
	if result.Rows != 1 {
		d.t.Fatalf("%s: %+v", line, result)
	}
}

// rehearsed returns the messages in the outbox's files, each as its user and its content, in order.
func (d *harness) rehearsed() (messages []string) {
	d.t.Helper()
	dir := filepath.Join(d.Dir(), "outbox")
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		text, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		d.Must(err)
		for lines := bufio.NewScanner(strings.NewReader(string(text))); lines.Scan(); {
			var m testserver.Message
			d.Must(json.Unmarshal(lines.Bytes(), &m))
			messages = append(messages, m.SSOID+": "+m.Content)
		}
	}
	return slices.Sorted(slices.Values(messages))
}

func (d *harness) expectRehearsed(want ...string) {
	d.t.Helper()
	if got := d.rehearsed(); !slices.Equal(got, want) {
		d.t.Errorf("the files have %q, want %q", got, want)
	}
}

func example(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("..", "docs", "examples", "campaigns", name+".json"))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

const day = 24 * time.Hour
