// Package console is the operators' web pages. They are rendered here, and two
// plain scripts edit rules, so building the project needs nothing but Go.
package console

import (
	"bytes"
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"html/template"
	"net/http"
	"time"

	"github.com/dustin/go-humanize"

	"healthctl/campaign"
	"healthctl/internal/access"
	"healthctl/internal/calendar"
	"healthctl/internal/config"
	"healthctl/internal/layout"
	"healthctl/ops/status"
	"healthctl/rules/audience"
)

//go:embed pages assets
var files embed.FS

const (
	root   = "/console/"
	policy = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)

type console struct {
	*campaign.Campaigns
	status *status.Reader
	tokens *access.Tokens
	pages  *template.Template
}

// request is one from an operator who has signed in.
type request struct {
	*http.Request
	w http.ResponseWriter
	// by names the operator's token, for the log.
	by string
}

// New returns the handler of all that lies under /console.
func New(campaigns *campaign.Campaigns, s *status.Reader, tokens *access.Tokens) http.Handler {
	c := &console{Campaigns: campaigns, status: s, tokens: tokens}
	c.pages = template.Must(template.New("").Funcs(template.FuncMap{
		"number": layout.Number, "weeks": calendar.ListWeeks, "redact": config.Redact,
		"lag": func(seconds float64) time.Duration {
			return time.Duration(seconds * float64(time.Second)).Round(100 * time.Millisecond)
		},
		"bytes":   func(n int64) string { return humanize.IBytes(uint64(n)) },
		"percent": func(share float64) string { return fmt.Sprintf("%.1f%%", 100*share) },
		"points":  func(share float64) string { return fmt.Sprintf("%+.1f", 100*share) },
		"time":    func(t time.Time) string { return t.In(c.Zone).Format("2 Jan 2006, 15:04") },
	}).ParseFS(files, "pages/*.html"))
	mux := http.NewServeMux()
	mux.Handle("GET "+root+"assets/", http.StripPrefix(root, http.FileServerFS(files)))
	mux.HandleFunc("POST "+root+"sign-in", c.signIn)
	for pattern, handle := range map[string]func(request) error{
		"GET /console": c.list, "GET /console/{$}": c.list, "POST /console/sign-out": c.signOut,
		"GET /console/campaign": c.report, "POST /console/state": c.setState, "GET /console/send": c.confirm, "POST /console/send": c.send,
		"GET /console/resume": c.confirmResume, "GET /console/retry": c.confirmRetry, "POST /console/retry": c.retry,
		"GET /console/edit": c.builder, "POST /console/api/check": c.check, "POST /console/api/apply": c.apply, "GET /console/api/values": c.values,
		"GET /console/weekrule": c.weekRule, "POST /console/api/weekrule/preview": c.previewWeekRule, "POST /console/api/weekrule": c.saveWeekRule,
		"GET /console/fields": c.fields, "POST /console/fields": c.saveFields,
		"GET /console/sources": c.sources, "GET /console/status": c.showStatus, "GET /console/log": c.log,
		root: func(request) error { return errNoPage },
	} {
		mux.HandleFunc(pattern, c.signedIn(handle))
	}
	protected := http.NewCrossOriginProtection().Handler(mux)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range map[string]string{"Content-Security-Policy": policy, "Cache-Control": "no-store", "X-Content-Type-Options": "nosniff", "Referrer-Policy": "same-origin"} {
			w.Header().Set(name, value)
		}
		r.Body = http.MaxBytesReader(w, r.Body, audience.MaxBytes)
		// A query that outlasts its page is of no use.
		ctx, cancel := context.WithTimeout(r.Context(), 2*time.Minute)
		defer cancel()
		protected.ServeHTTP(w, r.WithContext(ctx))
	})
}

var errNoPage = errors.New("there is no such page")

// view is a page's data, with what every page has.
type view[T any] struct {
	Title, Tab, By string
	Rehearsal      bool
	Data           T
}

func show[T any](c *console, r request, code int, page string, v view[T]) error {
	var body bytes.Buffer
	v.By, v.Rehearsal = r.by, c.Rehearsal()
	if err := c.pages.ExecuteTemplate(&body, page+".html", v); err != nil {
		return err
	}
	r.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	r.w.WriteHeader(code)
	_, _ = body.WriteTo(r.w) // the client may be gone
	return nil
}

func answer[T any](r request, code int, value T) error {
	r.w.Header().Set("Content-Type", "application/json")
	r.w.WriteHeader(code)
	_ = json.NewEncoder(r.w).Encode(value) // the client may be gone
	return nil
}

// fault is an error as the scripts get it.
type fault struct {
	Path    string `json:"path,omitempty"`
	Message string `json:"error"`
}

// fail tells the operator what went wrong: a script by JSON, and else by a page.
func (c *console) fail(r request, err error) {
	code, f := http.StatusBadRequest, fault{Message: config.Redact(err.Error())}
	if wrong, ok := errors.AsType[*audience.Error](err); ok {
		f = fault{wrong.Path, wrong.Message}
	} else if errors.Is(err, errNoPage) || errors.Is(err, campaign.ErrUnknown) {
		code = http.StatusNotFound
	}
	if r.Header.Get("Accept") == "application/json" {
		_ = answer(r, code, f)
	} else if err := show(c, r, code, "failure", view[fault]{Title: "That did not work", Data: f}); err != nil {
		c.Logger.Warn("console", "error", err)
	}
}

func (r request) redirect(to string) error {
	http.Redirect(r.w, r.Request, root+to, http.StatusSeeOther)
	return nil
}
