package main

import (
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"

	"healthctl/fixtures"
	"healthctl/internal/testserver"
)

// ads is the worked example's tables in MySQL, with one day of rows, and a warehouse that has copied them.
type ads struct {
	server *testserver.MySQL
	db     *sql.DB
	// data is the warehouse. The settings in tables lack the rollup of those in rollups.
	data, tables, rollups string
}

const adsTables = `SET sql_log_bin = 0, cte_max_recursion_depth = 1000000;
CREATE TABLE channels (channel_id INT PRIMARY KEY, vendor_id INT, group_id INT);
CREATE TABLE channel_daily (
	stat_date DATE, channel_id INT, media_id INT, channel_type VARCHAR(16),
	impressions INT, clicks INT, new_users INT, active_users INT, retained_1d INT, retained_7d INT, retained_30d INT,
	spend DECIMAL(12,2), revenue DECIMAL(12,2), PRIMARY KEY (stat_date, channel_id));
INSERT INTO channels
	WITH RECURSIVE s(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM s WHERE n < 999),
		t(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM t WHERE n < %[1]d DIV 1000)
	SELECT id, 1 + crc32(id) MOD 20, 1 + crc32(-id) MOD 200
	FROM (SELECT 1 + t.n * 1000 + s.n id FROM t, s) i WHERE id <= %[1]d ORDER BY id;
INSERT INTO channel_daily
	SELECT '2026-12-01', channel_id, 1 + h MOD 50,
		elt(1 + h MOD 31 MOD 5, 'store', 'feed', 'search', 'preinstall', 'organic'),
		h MOD 20011, h MOD 401, h MOD 61, h MOD 499, h MOD 23, h MOD 13, h MOD 7, h MOD 30011 / 100, h MOD 50021 / 100
	FROM (SELECT channel_id, crc32(channel_id + %[2]d) h FROM channels) c;
ANALYZE TABLE channels, channel_daily;
SET sql_log_bin = 1`

// monthlyLevel is recomputed beside the daily levels, which are the ones that are timed.
const monthlyLevel = "      month: {grain: month, by: [vendor_id], metrics: {medias: count(DISTINCT media_id)}}\n"

func (b *bench) followed() (*ads, error) {
	if b.ads != nil {
		return b.ads, nil
	}
	server, err := testserver.StartMySQL(b.ctx, testserver.MySQLServer,
		"--innodb-buffer-pool-size=4G", "--innodb-redo-log-capacity=4G", "--innodb-doublewrite=OFF")
	if err != nil {
		return nil, err
	}
	b.servers = append(b.servers, server)
	url, err := server.NewDatabase(b.ctx)
	if err != nil {
		return nil, err
	}
	a := &ads{
		server:  server,
		data:    b.path("warehouse-ads"),
		tables:  b.path("tables.yaml"),
		rollups: b.path("rollups.yaml"),
	}
	if a.db, err = testserver.OpenMySQL(url); err != nil {
		return nil, err
	}
	example := strings.ReplaceAll(fixtures.AdsExample, "    key:", "    source: ads\n    key:")
	settings := "rollup: {quiet: 0s}\nsources: {ads: {url: " + url + "}}\n" + example + monthlyLevel + "    sink: ads\n"
	tables, _, _ := strings.Cut(settings, "\nrollups:")
	// A running sync audits all the time, at its usual share.
	audited := "audit: {every: 1s}\n" + settings
	if _, err := a.db.ExecContext(b.ctx, fmt.Sprintf(adsTables, b.channels, b.seed)); err != nil {
		return nil, err
	}
	if err := os.RemoveAll(a.data); err != nil {
		return nil, err
	}
	if err := os.WriteFile(a.rollups, []byte(audited), 0o600); err != nil {
		return nil, err
	}
	if err := os.WriteFile(a.tables, []byte(tables), 0o600); err != nil {
		return nil, err
	}
	_, t, err := b.exec(b.dir, "", b.binary, "--data", a.data, "--config", a.rollups, "sync", "--once")
	fmt.Fprintf(os.Stderr, "the first copy and rollup took %.1f s and %d MiB\n", t.seconds, t.peak>>20)
	b.ads = a
	return a, err
}

// checksum adds up the rows of a level, so that two computations of it can be compared.
func (b *bench) checksum(a *ads, by, from string) (sum string, err error) {
	query := fmt.Sprintf("SELECT sum(crc32(concat_ws('/', %s, new_users, spend))) FROM %s", by, from)
	err = a.db.QueryRowContext(b.ctx, query).Scan(&sum)
	return sum, err
}

// groupInMySQL is the baseline, which joins the lookup only for the levels that need it.
func (b *bench) groupInMySQL(a *ads) (t timing, err error) {
	const join = "LEFT JOIN channels USING (channel_id)"
	const spend = "sum(spend) spend"
	for _, level := range []struct{ name, by, join, metrics string }{
		{"vendor", "vendor_id", join, spend},
		{"group", "group_id", join, spend},
		{"type", "channel_type", "", spend},
		{"media", "media_id", "", spend + ", sum(revenue) / nullif(sum(new_users), 0) ltv"},
		{"total", "stat_date", "", "sum(if(channel_type <> 'organic', spend, NULL)) spend"},
	} {
		grouped := fmt.Sprintf(`(SELECT %s, sum(new_users) new_users,
				sum(retained_7d) / nullif(sum(new_users), 0) retention_7d, %s
			FROM channel_daily %s WHERE stat_date = '2026-12-01' GROUP BY 1) g`, level.by, level.metrics, level.join)
		began := time.Now()
		want, err := b.checksum(a, level.by, grouped)
		t.seconds += time.Since(began).Seconds()
		if err != nil {
			return t, err
		}
		got, err := b.checksum(a, level.by, "ads_"+level.name)
		if err != nil {
			return t, err
		}
		if got != want {
			return t, fmt.Errorf("ads_%s differs from MySQL's own", level.name)
		}
	}
	return t, nil
}

// following runs work while a sync runs, and returns that process's peak of memory.
func (b *bench) following(a *ads, work func() error) (uint64, error) {
	sync := exec.CommandContext(b.ctx, b.binary, "--data", a.data, "--config", a.rollups, "sync")
	sync.Stderr = os.Stderr
	if err := sync.Start(); err != nil {
		return 0, err
	}
	defer func() {
		_ = sync.Process.Kill()
		_ = sync.Wait()
	}()
	peak := watchMemory(sync.Process.Pid)
	err := work()
	return peak(), err
}

// awaitSink waits until the sink's total differs from before.
func (b *bench) awaitSink(a *ads, before string) (t timing, err error) {
	began := time.Now()
	for now := before; now == before && err == nil; time.Sleep(5 * time.Millisecond) {
		now, err = b.checksum(a, "stat_date", "ads_total")
		if time.Since(began) > 5*time.Minute {
			err = errors.New("the sink has not changed within five minutes")
		}
	}
	return timing{seconds: time.Since(began).Seconds()}, err
}

// refreshLevels times a running sync, from one row's commit until the sink shows it.
func (b *bench) refreshLevels() (ours, theirs timing, err error) {
	a, err := b.followed()
	if err != nil {
		return ours, theirs, err
	}
	channel := 1
	peak, err := b.following(a, func() (err error) {
		time.Sleep(2 * time.Second) // the start of the process is not timed
		ours, theirs, err = b.median(func() (timing, error) {
			channel = (channel+b.channels*3/7)%b.channels + 1
			before, err := b.checksum(a, "stat_date", "ads_total")
			if err != nil {
				return timing{}, err
			}
			const update = "UPDATE channel_daily SET new_users = new_users + 1 " +
				"WHERE stat_date = '2026-12-01' AND channel_id = ?"
			if _, err := a.db.ExecContext(b.ctx, update, channel); err != nil {
				return timing{}, err
			}
			return b.awaitSink(a, before)
		}, func() (timing, error) { return b.groupInMySQL(a) })
		return err
	})
	return timing{seconds: ours.seconds, peak: peak}, theirs, err
}

// applyBinlog times one transaction that changes every row of the day.
func (b *bench) applyBinlog() (ours, theirs timing, err error) {
	a, err := b.followed()
	if err != nil {
		return ours, theirs, err
	}
	var from mysql.Position
	var ignored string
	status := a.db.QueryRowContext(b.ctx, "SHOW BINARY LOG STATUS")
	if err := status.Scan(&from.Name, &from.Pos, &ignored, &ignored, &ignored); err != nil {
		return ours, theirs, err
	}
	if _, err := a.db.ExecContext(b.ctx, "UPDATE channel_daily SET new_users = new_users + 1"); err != nil {
		return ours, theirs, err
	}
	const total = "SELECT sum(new_users) FROM channel_daily"
	var want string
	if err := a.db.QueryRowContext(b.ctx, total).Scan(&want); err != nil {
		return ours, theirs, err
	}
	if ours, theirs, err = b.median(func() (timing, error) {
		data, err := b.clone(a.data)
		if err != nil {
			return timing{}, err
		}
		_, t, err := b.exec(b.dir, "", b.binary, "--data", data, "--config", a.tables, "sync", "--once")
		if err != nil {
			return t, err
		}
		got, _, err := b.healthctl(data, "sql", "--format", "csv", total)
		if err != nil {
			return t, err
		}
		if !strings.HasSuffix(got, "\n"+want+"\n") {
			return t, fmt.Errorf("the mirror has %q, and MySQL %s", got, want)
		}
		return t, nil
	}, func() (timing, error) { return b.decode(a, from) }); err != nil {
		return ours, theirs, err
	}
	// The peak also covers a sync that compacts and rolls up the day at once.
	before, err := b.checksum(a, "stat_date", "ads_total")
	if err != nil {
		return ours, theirs, err
	}
	peak, err := b.following(a, func() error {
		t, err := b.awaitSink(a, before)
		fmt.Fprintf(os.Stderr, "the whole day's update reached the sink in %.1f s\n", t.seconds)
		time.Sleep(10 * time.Second)
		return err
	})
	return timing{seconds: ours.seconds, peak: max(ours.peak, peak)}, theirs, err
}

// decode is the baseline: go-mysql with its default settings, discarding each row.
func (b *bench) decode(a *ads, from mysql.Position) (timing, error) {
	began := time.Now()
	syncer := replication.NewBinlogSyncer(replication.BinlogSyncerConfig{
		ServerID: 1,
		Host:     "127.0.0.1",
		Port:     uint16(a.server.Port),
		User:     "root",
		Logger:   slog.New(slog.DiscardHandler),
	})
	defer syncer.Close()
	events, err := syncer.StartSync(from)
	for images := 0; err == nil && images < 2*b.channels; {
		var event *replication.BinlogEvent
		if event, err = events.GetEvent(b.ctx); err == nil {
			if rows, ok := event.Event.(*replication.RowsEvent); ok {
				images += len(rows.Rows)
			}
		}
	}
	return timing{seconds: time.Since(began).Seconds()}, err
}
