package console

import (
	"fmt"
	"math"

	"healthctl/campaign"
	"healthctl/internal/calendar"
	"healthctl/internal/layout"
)

// The charts' lengths are in percent of their frames.

type bar struct {
	Label, Class, Value string
	Length              float64
	// Low and High bound a confidence interval, if High is above 0.
	Low, High float64
}

type column struct {
	Label, Value     string
	X, Middle, Width float64
	Y, Height        float64
	// Labelled says that there is room for its label.
	Labelled bool
}

func percentOf(part, whole float64) float64 { return math.Round(1000*part/max(whole, 1e-9)) / 10 }

// dailyChart has a column for each of the last days up to the latest send, at least a week of them.
func dailyChart(days []campaign.Day) (chart []column) {
	if len(days) == 0 {
		return nil
	}
	last := days[len(days)-1].Day
	first := max(min(days[0].Day, last-6), last-59)
	sent, top := map[calendar.Day]int64{}, int64(0)
	for _, d := range days {
		if d.Day >= first {
			sent[d.Day], top = d.Sent, max(top, d.Sent)
		}
	}
	width := 100 / float64(last-first+1)
	for day := first; day <= last; day++ {
		x, height := width*float64(day-first), 0.72*percentOf(float64(sent[day]), float64(top))
		chart = append(chart, column{Label: day.Start().Time().Format("2 Jan"), Value: layout.Number(sent[day]), X: x + width*0.15, Middle: x + width/2, Width: width * 0.7,
			Y: 86 - height, Height: height, Labelled: (last-day)%((last-first)/8+1) == 0})
	}
	return chart
}

func outcomeChart(r campaign.Report) []bar {
	all := float64(r.Sent + r.Failed + r.Suppressed + r.Queued)
	var chart []bar
	add := func(label, class string, n int64) {
		if n > 0 {
			chart = append(chart, bar{Label: label, Class: class, Value: layout.Number(n), Length: max(0.5, percentOf(float64(n), all))})
		}
	}
	add("Sent", "sent", r.Sent)
	add("Waiting", "waiting", r.Queued)
	for _, reason := range r.Reasons {
		add(fmt.Sprintf("Not sent: %s", reason.Reason), string(reason.Outcome), reason.Messages)
	}
	return chart
}

func rateChart(v *campaign.Conversion) (chart []bar) {
	if v == nil {
		return nil
	}
	top := max(v.Messaged.High, v.Holdout.High) * 1.05
	for i, g := range []campaign.Group{v.Messaged, v.Holdout} {
		if g.Users > 0 {
			chart = append(chart, bar{Label: fmt.Sprintf("%s (%s of %s)", []string{"Messaged", "Held out"}[i], layout.Number(g.Converted), layout.Number(g.Users)),
				Class: []string{"sent", "suppressed"}[i], Value: fmt.Sprintf("%.1f%%", 100*g.Rate), Length: percentOf(g.Rate, top), Low: percentOf(g.Low, top), High: percentOf(g.High, top)})
		}
	}
	return chart
}
