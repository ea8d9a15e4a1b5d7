package audience

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// A rule is refused, or gives SQL that holds none of its own text.
func FuzzRules(f *testing.F) {
	examples, _ := filepath.Glob("../../docs/examples/campaigns/*.json")
	for _, path := range examples {
		text, _ := os.ReadFile(path)
		f.Add(string(text))
	}
	f.Add(
		where(
			`{"name": "not", "conditions": [{"name": "in", "field": "tier", "values": ["☃"]}, {"name": "range", ` +
				`"field": "joined", "left": "2027-01-01"}]}`,
		),
	)
	f.Add(where(`{"name": "event", "eventName": "☃", "function": "avg", "field": "amount", "range": {"left": 1.5},
		"timeWindow": {"type": "before", "event": "☃", "length": "1M", "within": "all", "occurrence": "last", ` +
		`"same": ["amount"]}}`))
	f.Add(
		`{"type": "usual", "everyone": true, "schedule": "CRON_TZ=UTC 0 9 * * 1", "goal": {"event": "☃", ` +
			`"within": "7d"}}`,
	)
	f.Fuzz(func(t *testing.T, text string) {
		q, err := compile(text)
		if err == nil && strings.Contains(strings.Join(q.Steps, "")+q.Select, "☃") {
			t.Error(q.Steps, q.Select)
		}
	})
}
