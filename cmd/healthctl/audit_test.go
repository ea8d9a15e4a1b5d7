package main

import (
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"healthctl/etl/cdc"
)

const (
	nextDay       = "2027-01-05T12:00:00Z"
	auditAllTime  = "audit: {every: 1s, share: 100%}\n"
	withoutBinlog = "SET sql_log_bin = 0; %s; SET sql_log_bin = 1"
)

func (f *followed) tableStatus(table string) cdc.TableStatus {
	f.t.Helper()
	out, _ := f.command("rollup", "status", "--json", "--now", nextDay).Output() // it fails on a problem
	var status struct{ Sources []cdc.SourceStatus }
	must(f.t, json.Unmarshal(out, &status))
	for _, t := range status.Sources[0].Tables {
		if t.Name == table {
			return t
		}
	}
	f.t.Fatalf("the status has no %s:\n%s", table, out)
	return cdc.TableStatus{}
}

func theAuditRepairsUnloggedChanges(f *followed) {
	f.sync()
	f.exec(withoutBinlog, `UPDATE stats SET users = 99 WHERE channel = 3; DELETE FROM stats WHERE channel = 2;
		INSERT INTO stats VALUES ('2025-01-01', 1, 1, 1, 1)`)
	f.recomputes("", "sync", "--once")
	f.says("the audit repaired 3 rows of stats on 3 dates", exitDone, "sync", "--once", "--now", nextDay)
	f.agrees()
	token := f.token("read")
	const metric = `healthctl_audit_repaired_rows{source="ads",table="stats"} 3`
	if metrics := f.serve().get(200, "/metrics", token).body; !strings.Contains(metrics, metric) {
		f.t.Errorf("the metrics lack %s:\n%s", metric, metrics)
	}

	f.exec(withoutBinlog, "UPDATE channels SET vendor = 30 WHERE channel = 1")
	f.startLogged("--now", "2027-01-06T12:00:00Z")
	f.eventually(f.disagreement)
	f.awaitWords("the audit has repaired 1 row", "rollup", "status", "--now", "2027-01-06T12:00:00Z")
}

func theAuditFindsNothingUnderWrites(f *followed) {
	f.declare(auditAllTime + "rollup: {quiet: 0s}\n" + sourceAt(f.url) + adsSettings)
	f.sync()
	defer f.start()()
	changes := rand.New(rand.NewPCG(2, 1))
	passes := map[time.Time]bool{}
	for began := time.Now(); len(passes) < 5; passes[f.tableStatus("stats").Audit.Checked] = true {
		if time.Since(began) > 90*time.Second {
			f.t.Fatalf("the audit has made only %d passes", len(passes))
		}
		for range 100 {
			f.exec("%s", randomChange(changes))
			time.Sleep(2 * time.Millisecond)
		}
	}
	for _, table := range []string{"stats", "channels"} {
		if audit := f.tableStatus(table).Audit; audit.Repaired > 0 || audit.Failure != "" {
			f.t.Errorf("the audit of %s has %+v", table, audit)
		}
	}
}

func erasedAndRejectedRowsAreNoDifference(f *followed) {
	f.exec(`CREATE TABLE loans (id INT PRIMARY KEY, ssoid VARCHAR(9), n VARCHAR(9));
		INSERT INTO loans VALUES (1, 'ann', '1'), (2, 'bob', '2'), (3, 'cy', 'three'), (4, 'di', '4')`)
	f.declare(sourceAt(f.url) + "tables: {loans: {source: ads, key: [id], columns: {n: bigint}}}")
	f.exits(exitRejected, "sync", "--once")
	f.exec("UPDATE loans SET n = 'four' WHERE id = 4")
	f.exits(exitRejected, "sync", "--once")
	f.exits(exitDone, "users", "erase", "bob")
	f.says("Everything agrees", exitDone, "rollup", "verify")
	if out, said := f.exits(exitDone, "sync", "--once", "--now", nextDay); strings.Contains(out+said, "repaired") {
		f.t.Error(out, said)
	}
	f.expect("SELECT id FROM loans", "1")
}

func aRepairStartsNoTrigger(f *followed) {
	f.exec("CREATE TABLE loans (id INT PRIMARY KEY, ssoid VARCHAR(9), ts TIMESTAMP)")
	f.declare("timezone: UTC\n" + sourceAt(f.url) +
		"tables: {loans: {source: ads, key: [id], into: events, set: {name: borrow}}}")
	f.sync()
	f.exits(exitDone, "campaign", "apply", f.write("thanks.json", `{"batchId": "thanks", "type": "trigger",
		"triggerEvent": "borrow", "everyone": true, "pushRules": [{"pushType": "app", "content": "Thanks"}]}`))
	f.exec("INSERT INTO loans VALUES (1, 'ann', '2027-01-05 11:59:00')")
	f.exec(withoutBinlog, "INSERT INTO loans VALUES (2, 'bob', '2027-01-05 11:59:00')")
	f.says("the audit repaired 1 row", exitDone, "sync", "--once", "--now", nextDay)
	f.says("1 message sent", exitDone, "campaign", "run", "--now", "2027-01-05T12:00:30Z")
	f.expect("SELECT ssoid FROM events WHERE name = 'borrow' ORDER BY 1", "ann bob")
}

func TestTheAuditsSettingsAreChecked(t *testing.T) {
	t.Parallel()
	declare(t, "audit: {every: daily}").says("audit.every", exitUsage, "status")
	declare(t, "audit: {share: 5}").says("audit.share", exitUsage, "status")
}
