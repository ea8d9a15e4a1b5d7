package parse

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"healthctl/etl/format"
	"healthctl/internal/calendar"
)

// TimeForm says how much a written time tells.
type TimeForm uint8

const (
	// Floating is a local clock without an offset.
	Floating TimeForm = iota
	// Universal is an instant without a local clock.
	Universal
	// Fixed is a local clock with its offset, and so also an instant.
	Fixed
	// Length stands for the end of a row, and counts from its start.
	Length
)

// Time is a time as a file gives it.
type Time struct {
	// Clock is the local clock, or the instant of a Universal time.
	Clock  calendar.Micros
	Offset int32 // minutes east of UTC
	Form   TimeForm
}

// Times reads the dates and times of one file.
type Times struct {
	convention[DateOrder]
	// lastDate is the latest date that was written YYYY-MM-DD, and lastDay its value.
	lastDate string
	lastDay  calendar.Day
	patterns datePatterns
}

// roundedEpoch matches what a spreadsheet leaves of a count of seconds, which may be off by hours.
var roundedEpoch = regexp.MustCompile(`^\d([.,]\d{1,7})?E\+\d+$`)

// Read returns the time in a cell, and reports whether there is one.
func (t *Times) Read(c *format.Cell, line int64) (Time, bool) {
	switch c.Kind {
	case format.KindClock:
		return Time{Clock: calendar.Micros(c.N)}, true
	case format.KindInstant:
		return Time{Clock: calendar.Micros(c.N), Form: Universal}, true
	case format.KindDate:
		return Time{Clock: calendar.Day(c.N).Start()}, true
	case format.KindWhole, format.KindFloat:
		return fromNumber(c.Number())
	}
	if w, ok := t.Parse(c.Text, line); ok {
		return w, true
	}
	if strings.Contains(c.Text, "E+") && roundedEpoch.MatchString(c.Text) {
		return Time{}, false
	}
	number, err := strconv.ParseFloat(strings.Replace(c.Text, ",", ".", 1), 64)
	w, ok := fromNumber(number)
	if ok && err == nil && w.Form == Floating {
		t.noteWritten(w.Clock.Day(), c.Text, line)
	}
	return w, ok && err == nil
}

// fromNumber tells a time's unit by its size: a spreadsheet's serial number, YYYYMMDD,
// or seconds or milliseconds since 1970.
func fromNumber(n float64) (Time, bool) {
	switch {
	case n >= 30_000 && n < 80_000:
		return Time{Clock: format.FromSerial(n)}, true
	case n >= 1900_00_00 && n < 2200_00_00:
		day, ok := civilDay(int(n)/10000, int(n)/100%100, int(n)%100)
		return Time{Clock: day.Start()}, ok
	case n >= 1e8 && n < 1e11:
		return Time{Clock: calendar.Micros(n*1e6 + 0.5), Form: Universal}, true
	case n >= 1e11 && n < 1e14:
		return Time{Clock: calendar.Micros(n*1e3 + 0.5), Form: Universal}, true
	}
	return Time{}, false
}

func civilDay(year, month, day int) (calendar.Day, bool) {
	t := time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
	return calendar.At(t).Day(), month >= 1 && month <= 12 && day >= 1 && (day <= 28 || t.Day() == day)
}

// Parse reads a date in digits or with a month's name, and then a time of day
// and an offset if there are any.
func (t *Times) Parse(text string, line int64) (Time, bool) {
	s := scanner{text: text, at: len(t.lastDate)}
	var ok bool
	day := t.lastDay
	// Rows that follow one another mostly share their date.
	if t.lastDate == "" || !strings.HasPrefix(text, t.lastDate) || s.atDigit() || s.peek() >= utf8.RuneSelf {
		s.at = 0
		if day, ok = t.date(&s, line); !ok {
			return Time{}, false
		}
		if s.at == len(time.DateOnly) && text[4] == '-' && text[0]-'0' <= 9 {
			t.lastDate, t.lastDay = text[:s.at], day
		}
	}
	if s.done() {
		return Time{Clock: day.Start()}, true
	}
	return s.timeOn(day)
}

func (t *Times) date(s *scanner, line int64) (calendar.Day, bool) {
	s.skipWeekday()
	written := func(day calendar.Day, ok bool) (calendar.Day, bool) {
		if ok {
			t.noteWritten(day, s.text, line)
		}
		return day, ok
	}
	if month := s.month(); month > 0 { // Apr 5, 2026
		s.skipDateMark()
		day, _ := s.number()
		s.skipDateMark()
		return written(civilDay(s.year(), month, day))
	}
	if day, ok := s.compactDate(); ok {
		return day, true
	}
	first, digits := s.number()
	s.skipDateMark()
	month := s.month()
	second := month
	if month == 0 {
		second, _ = s.number()
	}
	s.skipDateMark()
	switch {
	case digits == 4: // 2026-04-05
		day, dayDigits := s.number()
		s.accept("日")
		date, ok := civilDay(first, second, day)
		return written(date, ok && dayDigits <= 2)
	case month > 0: // 5 Apr 2026
		return written(civilDay(s.year(), month, first))
	}
	return t.dayOrMonthFirst(first, second, s, line)
}

// noteWritten keeps track of a date that shows its month, unless the order of day and month was given.
func (t *Times) noteWritten(day calendar.Day, text string, line int64) {
	if t.Given == "" {
		t.patterns.noteWritten(day, example{line, text})
	}
}

// dayOrMonthFirst reads the year that follows two numbers, and returns the date.
func (t *Times) dayOrMonthFirst(first, second int, s *scanner, line int64) (calendar.Day, bool) {
	year, text := s.year(), s.text
	dayFirst, canBeDayFirst := civilDay(year, second, first)
	monthFirst, canBeMonthFirst := civilDay(year, first, second)
	order := t.Given
	switch {
	case year == 0 || !canBeDayFirst && !canBeMonthFirst:
		return 0, false
	case first == second:
	case canBeDayFirst && canBeMonthFirst:
		order = t.choose(MonthFirst, line, text)
	case canBeDayFirst:
		order = cmp.Or(order, DayFirst)
		t.show(DayFirst, line, text)
	default:
		order = cmp.Or(order, MonthFirst)
		t.show(MonthFirst, line, text)
	}
	readings := [2]calendar.Day{monthFirst, dayFirst}
	if !canBeDayFirst {
		readings[1] = monthFirst
	} else if !canBeMonthFirst {
		readings[0] = dayFirst
	}
	if t.Given == "" && !t.patterns.repeats(readings) {
		t.patterns.note(numericPattern(text, s.at), readings, canBeDayFirst != canBeMonthFirst, example{line, text})
	}
	if order == DayFirst {
		return dayFirst, canBeDayFirst
	}
	return monthFirst, canBeMonthFirst
}

// Finish is called after the last row. It reports whether the file must be read again.
func (t *Times) Finish() (again bool, err error) {
	if len(t.shown) > 1 && t.Given == "" {
		dayFirst, monthFirst := t.shown[DayFirst], t.shown[MonthFirst]
		return false, format.AtLine(max(dayFirst.line, monthFirst.line),
			"line %d has the day first (%q) and line %d the month first (%q); "+
				"mend the dates, or pass --date-order dmy or mdy",
			dayFirst.line, dayFirst.text, monthFirst.line, monthFirst.text)
	}
	if len(t.shown) == 1 && t.Given == "" {
		if err := t.patterns.check(t.first); err != nil {
			return false, err
		}
	}
	if t.decided() {
		return false, nil
	}
	order := cmp.Or(t.first, t.Usual)
	if order == "" {
		read := func(order DateOrder) string {
			var times Times
			times.Given = order
			w, _ := times.Parse(t.ambiguous.text, 0)
			return w.Clock.Time().Format("2 January")
		}
		return false, format.AtLine(t.ambiguous.line,
			"cannot tell whether %q is %s or %s; pass --date-order dmy or mdy",
			t.ambiguous.text, read(DayFirst), read(MonthFirst))
	}
	return t.conclude(order), nil
}
