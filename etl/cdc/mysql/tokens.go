package mysql

import (
	"regexp"
	"slices"
	"strings"
)

const (
	// The server runs the code in /*! … */ and /*M! … */, so only the two ends of those count as comments.
	commentPattern    = `/\*M?!\d*|/\*.*?\*/|--\s[^\n]*|#[^\n]*|\*/`
	quotedNamePattern = "`(?:[^`]|``)*`"
	stringPattern     = `'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"`
	wordPattern       = `[\w$\x{80}-\x{10FFFF}]+`
)

var (
	commentRegexp = regexp.MustCompile(`^(?s:` + commentPattern + `)`)
	tokenRegexp   = regexp.MustCompile(
		`(?s)` + commentPattern + `|` + quotedNamePattern + `|` + stringPattern + `|` + wordPattern + `|\S`)
)

// tokens is a statement's words, quoted names, strings and punctuation, without its comments.
// Its methods ignore letter case.
type tokens []string

func tokenize(statement string) tokens {
	return slices.DeleteFunc(tokenRegexp.FindAllString(statement, -1), commentRegexp.MatchString)
}

// is reports whether there is a token at i, and it is one of the words.
func (t tokens) is(i int, words ...string) bool {
	if i < 0 || i >= len(t) {
		return false
	}
	return slices.ContainsFunc(words, func(word string) bool { return strings.EqualFold(t[i], word) })
}

// index returns the position of the first token that is one of the words, or -1.
func (t tokens) index(words ...string) int {
	for i := range t {
		if t.is(i, words...) {
			return i
		}
	}
	return -1
}

func (t tokens) has(words ...string) bool { return t.index(words...) >= 0 }

// hasPair reports whether first is anywhere followed directly by one of second.
func (t tokens) hasPair(first string, second ...string) bool {
	for i := range t {
		if t.is(i, first) && t.is(i+1, second...) {
			return true
		}
	}
	return false
}

// name returns the token at i without its quotes.
func (t tokens) name(i int) string { return strings.Trim(t[i], "`\"") }

// findTable returns where a table is first named, or -1.
// A name without a database in front counts only if inCurrentDatabase is set.
func (t tokens) findTable(database, table string, inCurrentDatabase bool) int {
	for i := range t {
		if !strings.EqualFold(t.name(i), table) || t.is(i+1, ".") {
			continue
		}
		matches := inCurrentDatabase
		if t.is(i-1, ".") {
			matches = i > 1 && t.name(i-2) == database
		}
		if matches {
			return i
		}
	}
	return -1
}

// isTarget reports whether the name at i is the table that an ALTER TABLE or a CREATE TABLE acts on.
// A temporary table of that name is another table.
func (t tokens) isTarget(i int) bool {
	const maxLeadingKeywords = 8
	if t.is(i-1, ".") {
		i -= 2
	}
	return i <= maxLeadingKeywords && t.is(i-1, "TABLE", "EXISTS") && !t[:i].has("TEMPORARY")
}

// droppedNames returns the name that follows each DROP.
func (t tokens) droppedNames() (names []string) {
	for i := range t {
		if !t.is(i, "DROP") {
			continue
		}
		next := i + 1
		for t.is(next, "COLUMN", "IF", "EXISTS") {
			next++
		}
		if next < len(t) {
			names = append(names, t.name(next))
		}
	}
	return names
}
