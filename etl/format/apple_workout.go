package format

import (
	"cmp"
	"strings"
	"unicode"

	"healthctl/internal/naming"
)

// appleWorkout is a workout whose totals may still come as child elements.
type appleWorkout struct {
	line             int64
	attrs            attributes
	distance, energy Cell
}

func newAppleWorkout(line int64, attrs attributes) *appleWorkout {
	return &appleWorkout{
		line: line, attrs: attrs,
		distance: converted(attrs.get("totalDistance"), attrs.get("totalDistanceUnit"), metresIn),
		energy:   converted(attrs.get("totalEnergyBurned"), attrs.get("totalEnergyBurnedUnit"), kcalIn),
	}
}

func (w *appleWorkout) addStatistics(attrs attributes) {
	switch kind := strings.TrimPrefix(attrs.get("type"), "HKQuantityTypeIdentifier"); {
	case strings.HasPrefix(kind, "Distance"):
		w.distance = cmp.Or(w.distance, converted(attrs.get("sum"), attrs.get("unit"), metresIn))
	case kind == "ActiveEnergyBurned":
		w.energy = cmp.Or(w.energy, converted(attrs.get("sum"), attrs.get("unit"), kcalIn))
	}
}

func (w *appleWorkout) cells() []Cell {
	activity := strings.TrimPrefix(w.attrs.get("workoutActivityType"), "HKWorkoutActivityType")
	var words strings.Builder
	for _, r := range activity {
		if unicode.IsUpper(r) {
			words.WriteByte(' ')
		}
		words.WriteRune(r)
	}
	return []Cell{
		TextCell(w.attrs.get("sourceName")), TextCell(w.attrs.get("startDate")), TextCell(w.attrs.get("endDate")),
		TextCell(cmp.Or(appleWorkouts[activity], naming.Column(words.String()))), w.distance, w.energy,
	}
}
