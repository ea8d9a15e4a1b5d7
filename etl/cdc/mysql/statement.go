package mysql

import (
	"regexp"
	"slices"
	"strings"

	"healthctl/etl/cdc/change"
)

// Effect is what a statement in the log does to one table.
type Effect struct {
	// Altered says that its columns may have changed, but not its rows.
	Altered bool
	// Dropped lists what it drops by name: columns, among other things.
	Dropped []string
	// ResyncRequest has a reason if the table's rows may have changed without row events.
	Doubt change.ResyncRequest
}

var (
	// Code in /*! … */ and /*M! … */ is run, so only its opening is a comment.
	comment = regexp.MustCompile(`^(?s:/\*M?!\d*|/\*.*?\*/|--\s[^\n]*|#[^\n]*|\*/)`)
	token   = regexp.MustCompile("(?s)/\\*M?!\\d*|/\\*.*?\\*/|--\\s[^\\n]*|#[^\\n]*|\\*/|`(?:[^`]|``)*`|'(?:[^'\\\\]|\\\\.)*'|\"(?:[^\"\\\\]|\\\\.)*\"|[\\w$\\x{80}-\\x{10FFFF}]+|\\S")
)

// words is a statement's tokens, without its comments.
type words []string

func tokenise(statement string) words {
	return slices.DeleteFunc(token.FindAllString(statement, -1), comment.MatchString)
}

func (w words) is(i int, options ...string) bool {
	return i >= 0 && i < len(w) && slices.ContainsFunc(options, func(o string) bool { return strings.EqualFold(w[i], o) })
}

func (w words) has(options ...string) bool {
	for i := range w {
		if w.is(i, options...) {
			return true
		}
	}
	return false
}

func (w words) follows(first string, second ...string) bool {
	for i := range w {
		if w.is(i, first) && w.is(i+1, second...) {
			return true
		}
	}
	return false
}

func (w words) name(i int) string { return strings.Trim(w[i], "`\"") }

// mention returns where a table is first named, or -1. local says that its database is the statement's own.
func (w words) mention(database, table string, local bool) int {
	for i := range w {
		qualified := w.is(i-1, ".")
		if strings.EqualFold(w.name(i), table) && !w.is(i+1, ".") && (qualified && i > 1 && w.name(i-2) == database || !qualified && local) {
			return i
		}
	}
	return -1
}

// subject reports whether the name at i is the one that ALTER TABLE or CREATE TABLE acts on.
func (w words) subject(i int) bool {
	if w.is(i-1, ".") {
		i -= 2
	}
	return i <= 8 && w.is(i-1, "TABLE", "EXISTS") && !w[:i].has("TEMPORARY")
}

// EffectOn reads a statement, run in the database current, for what it does to
// database.table. It errs towards doubt, which costs a copy and never a wrong figure.
func EffectOn(statement, current, database, table string) Effect {
	w := tokenise(statement)
	if w.is(0, "SET") && w.is(1, "STATEMENT") {
		w = w[slices.IndexFunc(w, func(word string) bool { return strings.EqualFold(word, "FOR") })+1:]
	}
	doubt := func(reason string, archives bool) Effect {
		return Effect{Doubt: change.ResyncRequest{Table: table, Reason: reason, Archives: archives, Truncates: w.is(0, "TRUNCATE")}}
	}
	switch at := w.mention(database, table, current == database); {
	case w.is(0, "DROP") && w.is(1, "DATABASE", "SCHEMA") && w.mention("", database, true) >= 0:
		return doubt("its database was dropped", true)
	case at < 0:
	case w.is(0, "TRUNCATE"):
		return doubt("it was emptied by TRUNCATE", true)
	case w.is(0, "RENAME") || w.is(0, "ALTER") && (w.follows("RENAME", "TO", "AS") || w.is(at-1, "RENAME") || w.is(at+1, "RENAME") && !w.is(at+2, "COLUMN", "INDEX", "KEY")):
		return doubt("a table was swapped in or out by RENAME", true)
	case w.is(0, "DROP") && w.is(1, "TABLE", "TABLES") || w.is(0, "CREATE") && w.subject(at) && !w.follows("NOT", "EXISTS"):
		return doubt("it was dropped or made anew", true)
	case w.is(0, "ALTER") && (w.follows("DROP", "PARTITION") || w.follows("TRUNCATE", "PARTITION") || w.has("EXCHANGE", "TABLESPACE") || w.follows("CONVERT", "PARTITION", "TABLE")):
		return doubt("its partitions were changed", true)
	case w.is(0, "ALTER") && w.subject(at) && (w.has("CHANGE", "IGNORE") || w.follows("RENAME", "COLUMN") || w.follows("CONVERT", "TO")):
		return doubt("a column was renamed or converted", false)
	case w.is(0, "ALTER") && w.subject(at):
		return Effect{Altered: true, Dropped: w.dropped()}
	case w.is(0, "INSERT", "UPDATE", "DELETE", "REPLACE", "LOAD", "WITH", "REPAIR"):
		return doubt("a change was logged as a statement, not as rows; binlog_format must be ROW for every connection", false)
	}
	return Effect{}
}

func (w words) dropped() (names []string) {
	for i := range w {
		for next := i + 1; w.is(i, "DROP") && next < len(w); next++ {
			if !w.is(next, "COLUMN", "IF", "EXISTS") {
				names = append(names, w.name(next))
				break
			}
		}
	}
	return names
}

func (f *follower) statement(current, text string) error {
	switch verb, rest, _ := strings.Cut(text, " "); {
	case verb == "BEGIN":
		f.open, f.alone = true, false
		return nil
	case verb == "XA":
		return f.xa(rest)
	case verb == "ROLLBACK":
		// Rows are logged before a rollback only if some engine could not undo them.
		f.open = f.open && rest != ""
		for _, table := range f.written {
			if err := f.doubt(change.ResyncRequest{Table: table, Reason: "a transaction was partly rolled back"}); err != nil {
				return err
			}
		}
		return nil
	case verb == "COMMIT" || f.alone:
		f.open = false
	}
	clear(f.layouts)
	for _, table := range f.server.tables {
		if err := f.affect(table, EffectOn(text, current, f.server.config.DBName, table)); err != nil {
			return err
		}
	}
	return nil
}

func (f *follower) affect(table string, e Effect) error {
	if e.Doubt.Reason != "" {
		return f.doubt(e.Doubt)
	}
	if !e.Altered || f.replaying() {
		return nil
	}
	present, _, err := f.server.columns(f.ctx, table)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(present, func(c column) bool { return words(e.Dropped).has(c.Name) }) {
		return f.doubt(change.ResyncRequest{Table: table, Reason: "a column was dropped and added again"})
	}
	return f.sink.Altered(table)
}

func (f *follower) xa(rest string) error {
	verb, id, _ := strings.Cut(rest, " ")
	switch verb {
	case "START":
		f.open, f.alone, f.branch = true, false, &branch{start: f.mark}
	case "END":
		if f.branch != nil {
			f.branch.id = id
		}
	case "COMMIT", "ROLLBACK":
		b, known := f.prepared[id]
		delete(f.prepared, id)
		if f.open = false; verb == "ROLLBACK" {
			return nil
		} else if !known {
			return f.doubt(change.ResyncRequest{Reason: "an XA transaction committed that was prepared before the log was followed"})
		}
		return f.commitBranch(b)
	}
	return nil
}
