package main

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"healthctl/internal/testserver"
)

func TestMariaDB(t *testing.T) {
	t.Parallel()
	server := testserver.NewMySQL(t, testserver.MariaDBServer)
	t.Run("basics", func(t *testing.T) { basicCases(t, followMySQL(t, server)) })
	t.Run("values", func(t *testing.T) { mysqlValues(followMySQL(t, server)) })
	t.Run("interrupted copy", func(t *testing.T) { interruptedCopy(followMySQL(t, server)) })
}

func TestMySQL(t *testing.T) {
	t.Parallel()
	server := testserver.NewMySQL(t, testserver.MySQLServer, "--default-time-zone=+00:00")
	t.Run("basics", func(t *testing.T) { basicCases(t, followMySQL(t, server)) })
	for _, c := range []struct {
		name string
		test func(*followed)
	}{
		{"compressed", compressedTransaction}, {"xa", xaTransactions}, {"swapped columns", swappedColumns},
		{"purged", purgedLog},
		{"timestamps", localDates}, {"settings", wrongSettings}, {"verify", verifyAndRepair},
		{"into", intoBuiltInTable},
		{"large transaction", interruptedTransaction}, {"changed meanwhile", changedWhileRecomputed},
		{"random", randomChangesAndKills},
		{"values", mysqlValues}, {"swapped table", swappedTable}, {"partition", droppedPartition},
		{"widened", widenedColumn},
		{"images", incompleteImages}, {"definition", changedDefinition}, {"adopt", anotherWarehousesSink},
		{"grants", missingGrants},
	} {
		t.Run(c.name, func(t *testing.T) {
			f := followMySQL(t, server)
			f.sync()
			c.test(f)
		})
	}
	t.Run("lagging replica", func(t *testing.T) { laggingReplica(followMySQL(t, server), server) })
	t.Run("restart", func(t *testing.T) { restartedServer(followMySQL(t, server), server) })
}

func compressedTransaction(f *followed) {
	f.exec(
		"SET binlog_transaction_compression = ON; UPDATE stats SET users = users + 1; " +
			"SET binlog_transaction_compression = OFF",
	)
	f.says("copied 0 rows, applied 5 changes", exitDone, "sync", "--once")
	f.agrees()
}

func xaTransactions(f *followed) {
	for end, want := range map[string]string{"ROLLBACK": "0", "COMMIT": "1"} {
		f.exec("XA START 'x'; INSERT INTO stats VALUES ('2026-12-09', %d, 1, 1, 1); XA END 'x'; XA PREPARE 'x'",
			len(end))
		f.exec("UPDATE stats SET users = users + 1 WHERE day = '2026-06-01' AND channel = 1")
		count := fmt.Sprint("SELECT count(*) FROM stats WHERE channel = ", len(end))
		f.sync()
		f.expect(count, "0")
		f.exec("XA %s 'x'", end)
		f.sync()
		f.expect(count, want)
		f.agrees()
	}
}

func swappedColumns(f *followed) {
	f.exec(`ALTER TABLE stats MODIFY media INT AFTER users; UPDATE stats SET users = 70 WHERE channel = 1;
		ALTER TABLE stats MODIFY users INT AFTER media; UPDATE stats SET media = 9 WHERE channel = 2`)
	f.sync()
	f.agrees()
}

func purgedLog(f *followed) {
	f.exec("DELETE FROM stats WHERE channel = 3; UPDATE stats SET users = 4 WHERE channel = 1; FLUSH BINARY LOGS")
	f.eventually(func() string {
		var file, ignored string
		must(
			f.t,
			f.db.QueryRowContext(f.t.Context(), "SHOW BINARY LOG STATUS").
				Scan(&file, &ignored, &ignored, &ignored, &ignored),
		)
		f.exec("PURGE BINARY LOGS TO '%s'", file)
		var oldest string
		must(f.t, f.db.QueryRowContext(f.t.Context(), "SHOW BINARY LOGS").Scan(&oldest, &ignored, &ignored))
		return strings.TrimPrefix(oldest, file)
	})
	f.says("copying stats again, because", exitDone, "sync", "--once")
	f.agrees()
}

func localDates(f *followed) {
	f.site = newSite(f.t)
	f.declare("timezone: '+08:00'\n" + sourceAt(f.url) + `
tables: {clicks: {source: ads, key: [id], date: at}}
rollups: {clicks: {from: clicks, metrics: {n: count(*)}, levels: {total: {by: []}}}}`)
	f.exec(
		"CREATE TABLE clicks (id INT PRIMARY KEY, at TIMESTAMP); INSERT INTO clicks VALUES (1, '2026-12-01 16:30:00')")
	f.recomputes("2026-12-02", "sync", "--once")
	f.exec("INSERT INTO clicks VALUES (2, '2026-12-01 16:30:00')")
	f.recomputes("2026-12-02", "sync", "--once")
	f.expect("FROM clicks_total", "2026-12-02,2")
}

func wrongSettings(f *followed) {
	f.exec("SET GLOBAL binlog_row_metadata = MINIMAL")
	defer f.exec("SET GLOBAL binlog_row_metadata = FULL")
	f.says("binlog_row_metadata = 'FULL'", exitFailed, "sync", "--once")
}

func verifyAndRepair(f *followed) {
	f.exec(
		"SET sql_log_bin = 0; UPDATE stats SET users = 99 WHERE channel = 3; SET sql_log_bin = 1; " +
			"DELETE FROM ads_media WHERE day = '2026-06-01'",
	)
	f.says("stats differs from its source on 2026-12-01", exitFailed, "rollup", "verify")
	f.says("ads differs from its sink on 2026-06-01", exitDone, "rollup", "verify", "--repair")
	f.agrees()
	f.exec("SET sql_log_bin = 0; DELETE FROM stats WHERE channel = 3; SET sql_log_bin = 1")
	f.recomputes("2026-12-01 2026-12-02", "rollup", "--from", "2026-12-01", "--to", "2026-12-02")
	f.agrees()
}

func intoBuiltInTable(f *followed) {
	f.declare(
		sourceAt(f.url) + "tables: {members: {source: ads, key: [id], into: users, map: {ssoid: id, step_goal: goal}}}")
	f.exec("CREATE TABLE members (id INT PRIMARY KEY, goal INT); INSERT INTO members VALUES (1, 5000), (2, 6000)")
	f.sync()
	f.exec("DELETE FROM members WHERE id = 1; UPDATE members SET goal = 7000")
	f.sync()
	f.expect("SELECT ssoid, step_goal FROM users", "2,7000")
}

const manyRows = `INSERT INTO stats WITH RECURSIVE s(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM s WHERE n < 499)
	SELECT '2026-12-20', 100 + a.n * 500 + b.n, b.n MOD 7, 1, 0.01 FROM s a, s b WHERE a.n < 400`

func interruptedTransaction(f *followed) {
	f.exec(manyRows)
	whole := func() {
		if n := f.mirrored("SELECT count(*) FROM stats"); n != "5" && n != "200005" {
			f.t.Fatalf("%s rows are visible", n)
		}
	}
	for _, lifetime := range []time.Duration{150, 250} {
		kill := f.start()
		time.Sleep(lifetime * time.Millisecond)
		kill()
		whole()
	}
	defer f.start()()
	f.eventually(f.disagreement)
	f.exec("UPDATE stats SET users = users + 1")
	for range 5 {
		for id := range strings.FieldsSeq(f.remote("SELECT id FROM information_schema.processlist WHERE command LIKE " +
			"'Binlog Dump%'")) {
			_, _ = f.db.ExecContext(f.t.Context(), "KILL "+id) // it may have ended
		}
		f.expect("SELECT count(DISTINCT users), count(*) FROM stats WHERE channel >= 100", "1,200000")
	}
	f.eventually(f.disagreement)
}

// A locked sink holds a round between computing a date and finishing it.
func changedWhileRecomputed(f *followed) {
	defer f.start()()
	lock, err := f.db.BeginTx(f.t.Context(), nil)
	must(f.t, err)
	_, err = lock.ExecContext(f.t.Context(), "UPDATE ads_total SET users = users")
	must(f.t, err)
	for _, step := range []struct{ users, table string }{{"11", "ads_total"}, {"12", "stats"}} {
		f.exec("UPDATE stats SET users = %s WHERE day = '2026-12-02'", step.users)
		f.eventually(func() string {
			return strings.TrimPrefix(f.mirrored("SELECT users FROM "+step.table+" WHERE day = '2026-12-02'"),
				step.users)
		})
		f.says("dirty on 2026-12-02", exitDone, "rollup", "status")
	}
	must(f.t, lock.Rollback())
	f.eventually(f.disagreement)
}

func randomChange(r *rand.Rand) string {
	day := func() string { return fmt.Sprintf("'2026-11-0%d'", 1+r.IntN(5)) }
	channel := 1 + r.IntN(30)
	return []string{
		fmt.Sprintf("REPLACE INTO stats VALUES (%s, %d, %d, %d, %d / 100);", day(), channel, r.IntN(4), r.IntN(100),
			r.IntN(10000)),
		fmt.Sprintf("INSERT IGNORE INTO stats VALUES (%s, %d, %d, %d, 0.07);", day(), channel, r.IntN(4), r.IntN(100)),
		fmt.Sprintf("UPDATE stats SET users = users + 1, media = %d WHERE channel = %d;", r.IntN(4), channel),
		fmt.Sprintf("UPDATE IGNORE stats SET day = %s, channel = %d WHERE day = %s AND channel = %d;", day(),
			1+r.IntN(30), day(), channel),
		fmt.Sprintf("DELETE FROM stats WHERE day = %s AND channel = %d;", day(), channel),
		fmt.Sprintf("REPLACE INTO channels VALUES (%d, %d);", channel, 1+r.IntN(3)),
	}[r.IntN(6)]
}

func randomChangesAndKills(f *followed) {
	// Channel 99 is never changed, so each of these dates always has rows.
	for day := range 5 {
		f.exec("INSERT INTO stats VALUES ('2026-11-0%d', 99, 0, 1, 1)", day+1)
	}
	f.declare("rollup: {quiet: 50ms, max_wait: 200ms}\n" + sourceAt(f.url) + adsSettings + withSink)
	f.sync()
	const agreeing = `SELECT count(*) FROM ads_total t WHERE day BETWEEN '2026-11-01' AND '2026-11-05'
		AND users = (SELECT sum(users) FROM ads_vendor v WHERE v.day = t.day) AND spend = (SELECT sum(spend)
			FROM ads_media m WHERE m.day = t.day)`
	done := make(chan struct{})
	var others sync.WaitGroup
	repeat := func(step func()) {
		others.Go(func() {
			for {
				select {
				case <-done:
					return
				case <-time.After(10 * time.Millisecond):
					step()
				}
			}
		})
	}
	changes := rand.New(rand.NewPCG(1, 1))
	kills := rand.New(rand.NewPCG(1, 2))
	repeat(func() {
		f.exec("BEGIN; %s %s %s COMMIT", randomChange(changes), randomChange(changes), randomChange(changes))
	})
	repeat(func() { f.expect(agreeing, "5") })
	repeat(func() { f.exits(exitDone, "rollup", "--from", "2026-11-02", "--to", "2026-11-03") })
	repeat(func() {
		if n := f.remote(agreeing); n != "5" {
			f.t.Errorf("the sink has %s dates whose levels agree", n)
		}
	})
	for range 10 {
		kill := f.start()
		time.Sleep(time.Duration(200+kills.IntN(1800)) * time.Millisecond)
		kill()
	}
	close(done)
	others.Wait()
	f.sync()
	f.agrees()
	f.exits(exitDone, "rollup", "verify")
}

func laggingReplica(f *followed, primary *testserver.MySQL) {
	server := testserver.NewMySQL(f.t, testserver.MySQLServer)
	name := f.remote("SELECT database()")
	var file, at, ignored string
	must(f.t,
		f.db.QueryRowContext(f.t.Context(), "SHOW BINARY LOG STATUS").Scan(&file, &at, &ignored, &ignored, &ignored))
	db, err := testserver.OpenMySQL(server.URL("mysql"))
	must(f.t, err)
	defer db.Close()
	replica := &followed{site: f.site, db: db}
	replica.exec(
		`CREATE DATABASE %s; USE %[1]s; %s CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_PORT = %d,
			SOURCE_USER = 'root',
		SOURCE_LOG_FILE = '%s', SOURCE_LOG_POS = %s, SOURCE_AUTO_POSITION = 0, GET_SOURCE_PUBLIC_KEY = 1;
			START REPLICA`,
		name,
		adsSchema,
		primary.Port,
		file,
		at,
	)
	f.declare(sourceAt(f.url) + "    replica: " + server.URL(name) + adsSettings + withSink)
	f.sync()
	// The replica cannot apply a change to a row that is locked there.
	lock, err := db.BeginTx(f.t.Context(), nil)
	must(f.t, err)
	_, err = lock.ExecContext(f.t.Context(), "SELECT * FROM "+name+".stats FOR UPDATE")
	must(f.t, err)
	f.exec("UPDATE stats SET users = 77 WHERE day = '2026-12-02'")
	f.sync()
	backfill := f.command("rollup", "--date", "2026-12-02")
	must(f.t, backfill.Start())
	for range 10 {
		f.expect(
			"SELECT users, (SELECT users FROM ads_total t WHERE t.day = d.day) FROM stats d WHERE day = '2026-12-02'",
			"77,77")
	}
	must(f.t, lock.Rollback())
	must(f.t, backfill.Wait())
	f.agrees()
	replica.exec("STOP REPLICA")
	f.exec("UPDATE stats SET users = 78")
	f.says("not replicating", exitFailed, "rollup", "--date", "2026-12-02")
}
