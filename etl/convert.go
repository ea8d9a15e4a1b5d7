package etl

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"

	"healthctl/etl/format"
	"healthctl/etl/parse"
	"healthctl/internal/calendar"
	"healthctl/warehouse"
)

// slot is how one column of a declared table is stored.
type slot struct {
	// is is the column's type, empty while it is unknown, and stored the type in new files.
	is, stored     warehouse.Type
	exact          bool
	digits, scale  int
	keyed, guessed bool
}

func slotFor(is warehouse.Type, spelled bool) slot {
	s := slot{is: is, stored: is}
	switch s.digits, s.scale, s.exact = is.Digits(); {
	case is == "" || s.exact && (spelled || s.scale > warehouse.ValueDigits):
		s.stored = warehouse.Text
	case s.exact && is != warehouse.Int:
		s.stored = warehouse.Decimal(min(s.digits, warehouse.ValueDigits), s.scale)
	}
	return s
}

// convert returns a cell as its column stores it. Nothing is ever rounded: a
// value that does not fit widens a guessed column, and is an error in any other.
func (m *mirror) convert(i int, c *format.Cell, line int64) (warehouse.Value, error) {
	s := &m.slots[i]
	if c.Kind <= format.KindNull || c.Kind == format.KindText && s.is != warehouse.Text && saysMissing(c) {
		return warehouse.Null, nil
	}
	// A guess must not make 007 and 7 one value.
	if !s.guessed || c.Kind != format.KindText || s.is == warehouse.Text || len(c.Text) < 2 || c.Text[0] != '0' || !s.exact || c.Text[1] == '.' || c.Text[1] == ',' {
		if v, fits := m.fit(i, c, line); fits {
			return v, nil
		}
	}
	name := m.Columns[i].Name
	// What a Value cannot hold is stored as its digits: a long decimal, or the one whole number that stands for Null.
	if s.exact && s.stored != warehouse.Text && (s.is != warehouse.Int || c.String() == fmt.Sprint(int64(warehouse.Null))) && m.fitsDigits(s, c, line) {
		m.spelled[name] = true
		return 0, cmp.Or(m.reopen(), errRetyped)
	}
	wider := s.is.Widen(m.guess(c, i == m.date, line))
	// One stray word must not turn years of numbers into text.
	if !s.guessed || wider == s.is || wider == warehouse.Text && s.is != "" && i < m.established {
		return 0, fmt.Errorf("%s is %s, which %s cannot hold", name, brief(c.String(), 40), s.is)
	}
	return 0, cmp.Or(m.retype(i, wider), errRetyped)
}

func (m *mirror) fit(i int, c *format.Cell, line int64) (warehouse.Value, bool) {
	switch s := &m.slots[i]; {
	case s.exact && s.stored == warehouse.Text:
		text, _ := m.l.plain(c, s.is == warehouse.Int && !s.guessed, line)
		return m.writer.Text(i, text), m.fitsDigits(s, c, line)
	case s.exact:
		return m.scaled(s, c, line)
	case s.is == warehouse.Text:
		return m.writer.Text(i, strings.ToValidUTF8(c.String(), "\uFFFD")), true
	case s.is == warehouse.Float:
		f, ok := m.l.numbers.Read(c, false, line)
		return warehouse.FloatValue(f), ok
	case s.is == warehouse.Bool:
		truth, err := truthOf(c)
		return map[bool]warehouse.Value{true: 1}[truth], err == nil
	case s.is == "":
		return 0, false
	default:
		return m.timeFor(s, c, line)
	}
}

func (m *mirror) timeFor(s *slot, c *format.Cell, line int64) (warehouse.Value, bool) {
	w, ok := m.l.times.Read(c, line)
	switch {
	case s.is == warehouse.Date:
		return warehouse.Value(w.Clock.Day()), ok && (!s.guessed || w.Form == parse.Floating && w.Clock%calendar.FullDay == 0)
	case s.is == warehouse.Timestamp:
		return warehouse.Value(w.Clock), ok && (!s.guessed || w.Form == parse.Floating)
	case w.Form == parse.Floating:
		return warehouse.Value(m.zone.place(w.Clock, math.MinInt64).instant), ok
	}
	return warehouse.Value(onClock(w.Clock, w.Offset).instant), ok
}

// plain returns a number as digits with a point, and no exponent.
func (l *loader) plain(c *format.Cell, whole bool, line int64) (string, bool) {
	const floatDigits = 15
	if text := c.String(); c.Kind != format.KindFloat && (c.Kind != format.KindText || len(text) > floatDigits) && isPlain(text) {
		return text, true
	}
	f, ok := l.numbers.Read(c, whole, line)
	return strconv.FormatFloat(f, 'f', -1, 64), ok
}

func isPlain(text string) bool {
	text = strings.TrimPrefix(text, "-")
	points := 0
	for i := range len(text) {
		if text[i] == '.' {
			points++
		} else if text[i]-'0' > 9 {
			return false
		}
	}
	return points <= 1 && len(text) > points
}

// digitsOf splits a plain number, without the zeros that add nothing.
func digitsOf(text string) (whole, fraction string) {
	whole, fraction, _ = strings.Cut(strings.TrimPrefix(text, "-"), ".")
	return strings.TrimLeft(whole, "0"), strings.TrimRight(fraction, "0")
}

func (m *mirror) fitsDigits(s *slot, c *format.Cell, line int64) bool {
	text, ok := m.l.plain(c, s.is == warehouse.Int && !s.guessed, line)
	whole, fraction := digitsOf(text)
	if s.is == warehouse.Int {
		_, err := strconv.ParseInt(strings.Split(text, ".")[0], 10, 64)
		ok = ok && err == nil
	}
	return ok && len(whole) <= s.digits-s.scale && len(fraction) <= s.scale
}

// scaled returns an exact number, counted in its column's last digit.
func (m *mirror) scaled(s *slot, c *format.Cell, line int64) (warehouse.Value, bool) {
	if c.Kind == format.KindWhole && int(c.Scale) == s.scale && (s.is == warehouse.Int || math.Abs(float64(c.N)) < math.Pow10(min(s.digits, warehouse.ValueDigits))) {
		return warehouse.Value(c.N), warehouse.Value(c.N).Present()
	}
	text, ok := m.l.plain(c, s.is == warehouse.Int && !s.guessed, line)
	whole, fraction := digitsOf(text)
	if s.is == warehouse.Int && len(whole) == s.digits && fraction == "" {
		n, err := strconv.ParseInt(strings.Split(text, ".")[0], 10, 64)
		return warehouse.Value(n), err == nil && warehouse.Value(n).Present()
	}
	if !ok || len(fraction) > s.scale || len(whole)+s.scale > min(s.digits, warehouse.ValueDigits) {
		return 0, false
	}
	var n warehouse.Value
	for i := range len(whole) + s.scale {
		if n *= 10; i < len(whole) {
			n += warehouse.Value(whole[i] - '0')
		} else if i-len(whole) < len(fraction) {
			n += warehouse.Value(fraction[i-len(whole)] - '0')
		}
	}
	if text[0] == '-' {
		n = -n
	}
	return n, true
}

// guess returns the type that one value suggests. Numbers with a few decimals are taken as exact, since they may be money.
func (m *mirror) guess(c *format.Cell, isDate bool, line int64) warehouse.Type {
	const mostExactScale = 9
	if is, typed := map[format.Kind]warehouse.Type{format.KindFloat: warehouse.Float, format.KindDate: warehouse.Date, format.KindClock: warehouse.Timestamp, format.KindInstant: warehouse.Instant}[c.Kind]; typed {
		return is
	}
	if spelled := typeOf(c.Text); isDate || spelled == warehouse.Date || spelled == warehouse.Instant {
		switch w, ok := m.l.times.Read(c, line); {
		case ok && w.Form != parse.Floating:
			return warehouse.Instant
		case ok && w.Clock%calendar.FullDay == 0:
			return warehouse.Date
		case ok:
			return warehouse.Timestamp
		}
	} else if spelled == warehouse.Bool {
		return spelled
	}
	text, ok := m.l.plain(c, false, line)
	whole, fraction := digitsOf(text)
	code := c.Kind == format.KindString || c.Kind == format.KindText && len(c.Text) > 1 && c.Text[0] == '0' && c.Text[1]-'0' <= 9
	switch scale := max(len(fraction), int(c.Scale)); {
	case !ok || code:
		return warehouse.Text
	case scale > mostExactScale || len(whole)+scale > warehouse.MaxDigits:
		return warehouse.Float
	case scale == 0 && len(whole) <= warehouse.ValueDigits:
		return warehouse.Int
	default:
		return warehouse.Decimal(max(warehouse.ValueDigits, len(whole)+scale), scale)
	}
}
