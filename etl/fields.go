package etl

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"healthctl/etl/format"
	"healthctl/internal/calendar"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// deletedColumn is the column by which a row of any table removes its key.
const deletedColumn = "deleted"

var required = map[*warehouse.Table][]string{
	tables.Steps:     {"start_at", "steps"},
	tables.Sleep:     {"start_at", "end_at"},
	tables.SpO2:      {"ts", "percent"},
	tables.HeartRate: {"ts", "bpm"},
	tables.Snore:     {"start_at", "end_at"},
	tables.Workouts:  {"start_at", "end_at", "type"},
	tables.Daily:     {"day"},
	tables.Events:    {"ts", "name"},
}

func requiredColumns(t *warehouse.Table) []string {
	return append([]string{tables.SSOID}, required[t]...)
}

// inputColumns lists the columns that a file may give; the rest are worked out.
func inputColumns(t *warehouse.Table) []string {
	var names []string
	for _, c := range t.Columns {
		if !strings.HasPrefix(c.Name, "_") && (c.Name != tables.Day || t.Time == tables.Day) {
			names = append(names, c.Name)
		}
	}
	return append(names, deletedColumn)
}

type bounds = warehouse.Range[float64]

// anyAmount keeps every sum far from overflow.
var anyAmount = bounds{Last: format.MaxAmount}

var (
	stepCount    = bounds{Last: 200_000}
	heartRate    = bounds{First: 20, Last: 250}
	minutesOfDay = bounds{Last: 24 * 60}

	plausible = map[string]bounds{
		"steps": stepCount, "step_goal": stepCount,
		"percent": {First: 50, Last: 100},
		"bpm":     heartRate, "resting_bpm": heartRate,
		"moderate_min": minutesOfDay, "vigorous_min": minutesOfDay, "asleep_min": minutesOfDay, "in_bed_min": minutesOfDay,
	}
)

// longest returns how long a row of t may last.
func longest(t *warehouse.Table) calendar.Micros {
	if t == tables.Workouts {
		return 72 * calendar.Hour
	}
	return calendar.FullDay
}

// role is what a field is to its row.
type role uint8

const (
	amount role = iota
	count
	label
	startTime
	endTime
	sleepStage
	workoutType
	zoneName
	attribute
)

// field is a column of a table, bound to its place in a sheet.
type field struct {
	name   string
	role   role
	column int
	// source is its position in a record; without one, constant stands in.
	source   int
	constant format.Cell
	required bool
	// keyed says that a deletion needs it too.
	keyed  bool
	bounds bounds
	scale  float64
	// seen is the type of an attribute's values so far.
	seen *warehouse.Type
}

func roleOf(t *warehouse.Table, c warehouse.Column) role {
	switch {
	case c.Name == t.Time:
		return startTime
	case c.Type == warehouse.Instant:
		return endTime
	case c.Type == warehouse.Int:
		return count
	case c.Type == warehouse.Float:
		return amount
	case t == tables.Sleep && c.Name == "stage":
		return sleepStage
	case t == tables.Workouts && c.Name == "type":
		return workoutType
	case t == tables.Users && c.Name == "timezone":
		return zoneName
	}
	return label
}

func (f *field) in(r *format.Record) *format.Cell {
	if uint(f.source) < uint(len(r.Cells)) {
		return &r.Cells[f.source]
	}
	return &f.constant
}

// missing holds the words with which other programs write "no value".
var missing = []string{"na", "n/a", "#n/a", "null", "none", `\n`, "-"}

func saysMissing(c *format.Cell) bool { return slices.Contains(missing, strings.ToLower(c.Text)) }

func (f *field) value(n float64) (warehouse.Value, error) {
	switch n *= f.scale; {
	case n < 0:
		return 0, fmt.Errorf("%s is negative (%v)", f.name, n)
	case n < f.bounds.First || n > f.bounds.Last:
		return 0, fmt.Errorf("%s is %.10g, outside %.10g to %.10g", f.name, n, f.bounds.First, f.bounds.Last)
	case f.role == amount:
		return warehouse.FloatValue(n), nil
	case n != math.Trunc(n):
		return 0, fmt.Errorf("%s is %v, not a whole number", f.name, n)
	}
	return warehouse.Value(n), nil
}

// stage is a kind of sleep row. Rows replace one another only within a layer.
type stage struct {
	name  string
	layer warehouse.Value
}

const (
	layers = 4
	// skippedVariant sets apart a local time that a clock change skipped, from the hour that follows it.
	skippedVariant = layers
)

var (
	asleep = stage{"asleep", 1}
	stages = []stage{{"light", 0}, {"deep", 0}, {"rem", 0}, {"awake", 0}, {"in_bed", 2}, asleep}
)

func stageOf(text string) (stage, error) {
	for _, s := range stages {
		if s.name == text {
			return s, nil
		}
	}
	for _, s := range stages {
		if strings.TrimSuffix(squash(text), "sleep") == strings.TrimSuffix(squash(s.name), "sleep") {
			return s, nil
		}
	}
	return stage{}, fmt.Errorf("stage %s is none of asleep, light, deep, rem, awake and in_bed", brief(text, 40))
}

func truthOf(c *format.Cell) (bool, error) {
	switch strings.ToLower(c.String()) {
	case "true", "t", "1", "yes", "y":
		return true, nil
	case "", "false", "f", "0", "no", "n":
		return false, nil
	}
	if saysMissing(c) {
		return false, nil
	}
	return false, fmt.Errorf("deleted is %s, not true or false", brief(c.String(), 40))
}

const mostIDBytes = 128

var roundedID = regexp.MustCompile(`^\d[.,]\d+E\+\d+$`)

func checkID(id string) error {
	switch {
	case id == "":
		return errors.New("there is no ssoid")
	case len(id) > mostIDBytes:
		return fmt.Errorf("the ssoid is longer than %d bytes, which is the limit", mostIDBytes)
	case strings.ContainsFunc(id, func(r rune) bool { return r < ' ' || r == 0x7f || r == '\uFFFD' }):
		return fmt.Errorf("the ssoid %q has a control character or broken text", id)
	case strings.Contains(id, "E+") && roundedID.MatchString(id):
		return fmt.Errorf("a spreadsheet has rounded the ssoid to %s; save that column as text", id)
	}
	return nil
}
