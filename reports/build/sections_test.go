package build_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"healthctl/fixtures/testbed"
	"healthctl/internal/calendar"
	"healthctl/reports/build"
)

// loadGlucose gives a user the same reading on each of three days from a Monday of December 2026.
func loadGlucose(b *testbed.Bed, user string, monday int, mmol float64) {
	lines := []string{"ssoid,ts,mmol"}
	for day := monday; day < monday+3; day++ {
		lines = append(lines, fmt.Sprintf("%s,2026-12-%02d 08:00,%g", user, day, mmol))
	}
	b.Load("glucose.csv", lines...)
}

func period(code string) *calendar.Period {
	p, err := calendar.ParsePeriod(code)
	if err != nil {
		panic(err)
	}
	return &p
}

func TestADeclaredSectionIsComparedFromItsBetterEnd(t *testing.T) {
	inBothStores(t, func(t *testing.T, address func() string) {
		b := testbed.NewWithStore(t, address())
		b.Declare(glucose)
		loadGlucose(b, "ann", 14, 6.25)
		loadGlucose(b, "ann", 21, 5)
		loadGlucose(b, "bob", 21, 11)
		for i := range 8 {
			loadGlucose(b, fmt.Sprint("u", i), 21, 7)
		}
		b.Load("glucose.csv", "ssoid,ts,mmol", "thin,2026-12-21 08:00,2")
		b.Run()
		all := b.Reports()
		expect(t, all["ann 2026-W51"], "glucose.mean=6.3 glucose.change=absent")
		expect(t, all["ann 2026-W52"], "glucose.days=3 glucose.change=-1.3 glucose.percentile=0 glucose.rank=1")
		expect(t, all["bob 2026-W52"], "glucose.highReadings=3 glucose.percentile=90 glucose.rank=10")
		expect(t, all["thin 2026-W52"], "glucose.mean=2 glucose.rank=absent population.glucose.users=10")
	})
}

func TestChangingASectionKeepsExpiredDaysAndRawRows(t *testing.T) {
	b := testbed.New(t)
	b.Declare(glucose)
	b.Load("daily.csv", "ssoid,day,steps", "ann,2026-12-07,100", "bob,2026-12-07,100")
	loadGlucose(b, "ann", 7, 6)
	loadGlucose(b, "ann", 28, 7)
	b.Options.Retention = map[string]int{"glucose": 14}
	if summary := b.Run(build.RunOptions{Expire: true}); summary.Expired != 3 {
		t.Fatalf("%d rows expired", summary.Expired)
	}
	b.Options.Retention = nil

	b.Declare(strings.Replace(glucose, "mmol: avg(mmol)", "mmol: 2 * avg(mmol)", 1))
	expectRun(t, b.Run(), "1 written, 0 removed, [2026-W53]")
	expect(t, b.Reports()["ann 2026-W53"], "glucose.mean=14 revision=2")

	b.Declare("")
	expectRun(t, b.Run(), "1 written, 1 removed, [2026-W50 2026-W53]")
	expect(t, b.Reports()["ann 2026-W50"], "glucose=absent steps.total=100 revision=2")

	b.Declare(glucose)
	b.Run()
	all := b.Reports()
	expect(t, all["ann 2026-W50"], "glucose.mean=6")
	expect(t, all["ann 2026-W53"], "glucose.mean=7")
	expect(t, all["bob 2026-W50"], "revision=1")
	expectIdle(t, b.Weekly())
}

func TestAnyBuiltInSectionCanBeOff(t *testing.T) {
	b := testbed.New(t)
	load(b, allDefinitions...)
	var all []string
	for _, section := range b.Sections.Sections {
		all = append(all, section.Name)
	}
	for _, off := range [][]string{{"steps"}, {"sleep", "exercise"}, {"bests", "snore", "heart"}, all[1:]} {
		b.Declare("sections: {" + strings.Join(off, ": off, ") + ": off}")
		b.Run()
		reports := b.Reports()
		for _, report := range reports {
			expect(t, report, strings.Join(off, "=absent ")+"=absent")
		}
		if len(reports) == 0 {
			t.Errorf("without %v there is no report", off)
		}
	}
}

func TestAWrongDeclarationNamesItsLine(t *testing.T) {
	b := testbed.New(t)
	for _, c := range []struct{ old, replacement, want string }{
		{"l: avg(mmol)", "l: avg(mol)", `:6: sections.glucose.day.mmol: there is no column "mol"; did you mean`},
		{"mmol: avg(mmol)", "mmol: mmol", ":6: sections.glucose.day.mmol: it must be an aggregate"},
		{"mmol: avg(mmol)", "mmol: last(mmol)", "depends on the order of the rows"},
		{"mmol: avg(mmol)", "mmol: list(mmol)[1]", "depends on the order of the rows"},
		{"mmol: avg(mmol)", "mmol: max(device)", "and not a number"},
		{"sum(high)", "sum(steps)", `:11: sections.glucose.figures.highReadings: there is no column "steps"`},
		{"sum(high)", "sum(high) * random()", "gives another value each time"},
		{"sum(high)", `"(SELECT count(*) FROM users)"`, "it sees only its own rows"},
		{"sum(high)", `"1) + (2"`, "it is not one SQL expression"},
		{"sum(high)", `"1; DROP TABLE users"`, "it is not one SQL expression"},
		{"main: mean", "main: meen", `:12: sections.glucose: there is no figure "meen"; did you mean`},
		{"better: lower", "beter: lower", "better"},
		{"better: lower", "better: less", "higher, lower or neither"},
		{"daily: mmol", "daily: mean", ":14: sections.glucose: a day has no value"},
		{"highReadings:", "rank:", "gets a field rank by itself"},
		{"highReadings:", "meAn:", "two columns called"},
		{"min: 1,", "min: 41,", "min must not be above max"},
		{"glucose:", "steps:", "steps is a built-in section"},
		{"glucose:", "workouts:", "there is already a table called workouts"},
		{"sections:", "sections:\n  snoring: off", `no built-in section "snoring"`},
		{"sections:", "periods: [month]\nsections:", "periods must include week"},
	} {
		err := b.TryDeclare(strings.Replace(glucose, c.old, c.replacement, 1))
		if !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s gave %v, want %s", c.replacement, err, c.want)
		}
	}
}

func TestMonthsAndYears(t *testing.T) {
	inBothStores(t, func(t *testing.T, address func() string) {
		b := testbed.NewWithStore(t, address())
		b.Load("daily.csv", "ssoid,day,steps,moderate_min",
			"ann,2026-11-02,1000,300", "ann,2026-11-03,2000,343", "ann,2026-11-30,3000,",
			"ann,2026-12-01,4000,643", "ann,2026-12-02,5000,", "ann,2026-12-31,9000,", "ann,2027-01-01,20000,")
		b.Run()
		b.Declare(allPeriods)
		if summary := b.Run(); fmt.Sprint(summary.Written, summary.Periods) != "3 [2026-11 2026-12 2026]" {
			t.Errorf("the run gave %+v", summary)
		}
		all := b.Reports()
		expect(t, all["ann 2026-11"], "monthStart=2026-11-01 exercise.weeklyMeanMin=150 exercise.guidelineMet=true")
		expect(
			t,
			all["ann 2026-12"],
			"steps.total=18000 steps.change=4000 exercise.weeklyMeanMin=145 exercise.change=-5 "+
				"exercise.guidelineMet=false bests.daySteps.value=9000 "+
				"bests.daySteps.new=true bests.weekSteps.value=12000",
		)
		expect(t, all["ann 2026"], "yearCode=2026 steps.total=24000 steps.days=6 steps.change=absent")
		b.Expect("SELECT len(steps_daily), steps_daily[-1] FROM user_month UNION ALL "+
			"SELECT len(steps_daily), steps_daily[-1] FROM user_year ORDER BY 1", "30,3000", "31,9000", "365,9000")

		b.Load("daily.csv", "ssoid,day,steps", "ann,2026-11-03,5000")
		b.Run(build.RunOptions{Period: period("2027-01")})
		expect(t, b.Reports()["ann 2027-01"], "steps.total=20000")
		b.Run()
		expect(t, b.Reports()["ann 2026-12"], "steps.change=3000 revision=2")

		b.Declare("")
		if summary := b.Run(); summary.Removed != 4 || summary.Written != 0 {
			t.Errorf("turning months and years off gave %+v", summary)
		}
		expectIdle(t, b.Weekly())
	})
}

func TestAGroupIsFixedWhenItsPeriodIsFirstPublished(t *testing.T) {
	b := testbed.New(t)
	b.Declare(bySexAndAge)
	b.Load("daily.csv", "ssoid,day,steps", "ann,2026-12-21,1000", "bob,2026-12-21,1000")
	b.Run()
	expect(t, b.Reports()["ann 2026-W52"], "peers=absent")

	b.Load("users.csv", "ssoid,sex,birth_year", "ann,f,1987", "bob,m,")
	b.Run()
	all := b.Reports()
	expect(t, all["ann 2026-W52"], "peers.group.sex=f peers.group.age=30 peers.users=1 peers.steps=absent")
	expect(t, all["bob 2026-W52"], "peers=absent")

	b.Load("users.csv", "ssoid,birth_year", "ann,1960")
	b.Load("daily.csv", "ssoid,day,steps", "ann,2026-12-22,1000", "ann,2027-01-04,1000")
	b.Now = b.Now.Add(7 * 24 * time.Hour)
	b.Run()
	all = b.Reports()
	expect(t, all["ann 2026-W52"], "steps.total=2000 peers.group.age=30")
	expect(t, all["ann 2027-W01"], "peers.group.age=60")

	b.Declare("peers: {sex: sexx}")
	if _, err := b.Weekly().Run(t.Context(), build.RunOptions{}); !strings.Contains(fmt.Sprint(err),
		`:1: peers.sex: there is no column "sexx"`) {
		t.Errorf("an unknown column gave %v", err)
	}
}

func TestTooManyGroupsGiveNoPeers(t *testing.T) {
	b := testbed.New(t)
	users, days := []string{"ssoid,town"}, []string{"ssoid,day,steps"}
	for i := range 1001 {
		users = append(users, fmt.Sprintf("u%d,t%[1]d", i))
		days = append(days, fmt.Sprintf("u%d,2026-12-21,100", i))
	}
	b.Load("users.csv", users...)
	b.Load("daily.csv", days...)
	for _, c := range []struct {
		key, want string
		problems  int
	}{
		{"town", "peers=absent", 1},
		{`"CASE WHEN town = 't0' THEN 't1' ELSE town END"`, "peers.group.town=t1 peers.users=2", 0},
	} {
		b.Declare("peers:\n  town: " + c.key)
		b.Run()
		expect(t, b.Reports()["u1 2026-W52"], c.want)
		status, err := b.Weekly().Status(t.Context())
		if err != nil || len(status.Problems) != c.problems {
			t.Errorf("%s: the status has %v, %v", c.key, status.Problems, err)
		}
	}
}

func TestRowsOfOneInstantGiveOneResultInAnyOrder(t *testing.T) {
	for _, rows := range [][]string{{"x,9", "y,2"}, {"y,2", "x,9"}, {"x,2", "y,9"}} {
		b := testbed.New(t)
		b.Declare(glucose)
		for _, row := range rows {
			b.Load("glucose.csv", "ssoid,ts,device,mmol", "ann,2026-12-21 08:00,"+row, "ann,2026-12-21 09:00,x,1")
			b.Run()
		}
		b.Expect("SELECT glucose_earliest FROM user_day", "2.0")
	}
}

func TestZeroHasARankOnAScaleWithNegativeFigures(t *testing.T) {
	b := testbed.New(t)
	b.Declare(strings.NewReplacer("min: 1,", "min: -40,", "lower", "higher").Replace(glucose))
	for i := range 10 {
		loadGlucose(b, fmt.Sprint("u", i), 14, float64(i))
		loadGlucose(b, fmt.Sprint("u", i), 21, float64(i-5))
	}
	b.Run()
	expect(t, b.Reports()["u0 2026-W51"], "glucose.mean=0 glucose.rank=absent")
	expect(t, b.Reports()["u5 2026-W52"], "glucose.mean=0 glucose.rank=5")
}

func TestOneBadValueCostsOnlyItsUserAGroup(t *testing.T) {
	b := testbed.New(t)
	b.Declare(bySexAndAge + "  born: year(birthday)\n  area: left(postcode, 2)")
	b.Load("users.csv", "ssoid,sex,birth_year,birthday,postcode",
		"ann,f,1987,1987-01-02,SW1", "bob,m,unknown,none,10115", "cy,m,1990,1990-05-06,10115")
	b.Load("daily.csv", "ssoid,day,steps", "ann,2026-12-21,1", "bob,2026-12-21,1")
	b.Run()
	b.Expect("SELECT ssoid, peerGroup FROM user_week ORDER BY 1", "ann,sex=f|age=30|born=1987|area=SW", "bob,")

	b.Declare("peers: {age: sex - 1}")
	if _, err := b.Weekly().Run(t.Context(), build.RunOptions{}); !strings.Contains(fmt.Sprint(err), ":1: peers.age") {
		t.Errorf("arithmetic on words gave %v", err)
	}
}

func TestPeriodStartInAKeyIsNotAUsersAttributeOfThatName(t *testing.T) {
	b := testbed.New(t)
	b.Declare(bySexAndAge)
	b.Load("users.csv", "ssoid,sex,birth_year,period_start", "ann,f,1987,2001-02-03")
	b.Load("daily.csv", "ssoid,day,steps", "ann,2026-12-21,1")
	b.Run()
	b.Expect("SELECT peerGroup FROM user_week", "sex=f|age=30")
}
