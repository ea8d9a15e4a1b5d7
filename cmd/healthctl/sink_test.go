package main

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"healthctl/internal/testserver"
	"healthctl/warehouse"
)

func TestSinksAndSources(t *testing.T) {
	t.Parallel()
	for name, program := range map[string]testserver.Program{
		"mysql": testserver.MySQLServer, "mariadb": testserver.MariaDBServer,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := testserver.NewMySQL(t, program)
			tests := map[string]func(*followed){
				"the application's table":    theApplicationsTableIsAdoptedOnlyOnRequest,
				"a sink of format 1":         aSinkOfFormat1KeepsWorking,
				"checks":                     checksFindASinkThatCannotBeWritten,
				"a backlog over a slow link": databaseCatchesUp,
				"a check beside sync":        aCheckDoesNotCutOffARunningSync,
				"erasure":                    anErasedUserLeavesTheSink,
				"collations":                 textIsComparedAsTheServerDoes,
				"grants and long text":       grantsComeFirstAndALongValueHoldsUpNoDate,
			}
			if name == "mariadb" {
				tests["a table made again"] = aTableThatTheApplicationMadeAgainIsLeftAlone
				tests["a level added again"] = aLevelThatIsAddedAgainKeepsItsTable
				tests["colliding names"] = aRollupDoesNotTakeAnothersTable
				tests["an older sync"] = anOlderSyncDoesNotWriteItsDefinitionBack
				tests["table states"] = eachTableHasItsOwnState
				tests["a wrong password"] = aWrongPasswordIsAProblemUntilSyncSucceeds
				tests["erasure with the sink down"] = aSinkThatIsDownIsErasedByTheNextRun
				tests["erasure on emptied dates"] = anErasedUserLeavesEmptiedDates
				tests["several spellings"] = aRowJoinsOneOfSeveralSpellings
				tests["a refused date"] = aDateThatTheSinkRefusesIsErasedAndRetried
			}
			for name, test := range tests {
				t.Run(name, func(t *testing.T) { test(followMySQL(t, server)) })
			}
		})
	}
}

// storedState stands for the catalog and the tables' files.
func (f *followed) storedState() string {
	f.t.Helper()
	catalog, err := os.ReadFile(filepath.Join(f.data, "catalog.db"))
	must(f.t, err)
	state := fmt.Sprintf("%x", sha256.Sum256(catalog))
	must(f.t, filepath.WalkDir(filepath.Join(f.data, "tables"), func(_ string, entry fs.DirEntry, err error) error {
		if err == nil {
			state += " " + entry.Name()
		}
		return err
	}))
	return state
}

func (f *followed) expectRemote(query, want string) {
	f.t.Helper()
	if got := f.remote(query); got != want {
		f.t.Fatalf("%s in the database\n got %s\nwant %s", query, got, want)
	}
}

const (
	mediaLevel        = "      media: {by: [media]}\n"
	applicationsTable = `CREATE TABLE ads_media (day DATE, title VARCHAR(20));
		INSERT INTO ads_media VALUES ('2026-06-01', 'a'), ('2020-01-01', 'b'), (NULL, 'c')`
)

func (f *followed) declareAds(old, replacement string) {
	f.declare(sourceAt(f.url) + strings.Replace(adsSettings, old, replacement, 1) + withSink)
}

func (f *followed) expectApplicationsTable() {
	f.t.Helper()
	f.expectRemote("SELECT title FROM ads_media ORDER BY title", "a b c")
	f.expectRemote(
		"SELECT count(*) FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name = 'ads_media'",
		"2")
}

func theApplicationsTableIsAdoptedOnlyOnRequest(f *followed) {
	f.exec(applicationsTable)
	f.declareAds(mediaLevel, "")
	f.sync()
	f.declareAds("", "")
	f.says("ads_media", exitFailed, "doctor")
	f.says("ads_media", exitFailed, "rollup")
	f.says("ads_media", exitFailed, "rollup", "status")
	f.says("ads was not compared", exitFailed, "rollup", "verify")
	f.exits(exitFailed, "rollup", "verify", "--repair")
	f.says("Would delete the 3 rows of ads_media", exitDone, "rollup", "--adopt", "--dry-run")
	f.expectApplicationsTable()

	f.says("will delete the 3 rows of ads_media", exitDone, "rollup", "--adopt")
	f.agrees()
	f.exec("UPDATE stats SET users = 2")
	f.sync()
	f.says("Everything agrees", exitDone, "rollup", "verify")
}

func aTableThatTheApplicationMadeAgainIsLeftAlone(f *followed) {
	f.sync()
	before := f.current()
	defer f.start()()
	f.exec("UPDATE stats SET users = 2")
	f.awaitCurrentOtherThan(before)
	f.eventually(f.disagreement)
	f.exec("DROP TABLE ads_media; " + applicationsTable + "; UPDATE stats SET users = 3")
	f.awaitWords("did not make the table ads_media", "rollup", "status")
	f.expectApplicationsTable()
	f.exec("RENAME TABLE ads_media TO titles")
	f.awaitWords("Everything agrees", "rollup", "verify")
	f.agrees()
}

func aLevelThatIsAddedAgainKeepsItsTable(f *followed) {
	f.sync()
	f.declareAds(mediaLevel, "")
	f.exec("DELETE FROM stats WHERE channel = 4; UPDATE stats SET users = 2")
	f.sync()
	f.declareAds("", "")
	f.exits(exitDone, "rollup")
	f.agrees()
}

func aRollupDoesNotTakeAnothersTable(f *followed) {
	const settings = `
tables: {stats: {source: ads, key: [day, channel], date: day}}
rollups: {%s: {from: stats, metrics: {n: %s}, levels: {%s: {by: []}}, sink: ads}}`
	first := sourceAt(f.url) + fmt.Sprintf(settings, "ads", "sum(users)", "all_total")
	f.declare(first)
	f.sync()
	f.declare(sourceAt(f.url) + fmt.Sprintf(settings, "ads_all", "count(*)", "total"))
	f.says("ads_all_total", exitFailed, "rollup")
	f.expectRemote("SELECT n FROM ads_all_total ORDER BY day", "12 3 3")
	f.declare(first)
	f.exits(exitDone, "rollup")
	f.expect("SELECT n FROM ads_all_total ORDER BY day", "12 3 3")
}

// openFormat1 has the site go on from the sample of format 1, and returns the warehouse's id.
func (f *followed) openFormat1() string {
	f.t.Helper()
	dir := f.t.TempDir()
	must(
		f.t,
		exec.CommandContext(f.t.Context(), "tar", "-xzf", "testdata/format-1.tar.gz", "--no-same-owner", "-C", dir).
			Run(),
	)
	f.data = filepath.Join(dir, "embedded")
	w, err := warehouse.Open(f.t.Context(), warehouse.Options{Dir: f.data, Clock: time.Now})
	must(f.t, err)
	defer w.Close()
	return w.ID()
}

func aSinkOfFormat1KeepsWorking(f *followed) {
	const format1Table = `CREATE TABLE %s (day date, cost bigint, KEY by_date (day))
		ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_bin; INSERT INTO %[1]s VALUES ('2026-12-29', 12)`
	f.exec(`CREATE TABLE healthctl_rollups (name varchar(64) PRIMARY KEY, warehouse varchar(64) NOT NULL,
		seen bigint NOT NULL, stamp varchar(64) NOT NULL, written bigint NOT NULL);
		INSERT INTO healthctl_rollups VALUES ('ads', '%s', 0, '', 1)`, f.openFormat1())
	f.exec(format1Table, "ads_total")
	// This one has the shape of a level, but the warehouse has never had that level.
	f.exec(format1Table, "ads_other")
	// The account may do no more than write rows.
	f.exec("CREATE USER writer; GRANT SELECT, INSERT, DELETE ON * TO writer")
	settings := func(user, levels string) string {
		return sourceAt(strings.Replace(f.url, "root", user, 1)) +
			strings.Replace(sampleSettings, "levels: {", "sink: ads, levels: {"+levels, 1)
	}
	f.declare(settings("writer", ""))
	f.says("Everything agrees", exitDone, "rollup", "verify")
	f.load("spend.csv", "day,channel,cost", "2026-12-29,3,100")
	f.exits(exitDone, "rollup")
	f.expectRemote("SELECT cost FROM ads_total", "112")

	f.declare(settings("root", "other: {by: []}, "))
	f.says("did not make the table ads_other,", exitFailed, "rollup")
	f.expectRemote("SELECT cost FROM ads_other", "12")

	f.declare(settings("root", ""))
	f.exits(exitDone, "rollup")
	f.exec("DROP TABLE ads_total; "+format1Table, "ads_total")
	f.says("did not make the table ads_total", exitFailed, "rollup")
}

func checksFindASinkThatCannotBeWritten(f *followed) {
	f.exec("CREATE USER reader; GRANT SELECT ON * TO reader")
	sinkAs := func(user string) string {
		return sourceAt(f.url) + "  out:\n    url: " + strings.Replace(f.url, "root", user,
			1) + adsSettings + "    sink: out\n"
	}
	f.declare(sourceAt(f.url) + adsSettings)
	f.sync()
	f.declare(sinkAs("root"))
	const sinkState = "SELECT table_name FROM information_schema.tables WHERE table_schema = DATABASE() ORDER BY 1"
	before := f.storedState()
	f.runChecks()
	f.expectRemote(sinkState, "channels stats")
	if f.storedState() != before {
		f.t.Error("the checks wrote to the warehouse")
	}

	f.declare(sinkAs("reader"))
	out, _ := f.exits(exitFailed, "doctor")
	for line := range strings.Lines(out) {
		if _, remedy, found := strings.Cut(line, "run: "); found {
			f.exec("%s", remedy)
		}
	}
	f.exits(exitDone, "doctor")
	f.expectRemote(sinkState, "channels stats")
	f.exits(exitDone, "rollup")

	f.exec("REVOKE DELETE ON ads_total FROM reader")
	f.says("GRANT DELETE ON", exitFailed, "doctor")
	f.declare(sinkAs("root"))
	f.exec("SET GLOBAL read_only = ON")
	defer f.exec("SET GLOBAL read_only = OFF")
	f.says("read-only", exitFailed, "doctor")
}

func anOlderSyncDoesNotWriteItsDefinitionBack(f *followed) {
	const totals = "SELECT users FROM ads_total ORDER BY day"
	f.sync()
	before := f.current()
	kill := f.start()
	f.awaitCurrentOtherThan(before)
	f.declareAds("users: sum(users)", "users: 100 * sum(users)")
	f.exits(exitDone, "rollup")
	f.exec("UPDATE stats SET users = 4 WHERE channel = 4")
	f.awaitWords("Restart `healthctl sync`", "rollup", "status")
	f.awaitWords("dirty on 2026-12-02", "rollup", "status")
	f.expectRemote(totals, "1200 300 300")
	f.expect(totals, "1200 300 300")
	kill()
	f.sync()
	f.exits(exitDone, "rollup", "status")
	f.expectRemote(totals, "1200 300 400")

	f.t.Log("a new process may go back")
	f.declareAds("", "")
	f.exits(exitDone, "rollup")
	f.agrees()
}
