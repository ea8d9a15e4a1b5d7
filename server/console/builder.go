package console

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strconv"

	"healthctl/campaign"
	"healthctl/campaign/delivery"
	"healthctl/rules/audience"
)

// builderData is what the builder's script starts from.
type builderData struct {
	campaign.Vocabulary
	Notes         notes           `json:"notes"`
	WeekVariables []string        `json:"weekVariables"`
	Zone          string          `json:"zone"`
	Rule          json.RawMessage `json:"rule,omitempty"`
	// Version is 0 for a new campaign, and for a copy of one.
	Version int `json:"version"`
	// State is that of the campaign that is edited, which saving does not change.
	State delivery.State `json:"state,omitempty"`
}

func (c *console) builder(r request) (err error) {
	d, title := builderData{WeekVariables: campaign.WeekVariables(), Zone: c.Zone.String()}, "New campaign"
	if id := r.FormValue("id"); id != "" {
		_, s, err := c.Rule(r.Context(), id)
		if err != nil {
			return err
		}
		text, err := c.Text(r.Context(), id, s.Version)
		if err != nil {
			return err
		}
		if d.Rule, err = audience.Standard(text); err != nil {
			return err
		}
		if r.FormValue("copy") == "" {
			d.Version, d.State, title = s.Version, s.State, "Edit "+id
		}
	}
	if d.Vocabulary, err = c.Vocabulary(r.Context()); err != nil {
		return err
	}
	if d.Notes, err = c.notes(r); err != nil {
		return err
	}
	return show(c, r, http.StatusOK, "edit", view[builderData]{Title: title, Tab: "campaigns", Data: d})
}

type checked struct {
	Count    int64             `json:"count"`
	Preview  *campaign.Preview `json:"preview"`
	Warnings []string          `json:"warnings"`
}

func (c *console) check(r request) error {
	text, err := io.ReadAll(r.Body)
	if err != nil {
		return err
	}
	rule, err := audience.Parse(text, c.Zone)
	if err != nil {
		return err
	}
	var result checked
	if result.Warnings, err = c.Check(r.Context(), rule); err != nil {
		return err
	}
	if result.Count, err = c.Count(r.Context(), rule); err == nil && len(rule.Pushes) > 0 {
		result.Preview, err = c.Preview(r.Context(), rule)
	}
	if err != nil {
		return err
	}
	return answer(r, http.StatusOK, result)
}

func (c *console) apply(r request) error {
	text, err := io.ReadAll(r.Body)
	if err != nil {
		return err
	}
	rule, err := audience.Parse(text, c.Zone)
	if err != nil {
		return err
	}
	// Neither a new campaign's name nor an old page may overwrite someone else's work.
	_, s, err := c.Rule(r.Context(), rule.ID)
	if seen := r.URL.Query().Get("version"); err == nil && seen == "0" {
		return &audience.Error{Path: "batchId", Message: "another campaign has this name"}
	} else if err == nil && seen != strconv.Itoa(s.Version) {
		return errors.New("someone has saved another version since you opened this page; open it again")
	}
	if _, err := c.Apply(r.Context(), text, r.by); err != nil {
		return err
	}
	return answer(r, http.StatusOK, map[string]string{"next": root + reportPath(rule.ID)})
}

func (c *console) values(r request) error {
	values, err := c.Values(r.Context(), audience.Relation(r.FormValue("relation")), r.FormValue("field"))
	if err != nil {
		return err
	}
	return answer(r, http.StatusOK, append([]string{}, values...))
}
