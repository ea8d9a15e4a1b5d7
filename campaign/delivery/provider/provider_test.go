package provider_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"healthctl/campaign/delivery/provider"
	"healthctl/internal/config"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func monday() time.Time { return time.Date(2027, time.January, 4, 12, 0, 0, 0, time.UTC) }

func open(t *testing.T, settings config.Provider, dir string) provider.Provider {
	t.Helper()
	p, err := provider.Open("sms/cl", settings, dir, monday)
	must(t, err)
	t.Cleanup(func() { must(t, p.Close()) })
	return p
}

func sms(ssoid, content string) []provider.Envelope {
	payload := provider.Payload{PushType: "sms", Content: content}
	return []provider.Envelope{{ID: "id-" + ssoid, BatchID: "offer", SSOID: ssoid, Payload: payload}}
}

// These are sms("ann", "Hi") and sms("bob", "Hi") as JSON.
const (
	toAnn = `{"id":"id-ann","batchId":"offer","ssoid":"ann","pushType":"sms","content":"Hi"}`
	toBob = `{"id":"id-bob","batchId":"offer","ssoid":"bob","pushType":"sms","content":"Hi"}`
)

type received struct {
	header http.Header
	body   string
}

// endpoint starts a webhook that answers its one request with a status and the header Retry-After: 7.
func endpoint(t *testing.T, status int) (url string, request <-chan received) {
	requests := make(chan received, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		select {
		case requests <- received{r.Header, string(body)}:
		default:
			t.Error("the provider made a second request")
		}
		w.Header().Set("Retry-After", "7")
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(status)
	}))
	t.Cleanup(server.Close)
	return server.URL, requests
}

func TestAWebhookSignsItsRequest(t *testing.T) {
	// c2VjcmV0 is "secret" in base64.
	for _, secret := range []string{"secret", "whsec_c2VjcmV0"} {
		url, requests := endpoint(t, http.StatusOK)
		p := open(t, config.Provider{Type: config.Webhook, URL: url, Secret: secret}, "")
		must(t, p.Send(t.Context(), sms("ann", "Hi")))

		got := <-requests
		if want := `{"messages":[` + toAnn + `]}`; got.body != want {
			t.Errorf("got %s, want %s", got.body, want)
		}
		mac := hmac.New(sha256.New, []byte("secret"))
		mac.Write([]byte("id-ann." + got.header.Get("Webhook-Timestamp") + "." + got.body))
		want := "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))
		if signature := got.header.Get("Webhook-Signature"); signature != want {
			t.Errorf("with the secret %s, the signature is %s, want %s", secret, signature, want)
		}
	}
}

func TestABodyThatNamesAFieldTakesOneEscapedMessage(t *testing.T) {
	url, requests := endpoint(t, http.StatusOK)
	const body = `{"text": "#{content}", "title": "#{title|News}"}`
	p := open(t, config.Provider{Type: config.Webhook, URL: url, Batch: 100, Body: body}, "")
	if p.BatchSize() != 1 {
		t.Errorf("the batch size is %d", p.BatchSize())
	}
	must(t, p.Send(t.Context(), sms("ann", "Say \"hi\"\n")))
	if got := <-requests; got.body != `{"text": "Say \"hi\"\n", "title": "News"}` {
		t.Error(got.body)
	}
}

func TestOnlyAStatusAboutTheMessagesIsARefusal(t *testing.T) {
	for _, test := range []struct {
		status     int
		message    string
		refusal    bool
		retryAfter time.Duration
	}{
		{status: 400, message: "refused with 400 Bad Request", refusal: true},
		{status: 403, message: "refused with 403 Forbidden", refusal: true},
		{status: 302, message: "it answered 302 Found; check its url and secret"},
		{status: 401, message: "it answered 401 Unauthorized; check its url and secret"},
		{status: 404, message: "it answered 404 Not Found; check its url and secret"},
		{status: 408, message: "it answered 408 Request Timeout", retryAfter: 7 * time.Second},
		{status: 429, message: "it answered 429 Too Many Requests", retryAfter: 7 * time.Second},
		{status: 503, message: "it answered 503 Service Unavailable", retryAfter: 7 * time.Second},
	} {
		url, _ := endpoint(t, test.status)
		err := open(t, config.Provider{Type: config.Webhook, URL: url}, "").Send(t.Context(), sms("ann", "Hi"))
		_, refusal := errors.AsType[provider.Refusal](err)
		busy, _ := errors.AsType[provider.BusyError](err)
		if err == nil || err.Error() != test.message || refusal != test.refusal || busy.RetryAfter != test.retryAfter {
			t.Errorf("%d gave %#v", test.status, err)
		}
	}
}

func TestWrongSettingsAreRefusedBeforeAnythingIsSent(t *testing.T) {
	for want, settings := range map[string]config.Provider{
		"must be base64":        {Type: config.Webhook, Secret: "whsec_?"},
		"no variable #{contnt}": {Type: config.Webhook, Body: `{"text": "#{contnt}"}`},
		"body must be JSON":     {Type: config.Webhook, Body: `{"text": #{content}}`},
		`of the type "pigeon"`:  {Type: "pigeon"},
	} {
		if _, err := provider.Open("sms", settings, "", monday); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestKafkaGetsARecordKeyedByUser(t *testing.T) {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "sms"))
	must(t, err)
	t.Cleanup(cluster.Close)
	broker := cluster.ListenAddrs()[0]
	p := open(t, config.Provider{Type: config.Topic, URL: "kafka://" + broker + "/sms"}, "")
	must(t, p.Send(t.Context(), sms("ann", "Hi")))

	consumer, err := kgo.NewClient(kgo.SeedBrokers(broker), kgo.ConsumeTopics("sms"))
	must(t, err)
	defer consumer.Close()
	records := consumer.PollFetches(t.Context()).Records()
	if len(records) != 1 || string(records[0].Key) != "ann" || string(records[0].Value) != toAnn {
		t.Errorf("got %v", records)
	}

	err = p.Send(t.Context(), sms("ann", strings.Repeat("x", 2<<20)))
	if _, refused := errors.AsType[provider.Refusal](err); !refused {
		t.Errorf("a message of 2 MiB gave %v", err)
	}
}

func expectFile(t *testing.T, path, want string) {
	t.Helper()
	got, err := os.ReadFile(path)
	must(t, err)
	if string(got) != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAFileLosesOnlyTheIncompleteLineOfAKilledWriter(t *testing.T) {
	for name, test := range map[string]struct{ whole, incomplete string }{
		"no incomplete line": {toAnn + "\n", ""},
		"a short one":        {toAnn + "\n", `{"id":`},
		"a long one":         {toAnn + "\n", strings.Repeat("x", 10_000)},
		"nothing else":       {"", `{"id":`},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			path := filepath.Join(dir, "sms-cl-2027-01-04.jsonl")
			must(t, os.WriteFile(path, []byte(test.whole+test.incomplete), 0o600))
			must(t, open(t, config.Provider{Type: config.File}, dir).Send(t.Context(), sms("bob", "Hi")))
			expectFile(t, path, test.whole+toBob+"\n")
		})
	}
}

func TestErasureRemovesAUsersLinesAndAnyLeftovers(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "sms-2027-01-04.jsonl")
	leftover := filepath.Join(dir, ".sms-2027-01-04.jsonl123")
	must(t, os.WriteFile(path, []byte(toAnn+"\n"+toBob+"\n"+`{"id":"id-ann",`), 0o600))
	must(t, os.WriteFile(leftover, []byte(toAnn+"\n"), 0o600))

	must(t, provider.EraseFiles(dir, []string{"zoe", "ann"}))
	expectFile(t, path, toBob+"\n")
	if _, err := os.Stat(leftover); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the temporary file of an earlier erasure gives %v", err)
	}
}
