package main

import (
	"strings"
)

const (
	notesSchema = `CREATE TABLE notes (id INT PRIMARY KEY, day DATE, ssoid VARCHAR(20), note TEXT);
		INSERT INTO notes VALUES (1, '2026-12-01', 'ann', 'a'), (2, '2026-12-02', 'bob', 'b')`
	notesSettings = `
tables: {notes: {source: ads, key: [id], date: day}}
rollups: {notes: {from: notes, metrics: {n: count(*)}, levels: {text: {by: [note]}}, sink: out}}`
	noteLengths = "SELECT char_length(note) FROM notes_text ORDER BY day, 1"
	primaryKeys = `SELECT count(*) FROM information_schema.statistics
		WHERE table_schema = DATABASE() AND table_name = 'notes_text' AND index_name = 'PRIMARY'`
)

func (f *followed) declareNotes(sinkUser string) {
	f.declare(sourceAt(f.url) + "  out:\n    url: " + strings.Replace(f.url, "root", sinkUser, 1) + notesSettings)
}

// requirePrimaryKeys has the server refuse tables without one, until the test ends.
func (f *followed) requirePrimaryKeys() {
	setting := "sql_require_primary_key"
	if strings.Contains(f.remote("SELECT version()"), "MariaDB") {
		setting = "innodb_force_primary_key"
	}
	f.exec("SET GLOBAL %s = ON", setting)
	f.t.Cleanup(func() {
		_, err := f.db.Exec("SET GLOBAL " + setting + " = OFF") //nolint:noctx // the test's context has ended
		must(f.t, err)
	})
}

func grantsComeFirstAndALongValueHoldsUpNoDate(f *followed) {
	f.exec(notesSchema + "; CREATE USER noter; GRANT SELECT ON * TO noter")
	f.declareNotes("noter")
	f.says("GRANT INSERT, DELETE, CREATE ON", exitFailed, "sync")
	f.runRemedies("sync", "--once")
	f.says("never copied", exitFailed, "rollup", "status")
	f.exec("UPDATE notes SET note = repeat('é', 20000) WHERE id = 1")
	f.sync()
	f.expectRemote(noteLengths, "20000 1")
	f.expectRemote(primaryKeys, "1")
	// The key is not among the columns.
	f.exec("SELECT * FROM notes_text UNION ALL SELECT day, note, n FROM notes_text")

	f.t.Log("a table as release 0.1.0 made it")
	f.exec("UPDATE notes SET note = 'a' WHERE id = 1")
	f.sync()
	f.exec("ALTER TABLE notes_text DROP COLUMN _healthctl_id, MODIFY note varchar(512)")
	f.requirePrimaryKeys()
	f.exec(`INSERT INTO notes VALUES (3, '2026-12-01', 'cy', repeat('é', 512)),
		(4, '2026-12-02', 'cy', repeat('x', 513)), (5, '2026-12-03', 'cy', 'ccc')`)
	f.says("GRANT ALTER ON", exitFailed, "sync", "--once")
	f.expectRemote(noteLengths, "1 512 1 3")
	f.says("dirty on 2026-12-02\n", exitFailed, "rollup", "status")
	f.runRemedies("rollup")
	f.sync()
	f.expectRemote(noteLengths, "1 512 1 513 3")
	f.expectRemote(primaryKeys, "1")
	f.exits(exitDone, "rollup", "status")

	f.t.Log("a new table, for an account that cannot use the database yet")
	f.exec("DROP TABLE notes_text; CREATE USER stranger")
	f.declareNotes("stranger")
	f.runRemedies("sync", "--once")
	f.sync()
	f.expectRemote(noteLengths, "1 512 1 513 3")
}

func aDateThatTheSinkRefusesIsErasedAndRetried(f *followed) {
	f.exec(notesSchema)
	f.declareNotes("root")
	f.sync()
	f.exec(`ALTER TABLE notes_text ADD CONSTRAINT polite CHECK (note <> 'bad');
		INSERT INTO notes VALUES (3, '2026-12-02', 'cy', 'bad'), (4, '2026-12-01', 'cy', 'good')`)
	f.says("cannot write 2026-12-02", exitFailed, "sync", "--once")
	f.expectRemote("SELECT note FROM notes_text ORDER BY 1", "a b good")
	f.exits(exitDone, "users", "erase", "bob")
	f.expectRemote("SELECT note FROM notes_text ORDER BY 1", "a good")

	defer f.start()()
	awaitNotes := func(want string) {
		f.eventually(func() string {
			if got := f.remote("SELECT note FROM notes_text ORDER BY 1"); got != want {
				return "the sink has " + got + ", want " + want
			}
			return ""
		})
	}
	f.exec("INSERT INTO notes VALUES (5, '2026-12-03', 'cy', 'later')")
	awaitNotes("a good later")
	f.exec("ALTER TABLE notes_text DROP CONSTRAINT polite")
	awaitNotes("a bad good later")
}
