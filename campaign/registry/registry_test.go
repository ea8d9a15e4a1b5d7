package registry

import (
	"errors"
	"slices"
	"testing"
	"time"

	"healthctl/campaign/delivery"
	"healthctl/internal/calendar"
	"healthctl/internal/config"
	"healthctl/rules/audience"
)

func parse(t *testing.T, keys string) *audience.Rule {
	t.Helper()
	r, err := audience.Parse([]byte(`{"batchId": "offer", "type": "usual", "everyone": true, `+keys+`}`), time.UTC)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func january(day, hour int) calendar.Micros {
	return calendar.At(time.Date(2027, time.January, day, hour, 0, 0, 0, time.UTC))
}

func TestPushRulesKeepTheirNumbersThroughEdits(t *testing.T) {
	const (
		sms    = `{"pushType": "sms", "content": "hello"}`
		coupon = `{"pushType": "coupon", "couponId": 7}`
		app    = `{"pushType": "app", "content": "hello"}`
	)
	numbers := byPosition(parse(t, `"pushRules": [`+sms+`, `+coupon+`]`).Pushes)
	for _, edit := range []struct {
		pushes string
		want   []int
	}{
		{coupon + "," + sms, []int{1, 0}},
		// The removed coupon's number is not given to the new rule.
		{app + "," + sms, []int{2, 0}},
		{coupon, []int{1}},
	} {
		rule := parse(t, `"pushRules": [`+edit.pushes+`]`)
		numbers = numbers.edited(rule.Pushes)
		var got []int
		for position := range rule.Pushes {
			got = append(got, numbers.of(position))
		}
		if !slices.Equal(got, edit.want) {
			t.Errorf("%s: numbers %v, want %v", edit.pushes, got, edit.want)
		}
	}
}

func TestOneRunMakesUpForMissedOnes(t *testing.T) {
	c := Campaign{Rule: parse(t, `"schedule": "0 9 * * *"`)}
	c.State = delivery.Active
	c.Ran = january(1, 9)
	if due := c.DueRun(january(2, 8), time.UTC); due != 0 {
		t.Errorf("it is due at %s, before its next time", due.Time())
	}
	if due := c.DueRun(january(4, 12), time.UTC); due != january(4, 9) {
		t.Errorf("it is due at %s, want the latest time that was missed", due.Time())
	}
	c.State = delivery.Withdrawn
	if due := c.AfterResume(january(4, 12)).DueRun(january(4, 12), time.UTC); due != 0 {
		t.Errorf("it is due at %s, when it was cancelled", due.Time())
	}
}

func TestLinksNeedAPublicURLOnlyWithProviders(t *testing.T) {
	providers := config.Named[config.Provider]{{Name: "sms"}}
	if err := (Capabilities{}).CheckLinks(); err != nil {
		t.Errorf("a rehearsal: %v", err)
	}
	if err := (Capabilities{Providers: providers, PublicURLSet: true}).CheckLinks(); err != nil {
		t.Errorf("with a public URL: %v", err)
	}
	if err := (Capabilities{Providers: providers}).CheckLinks(); !errors.Is(err, delivery.ErrNoPublicURL) {
		t.Errorf("without a public URL: %v", err)
	}
}
