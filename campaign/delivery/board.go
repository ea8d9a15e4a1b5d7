package delivery

import (
	"context"
	"errors"

	"healthctl/internal/calendar"
	"healthctl/internal/store"
)

// State is whether a campaign sends.
type State string

// The states of a campaign.
const (
	Active    State = "active"
	Paused    State = "paused"
	Withdrawn State = "cancelled"
)

// Standing is what every process must know of a campaign.
type Standing struct {
	State State `json:"state"`
	// Version counts the changes of its rule. Edition rises with it, and whenever
	// else waiting letters must be written anew; those up to Dropped are cancelled.
	Version int `json:"version"`
	Edition int `json:"edition"`
	Dropped int `json:"dropped"`
	// Applied and Commit are the time, and the warehouse's commit, from which events set it off.
	Applied calendar.Micros `json:"applied"`
	Commit  int64           `json:"commit"`
	// Edited is when its present version was applied.
	Edited calendar.Micros `json:"edited"`
	// Ran is the time up to which a usual campaign has had its runs, and Running that of one which is not all queued.
	Ran     calendar.Micros `json:"ran"`
	Running calendar.Micros `json:"running"`
}

// Drops reports whether what was written in an edition has been cancelled.
func (s Standing) Drops(edition int) bool { return s.Dropped > 0 && edition <= s.Dropped }

// Mark is the outbox's record of whose it is, and of whether it can be trusted.
type Mark struct {
	Warehouse string `json:"warehouse"`
	// Serial rises before the warehouse's own does, whenever real sends are recorded there.
	Serial int64 `json:"serial"`
	// Real says that it has been used with providers.
	Real bool `json:"real"`
	// Fence holds back all that fell due up to then, after the outbox was found to be new or restored.
	Fence calendar.Micros `json:"fence"`
	// Restored is when that was, on the real clock. Older parcels are compared with the tickets again.
	Restored calendar.Micros `json:"restored"`
}

// Board is the state of all campaigns.
type Board struct {
	Mark
	Campaigns map[string]Standing
}

const campaignGroup = "campaigns"

var markLabel = store.Label{Group: "outbox", Name: "mark"}

func readBoard(ctx context.Context, s store.Records) (b Board, err error) {
	var markErr error
	b.Mark, markErr = store.Setting[Mark](ctx, s, markLabel)
	b.Campaigns, err = store.AllSettings[Standing](ctx, s, campaignGroup)
	return b, errors.Join(markErr, err)
}

// EditStanding changes a campaign's standing, which is zero for a new one.
func (o *Outbox) EditStanding(ctx context.Context, id string, edit func(*Standing) error) (Standing, error) {
	defer o.Board.Forget()
	return store.EditSetting(ctx, o.Store, store.Label{Group: campaignGroup, Name: id}, edit)
}

// EditMark changes the outbox's mark.
func (o *Outbox) EditMark(ctx context.Context, edit func(*Mark)) (Mark, error) {
	defer o.Board.Forget()
	return store.EditSetting(ctx, o.Store, markLabel, func(m *Mark) error {
		edit(m)
		return nil
	})
}
