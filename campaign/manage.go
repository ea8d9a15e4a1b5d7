package campaign

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"healthctl/campaign/delivery"
	"healthctl/internal/calendar"
	"healthctl/internal/store"
	"healthctl/internal/suggest"
	"healthctl/rules/audience"
	"healthctl/rules/template"
)

// ErrUnknown says that no campaign has an id.
var ErrUnknown = errors.New("there is no campaign")

func ruleLabel(id string, version int) store.Label {
	return store.Label{Group: "rules", Name: fmt.Sprintf("%s\t%06d", id, version)}
}

// Text returns a version of a campaign's rule, as it was written.
func (c *Campaigns) Text(ctx context.Context, id string, version int) (string, error) {
	return store.Setting[string](ctx, c.Store, ruleLabel(id, version))
}

// find returns a campaign that has a rule.
func (c *Campaigns) find(ctx context.Context, board delivery.Board, id string) (live, error) {
	s, known := board.Campaigns[id]
	if !known || s.Version == 0 {
		ids := slices.DeleteFunc(slices.Sorted(maps.Keys(board.Campaigns)), func(id string) bool { return id == delivery.Weekly })
		if len(ids) == 0 {
			return live{}, fmt.Errorf("%w %q; add one with `healthctl campaign apply FILE`", ErrUnknown, id)
		}
		return live{}, fmt.Errorf("%w %q; %s", ErrUnknown, id, suggest.Hint(id, ids))
	}
	label := ruleLabel(id, s.Version)
	if r, parsed := c.parsed.Load(label); parsed {
		return live{r.(*audience.Rule), s}, nil
	}
	text, err := c.Text(ctx, id, s.Version)
	if err != nil {
		return live{}, err
	}
	r, err := audience.Parse([]byte(text), c.Clock)
	if err != nil {
		return live{}, fmt.Errorf("the stored rule of %s: %w", id, err)
	}
	c.parsed.Delete(ruleLabel(id, s.Version-1))
	c.parsed.Store(label, r)
	return live{r, s}, nil
}

// Rule returns a campaign's present rule and standing.
func (c *Campaigns) Rule(ctx context.Context, id string) (*audience.Rule, delivery.Standing, error) {
	board, err := c.Outbox.Present(ctx)
	if err != nil {
		return nil, delivery.Standing{}, err
	}
	l, err := c.find(ctx, board, id)
	return l.Rule, l.Standing, err
}

// all returns the campaigns of one type that are not cancelled, in the order of their ids.
func (c *Campaigns) all(ctx context.Context, board delivery.Board, t audience.Type) (found []live, err error) {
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

// Apply checks a rule and puts it in force, as a new campaign or a new version of one. It sends nothing.
func (c *Campaigns) Apply(ctx context.Context, text []byte, by string) (a Applied, err error) {
	r, err := audience.Parse(text, c.Clock)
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
	if before, err := c.find(ctx, board, r.ID); err == nil {
		if before.Type != r.Type {
			return a, &audience.Error{Path: "type", Message: fmt.Sprintf("%s is of type %q, which cannot change; choose another batchId", r.ID, before.Type)}
		}
		if old, err := c.Text(ctx, r.ID, before.Version); err != nil || old == string(text) && before.State != delivery.Withdrawn {
			a.Version, a.State, a.Unchanged = before.Version, before.State, true
			return a, err
		}
	}
	s, err := c.saveVersion(ctx, r.ID, board.Campaigns[r.ID].Version+1, string(text))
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

func (c *Campaigns) saveVersion(ctx context.Context, id string, version int, text string) (s delivery.Standing, err error) {
	head, err := c.Warehouse.Head(ctx)
	if err != nil {
		return s, err
	}
	if err := store.SetSetting(ctx, c.Store, ruleLabel(id, version), text); err != nil {
		return s, err
	}
	// Databases and clients often give an event's time in whole seconds.
	now := c.now() / calendar.Second * calendar.Second
	return c.Outbox.EditStanding(ctx, id, func(s *delivery.Standing) error {
		if s.Version == 0 || s.State == delivery.Withdrawn {
			s.State, s.Applied, s.Commit, s.Running = delivery.Active, now, int64(head), 0
		}
		s.Version, s.Edition, s.Edited = version, s.Edition+1, now
		return nil
	})
}

// SetState pauses, resumes or cancels a campaign. Cancelling drops what is waiting.
func (c *Campaigns) SetState(ctx context.Context, id string, state delivery.State, by string) error {
	board, err := c.Outbox.Present(ctx)
	if err != nil {
		return err
	}
	var l live
	if id != delivery.Weekly {
		l, err = c.find(ctx, board, id)
	} else if state == delivery.Withdrawn {
		err = errors.New("the weekly push cannot be cancelled; pause it, and what waits will expire")
	}
	if err != nil {
		return err
	}
	// Workers on other machines go on at once, so they must know of all who opted out during the pause.
	if state == delivery.Active {
		if err := c.shareOptOuts(ctx); err != nil {
			return err
		}
	}
	if _, err := c.Outbox.EditStanding(ctx, id, func(s *delivery.Standing) error {
		switch {
		case state == delivery.Withdrawn:
			s.Dropped = s.Edition
		case s.State == delivery.Withdrawn:
			return fmt.Errorf("%s is cancelled; apply its rule again to restart it", id)
		case state == delivery.Active && s.State == delivery.Paused && l.Rule != nil && l.Type == audience.Trigger:
			// Whoever has repaid during the pause is not to be chased.
			s.Edition++
		}
		s.State = state
		return nil
	}); err != nil {
		return err
	}
	if state == delivery.Withdrawn {
		if err := cmp.Or(c.Outbox.Cancel(ctx, id), c.dropTimers(ctx, id), c.Collect(ctx)); err != nil {
			return err
		}
	}
	return c.Log(ctx, by, map[delivery.State]string{delivery.Active: "resumed", delivery.Paused: "paused", delivery.Withdrawn: "cancelled"}[state], id)
}

func (c *Campaigns) dropTimers(ctx context.Context, id string) error {
	for {
		parcels, err := c.Store.Parcels().Claim(ctx, store.Claim{Lanes: []store.Lane{timerLane}, After: math.MinInt64, Due: delivery.Never, Only: id, Size: math.MaxInt32})
		if err != nil || len(parcels) == 0 {
			return err
		}
		if err := c.Store.Parcels().Remove(ctx, store.IDs(parcels)); err != nil {
			return err
		}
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
	queued, queuedErr := delivery.Waiting(ctx, c.Store.Parcels(), delivery.Sending, delivery.Rehearsing)
	delayed, err := delivery.Waiting(ctx, c.Store.Parcels(), timerLane)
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
		list = append(list, Listed{id, l.Title, l.Type, l.State, l.Version, c.when(l.Rule), delayed[id], queued[id]})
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
		return "at " + r.At.Time().In(c.Clock).Format(time.DateTime)
	case r.Schedule != nil:
		return "next at " + r.Schedule.Next(c.Warehouse.Now().In(c.Clock)).Format(time.DateTime)
	}
	return "when it is run"
}
