package query_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"healthctl/fixtures/testbed"
	"healthctl/internal/config"
	"healthctl/query"
)

// tenDays has a file of steps and one of a declared table for each of 1 to 10 December, in zones far apart.
func tenDays(t *testing.T) *testbed.Bed {
	b := testbed.New(t)
	b.Options.Declared = config.Named[config.Table]{
		{Name: "spend", Value: config.Table{Key: []string{"id"}, Date: "spent_on"}},
	}
	b.Load("users.csv", "ssoid,tier", "ann,gold", "bob,free")
	for day := 1; day <= 10; day++ {
		b.Load("steps.csv", "ssoid,start_at,steps",
			fmt.Sprintf("ann,2026-12-%02dT23:00:00-11:00,%d", day, day),
			fmt.Sprintf("bob,2026-12-%02dT00:30:00+13:00,%d", day+2, 100*day))
		b.Load("spend.csv", "id,spent_on,cost", fmt.Sprintf("%d,2026-12-%02d,%[1]d", day, day))
	}
	return b
}

func TestPruningChangesNoResult(t *testing.T) {
	b := tenDays(t)
	b.Load("spend.csv", "id,spent_on,cost", "2,2026-12-09,50")
	random := rand.New(rand.NewPCG(1, 0))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	filter := func(columns ...string) string {
		one := func() string {
			return fmt.Sprintf("%s %s '2026-12-%02d'", pick(columns...), pick("=", "<", ">=", "<=", "<>"),
				1+random.IntN(12))
		}
		return pick(one(), one()+" AND "+one(), one()+" OR "+one(), "NOT "+one(),
			columns[0]+" IN ('2026-12-02', '2026-12-08')")
	}
	for range 40 {
		steps := filter("day", "day", "start_at", "start_local")
		spend := filter("spent_on")
		script := pick(
			"SELECT ssoid, steps FROM steps WHERE "+steps,
			"SELECT count(*), (SELECT sum(steps) FROM steps) FROM steps WHERE "+steps,
			"SELECT tier, sum(steps) FROM users LEFT JOIN steps USING (ssoid) WHERE "+steps+" GROUP BY ALL",
			"SELECT * FROM (SELECT day, start_at, start_local, sum(steps) OVER (ORDER BY start_at) "+
				"FROM steps) WHERE "+steps,
			"SELECT id, steps FROM spend FULL JOIN steps ON day = spent_on AND ("+steps+") WHERE "+spend,
			"SELECT id, cost FROM spend WHERE "+spend+" UNION ALL SELECT 0, steps FROM steps WHERE "+steps,
		) + " ORDER BY ALL"
		query.PruneFrom(t, math.MaxInt64)
		want := b.Query(script)
		query.PruneFrom(t, 0)
		if got := b.Query(script); got != want {
			t.Errorf("%s\n got %q\nwant %q", script, got, want)
		}
	}
}

func TestAQueryChecksTheDaysThatItReadsAndNoOthers(t *testing.T) {
	b := tenDays(t)
	query.PruneFrom(t, 0)
	for table, column := range map[string]string{"steps": "steps", "spend": "cost"} {
		entries, err := os.ReadDir(filepath.Join(b.Dir(), "tables", table))
		b.Must(err)
		for _, entry := range entries {
			path := filepath.Join(b.Dir(), "tables", table, entry.Name())
			copied := b.Write("copy.parquet", read(t, path))
			if b.Query(fmt.Sprintf("SELECT min(%s) FROM '%s'", column, copied)) == "10" {
				b.Must(os.Remove(path))
			}
		}
	}
	b.Expect("SELECT sum(steps) FROM steps WHERE day = '2026-12-03'", "103")
	b.Expect("SELECT sum(cost) FROM spend WHERE spent_on BETWEEN '2026-12-02' AND '2026-12-04'", "9")
	for _, script := range []string{
		"FROM steps WHERE day = '2026-12-10'", "SELECT count(*) FROM steps", "FROM spend WHERE spent_on > '2026-12-05'",
	} {
		if _, err := b.TryQuery(t.Context(), script, query.AsCSV); err == nil ||
			!strings.Contains(err.Error(), "is missing") {
			t.Errorf("%s: %v", script, err)
		}
	}
}

func read(t *testing.T, path string) string {
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}
