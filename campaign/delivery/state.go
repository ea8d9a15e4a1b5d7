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

// CampaignState is what every process must know of a campaign.
type CampaignState struct {
	State State `json:"state"`
	// Version counts the changes of its rule. Edition rises with it, and whenever
	// else waiting letters must be written anew; those up to Dropped are cancelled.
	Version    int `json:"version"`
	Generation int `json:"edition"`
	Dropped    int `json:"dropped"`
	// Applied and Commit are the time, and the warehouse's commit, from which events set it off.
	Applied calendar.Micros `json:"applied"`
	Commit  int64           `json:"commit"`
	// Edited is the time from which its schedule counts.
	Edited calendar.Micros `json:"edited"`
	// Ran is the time up to which a usual campaign has had its runs, and Running that of one which is not all queued.
	Ran     calendar.Micros `json:"ran"`
	Running calendar.Micros `json:"running"`
	// Rehearsing says that Running was asked for without providers, so it must not be sent for real.
	Rehearsing bool `json:"rehearsing,omitempty"`
	// Postponed says that its time was changed, so what waits is held until its next occurrence.
	Postponed bool `json:"postponed,omitempty"`
	// Released is the end of its last postponement.
	Released Release `json:"released,omitzero"`
	// Resumed is the end of its last pause.
	Resumed calendar.Micros `json:"resumed,omitempty"`
}

// Release is the end of a postponement.
type Release struct {
	// Generation is the campaign's at the time. The letters of earlier ones had been held.
	Generation int `json:"edition"`
	// Due is the time of the occurrence that ended it, and At when that was queued.
	Due calendar.Micros `json:"due"`
	At  calendar.Micros `json:"at"`
}

// Holds reports whether the campaign's messages stay in the outbox for now.
func (s CampaignState) Holds() bool { return s.State == Paused || s.State == Active && s.Postponed }

// Release lets what was postponed leave with the occurrence that is due at a time.
func (s *CampaignState) Release(due, now calendar.Micros) {
	if s.Postponed {
		s.Postponed = false
		s.Released = Release{Generation: s.Generation, Due: due, At: now}
	}
}

// Drops reports whether what was written in an edition has been cancelled.
func (s CampaignState) Drops(edition int) bool { return s.Dropped > 0 && edition <= s.Dropped }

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

// CampaignStates is the state of all campaigns.
type CampaignStates struct {
	Mark
	Campaigns map[string]CampaignState
}

const campaignGroup = "campaigns"

var markLabel = store.RecordKey{Group: "outbox", Name: "mark"}

func readBoard(ctx context.Context, s store.Records) (b CampaignStates, err error) {
	var markErr error
	b.Mark, markErr = store.Setting[Mark](ctx, s, markLabel)
	b.Campaigns, err = store.AllSettings[CampaignState](ctx, s, campaignGroup)
	return b, errors.Join(markErr, err)
}

// EditCampaignState changes a campaign's standing, which is zero for a new one.
func (o *Outbox) EditCampaignState(ctx context.Context, id string, edit func(*CampaignState) error) (CampaignState, error) {
	defer o.CampaignStates.Forget()
	return store.EditSetting(ctx, o.Store, store.RecordKey{Group: campaignGroup, Name: id}, edit)
}

// EditMark changes the outbox's mark.
func (o *Outbox) EditMark(ctx context.Context, edit func(*Mark)) (Mark, error) {
	defer o.CampaignStates.Forget()
	return store.EditSetting(ctx, o.Store, markLabel, func(m *Mark) error {
		edit(m)
		return nil
	})
}
