// Package server is the HTTP side: the report and upload API, the report page,
// events, slots and the console. It imports the jobs, and no job imports it.
package server

import (
	"context"
	_ "embed"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"healthctl/campaign"
	"healthctl/etl"
	"healthctl/etl/segment"
	"healthctl/internal/access"
	"healthctl/internal/calendar"
	"healthctl/internal/recent"
	"healthctl/internal/store"
	"healthctl/ops/status"
	"healthctl/reports"
)

//go:embed openapi.json
var openAPI []byte

// Options are what a server works with.
type Options struct {
	Store  store.Store
	Tokens *access.Tokens
	Cache  *reports.Reader
	Rules  *reports.RuleBook
	Clock  calendar.Clock
	Logger *slog.Logger
	// Uploads and Campaigns are nil for a server of reports alone, which has no warehouse.
	Uploads   *etl.Uploads
	Campaigns *campaign.Campaigns
	// Console, unless nil, serves what lies under /console.
	Console http.Handler
	// Status has no warehouse in a server of reports alone.
	Status *status.Reader
}

// Server answers requests.
type Server struct {
	Options
	mux     *http.ServeMux
	reads   *reports.Reads
	slots   *campaign.Slots
	metrics *metrics
	// bodies bounds the memory of the requests that are being read or loaded.
	bodies   *semaphore.Weighted
	draining atomic.Bool
	toldAt   atomic.Int64
}

// route is one request of the API.
type route struct {
	method, path string
	// scope is empty where no token is needed.
	scope  access.Scope
	handle func(http.ResponseWriter, *http.Request) error
}

// New returns a server that has not begun to listen.
func New(o Options) *Server {
	s := &Server{
		Options: o,
		mux:     http.NewServeMux(),
		reads:   &reports.Reads{Store: o.Store, Clock: o.Clock},
		bodies:  semaphore.NewWeighted(4 * mostUploadBytes),
	}
	s.metrics = newMetrics(s)
	for _, r := range s.routes() {
		s.mux.Handle(r.path, s.serve(r))
	}
	s.mux.Handle("/", s.serve(route{path: "other", handle: func(http.ResponseWriter, *http.Request) error {
		return problem{http.StatusNotFound, "there is nothing at this path; /openapi.json lists what there is"}
	}}))
	if o.Campaigns != nil {
		s.slots = o.Campaigns.Slots()
	}
	if o.Console != nil {
		s.mux.Handle("/console/", o.Console)
		s.mux.Handle("/console", o.Console)
	}
	return s
}

func (s *Server) routes() []route {
	routes := []route{
		{http.MethodGet, "/healthz", "", s.health},
		{http.MethodGet, "/readyz", "", s.ready},
		{http.MethodGet, "/openapi.json", "", func(w http.ResponseWriter, _ *http.Request) error { return writeRaw(w, openAPI) }},
		// It checks its token by itself, so as to answer through any outage.
		{http.MethodGet, "/metrics", "", s.metrics.serve},
		{http.MethodGet, "/v1/reports/{ssoid}/{weekCode}", access.Read, s.report},
		{http.MethodGet, "/v1/reports/{ssoid}", access.Read, s.weeks},
		{http.MethodGet, "/r/{link}", "", s.page},
	}
	if s.Campaigns != nil {
		routes = append(routes, route{http.MethodGet, "/v1/slots/{slot}", access.Read, s.slot})
	}
	if s.Uploads == nil {
		return routes
	}
	return append(routes,
		route{http.MethodPost, "/v1/ingest/{table}", access.Ingest, s.ingest},
		// These may have their token in their body.
		route{http.MethodPost, "/v1/track", "", s.segment(segment.Track)},
		route{http.MethodPost, "/v1/identify", "", s.segment(segment.Identify)},
		route{http.MethodPost, "/v1/batch", "", s.segment("")})
}

// serve wraps a route with its checks, its errors and its metrics.
func (s *Server) serve(r route) http.Handler {
	observe := s.metrics.observer(r.path)
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		began, recorded := time.Now(), &recorder{ResponseWriter: w, status: http.StatusOK}
		var err error
		if r.method != "" && request.Method != r.method && (request.Method != http.MethodHead || r.method != http.MethodGet) {
			w.Header().Set("Allow", r.method)
			err = problem{http.StatusMethodNotAllowed, "this path takes " + r.method}
		} else if r.scope != "" {
			err = s.authorise(request.Context(), secretOf(request), r.scope)
		}
		if err == nil {
			err = r.handle(recorded, request)
		}
		if err != nil {
			s.problemOf(request, err).write(recorded)
		}
		observe(recorded.status, time.Since(began))
	})
}

type recorder struct {
	http.ResponseWriter
	status int
}

func (r *recorder) WriteHeader(status int) {
	r.status = status
	r.ResponseWriter.WriteHeader(status)
}

// secretOf returns a request's bearer token, or the user name of Basic authentication, as Segment's clients send it.
func secretOf(r *http.Request) string {
	if scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(secret)
	}
	secret, _, _ := r.BasicAuth()
	return secret
}

func (s *Server) authorise(ctx context.Context, secret string, needed access.Scope) error {
	return authoriseBy(ctx, s.Tokens.Find, secret, needed)
}

type tokenFinder func(ctx context.Context, secret string) (access.Token, error)

func authoriseBy(ctx context.Context, find tokenFinder, secret string, needed access.Scope) error {
	if secret == "" {
		return problem{http.StatusUnauthorized, "send a token as `Authorization: Bearer …`; `healthctl token create --scope " + string(needed) + "` makes one"}
	}
	token, err := find(ctx, secret)
	switch {
	case err != nil:
		return err
	case token.Scope == "":
		return problem{http.StatusUnauthorized, "the token is not known, or has been revoked"}
	case !token.Scope.Covers(needed):
		return problem{http.StatusForbidden, "this needs a token of the scope " + string(needed) + ", and yours has " + string(token.Scope)}
	}
	return nil
}

func (s *Server) health(w http.ResponseWriter, _ *http.Request) error {
	return writeRaw(w, []byte(`{"status":"ok"}`))
}

func (s *Server) ready(w http.ResponseWriter, r *http.Request) error {
	if s.draining.Load() {
		return problem{http.StatusServiceUnavailable, "the server is stopping"}
	}
	if err := s.Cache.Refresh(r.Context()); err != nil {
		return err
	}
	return s.health(w, r)
}

// drainTime is how long the requests under way may take once the server is told to stop.
const drainTime = 20 * time.Second

// Run answers requests, and keeps the rules, the reads and the slots current, until ctx ends. It then finishes the requests under way.
func (s *Server) Run(ctx context.Context, listener net.Listener) error {
	background, stop := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	running.Go(func() { recent.Repeat(background, 250*time.Millisecond, s.Logger, "recording reads", s.reads.Save) })
	running.Go(func() {
		recent.Repeat(background, 500*time.Millisecond, s.Logger, "the last good rules stay in force", s.Rules.Reload)
	})
	running.Go(func() { recent.Repeat(background, 500*time.Millisecond, s.Logger, "reading tokens", s.Tokens.Refresh) })
	running.Go(func() { recent.Repeat(background, 500*time.Millisecond, s.Logger, "the store", s.Cache.Refresh) })
	if s.slots != nil {
		running.Go(func() { recent.Repeat(background, 100*time.Millisecond, s.Logger, "slots", s.slots.Refresh) })
	}
	server := &http.Server{Handler: s.mux, ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute, WriteTimeout: 3 * time.Minute,
		IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 32 << 10}
	ended := make(chan error, 1)
	go func() { ended <- server.Serve(listener) }()
	var err error
	select {
	case err = <-ended:
	case <-ctx.Done():
	}
	s.draining.Store(true)
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTime)
	defer cancel()
	if server.Shutdown(last) != nil {
		_ = server.Close()
	}
	stop()
	running.Wait()
	last, cancel = context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	return errors.Join(err, s.reads.Save(last))
}
