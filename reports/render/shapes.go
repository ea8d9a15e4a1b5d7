package render

import (
	"fmt"
	"html/template"
	"strings"
)

// The charts of bars and nights hold most of a page's values. The template would call a function by reflection
// for each, which takes several times as long as writing them here.

// shapes is the content of an SVG element.
type shapes struct{ markup strings.Builder }

// add appends markup with values, as fmt does. It escapes each value that is a string.
func (s *shapes) add(format string, values ...any) {
	for i, value := range values {
		if text, isText := value.(string); isText {
			values[i] = template.HTMLEscapeString(text)
		}
	}
	fmt.Fprintf(&s.markup, format, values...)
}

func (s *shapes) html() template.HTML { return template.HTML(s.markup.String()) }

// Shapes draws the bars, the goal over them, and then the texts.
func (chart *bars) Shapes() template.HTML {
	var s shapes
	for _, b := range chart.Bars {
		chart.drawBar(&s, b)
	}
	if chart.GoalY != 0 {
		s.add(`<line class="goal" x2="320" y1="%[1]g" y2="%[1]g"/>`, chart.GoalY)
	}
	for _, b := range chart.Bars {
		chart.drawTexts(&s, b)
	}
	return s.html()
}

func (chart *bars) drawBar(s *shapes, b bar) {
	if b.Height == 0 {
		s.add(`<rect class="absent" x="%g" y="135" width="%g" height="3" rx="1.5"/>`, b.X, chart.Thickness)
		return
	}
	class := "short"
	if b.Reached {
		class = "reached"
	}
	s.add(`<rect class="%s" x="%g" y="%g" width="%g" height="%g" rx="%g"/>`,
		class, b.X, b.Y, chart.Thickness, b.Height, chart.Corner)
}

func (chart *bars) drawTexts(s *shapes, b bar) {
	if b.Value != "" {
		s.add(`<text class="value" x="%g" y="%g" dy="-6"`, b.ValueX, b.Y)
		if b.ValueWidth != 0 {
			s.add(` textLength="%g" lengthAdjust="spacingAndGlyphs"`, b.ValueWidth)
		}
		s.add(`>%s</text>`, b.Value)
	}
	const mostWithWideLabels = 7
	switch {
	case b.Label == "":
	case len(chart.Bars) > mostWithWideLabels:
		s.add(`<text class="narrow" x="%g" y="155">%s</text>`, b.Middle, b.Label)
	default:
		s.add(`<text x="%g" y="155">%s</text>`, b.Middle, b.Label)
	}
}

// Shapes draws the hours, and then each night.
func (chart *nights) Shapes() template.HTML {
	var s shapes
	for _, t := range chart.Ticks {
		s.add(`<line class="grid" x1="%[1]g" x2="%[1]g" y2="172"/><text x="%[1]g" y="186">%[2]s</text>`, t.X, t.Label)
	}
	for i, n := range chart.Rows {
		s.add(`<g transform="translate(0 %g)">`, n.Y)
		s.add(`<text class="start" y="12">%s</text><text class="end value" x="320" y="12">%s</text>`, n.Day, n.Value)
		if n.IsTotal {
			s.add(`<rect class="total" x="%g" width="%g" height="16" rx="6"/>`, n.X, n.Length)
		} else if n.Length != 0 {
			n.drawStages(&s, i)
		}
		s.add(`</g>`)
	}
	return s.html()
}

func (n night) drawStages(s *shapes, row int) {
	s.add(`<clipPath id="night%d"><rect x="%g" width="%g" height="16" rx="6"/></clipPath>`, row, n.X, n.Length)
	s.add(`<g clip-path="url(#night%d)"><rect class="awake" x="%g" width="%g" height="16"/>`, row, n.X, n.Length)
	for _, p := range n.Parts {
		s.add(`<rect class="%s" x="%g" width="%g" height="16"/>`, p.Class, p.X, p.Length)
	}
	s.add(`</g>`)
}
