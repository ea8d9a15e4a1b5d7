package builtin_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"healthctl/fixtures/testbed"
	"healthctl/internal/calendar"
	"healthctl/internal/engine"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// untidyRows are mostly ordinary. They lie around two changes of the clocks, and some break each rule.
const untidyRows = `
	CREATE OR REPLACE MACRO roll(n, salt, sides) AS CAST(hash(n, salt) % sides AS BIGINT);
	CREATE OR REPLACE MACRO rarely(n, salt, odd, usual) AS
		CASE WHEN roll(n, salt, 400) = 0 THEN odd[1 + roll(n, salt + 100, len(odd))] ELSE usual END;
	CREATE OR REPLACE TABLE untidy AS
	SELECT rarely(n, 1, [NULL, '', ' u1 ', '#REF!', 'erased', 'nobody'], 'u' || roll(n, 2, 300)) AS ssoid,
		rarely(n, 3, [NULL, ' Apple Watch ', 'd' || n], ['watch', 'phone'][1 + roll(n, 4, 2)]) AS device,
		rarely(n, 5, [NULL, TIMESTAMP '1999-12-31 23:00', TIMESTAMP '2099-01-01'],
			TIMESTAMP '2026-10-20' + to_minutes(n // 10 * 30)) AS t,
		t + to_minutes(rarely(n, 6, [NULL, -1, 0, 1440, 1441, 1501, 4321], 30)) AS until,
		rarely(n, 7, [NULL, -1, 0, 255, 251, 19, 200001, 'nan'::DOUBLE, 'inf'::DOUBLE], 90 + roll(n, 8, 20) / 2) AS x,
		CAST(rarely(n, 9, [-1], nullif(roll(n, 10, 9), 0) / 4) AS DECIMAL(9, 2)) AS y,
		rarely(n, 11, [NULL, 'Deep Sleep', 'Running', 'what'], ['rem', 'in_bed'][1 + roll(n, 12, 2)]) AS word
	FROM range(8000) numbers(n);`

// Rows with a column "deleted" are stored one at a time. So the same rows with and without it test both ways.
func TestRowsGiveTheSameByColumnAsOneAtATime(t *testing.T) {
	e, err := engine.Open(engine.Options{Memory: 256 << 20, Threads: 1})
	if err != nil {
		t.Fatal(err)
	}
	defer e.Close()
	if err := e.Exec(t.Context(), untidyRows); err != nil {
		t.Fatal(err)
	}
	columnsOf := map[*warehouse.Table]string{
		tables.Steps:     "ssoid, device, %[1]s AS start_at, %[2]s AS end_at, x AS steps, y AS distance_m",
		tables.Sleep:     "ssoid, device, %[1]s AS start_at, %[2]s AS end_at, word AS stage",
		tables.Workouts:  "ssoid, %[1]s AS start_at, %[2]s AS end_at, word AS type, y AS active_kcal",
		tables.HeartRate: "ssoid, device, %[1]s AS ts, %[2]s AS unknown, x AS bpm",
	}
	for _, timeType := range []string{"TIMESTAMP", "TIMESTAMPTZ"} {
		byColumn, byRow := bedWithZones(t), bedWithZones(t)
		for table, columns := range columnsOf {
			columns = fmt.Sprintf(columns, "t::"+timeType, "until::"+timeType)
			load := func(b *testbed.Bed, columns string) string {
				path := filepath.Join(t.TempDir(), table.Name+".parquet")
				_, err := e.WriteParquet(t.Context(), "SELECT "+columns+" FROM untidy", path)
				b.Must(err)
				summary, err := b.TryIngest(path)
				b.Must(err)
				r := summary.Files[0].Result
				if r.Rows < 7000 || r.Rejected == 0 || r.Erased == 0 {
					t.Errorf("%s: %+v", table.Name, r)
				}
				return fmt.Sprintln(r.Rows, r.Rejected, r.Erased, r.NoReading, r.Replaced) + storedRows(t, b, table) +
					b.Query("SELECT line, reason FROM rejects ORDER BY ALL")
			}
			got, want := load(byColumn, columns), load(byRow, columns+", false AS deleted")
			if got != want {
				t.Errorf("%s with %s differs by column: %.200s\nand one at a time: %.200s",
					table.Name, timeType, got, want)
			}
		}
	}
}

func bedWithZones(t *testing.T) *testbed.Bed {
	b := testbed.NewInZone(t, "Asia/Kolkata")
	b.Options.LastWins = true
	zones := []string{"America/New_York", "Europe/Berlin", "Asia/Shanghai", "Pacific/Kiritimati", ""}
	lines := []string{"ssoid,timezone"}
	for n := range 300 {
		lines = append(lines, fmt.Sprintf("u%d,%s", n, zones[n%len(zones)]))
	}
	b.Load("users.csv", lines...)
	b.Must(b.BeginErasure(t.Context(), map[string]calendar.Micros{"erased": calendar.At(b.Warehouse.Now())}))
	return b
}

// storedRows returns a table's rows with their hidden columns.
func storedRows(t *testing.T, b *testbed.Bed, table *warehouse.Table) string {
	s, err := b.Snapshot(t.Context(), table)
	b.Must(err)
	defer s.Close()
	e, err := b.Engine()
	b.Must(err)
	query := "SELECT CAST(stored AS VARCHAR) FROM (" + s.Rows(table, warehouse.Region{}) + ") stored ORDER BY 1"
	rows, err := engine.Column[string](t.Context(), e, query)
	b.Must(err)
	return strings.Join(rows, "\n")
}
