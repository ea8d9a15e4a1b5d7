package rules

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tailscale/hujson"

	"healthctl/internal/suggest"
)

// MaxBytes is the size limit of a rules file.
const MaxBytes = 1 << 20

const keyPrefix = "overview.rule."

// Parse reads rules, as lines of overview.rule.CATEGORY=[…] or as one JSON
// object. A category that is left out keeps its built-in list. An error names
// the line and the cause.
func Parse(text string, metrics Metrics) (WeekRules, error) {
	given, err := parse(text, metrics)
	if err != nil {
		return nil, err
	}
	w := BuiltIn(metrics)
	maps.Copy(w, given)
	return w, nil
}

type parser struct {
	// text is the file, with all that is not JSON blanked out so that positions hold.
	text    string
	metrics Metrics
	rules   WeekRules
}

func parse(text string, metrics Metrics) (WeekRules, error) {
	if len(text) > MaxBytes {
		return nil, errors.New("the rules are longer than 1 MiB, which is the limit")
	}
	if !utf8.ValidString(text) {
		return nil, errors.New("the rules are not UTF-8 text; save them as UTF-8")
	}
	p := &parser{text: text, metrics: metrics, rules: WeekRules{}}
	if !isJSON(text) {
		return p.rules, p.properties()
	}
	whole, err := hujson.Parse([]byte(text))
	if err != nil {
		return p.rules, syntaxError(err)
	}
	return p.rules, p.object(whole)
}

func isJSON(text string) bool {
	_, err := hujson.Parse([]byte(text))
	return err == nil || strings.HasPrefix(strings.TrimSpace(text), "{")
}

func syntaxError(err error) error {
	if err == nil {
		return nil
	}
	return errors.New(strings.TrimPrefix(err.Error(), "hujson: "))
}

func (p *parser) line(offset int) int { return 1 + strings.Count(p.text[:offset], "\n") }

func (p *parser) errorAt(offset int, format string, args ...any) error {
	return fmt.Errorf("line %d: %s", p.line(offset), fmt.Sprintf(format, args...))
}

func (p *parser) object(whole hujson.Value) error {
	object, ok := whole.Value.(*hujson.Object)
	if !ok {
		return p.errorAt(whole.StartOffset,
			`the rules must be an object such as {"step": […]}, or lines such as %sstep=[…]`, keyPrefix)
	}
	for _, member := range object.Members {
		if err := p.category(nameOf(member), member.Name.StartOffset, member.Value); err != nil {
			return err
		}
	}
	return nil
}

func nameOf(member hujson.ObjectMember) string { return member.Name.Value.(hujson.Literal).String() }

var (
	propertyKey     = regexp.MustCompile(`(?m)^[ \t]*([A-Za-z][\w.-]*)[ \t]*[=:]`)
	propertyComment = regexp.MustCompile(`(?m)^[ \t]*[#!].*$|\\\r?$`)
	notNewline      = regexp.MustCompile(`[^\n]+`)
)

func blank(text string) string {
	return notNewline.ReplaceAllStringFunc(text, func(s string) string { return strings.Repeat(" ", len(s)) })
}

// propertyKeys returns where each key stands, and last where the text ends.
func propertyKeys(text string) [][]int {
	return append(propertyKey.FindAllStringSubmatchIndex(text, -1), []int{len(text)})
}

// properties reads the rule lines of a properties file, which may hold other settings too.
func (p *parser) properties() error {
	p.text = propertyComment.ReplaceAllStringFunc(p.text, blank)
	keys := propertyKeys(p.text)
	if stray := strings.TrimSpace(p.text[:keys[0][0]]); stray != "" {
		return p.errorAt(strings.Index(p.text, stray), "expected a line such as %sstep=[…]", keyPrefix)
	}
	for i, at := range keys[:len(keys)-1] {
		key, end := p.text[at[2]:at[3]], keys[i+1][0]
		if !strings.HasPrefix(key, "overview.") && !strings.Contains(p.text[at[1]:end], `"code"`) {
			continue
		}
		if !strings.HasPrefix(key, keyPrefix) {
			return p.errorAt(at[2], "the key %q does not start with %s", key, keyPrefix)
		}
		value := strings.TrimRight(p.text[at[1]:end], " \t\r\n")
		list, err := hujson.Parse([]byte(blank(p.text[:at[1]]) + value + " "))
		if err != nil {
			return syntaxError(err)
		}
		if err := p.category(key, at[2], list); err != nil {
			return err
		}
	}
	if len(p.rules) == 0 {
		return fmt.Errorf("line 1: there is no line such as %sstep=[…]", keyPrefix)
	}
	return nil
}

func (p *parser) category(key string, offset int, list hujson.Value) error {
	c := Category(strings.TrimPrefix(key, keyPrefix))
	if !slices.Contains(Categories, c) {
		return p.errorAt(offset, "there is no category %q; %s", c, suggest.Hint(string(c), names(Categories)))
	}
	if _, twice := p.rules[c]; twice {
		return p.errorAt(offset, "the category %q is given twice", c)
	}
	array, ok := list.Value.(*hujson.Array)
	if !ok {
		return p.errorAt(list.StartOffset, "the rules of %q must be a list, in [ and ]", c)
	}
	p.rules[c] = []Rule{}
	for i, element := range array.Elements {
		r, err := p.rule(c, element)
		if err != nil {
			return p.errorAt(element.StartOffset, "%s rule %d: %v", c, i+1, err)
		}
		p.rules[c] = append(p.rules[c], r)
	}
	return nil
}

func (p *parser) rule(c Category, element hujson.Value) (Rule, error) {
	r := Rule{Low: math.Inf(-1), High: math.Inf(1), Line: p.line(element.StartOffset)}
	object, ok := element.Value.(*hujson.Object)
	if !ok {
		return r, errors.New("it must be an object, in { and }")
	}
	type key struct {
		into   any
		wanted string
	}
	keys := map[string]key{
		"type":   {&r.Kind, "1, 2 or 3"},
		"code":   {&r.Code, "text"},
		"low":    {&r.Low, "a number"},
		"high":   {&r.High, "a number"},
		"metric": {&r.Metric, "text"},
		"text":   {&r.Text, `wording by locale, such as {"en": "…"}`},
	}
	seen := map[string]bool{}
	for _, member := range object.Members {
		name := nameOf(member)
		k, known := keys[name]
		if !known {
			return r, fmt.Errorf("unknown key %q; %s", name, suggest.Hint(name, slices.Sorted(maps.Keys(keys))))
		}
		if seen[name] {
			return r, fmt.Errorf("%q is given twice", name)
		}
		seen[name] = true
		member.Value.Standardize()
		if json.Unmarshal(member.Value.Pack(), k.into) != nil {
			return r, fmt.Errorf("%q must be %s", name, k.wanted)
		}
	}
	r.Metric = cmp.Or(r.Metric, usualMetrics[c][r.Kind])
	return r, p.check(r)
}

func (p *parser) check(r Rule) error {
	_, known := p.metrics[r.Metric]
	switch {
	case r.Kind < OnChange || r.Kind > OnMainFigure:
		return errors.New(`"type" must be 1 (change), 2 (rank) or 3 (main figure)`)
	case strings.TrimSpace(r.Code) == "":
		return errors.New(`it has no "code"`)
	case r.Low > r.High:
		return fmt.Errorf(`"low" (%v) is above "high" (%v)`, r.Low, r.High)
	case !known:
		hint := suggest.Hint(string(r.Metric), names(slices.Sorted(maps.Keys(p.metrics))))
		return fmt.Errorf("a report has no number %q; %s", r.Metric, hint)
	}
	return nil
}

func names[T ~string](values []T) []string {
	texts := make([]string, len(values))
	for i, v := range values {
		texts[i] = string(v)
	}
	return texts
}
