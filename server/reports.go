package server

import (
	"bytes"
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/klauspost/compress/gzhttp"

	"healthctl/internal/access"
	"healthctl/internal/calendar"
	"healthctl/reports"
	"healthctl/reports/render"
)

const latest = "latest"

// readWeek returns nil for the latest.
func readWeek(code string) (*calendar.Week, error) {
	if code == latest {
		return nil, nil
	}
	week, err := calendar.ParseWeek(code)
	if err != nil {
		return nil, problem{http.StatusBadRequest, err.Error()}
	}
	return &week, nil
}

func checkUser(ssoid string) error {
	if ssoid == "" || len(ssoid) > 128 || !utf8.ValidString(ssoid) {
		return problem{http.StatusBadRequest, "an ssoid is text of 1 to 128 bytes"}
	}
	return nil
}

var revalidate = []string{"private, no-cache"}

func (s *Server) report(w http.ResponseWriter, r *http.Request) error {
	week, err := readWeek(r.PathValue("weekCode"))
	if err := cmp.Or(err, checkUser(r.PathValue("ssoid"))); err != nil {
		return err
	}
	loan, err := s.Cache.Get(r.Context(), reports.Request{SSOID: r.PathValue("ssoid"), Week: week})
	if err != nil {
		return err
	}
	if r.Method == http.MethodGet {
		s.reads.Note(loan)
	}
	w.Header()["Etag"], w.Header()["Cache-Control"] = []string{loan.ETag}, revalidate
	if held := r.Header.Get("If-None-Match"); held == "*" || strings.Contains(held, loan.ETag) {
		w.WriteHeader(http.StatusNotModified)
		return nil
	}
	return writeRaw(w, loan.JSON)
}

type weekList struct {
	SSOID string          `json:"ssoid"`
	Weeks []calendar.Week `json:"weeks"`
	// Next is the path of the following page, if there is one.
	Next string `json:"next,omitempty"`
}

func (s *Server) weeks(w http.ResponseWriter, r *http.Request) error {
	const most = 520
	list, query := weekList{SSOID: r.PathValue("ssoid"), Weeks: []calendar.Week{}}, r.URL.Query()
	limit, err := strconv.Atoi(cmp.Or(query.Get("limit"), "52"))
	if err != nil || limit < 1 || limit > most {
		return problem{http.StatusBadRequest, "limit is a number from 1 to 520"}
	}
	before, err := readWeek(cmp.Or(query.Get("before"), latest))
	if err := cmp.Or(err, checkUser(list.SSOID)); err != nil {
		return err
	}
	weeks, err := s.Cache.Weeks(r.Context(), list.SSOID)
	if err != nil {
		return err
	}
	weeks = slices.DeleteFunc(weeks, func(week calendar.Week) bool { return before != nil && week >= *before })
	if list.Weeks = append(list.Weeks, weeks[:min(limit, len(weeks))]...); len(weeks) > limit {
		list.Next = "/v1/reports/" + url.PathEscape(list.SSOID) + "?" + url.Values{"before": {weeks[limit-1].String()}, "limit": {strconv.Itoa(limit)}}.Encode()
	}
	w.Header()["Cache-Control"] = revalidate
	return writeJSON(w, list)
}

// page answers with the report that a link opens. A browser is told of a failure by a page too.
func (s *Server) page(w http.ResponseWriter, r *http.Request) error {
	for name, value := range map[string]string{
		"Content-Security-Policy": render.Policy, "Referrer-Policy": "no-referrer", "Cache-Control": "private, no-store",
		"X-Content-Type-Options": "nosniff", "X-Robots-Tag": "noindex", "Vary": "Accept-Language",
	} {
		w.Header().Set(name, value)
	}
	var body bytes.Buffer
	status := http.StatusOK
	link, err := s.openLink(r)
	language := render.Choose(r.URL.Query().Get("lang"), link.Language, r.Header.Get("Accept-Language"))
	if err == nil {
		err = s.render(&body, r, link, language)
	}
	if err != nil && strings.Contains(r.Header.Get("Accept"), "text/html") {
		body.Reset()
		status = s.problemOf(r, err).status
		err = render.Notice(&body, language, status >= http.StatusInternalServerError)
	}
	if err != nil {
		return err
	}
	gzhttp.GzipHandler(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.WriteHeader(status)
		_, _ = body.WriteTo(w) // the client may be gone
	})).ServeHTTP(w, r)
	return nil
}

func (s *Server) openLink(r *http.Request) (access.Link, error) {
	key, err := s.Tokens.Key(r.Context())
	link, valid := key.OpenLink(r.PathValue("link"), s.Clock())
	if err != nil || !valid {
		return access.Link{}, cmp.Or(err, reports.ErrNoReport)
	}
	if code := r.URL.Query().Get("week"); code != "" {
		link.Week, err = readWeek(code)
	}
	return link, err
}

func (s *Server) render(out *bytes.Buffer, r *http.Request, link access.Link, language render.Language) error {
	loan, err := s.Cache.Get(r.Context(), reports.Request{SSOID: link.SSOID, Week: link.Week, Earlier: true})
	if err != nil {
		return err
	}
	if r.Method == http.MethodGet {
		s.reads.Note(loan)
	}
	report, earlier := loan.Open()
	published, err := s.Cache.Published(r.Context())
	return errors.Join(err, render.Page(out, report, render.Options{Language: language, Rules: *loan.Rules, Served: true, Earlier: earlier,
		Latest: link.Week == nil || slices.Index(published, loan.Week) == len(published)-1}))
}

func (s *Server) slot(w http.ResponseWriter, r *http.Request) error {
	ssoid := r.URL.Query().Get("ssoid")
	if err := checkUser(ssoid); err != nil {
		return err
	}
	filling, err := s.slots.Fill(r.Context(), r.PathValue("slot"), ssoid)
	if err != nil {
		return err
	}
	if w.Header()["Cache-Control"] = revalidate; filling == nil {
		w.WriteHeader(http.StatusNoContent)
		return nil
	}
	return writeJSON(w, filling)
}
