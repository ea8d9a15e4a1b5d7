package declared

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"

	"healthctl/etl/format"
	"healthctl/etl/load/staging"
	"healthctl/etl/parse"
	"healthctl/internal/calendar"
	"healthctl/warehouse"
)

// columnStorage says how one column is stored.
type columnStorage struct {
	// columnType is empty while the type is unknown. fileType is the type in new files.
	columnType, fileType warehouse.Type
	// exact says that the column holds whole numbers or decimals, with so many digits, scale of them after the point.
	exact         bool
	digits, scale int
	keyed         bool
	// guessed says that the type follows from the values, so a value may widen it.
	guessed bool
}

func storageFor(columnType warehouse.Type, asText bool) columnStorage {
	s := columnStorage{columnType: columnType, fileType: columnType}
	s.digits, s.scale, s.exact = columnType.Digits()
	switch {
	case columnType == "" || s.exact && (asText || s.scale > warehouse.ValueDigits):
		s.fileType = warehouse.Text
	case s.exact && columnType != warehouse.Int:
		s.fileType = warehouse.Decimal(min(s.digits, warehouse.ValueDigits), s.scale)
	}
	return s
}

// holdsCounts reports whether the column is known to have no fractions.
func (s *columnStorage) holdsCounts() bool { return s.columnType == warehouse.Int && !s.guessed }

// convert returns a cell as its column stores it. A value that does not fit
// widens a guessed column. In any other column it is an error, unless approximate allows it.
func (w *Writer) convert(i int, c *format.Cell, line int64) (warehouse.Value, error) {
	s := &w.storage[i]
	isText := c.Kind == format.KindText
	if c.Kind <= format.KindNull || isText && s.columnType != warehouse.Text && staging.SaysMissing(c) {
		return warehouse.Null, nil
	}
	// A guess must not make 007 and 7 one value.
	losesZero := s.guessed && s.exact && isText && hasLeadingZero(c.Text)
	if !losesZero {
		if v, fits := w.valueOf(i, c, line); fits {
			return v, nil
		}
	}
	fault := w.widenFor(i, c, line)
	if w.fromSource {
		return w.approximate(i, c, fault)
	}
	return 0, fault
}

func hasLeadingZero(text string) bool {
	return len(text) > 1 && text[0] == '0' && text[1] != '.' && text[1] != ','
}

// widenFor changes a column so that it can hold a cell, and returns errColumnChanged. Otherwise it says why it cannot.
func (w *Writer) widenFor(i int, c *format.Cell, line int64) error {
	s, name := &w.storage[i], w.Columns[i].Name
	// A warehouse.Value cannot hold a long decimal, nor the one whole number that stands for Null.
	mayOverflow := s.columnType != warehouse.Int || c.String() == strconv.FormatInt(int64(warehouse.Null), 10)
	if s.exact && s.fileType != warehouse.Text && mayOverflow && w.fitsDigits(s, c, line) {
		w.asText[name] = true
		return cmp.Or(w.closeFiles(), errColumnChanged)
	}
	wider := s.columnType.Widen(w.guessType(c, i == w.dateAt, line))
	// One stray word must not turn years of numbers into text.
	losesType := wider == warehouse.Text && s.columnType != "" && i < w.storedColumns
	if !s.guessed || wider == s.columnType || losesType {
		return fmt.Errorf("%s is %s, which %s cannot hold", name, staging.Quote(c.String()), s.columnType)
	}
	return cmp.Or(w.setType(i, wider), errColumnChanged)
}

// valueOf returns a cell as its column stores it now, and reports whether it fits.
func (w *Writer) valueOf(i int, c *format.Cell, line int64) (warehouse.Value, bool) {
	switch s := &w.storage[i]; {
	case s.exact && s.fileType == warehouse.Text:
		text, _ := w.plainNumber(c, s.holdsCounts(), line)
		return w.rows.Text(i, text), w.fitsDigits(s, c, line)
	case s.exact:
		return w.exactValue(s, c, line)
	case s.columnType == warehouse.Text:
		return w.rows.Text(i, strings.ToValidUTF8(c.String(), "\uFFFD")), true
	case s.columnType == warehouse.Float:
		f, ok := w.tx.Numbers.Read(c, false, line)
		return warehouse.FloatValue(f), ok
	case s.columnType == warehouse.Bool:
		truth, ok := staging.ParseBool(c)
		if truth {
			return 1, ok
		}
		return 0, ok
	case s.columnType == "":
		return 0, false
	default:
		return w.timeValue(s, c, line)
	}
}

func (w *Writer) timeValue(s *columnStorage, c *format.Cell, line int64) (warehouse.Value, bool) {
	t, ok := w.tx.Times.Read(c, line)
	floating := t.Form == parse.Floating
	// A guessed column must be widened before it would drop a time of day or an offset.
	switch {
	case s.columnType == warehouse.Date:
		return warehouse.Value(t.Clock.Day()), ok && (!s.guessed || floating && t.Clock%calendar.FullDay == 0)
	case s.columnType == warehouse.Timestamp:
		return warehouse.Value(t.Clock), ok && (!s.guessed || floating)
	case floating:
		return warehouse.Value(w.zone.Resolve(t.Clock, math.MinInt64).Instant), ok
	}
	return warehouse.Value(staging.MomentAt(t.Clock, t.Offset).Instant), ok
}

// guessType returns the type that one value suggests.
func (w *Writer) guessType(c *format.Cell, isDate bool, line int64) warehouse.Type {
	switch c.Kind {
	case format.KindFloat:
		return warehouse.Float
	case format.KindDate:
		return warehouse.Date
	case format.KindClock:
		return warehouse.Timestamp
	case format.KindInstant:
		return warehouse.Instant
	}
	switch textType := staging.TypeOf(c.Text); {
	case isDate || textType == warehouse.Date || textType == warehouse.Instant:
		if t, ok := w.tx.Times.Read(c, line); ok {
			return typeOfTime(t)
		}
	case textType == warehouse.Bool:
		return warehouse.Bool
	}
	return w.guessNumberType(c, line)
}

func typeOfTime(t parse.Time) warehouse.Type {
	switch {
	case t.Form != parse.Floating:
		return warehouse.Instant
	case t.Clock%calendar.FullDay == 0:
		return warehouse.Date
	}
	return warehouse.Timestamp
}
