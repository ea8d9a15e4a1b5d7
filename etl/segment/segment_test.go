package segment

import (
	"testing"
	"time"
)

func TestABatchBecomesRowsAndRejects(t *testing.T) {
	calls, err := Read([]byte(`{"batch": [
		{"type": "identify", "userId": "ann", "traits": {"Step Goal": 6000, "deleted": true}},
		{"type": "track", "anonymousId": "x", "event": "login"},
		{"type": "page", "userId": 7, "messageId": "m", "properties": {"name": "Home"}}
	]}`), "", time.Date(2026, 3, 1, 10, 0, 0, 0, time.UTC))
	if err != nil {
		t.Fatal(err)
	}
	const (
		user  = `{"ssoid":"ann","step_goal":6000,"property_deleted":true}` + "\n"
		event = `{"ssoid":7,"name":"page","ts":"2026-03-01T10:00:00Z","id":"m","property_name":"Home"}` + "\n"
	)
	if got := calls.users.String(); got != user {
		t.Errorf("got %s, want %s", got, user)
	}
	if got := calls.events.String(); got != event {
		t.Errorf("got %s, want %s", got, event)
	}
	if len(calls.rejects) != 1 || calls.rejects[0].Line != 2 {
		t.Errorf("got the rejects %v, want the second call", calls.rejects)
	}
}
