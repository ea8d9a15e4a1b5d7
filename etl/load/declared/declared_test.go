package declared

import (
	"strings"
	"testing"

	"healthctl/etl/format"
	"healthctl/etl/load/staging"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

func TestGuessType(t *testing.T) {
	for text, want := range map[string]warehouse.Type{
		"12":                   warehouse.Int,
		"007":                  warehouse.Text,
		"19.99":                warehouse.Decimal(18, 2),
		"0.1234567891":         warehouse.Float,
		"true":                 warehouse.Bool,
		"2026-03-01":           warehouse.Date,
		"2026-03-01 10:00:00":  warehouse.Timestamp,
		"2026-03-01T10:00:00Z": warehouse.Instant,
		"many":                 warehouse.Text,
	} {
		w := &Writer{tx: &staging.Tx{}}
		if got := w.guessType(new(format.TextCell(text)), false, 1); got != want {
			t.Errorf("%q is %s, want %s", text, got, want)
		}
	}
}

func TestAnExactColumnNeverRounds(t *testing.T) {
	w := &Writer{tx: &staging.Tx{}}
	money := storageFor(warehouse.Decimal(5, 2), false)
	for text, want := range map[string]warehouse.Value{"19.9": 1990, "-0.05": -5, "999.990": 99999, "7": 700} {
		got, fits := w.exactValue(&money, &format.Cell{Kind: format.KindString, Text: text}, 1)
		if !fits || got != want {
			t.Errorf("%s is %d (%t), want %d", text, got, fits, want)
		}
	}
	for _, text := range []string{"0.001", "1000", "many"} {
		if got, fits := w.exactValue(&money, &format.Cell{Kind: format.KindString, Text: text}, 1); fits {
			t.Errorf("%s was stored as %d", text, got)
		}
	}
}

func TestBucketsSortAsTheirNumbersDo(t *testing.T) {
	w := &Writer{storage: []columnStorage{storageFor(warehouse.Int, false)}}
	bucketOf := func(n int64) string { return w.bucketOf(&format.Cell{Kind: format.KindWhole, N: n}) }
	// Zero is the bytes 80 00 00 00 00 00 00, and its first five bits are the digit G.
	if bucketOf(0) != "G00000000000" || bucketOf(255) != "G00000000000" {
		t.Errorf("0 and 255 are in %s and %s", bucketOf(0), bucketOf(255))
	}
	previous := ""
	for _, n := range []int64{-1 << 40, -257, -1, 0, 256, 1 << 40} {
		if bucketOf(n) <= previous {
			t.Errorf("%d is in %s, which is not after %s", n, bucketOf(n), previous)
		}
		previous = bucketOf(n)
	}
}

func TestWhichChangesOfColumnsNeedACopy(t *testing.T) {
	id := warehouse.Column{Name: "id", Type: warehouse.Int}
	cost := warehouse.Column{Name: "cost", Type: warehouse.Decimal(10, 2)}
	old := &tables.Declared{Columns: []warehouse.Column{id, cost}}
	for _, c := range []struct {
		columns []warehouse.Column
		want    string
	}{
		{[]warehouse.Column{id}, ""},
		{[]warehouse.Column{id, cost, {Name: "note", Type: warehouse.Text}}, ""},
		{[]warehouse.Column{id, {Name: "cost", Type: warehouse.Decimal(14, 4)}}, ""},
		{[]warehouse.Column{id, {Name: "cost", Type: warehouse.Decimal(10, 4)}}, "cost changed from"},
		{[]warehouse.Column{id, {Name: "price", Type: cost.Type}}, "cost may have been renamed"},
		{[]warehouse.Column{id, cost, {Name: "defaulted", Type: warehouse.Int}}, "the log does not give"},
	} {
		got := findMisfit(old, &tables.Declared{Columns: c.columns}, []string{"defaulted"})
		if !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%v: got %q, want %q", c.columns, got, c.want)
		}
	}
}
