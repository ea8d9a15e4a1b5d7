package render_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"healthctl/internal/calendar"
	"healthctl/internal/config"
	"healthctl/internal/messages"
	"healthctl/internal/store"
	"healthctl/reports"
	"healthctl/reports/render"
	"healthctl/rules"
	"healthctl/sections"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// written returns the path of a new file.
func written(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// assembled returns the report that a user's document and the population's make, under some settings.
func assembled(t *testing.T, settings, code string, user, population bson.M) *reports.Report {
	t.Helper()
	loaded, err := config.Load(written(t, "healthctl.yaml", settings), config.Settings{})
	must(t, err)
	set, err := sections.Declare(loaded.Reports, nil)
	must(t, err)
	book := &reports.RuleBook{Sections: set}
	period, periodErr := calendar.ParsePeriod(code)
	userBody, userErr := bson.Marshal(user)
	populationBody, populationErr := bson.Marshal(population)
	must(t, periodErr, userErr, populationErr, book.Reload(t.Context()))
	key := store.Key{Period: period, SSOID: "ann"}
	r, err := reports.Assemble(book, store.Document{Key: key, Body: userBody}, populationBody)
	must(t, err)
	return r
}

func textWith(t *testing.T, r *reports.Report, o render.Options) string {
	t.Helper()
	var out strings.Builder
	must(t, render.Text(&out, r, o))
	return out.String()
}

// inLanguage returns the options for the language of one message file.
func inLanguage(t *testing.T, path string) render.Options {
	t.Helper()
	figures := map[string][]string{}
	for _, s := range sections.Default().Sections {
		for _, f := range s.Figures {
			figures[s.Name] = append(figures[s.Name], f.Name)
		}
	}
	catalog, err := messages.Load(filepath.Dir(path), messages.Names{Figures: figures})
	must(t, err)
	return render.Options{Messages: catalog, Locale: catalog.Find(strings.TrimSuffix(filepath.Base(path), ".yaml"))}
}

const glucose = `
periods: [week, month, year]
peers: {sex: sex, age: age}
sections:
  glucose:
    title: {en: Blood <b>sugar</b>, zh: 血糖}
    columns: {mmol: {min: 1, max: 40}}
    day: {mmol: avg(mmol)}
    figures:
      mean: {sql: avg(mmol), decimals: 1, unit: mmol/L, label: {en: Average}}
      highReadings: count(*)
      steady: {sql: "max(mmol) < 9", type: boolean}
      worstDay: {sql: max(day), type: date}
    main: mean
    better: lower
    daily: mmol
`

// spread is a population whose 99 cut points are step, 2 × step, and so on.
func spread(users int, step float64) bson.M {
	var cuts []float64
	for i := 1; i <= 99; i++ {
		cuts = append(cuts, float64(i)*step)
	}
	return bson.M{"users": users, "mean": 50 * step, "median": 50 * step, "cuts": cuts, "top": cuts}
}

func glucoseReport(t *testing.T, days int) *reports.Report {
	t.Helper()
	user := bson.M{"peerGroup": "sex=f|age=30", "glucose": bson.M{
		"days": days, "mean": 5.1, "highReadings": 1200, "steady": true, "worstDay": "2026-12-23", "change": -0.3,
		"daily": bson.A{5.5, nil, 4.8, 5.0, nil, nil, nil},
	}}
	group := bson.M{"group": "sex=f|age=30", "users": 80, "glucose": spread(60, 0.125)}
	return assembled(t, glucose, "2026-W52", user, bson.M{"glucose": spread(1500, 0.25), "peers": bson.A{group}})
}

func TestADeclaredSectionGetsACardAndABlock(t *testing.T) {
	r := glucoseReport(t, 3)
	// Of the cut points, 20 are below 5.1 and 79 above. Of the peers', 40 are below and 59 above.
	expectAll(t, page(t, r, render.Options{}),
		"Blood &lt;b&gt;sugar&lt;/b&gt;", "5.1<small> mmol/L </small>", "Average", "0.3 mmol/L below last week",
		"Mon: 5.5; Tue: no data; Wed: 4.8", "<dt>High readings</dt><dd>1,200", "<dt>Steady</dt><dd>Yes", "23 Dec 2026",
		"3<small> / 7 days", "Lower than 79% of people", "No. 21 of 1,500", "Median 12.5 mmol/L",
		"Lower than 59% of people like you",
	)
	expectAll(t, page(t, r, chinese), "血糖", "Average", "比上周低 0.3 mmol/L")
	expectAll(t, text(t, r),
		"\nBlood <b>sugar</b>\n  Mon "+strings.Repeat("█", 32)+"     5.5\n",
		"  Average: 5.1 mmol/L · down 0.3 mmol/L on last week\n",
		"  High readings: 1,200 · Steady: Yes · Worst day: 23 Dec 2026 · Measured: 3 / 7 days\n",
		"  below 79% of 1,500 users · rank 21 · median 12.5 mmol/L\n",
		"  below 59% of people like you · 60 users",
	)

	thin := page(t, glucoseReport(t, 2), render.Options{})
	expectAll(t, thin, "Comparisons need at least 3 days.")
	expectNone(t, thin, "% of people")
}

func TestPeersAreNamedInTheOperatorsWords(t *testing.T) {
	user := bson.M{"peerGroup": "sex=f|age=30", "steps": bson.M{"days": 7, "dailyMean": 7250, "goal": 8000}}
	group := bson.M{"group": "sex=f|age=30", "users": 80, "steps": spread(60, 100)}
	r := assembled(t, glucose, "2026-W52", user, bson.M{"peers": bson.A{group}})
	o := inLanguage(t, written(t, "en.yaml", `
peers:
  group: "{sex} in their {age}"
  value: {sex: {f: <i>women</i>}, age: {30: thirties}}`))
	expectAll(
		t,
		page(t, r, o),
		"More than 72% of &lt;i&gt;women&lt;/i&gt; in their thirties",
		"Median 5,000 among 60 people",
	)
	expectAll(t, textWith(t, r, o), "above 72% of <i>women</i> in their thirties")
}

func TestTheSmallBuiltInSectionsShareACardUnlessTheyAreOff(t *testing.T) {
	user := bson.M{
		"spo2":  bson.M{"days": 4, "mean": 96.5, "min": 90, "below90Pct": 1.0},
		"snore": bson.M{"nights": 1, "meanMin": 75, "maxDb": 60},
		"hrv":   bson.M{"days": 3, "meanMs": 48, "change": 2, "daily": bson.A{47, 48, 49}},
	}
	r := assembled(t, "", "2026-W52", user, nil)
	expectAll(
		t,
		page(t, r, render.Options{}),
		"Blood oxygen",
		"Lowest 90%",
		"Snoring a night",
		"On 1 of 7 nights",
		"Heart rate variability",
		"2 ms above last week",
	)
	expectAll(t, page(t, r, chinese), "平均血氧", "本周 1 晚", "心率变异性")
	expectAll(t, text(t, r), "\nBody\n  blood oxygen 96.5% · lowest 90% · 1.0% of samples below 90\n"+
		"  snoring on 1 night · 1 h 15 a night · up to 60 dB\n")

	r = assembled(t, "sections: {snore: off, spo2: off, hrv: off}", "2026-W52", user, nil)
	expectNone(t, page(t, r, render.Options{})+text(t, r), "oxygen", "noring", "variability", "Body")
}

// yearOfSteps has 4,000 steps on each day of 2024, but 9,000 from 26 February to 3 March, and 20,000 on
// Saturday 6 July. It has nothing for 4 March, and 9,000 again on the 5th.
func yearOfSteps(t *testing.T) *reports.Report {
	t.Helper()
	daily := make(bson.A, 366)
	for i := range daily {
		daily[i] = 4000
	}
	for i := 56; i <= 64; i++ {
		daily[i] = 9000
	}
	daily[63] = nil
	daily[187] = 20000
	return assembled(t, glucose, "2024", bson.M{
		"steps": bson.M{
			"days": 365, "total": 1516000, "dailyMean": 4153, "change": 10, "goal": 8000, "goalDays": 9,
			"distanceM": 1609344, "daily": daily,
		},
		"exercise": bson.M{"activeMin": 1046, "weeklyMeanMin": 20},
	}, nil)
}

func TestAYearInReview(t *testing.T) {
	r := yearOfSteps(t)
	o := render.Options{Rules: rules.BuiltIn(reports.RuleSchema(r.Declared()))}
	html := page(t, r, o)
	expectAll(t, html,
		"<b>Your year</b> 2024", "A quiet year", "10 steps a day more than the year before",
		"7<small> days </small>", "26 Feb – 3 Mar", "20,000<small> steps", "6 Jul",
		// February has four days at 9,000 among its 29.
		"Jan: 4,000; Feb: 4,690; Mar: 4,667", "<dd>February", "<dd>Saturday",
		"9<small> / 365 days", "A day without data counts as none",
	)
	expectNone(t, html, "last week", "this week", "<a ")
	for level, want := range map[string]int{"0": 1, "1": 0, "2": 356, "3": 8, "4": 1} {
		if got := strings.Count(html, `<rect class="level`+level); got != want {
			t.Errorf("%d days have level %s, want %d", got, level, want)
		}
	}
	expectAll(t, textWith(t, r, o),
		"2024  ann  1 Jan to 31 Dec 2024\n", "  Mon ░░░░░░░░▓ ░░", "   4,690\n",
		"longest streak at the goal: 7 days from 2024-02-26", "up 10 a day on the year before", "20 a week",
	)
}

func TestAMonthHasACalendarAndABarADay(t *testing.T) {
	r := assembled(t, glucose, "2026-02", bson.M{
		"steps":   bson.M{"days": 2, "total": 17000, "goal": 8000, "goalDays": 2, "daily": bson.A{8000, 9000}},
		"glucose": bson.M{"days": 3, "mean": 1.0, "daily": bson.A{-2.0, nil, 0.0, 5.0}},
	}, nil)
	html := page(t, r, render.Options{})
	// The month begins on a Sunday, in the last column.
	expectAll(t, html, "<b>Your month</b> February 2026", `<rect class="level3" x="279.4" y="20"`, "1 Feb – 2 Feb",
		"1 Feb: 8,000; 2 Feb: 9,000; 3 Feb: no data", "28 Feb: no data", "1 Feb: -2.0", "This month")
	expectNone(t, html, `height="-`, "NaN")
	expectAll(t, text(t, r), "  Sun  1 █", "  Sat 28 ", "  ▁ ▃█ ", "-2.0 to 5.0 a day")
}

func TestMiles(t *testing.T) {
	r, imperial := yearOfSteps(t), render.Options{Imperial: true}
	expectAll(t, page(t, r, imperial), "1,000.0<small> mi </small>", "1,000 mi")
	expectAll(t, textWith(t, r, imperial), "1,000.0 mi")
	expectNone(t, page(t, r, imperial)+textWith(t, r, imperial), " km")
	expectAll(t, text(t, r), "1,609.3 km")
}

func TestAPageInAThirdLanguage(t *testing.T) {
	r := yearOfSteps(t)
	o := inLanguage(t, "../../docs/examples/locales/de.yaml")
	o.Rules = rules.BuiltIn(reports.RuleSchema(r.Declared()))
	o.Served = &render.Served{}
	expectAll(
		t,
		page(t, r, o),
		`<html lang="de">`,
		"Dein Jahr",
		"Leichtfüßig",
		"Ein ruhiges Jahr",
		"1.516.000<small> Schritte",
		"1.609,3",
		"26. Feb – 3. Mär",
		"<summary>Deutsch</summary>",
		">English</a>",
		">中文</a>",
	)
	expectAll(t, page(t, r, inLanguage(t, written(t, "he.yaml", ""))), `<html lang="he" dir="rtl">`, "Your year")
}

func TestTheTextsInChartsAreEscaped(t *testing.T) {
	html := page(t, walker(), inLanguage(t, written(t, "fr.yaml", `weekday: {1: '<b a="1">&'}`)))
	const escaped = "&lt;b a=&#34;1&#34;&gt;&amp;"
	expectAll(t, html, `y="155">`+escaped, `y="12">`+escaped)
	expectNone(t, html, "<b a=")
}
