package audience

import (
	"fmt"
	"strings"

	"healthctl/internal/engine"
)

// String says in words what the condition tests, without its parts.
func (c *Condition) String() string {
	switch c.Kind {
	case And:
		return "all of"
	case Or:
		return "any of"
	case Not:
		return "not"
	case Exists:
		return c.Field + " has a value"
	case InRange:
		return c.Field + " is " + c.Range.String()
	case In:
		const shown = 5
		more := ""
		if len(c.Values) > shown {
			more = fmt.Sprintf(" or %d more", len(c.Values)-shown)
		}
		values := engine.List(c.Values[:min(shown, len(c.Values))], func(v Value) string { return v.Text })
		return c.Field + " is one of " + values + more
	case Equals:
		return c.Field + " is " + c.Values[0].Text
	case Contains:
		return c.Field + " contains " + c.Values[0].Text
	}
	what := strings.TrimSpace(fmt.Sprintf("%s %s", c.Function, c.Field)) + " of " + c.Source
	if len(c.Conditions) > 0 {
		what += " (filtered)"
	}
	return what + c.Window.String() + " is " + c.Range.String()
}

func (r Range) String() string {
	var parts []string
	describe := func(bound *Value, included bool, ifIncluded, ifExcluded string) {
		switch {
		case bound == nil:
		case included:
			parts = append(parts, ifIncluded+bound.Text)
		default:
			parts = append(parts, ifExcluded+bound.Text)
		}
	}
	describe(r.Left, r.IncludeLeft, "at least ", "above ")
	describe(r.Right, r.IncludeRight, "at most ", "below ")
	return strings.Join(parts, " and ")
}

func (w Window) String() string {
	switch w.Type {
	case Fixed:
		return " in a fixed window"
	case Sliding:
		return " in the last " + w.Length.String()
	case Any:
		return " in any " + w.Length.String()
	case Before, After:
		anchor := strings.TrimSpace(string(w.Occurrence) + " " + w.Anchor)
		return fmt.Sprintf(" in the %s %s %s", w.Length, w.Type, anchor)
	}
	return ""
}
