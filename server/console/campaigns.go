package console

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"healthctl/campaign"
	"healthctl/campaign/delivery"
	"healthctl/rules/audience"
)

func (c *console) list(r request) error {
	list, err := c.List(r.Context())
	if err != nil {
		return err
	}
	return show(c, r, http.StatusOK, "campaigns", view[[]campaign.Listed]{Title: "Campaigns", Tab: "campaigns", Data: list})
}

func reportPath(id string) string { return "campaign?id=" + url.QueryEscape(id) }

type reportData struct {
	campaign.Report
	// Conditions says the rule in words.
	Conditions []campaign.Verdict
	// Busy says that it is being sent, so the page is soon out of date.
	Busy     bool
	Daily    []column
	Outcomes []bar
	Rates    []bar
}

func (c *console) report(r request) (err error) {
	d, id := reportData{}, r.FormValue("id")
	if id != delivery.Weekly {
		rule, s, err := c.Rule(r.Context(), id)
		if err != nil {
			return err
		}
		d.Conditions, d.Busy = campaign.Outline(rule), s.Running > 0
	}
	if d.Report, err = c.Report(r.Context(), id); err != nil {
		return err
	}
	d.Busy = d.State == delivery.Active && (d.Busy || d.Queued > 0)
	d.Daily, d.Outcomes, d.Rates = dailyChart(d.Days), outcomeChart(d.Report), rateChart(d.Conversion)
	return show(c, r, http.StatusOK, "campaign", view[reportData]{Title: id, Tab: "campaigns", Data: d})
}

func (c *console) setState(r request) error {
	id, state := r.PostFormValue("id"), delivery.State(r.PostFormValue("state"))
	if !slices.Contains([]delivery.State{delivery.Active, delivery.Paused, delivery.Withdrawn}, state) {
		return fmt.Errorf("there is no state %q", state)
	}
	if err := c.SetState(r.Context(), id, state, r.by); err != nil {
		return err
	}
	return r.redirect(reportPath(id))
}

type confirmation struct {
	*audience.Rule
	Version int
	Count   int64
	Preview *campaign.Preview
}

func (c *console) confirm(r request) (err error) {
	ctx, id := r.Context(), r.FormValue("id")
	if _, err := c.Runnable(ctx, id); err != nil {
		return err
	}
	rule, s, err := c.Rule(ctx, id)
	if err != nil {
		return err
	}
	d := confirmation{Rule: rule, Version: s.Version}
	if d.Count, err = c.Count(ctx, rule); err != nil {
		return err
	}
	if d.Preview, err = c.Preview(ctx, rule); err != nil {
		return err
	}
	return show(c, r, http.StatusOK, "send", view[confirmation]{Title: "Send " + id, Tab: "campaigns", Data: d})
}

func (c *console) send(r request) error {
	id := r.PostFormValue("id")
	_, s, err := c.Rule(r.Context(), id)
	if err != nil {
		return err
	}
	if fmt.Sprint(s.Version) != r.PostFormValue("version") {
		return errors.New("the campaign has been edited since you saw its count; nothing was sent")
	}
	if err := c.Start(r.Context(), id, r.by); err != nil {
		return err
	}
	return r.redirect(reportPath(id))
}
