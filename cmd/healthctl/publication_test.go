package main

import (
	"fmt"
	"strings"
	"testing"

	"healthctl/internal/testserver"
)

const (
	loansByDay = "tables: {loans: {source: ads, key: [id], date: day}}\n"
	allLoans   = "SELECT concat_ws('/', id, n) FROM loans ORDER BY id"

	keylessPartitions = `CREATE TABLE loans (id INT, day DATE, n INT) PARTITION BY RANGE (id);
		CREATE TABLE low PARTITION OF loans FOR VALUES FROM (0) TO (100);
		ALTER TABLE loans REPLICA IDENTITY FULL;`
	twoLoans = "INSERT INTO loans (id, day, n) VALUES (1, '2026-12-01', 10), (2, '2026-12-02', 20);"
)

// runRemedies runs the statements that a failing command prints.
func (f *followed) runRemedies(args ...string) {
	f.t.Helper()
	_, said := f.exits(exitFailed, args...)
	if !strings.Contains(said, "run: ") {
		f.t.Fatalf("there is no remedy in:\n%s", said)
	}
	for line := range strings.Lines(said) {
		if _, remedy, found := strings.Cut(line, "run: "); found {
			f.exec("%s", remedy)
		}
	}
}

// writeLoans is the application's own update, which must never fail.
func (f *followed) writeLoans() {
	f.t.Helper()
	f.exec("UPDATE loans SET n = n + 1")
}

func (f *followed) mirrorsLoans() {
	f.t.Helper()
	f.sync()
	f.writeLoans()
	f.says("copied 0 rows", exitDone, "sync", "--once")
	f.expect(allLoans, f.remote(allLoans))
}

func (f *followed) publicationName() string {
	f.t.Helper()
	return f.remote("SELECT slot_name FROM pg_replication_slots WHERE database = current_database()")
}

func (f *followed) awaitIdleSlot() {
	f.t.Helper()
	f.eventually(func() string {
		return f.remote("SELECT slot_name FROM pg_replication_slots WHERE active AND database = current_database()")
	})
}

// serverState lists the publications and slots of the database.
func (f *followed) serverState() string {
	f.t.Helper()
	return f.remote(`SELECT concat(pubname, oid, xmin) FROM pg_publication
		UNION ALL SELECT concat(prrelid::regclass, oid) FROM pg_publication_rel
		UNION ALL SELECT concat(slot_name, confirmed_flush_lsn) FROM pg_replication_slots
			WHERE database = current_database()
		ORDER BY 1`)
}

func TestPostgresWritesAreNeverBlocked(t *testing.T) {
	t.Parallel()
	server := testserver.NewPostgres(t)
	for name, schema := range map[string]string{
		"a deferrable key":             "CREATE TABLE loans (id INT PRIMARY KEY DEFERRABLE, day DATE, n INT);",
		"a partition without identity": keylessPartitions,
		"no identity": `CREATE TABLE loans (id INT PRIMARY KEY, day DATE, n INT);
			ALTER TABLE loans REPLICA IDENTITY NOTHING;`,
		"a dropped identity index": `CREATE TABLE loans (id INT NOT NULL, day DATE, n INT);
			CREATE UNIQUE INDEX i ON loans (id);
			ALTER TABLE loans REPLICA IDENTITY USING INDEX i; DROP INDEX i;`,
	} {
		t.Run(name, func(t *testing.T) {
			f := followPostgres(t, server)
			// The table joins a publication that is already in use.
			f.sync()
			f.exec("%s", schema+twoLoans)
			f.declare(sourceAt(f.url) + loansByDay)
			f.exits(exitFailed, "sync", "--once")
			f.writeLoans()
			f.runRemedies("sync", "--once")
			f.mirrorsLoans()
		})
	}
	for name, test := range map[string]func(*followed){
		"an inheriting table":        anInheritingTableIsNotPublished,
		"a later partition":          aLaterPartitionIsNotPublishedUnchecked,
		"a blocking publication":     aPublicationThatBlocksWritesIsWithdrawn,
		"an identity lost":           aTableThatLosesItsIdentityIsWithdrawn,
		"exchanged keys":             exchangedKeysAreMirrored,
		"a dropped publication":      aDroppedPublicationIsMadeAgain,
		"checks":                     checksMakeNoPublication,
		"another's publication":      anotherPublicationIsLeftAlone,
		"another's slot":             anotherSlotIsLeftAlone,
		"a role that owns no table":  theOwnerPublishes,
		"a backlog over a slow link": databaseCatchesUp,
	} {
		t.Run(name, func(t *testing.T) { test(followPostgres(t, server)) })
	}
}

func TestPostgres18GeneratedColumns(t *testing.T) {
	t.Parallel()
	server := testserver.NewPostgresOf(t, testserver.Postgres18Server)
	generated := func(t *testing.T, kind string) *followed {
		f := followPostgres(t, server)
		f.exec(`CREATE TABLE loans (id INT PRIMARY KEY, day DATE, n INT, twice INT GENERATED ALWAYS AS (2 * n) %s);
			ALTER TABLE loans REPLICA IDENTITY FULL; %s`, kind, twoLoans)
		f.declare(sourceAt(f.url) + loansByDay)
		return f
	}
	t.Run("stored", func(t *testing.T) {
		f := generated(t, "STORED")
		f.mirrorsLoans()
		f.exec("ALTER PUBLICATION %s SET (publish_generated_columns = none)", f.publicationName())
		f.says("fail now", exitFailed, "doctor")
		f.mirrorsLoans()
	})
	t.Run("virtual", func(t *testing.T) {
		f := generated(t, "VIRTUAL")
		f.exits(exitFailed, "sync", "--once")
		f.writeLoans()
		f.runRemedies("sync", "--once")
		f.mirrorsLoans()
	})
	t.Run("a later partition", func(t *testing.T) { aLaterPartitionIsNotPublishedUnchecked(followPostgres(t, server)) })
}

func anInheritingTableIsNotPublished(f *followed) {
	f.exec(`CREATE TABLE loans (id INT PRIMARY KEY, day DATE, n INT); CREATE TABLE old () INHERITS (loans);
		INSERT INTO old VALUES (3, '2026-01-01', 30)`)
	f.declare(sourceAt(f.url) + loansByDay)
	f.says("inherit", exitFailed, "sync", "--once")
	f.writeLoans()
}

func (f *followed) awaitLoans() {
	f.t.Helper()
	f.eventually(func() string {
		if got, want := f.mirrored(allLoans), f.remote(allLoans); got != want {
			return fmt.Sprintf("got %s, want %s", got, want)
		}
		return ""
	})
}

// awaitWords waits until a command prints some words, however it exits.
func (f *followed) awaitWords(words string, args ...string) {
	f.t.Helper()
	f.eventually(func() string {
		if out, _ := f.command(args...).CombinedOutput(); !strings.Contains(string(out), words) {
			return fmt.Sprintf("%v does not say %q:\n%s", args, words, out)
		}
		return ""
	})
}

func aLaterPartitionIsNotPublishedUnchecked(f *followed) {
	f.exec(keylessPartitions + "ALTER TABLE low REPLICA IDENTITY FULL;" + twoLoans)
	f.declare(sourceAt(f.url) + loansByDay)
	f.mirrorsLoans()
	before := f.current()
	defer f.start()()
	f.awaitCurrentOtherThan(before)
	f.exec(`CREATE TABLE high (n INT, day DATE, id INT); INSERT INTO high VALUES (5, '2026-12-03', 100);
		ALTER TABLE loans ATTACH PARTITION high FOR VALUES FROM (100) TO (200)`)
	f.writeLoans()
	f.awaitWords("ALTER TABLE public.high REPLICA IDENTITY FULL", "rollup", "status")
	f.writeLoans()
	f.exec("ALTER TABLE high REPLICA IDENTITY FULL")
	f.awaitLoans()
	f.writeLoans()
	f.awaitLoans()
	f.exec("TRUNCATE low")
	f.awaitLoans()
}

func aPublicationThatBlocksWritesIsWithdrawn(f *followed) {
	f.exec(keylessPartitions + "ALTER TABLE low REPLICA IDENTITY FULL;" + twoLoans)
	f.declare(sourceAt(f.url) + loansByDay)
	f.sync()
	// Release 0.1.0 published the partitioned table itself.
	asRelease := fmt.Sprintf("ALTER PUBLICATION %s SET TABLE loans;", f.publicationName())
	f.exec("%s", asRelease)
	f.writeLoans()
	f.says("copied 0 rows, applied 2 changes", exitDone, "sync", "--once")
	f.exec("%s ALTER TABLE low REPLICA IDENTITY DEFAULT", asRelease)
	f.says("fail now", exitFailed, "doctor")
	f.exits(exitFailed, "sync", "--once")
	f.writeLoans()
	f.runRemedies("sync", "--once")
	f.mirrorsLoans()
}

func aTableThatLosesItsIdentityIsWithdrawn(f *followed) {
	f.exec("CREATE TABLE loans (id INT PRIMARY KEY, day DATE, n INT);" + twoLoans)
	f.declare(sourceAt(f.url) + loansByDay)
	f.sync()
	before := f.current()
	defer f.start()()
	f.awaitCurrentOtherThan(before)
	f.exec("ALTER TABLE loans REPLICA IDENTITY NOTHING")
	f.eventually(func() string { return f.remote("SELECT tablename FROM pg_publication_tables") })
	f.writeLoans()
	f.exec("ALTER TABLE loans REPLICA IDENTITY DEFAULT")
	f.awaitLoans()
}

func exchangedKeysAreMirrored(f *followed) {
	f.exec(
		"CREATE TABLE loans (id INT PRIMARY KEY DEFERRABLE, n INT, day DATE); " +
			"ALTER TABLE loans REPLICA IDENTITY FULL;" + twoLoans,
	)
	f.declare(sourceAt(f.url) + loansSettings)
	f.sync()
	f.exec("UPDATE loans SET id = id + 1")
	f.sync()
	f.expect(allLoans, "2/10 3/20")
}

func aDroppedPublicationIsMadeAgain(f *followed) {
	f.sync()
	f.exec("DROP PUBLICATION %s", f.publicationName())
	f.exec("UPDATE stats SET users = 3")
	f.says("because the publication was dropped", exitDone, "sync", "--once")
	f.agrees()
}

// runChecks runs every command that must write nothing.
func (f *followed) runChecks() {
	f.t.Helper()
	for _, line := range []string{"doctor", "status", "rollup status", "rollup verify", "rollup verify --adopt",
		"rollup --dry-run", "rollup --dry-run --adopt", "rollup --date 2026-12-01 --dry-run"} {
		if out, err := f.command(strings.Fields(line)...).CombinedOutput(); exitStatus(err) > exitFailed {
			f.t.Fatalf("%s: %v\n%s", line, err, out)
		}
	}
}

func checksMakeNoPublication(f *followed) {
	f.load("users.csv", "ssoid", "u1")
	before := f.storedState()
	f.runChecks()
	if got := f.serverState(); got != "" || f.storedState() != before {
		f.t.Fatalf("the checks wrote to the warehouse, or made %q", got)
	}
	f.sync()
	f.awaitIdleSlot()
	f.exec("CREATE TABLE loans (id INT PRIMARY KEY); UPDATE stats SET users = 1")
	f.declare(
		sourceAt(f.url) + strings.Replace(adsSettings, "tables:", "tables:\n  loans: {source: ads, key: [id]}", 1))
	before = f.serverState() + f.storedState()
	f.runChecks()
	if after := f.serverState() + f.storedState(); after != before {
		f.t.Errorf("before: %s\nafter:  %s", before, after)
	}
}

func anotherPublicationIsLeftAlone(f *followed) {
	f.sync()
	f.awaitIdleSlot()
	f.exec("DROP PUBLICATION %[1]s; CREATE PUBLICATION %[1]s FOR TABLE channels WITH (publish = 'insert')",
		f.publicationName())
	before := f.serverState()
	f.says("left alone", exitFailed, "sync", "--once")
	if after := f.serverState(); after != before {
		f.t.Errorf("before: %s\nafter:  %s", before, after)
	}
}

func anotherSlotIsLeftAlone(f *followed) {
	f.sync()
	f.awaitIdleSlot()
	name := f.publicationName()
	f.exec("SELECT pg_drop_replication_slot('%s')", name)
	f.exec("SELECT pg_create_physical_replication_slot('%s')", name)
	f.says("left alone", exitFailed, "sync", "--once")
	if got := f.remote(
		fmt.Sprintf("SELECT slot_type FROM pg_replication_slots WHERE slot_name = '%s'", name)); got != "physical" {
		f.t.Errorf("the slot is %q", got)
	}
}

func theOwnerPublishes(f *followed) {
	f.exec(`CREATE TABLE loans (id INT PRIMARY KEY, day DATE, n INT) PARTITION BY RANGE (id);
		CREATE TABLE low PARTITION OF loans FOR VALUES FROM (0) TO (100); %s
		CREATE ROLE follower LOGIN REPLICATION; GRANT SELECT ON loans TO follower`, twoLoans)
	f.declare(sourceAt(strings.Replace(f.url, "postgres@", "follower@", 1)) + loansByDay)
	f.runRemedies("sync", "--once")
	f.mirrorsLoans()
	f.exec(
		"CREATE TABLE high PARTITION OF loans FOR VALUES FROM (100) TO (200); INSERT INTO loans VALUES (100, " +
			"'2026-12-03', 1)",
	)
	f.mirrorsLoans()
}
