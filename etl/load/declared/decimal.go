package declared

import (
	"math"
	"strconv"
	"strings"

	"healthctl/etl/format"
	"healthctl/warehouse"
)

// plainNumber returns a cell's number as digits with a point, and no exponent. isCount says that it has no fraction.
func (w *Writer) plainNumber(c *format.Cell, isCount bool, line int64) (string, bool) {
	const floatDigits = 15
	// Short text goes through the parser, since "1.234" may mean a thousand. Longer text would lose digits there.
	isLiteral := c.Kind != format.KindFloat && (c.Kind != format.KindText || len(c.Text) > floatDigits)
	if isLiteral {
		if text := c.String(); isPlainNumber(text) {
			return text, true
		}
	}
	f, ok := w.tx.Numbers.Read(c, isCount, line)
	return strconv.FormatFloat(f, 'f', -1, 64), ok
}

func isPlainNumber(text string) bool {
	text = strings.TrimPrefix(text, "-")
	points := 0
	for i := range len(text) {
		if text[i] == '.' {
			points++
		} else if !isDigit(text[i]) {
			return false
		}
	}
	return points <= 1 && len(text) > points
}

func isDigit(b byte) bool { return b-'0' <= 9 }

// significantDigits splits a plain number at its point, and drops the zeros that add nothing.
func significantDigits(text string) (whole, fraction string) {
	whole, fraction, _ = strings.Cut(strings.TrimPrefix(text, "-"), ".")
	return strings.TrimLeft(whole, "0"), strings.TrimRight(fraction, "0")
}

// parseWholePart returns the part of a plain number before its point.
func parseWholePart(text string) (int64, bool) {
	whole, _, _ := strings.Cut(text, ".")
	n, err := strconv.ParseInt(whole, 10, 64)
	return n, err == nil
}

// fitsDigits reports whether the type of an exact column can hold a cell.
func (w *Writer) fitsDigits(s *columnStorage, c *format.Cell, line int64) bool {
	text, ok := w.plainNumber(c, s.holdsCounts(), line)
	if ok && s.columnType == warehouse.Int {
		_, ok = parseWholePart(text)
	}
	whole, fraction := significantDigits(text)
	return ok && len(whole) <= s.digits-s.scale && len(fraction) <= s.scale
}

// exactValue returns a number in units of its column's last digit, and reports whether a warehouse.Value holds that.
func (w *Writer) exactValue(s *columnStorage, c *format.Cell, line int64) (warehouse.Value, bool) {
	isInt := s.columnType == warehouse.Int
	maxDigits := min(s.digits, warehouse.ValueDigits)
	hasScale := c.Kind == format.KindWhole && int(c.Scale) == s.scale
	if hasScale && (isInt || math.Abs(float64(c.N)) < math.Pow10(maxDigits)) {
		return warehouse.Value(c.N), warehouse.Value(c.N).Present()
	}
	text, ok := w.plainNumber(c, s.holdsCounts(), line)
	whole, fraction := significantDigits(text)
	if isInt && len(whole) == s.digits && fraction == "" {
		// Only some numbers of this length fit in 64 bits.
		n, fits := parseWholePart(text)
		return warehouse.Value(n), fits && warehouse.Value(n).Present()
	}
	if !ok || len(fraction) > s.scale || len(whole)+s.scale > maxDigits {
		return 0, false
	}
	var n warehouse.Value
	for i := range len(whole) {
		n = n*10 + warehouse.Value(whole[i]-'0')
	}
	for i := range s.scale {
		n *= 10
		if i < len(fraction) {
			n += warehouse.Value(fraction[i] - '0')
		}
	}
	if text[0] == '-' {
		n = -n
	}
	return n, true
}

// guessNumberType returns the type for a number, or text for any other cell.
// A number with a few decimals is taken as exact, since it may be money.
func (w *Writer) guessNumberType(c *format.Cell, line int64) warehouse.Type {
	const maxExactScale = 9
	text, ok := w.plainNumber(c, false, line)
	whole, fraction := significantDigits(text)
	scale := max(len(fraction), int(c.Scale))
	isCode := c.Kind == format.KindText && len(c.Text) > 1 && c.Text[0] == '0' && isDigit(c.Text[1])
	switch {
	case !ok || isCode || c.Kind == format.KindString:
		return warehouse.Text
	case scale > maxExactScale || len(whole)+scale > warehouse.MaxDigits:
		return warehouse.Float
	case scale == 0 && len(whole) <= warehouse.ValueDigits:
		return warehouse.Int
	default:
		return warehouse.Decimal(max(warehouse.ValueDigits, len(whole)+scale), scale)
	}
}
