package store

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/tidwall/gjson"

	"healthctl/internal/calendar"
)

// NewBatch returns an empty parcel. Ids rise with time, so parcels are appended in order.
func NewBatch(lane Queue, campaign string, due calendar.Micros) Batch {
	return Batch{ID: fmt.Sprintf("%013x%s", time.Now().UnixMicro(), rand.Text()[:8]), Queue: lane, Campaign: campaign, Due: due}
}

// Pack makes some items a parcel's content. Each becomes a line of JSON, which
// must have the field ssoid, so that a user can be erased from any parcel.
func Pack[T any](p *Batch, items []T) error {
	body := bytes.NewBuffer(make([]byte, 0, 256*len(items)))
	encoder := json.NewEncoder(body)
	for _, item := range items {
		if err := encoder.Encode(item); err != nil {
			return err
		}
	}
	p.Body, p.Size = body.Bytes(), len(items)
	return nil
}

// Unpack is the inverse of Pack.
func Unpack[T any](p Batch) ([]T, error) {
	items := make([]T, bytes.Count(p.Body, []byte("\n")))
	decoder := json.NewDecoder(bytes.NewReader(p.Body))
	for i := range items {
		if err := decoder.Decode(&items[i]); err != nil {
			return nil, fmt.Errorf("parcel %s of the outbox is damaged: %w", p.ID, err)
		}
	}
	return items, nil
}

// ForgetBatches removes some users from every parcel. A worker that holds such a parcel loses it.
func ForgetBatches(ctx context.Context, q Batches, ssoids []string) error {
	unwanted := map[string]bool{}
	for _, ssoid := range ssoids {
		unwanted[ssoid] = true
	}
	for after := ""; ; {
		parcels, err := q.Browse(ctx, after)
		if err != nil || len(parcels) == 0 {
			return err
		}
		for _, p := range parcels {
			held := p.Token
			if p.drop(unwanted) {
				p.Token, p.Until = rand.Text(), 0
				err = errors.Join(err, q.Save(ctx, held, []Batch{p}))
			}
		}
		if err == nil {
			after = parcels[len(parcels)-1].ID
		} else if !errors.Is(err, ErrTaken) {
			return err
		}
	}
}

// drop takes some users' lines out of the body, and reports whether it had any.
func (p *Batch) drop(ssoids map[string]bool) bool {
	kept := make([]byte, 0, len(p.Body))
	for line := range bytes.Lines(p.Body) {
		if ssoids[gjson.GetBytes(line, "ssoid").Str] {
			p.Size--
		} else {
			kept = append(kept, line...)
		}
	}
	dropped := len(kept) < len(p.Body)
	p.Body = kept
	return dropped
}

// IDs returns the parcels' ids.
func IDs(parcels []Batch) []string {
	ids := make([]string, len(parcels))
	for i, p := range parcels {
		ids[i] = p.ID
	}
	return ids
}
