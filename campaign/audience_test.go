package campaign_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"healthctl/etl"
	"healthctl/fixtures"
	"healthctl/fixtures/testbed"
	"healthctl/internal/calendar"
)

func lenders(t *testing.T) *harness {
	d := newHarness(t, "tables: {loans: {key: [id]}}")
	d.Load("users.csv", "ssoid,gender,credit_line,name", "ann,female,30000,Ann", "bob,male,20000,Bob", "cy,male,50000,",
		"dan,male,50001,Dan", "ed,male,30000,Ed")
	d.Load("loans.csv", "id,ssoid,owed", "1,ann,0", "2,bob,0", "3,cy,0", "4,cy,5000.01", "5,dan,0", "6,ann,5000")
	d.Load("events.csv", "ssoid,ts,name,loan_id",
		"ann,2026-12-01 10:00,view_instalments,", "cy,2026-12-01 10:00,view_instalments,",
		// Three within 24 hours, across midnight; and three that only just are not.
		"ann,2026-12-20 23:00,login,", "ann,2026-12-20 23:30,login,", "ann,2026-12-21 00:30,login,",
		"bob,2026-12-20 10:00,login,", "bob,2026-12-20 11:00,login,", "bob,2026-12-21 10:00,login,",
		"cy,2026-11-01 10:00,login,", "cy,2026-11-01 10:01,login,", "cy,2026-11-01 10:02,login,",
		"ann,2026-10-31 10:00,loan,1", "ann,2026-10-30 10:00,view_terms,", "ann,2026-11-30 10:00,repayment,1",
		"bob,2026-10-31 10:00,loan,2", "bob,2026-10-30 09:59,view_terms,", "bob,2026-11-30 10:01,repayment,2",
		"cy,2026-11-01 10:00,loan,4", "cy,2026-11-01 10:00,view_terms,", "cy,2026-11-05 10:00,repayment,3",
		// Twenty days ago, so its month has not ended.
		"dan,2026-12-15 12:00,loan,5", "dan,2026-12-15 11:00,view_terms,")
	return d
}

func TestTheFiveExamples(t *testing.T) {
	d := lenders(t)
	for name, want := range map[string]string{
		"1-credit-line":    "bob",
		"2-did-and-owes":   "cy",
		"3-three-in-a-day": "ann",
		"4-not-before":     "bob cy",
		"5-not-after":      "bob cy",
	} {
		d.matches(example(t, name), want)
		d.apply(example(t, name))
	}
	d.expectRehearsed()
	d.run("borrow-again")
	d.expectRehearsed("bob: Bob, 20000 is ready when you need it.")
}

func TestMissingValuesAndTypes(t *testing.T) {
	d := newHarness(t, "timezone: Asia/Shanghai")
	d.Load("users.csv", "ssoid,tier,score,joined,seen,tags,vip,card,mixed",
		`gold,gold,9,2026-01-31,2026-01-31T16:30:00Z,"run, swim",true,900719925474099201,7`,
		`silver,silver,10,2026-02-01,2026-01-31 23:30:00,"[""running""]",false,900719925474099202,unknown`,
		"missing,,,,,,,,")
	d.Load("events.csv", "ssoid,ts,name,amount", "gold,2027-01-01 10:00,purchase,0.1",
		"gold,2027-01-02 10:00,purchase,0.2", "silver,2027-01-05 10:00,purchase,5", "stranger,2027-01-01 10:00,login,")
	for _, example := range []struct{ condition, want string }{
		{not(`{"name": "in", "field": "tier", "values": ["gold"]}`), "missing silver stranger"},
		{
			`{"name": "event", "eventName": "purchase", "function": "count", "range": {"right": 0}}`,
			"missing silver stranger",
		},
		{
			`{"name": "event", "eventName": "purchase", "function": "sum", "field": "amount", ` +
				`"range": {"left": 0.3, "right": 0.3}}`,
			"gold",
		},
		{
			`{"name": "event", "eventName": "purchase", "function": "max", "field": "amount", "range": {"right": 9}}`,
			"gold",
		},
		{
			`{"name": "event", "eventName": "purchase", "function": "max", "field": "ts", ` +
				`"range": {"right": "2027-01-02"}}`,
			"gold",
		},
		{`{"name": "range", "field": "score", "left": 9, "includeLeft": false}`, "silver"},
		{`{"name": "range", "field": "joined", "right": "2026-01-31"}`, "gold"},
		{`{"name": "equals", "field": "seen", "value": "2026-02-01"}`, "gold"},
		{`{"name": "range", "field": "seen", "right": "2026-02-01 00:00:00"}`, "silver"},
		{`{"name": "contains", "field": "tags", "value": "run"}`, "gold"},
		{`{"name": "contains", "field": "tags", "value": "running"}`, "silver"},
		{`{"name": "equals", "field": "vip", "value": false}`, "silver"},
		{`{"name": "equals", "field": "card", "value": 900719925474099202}`, "silver"},
		{`{"name": "range", "field": "mixed", "left": 5}`, "gold"},
		{
			`{"name": "in", "field": "ssoid", "values": [` + strings.Repeat(`"x", `, 99_990) + `"stranger"]}`,
			"stranger",
		},
		{`{"name": "equals", "field": "tier", "value": "'; DROP TABLE users; --"}`, ""},
	} {
		d.matches(where(example.condition), example.want)
	}
	expectMistakesAreNamed(t, d)
}

func expectMistakesAreNamed(t *testing.T, d *harness) {
	for _, example := range []struct{ condition, want string }{
		{
			`{"name": "exists", "field": "teir"}`,
			`statusConditions[0].field: users have no attribute "teir"; did you mean "tier"?`,
		},
		{`{"name": "range", "field": "tier", "left": 1}`, "tier is text, and never a number"},
		{
			`{"name": "event", "eventName": "purchase", "function": "sum", "field": "amout", "range": {"left": 1}}`,
			`did you mean "amount"?`,
		},
	} {
		_, err := d.c.Count(t.Context(), d.parse(where(example.condition)))
		if err == nil || !strings.Contains(err.Error(), example.want) {
			t.Errorf("%s gave %v", example.condition, err)
		}
	}
	warnings, err := d.c.Check(t.Context(),
		d.parse(where(`{"name": "event", "eventName": "purchse", "range": {"right": 0}}`)))
	if err != nil || len(warnings) != 1 || !strings.Contains(warnings[0], `did you mean "purchase"?`) {
		t.Error(warnings, err)
	}
}

func TestFiguresOfTheWeekAgreeWithTheReports(t *testing.T) {
	d := newHarness(t, "")
	dir := t.TempDir()
	_, err := fixtures.Generate(
		t.Context(),
		fixtures.Options{
			Users:  60,
			Weeks:  1,
			Seed:   3,
			Last:   calendar.Week.LastFinished(d.Now),
			Dir:    dir,
			Format: fixtures.Parquet,
		},
	)
	d.Must(err)
	d.Ingest(dir)
	d.Run()
	reports := d.Reports()
	for figure, least := range map[string]float64{"dailyMean": 7000, "percentile": 50, "rank": 20} {
		var want []string
		for n := 1; n <= 60; n++ {
			if reports[fixtures.UserID(n)+" 2026-W53"]["steps"].(testbed.Document)[figure].(float64) >= least {
				want = append(want, fixtures.UserID(n))
			}
		}
		d.matches(where(fmt.Sprintf(`{"name": "range", "field": "week.steps.%s", "left": %v}`, figure, least)),
			strings.Join(want, " "))
	}
}

func TestThinWeeksAndZerosHaveNoRankInRules(t *testing.T) {
	d := newHarness(t, "")
	lines := []string{"ssoid,day,steps,asleep_min,moderate_min", "thin,2026-12-28,50000,600,5"}
	for n := range 10 {
		for day := 28; day <= 30; day++ {
			lines = append(lines, fmt.Sprintf("u%d,2026-12-%d,%d,%d,0", n, day, 1000+n, 400+n))
		}
	}
	d.Load("daily.csv", lines...)
	d.Run()
	for _, c := range []struct{ field, bounds, want string }{
		{"steps.rank", `"right": 2`, "u8 u9"},
		{"sleep.rank", `"right": 2`, "u8 u9"},
		{"steps.percentile", `"left": 85`, "u9"},
		{"sleep.percentile", `"left": 85`, "u9"},
		{"exercise.rank", `"right": 3`, "thin"},
		{"sleep.totalMeanMin", `"left": 409`, "thin u9"},
	} {
		d.matches(where(fmt.Sprintf(`{"name": "range", "field": "week.%s", %s}`, c.field, c.bounds)), c.want)
	}
}

func TestPublicAudiences(t *testing.T) {
	expect := func(d *harness, rule string, want int64) {
		t.Helper()
		if got, err := d.c.Count(t.Context(), d.parse(rule)); got != want {
			t.Errorf("%s has %d users, want %d; %v", rule, got, want, err)
		}
	}
	bank := newHarness(t, "")
	text, err := os.ReadFile(testbed.PublicData(t, "bank/bank.csv"))
	bank.Must(err)
	lines := strings.Split(strings.TrimSpace(string(text)), "\n")
	for i := range lines {
		lines[i] = fmt.Sprint(i, ";", lines[i])
	}
	lines[0] = "ssoid" + lines[0][1:]
	bank.Load("users.csv", lines...)
	expect(bank, `{"everyone": true}`, 4521)
	expect(
		bank,
		where(`{"name": "range", "field": "age", "left": 30, "right": 40}`,
			`{"name": "in", "field": "education", "values": ["secondary", "tertiary"]}`,
			`{"name": "equals", "field": "loan", "value": "no"}`),
		1459,
	)

	retail := newHarness(t, "")
	retail.Options.ReadOptions = etl.ReadOptions{Table: "users", Map: map[string]string{"ssoid": "household_id"}}
	retail.Ingest(testbed.PublicData(t, "retail/demographics.csv"))
	retail.Options.ReadOptions = etl.ReadOptions{
		Table: "events",
		Map:   map[string]string{"ssoid": "household_id", "ts": "transaction_timestamp"},
		Set:   map[string]string{"name": "purchase"},
	}
	retail.Ingest(testbed.PublicData(t, "retail/transactions_sample.csv"))
	const married = `{"name": "equals", "field": "marital_status", "value": "Married"}`
	expect(retail, where(married), 340)
	expect(retail, where(not(married)), 2037)
}

// Floating point cannot tell these two ids apart, and one fraction makes their column one of such numbers.
func TestLongIDsKeepTheirDigitsBesideAFraction(t *testing.T) {
	d := newHarness(t, "")
	d.Load("events.csv", "ssoid,ts,name,oid",
		"ann,2027-01-01 10:00,loan,9007199254740993", "ann,2027-01-01 11:00,pay,9007199254740992",
		"bob,2027-01-01 10:00,loan,9007199254740992", "bob,2027-01-01 11:00,pay,9007199254740992",
		"cy,2027-01-01 10:00,loan,7", "cy,2027-01-01 11:00,pay,7.0",
		"dan,2027-01-01 10:00,loan,0", "dan,2027-01-01 11:00,pay,-0.0",
		"ed,2027-01-01 10:00,loan,1.5", "ed,2027-01-01 11:00,pay,2")
	d.matches(where(`{"name": "event", "eventName": "pay", "range": {"left": 1},
		"timeWindow": {"type": "after", "event": "loan", "length": "1d", "within": "all", "same": ["oid"]}}`),
		"bob cy dan")
	d.matches(where(`{"name": "event", "eventName": "loan", "range": {"left": 1},
		"conditions": [{"name": "in", "field": "oid", "values": [9007199254740993, 1.50]}]}`), "ann ed")
}
