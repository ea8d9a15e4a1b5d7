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
	list, err := c.Campaigns.List(r.Context())
	if err != nil {
		return err
	}
	return c.show(r, http.StatusOK, view{Page: "campaigns", Title: "Campaigns", Tab: "campaigns", Data: list})
}

func reportPath(id string) string { return "campaign?id=" + url.QueryEscape(id) }

type reportData struct {
	campaign.Report
	// Conditions describes the rule in words.
	Conditions []campaign.Verdict
	// Busy says that the campaign is being sent, so the page reloads itself.
	Busy     bool
	Daily    []column
	Outcomes []bar
	Rates    []bar
}

func (c *console) report(r request) (err error) {
	var d reportData
	id := r.FormValue("id")
	var postponed bool
	if id != delivery.Weekly {
		rule, s, err := c.Campaigns.Rule(r.Context(), id)
		if err != nil {
			return err
		}
		d.Conditions = campaign.Outline(rule)
		d.Busy = s.Running > 0
		postponed = s.Postponed
	}
	if d.Report, err = c.Campaigns.Report(r.Context(), id); err != nil {
		return err
	}
	d.Busy = d.State == delivery.Active && (d.Busy || d.Queued > 0 && !postponed)
	d.Daily = dailyChart(d.Days)
	d.Outcomes = outcomeChart(d.Report)
	d.Rates = rateChart(d.Conversion)
	return c.show(r, http.StatusOK, view{Page: "campaign", Title: id, Tab: "campaigns", Data: d})
}

func (c *console) setState(r request) error {
	id := r.PostFormValue("id")
	state := delivery.State(r.PostFormValue("state"))
	if !slices.Contains([]delivery.State{delivery.Active, delivery.Paused, delivery.Withdrawn}, state) {
		return fmt.Errorf("there is no state %q", state)
	}
	if r.PostForm.Has("version") {
		if err := c.checkVersion(r, id); err != nil {
			return err
		}
	}
	if err := c.Campaigns.SetState(r.Context(), id, state, r.operator); err != nil {
		return err
	}
	return r.redirect(reportPath(id))
}

type sendData struct {
	*audience.Rule
	Version int
	Count   int64
	Preview *campaign.Preview
}

func (c *console) confirmSend(r request) (err error) {
	ctx := r.Context()
	id := r.FormValue("id")
	if _, err := c.Campaigns.Runnable(ctx, id); err != nil {
		return err
	}
	rule, s, err := c.Campaigns.Rule(ctx, id)
	if err != nil {
		return err
	}
	d := sendData{Rule: rule, Version: s.Version}
	if d.Count, err = c.Campaigns.Count(ctx, rule); err != nil {
		return err
	}
	if d.Preview, err = c.Campaigns.Preview(ctx, rule); err != nil {
		return err
	}
	return c.show(r, http.StatusOK, view{Page: "send", Title: "Send " + id, Tab: "campaigns", Data: d})
}

// checkVersion fails if the campaign has been edited since the page that showed its count.
func (c *console) checkVersion(r request, id string) error {
	_, s, err := c.Campaigns.Rule(r.Context(), id)
	if err == nil && fmt.Sprint(s.Version) != r.PostFormValue("version") {
		return errors.New("the campaign has been edited since you saw its count; nothing was sent")
	}
	return err
}

func (c *console) send(r request) error {
	id := r.PostFormValue("id")
	if err := c.checkVersion(r, id); err != nil {
		return err
	}
	if err := c.Campaigns.Start(r.Context(), id, r.operator); err != nil {
		return err
	}
	return r.redirect(reportPath(id))
}

// listed returns one campaign's entry in the list of campaigns.
func (c *console) listed(r request, id string) (campaign.Listed, error) {
	list, err := c.Campaigns.List(r.Context())
	if err != nil {
		return campaign.Listed{}, err
	}
	i := slices.IndexFunc(list, func(l campaign.Listed) bool { return l.ID == id })
	if i < 0 {
		return campaign.Listed{}, fmt.Errorf("%w %q", campaign.ErrUnknown, id)
	}
	return list[i], nil
}

type resumeData struct {
	campaign.Listed
	campaign.Outlook
}

func (c *console) confirmResume(r request) (err error) {
	var d resumeData
	id := r.FormValue("id")
	if d.Listed, err = c.listed(r, id); err != nil {
		return err
	}
	if d.Outlook, err = c.Campaigns.Outlook(r.Context(), id); err != nil {
		return err
	}
	return c.show(r, http.StatusOK, view{Page: "resume", Title: "Resume " + id, Tab: "campaigns", Data: d})
}

type retryData struct {
	campaign.Listed
	Count int64
}

func (c *console) confirmRetry(r request) (err error) {
	var d retryData
	id := r.FormValue("id")
	if d.Listed, err = c.listed(r, id); err != nil {
		return err
	}
	if d.Count, err = c.Campaigns.CountRetry(r.Context(), id); err != nil {
		return err
	}
	title := "Offer " + id + " again"
	return c.show(r, http.StatusOK, view{Page: "retry", Title: title, Tab: "campaigns", Data: d})
}

func (c *console) retry(r request) error {
	id := r.PostFormValue("id")
	if err := c.checkVersion(r, id); err != nil {
		return err
	}
	if err := c.Campaigns.QueueRetry(r.Context(), id, r.operator); err != nil {
		return err
	}
	return r.redirect(reportPath(id))
}
