package format

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
)

// stepsTable is a Matcher for one table, which needs the columns id and steps.
type stepsTable struct{}

func (stepsTable) NamesTable(string) bool          { return false }
func (stepsTable) ColumnName(_, key string) string { return strings.ToLower(key) }
func (stepsTable) CheckName(string) error          { return nil }
func (stepsTable) CheckHeader(*Sheet) error        { return nil }

func (stepsTable) Fit(s *Sheet) Fit {
	var fit Fit
	for _, column := range []string{"id", "steps"} {
		if s.Find(column) >= 0 {
			fit.Known++
		}
	}
	fit.Complete = fit.Known == 2
	return fit
}

// readRecords returns each record of a text as "line: cells" or "line: fault".
func readRecords(t *testing.T, text string, loadedLines int64) ([]string, error) {
	t.Helper()
	read := func(ctx context.Context, out *Feed) error {
		out.LoadedLines = loadedLines
		file := File{Name: "steps.txt", Path: "steps.txt"}
		return Reader{Matcher: stepsTable{}}.Read(ctx, file, strings.NewReader(text), out, nil)
	}
	var records []string
	err := Stream(t.Context(), NewBlockPool(), read, func(_ context.Context, b *Block) error {
		for _, r := range b.Records {
			r.Text = ""
			records = append(records, fmt.Sprintf("%d: %s", r.Line, cmp.Or(r.Fault, r.String('|'))))
		}
		return nil
	})
	return records, err
}

func TestTextBecomesRecords(t *testing.T) {
	for name, c := range map[string]struct {
		text        string
		loadedLines int64
		want        []string
	}{
		"commas":                 {text: "id,steps\nann, 1\n", want: []string{"2: ann|1"}},
		"a title and semicolons": {text: "March, 2026\nID;Steps\nann;1,5\n", want: []string{"3: ann|1,5"}},
		"a repeated header":      {text: "id,steps\n\nid,steps\nann,1\n", want: []string{"4: ann|1"}},
		"a stray quote": {
			text: "id,steps\n\"ann,1\nbob,2\n",
			want: []string{"2: a quote is out of place or never closed", "3: bob|2"},
		},
		"too many cells": {text: "id,steps\nann,1,2\n", want: []string{"2: it has 3 cells, and the header has 2"}},
		"loaded lines":   {text: "id,steps\nann,1\nbob,2\n", loadedLines: 2, want: []string{"3: bob|2"}},
		"JSON lines with new keys": {
			text: `{"id": "ann"}` + "\n" + `{"steps": 2, "ID": "bob"}`,
			want: []string{"1: ann", "2: bob|2"},
		},
		"a JSON array": {
			text: "[\n" + `{"id": "ann"},` + "\n7]",
			want: []string{"2: ann", "3: it is not a JSON object"},
		},
	} {
		got, err := readRecords(t, c.text, c.loadedLines)
		if err != nil || !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, %v, want %q", name, got, err, c.want)
		}
	}
}

func TestAFaultOfTheWholeFileNamesItsLine(t *testing.T) {
	_, err := readRecords(t, "id,steps\nann,1\ncaf\xe9,2\n", 0)
	if !errors.Is(err, ErrNotUTF8) || !strings.HasPrefix(Locate("steps.txt", err).Error(), "steps.txt:3: ") {
		t.Errorf("got %v", err)
	}
}

func TestACellAsText(t *testing.T) {
	for want, cell := range map[string]Cell{
		"":                     TextCell("  "),
		"12.50":                {Kind: KindWhole, N: 1250, Scale: 2},
		"0.25":                 FloatCell(0.25),
		"1970-02-01":           {Kind: KindDate, N: 31},
		"1970-01-01 00:01:00":  {Kind: KindClock, N: 60e6},
		"1970-01-01T00:01:00Z": {Kind: KindInstant, N: 60e6},
	} {
		if got := cell.String(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
