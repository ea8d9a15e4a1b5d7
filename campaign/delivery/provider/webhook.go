package delivery

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/tidwall/gjson"

	"healthctl/internal/config"
	"healthctl/internal/suggest"
	"healthctl/rules/template"
)

const allMessages = "messages"

var bodyVariables = []string{allMessages, "id", "batchId", "ssoid", "pushType", "channel", "content", "title", "to", "couponId", "weekCode", "link"}

type webhook struct {
	url    string
	signer *standardwebhooks.Webhook
	body   template.Template
	client *http.Client
}

// newWebhook sets the batch to 1 where the body speaks of a single message.
func newWebhook(p *config.Provider) (_ *webhook, err error) {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = p.Concurrency
	w := &webhook{url: p.URL, client: &http.Client{Transport: transport, Timeout: requestTime,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}}
	if strings.HasPrefix(p.Secret, "whsec_") {
		w.signer, err = standardwebhooks.NewWebhook(p.Secret)
	} else if p.Secret != "" {
		w.signer, err = standardwebhooks.NewWebhookRaw([]byte(p.Secret))
	}
	if err != nil {
		return nil, errors.New("secret: what follows whsec_ must be base64")
	}
	if w.body, err = template.Split(cmp.Or(p.Body, `{"messages":#{messages}}`)); err != nil {
		return nil, fmt.Errorf("body: %w", err)
	}
	for _, v := range w.body.Variables {
		if !slices.Contains(bodyVariables, v.Name()) {
			return nil, fmt.Errorf("body: there is no variable #{%s}; %s", v.Name(), suggest.Hint(v.Name(), bodyVariables))
		} else if v.Name() != allMessages {
			p.Batch = 1
		}
	}
	if sample, _ := w.spell([]Envelope{{ID: "a", SSOID: "a", Payload: Payload{Content: "a"}}}); !json.Valid(sample) {
		return nil, errors.New(`body must be JSON, with #{messages} outside quotes and other variables inside them, as in {"text": "#{content}"}`)
	}
	return w, nil
}

// spell fills the body in. Each value is escaped for the inside of a JSON string.
func (w *webhook) spell(batch []Envelope) ([]byte, error) {
	all, err := json.Marshal(batch)
	return []byte(w.body.Expand(func(v template.Variable) string {
		if v.Name() == allMessages {
			return string(all)
		}
		quoted, _ := json.Marshal(cmp.Or(gjson.GetBytes(all, "0."+v.Name()).String(), v.Default))
		return string(quoted[1 : len(quoted)-1])
	})), err
}

// requestID is the message's id, or for a batch one that follows from theirs.
func requestID(batch []Envelope) string {
	if len(batch) == 1 {
		return batch[0].ID
	}
	hash := sha256.New()
	for _, e := range batch {
		hash.Write([]byte(e.ID))
	}
	return hex.EncodeToString(hash.Sum(nil)[:16])
}

func (w *webhook) Send(ctx context.Context, batch []Envelope) error {
	body, err := w.spell(batch)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.url, bytes.NewReader(body))
	if err != nil {
		return errors.New("its URL is malformed")
	}
	// The receiver compares the time with its own, so it is the real one.
	id, now := requestID(batch), time.Now()
	request.Header = http.Header{"Content-Type": {"application/json"}, "User-Agent": {"healthctl"}, "Webhook-Id": {id}, "Webhook-Timestamp": {fmt.Sprint(now.Unix())}}
	if w.signer != nil {
		signature, err := w.signer.Sign(id, now, body)
		if err != nil {
			return err
		}
		request.Header.Set("Webhook-Signature", signature)
	}
	response, err := w.client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err // without the URL, which may hold a key
	} else if err != nil {
		return err
	}
	defer response.Body.Close()
	_, _ = io.Copy(io.Discard, io.LimitReader(response.Body, 1<<20))
	return verdict(response)
}

func verdict(response *http.Response) error {
	code := response.StatusCode
	status := strings.TrimSpace(fmt.Sprint(code, " ", http.StatusText(code)))
	switch {
	case code/100 == 2:
		return nil
	case code/100 == 3 || code == http.StatusUnauthorized || code == http.StatusNotFound || code == http.StatusMethodNotAllowed:
		// These say nothing of the messages, and a wrong setting must not use up everyone's turn.
		return fmt.Errorf("it answered %s; check its url and secret", status)
	case code/100 == 4 && code != http.StatusRequestTimeout && code != http.StatusTooManyRequests:
		return Refusal{"refused with " + status}
	}
	busy, after := busyError{error: fmt.Errorf("it answered %s", status)}, response.Header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(after, 10, 31); err == nil {
		busy.wait = time.Duration(seconds) * time.Second
	} else if at, err := http.ParseTime(after); err == nil {
		busy.wait = time.Until(at)
	}
	return busy
}

func (w *webhook) Close() error {
	w.client.CloseIdleConnections()
	return nil
}
