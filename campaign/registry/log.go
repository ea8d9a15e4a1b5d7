package registry

import (
	"context"
	"fmt"
	"math"
	"time"

	"healthctl/internal/store"
)

// Change is one thing that an operator did.
type Change struct {
	At      time.Time `json:"at"`
	By      string    `json:"by"`
	What    string    `json:"what"`
	Subject string    `json:"subject"`
}

const changeGroup = "changes"

// Log records a change.
func (r *Registry) Log(ctx context.Context, by, what, subject string) error {
	// Names decrease with time, so that the newest come first.
	key := store.RecordKey{Group: changeGroup, Name: fmt.Sprint(math.MaxInt64 - time.Now().UnixNano())}
	change := Change{At: r.Now().UTC().Truncate(time.Second), By: by, What: what, Subject: subject}
	return store.SetSetting(ctx, r.Store, key, change)
}

// Changes returns the latest changes, newest first.
func (r *Registry) Changes(ctx context.Context, limit int) ([]Change, error) {
	records, err := r.Store.List(ctx, store.Settings, changeGroup, "", limit)
	if err != nil {
		return nil, err
	}
	changes := make([]Change, len(records))
	for i, record := range records {
		changes[i], err = store.Decode[Change](record)
		if err != nil {
			return nil, err
		}
	}
	return changes, nil
}
