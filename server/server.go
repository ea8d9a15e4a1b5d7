// Package server is the HTTP side: the report and upload API, the report page,
// events, slots and the console. It imports the jobs, and no job imports it.
package server

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"healthctl/campaign"
	"healthctl/etl"
	"healthctl/internal/access"
	"healthctl/internal/calendar"
	"healthctl/internal/messages"
	"healthctl/internal/recent"
	"healthctl/internal/store"
	"healthctl/ops/status"
	"healthctl/reports"
	"healthctl/reports/render"
)

// Options are what a server works with.
type Options struct {
	Store   store.Store
	Tokens  *access.Tokens
	Reports *reports.Reader
	Rules   *reports.RuleBook
	Clock   calendar.Clock
	Logger  *slog.Logger
	// LogRequests gives each request a line in the log.
	LogRequests bool
	// Messages and Brand are the wording and the look of the report page. Nil stands for the built-in ones.
	Messages *messages.Catalog
	Brand    *render.Brand
	// Uploads and Campaigns are nil for a server of reports alone, which has no warehouse.
	Uploads   *etl.Uploads
	Campaigns *campaign.Campaigns
	// Erase is nil for a server of reports alone. It is never called twice at once.
	Erase EraseFunc
	// Console, unless nil, serves what lies under /console.
	Console http.Handler
	// Status has no warehouse in a server of reports alone.
	Status *status.Reader
}

// Server answers requests.
type Server struct {
	Options
	mux      *http.ServeMux
	reads    *reports.Reads
	slots    *campaign.Slots
	metrics  *metrics
	erasures *erasures
	// apiDocument is made when it is first asked for.
	apiDocument func() ([]byte, error)
	// bodies bounds the memory of the requests that are being read or loaded.
	bodies *semaphore.Weighted
	// audiences lets one audience be worked out at a time.
	audiences *semaphore.Weighted
	draining  atomic.Bool
	// lastLogged is the second, in Unix time, in which a failed request was last logged.
	lastLogged atomic.Int64
}

// New returns a server that has not begun to listen.
func New(o Options) *Server {
	s := &Server{
		Options:   o,
		mux:       http.NewServeMux(),
		reads:     &reports.Reads{Store: o.Store, Clock: o.Clock},
		bodies:    semaphore.NewWeighted(4 * maxUploadBytes),
		audiences: semaphore.NewWeighted(1),
	}
	s.erasures = newErasures()
	s.metrics = newMetrics(s)
	s.apiDocument = sync.OnceValues(func() ([]byte, error) { return describeAPI(o.Reports.Sections()) })
	for _, r := range s.routes() {
		s.mux.Handle(r.path, s.serve(r))
	}
	s.mux.Handle("/", s.serve(route{path: "other", handle: notFound}))
	if o.Campaigns != nil {
		s.slots = o.Campaigns.Slots()
	}
	if o.Console != nil {
		s.mux.Handle("/console/", s.logged("/console/", o.Console))
		s.mux.Handle("/console", s.logged("/console", o.Console))
	}
	return s
}

const (
	// drainTimeout is how long the requests under way may take once the server is told to stop.
	drainTimeout = 20 * time.Second
	// lastSaveTimeout is how long the server then has to store the reads that it has noted.
	lastSaveTimeout = 5 * time.Second
)

// Run answers requests and runs the background work until ctx ends. It then finishes the requests under way.
func (s *Server) Run(ctx context.Context, listener net.Listener) error {
	// The requests under way still need current tokens and rules after ctx has ended.
	uncancelled := context.WithoutCancel(ctx)
	stopBackground := s.startBackground(uncancelled)
	server := &http.Server{
		Handler:           s.refuseUncleanDeletes(s.mux),
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       time.Minute,
		WriteTimeout:      3 * time.Minute,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    32 << 10,
		ErrorLog:          slog.NewLogLogger(s.Logger.Handler(), slog.LevelWarn),
	}
	ended := make(chan error, 1)
	go func() { ended <- server.Serve(listener) }()
	var err error
	select {
	case err = <-ended:
	case <-ctx.Done():
	}

	s.draining.Store(true)
	draining, cancelDraining := context.WithTimeout(uncancelled, drainTimeout)
	defer cancelDraining()
	if server.Shutdown(draining) != nil {
		_ = server.Close()
	}
	s.erasures.stop(draining)
	stopBackground()
	saving, cancelSaving := context.WithTimeout(uncancelled, lastSaveTimeout)
	defer cancelSaving()
	return errors.Join(err, s.reads.Save(saving))
}

// startBackground begins to store the reads, and to keep the rules, the tokens, the cache and the slots current.
// It returns a function that stops this work and waits for it to end.
func (s *Server) startBackground(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	repeat := func(pause time.Duration, logMessage string, work func(context.Context) error) {
		running.Go(func() { recent.Repeat(ctx, pause, s.Logger, logMessage, work) })
	}
	repeat(250*time.Millisecond, "recording reads", s.reads.Save)
	repeat(500*time.Millisecond, "the last good rules stay in force", s.Rules.Reload)
	repeat(500*time.Millisecond, "reading tokens", s.Tokens.Refresh)
	repeat(500*time.Millisecond, "the store", s.Reports.Refresh)
	if s.slots != nil {
		repeat(100*time.Millisecond, "slots", s.slots.Refresh)
	}
	return func() {
		cancel()
		running.Wait()
	}
}
