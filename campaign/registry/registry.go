package campaign

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"healthctl/campaign/delivery"
	"healthctl/internal/calendar"
	"healthctl/internal/store"
	"healthctl/internal/suggest"
	"healthctl/rules/audience"
	"healthctl/rules/template"
)

// ErrUnknown says that no campaign has an id.
var ErrUnknown = errors.New("there is no campaign")

func ruleLabel(id string, version int) store.RecordKey {
	return store.RecordKey{Group: "rules", Name: fmt.Sprintf("%s\t%06d", id, version)}
}

// Text returns a version of a campaign's rule, as it was written.
func (c *Campaigns) Text(ctx context.Context, id string, version int) (string, error) {
	return store.Setting[string](ctx, c.Store, ruleLabel(id, version))
}

// find returns a campaign that has a rule.
func (c *Campaigns) find(ctx context.Context, board delivery.CampaignStates, id string) (live, error) {
	s, known := board.Campaigns[id]
	if !known || s.Version == 0 {
		ids := slices.DeleteFunc(slices.Sorted(maps.Keys(board.Campaigns)), func(id string) bool { return id == delivery.Weekly })
		if len(ids) == 0 {
			return live{}, fmt.Errorf("%w %q; add one with `healthctl campaign apply FILE`", ErrUnknown, id)
		}
		return live{}, fmt.Errorf("%w %q; %s", ErrUnknown, id, suggest.Hint(id, ids))
	}
	label := ruleLabel(id, s.Version)
	if parsed, known := c.parsed.Load(label); known {
		l := parsed.(live)
		l.CampaignState = s
		return l, nil
	}
	text, err := c.Text(ctx, id, s.Version)
	if err != nil {
		return live{}, err
	}
	r, err := audience.Parse([]byte(text), c.Zone)
	if err != nil {
		return live{}, fmt.Errorf("the stored rule of %s: %w", id, err)
	}
	numbers, err := c.readPushNumbers(ctx, r, s.Version)
	if err != nil {
		return live{}, err
	}
	l := live{r, s, numbers}
	c.parsed.Delete(ruleLabel(id, s.Version-1))
	c.parsed.Store(label, l)
	return l, nil
}

// Rule returns a campaign's present rule and standing.
func (c *Campaigns) Rule(ctx context.Context, id string) (*audience.Rule, delivery.CampaignState, error) {
	board, err := c.Outbox.Present(ctx)
	if err != nil {
		return nil, delivery.CampaignState{}, err
	}
	l, err := c.find(ctx, board, id)
	return l.Rule, l.CampaignState, err
}

// all returns the campaigns of one type that are not cancelled, in the order of their ids.
func (c *Campaigns) all(ctx context.Context, board delivery.CampaignStates, t audience.Type) (found []live, err error) {
	for _, id := range slices.Sorted(maps.Keys(board.Campaigns)) {
		if s := board.Campaigns[id]; s.Version == 0 || s.State == delivery.Withdrawn {
			continue
		}
		l, err := c.find(ctx, board, id)
		if err != nil {
			return nil, err
		}
		if l.Type == t {
			found = append(found, l)
		}
	}
	return found, nil
}

// Applied is the result of applying a rule.
type Applied struct {
	ID      string         `json:"batchId"`
	Type    audience.Type  `json:"type"`
	Version int            `json:"version"`
	State   delivery.State `json:"state"`
	When    string         `json:"when"`
	// Unchanged says that the same rule was in force already.
	Unchanged bool     `json:"unchanged,omitempty"`
	Warnings  []string `json:"warnings,omitempty"`
}

// Apply checks a rule and puts it in force, as a new campaign or a new version of one. It sends
// nothing, and a campaign that is paused or cancelled stays so.
func (c *Campaigns) Apply(ctx context.Context, text []byte, by string) (a Applied, err error) {
	r, err := audience.Parse(text, c.Zone)
	if err == nil {
		err = c.checkSendable(r)
	}
	if err != nil {
		return a, err
	}
	a.ID, a.Type, a.When = r.ID, r.Type, c.when(r)
	if a.Warnings, err = c.Check(ctx, r); err != nil {
		return a, err
	}
	unlock, err := c.Warehouse.Lock(ctx, "campaign apply")
	if err != nil {
		return a, err
	}
	defer unlock()
	board, err := c.Outbox.Present(ctx)
	if err != nil {
		return a, err
	}
	var before live
	var oldText string
	if board.Campaigns[r.ID].Version > 0 {
		if before, err = c.find(ctx, board, r.ID); err != nil {
			return a, err
		}
		if before.Type != r.Type {
			return a, &audience.Error{Path: "type", Message: fmt.Sprintf("%s is of type %q, which cannot change; choose another batchId", r.ID, before.Type)}
		}
		if oldText, err = c.Text(ctx, r.ID, before.Version); err != nil {
			return a, err
		}
	}
	if oldText == string(text) {
		a.Version, a.State, a.Unchanged = before.Version, before.State, true
		return a, nil
	}
	retimed := before.Rule != nil && timing(before.Rule, oldText) != timing(r, string(text))
	if (before.Rule == nil || retimed) && r.At != nil && *r.At < c.now() {
		a.Warnings = append(a.Warnings, "its time has passed, so it is due at once; "+
			"`healthctl campaign cancel "+r.ID+"` stops it")
	}
	s, err := c.saveVersion(ctx, before, r, string(text), retimed)
	if err != nil {
		return a, err
	}
	a.Version, a.State = s.Version, s.State
	return a, c.Log(ctx, by, fmt.Sprintf("applied version %d", s.Version), r.ID)
}

func isLink(v template.Variable) bool { return v.Scope == template.Link }

func (c *Campaigns) checkSendable(r *audience.Rule) error {
	if r.ID == delivery.Weekly {
		return &audience.Error{Path: "batchId", Message: `"weekly" is the weekly push; choose another`}
	}
	for _, p := range r.Pushes {
		err := delivery.CheckProvider(c.Delivery.Providers, p.Type, p.Channel)
		if err == nil && slices.ContainsFunc(p.Variables(), isLink) {
			err = c.checkLinks()
		}
		if err != nil {
			return &audience.Error{Path: p.Path, Message: err.Error()}
		}
	}
	return r.Complete()
}

// sendTime is when a usual campaign is sent. It is zero for one that waits to be run.
type sendTime struct {
	at       calendar.Micros
	schedule string
}

// timing returns the time of a rule, which was parsed from text.
func timing(r *audience.Rule, text string) (t sendTime) {
	if r.At != nil {
		t.at = *r.At
	}
	if plain, err := audience.Standard(text); err == nil {
		t.schedule = strings.Join(strings.Fields(gjson.GetBytes(plain, "schedule").Str), " ")
	}
	return t
}

// saveVersion stores the version that follows before, which is zero for a new campaign.
// retimed says that its time changes.
func (c *Campaigns) saveVersion(ctx context.Context, before live, r *audience.Rule, text string,
	retimed bool) (s delivery.CampaignState, err error) {
	version := before.Version + 1
	head, err := c.Warehouse.Head(ctx)
	if err != nil {
		return s, err
	}
	if err := store.SetSetting(ctx, c.Store, ruleLabel(r.ID, version), text); err != nil {
		return s, err
	}
	if before.Rule != nil {
		err := store.SetSetting(ctx, c.Store, pushNumbersLabel(r.ID, version), before.numbers.edited(r.Pushes))
		if err != nil {
			return s, err
		}
	}
	now := wholeSecond(c.now())
	return c.Outbox.EditCampaignState(ctx, r.ID, func(s *delivery.CampaignState) error {
		if s.Version == 0 {
			s.State, s.Applied, s.Commit, s.Edited = delivery.Active, now, int64(head), now
		}
		s.Version = version
		s.Generation++
		if retimed {
			retime(s, r, now)
		}
		return nil
	})
}

// retime holds what is waiting until the campaign's new time: a later at, the
// next time of another schedule or, with neither, the next `campaign run ID`.
func retime(s *delivery.CampaignState, r *audience.Rule, now calendar.Micros) {
	s.Edited = now
	switch {
	case r.At == nil || *r.At > now:
		s.Postponed, s.Running = true, 0
	case *r.At <= s.Ran:
		// No occurrence is to come that would end a postponement.
		s.Release(now, now)
	}
}

// Listed is a campaign in a list.
type Listed struct {
	ID      string         `json:"batchId"`
	Title   string         `json:"title,omitempty"`
	Type    audience.Type  `json:"type"`
	State   delivery.State `json:"state"`
	Version int            `json:"version"`
	// When says in words what sets it off.
	When string `json:"when"`
	// Delayed counts the events whose time has not come, and Queued the messages in the outbox.
	Delayed int64 `json:"delayed"`
	Queued  int64 `json:"queued"`
}

// List returns every campaign, the weekly push first.
func (c *Campaigns) List(ctx context.Context) ([]Listed, error) {
	board, boardErr := c.Outbox.Present(ctx)
	queued, queuedErr := delivery.Waiting(ctx, c.Store.Batches(), delivery.Sending, delivery.Rehearsing)
	delayed, err := delivery.Waiting(ctx, c.Store.Batches(), timerLane)
	if err := cmp.Or(boardErr, queuedErr, err); err != nil {
		return nil, err
	}
	list := []Listed{{ID: delivery.Weekly, Title: "The weekly report", Type: delivery.Weekly, State: cmp.Or(board.Campaigns[delivery.Weekly].State, delivery.Active),
		When: "on Mondays from " + c.PushAt.Time().Format("15:04"), Queued: queued[delivery.Weekly]}}
	for _, id := range slices.Sorted(maps.Keys(board.Campaigns)) {
		if id == delivery.Weekly {
			continue
		}
		l, err := c.find(ctx, board, id)
		if err != nil {
			return nil, err
		}
		when := c.when(l.Rule)
		if l.Postponed && queued[id] > 0 {
			when += ", with what is queued"
		}
		list = append(list, Listed{id, l.Title, l.Type, l.State, l.Version, when, delayed[id], queued[id]})
	}
	return list, nil
}

func (c *Campaigns) when(r *audience.Rule) string {
	switch {
	case r.Type == audience.Slot:
		return "in the slot " + r.Slot
	case r.Type == audience.Trigger && !r.After.IsZero():
		return fmt.Sprintf("%s after %s", r.After, r.TriggerEvent)
	case r.Type == audience.Trigger:
		return "on " + r.TriggerEvent
	case r.At != nil:
		return "at " + r.At.Time().In(c.Zone).Format(time.DateTime)
	case r.Schedule != nil:
		return "next at " + r.Schedule.Next(c.Warehouse.Now().In(c.Zone)).Format(time.DateTime)
	}
	return "when it is run"
}
