package builtin_test

import (
	"fmt"
	"testing"

	"healthctl/fixtures/testbed"
	"healthctl/warehouse/columnar"
)

// twoLargeDays returns enough rows that 1 and 2 March each get a file. The format takes a number and a day.
// The tests replace a row in each direction, so they do not depend on which file is written first.
func twoLargeDays(header, format string) []string {
	lines := []string{header}
	for _, day := range []string{"2026-03-01", "2026-03-02"} {
		for n := range columnar.DayFileRows {
			lines = append(lines, fmt.Sprintf(format, n, day))
		}
	}
	return lines
}

func TestTheLastLineOfAnEventWinsOnWhicheverDayItLies(t *testing.T) {
	b := testbed.NewInZone(t, "UTC")
	b.Load("events.csv", append(twoLargeDays("ssoid,id,ts,name,deleted", "other%d,,%sT12:00Z,view,"),
		"ann,later,2026-03-01T12:00Z,wrong,",
		"ann,earlier,2026-03-02T12:00Z,wrong,",
		"ann,deleted-later,2026-03-01T12:00Z,wrong,",
		"ann,deleted-earlier,2026-03-02T12:00Z,wrong,",
		"ann,later,2026-03-02T12:00Z,right,",
		"ann,earlier,2026-03-01T12:00Z,right,",
		"ann,deleted-later,2026-03-02T12:00Z,wrong,true",
		"ann,deleted-earlier,2026-03-01T12:00Z,wrong,true",
	)...)
	b.Expect("SELECT id, day, name FROM events WHERE ssoid = 'ann' ORDER BY id",
		"earlier,2026-03-01,right", "later,2026-03-02,right")
}

func TestARowWithoutAnOffsetReplacesOneOnAnotherDayOfItsLoad(t *testing.T) {
	b := testbed.NewInZone(t, "UTC")
	b.Load("steps.csv", append(twoLargeDays("ssoid,start_at,steps", "other%d,%sT12:00Z,5"),
		"ann,2026-03-01T23:00-05:00,1",
		"ann,2026-03-02T01:00+08:00,2",
		"ann,2026-03-01T23:00,10",
		"ann,2026-03-02T01:00,20",
	)...)
	b.Expect("SELECT steps FROM steps WHERE ssoid = 'ann' ORDER BY steps", "10", "20")
}
