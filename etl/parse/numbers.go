package parse

import (
	"cmp"
	"math"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/text/width"

	"healthctl/etl/format"
)

// Numbers reads the numbers of one file.
type Numbers struct {
	convention[DecimalMark]
	// hinted is the mark that a count such as 12,345 implies, since counts have no fractions.
	hinted DecimalMark
}

// Read returns a cell's number. whole says that the column holds counts.
func (n *Numbers) Read(c *format.Cell, whole bool, line int64) (float64, bool) {
	var f float64
	switch c.Kind {
	case format.KindWhole, format.KindFloat:
		f = c.Number()
	case format.KindNumber, format.KindString:
		var err error
		if f, err = strconv.ParseFloat(c.Text, 64); err != nil {
			return 0, false
		}
	case format.KindText:
		return n.Parse(c.Text, whole, line)
	default:
		return 0, false
	}
	return f, !math.IsNaN(f) && !math.IsInf(f, 0)
}

var (
	// 1,234 and 1.234 are each a fraction in one country and thousands in another.
	ambiguous = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}[.,]\d{3}$`)
	// A number with an exponent has no separators between thousands.
	withPoint = regexp.MustCompile(`^[-+]?(\d*(\.\d*)?([eE][-+]?\d+)?|\d{1,3}(,\d{2,3})*,\d{3}(\.\d*)?)$`)
	withComma = regexp.MustCompile(`^[-+]?(\d*(,\d*)?([eE][-+]?\d+)?|\d{1,3}(\.\d{3})+(,\d*)?)$`)
	spaced    = regexp.MustCompile(`^[-+]?\d{1,3}([ '’\x{a0}\x{202f}\x{2009}]\d{3})+([.,]\d*)?$`)
	spaces    = strings.NewReplacer(" ", "", "'", "", "’", "", "\u00a0", "", "\u202f", "", "\u2009", "")
)

// Parse reads a number from text. It has a fast path for digits with at most one mark, which nearly all numbers are.
func (n *Numbers) Parse(text string, whole bool, line int64) (float64, bool) {
	const exactDigits = 15
	at, digits := -1, int64(0)
	for i := range len(text) {
		if b := text[i]; b-'0' <= 9 && len(text) <= exactDigits {
			digits = digits*10 + int64(b-'0')
		} else if (b == '.' || b == ',') && at < 0 && len(text) > 1 {
			at = i
		} else {
			return n.parseGrouped(text, line)
		}
	}
	if at < 0 || !n.marksFraction(text, at, whole, line) {
		return float64(digits), true
	}
	return float64(digits) / math.Pow10(len(text)-at-1), true
}

// marksFraction reports whether the one mark in a number is the decimal mark.
func (n *Numbers) marksFraction(text string, at int, whole bool, line int64) bool {
	written, other := DecimalPoint, DecimalComma
	if text[at] == ',' {
		written, other = other, written
	}
	// Only one to three digits, a mark and exactly three digits can also be thousands.
	if len(text)-at != 4 || at == 0 || at > 3 || text[0] == '0' {
		n.show(written, line, text)
		return true
	}
	if whole && text[at+1:] != "000" {
		n.hinted = cmp.Or(n.hinted, other)
	}
	return n.choose(cmp.Or(n.hinted, DecimalPoint), line, text) == written
}

func onlyDigits(text string) bool { return strings.Trim(text, "0123456789") == "" }

// parseGrouped reads signs, exponents and separators between thousands.
func (n *Numbers) parseGrouped(text string, line int64) (float64, bool) {
	digits := strings.Replace(width.Fold.String(text), "−", "-", 1)
	// Programs print fractions with more digits than a float holds.
	whole, fraction, _ := strings.Cut(digits, ".")
	if len(fraction) > 3 && onlyDigits(whole) && onlyDigits(fraction) {
		n.show(DecimalPoint, line, text)
		f, err := strconv.ParseFloat(digits, 64)
		return f, err == nil
	}
	if spaced.MatchString(digits) {
		digits = spaces.Replace(digits)
	}
	point := withPoint.MatchString(digits)
	comma := withComma.MatchString(digits)
	switch {
	case ambiguous.MatchString(digits):
		comma = n.choose(DecimalPoint, line, text) == DecimalComma
	case point && comma:
		comma = false // it has no mark at all
	case point && !comma:
		n.show(DecimalPoint, line, text)
	case comma && !point:
		n.show(DecimalComma, line, text)
	case !point:
		return 0, false
	}
	if comma {
		digits = strings.Replace(strings.ReplaceAll(digits, ".", ""), ",", ".", 1)
	}
	f, err := strconv.ParseFloat(strings.ReplaceAll(digits, ",", ""), 64)
	return f, err == nil
}

// Finish is called after the last row. It reports whether the file must be read again.
func (n *Numbers) Finish() (again bool, err error) {
	if n.decided() {
		return false, nil
	}
	mark := cmp.Or(n.first, n.hinted, n.Usual)
	if len(n.shown) > 1 {
		mark = n.Usual
	}
	if mark == "" {
		return false, format.AtLine(n.ambiguous.line,
			"cannot tell whether %q has a fraction or thousands; pass --decimal %s or %s",
			n.ambiguous.text, DecimalPoint, DecimalComma)
	}
	return n.conclude(mark), nil
}
