// Package tables declares the built-in tables: the raw rows that come in, and
// the days and weeks that are computed from them. It imports only the warehouse and internal.
package tables

import (
	"slices"
	"strings"

	"healthctl/internal/calendar"
	"healthctl/warehouse"
)

// Columns that many tables share.
const (
	SSOID  = "ssoid"
	Device = "device"
	Day    = "day"
	// Variant tells apart rows that would otherwise share a key: the layers of
	// sleep, local times that a clock change skipped, and events without an id.
	Variant = "_variant"
	// Floating marks a measurement whose time came without an offset.
	Floating = "_floating"
	// Arrival orders the events of one load.
	Arrival = "_arrival"
	// Live is 0 for an event that must fire no trigger. For any other event, the smaller
	// of Live and the row's commit is the commit in which the event first arrived.
	Live = "_live"
)

type column = warehouse.Column

func text(name, meaning string) column {
	return column{Name: name, Type: warehouse.Text, Meaning: meaning}
}
func integer(name, meaning string) column {
	return column{Name: name, Type: warehouse.Int, Meaning: meaning}
}
func number(name, meaning string) column {
	return column{Name: name, Type: warehouse.Float, Meaning: meaning}
}
func date(name, meaning string) column {
	return column{Name: name, Type: warehouse.Date, Meaning: meaning}
}
func boolean(name, meaning string) column {
	return column{Name: name, Type: warehouse.Bool, Meaning: meaning}
}
func instant(name, meaning string) column {
	return column{Name: name, Type: warehouse.Instant, Meaning: meaning}
}
func localTime(name, meaning string) column {
	return column{Name: name, Type: warehouse.Timestamp, Meaning: meaning}
}

func notNull(c column) column {
	c.NotNull = true
	return c
}

// OffsetOf names the column of minutes by which an instant's local clock was ahead of UTC.
func OffsetOf(instant string) string { return "_" + strings.TrimSuffix(instant, "_at") + "_offset" }

// LocalOf names the local clock of an instant, as analysts see it.
func LocalOf(instant string) string { return strings.TrimSuffix(instant, "_at") + "_local" }

var (
	ssoid    = notNull(text(SSOID, "the user's id"))
	device   = notNull(text(Device, "the device that measured it"))
	start    = instant("start_at", "when it began")
	end      = instant("end_at", "when it ended")
	taken    = instant("ts", "when it was measured")
	distance = number("distance_m", "distance, metres")
	energy   = number("active_kcal", "energy burned by moving, kcal")
)

// timed declares a table of rows that begin at an instant. Rows are keyed by
// user, by source (a device or an event's id) and by that instant.
func timed(name, meaning string, source, at column, rest ...column) *warehouse.Table {
	t := &warehouse.Table{
		Name:     name,
		Meaning:  meaning,
		ShardKey: SSOID,
		Time:     at.Name,
		Key:      []string{SSOID, source.Name, at.Name, Variant},
		Columns: slices.Concat(
			[]column{ssoid, source, notNull(date(Day, "the local date on which it began")), notNull(at)},
			rest,
		),
	}
	for _, c := range t.Columns {
		if c.Type == warehouse.Instant {
			t.Offsets = append(t.Offsets, OffsetOf(c.Name))
			t.Columns = append(t.Columns, notNull(integer(OffsetOf(c.Name), "")))
		}
	}
	t.Columns = append(t.Columns, notNull(integer(Variant, "")))
	return t
}

func measured(name, meaning string, at column, rest ...column) *warehouse.Table {
	return timed(name, meaning, device, at, append(rest, notNull(boolean(Floating, "")))...)
}

// NewSamples returns a table of values that a device measured at an instant.
func NewSamples(name, meaning string, values []column) *warehouse.Table {
	return measured(name, meaning, taken, slices.Clone(values)...)
}

// NewStretches returns a table of rows that have a start and an end.
func NewStretches(name, meaning string, values []column) *warehouse.Table {
	return measured(name, meaning, start, slices.Concat([]column{end}, values)...)
}

// NewDayTotals returns a table of values that a device worked out for a whole day.
func NewDayTotals(name, meaning string, values []column) *warehouse.Table {
	return &warehouse.Table{
		Name:          name,
		Meaning:       meaning,
		Key:           []string{SSOID, Device, Day},
		ShardKey:      SSOID,
		Time:          Day,
		PartialUpdate: true,
		Columns:       slices.Concat([]column{ssoid, device, notNull(date(Day, "the local date"))}, values),
	}
}

func clusteredBy(column string, t *warehouse.Table) *warehouse.Table {
	t.ClusterBy = column
	return t
}

func withAttributes(t *warehouse.Table) *warehouse.Table {
	t.Open = true
	return t
}

// The tables that rows are loaded into.
var (
	Users = withAttributes(&warehouse.Table{
		Name: "users", Meaning: "one row per user", Key: []string{SSOID}, ShardKey: SSOID, PartialUpdate: true,
		Known: []warehouse.KnownAttribute{{Name: OptOut, Prevails: OptedOutSQL}},
		Columns: []column{
			ssoid,
			text("timezone", "IANA time zone, for times that come without an offset"),
			integer("step_goal", "steps a day that the user aims for"),
			text("locale", "language, such as zh or en"),
			text("name", "what to call the user"),
		},
	})
	Steps = measured("steps", "step samples of every device", start, end, integer("steps", "steps"), distance, energy)
	Sleep = measured("sleep", "stretches of sleep, waking or lying in bed, of every device", start, end,
		text("stage", "asleep, light, deep, rem, awake or in_bed"))
	HeartRate = measured("heart_rate", "heart-rate samples of every device", taken, number("bpm", "beats a minute"))
	Workouts  = measured(
		"workouts",
		"workouts of every device",
		start,
		end,
		text("type", "run, walk, cycle, …"),
		distance,
		energy,
	)
	Daily = NewDayTotals("daily", "day totals that a device computed itself", []column{
		integer("steps", "steps"), distance, energy,
		number("total_kcal", "all energy burned, kcal"),
		number("moderate_min", "moderate activity, minutes"),
		number("vigorous_min", "vigorous activity, minutes"),
		number("asleep_min", "time asleep, minutes"),
		number("in_bed_min", "time in bed, minutes"),
		number("resting_bpm", "resting heart rate, beats a minute"),
	})
	Events = withAttributes(clusteredBy("name", timed(
		"events",
		"what users did",
		notNull(text("id", "the sender's id for the event")),
		instant("ts", "when it happened"),
		text("name", "what happened"),
		notNull(integer(Arrival, "")),
		notNull(integer(Live, "")),
	)))

	// Raw lists them in the order in which one ingest loads them: users first, for their zones.
	Raw = []*warehouse.Table{Users, Steps, Sleep, HeartRate, Workouts, Daily, Events}
)

// Rejects holds the rows that could not be loaded.
var Rejects = &warehouse.Table{
	Name: "rejects", Meaning: "rows that could not be loaded",
	Columns: []column{
		text("file", "the file that held the row"),
		integer("line", "its line in that file, or its number where the format has no lines"),
		text("reason", "what is wrong with it"),
		text("text", "the row as it came"),
		text("table_name", "the table that it was meant for"),
		text(SSOID, "the user's id, where it could be read"),
		instant("rejected_at", "when it was rejected"),
	},
}

// Names returns the names of some tables.
func Names(list []*warehouse.Table) []string {
	names := make([]string, len(list))
	for i, t := range list {
		names[i] = t.Name
	}
	return names
}

// Find returns the table of that name in a list, or nil.
func Find(list []*warehouse.Table, name string) *warehouse.Table {
	if i := slices.Index(Names(list), name); i >= 0 {
		return list[i]
	}
	return nil
}

// ReservedNames lists the names that the table of a section cannot have.
func ReservedNames() []string {
	names := append(Names(All()), UserDayName)
	for _, kind := range calendar.PeriodKinds {
		names = append(names, "user_"+kind.String(), "full_"+kind.String())
	}
	return names
}

// All returns every built-in table whose columns no section decides.
func All() []*warehouse.Table {
	return slices.Concat(Raw, []*warehouse.Table{Deliveries, Rejects}, Folds)
}
