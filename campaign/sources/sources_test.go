package sources

import (
	"slices"
	"testing"
	"time"

	"healthctl/campaign/registry"
	"healthctl/internal/config"
	"healthctl/rules/audience"
)

func TestACampaignDependsOnTheSourcesThatItReads(t *testing.T) {
	tracker := Tracker{Tables: config.Named[config.Table]{
		{Name: "people", Value: config.Table{Source: "crm", Into: "users"}},
		{Name: "loans", Value: config.Table{Source: "bank"}},
		{Name: "orders", Value: config.Table{Source: "shop", Into: "events", Set: map[string]string{"name": "order"}}},
	}}
	for _, example := range []struct {
		rule string
		want []string
	}{
		// Every campaign waits for the opt-outs.
		{`{"everyone": true}`, []string{"crm"}},
		{`{"eventConditions": [{"name": "related", "table": "loans", "range": {"left": 1}}]}`, []string{"bank", "crm"}},
		{`{"eventConditions": [{"name": "event", "eventName": "login", "range": {"left": 1}}]}`, []string{"crm"}},
		{`{"type": "trigger", "triggerEvent": "order"}`, []string{"crm", "shop"}},
	} {
		rule, err := audience.Parse([]byte(example.rule), time.UTC)
		if err != nil {
			t.Fatal(err)
		}
		if got := tracker.dependencies(registry.Campaign{Rule: rule}).Sources; !slices.Equal(got, example.want) {
			t.Errorf("%s depends on %q, want %q", example.rule, got, example.want)
		}
	}
}
