package parse

import (
	"fmt"
	"strings"
	"testing"

	"healthctl/etl/format"
)

func describeForm(t Time) string {
	switch t.Form {
	case Floating:
		return "floating"
	case Universal:
		return "universal"
	}
	return fmt.Sprintf("%+d", t.Offset)
}

func TestWaysToWriteATime(t *testing.T) {
	const (
		naive = "2026-03-15 18:30:00 floating"
		utc   = "2026-03-15 18:30:00 universal"
		east  = "2026-03-15 18:30:00 +480"
	)
	for text, want := range map[string]string{
		"2026-03-15 18:30:00":               naive,
		"2026-03-15T18:30":                  naive,
		"2026/3/15 18:30":                   naive,
		"2026.03.15 18.30.00":               naive,
		"3/15/2026 6:30:00 PM":              naive,
		"15/03/26 18:30":                    naive,
		"15.03.2026, 18:30":                 naive,
		"3/15/2026 6:30\u202fpm":            naive,
		"15 Mar 2026 18:30":                 naive,
		"15-MAR-26 18:30":                   naive,
		"March 15th, 2026 at 6:30 p.m.":     naive,
		"2026年3月15日 下午6:30":                 naive,
		"46096.7708333333":                  naive,
		"46096,7708333333":                  naive,
		"2026-03-15T18:30:00Z":              utc,
		"2026-03-15t18:30:00z":              utc,
		"2026-03-15 18:30:00+00":            utc,
		"2026-03-15 18:30:00 UTC":           utc,
		"20260315T183000Z":                  utc,
		"1773599400":                        utc,
		"1773599400000":                     utc,
		"Sun, 15 Mar 2026 18:30:00 GMT":     utc,
		"2026-03-15T18:30:00+08:00":         east,
		"2026-03-15 18:30:00 +0800":         east,
		"2026-03-15 18:30:00.000+08":        east,
		"2026-03-15 18:30 GMT+8":            east,
		"2026-03-15T18:30:00.1234567-03:30": "2026-03-15 18:30:00.123456 -210",
		"3/15/2026 12:00:00 AM":             "2026-03-15 00:00:00 floating", "20260315": "2026-03-15 00:00:00 floating",
		"2026-03-14 24:00:00": "2026-03-15 00:00:00 floating",
		"3/15/2026 12:05 PM":  "2026-03-15 12:05:00 floating",
	} {
		c := format.TextCell(text)
		w, ok := new(Times).Read(&c, 1)
		if got := w.Clock.Time().Format("2006-01-02 15:04:05.999999 ") + describeForm(w); !ok || got != want {
			t.Errorf("%q: got %s (%v), want %s", text, got, ok, want)
		}
	}
	for _, text := range []string{
		"yesterday", "2026-02-30", "2026-13-01", "13/13/2026", "2026-03-15 25:00", "2026-03-15 18:61",
		"3/15/2026 13:00 PM", "18:30", "2026-03",
		"2026-03-15 18:30 CST", "2026-03-15T18:30:00+15:00",
		"2026-03-15T18:30:00+08:00 x", "2026-03-150", "12345", "NaN", "-5", "15/03/202",
	} {
		c := format.TextCell(text)
		if w, ok := new(Times).Read(&c, 1); ok {
			t.Errorf("%q was read as %s", text, w.Clock.Time())
		}
	}
}

func TestWaysToWriteANumber(t *testing.T) {
	for text, want := range map[string]float64{
		"1234":             1234,
		"1234.5":           1234.5,
		"1234,5":           1234.5,
		"1,234.5":          1234.5,
		"1.234,5":          1234.5,
		"1 234,5":          1234.5,
		"1'234.5":          1234.5,
		"1\u00a0234":       1234,
		"1,234,567":        1234567,
		"1.234.567":        1234567,
		"12,34,567":        1234567,
		"0.125":            0.125,
		"0,125":            0.125,
		".5":               0.5,
		"+7":               7,
		"−7":               -7,
		"1.2E+03":          1200,
		"8.505E+02":        850.5,
		"8,505e2":          850.5,
		"１２．５":             12.5,
		"6.96999979019165": 6.96999979019165,
		"0.1":              0.1,
		"1,234":            1234,
		"1.234":            1.234,
		"007":              7,
	} {
		if got, ok := new(Numbers).Parse(text, false, 1); !ok || got != want {
			t.Errorf("%q: got %v (%v), want %v", text, got, ok, want)
		}
	}
	for _, text := range []string{
		"many", "12 steps", "1,23,4", "1..2", ".", "-", "NaN", "Inf", "0x10", "1e999", "1_000", "1 2",
	} {
		if got, ok := new(Numbers).Parse(text, false, 1); ok {
			t.Errorf("%q was read as %v", text, got)
		}
	}
}

func TestTheWholeFileDecidesTheDateOrder(t *testing.T) {
	for name, c := range map[string]struct {
		dates []string
		again bool
		fault string
	}{
		"the guess was right":     {dates: []string{"04/05/2026", "04/13/2026"}},
		"the guess was wrong":     {dates: []string{"04/05/2026", "13/04/2026"}, again: true},
		"an earlier row shows it": {dates: []string{"13/04/2026", "04/05/2026"}},
		"it does not matter":      {dates: []string{"04/04/2026"}},
		"nothing shows it":        {dates: []string{"04/05/2026"}, fault: "is 4 May or 5 April"},
		"both orders":             {dates: []string{"13/04/2026", "04/13/2026"}, fault: "line 1 has the day first"},
	} {
		var times Times
		for i, text := range c.dates {
			times.Parse(text, int64(i+1))
		}
		again, err := times.Finish()
		if again != c.again || (err == nil) != (c.fault == "") || !strings.Contains(fmt.Sprint(err), c.fault) {
			t.Errorf("%s: got %t, %v", name, again, err)
		}
	}
}

func TestALaterNumberCorrectsTheGuessedDecimalMark(t *testing.T) {
	var first Numbers
	first.Parse("1.234", false, 1)
	first.Parse("0,5", false, 2)
	if again, err := first.Finish(); !again || err != nil {
		t.Fatalf("got %t, %v, want a second reading", again, err)
	}
	var second Numbers
	second.Given = first.Given
	if got, _ := second.Parse("1.234", false, 1); got != 1234 {
		t.Errorf("got %v, want 1234", got)
	}
}
