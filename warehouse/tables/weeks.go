package tables

import (
	"slices"

	"healthctl/warehouse"
)

// Columns of both weekly tables. In those tables a column's name is its path in
// the stored document, with "_" for each dot; one that starts with "_" is not published.
const (
	WeekCode  = "weekCode"
	WeekStart = "weekStart"
)

var weekColumns = []column{filled(text(WeekCode, "the ISO week, such as 2026-W53")), filled(date(WeekStart, "its Monday"))}

func list(name, meaning string) column {
	return column{Name: name, Type: warehouse.IntList, Meaning: meaning}
}

func best(name, meaning string) []column {
	return []column{
		whole("bests_"+name+"_value", meaning+", up to this week's end"),
		date("bests_"+name+"_day", "when it was first reached"),
		boolean("bests_"+name+"_new", "whether this week beat an earlier week's"),
	}
}

// UserWeek holds the documents of userWeekStat.
var UserWeek = &warehouse.Table{
	Name: "user_week", Meaning: "one row per user and finished week: the figures of the report",
	Key: []string{SSOID, WeekStart}, ShardKey: SSOID, Time: WeekStart, KeepsDeletions: true,
	Columns: slices.Concat([]column{ssoid}, weekColumns, []column{
		whole("steps_days", "days with steps"),
		whole("steps_total", "steps"),
		whole("steps_dailyMean", "steps on a day with steps"),
		whole("steps_change", "change of that mean since the week before"),
		whole("steps_max", "most steps on a day"),
		date("steps_maxDay", "the first day with that many"),
		whole("steps_goal", "the step goal when the week was first published"),
		whole("steps_goalDays", "days that reached it"),
		whole("steps_distanceM", "distance, metres"),
		list("steps_daily", "steps of each day from Monday"),
		whole("energy_activeKcalMean", "energy burned by moving, kcal a day"),
		whole("energy_totalKcalMean", "all energy burned, kcal a day"),
		whole("sleep_nights", "main sleeps"),
		whole("sleep_asleepMeanMin", "mean time asleep, minutes"),
		whole("sleep_change", "its change since the week before, minutes"),
		whole("sleep_inBedMeanMin", "mean time in bed, minutes"),
		number("sleep_efficiencyPct", "time asleep over time in bed, percent"),
		whole("sleep_deepMeanMin", "mean deep sleep, minutes"),
		whole("sleep_lightMeanMin", "mean light sleep, minutes"),
		whole("sleep_remMeanMin", "mean REM sleep, minutes"),
		text("sleep_bedtime", "circular mean bedtime, HH:MM"),
		text("sleep_wakeTime", "circular mean wake time, HH:MM"),
		whole("sleep_regularity", "Sleep Regularity Index, 100 for the same hours every day"),
		whole("sleep_socialJetLagMin", "shift of mid-sleep between weekend and weekdays, minutes"),
		list("sleep_daily", "minutes asleep of each day from Monday"),
		whole("sleep_naps", "naps"),
		whole("sleep_napMin", "time asleep in naps, minutes"),
		whole("spo2_days", "days with blood-oxygen samples"),
		number("spo2_mean", "mean of the samples, percent"),
		whole("spo2_min", "lowest sample, percent"),
		number("spo2_below90Pct", "share of samples below 90, percent"),
		whole("snore_nights", "nights with snoring"),
		whole("snore_meanMin", "snoring on such a night, minutes"),
		whole("snore_maxDb", "loudest snoring, decibels"),
		whole("heart_restingMean", "mean resting heart rate, beats a minute"),
		whole("heart_change", "its change since the week before"),
		whole("heart_max", "highest heart rate, beats a minute"),
		whole("exercise_activeMin", "active minutes"),
		whole("exercise_change", "their change since the week before"),
		boolean("exercise_guidelineMet", "whether they reach the 150 that WHO advises"),
		whole("exercise_workouts", "workouts"),
		whole("exercise_workoutMin", "their length, minutes"),
		whole("exercise_distanceM", "their distance, metres"),
		whole("exercise_kcal", "their energy, kcal"),
		whole("exercise_longestMin", "the longest, minutes"),
		text("exercise_topType", "the type with the most minutes"),
	},
		best("daySteps", "most steps on a day"), best("weekSteps", "most steps in a week"),
		best("workoutMin", "longest workout, minutes"), best("runDistanceM", "longest run, metres"),
		// Only the report's page reads these.
		[]column{list("outlines", "")},
		// The goal is frozen even in a week without steps; the rest feeds the population's clock times.
		[]column{whole("_goal", ""), whole("_nights", ""), number("_bed_sin", ""), number("_bed_cos", ""), number("_wake_sin", ""), number("_wake_cos", "")},
	),
}

func distribution(section, figure string) []column {
	return []column{
		whole(section+"_users", "users with "+section+"_"+figure),
		whole(section+"_mean", "its mean"),
		whole(section+"_median", "its median"),
		list(section+"_cuts", "its 99 percentile cut points"),
		list(section+"_top", "its 1,000 highest values, highest first"),
	}
}

// FullWeek holds the documents of fullWeekStat.
var FullWeek = &warehouse.Table{
	Name: "full_week", Meaning: "one row per finished week: the population's figures",
	Key: []string{WeekStart}, Time: WeekStart,
	Columns: slices.Concat(weekColumns, []column{whole("users", "users with a report")},
		distribution("steps", "dailyMean"), distribution("sleep", "asleepMeanMin"),
		[]column{
			text("sleep_bedtime", "circular mean bedtime of all night sleeps, HH:MM"),
			text("sleep_wakeTime", "circular mean wake time of all night sleeps, HH:MM"),
		},
		distribution("exercise", "activeMin"), distribution("energy", "activeKcalMean")),
}
