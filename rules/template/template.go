// Package template fills #{variables} into a message. A value is only ever
// text: whatever it holds is never read as a variable itself.
package template

import (
	"errors"
	"fmt"
	"strings"

	"healthctl/internal/suggest"
)

// Scope is where a variable's value comes from.
type Scope string

// The scopes of a message's variables.
const (
	User  Scope = "userInfo"
	Event Scope = "event"
	Week  Scope = "week"
	Link  Scope = "link"
)

// Variable is a place for a value, as in #{userInfo.name|friend}.
type Variable struct {
	Scope Scope
	// Field is what follows the scope and its dot.
	Field      string
	Default    string
	HasDefault bool
}

// Name returns the variable as it is written, without its default.
func (v Variable) Name() string { return strings.TrimSuffix(string(v.Scope)+"."+v.Field, ".") }

// Template is a text with variables.
type Template struct {
	// texts has one more than Variables, which lie between them.
	texts     []string
	Variables []Variable
}

// MaxBytes is the length limit of a template, and MaxRenderedBytes that of its result.
const (
	MaxBytes         = 8 << 10
	MaxRenderedBytes = 16 << 10
)

// Split reads a template, whatever its variables are called.
func Split(text string) (Template, error) {
	var t Template
	if len(text) > MaxBytes {
		return t, errors.New("it is longer than 8 KiB, which is the limit")
	}
	for {
		before, rest, opens := strings.Cut(text, "#{")
		t.texts = append(t.texts, before)
		if !opens {
			return t, nil
		}
		inside, after, closes := strings.Cut(rest, "}")
		if !closes || strings.Contains(inside, "#{") {
			return Template{}, errors.New("a #{ is never closed with }")
		}
		var v Variable
		inside, v.Default, v.HasDefault = strings.Cut(inside, "|")
		scope, field, _ := strings.Cut(strings.TrimSpace(inside), ".")
		v.Scope = Scope(scope)
		v.Field = field
		t.Variables = append(t.Variables, v)
		text = after
	}
}

// Parse reads the template of a message.
func Parse(text string) (Template, error) {
	t, err := Split(text)
	for _, v := range t.Variables {
		switch v.Scope {
		case User, Event, Week:
			if v.Field == "" {
				return t, fmt.Errorf("#{%[1]s} needs a field, as in #{%[1]s.name}", v.Scope)
			}
		case Link:
			if v.Field != "" {
				return t, errors.New("#{link} has no fields")
			}
		default:
			scopes := []string{string(User), string(Event), string(Week), string(Link)}
			return t, fmt.Errorf("there is no variable #{%s}; %s", v.Name(), suggest.Hint(string(v.Scope), scopes))
		}
	}
	return t, err
}

// Expand returns the text with each variable replaced by exactly what value gives.
func (t Template) Expand(value func(Variable) string) string {
	var text strings.Builder
	for i, part := range t.texts {
		text.WriteString(part)
		if i < len(t.Variables) {
			text.WriteString(value(t.Variables[i]))
		}
	}
	return text.String()
}

// Fill is Expand for a message. An empty value is a missing one, which is an error without a default.
func (t Template) Fill(value func(Variable) string) (text string, err error) {
	text = t.Expand(func(v Variable) string {
		if given := value(v); given != "" {
			return given[:min(len(given), MaxRenderedBytes+1)]
		}
		if !v.HasDefault && err == nil {
			err = fmt.Errorf("no value for #{%s}", v.Name())
		}
		return v.Default
	})
	if len(text) > MaxRenderedBytes {
		err = errors.New("longer than 16 KiB")
	}
	if err != nil {
		return "", err
	}
	return text, nil
}
