package history

import (
	"math"
	"testing"

	"healthctl/campaign/delivery"
)

func expectEstimate(t *testing.T, got, want Estimate) {
	t.Helper()
	if max(math.Abs(got.Rate-want.Rate), math.Abs(got.Low-want.Low), math.Abs(got.High-want.High)) > 1e-4 {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestConfidenceIntervals(t *testing.T) {
	// With no conversions, the interval ends at z² / (n + z²).
	expectEstimate(t, wilson(0, 20), Estimate{High: 3.8415 / 23.8415})
	// At a rate of one half, it reaches z / (2 √(n + z²)) each way.
	expectEstimate(t, wilson(50, 100), Estimate{Rate: 0.5, Low: 0.4038, High: 0.5962})
	// Margins of 0.03 and 0.04 combine to 0.05.
	lift := difference(Estimate{Rate: 0.5, Low: 0.47, High: 0.53}, Estimate{Rate: 0.2, Low: 0.16, High: 0.24})
	expectEstimate(t, *lift, Estimate{Rate: 0.3, Low: 0.25, High: 0.35})
}

func TestARehearsalDoesNotTakeTheRealPushEventsID(t *testing.T) {
	d := &delivery.Delivery{SSOID: "ann", Occurrence: "2026-W53", Messages: []delivery.Message{{}}}
	if id := pushedEvent(d).ID; id != "pushed:2026-W53" {
		t.Errorf("a real push has the id %q", id)
	}
	d.Rehearsal = true
	if id := pushedEvent(d).ID; id != "rehearsed:2026-W53" {
		t.Errorf("a rehearsal has the id %q", id)
	}
}
