package etl

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"healthctl/etl/format"
	"healthctl/etl/parse"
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
	switch separator := c.sheet.Separator; {
	case separator == 0 || !strings.ContainsAny(text, "0123456789N/"):
		return text
	case slices.Contains(noValue, text):
		return ""
	case groupedWithCommas.MatchString(text) || groupedWithSpaces.MatchString(text) || separator == ';' && withDecimalComma.MatchString(text):
		if n, ok := c.numbers.Parse(text, false, line); ok {
			return new(format.FloatCell(n)).String()
		}
	case likeADate.MatchString(text):
		if w, ok := c.times.Parse(text, line); ok && w.Form == parse.Floating && w.Clock%calendar.FullDay == 0 {
			return w.Clock.Day().String()
		} else if ok && w.Form == parse.Floating {
			return w.Clock.Time().Format(time.DateTime)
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
			if _, exists := new(parse.Times).Parse(text, 0); !exists {
				break
			}
		}
		return t.is
	}
	return warehouse.Text
}
