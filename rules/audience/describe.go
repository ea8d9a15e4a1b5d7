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
		return c.Field + " is one of " + engine.List(c.Values[:min(shown, len(c.Values))], func(v Value) string { return v.Text }) + more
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
	if r.Left != nil {
		parts = append(parts, map[bool]string{true: "at least ", false: "above "}[r.IncludeLeft]+r.Left.Text)
	}
	if r.Right != nil {
		parts = append(parts, map[bool]string{true: "at most ", false: "below "}[r.IncludeRight]+r.Right.Text)
	}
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
		return fmt.Sprintf(" in the %s %s %s", w.Length, w.Type, strings.TrimSpace(string(w.Occurrence)+" "+w.Anchor))
	}
	return ""
}
