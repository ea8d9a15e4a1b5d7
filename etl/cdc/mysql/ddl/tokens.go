package ddl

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
	isIgnored := func(token string) bool { return token == ";" || commentRegexp.MatchString(token) }
	return slices.DeleteFunc(tokenRegexp.FindAllString(statement, -1), isIgnored)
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

// name returns the token at i without its quotes, or "" if there is none.
func (t tokens) name(i int) string {
	if i < 0 || i >= len(t) {
		return ""
	}
	token := t[i]
	if quote := token[:1]; len(token) > 1 && (quote == "`" || quote == `"`) {
		return strings.ReplaceAll(token[1:len(token)-1], quote+quote, quote)
	}
	return token
}

// tableName is a table that a statement may name.
type tableName struct {
	database, name string
	// inCurrentDatabase says that a name without a database in front means this table.
	inCurrentDatabase bool
}

// names reports whether the token at i is the name of a table.
func (t tokens) names(i int, table tableName) bool {
	if !strings.EqualFold(t.name(i), table.name) || t.is(i+1, ".") {
		return false
	}
	if t.is(i-1, ".") {
		return strings.EqualFold(t.name(i-2), table.database)
	}
	return table.inCurrentDatabase
}

func (t tokens) mentions(table tableName) bool {
	for i := range t {
		if t.names(i, table) {
			return true
		}
	}
	return false
}

// depthChange returns by how much a token changes the number of open parentheses.
func depthChange(token string) int {
	switch token {
	case "(":
		return 1
	case ")":
		return -1
	default:
		return 0
	}
}

// inParentheses returns the tokens between the parenthesis at open and the one that closes it.
func (t tokens) inParentheses(open int) tokens {
	depth := 0
	for i := open; i >= 0 && i < len(t); i++ {
		depth += depthChange(t[i])
		if depth == 0 {
			return t[open+1 : i]
		}
	}
	return nil
}

// split cuts a list at the commas that are not in parentheses. It leaves out empty items.
func (t tokens) split() (items []tokens) {
	depth, start := 0, 0
	for i, token := range t {
		depth += depthChange(token)
		if token == "," && depth == 0 {
			items = append(items, t[start:i])
			start = i + 1
		}
	}
	items = append(items, t[start:])
	return slices.DeleteFunc(items, func(item tokens) bool { return len(item) == 0 })
}
