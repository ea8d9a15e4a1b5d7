package targeting_test

import (
	"slices"
	"testing"
	"time"

	"healthctl/campaign/targeting"
	"healthctl/fixtures/testbed"
	"healthctl/rules/audience"
)

func TestSelections(t *testing.T) {
	bed := testbed.New(t)
	bed.Load("users.csv", "ssoid,name,tier", "u3,Cy,gold", "u1,Ann,gold", "u2,Bob,free")
	finder := targeting.Finder{Warehouse: bed.Warehouse, Zone: time.UTC}
	const text = `{"statusConditions": [{"name": "equals", "field": "tier", "value": "gold"}]}`
	rule, err := audience.Parse([]byte(text), time.UTC)
	bed.Must(err)
	name := []audience.Field{{Relation: audience.Users, Name: "name"}}
	for _, example := range []struct {
		selection targeting.Selection
		want      []string
	}{
		{targeting.Selection{Fields: name, Sorted: true}, []string{"u1 Ann", "u3 Cy"}},
		{targeting.Selection{Fields: name, FirstOnly: true}, []string{"u1 Ann"}},
		{targeting.Selection{Fields: name, Among: []string{"u2", "u3"}}, []string{"u3 Cy"}},
	} {
		var got []string
		bed.Must(finder.Select(t.Context(), rule, example.selection, func(ssoid string, values []string) error {
			got = append(got, ssoid+" "+values[0])
			return nil
		}))
		if !slices.Equal(got, example.want) {
			t.Errorf("%+v: got %q, want %q", example.selection, got, example.want)
		}
	}
	// Only a value that several users share is offered.
	values, err := finder.Values(t.Context(), audience.Users, "tier")
	if err != nil || !slices.Equal(values, []string{"gold"}) {
		t.Errorf("the common values are %q, %v", values, err)
	}
}
