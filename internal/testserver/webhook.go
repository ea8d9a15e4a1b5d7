package testserver

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

// WebhookSecret is what a Webhook checks signatures with.
const WebhookSecret = "whsec_bm90IGEgcmVhbCBzZWNyZXQgYXQgYWxs"

// Message is what a provider reads of one.
type Message struct{ ID, BatchID, SSOID, PushType, Content, Link string }

// Webhook is a provider's endpoint. It fails the test on a request that is not signed as it should be.
type Webhook struct {
	URL string

	mu       sync.Mutex
	answer   func(http.ResponseWriter, []Message) bool
	accepted []Message
}

// NewWebhook starts an endpoint that ends with the test.
func NewWebhook(t testing.TB) *Webhook {
	hook := &Webhook{}
	verifier, _ := standardwebhooks.NewWebhook(WebhookSecret)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var batch struct{ Messages []Message }
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return // its sender was killed
		}
		err = verifier.Verify(body, r.Header)
		if err != nil || json.Unmarshal(body, &batch) != nil || len(batch.Messages) == 0 {
			t.Errorf("the webhook got %s: %v", body, err)
		}
		hook.mu.Lock()
		answer := hook.answer
		hook.mu.Unlock()
		if answer == nil || answer(w, batch.Messages) {
			hook.mu.Lock()
			defer hook.mu.Unlock()
			hook.accepted = append(hook.accepted, batch.Messages...)
		}
	}))
	t.Cleanup(server.Close)
	hook.URL = server.URL
	return hook
}

// Answer has a function answer each request, and say whether its messages are accepted. With nil, all are.
func (h *Webhook) Answer(answer func(http.ResponseWriter, []Message) bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.answer = answer
}

// Accepted returns the messages so far.
func (h *Webhook) Accepted() []Message {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.accepted)
}

// Settings returns the key providers for some push types, each with more keys such as ", batch: 1".
func (h *Webhook) Settings(more string, pushTypes ...string) string {
	settings := "providers:\n"
	for _, pushType := range pushTypes {
		settings += "  " + pushType + `: {type: webhook, url: "` + h.URL + `", secret: ` + WebhookSecret + more + "}\n"
	}
	return settings
}
