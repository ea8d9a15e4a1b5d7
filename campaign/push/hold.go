package campaign

import (
	"context"
	"fmt"

	"healthctl/internal/calendar"
	"healthctl/internal/store"
	"healthctl/reports/build"
	"healthctl/warehouse"
)

// Hold says that a week is not pushed, since some of its data seems to be missing.
type Hold struct {
	Week calendar.Week     `json:"week"`
	Days []build.Shortfall `json:"days"`
}

func (h *Hold) Error() string {
	more := ""
	if len(h.Days) > 1 {
		more = fmt.Sprintf(", and %d more days are as short", len(h.Days)-1)
	}
	return fmt.Sprintf("the push of %s is held: %s%s; load what is missing and run `healthctl weekly run`, or pass --accept to `healthctl weekly push`", h.Week, h.Days[0], more)
}

func acceptedLabel(week calendar.Week) store.RecordKey {
	return store.RecordKey{Group: "accepted", Name: week.String()}
}

// HoldOf returns a week's hold; nil if it has none, or has been accepted.
func HoldOf(ctx context.Context, w *warehouse.Warehouse, s store.Records, week calendar.Week) (*Hold, error) {
	if accepted, err := store.Setting[bool](ctx, s, acceptedLabel(week)); err != nil || accepted {
		return nil, err
	}
	days, err := build.Shortfalls(ctx, w, week)
	if err != nil || len(days) == 0 {
		return nil, err
	}
	return &Hold{week, days}, nil
}
