package store

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"healthctl/internal/calendar"
)

// NewBatch returns an empty batch. Ids rise with time, so batches are appended in order.
func NewBatch(queue Queue, campaign string, due calendar.Micros) Batch {
	id := fmt.Sprintf("%013x%s", time.Now().UnixMicro(), rand.Text()[:8])
	return Batch{ID: id, Queue: queue, Campaign: campaign, Due: due}
}

// Pack makes some items a batch's content. Each becomes a line of JSON, which
// must have the field ssoid, so that a user can be erased from any batch.
func Pack[T any](b *Batch, items []T) error {
	body := bytes.NewBuffer(make([]byte, 0, 256*len(items)))
	encoder := json.NewEncoder(body)
	for _, item := range items {
		if err := encoder.Encode(item); err != nil {
			return err
		}
	}
	b.Body = body.Bytes()
	b.Size = len(items)
	return nil
}

// asPacked accepts all that Pack writes, which includes JSON from a rule as its author wrote it.
var asPacked = jsonv2.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// Unpack is the inverse of Pack.
func Unpack[T any](b Batch) ([]T, error) {
	items := make([]T, 0, bytes.Count(b.Body, []byte("\n")))
	for line := range bytes.Lines(b.Body) {
		var item T
		// Every message is decoded twice on its way, and this decoder takes a third of the standard one's time.
		if err := jsonv2.Unmarshal(line, &item, asPacked); err != nil {
			return nil, fmt.Errorf("batch %s of the outbox is damaged: %w", b.ID, err)
		}
		items = append(items, item)
	}
	return items, nil
}

// ForgetBatches removes some users from every batch. A worker that holds such a batch loses it.
func ForgetBatches(ctx context.Context, q Batches, ssoids []string) error {
	unwanted := map[string]bool{}
	for _, ssoid := range ssoids {
		unwanted[ssoid] = true
	}
	for after := ""; ; {
		batches, err := q.Browse(ctx, after)
		if err != nil || len(batches) == 0 {
			return err
		}
		for _, b := range batches {
			oldToken := b.Token
			if b.drop(unwanted) {
				b.Token = rand.Text()
				b.Until = 0
				err = errors.Join(err, q.Save(ctx, oldToken, []Batch{b}))
			}
		}
		if err == nil {
			after = batches[len(batches)-1].ID
		} else if !errors.Is(err, ErrTaken) {
			return err
		}
	}
}

// drop takes some users' lines out of the body, and reports whether it had any.
func (b *Batch) drop(ssoids map[string]bool) bool {
	kept := make([]byte, 0, len(b.Body))
	for line := range bytes.Lines(b.Body) {
		if ssoids[gjson.GetBytes(line, "ssoid").Str] {
			b.Size--
		} else {
			kept = append(kept, line...)
		}
	}
	dropped := len(kept) < len(b.Body)
	b.Body = kept
	return dropped
}

// IDs returns the batches' ids.
func IDs(batches []Batch) []string {
	ids := make([]string, len(batches))
	for i, b := range batches {
		ids[i] = b.ID
	}
	return ids
}
