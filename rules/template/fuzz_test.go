package template

import (
	"strings"
	"testing"
)

// Whatever a value holds, it lands in the message as it is.
func FuzzTemplates(f *testing.F) {
	f.Add("hello #{userInfo.name|friend}, see #{ link } for #{week.steps.total}", "#{link}<script>")
	f.Add("#{event.a|}}#{", "")
	f.Fuzz(func(t *testing.T, text, value string) {
		const mark = "\x00"
		parsed, err := Parse(text)
		if err != nil || strings.Contains(text, mark) {
			return
		}
		frame := parsed.Expand(func(Variable) string { return mark })
		if strings.Contains(frame, "#{") || strings.Count(frame, mark) != strings.Count(text, "#{") {
			t.Errorf("its frame is %q", frame)
		}
		got, err := parsed.Fill(func(Variable) string { return value })
		if want := strings.ReplaceAll(frame, mark,
			value); value != "" && (err != nil) != (len(want) > MaxRenderedBytes) ||
			value != "" && err == nil && got != want {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	})
}
