package schema

import "testing"

func TestWidenHoldsBothTypes(t *testing.T) {
	for _, c := range [][3]Type{
		{"", Int, Int},
		{Int, Float, Float},
		{Date, Timestamp, Timestamp},
		{Timestamp, Instant, Instant},
		{Int, Decimal(5, 2), "DECIMAL(21,2)"},
		{Decimal(6, 4), Decimal(10, 1), "DECIMAL(13,4)"},
		{Bool, Int, Text},
	} {
		if c[0].Widen(c[1]) != c[2] || c[1].Widen(c[0]) != c[2] {
			t.Errorf("%s and %s give %s, not %s", c[0], c[1], c[0].Widen(c[1]), c[2])
		}
	}
}

func TestAnAbsentColumnIsNullOrZero(t *testing.T) {
	for column, want := range map[Column]string{
		{Type: Int}:                 "CAST(NULL AS BIGINT)",
		{Type: Int, NotNull: true}:  "CAST(0 AS BIGINT)",
		{Type: Text, NotNull: true}: "CAST('' AS VARCHAR)",
		{Type: Bool, NotNull: true}: "CAST(false AS BOOLEAN)",
	} {
		if got := column.AbsentSQL(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestAKnownAttributeHasOneName(t *testing.T) {
	users := &Table{Known: []KnownAttribute{{Name: "opt_out"}}}
	if users.AttributeName("OptOut") != "opt_out" || users.AttributeName("Tier") != "Tier" {
		t.Error("a name was changed wrongly")
	}
}
