package render

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/maypok86/otter/v2"

	"healthctl/reports"
)

// curve is how a figure is spread over all users, with one user's place on it.
type curve struct {
	// Line is the curve. Whole is the area under it, and Passed that of the users whom the sentence counts.
	Line, Whole, Passed    string
	X, Y, LabelX           float64
	MedianX, MedianLabelX  float64
	Sentence, Rank, Median string
	You                    string
}

// The curve has this many steps, and this size in the chart's units.
const (
	curveSteps  = 64
	curveFloor  = 66.0
	curveHeight = 42.0
	curveMargin = 6.0
)

// density is the part of a curve that is the same for all users.
type density struct {
	// heights has one for each of the even steps from low to high.
	heights         []float64
	low, high, peak float64
	// points has each height as a point of the chart.
	points []string
}

// densities saves computing one for every page. A distribution never changes once it has been read.
var densities = otter.Must(&otter.Options[*reports.Distribution, *density]{MaximumSize: 256})

func densityOf(d *reports.Distribution) *density {
	found, known := densities.GetIfPresent(d)
	if !known {
		found = newDensity(d.Cuts)
		densities.Set(d, found)
	}
	return found
}

func newDensity(cuts []float64) *density {
	spread := cuts[len(cuts)-1] - cuts[0]
	if spread <= 0 {
		spread = 1
	}
	// Each cut point stands for a hundredth of the users, and adds a Gaussian kernel to the curve.
	blur := spread / 16
	d := &density{heights: make([]float64, curveSteps+1), low: cuts[0] - 2*blur, high: cuts[0] + spread + 2*blur}
	for i := range d.heights {
		for _, cut := range cuts {
			if z := (d.low + (d.high-d.low)*float64(i)/curveSteps - cut) / blur; z*z < 16 {
				d.heights[i] += math.Exp(-z * z / 2)
			}
		}
	}
	d.peak = slices.Max(d.heights)
	for i := range d.heights {
		d.points = append(d.points, point(curveX(float64(i)), d.y(float64(i))))
	}
	return d
}

// stepOf returns where a value lies on the curve, in steps.
func (d *density) stepOf(value float64) float64 {
	return curveSteps * min(1, max(0, (value-d.low)/(d.high-d.low)))
}

func curveX(step float64) float64 { return tenth(curveMargin + (width-2*curveMargin)*step/curveSteps) }

func (d *density) y(step float64) float64 {
	i := min(int(step), curveSteps-1)
	height := d.heights[i] + (d.heights[i+1]-d.heights[i])*(step-float64(i))
	return tenth(curveFloor - curveHeight*height/d.peak)
}

func curveOf(with comparison, everyone *reports.Distribution) *curve {
	d := densityOf(everyone)
	own := d.stepOf(*with.figure)
	median := curveX(d.stepOf(everyone.Median))
	c := &curve{
		Line:         spaced(d.points...),
		X:            curveX(own),
		Y:            d.y(own),
		LabelX:       min(width-14, max(14, curveX(own))),
		MedianX:      median,
		MedianLabelX: min(width-60, max(60, median)),
	}
	left, right := point(curveMargin, curveFloor), point(width-curveMargin, curveFloor)
	top, bottom := point(c.X, c.Y), point(c.X, curveFloor)
	c.Whole = spaced(left, c.Line, right)
	if with.isLowerBetter() {
		c.Passed = spaced(bottom, top, spaced(d.points[int(own)+1:]...), right)
	} else {
		c.Passed = spaced(left, spaced(d.points[:int(own)+1]...), top, bottom)
	}
	return c
}

func spaced(points ...string) string { return strings.Join(points, " ") }

func point(x, y float64) string {
	return strconv.FormatFloat(x, 'f', -1, 64) + "," + strconv.FormatFloat(y, 'f', -1, 64)
}
