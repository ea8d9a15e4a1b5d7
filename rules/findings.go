package rules

import (
	"fmt"
	"math"
	"strconv"
)

// Finding is something in valid rules that their author may not have meant.
type Finding struct {
	Category Category `json:"category"`
	// Line is that of the rule concerned, if there is one.
	Line    int    `json:"line,omitempty"`
	Message string `json:"message"`
}

// stretch is the values from first to last, counted in a domain's steps.
type stretch struct{ first, last float64 }

func (d Domain) stretch(low, high float64) stretch {
	if high >= unbounded {
		high = math.Inf(1)
	}
	const slack = 1e-9
	return stretch{math.Ceil(max(low, d.Least)/d.Step - slack), math.Floor(min(high, d.Most)/d.Step + slack)}
}

func (d Domain) spell(s stretch) string {
	number := func(steps float64) string { return strconv.FormatFloat(math.Abs(steps)/(1/d.Step), 'f', -1, 64) }
	switch {
	case math.IsInf(s.last, 1):
		return number(s.first) + " or more"
	case s.first == s.last:
		return number(s.first)
	}
	return number(s.first) + " to " + number(s.last)
}

// take removes a rule's values from those still open, and reports whether it got any.
func take(open []stretch, rule stretch) (left []stretch, won bool) {
	for _, s := range open {
		if max(s.first, rule.first) > min(s.last, rule.last) {
			left = append(left, s)
			continue
		}
		won = true
		if s.first < rule.first {
			left = append(left, stretch{s.first, rule.first - 1})
		}
		if s.last > rule.last {
			left = append(left, stretch{rule.last + 1, s.last})
		}
	}
	return left, won
}

// Findings returns the rules that can never win, and the main figures that no rule covers.
func (w WeekRules) Findings(metrics Metrics) []Finding {
	findings := []Finding{}
	for _, c := range Categories {
		main := usualMetrics[c][OnMainFigure]
		open := map[Metric][]stretch{}
		for i, r := range w[c] {
			d := metrics[r.Metric]
			if _, begun := open[r.Metric]; !begun {
				open[r.Metric] = []stretch{d.stretch(d.Least, d.Most)}
			}
			// A change or a rank never comes without the main figure.
			left, begun := open[main]
			shadowed := begun && len(left) == 0 && (r.Metric == usualMetrics[c][OnChange] || r.Metric == usualMetrics[c][OnRank])
			values := d.stretch(r.Low, r.High)
			var won bool
			if open[r.Metric], won = take(open[r.Metric], values); won && !shadowed {
				continue
			}
			cause := "earlier rules take every report that it matches"
			if values.first > values.last {
				cause = fmt.Sprintf("%s never has such a value", r.Metric)
			}
			findings = append(findings, Finding{c, r.Line, fmt.Sprintf("rule %d (%s) can never win: %s", i+1, r.Code, cause)})
		}
		gaps, begun := open[main]
		if !begun {
			gaps = []stretch{metrics[main].stretch(0, math.Inf(1))}
		}
		for _, gap := range gaps {
			findings = append(findings, Finding{Category: c, Message: fmt.Sprintf("gap: no rule covers a %s of %s", main, metrics[main].spell(gap))})
		}
	}
	return findings
}
