package server

import (
	"cmp"
	"context"
	"errors"
	"math"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"healthctl/campaign/delivery"
	"healthctl/warehouse"
)

type metrics struct {
	server   *Server
	handler  http.Handler
	requests *prometheus.CounterVec
	seconds  *prometheus.HistogramVec

	holding sync.Mutex
	held    bool
	heldAt  time.Time
}

func newMetrics(s *Server) *metrics {
	m := &metrics{server: s,
		requests: prometheus.NewCounterVec(prometheus.CounterOpts{Name: "healthctl_http_requests_total", Help: "Requests answered."}, []string{"route", "code"}),
		seconds: prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: "healthctl_http_request_seconds", Help: "Time to answer a request.",
			Buckets: prometheus.ExponentialBuckets(0.0005, 4, 8)}, []string{"route"})}
	counter := func(name, help string, count *atomic.Int64) prometheus.Collector {
		return prometheus.NewCounterFunc(prometheus.CounterOpts{Name: name, Help: help}, func() float64 { return float64(count.Load()) })
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(m, m.requests, m.seconds, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		counter("healthctl_cache_hits_total", "Reports served from a cache.", &s.Library.Hits),
		counter("healthctl_cache_misses_total", "Reports asked of the store.", &s.Library.Misses),
		counter("healthctl_cache_errors_total", "Calls that the cache failed.", &s.Library.CacheErrors))
	m.handler = promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
	return m
}

func (m *metrics) serve(w http.ResponseWriter, r *http.Request) error {
	m.handler.ServeHTTP(w, r)
	return nil
}

// observer returns what counts a route's requests.
func (m *metrics) observer(route string) func(status int, took time.Duration) {
	seconds, fine := m.seconds.WithLabelValues(route), m.requests.WithLabelValues(route, "200")
	return func(status int, took time.Duration) {
		if seconds.Observe(took.Seconds()); status == http.StatusOK {
			fine.Inc()
		} else {
			m.requests.WithLabelValues(route, strconv.Itoa(status)).Inc()
		}
	}
}

// Describe leaves the gauges unchecked, since which there are depends on the settings.
func (*metrics) Describe(chan<- *prometheus.Desc) {}

// Collect reads the gauges at each scrape.
func (m *metrics) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	gauge := func(name, help string, value float64, labels prometheus.Labels) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc("healthctl_"+name, help, nil, labels), prometheus.GaugeValue, value)
	}
	one := map[bool]float64{true: 1}
	s := m.server
	waiting, err := delivery.Waiting(ctx, s.Store.Parcels(), delivery.Sending, delivery.Rehearsing)
	if gauge("store_up", "Whether the store answers.", one[err == nil], nil); err == nil {
		waiting[delivery.Weekly] += 0
		for id, n := range waiting {
			gauge("outbox_depth", "Messages waiting in the outbox.", float64(n), prometheus.Labels{"campaign": id})
		}
	}
	_, refused := s.Rules.Text()
	gauge("rules_refused", "Whether newer WeekRule than that in force is broken or out of reach.", one[refused != nil], nil)
	if s.Status == nil {
		return
	}
	runs, runsErr := s.Status.Warehouse.Runs(ctx, math.MaxInt32)
	following, followingErr := s.Status.Following(ctx, "")
	held, err := m.isHeld(ctx)
	if err := errors.Join(runsErr, followingErr, err); err != nil {
		s.Notify("metrics: " + err.Error())
	}
	gauge("push_held", "Whether the last week's push is held for missing data.", one[held], nil)
	judged, aged := map[string]bool{}, map[string]bool{}
	for _, run := range runs {
		if job := (prometheus.Labels{"name": run.Job}); !judged[run.Job] {
			gauge("job_failing", "Whether a job's last run failed or was killed.", one[run.Outcome == warehouse.Failed || run.Outcome == warehouse.Killed], job)
		}
		if judged[run.Job] = true; run.Outcome == warehouse.Done && !aged[run.Job] {
			aged[run.Job] = true
			gauge("job_age_seconds", "Time since a job last had work and did it.", s.Clock().Sub(run.Ended).Seconds(), prometheus.Labels{"name": run.Job})
		}
	}
	for _, source := range following.Sources {
		gauge("source_lag_seconds", "Time since the warehouse last had all of a source.", *cmp.Or(source.LagSeconds, new(math.Inf(1))), prometheus.Labels{"source": source.Source})
	}
	for _, r := range following.Rollups {
		gauge("rollup_dirty_dates", "Dates whose summaries are stale.", float64(len(r.Dirty)), prometheus.Labels{"rollup": r.Name})
	}
}

// isHeld looks once a minute, since it counts two weeks of users.
func (m *metrics) isHeld(ctx context.Context) (bool, error) {
	m.holding.Lock()
	defer m.holding.Unlock()
	if time.Since(m.heldAt) < time.Minute {
		return m.held, nil
	}
	published, err := m.server.Library.Published(ctx)
	if err != nil {
		return m.held, err
	}
	hold, err := m.server.Status.Hold(ctx, m.server.Store, published)
	m.held, m.heldAt = hold != nil, time.Now()
	return m.held, err
}
