package etl

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"healthctl/internal/calendar"
	"healthctl/warehouse"
)

// An attribute may be any text, so only what is plainly a number or a date is
// spelled anew: no phone number, address or version.
var (
	groupedWithCommas = regexp.MustCompile(`^-?[1-9]\d{0,2}(,\d{3})+(\.\d+)?$`)
	withDecimalComma  = regexp.MustCompile(`^-?((\d+|\d{1,3}(\.\d{3})+),\d+|[1-9]\d{0,2}\.\d{3})$`)
	groupedWithSpaces = regexp.MustCompile(`^-?\d{1,3}([\x{a0}\x{202f}]\d{3})+([.,]\d+)?$`)
	likeADate         = regexp.MustCompile(`^(\d\d?[-/. ]\w{1,9}[-/. ](19|20)\d\d|\d{4}[/年]\d|[A-Za-z]{3,9} \d\d?, \d{4})`)
	noValue           = []string{"n/a", "N/A", "#N/A", "NULL", `\N`}
)

// respell returns an attribute as a clean file would have it; empty if it is no value.
func (c *checker) respell(text string, line int64) string {
	switch separator := c.sheet.separator; {
	case separator == 0 || !strings.ContainsAny(text, "0123456789N/"):
		return text
	case slices.Contains(noValue, text):
		return ""
	case groupedWithCommas.MatchString(text) || groupedWithSpaces.MatchString(text) || separator == ';' && withDecimalComma.MatchString(text):
		if n, ok := c.numbers.parse(text, false, line); ok {
			return new(floatOf(n)).String()
		}
	case likeADate.MatchString(text):
		if w, ok := c.times.parse(text, line); ok && w.form == floating && w.clock%calendar.FullDay == 0 {
			return w.clock.Day().String()
		} else if ok && w.form == floating {
			return w.clock.Time().Format(time.DateTime)
		}
	}
	return text
}

var attributeTypes = []struct {
	is      warehouse.Type
	pattern *regexp.Regexp
}{
	// A leading zero, or more digits than a number holds, marks a code.
	{warehouse.Int, regexp.MustCompile(`^-?(0|[1-9]\d{0,17})$`)},
	{warehouse.Float, regexp.MustCompile(`^-?(0|[1-9]\d{0,14})(\.\d+|(\.\d+)?[eE][-+]\d{1,2})$`)},
	{warehouse.Bool, regexp.MustCompile(`^(?i:true|false)$`)},
	{warehouse.Date, regexp.MustCompile(`^\d{4}-\d\d-\d\d$`)},
	{warehouse.Instant, regexp.MustCompile(`^\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?(Z|[-+]\d\d(:\d\d)?)?$`)},
}

// typeOf returns the narrowest type that an attribute's text can be read as.
func typeOf(text string) warehouse.Type {
	for _, t := range attributeTypes {
		if !t.pattern.MatchString(text) {
			continue
		}
		if t.is == warehouse.Date || t.is == warehouse.Instant {
			if _, exists := new(times).parse(text, 0); !exists {
				break
			}
		}
		return t.is
	}
	return warehouse.Text
}
