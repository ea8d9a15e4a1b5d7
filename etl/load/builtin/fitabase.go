package builtin

import (
	"slices"

	"healthctl/etl/format"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// export is the layout of a file that another product writes.
type export struct {
	table *warehouse.Table
	// signature lists the headers by which the export is recognized.
	signature []string
	// headers gives the export's name for each column of the table.
	headers map[string]string
}

// kilometresHeader is the one header of an export whose unit is not the table's.
const kilometresHeader = "TotalDistance"

var fitabase = []export{
	{
		table:     tables.Daily,
		signature: []string{"ActivityDate", "TotalSteps"},
		headers: map[string]string{
			"ssoid":        "Id",
			"day":          "ActivityDate",
			"steps":        "TotalSteps",
			"distance_m":   kilometresHeader,
			"total_kcal":   "Calories",
			"moderate_min": "FairlyActiveMinutes",
			"vigorous_min": "VeryActiveMinutes",
		},
	},
	{
		table:     tables.Daily,
		signature: []string{"ActivityDay", "StepTotal"},
		headers:   map[string]string{"ssoid": "Id", "day": "ActivityDay", "steps": "StepTotal"},
	},
	{
		table:     tables.Daily,
		signature: []string{"SleepDay", "TotalMinutesAsleep"},
		headers: map[string]string{
			"ssoid":      "Id",
			"day":        "SleepDay",
			"asleep_min": "TotalMinutesAsleep",
			"in_bed_min": "TotalTimeInBed",
		},
	},
	{
		table:     tables.Steps,
		signature: []string{"ActivityHour", "StepTotal"},
		headers:   map[string]string{"ssoid": "Id", "start_at": "ActivityHour", "steps": "StepTotal"},
	},
}

// findExport returns the known export that a sheet is, or the zero export. table, if set, limits the choice.
func findExport(s *format.Sheet, table string) export {
	for _, e := range fitabase {
		missing := slices.ContainsFunc(e.signature, func(name string) bool { return s.Find(name) < 0 })
		if !missing && (table == "" || table == e.table.Name) {
			return e
		}
	}
	return export{}
}
