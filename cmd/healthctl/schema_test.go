package main

import (
	"encoding/json"
	"fmt"
	"strings"

	"healthctl/app"
	"healthctl/internal/testserver"
)

// sample is a column's type, a value in the server's SQL, and that value in the warehouse's.
type sample struct{ is, value, want string }

var commonSamples = []sample{
	{"SMALLINT", "-32768", "-32768"},
	{"BIGINT", "-9223372036854775808", "-9223372036854775808"},
	{
		"DECIMAL(30,10)",
		"-12345678901234567890.0123456789",
		"-12345678901234567890.0123456789",
	},
	{"DECIMAL(5,2)", "0.05", "0.05"},
	{
		"DOUBLE PRECISION",
		"1.0000000000000002e100",
		"1.0000000000000002e100",
	},
	{"DATE", "'1900-02-28'", "'1900-02-28'"},
	{"DATE", "'9999-12-31'", "'9999-12-31'"},
	{
		"VARCHAR(9)",
		"' 步😀 '",
		"' 步😀 '",
	},
	{"VARCHAR(9)", "''", "''"},
	{"VARCHAR(9)", "'NULL'", "'NULL'"},
	{"TEXT", "'007'", "'007'"},
	{"INT", "NULL", "NULL"},
}

var mysqlSamples = []sample{
	{
		"BIGINT UNSIGNED",
		"18446744073709551615",
		"18446744073709551615",
	},
	{"MEDIUMINT UNSIGNED", "16777215", "16777215"},
	{"TINYINT", "-128", "-128"},
	{
		"BIT(10)",
		"b'1000000001'",
		"513",
	},
	{"YEAR", "2026", "2026"},
	{"FLOAT", "1.5", "1.5"},
	{"ENUM('a','b''c')", "'b''c'", "'b''c'"},
	{"SET('x','y','z')", "'x,z'", "'x,z'"},
	{
		"VARCHAR(9) CHARSET latin1",
		"'é€'",
		"'é€'",
	},
	{"VARCHAR(9) CHARSET gbk", "'步数'", "'步数'"},
	{"CHAR(5)", "'ab'", "'ab'"},
	{
		"DATETIME(6)",
		"'2026-12-01 23:59:59.000001'",
		"'2026-12-01 23:59:59.000001'",
	},
	{"TIME", "'-100:00:01'", "'-100:00:01'"},
	{"DATE", "'0000-00-00'", "NULL"},
	{"BINARY(3)", "x'ff'", "'ff0000'"},
	{"BLOB", "x'00fe'", "'00fe'"},
}

var postgresSamples = []sample{
	{
		"BOOLEAN",
		"true",
		"true",
	},
	{"BYTEA", `'\x00fe'`, `'\x00fe'`},
	{"INT[]", "'{1,2}'", "'{1,2}'"},
	{"JSONB", `'{"a":1}'`, `'{"a": 1}'`},
	{
		"TIMESTAMPTZ",
		"'2026-12-01 00:30:00+08'",
		"'2026-11-30 16:30:00+00'",
	},
	{"TIMESTAMP", "'2026-12-01 00:30:00.5'", "'2026-12-01 00:30:00.5'"},
}

// valuesSurvive stores one row by a copy and one by the log.
func valuesSurvive(f *followed, preamble string, samples []sample) {
	var columns, values, wrong []string
	for i, s := range samples {
		columns = append(columns, fmt.Sprintf("c%d %s", i, s.is))
		values = append(values, s.value)
		wrong = append(
			wrong,
			fmt.Sprintf("SELECT id, 'c%[1]d', c%[1]d::VARCHAR FROM samples WHERE c%[1]d IS DISTINCT FROM %s", i,
				s.want),
		)
	}
	f.declare(sourceAt(f.url) + "tables: {samples: {source: ads, key: [id]}}")
	f.exec("CREATE TABLE samples (id INT PRIMARY KEY, %s)", strings.Join(columns, ", "))
	for id := range 2 {
		f.exec("%s INSERT INTO samples VALUES (%d, %s)", preamble, id, strings.Join(values, ", "))
		f.sync()
	}
	f.expect("SELECT count(*) FROM samples", "2")
	f.expect(strings.Join(wrong, " UNION ALL "), "")
	f.exits(exitDone, "rollup", "verify")
}

func mysqlValues(f *followed) {
	valuesSurvive(f, "SET sql_mode = '';", append(mysqlSamples, commonSamples...))
}

func swappedTable(f *followed) {
	f.exec(`CREATE TABLE draft LIKE stats; INSERT INTO draft SELECT day, channel, media, users + 1, spend FROM stats;
		RENAME TABLE stats TO old, draft TO stats; UPDATE stats SET media = 5 WHERE channel = 1`)
	f.says("copying stats again", exitDone, "sync", "--once")
	f.agrees()
}

func droppedPartition(f *followed) {
	f.exec(
		"ALTER TABLE stats PARTITION BY RANGE COLUMNS (day) (PARTITION june VALUES LESS THAN ('2026-07-01'), " +
			"PARTITION rest VALUES LESS THAN (MAXVALUE))",
	)
	f.sync()
	f.exec("ALTER TABLE stats DROP PARTITION june")
	f.says("copying stats again", exitDone, "sync", "--once")
	f.expect("SELECT (SELECT count(*) FROM stats), users FROM ads_total WHERE day = '2026-06-01'", "3,12")
	f.exec("INSERT INTO stats VALUES ('2026-06-01', 1, 1, 1, 1)")
	f.sync()
	f.agrees()
}

func widenedColumn(f *followed) {
	f.exec(
		"ALTER TABLE stats MODIFY spend DECIMAL(20,4); UPDATE stats SET spend = 1234567890123.4567 WHERE channel = 3")
	f.says("copied 0 rows", exitDone, "sync", "--once")
	f.agrees()
}

func incompleteImages(f *followed) {
	f.exec("SET binlog_row_image = MINIMAL; UPDATE stats SET users = 8 WHERE channel = 1; SET binlog_row_image = FULL")
	f.says("copying stats again", exitDone, "sync", "--once")
	f.agrees()
	f.exec("SET binlog_format = STATEMENT; UPDATE stats SET users = 9 WHERE channel = 1; SET binlog_format = ROW")
	f.says("copying stats again", exitDone, "sync", "--once")
	f.agrees()
}

func changedDefinition(f *followed) {
	f.declare(
		sourceAt(f.url) + strings.Replace(adsSettings, "{by: []}", "{by: [], metrics: {most: max(users)}}",
			1) + withSink,
	)
	f.recomputes("2026-06-01 2026-12-01 2026-12-02", "rollup")
	f.agrees()
	if got := f.remote("SELECT most FROM ads_total ORDER BY day"); got != "7 2 3" {
		f.t.Errorf("the sink has %s", got)
	}
}

func anotherWarehousesSink(f *followed) {
	f.site = newSite(f.t)
	f.says("--adopt", exitFailed, "sync", "--once")
	f.exits(exitDone, "sync", "--once", "--adopt")
	f.agrees()
}

func missingGrants(f *followed) {
	f.exec("CREATE USER follower IDENTIFIED BY 'hush-hush'; GRANT SELECT ON channels TO follower")
	f.declare(sourceAt(strings.Replace(f.url, "root", "follower:hush-hush", 1)) + adsSettings)
	_, said := f.exits(exitFailed, "sync", "--once")
	for line := range strings.Lines(said) {
		if _, remedy, found := strings.Cut(line, "run: "); found {
			f.exec("%s", strings.TrimSpace(remedy))
		}
	}
	f.exec("DELETE FROM stats WHERE channel = 1")
	f.sync()
	f.agrees()
}

func restartedServer(f *followed, server *testserver.MySQL) {
	f.sync()
	defer f.start()()
	f.exec("UPDATE stats SET users = 30 WHERE channel = 1")
	f.eventually(f.disagreement)
	f.exec("SHUTDOWN")
	f.eventually(func() string {
		if f.db.PingContext(f.t.Context()) == nil {
			return "the server is still up"
		}
		return ""
	})
	server.Kill()
	must(f.t, server.Start(f.t.Context()))
	f.exec("UPDATE stats SET users = 31 WHERE channel = 1")
	f.eventually(f.disagreement)
}

func interruptedCopy(f *followed) {
	const rows = 3_000_000
	f.exec(
		"SET sql_log_bin = 0; CREATE TABLE big (id INT PRIMARY KEY, n INT); INSERT INTO big SELECT seq, "+
			"1 FROM seq_1_to_%d; SET sql_log_bin = 1",
		rows,
	)
	f.declare(sourceAt(f.url) + "tables: {big: {source: ads, key: [id]}}")
	kill := f.start()
	f.eventually(func() string {
		if out, err := f.command("sql", "--format", "csv", "SELECT n FROM big LIMIT 1").
			Output(); err != nil ||
			string(out) != "n\n1\n" {
			return "no row has been copied"
		}
		return ""
	})
	kill()
	f.exec("UPDATE big SET n = 5 WHERE id IN (1, %d); DELETE FROM big WHERE id IN (2, %d)", rows, rows-1)
	out, _ := f.exits(exitDone, "sync", "--once", "--json")
	var result app.SyncResult
	must(f.t, json.Unmarshal([]byte(out), &result))
	if result.Sources[0].Copied > rows/2 {
		f.t.Errorf("the copy began again: %s", out)
	}
	f.expect("SELECT count(*), sum(n) FROM big", fmt.Sprintf("%d,%d", rows-2, rows+6))
}
