package main

import (
	"net/http"
	"strings"
	"testing"

	"healthctl/internal/testserver"
)

func TestAServerGoesOnWhileMongoDBIsDown(t *testing.T) {
	t.Parallel()
	mongo := testserver.NewMongo(t)
	f := declare(t, "timezone: UTC")
	f.store = mongo.NewDatabase() + "?serverSelectionTimeoutMS=1000"
	f.walkers(2)
	read := f.token("read")
	unused := f.token("ingest")
	admin := f.token("admin")
	revoked := f.token("read")
	link := f.link("u0")
	f.line("token", "revoke", revoked)
	s := f.serve()
	s.get(200, link, "")
	cached := s.get(200, "/v1/reports/u0/latest", read).body

	mongo.Kill()
	await(t, "the server to notice", func() bool {
		r, err := s.try(http.MethodGet, "/readyz", "", "")
		return err == nil && r.status == http.StatusServiceUnavailable
	})
	metrics := s.get(200, "/metrics", read).body
	for _, want := range []string{"healthctl_store_up 0", `healthctl_problem{area="store",name=""} 1`} {
		if !strings.Contains(metrics, want) {
			t.Errorf("the metrics lack %s", want)
		}
	}
	if got := s.get(200, "/v1/reports/u0/latest", read).body; got != cached {
		t.Errorf("got %s, want %s", got, cached)
	}
	s.get(200, link, "")
	s.get(503, "/v1/reports/u1/latest", read)
	s.get(503, "/metrics", revoked)
	s.get(403, "/metrics", unused)
	s.expect(200, http.MethodPost, "/v1/track", unused, `{"userId": "u1", "event": "login"}`)
	f.expect("SELECT ssoid FROM events WHERE name = 'login'", "u1")
	if page := s.get(200, "/console/status", admin).body; !strings.Contains(page, "Start MongoDB") {
		t.Error(page)
	}

	must(t, mongo.Start(t.Context()))
	await(t, "the store to be back", func() bool {
		return strings.Contains(s.get(200, "/metrics", read).body, "healthctl_problems 0")
	})
	await(t, "a report that was not cached", func() bool {
		r, err := s.try(http.MethodGet, "/v1/reports/u1/latest", read, "")
		return err == nil && r.status == http.StatusOK
	})
}
