package segment

import (
	"bytes"
	"encoding/json"
	"testing"
	"time"

	"github.com/tidwall/gjson"
)

func FuzzCalls(f *testing.F) {
	f.Add(`{"userId": "a", "event": "b", "messageId": "m", "timestamp": "2027-01-04T12:00:00Z", ` +
		`"properties": {"SSOID": "c", "de\"leted": true, "unitPrice": [1]}}`)
	f.Add(`{"userId": 7, "traits": {"ssoid": "c", "deleted": true}}`)
	f.Fuzz(func(t *testing.T, body string) {
		for _, kind := range []Type{Track, Identify} {
			calls, err := Read([]byte(body), kind, time.Unix(0, 0))
			if err != nil {
				continue
			}
			lines := append(calls.users.Bytes(), calls.events.Bytes()...)
			if bytes.Count(lines, []byte("\n"))+len(calls.rejects) != 1 {
				t.Fatalf("one call gives %q and %v", lines, calls.rejects)
			}
			if len(lines) == 0 {
				continue
			}
			var row map[string]json.RawMessage
			err = json.Unmarshal(lines, &row)
			if err != nil || string(row["ssoid"]) != gjson.Get(body, "userId").Raw || row["deleted"] != nil {
				t.Errorf("it gives %s", lines)
			}
		}
	})
}
