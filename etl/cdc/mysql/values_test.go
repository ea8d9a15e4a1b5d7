package mysql

import (
	"math"
	"slices"
	"testing"

	"healthctl/etl/cdc/change"
	"healthctl/warehouse"
)

func typed(dataType string) column {
	return column{Column: warehouse.Column{Name: "c", Type: Type(dataType)}, dataType: dataType, width: 3}
}

func TestValues(t *testing.T) {
	for _, test := range []struct {
		dataType string
		given    any
		want     change.Value
	}{
		{"int", nil, change.Value{}},
		{"tinyint", int8(-3), change.Int(-3)},
		{"bigint", uint64(math.MaxUint64), change.Text("18446744073709551615")},
		{"bit", []byte{1, 2}, change.Int(258)},
		{"date", "2026-00-10", change.Value{}},
		{"datetime", "2026-04-05 08:30:00", change.Text("2026-04-05 08:30:00")},
		{"timestamp", "2026-04-05 08:30:00", change.Text("2026-04-05 08:30:00Z")},
		{"time", "08:30:00.000", change.Text("08:30:00")},
		{"binary", "A", change.Text("410000")},
		{"json", `{"b": 1.50, "a": "<"}`, change.Text(`{"a":"<","b":1.50}`)},
	} {
		c := typed(test.dataType)
		if got := c.value(test.given); got != test.want {
			t.Errorf("%s %v: got %+v, want %+v", test.dataType, test.given, got, test.want)
		}
	}
}

func TestTheBinlogGivesEnumsAndSetsAsNumbers(t *testing.T) {
	members := []string{"red", "green", "blue"}
	if got := MemberNames(members, false, 3); got != "blue" {
		t.Errorf("the ENUM 3 is %q", got)
	}
	if got := MemberNames(members, true, 3); got != "red,green" {
		t.Errorf("the SET 3 is %q", got)
	}
}

func TestAChunkStartsAfterTheLastKey(t *testing.T) {
	columns := []column{
		{Column: warehouse.Column{Name: "day"}, dataType: "date"},
		{Column: warehouse.Column{Name: "kind"}, dataType: "enum"},
	}
	after := [][]byte{[]byte("2026-04-05"), []byte("paid")}
	clauses, args := selectionClauses(change.Selection{Key: []string{"day", "kind"}, After: after, Limit: 10}, columns)
	want := " WHERE (`day` > ?) OR (`day` = ? AND CONCAT(`kind`) > ?) ORDER BY `day`, CONCAT(`kind`) LIMIT 10"
	if clauses != want || !slices.Equal(args, []any{"2026-04-05", "2026-04-05", "paid"}) {
		t.Errorf("got %s with %v", clauses, args)
	}
}
