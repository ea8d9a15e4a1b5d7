package ddl

import (
	"fmt"
	"slices"
	"strings"
)

func (t tokens) effectOfAlter(table tableName) Effect {
	target := t.target()
	if target < 0 || target >= len(t) {
		return Effect{}
	}
	clauses := t.clausesAfter(target)
	switch {
	case slices.ContainsFunc(clauses, tokens.renamesTable):
		return replace(renamed)
	case t.hasPair("EXCHANGE", "PARTITION"), t.hasPair("CONVERT", "PARTITION", "TABLE"):
		return replace("its partitions were changed")
	case !t.names(target, table):
		return Effect{}
	case t.changesPartitions():
		return replace("its partitions were changed")
	case t[:target].has("IGNORE"):
		return recopy("ALTER IGNORE may have dropped rows")
	}
	effect := Effect{Altered: true}
	for _, clause := range clauses {
		if !clause.addTo(&effect) {
			return recopy(fmt.Sprintf("its change %q is not known to leave its rows alone", clause.summary()))
		}
	}
	return effect
}

// clausesAfter returns the clauses of an ALTER TABLE, given the position of the table's name.
func (t tokens) clausesAfter(target int) []tokens {
	rest := t[target+1:]
	if rest.is(0, "NOWAIT") {
		rest = rest[1:]
	} else if rest.is(0, "WAIT") && len(rest) > 1 {
		rest = rest[2:]
	}
	// A list of partitions has commas that end no clause.
	if rest.is(1, "PARTITION") {
		return []tokens{rest}
	}
	return rest.split()
}

func (t tokens) renamesTable() bool { return t.is(0, "RENAME") && !t.is(1, "COLUMN", "INDEX", "KEY") }

// changesPartitions reports whether an ALTER may add or remove rows by whole partitions or files.
func (t tokens) changesPartitions() bool {
	// A partition by list loses the rows whose values its new list leaves out. One by range must keep its bounds.
	reorganizesLists := t.hasPair("REORGANIZE", "PARTITION") && t.hasPair("VALUES", "IN")
	return reorganizesLists ||
		t.hasPair("DROP", "PARTITION") ||
		t.hasPair("TRUNCATE", "PARTITION") ||
		t.hasPair("DISCARD", "TABLESPACE", "PARTITION") ||
		t.hasPair("IMPORT", "TABLESPACE", "PARTITION")
}

// harmlessOptions begin the clauses that set an option of the table, or of the statement itself.
var harmlessOptions = []string{
	"ALGORITHM", "LOCK", "FORCE", "COMMENT", "AUTO_INCREMENT", "ROW_FORMAT", "KEY_BLOCK_SIZE", "ENGINE",
	"STATS_AUTO_RECALC", "STATS_PERSISTENT", "STATS_SAMPLE_PAGES", "DEFAULT", "CHARACTER", "CHARSET", "COLLATE",
	"ENABLE", "DISABLE",
}

// addTo notes what a clause of an ALTER TABLE does. It is the list of the harmless changes,
// and reports false for any other.
func (t tokens) addTo(effect *Effect) bool {
	switch {
	case t.is(1, "PARTITION"):
		return t.is(0, "ADD", "REORGANIZE", "COALESCE", "ANALYZE", "CHECK", "OPTIMIZE", "REBUILD")
	case t.has("PARTITION", "PARTITIONING", "VERSIONING", "PERIOD", "PRIMARY", "COMPRESSED"):
		return false
	case t.is(0, "ADD"):
		return t.addsNoValues()
	case t.is(0, "DROP") && t.is(1, "FOREIGN", "CONSTRAINT"):
		// The key may have cascaded before it was dropped, and nothing shows that any more.
		return false
	case t.is(0, "DROP"):
		if !t.is(1, "INDEX", "KEY", "CHECK") {
			effect.Dropped = append(effect.Dropped, t.operands().name(0))
		}
		return true
	case t.is(0, "MODIFY", "CHANGE"):
		column, understood := t.modifiedColumn()
		effect.Modified = append(effect.Modified, column)
		return understood
	case t.is(0, "RENAME"):
		return t.is(1, "INDEX", "KEY")
	case t.is(0, "ALTER"):
		// It sets a default, or whether a column or an index is visible.
		return true
	default:
		return t.is(0, harmlessOptions...) && (!t.has("ENGINE") || t.has("InnoDB"))
	}
}

// addsNoValues reports whether an ADD leaves the rows as they are. A new column must be NULL in all of them.
func (t tokens) addsNoValues() bool {
	if t.has("REFERENCES") {
		return t.is(1, "CONSTRAINT", "FOREIGN") && !t.has("CASCADE", "SET")
	}
	if t.is(1, "INDEX", "KEY", "UNIQUE", "FULLTEXT", "SPATIAL", "CHECK", "CONSTRAINT") {
		return true
	}
	for i := range t {
		if t.is(i, "DEFAULT") && !t.is(i+1, "NULL") {
			return false
		}
	}
	// With some settings of the server, a TIMESTAMP gets a default that the statement does not show.
	return !t.hasPair("NOT", "NULL") && !t.has("AS", "AUTO_INCREMENT", "SERIAL", "TIMESTAMP")
}

// operands returns what follows the verb of a clause about one column.
func (t tokens) operands() tokens {
	rest := t[1:]
	for rest.is(0, "COLUMN", "IF", "EXISTS") {
		rest = rest[1:]
	}
	return rest
}

// modifiedColumn reads a MODIFY or a CHANGE. It reports false if that renames the column, or has its values generated.
func (t tokens) modifiedColumn() (Column, bool) {
	rest := t.operands()
	if t.is(0, "CHANGE") {
		if len(rest) < 2 || rest.name(0) != rest.name(1) {
			return Column{}, false
		}
		rest = rest[1:]
	}
	if len(rest) < 2 || rest.has("AS", "AUTO_INCREMENT", "SERIAL", "ASCII", "UNICODE") {
		return Column{}, false
	}
	c := Column{Name: rest.name(0), Type: rest[1:].columnType(), NotNull: rest.hasPair("NOT", "NULL")}
	for i := 2; i < len(rest); i++ {
		if rest.is(i, "CHARSET", "COLLATE") || rest.is(i, "SET") && rest.is(i-1, "CHARACTER", "CHAR") {
			c.Charset, _, _ = strings.Cut(strings.ToLower(rest.name(i+1)), "_")
		}
	}
	return c, true
}

// summary returns the first words of a clause. It leaves out the rest, which may hold values.
func (t tokens) summary() string {
	const maxWords = 3
	return strings.Join(t[:min(len(t), maxWords)], " ")
}
