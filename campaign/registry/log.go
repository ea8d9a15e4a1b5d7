package campaign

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
func (c *Campaigns) Log(ctx context.Context, by, what, subject string) error {
	// Names fall with time, so that the newest come first.
	label := store.RecordKey{Group: changeGroup, Name: fmt.Sprint(math.MaxInt64 - time.Now().UnixNano())}
	return store.SetSetting(ctx, c.Store, label, Change{c.Warehouse.Now().UTC().Truncate(time.Second), by, what, subject})
}

// Changes returns the latest changes, newest first.
func (c *Campaigns) Changes(ctx context.Context, most int) ([]Change, error) {
	records, err := c.Store.List(ctx, store.Settings, changeGroup, "", most)
	changes := make([]Change, len(records))
	for i, r := range records {
		if err == nil {
			changes[i], err = store.Decode[Change](r)
		}
	}
	return changes, err
}
