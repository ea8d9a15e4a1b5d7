package staging

import (
	"testing"

	"healthctl/warehouse"
)

func TestTypeOf(t *testing.T) {
	for text, want := range map[string]warehouse.Type{
		"-12":                  warehouse.Int,
		"007":                  warehouse.Text,
		"1234567890123456789":  warehouse.Text,
		"0.5":                  warehouse.Float,
		"TRUE":                 warehouse.Bool,
		"2026-02-28":           warehouse.Date,
		"2026-02-30":           warehouse.Text,
		"2026-02-28T10:00:00Z": warehouse.Instant,
	} {
		if got := TypeOf(text); got != want {
			t.Errorf("%q is %s, want %s", text, got, want)
		}
	}
}
