package reports_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"healthctl/fixtures/testbed"
	"healthctl/internal/cache"
	"healthctl/internal/calendar"
	"healthctl/reports"
	"healthctl/rules"
)

func TestAReaderAnswersAlikeWithAndWithoutACache(t *testing.T) {
	b := testbed.New(t)
	b.Load("daily.csv", "ssoid,day,steps", "ann,2026-12-14,1000", "ann,2026-12-28,3000", "bob,2026-12-14,20")
	b.Run()
	book := &reports.RuleBook{}
	b.Must(book.Reload(t.Context()))
	memory, err := cache.Open(cache.InProcess, 1<<20)
	b.Must(err)
	defer memory.Close()
	cached := reports.NewCachedReader(b.Store, memory, book, 1<<20)
	week52, err := calendar.ParseWeek("2026-W52")
	b.Must(err)

	for _, reader := range []*reports.Reader{reports.NewReader(b.Store, book), cached, cached} {
		entry, err := reader.Get(t.Context(), reports.Request{SSOID: "ann", Earlier: true})
		b.Must(err)
		report, around := entry.Open()
		if got := fmt.Sprint(entry.Period, report.Steps.Total, around.Earlier); got != "2026-W53 3000 [2026-W51]" {
			t.Errorf("ann's latest is %s", got)
		}
		report, err = reader.Latest(t.Context(), "bob")
		b.Must(err)
		if report.Period.String() != "2026-W51" || report.Population.Users != 2 {
			t.Errorf("bob's latest is %+v", report)
		}
		if _, err := reader.Latest(t.Context(), "nobody"); !errors.Is(err, reports.ErrNoReport) {
			t.Errorf("an unknown user gave %v", err)
		}
		if _, err := reader.Report(t.Context(), "ann", week52); !errors.Is(err, reports.ErrNoReport) {
			t.Errorf("an unpublished week gave %v", err)
		}
	}
	if hits := cached.Hits.Load(); hits != 2 {
		t.Errorf("the second round had %d hits, want 2", hits)
	}
}

func TestRequestsAtOneMomentEachGetTheirOwnReport(t *testing.T) {
	const users = 100
	b := testbed.New(t)
	b.Declare("periods: [week, month]")
	lines := []string{"ssoid,day,steps"}
	for n := 1; n <= users; n++ {
		lines = append(lines, fmt.Sprintf("u%d,2026-12-28,%d", n, n))
		if n%2 == 0 {
			lines = append(lines, fmt.Sprintf("u%d,2026-12-14,1000", n))
		}
	}
	b.Load("daily.csv", lines...)
	b.Run()
	put(b, t, "2026-W53", "damaged", `{"steps": "none"}`)
	reader := b.Reader()
	var running sync.WaitGroup
	expect := func(request reports.Request, want string) {
		running.Go(func() {
			entry, err := reader.Get(t.Context(), request)
			got := fmt.Sprint(err)
			if err == nil {
				report, around := entry.Open()
				got = fmt.Sprint(report.Steps.Total, around.Earlier)
			}
			if !strings.HasPrefix(got, want) {
				t.Errorf("%+v gave %s, want %s", request, got, want)
			}
		})
	}
	for n := 2; n <= users; n += 2 {
		odd, even := fmt.Sprint("u", n-1), fmt.Sprint("u", n)
		expect(reports.Request{SSOID: odd, Earlier: true}, fmt.Sprint(n-1, " []"))
		expect(reports.Request{SSOID: even, Earlier: true}, fmt.Sprint(n, " [2026-W51]"))
		expect(reports.Request{SSOID: even}, fmt.Sprint(n, " []"))
		expect(reports.Request{SSOID: even, Kind: calendar.Month, Earlier: true}, fmt.Sprint(1000+n, " []"))
		expect(reports.Request{SSOID: "nobody"}, "no report")
		expect(reports.Request{SSOID: "damaged"}, "a stored document is damaged")
	}
	running.Wait()
}

func TestBrokenRulesLeaveTheGoodOnesInForce(t *testing.T) {
	book := &reports.RuleBook{Location: filepath.Join(t.TempDir(), "rules.properties")}
	reload := func(text string) error {
		return errors.Join(os.WriteFile(book.Location, []byte(text), 0o600), book.Reload(t.Context()))
	}
	if err := reload(rules.BuiltInText); err != nil {
		t.Fatal(err)
	}
	good := book.Current()
	if err := reload("overview.rule.step=[{"); err == nil || book.Current() != good {
		t.Errorf("broken rules gave %v", err)
	}
	if _, refused := book.Text(); refused == nil {
		t.Error("the book does not say why it refused them")
	}
}
