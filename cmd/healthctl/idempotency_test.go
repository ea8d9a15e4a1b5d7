package main

import (
	"strings"
	"sync"
	"syscall"
	"testing"
)

const idempotencyKey = "Idempotency-Key"

func TestAnUploadThatIsRetriedWithItsKeyIsStoredOnce(t *testing.T) {
	t.Parallel()
	f := declare(t, "timezone: UTC\n")
	f.walkers(1)
	token := f.token("ingest")
	otherToken := f.token("ingest")
	const path = "/v1/ingest/events"
	const body = "ssoid,ts,name\nann,2027-01-04 10:00,a\nann,never,b\nann,2027-01-04 10:00,c\n"
	servers := []*served{f.serve(), f.serve()}
	replies := make([]reply, 8)
	var sending sync.WaitGroup
	for i := range replies {
		sending.Go(func() { replies[i], _ = servers[i%2].try("POST", path, token, body, idempotencyKey, "k") })
	}
	sending.Wait()
	for _, s := range servers {
		s.stop(syscall.SIGKILL)
	}
	s := f.serve("--now", "2027-01-06T11:00:00Z")
	for _, r := range append(replies, s.expect(200, "POST", path, token, body, idempotencyKey, "k")) {
		const want = `"rows":2,"rejected":1,"rejects":[{"line":3`
		if r.status != 200 || r.body != replies[0].body || !strings.Contains(r.body, want) {
			t.Errorf("got %+v", r)
		}
	}
	s.expect(422, "POST", path, token, body+"\n", idempotencyKey, "k")
	s.expect(422, "POST", path+"?date-order=dmy", token, body, idempotencyKey, "k")
	s.expect(400, "POST", path, token, body, idempotencyKey, strings.Repeat("k", 256))
	s.expect(400, "POST", path, token, body, idempotencyKey, "")
	f.expect("SELECT count(*), (SELECT count(*) FROM rejects) FROM events", "2,1")

	// The key is free for another table and another token, and a refused upload does not use it up.
	s.expect(400, "POST", "/v1/ingest/users", token, "name\nAnn\n", idempotencyKey, "k")
	s.expect(200, "POST", "/v1/ingest/users", token, "ssoid\nann\n", idempotencyKey, "k")
	s.expect(200, "POST", path, otherToken, body, idempotencyKey, "k")
	f.expect("SELECT count(*) FROM events", "4")

	s.stop(syscall.SIGKILL)
	f.serve("--now", "2027-01-07T12:00:00Z").expect(200, "POST", path, token, body, idempotencyKey, "k")
	f.expect("SELECT count(*) FROM events", "6")
}

func TestSegmentCallsThatAreRetriedWithTheirKeyAreStoredOnce(t *testing.T) {
	t.Parallel()
	f := declare(t, "timezone: UTC\n")
	f.walkers(1)
	token := f.token("ingest")
	s := f.serve()
	const track, identify = `{"type": "track", "userId": "ann", "event": "a"}`, `{"type": "identify", "userId": "ann"}`
	for range 2 {
		s.expect(200, "POST", "/v1/track", token, track, idempotencyKey, "k")
		s.expect(200, "POST", "/v1/batch", "", `{"writeKey": "`+token+`", "batch": [`+track+`]}`, idempotencyKey, "k")
		r := s.expect(200, "POST", "/v1/batch", token, `{"batch": [`+identify+`,`+track+`]}`, idempotencyKey, "both")
		if !strings.Contains(r.body, `"rows":2`) {
			t.Error(r.body)
		}
	}
	other := `{"batch": [{"type": "identify", "userId": "bob"}]}`
	s.expect(422, "POST", "/v1/batch", token, other, idempotencyKey, "k")
	f.expect("SELECT count(*), (SELECT count(*) FROM users) FROM events", "3,1")
}
