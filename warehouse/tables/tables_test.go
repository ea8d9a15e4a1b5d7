package tables_test

import (
	"slices"
	"testing"

	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

func TestEveryKeyHasItsShardKeyAndItsTime(t *testing.T) {
	declared := &tables.Declared{
		Name: "spend", Key: []string{"ID"}, Date: "on",
		Columns: []warehouse.Column{{Name: "id", Type: warehouse.Int}, {Name: "on", Type: warehouse.Date}},
	}
	for _, table := range append(tables.All(), declared.Table()) {
		for _, name := range table.Key {
			if table.Index(name) < 0 {
				t.Errorf("%s has no column %s", table.Name, name)
			}
		}
		for _, name := range []string{table.ShardKey, table.Time} {
			if name != "" && !slices.Contains(table.Key, name) {
				t.Errorf("the key of %s lacks %s", table.Name, name)
			}
		}
	}
}

func TestParseType(t *testing.T) {
	for name, want := range map[string]warehouse.Type{
		"INT(11)":                     warehouse.Int,
		"ubigint":                     warehouse.Int,
		"bigint(20) unsigned":         "DECIMAL(20,0)",
		"decimal(12, 2)":              "DECIMAL(12,2)",
		"decimal(65,30)":              "DECIMAL(38,18)",
		"timestamp(6) with time zone": warehouse.Instant,
		"character varying(20)":       warehouse.Text,
	} {
		if got, known := tables.ParseType(name); got != want || !known {
			t.Errorf("%s is %s, %t", name, got, known)
		}
	}
	if got, known := tables.ParseType("geometry"); got != warehouse.Text || known {
		t.Errorf("an unknown type is %s, %t", got, known)
	}
}

func TestOnlyAPlainNoAllowsMessages(t *testing.T) {
	for value, want := range map[string]bool{"": false, "No": false, "0": false, "yes": true, "maybe": true} {
		if tables.IsOptedOut(value) != want {
			t.Errorf("%q gave %t", value, !want)
		}
	}
}
