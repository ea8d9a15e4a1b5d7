package console

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"healthctl/campaign"
	"healthctl/internal/calendar"
)

func TestTheDailyChartShowsFrom7To60Days(t *testing.T) {
	const fourthOfJanuary = calendar.Day(3)
	for _, test := range []struct {
		firstSend calendar.Day
		columns   int
	}{
		{fourthOfJanuary - 1, 7},
		{fourthOfJanuary - 9, 10},
		{fourthOfJanuary - 100, 60},
	} {
		chart := dailyChart([]campaign.Day{{Day: test.firstSend, Sent: 5}, {Day: fourthOfJanuary, Sent: 1200}})
		if len(chart) != test.columns {
			t.Fatalf("got %d columns, want %d", len(chart), test.columns)
		}
		last := chart[len(chart)-1]
		if last.Label != "4 Jan" || last.Value != "1,200" || last.Height != 72 || !last.Labelled {
			t.Errorf("the last column is %+v", last)
		}
	}
}

func TestATinyOutcomeStaysVisibleAndAnEmptyOneIsLeftOut(t *testing.T) {
	var report campaign.Report
	report.Sent = 9999
	report.Queued = 1
	want := []bar{
		{Label: "Sent", Class: "sent", Value: "9,999", Length: 100},
		{Label: "Waiting", Class: "waiting", Value: "1", Length: 0.5},
	}
	if diff := cmp.Diff(want, outcomeChart(report)); diff != "" {
		t.Error(diff)
	}
	if chart := outcomeChart(campaign.Report{}); len(chart) > 0 {
		t.Errorf("no messages give %v", chart)
	}
}
