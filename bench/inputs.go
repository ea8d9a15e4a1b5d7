package main

import (
	"crypto/md5"
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"healthctl/fixtures"
)

// Every weekly benchmark reads rows as devices deliver them: in order of time, and with opaque ids.

//go:embed baseline/gen.sql
var generateSQL string

// everyMinuteSQL replaces the heart rates of generateSQL.
//
//go:embed baseline/gen_every_minute.sql
var everyMinuteSQL string

// timeColumns names the column by which the rows of each table arrive. Users arrive in no order.
var timeColumns = map[string]string{
	"steps": "start_at", "sleep": "start_at", "snore": "start_at", "workouts": "start_at",
	"spo2": "ts", "heart_rate": "ts", "hrv": "ts", "events": "ts", "daily": "day",
}

// opaqueID returns the id that the nth generated user has in the benchmarks.
func opaqueID(n int) string { return fmt.Sprintf("%x", md5.Sum([]byte(fixtures.UserID(n)))) }

// asArrived returns a folder with the rows of the files that write makes, as they would arrive.
func (b *bench) asArrived(name string, write func(dir string) error) (string, error) {
	return b.input(name, func(dir string) error {
		sorted := b.path("sorted-by-user")
		if err := makeEmptyDir(sorted); err != nil {
			return err
		}
		if err := write(sorted); err != nil {
			return err
		}
		files, err := filepath.Glob(filepath.Join(sorted, "*.*"))
		if err != nil {
			return err
		}
		for _, file := range files {
			if _, err := b.duckdb(dir, arrivalSQL(file)); err != nil {
				return err
			}
		}
		return os.RemoveAll(sorted)
	})
}

// arrivalSQL rewrites a file into the current folder. The users of one instant are in no order.
func arrivalSQL(file string) string {
	name := filepath.Base(file)
	table, ending, _ := strings.Cut(name, ".")
	source := "'" + file + "'"
	if ending == "csv" {
		// As text, the times keep their offsets.
		source = "read_csv(" + source + ", all_varchar = true)"
	}
	order := "hash(ssoid)"
	if column, timed := timeColumns[table]; timed {
		order = fmt.Sprintf("CAST(%[1]s AS TIMESTAMPTZ), hash(ssoid, %[1]s)", column)
	}
	return fmt.Sprintf(`SET memory_limit = '8GB';
		COPY (SELECT * REPLACE (md5(ssoid) AS ssoid) FROM %s original ORDER BY %s) TO '%s'`,
		source, strings.ReplaceAll(order, "ssoid", "original.ssoid"), name)
}

// plainFiles returns a folder of the baseline's data. Further scripts may replace some of its files.
func (b *bench) plainFiles(name string, users int, further ...string) (string, error) {
	return b.asArrived(name, func(dir string) error {
		script := fmt.Sprintf("SET VARIABLE users = %d;\n", users) + generateSQL + strings.Join(further, "\n")
		_, err := b.duckdb(dir, script)
		return err
	})
}

// generated returns a folder of made-up people, whose weeks end before now.
func (b *bench) generated(format string, users, weeks int, now string) (string, error) {
	return b.asArrived(fmt.Sprintf("people-%s-%d-%d-%s", format, users, weeks, now[:10]), func(dir string) error {
		return b.all(dir, []string{"generate", "--out", dir, "--format", format, "--now", now,
			"--users", fmt.Sprint(users), "--weeks", fmt.Sprint(weeks), "--seed", fmt.Sprint(b.seed)})
	})
}

// between returns a folder with those rows of the baseline's data that arrive from one time until before another.
// The users are in the part that has no start.
func (b *bench) between(from, before string) (string, error) {
	files, err := b.plainFiles("plain", b.users)
	if err != nil {
		return "", err
	}
	paths, err := filepath.Glob(filepath.Join(files, "*.parquet"))
	if err != nil {
		return "", err
	}
	var script string
	for _, path := range paths {
		condition := arrivesBetween(path, from, before)
		script += fmt.Sprintf("COPY (FROM '%s' WHERE %s) TO '%s';\n", path, condition, filepath.Base(path))
	}
	name := strings.NewReplacer(":", "", " ", "T").Replace("plain-" + from + "-" + before)
	return b.input(name, func(dir string) error {
		_, err := b.duckdb(dir, script)
		return err
	})
}

// arrivesBetween returns the condition for those rows of a Parquet file that arrive from one time until before another.
func arrivesBetween(path, from, before string) string {
	column, timed := timeColumns[strings.TrimSuffix(filepath.Base(path), ".parquet")]
	if !timed {
		return fmt.Sprint(from == noStart)
	}
	return fmt.Sprintf("%[1]s >= TIMESTAMP '%[2]s' AND %[1]s < TIMESTAMP '%[3]s'", column, from, before)
}

// The bounds of between that leave nothing out.
const (
	noStart = "2000-01-01"
	noEnd   = "2100-01-01"
)
