package mysql

import "healthctl/etl/cdc/change"

// Statements are classified by their tokens, and not by a full parser. TiDB's parser, even in its MariaDB mode,
// refuses ordinary MariaDB statements that change no row, such as ALTER ONLINE TABLE, ALTER TABLE … NOWAIT,
// a new UUID or INET6 column, and CREATE TRIGGER. Each of those would then cost a copy of the whole table.

// Effect is what a statement in the log does to one table.
type Effect struct {
	// Altered says that the table's columns may have changed, but not its rows.
	Altered bool
	// Dropped lists the names that the statement drops. They include columns, but also indexes and the like.
	Dropped []string
	// Resync has a reason if the table's rows may have changed without row events.
	Resync change.ResyncRequest
}

// EffectOn returns what a statement does to database.table. The statement ran in currentDatabase.
// An unclear case gives a resync, which costs a copy but never a wrong figure.
func EffectOn(statement, currentDatabase, database, table string) Effect {
	t := tokenize(statement)
	if t.is(0, "SET") && t.is(1, "STATEMENT") {
		t = t[t.index("FOR")+1:]
	}
	// recopy is for a statement that changes values, and replace for one that may remove rows in bulk.
	recopy := func(reason string) Effect {
		return Effect{Resync: change.ResyncRequest{Table: table, Reason: reason}}
	}
	replace := func(reason string) Effect {
		return Effect{Resync: change.ResyncRequest{
			Table: table, Reason: reason, Archives: true, Truncates: t.is(0, "TRUNCATE"),
		}}
	}
	at := t.findTable(database, table, currentDatabase == database)
	alters := t.is(0, "ALTER")
	switch {
	case t.dropsDatabase(database):
		return replace("its database was dropped")
	case at < 0:
		return Effect{}
	case t.is(0, "TRUNCATE"):
		return replace("it was emptied by TRUNCATE")
	case t.is(0, "RENAME"), alters && t.renamesTable(at):
		return replace("a table was swapped in or out by RENAME")
	case t.dropsOrCreatesTable(at):
		return replace("it was dropped or made anew")
	case alters && t.changesPartitions():
		return replace("its partitions were changed")
	case alters && t.isTarget(at) && t.rewritesColumns():
		return recopy("a column was renamed or converted")
	case alters && t.isTarget(at):
		return Effect{Altered: true, Dropped: t.droppedNames()}
	case t.is(0, "INSERT", "UPDATE", "DELETE", "REPLACE", "LOAD", "WITH", "REPAIR"):
		return recopy("a change was logged as a statement, not as rows; binlog_format must be ROW for every connection")
	default:
		return Effect{}
	}
}

func (t tokens) dropsDatabase(database string) bool {
	return t.is(0, "DROP") && t.is(1, "DATABASE", "SCHEMA") && t.findTable("", database, true) >= 0
}

// renamesTable reports whether an ALTER renames a table to or from the name at a position.
func (t tokens) renamesTable(at int) bool {
	if t.hasPair("RENAME", "TO", "AS") || t.is(at-1, "RENAME") {
		return true
	}
	return t.is(at+1, "RENAME") && !t.is(at+2, "COLUMN", "INDEX", "KEY")
}

func (t tokens) dropsOrCreatesTable(at int) bool {
	if t.is(0, "DROP") {
		return t.is(1, "TABLE", "TABLES")
	}
	return t.is(0, "CREATE") && t.isTarget(at) && !t.hasPair("NOT", "EXISTS")
}

// changesPartitions reports whether an ALTER adds or removes rows by whole partitions or files.
func (t tokens) changesPartitions() bool {
	return t.hasPair("DROP", "PARTITION") ||
		t.hasPair("TRUNCATE", "PARTITION") ||
		t.hasPair("CONVERT", "PARTITION", "TABLE") ||
		t.has("EXCHANGE", "TABLESPACE")
}

// rewritesColumns reports whether an ALTER may rename columns, or change values. With IGNORE, it may also drop rows.
func (t tokens) rewritesColumns() bool {
	return t.has("CHANGE", "IGNORE") || t.hasPair("RENAME", "COLUMN") || t.hasPair("CONVERT", "TO")
}
