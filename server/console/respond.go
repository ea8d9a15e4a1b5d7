package console

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/http"

	"healthctl/campaign"
	"healthctl/internal/config"
	"healthctl/rules/audience"
)

var errNoPage = errors.New("there is no such page")

// request is a request with its response.
type request struct {
	*http.Request
	w http.ResponseWriter
	// operator names the operator's token, for the log of changes. It is empty before signing in.
	operator string
}

// wantsJSON reports whether the request comes from one of the console's scripts.
func (r request) wantsJSON() bool { return r.Header.Get("Accept") == "application/json" }

func (r request) writeJSON(code int, value any) error {
	r.w.Header().Set("Content-Type", "application/json")
	r.w.WriteHeader(code)
	_ = json.NewEncoder(r.w).Encode(value) // the client may be gone
	return nil
}

// redirect sends the browser to a path below root.
func (r request) redirect(to string) error {
	http.Redirect(r.w, r.Request, root+to, http.StatusSeeOther)
	return nil
}

// view is the data of a page's template.
type view struct {
	// Page names the template: pages/PAGE.html.
	Page  string
	Title string
	// Tab is the section that the navigation marks as current.
	Tab string
	// Data has a type of its own for each page.
	Data any

	// show sets these.
	Operator  string
	Rehearsal bool
}

// show renders a page. It writes nothing if the template fails.
func (c *console) show(r request, code int, v view) error {
	v.Operator = r.operator
	v.Rehearsal = c.Campaigns.Rehearsal()
	var body bytes.Buffer
	if err := c.pages.ExecuteTemplate(&body, v.Page+".html", v); err != nil {
		return err
	}
	r.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	r.w.WriteHeader(code)
	_, _ = body.WriteTo(r.w) // the client may be gone
	return nil
}

// failure is an error as the scripts and the failure page get it.
type failure struct {
	// Path says which part of a rule is wrong, if the error is about one.
	Path    string `json:"path,omitempty"`
	Message string `json:"error"`
}

// fail tells the operator what went wrong. A script gets JSON, and a browser gets a page.
func (c *console) fail(r request, err error) {
	code := http.StatusBadRequest
	f := failure{Message: config.Redact(err.Error())}
	if wrong, ok := errors.AsType[*audience.Error](err); ok {
		f = failure{Path: wrong.Path, Message: wrong.Message}
	} else if errors.Is(err, errNoPage) || errors.Is(err, campaign.ErrUnknown) {
		code = http.StatusNotFound
	}
	if r.wantsJSON() {
		_ = r.writeJSON(code, f)
		return
	}
	if err := c.show(r, code, view{Page: "failure", Title: "That did not work", Data: f}); err != nil {
		c.Logger.Warn("console", "error", err)
	}
}
