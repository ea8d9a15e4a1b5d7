package audience

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/tailscale/hujson"

	"healthctl/internal/calendar"
	"healthctl/internal/suggest"
)

// The limits of a rule.
const (
	MaxBytes      = 16 << 20
	maxLevels     = 32
	maxConditions = 1000
	maxValues     = 100_000
	// maxBrackets is far more than those limits allow for, and keeps the parser's stack small.
	maxBrackets = 50_000
	maxName     = 200
)

// Error is a fault at one place in a rule.
type Error struct{ Path, Message string }

func (e *Error) Error() string {
	if e.Path == "" {
		return e.Message
	}
	return e.Path + ": " + e.Message
}

// reader keeps the first fault. After one, its nodes give zero values.
type reader struct {
	zone               *time.Location
	fault              *Error
	conditions, values int
}

// node is a value in the rule. Its value is nil where it is absent or null.
type node struct {
	*reader
	path  string
	value hujson.ValueTrimmed
}

func readJSON(text []byte, zone *time.Location) (node, error) {
	switch {
	case len(text) > MaxBytes:
		return node{}, errors.New("the rule is longer than 16 MiB, which is the limit")
	case !utf8.Valid(text):
		return node{}, errors.New("the rule is not UTF-8 text; save it as UTF-8")
	case bytes.Count(text, []byte("["))+bytes.Count(text, []byte("{")) > maxBrackets:
		return node{}, fmt.Errorf("the rule is past the limits of %d levels and 1,000 conditions", maxLevels)
	}
	// A comment on the last line needs its line break.
	whole, err := hujson.Parse(append(slices.Clip(text), '\n'))
	if err != nil {
		return node{}, errors.New(strings.TrimPrefix(err.Error(), "hujson: "))
	}
	whole.Minimize()
	return node{&reader{zone: zone}, "", whole.Value}, nil
}

// Standard returns a rule's text as plain JSON, without its comments.
func Standard(text string) (json.RawMessage, error) {
	root, err := readJSON([]byte(text), time.UTC)
	return root.raw(), err
}

func (n node) fail(format string, args ...any) {
	if n.fault == nil {
		n.fault = &Error{n.path, fmt.Sprintf(format, args...)}
	}
}

func (n node) given() bool { return n.value != nil }

func (n node) kind() hujson.Kind {
	if !n.given() {
		return 'n'
	}
	return n.value.Kind()
}

func (n node) raw() json.RawMessage {
	if !n.given() {
		return nil
	}
	return hujson.Value{Value: n.value}.Pack()
}

// need fails unless the value is there.
func (n node) need(example string) node {
	if !n.given() {
		n.fail("it is missing; add it, such as %s", example)
	}
	return n
}

func (n node) members() []hujson.ObjectMember {
	object, ok := n.value.(*hujson.Object)
	if !ok {
		n.fail("it must be an object, in { and }")
		return nil
	}
	return object.Members
}

func keyOf(m hujson.ObjectMember) string { return m.Name.Value.(hujson.Literal).String() }

// get returns a member of an object.
func (n node) get(key string) node {
	child := node{n.reader, strings.TrimPrefix(n.path+"."+key, "."), nil}
	for _, m := range n.members() {
		if keyOf(m) == key && m.Value.Value.Kind() != 'n' {
			child.value = m.Value.Value
		}
	}
	return child
}

// only fails if the object has another key than these, or one of them twice.
func (n node) only(keys ...string) {
	var seen []string
	for _, m := range n.members() {
		key := keyOf(m)
		if !slices.Contains(keys, key) {
			n.get(key).fail("unknown key %q; %s", key, suggest.Hint(key, keys))
			return
		}
		if slices.Contains(seen, key) {
			n.get(key).fail("it is given twice")
			return
		}
		seen = append(seen, key)
	}
}

func (n node) items() []node {
	array, ok := n.value.(*hujson.Array)
	if !ok {
		if n.given() {
			n.fail("it must be a list, in [ and ]")
		}
		return nil
	}
	items := make([]node, len(array.Elements))
	for i, element := range array.Elements {
		items[i] = node{n.reader, n.path + "[" + strconv.Itoa(i) + "]", element.Value}
	}
	return items
}

func (n node) text() string {
	if n.kind() == '"' {
		return n.value.(hujson.Literal).String()
	}
	if n.given() {
		n.fail("it must be text, in quotes")
	}
	return ""
}

// name reads a short text that names something.
func (n node) name() string {
	name := n.text()
	clean := name == strings.TrimSpace(name) && !strings.ContainsFunc(name, unicode.IsControl)
	if n.given() && (name == "" || len(name) > maxName || !clean) {
		n.fail("it must be a name of 1 to %d bytes, with no control character and no space around it", maxName)
	}
	return name
}

func oneOf[T ~string](n node, choices ...T) T {
	choice := T(n.text())
	if n.given() && !slices.Contains(choices, choice) {
		texts := make([]string, len(choices))
		for i, c := range choices {
			texts[i] = string(c)
		}
		n.fail("%q is not known; %s", choice, suggest.Hint(string(choice), texts))
	}
	return choice
}

func (n node) boolean(byDefault bool) bool {
	if n.given() && n.kind() != 't' && n.kind() != 'f' {
		n.fail("it must be true or false")
	}
	return n.kind() == 't' || byDefault && n.kind() != 'f'
}

func (n node) number() float64 {
	number, err := strconv.ParseFloat(string(n.raw()), 64)
	if err != nil && n.given() {
		n.fail("it must be a number, without quotes")
		return 0
	}
	return number
}

func (n node) whole(minValue int) int {
	const maxValue = 1_000_000_000
	number := n.number()
	if n.given() && (number < float64(minValue) || number > maxValue || number != float64(int(number))) {
		n.fail("it must be a whole number from %d to %d", minValue, maxValue)
	}
	return int(number)
}

func (n node) length() calendar.Length {
	if !n.given() {
		return calendar.Length{}
	}
	length, err := calendar.ParseLength(n.text())
	if err != nil {
		n.fail("%v", err)
	}
	return length
}

// span reads a length that may not be zero.
func (n node) span() calendar.Length {
	length := n.length()
	if n.given() && length.IsZero() {
		n.fail("it must be longer than zero")
	}
	return length
}

func (n node) instant() calendar.Micros {
	m, ok := readMoment(n.text(), n.zone)
	if !ok {
		n.fail("%q is not a time; write it as 2027-01-31 09:00:00", n.text())
	}
	return m.instant
}

func (n node) scalar() Value {
	n.values++
	if n.values > maxValues {
		n.fail("the rule has more than 100,000 values, which is the limit")
	}
	switch n.kind() {
	case '"':
		return Value{Text, n.text()}
	case '0':
		n.number()
		return Value{Number, string(n.raw())}
	case 't', 'f':
		return Value{Boolean, string(n.raw())}
	}
	n.fail("it must be text, a number, true or false")
	return Value{}
}

// moment is a time as a rule wrote it.
type moment struct {
	instant calendar.Micros
	// dateOnly says that it names a whole day.
	dateOnly bool
}

func readMoment(text string, zone *time.Location) (moment, bool) {
	text = strings.Replace(text, " ", "T", 1)
	if t, err := time.Parse(time.RFC3339, text); err == nil {
		return moment{instant: calendar.At(t)}, true
	}
	for _, layout := range []string{"2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if t, err := time.Parse(layout, text); err == nil {
			return moment{calendar.At(t).InstantIn(zone), layout == time.DateOnly}, true
		}
	}
	return moment{}, false
}
