package etl_test

import (
	_ "embed"
	"os"
	"path/filepath"
	"testing"

	"healthctl/fixtures/testbed"
)

func TestFitabaseLayouts(t *testing.T) {
	b := testbed.New(t)
	b.Load("a.csv", "Id,ActivityDate,TotalSteps,TotalDistance,VeryActiveMinutes,FairlyActiveMinutes,Calories",
		"1,4/5/2016,100,1.5,2,3,1800")
	b.Load("b.csv", "Id,SleepDay,TotalSleepRecords,TotalMinutesAsleep,TotalTimeInBed",
		"1,4/5/2016 12:00:00 AM,1,327,346")
	b.Expect("SELECT day, steps, distance_m, vigorous_min, moderate_min, total_kcal, asleep_min, in_bed_min FROM daily",
		"2016-04-05,100,1500.0,2.0,3.0,1800.0,327.0,346.0")
	own := b.Write("c.csv", testbed.Lines("ActivityHour,StepTotal", "5/4/2016 1:00:00 PM,7", "13/4/2016 1:00:00 PM,8"))
	b.ExpectRefusal(own, "--set ssoid=")
	b.Options.Set = map[string]string{"ssoid": "ann"}
	b.Ingest(own)
	b.Load("d.csv", "ActivityDay,StepTotal", "4/6/2016,9")
	b.Expect("SELECT start_local, steps FROM steps "+
		"UNION ALL SELECT day, steps FROM daily WHERE ssoid = 'ann' ORDER BY 2",
		"2016-04-05 13:00:00,7", "2016-04-13 13:00:00,8", "2016-04-06 00:00:00,9")
}

func TestResavedFitbitFilesEqualTheCleanOnes(t *testing.T) {
	const everything = `SELECT ssoid, day, steps, round(distance_m), total_kcal,
			moderate_min, vigorous_min, asleep_min, in_bed_min FROM daily ORDER BY ALL;
		SELECT ssoid, start_local, steps FROM steps ORDER BY ALL`
	for resaved, original := range map[string]string{
		"march-24h": "march", "april-mixed": "april", "april-date-only": "april",
	} {
		dir := testbed.PublicData(t, "fitbit/resaved/"+resaved)
		got := testbed.New(t)
		want := testbed.New(t)
		files, err := os.ReadDir(dir)
		got.Must(err)
		for _, f := range files {
			want.Ingest(testbed.PublicData(t, filepath.Join("fitbit", original, f.Name())))
		}
		if got.Ingest(dir).Rows == 0 || got.Query(everything) != want.Query(everything) {
			t.Errorf("%s differs from %s", resaved, original)
		}
	}
	testbed.New(t).ExpectRefusal(testbed.PublicData(t, "fitbit/resaved/april-both-orders"),
		"line 3", "line 5", "--date-order")
}

// appleExport has a broken document type and a control character, as real exports do.
//
//go:embed testdata/apple_export.xml
var appleExport string

func TestAppleHealth(t *testing.T) {
	b := testbed.NewInZone(t, "Europe/Berlin")
	archive := b.Write("导出.zip", zipped(
		"apple_health_export/export_cda.xml", "<ClinicalDocument/>",
		"apple_health_export/导出.xml", appleExport))
	b.ExpectRefusal(archive, "--set ssoid=")
	b.Options.Set = map[string]string{"ssoid": "ann"}
	b.ExpectRefusal(b.Write("export.xml", appleExport[:1500]), "cut short")
	_, err := b.TryIngest(archive)
	b.Must(err)
	// The export was made in summer, and Berlin was an hour ahead of UTC in January.
	b.Expect("SELECT device, start_local, end_local, steps, round(distance_m, 2), round(active_kcal, 2) "+
		"FROM steps ORDER BY start_at",
		"Watch,2026-01-10 22:30:00,2026-01-10 22:40:00,100,80.47,",
		"Watch,2026-01-10 22:31:00,2026-01-10 22:32:00,0,,10.0")
	b.Expect("SELECT line, reason FROM rejects", "8,steps is negative (-1)")
	b.Expect("SELECT percent FROM spo2 UNION ALL SELECT bpm FROM heart_rate ORDER BY 1", "58.0", "90.0", "96.0")
	b.Expect("SELECT day, resting_bpm, stage, start_local FROM daily JOIN sleep USING (day)",
		"2026-01-10,55.0,light,2026-01-10 23:00:00")
	b.Expect("SELECT type, distance_m, active_kcal FROM workouts ORDER BY start_at",
		"run,5000.0,", "cross_country_skiing,8000.0,400.0")
}

func TestRealAppleExports(t *testing.T) {
	// The figures were counted in the files themselves.
	for name, want := range map[string]string{
		"dogsheep_export.xml":               "0,1,0,0,1,800.0",
		"ruochenlyu_multisource_export.xml": "0,0,22,2,4,",
		"tdda_export6s3sample.xml":          "2517,0,0,0,1,0.0",
		"alxdrcirilo_export.zip":            "0,2,2,0,0,",
	} {
		b := testbed.New(t)
		b.Options.Set = map[string]string{"ssoid": "ann"}
		b.Ingest(testbed.PublicData(t, "apple/"+name))
		b.Expect(`SELECT (SELECT coalesce(sum(steps), 0) FROM steps), (SELECT count(*) FROM heart_rate),
			(SELECT count(*) FROM sleep), (SELECT count(*) FROM spo2),
			count(*), round(sum(distance_m)) FROM workouts`, want)
	}
}
