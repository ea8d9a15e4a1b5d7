package etl

import (
	"cmp"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// numbers reads the numbers of one file.
type numbers struct {
	convention[DecimalMark]
	// hinted is the mark that a count such as 12,345 implies, since counts have no fractions.
	hinted DecimalMark
}

// read returns a cell's number. whole says that the column holds counts.
func (n *numbers) read(c *cell, whole bool, line int64) (float64, bool) {
	var f float64
	switch c.kind {
	case wholeCell:
		return float64(c.n), true
	case floatCell:
		f = c.float()
	case numberCell:
		var err error
		if f, err = strconv.ParseFloat(c.text, 64); err != nil {
			return 0, false
		}
	case textCell:
		return n.parse(c.text, whole, line)
	default:
		return 0, false
	}
	return f, !math.IsNaN(f) && !math.IsInf(f, 0)
}

var (
	// 1,234 and 1.234 are each a fraction in one country and thousands in another.
	doubtful  = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}[.,]\d{3}$`)
	withPoint = regexp.MustCompile(`^[-+]?(\d*|\d{1,3}(,\d{2,3})*,\d{3})(\.\d*)?([eE][-+]?\d+)?$`)
	withComma = regexp.MustCompile(`^[-+]?(\d*|\d{1,3}(\.\d{3})+)(,\d*)?([eE][-+]?\d+)?$`)
	spaced    = regexp.MustCompile(`^[-+]?\d{1,3}([ '’\x{a0}\x{202f}\x{2009}]\d{3})+([.,]\d*)?$`)
	spaces    = strings.NewReplacer(" ", "", "'", "", "’", "", "\u00a0", "", "\u202f", "", "\u2009", "")
)

func (n *numbers) parse(text string, whole bool, line int64) (float64, bool) {
	mark, plain := n.plainMark(text, whole, line)
	if !plain {
		return n.parseGrouped(text, line)
	}
	if mark == DecimalComma {
		text = strings.Replace(strings.Replace(text, ".", "", 1), ",", ".", 1)
	} else if mark == DecimalPoint {
		text = strings.Replace(text, ",", "", 1)
	}
	f, err := strconv.ParseFloat(text, 64)
	return f, err == nil
}

// plainMark decides the decimal mark of digits with at most one mark among them.
func (n *numbers) plainMark(text string, whole bool, line int64) (mark DecimalMark, plain bool) {
	at := -1
	for i := range len(text) {
		if b := text[i]; (b == '.' || b == ',') && at < 0 {
			at = i
		} else if b < '0' || b > '9' {
			return "", false
		}
	}
	if at < 0 {
		return "", true
	}
	written, other := DecimalPoint, DecimalComma
	if text[at] == ',' {
		written, other = other, written
	}
	if len(text)-at != 4 || at == 0 || at > 3 || text[0] == '0' {
		n.show(written, line, text)
		return written, true
	}
	if whole && text[at+1:] != "000" {
		n.hinted = cmp.Or(n.hinted, other)
	}
	return n.choose(cmp.Or(n.hinted, DecimalPoint), line, text), true
}

// parseGrouped reads signs, exponents and separators between thousands.
func (n *numbers) parseGrouped(text string, line int64) (float64, bool) {
	digits := strings.Replace(text, "−", "-", 1)
	if spaced.MatchString(digits) {
		digits = spaces.Replace(digits)
	}
	point, comma := withPoint.MatchString(digits), withComma.MatchString(digits)
	switch {
	case doubtful.MatchString(digits):
		comma = n.choose(DecimalPoint, line, text) == DecimalComma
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

// verdict is called after the last row. It reports whether the file must be read again.
func (n *numbers) verdict() (again bool, err error) {
	if n.settled() {
		return false, nil
	}
	mark := cmp.Or(n.first, n.hinted, n.usual)
	if len(n.shown) > 1 {
		mark = n.usual
	}
	if mark == "" {
		return false, atLine(n.doubt.line, "cannot tell whether %q has a fraction or thousands; pass --decimal %s or %s",
			n.doubt.text, DecimalPoint, DecimalComma)
	}
	return n.conclude(mark), nil
}
