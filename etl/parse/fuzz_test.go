package parse

import (
	"math"
	"strconv"
	"testing"
	"time"

	"healthctl/etl/format"
	"healthctl/internal/calendar"
)

func rawCell(text string) *format.Cell { return &format.Cell{Kind: format.KindText, Text: text} }

func FuzzTimes(f *testing.F) {
	for _, text := range []string{
		"2026-04-05", "2026-04-05T08:30:00+08:00", "2026-04-05 08:30:00.123456789Z", "2026-04-05日 8:30",
		"4/5/2026 8:30:00 PM", "Sun, 5 Apr 2026 08:30:00 GMT", "Apr 5, 26", "20260405T083000",
		"2026年4月5日 下午8:30", "46117.5", "1775377800000",
	} {
		f.Add("2026-04-05", text)
	}
	f.Fuzz(func(t *testing.T, earlier, text string) {
		fresh := Times{convention: convention[DateOrder]{Given: DayFirst}}
		used := Times{convention: convention[DateOrder]{Given: DayFirst}}
		used.Read(rawCell(earlier), 1)
		got, ok := fresh.Read(rawCell(text), 2)
		if again, okAgain := used.Read(rawCell(text), 2); ok != okAgain || ok && got != again {
			t.Errorf("%q is %v (%t), but after %q it is %v (%t)", text, got, ok, earlier, again, okAgain)
		}
		want, err := time.Parse(time.RFC3339Nano, text)
		instant := got.Clock - calendar.Micros(got.Offset)*calendar.Minute
		if err == nil && ok && instant != calendar.At(want) {
			t.Errorf("%q is read as %v", text, instant.Time())
		}
	})
}

func FuzzNumbers(f *testing.F) {
	for _, text := range []string{
		"12", "1,234.5", "1.234,5", "1 234", "-1e3", "１２", "0.1234567890123456789", ".5", "1,23,456",
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		n := Numbers{convention: convention[DecimalMark]{Given: DecimalPoint}}
		got, ok := n.Read(rawCell(text), false, 1)
		want, err := strconv.ParseFloat(text, 64)
		if ok && (err == nil && got != want || math.IsInf(got, 0) || math.IsNaN(got)) {
			t.Errorf("%q is read as %v", text, got)
		}
	})
}
