package collate

import (
	"regexp"
	"slices"
	"strings"
)

type kind int

const (
	other kind = iota
	// name is a keyword, a function or a column, with any table before it.
	name
	literal
	operator
	// group is a pair of brackets, with the tokens between them.
	group
)

// token is a piece of an expression. The tokens, joined again, give the expression exactly.
type token struct {
	kind kind
	// space is the white space and the comments before it.
	space, text string
	// inner and closing are set for a group, whose text is the opening bracket.
	inner   tokens
	closing string
	// column is set for the name of a text column.
	column *Column
}

type tokens []*token

const identifier = `(?:"(?:[^"]|"")*"|[\pL_][\pL\pN_$]*)`

var (
	identifierPattern = regexp.MustCompile(identifier)
	tokenPattern      = regexp.MustCompile(`(?s)^((?:\s|--[^\n]*|/\*.*?\*/)*)(?:` +
		`([eE]'(?:\\.|''|[^'])*'|\$\$.*?\$\$|\d\w*)|` +
		`(` + identifier + `(?:\.` + identifier + `)*)|` +
		`('(?:[^']|'')*')|` +
		`(<>|[!<>=]=|::|[-+*/%<>=|&^~!@.])|` +
		`(.|$))`)
	// kindsByGroup gives the kind of each alternative of tokenPattern.
	kindsByGroup = []kind{other, name, literal, operator, other}
)

// tokenize reads up to the first closing bracket that has no opening one, and returns the text after that.
func tokenize(text string) (list tokens, closing, rest string) {
	for text != "" {
		match := tokenPattern.FindStringSubmatch(text)
		text = text[len(match[0]):]
		t := &token{space: match[1], text: match[0][len(match[1]):]}
		t.kind = kindsByGroup[slices.Index(match[2:], t.text)]
		switch t.text {
		case ")", "]", "}":
			return list, match[0], text
		case "(", "[", "{":
			t.kind = group
			t.inner, t.closing, text = tokenize(text)
		}
		list = append(list, t)
	}
	return list, "", ""
}

func (t *token) String() string { return t.space + t.text + t.inner.String() + t.closing }

// is reports whether the token is one of some keywords or signs, which are given in lower case.
func (t *token) is(words ...string) bool { return slices.Contains(words, strings.ToLower(t.text)) }

// replace puts SQL in the token's place.
func (t *token) replace(sql string) { *t = token{space: t.space + " ", text: sql + " "} }

// qualifiedName splits a name into its table, which may be empty, and its last part.
func (t *token) qualifiedName() (table, column string) {
	for _, part := range identifierPattern.FindAllString(t.text, -1) {
		if strings.HasPrefix(part, `"`) {
			part = strings.ReplaceAll(part[1:len(part)-1], `""`, `"`)
		}
		table, column = column, part
	}
	return table, column
}

func (list tokens) String() string {
	var text strings.Builder
	for _, t := range list {
		text.WriteString(t.String())
	}
	return text.String()
}

// at returns an empty token for a position outside the list.
func (list tokens) at(i int) *token {
	if i < 0 || i >= len(list) {
		return &token{}
	}
	return list[i]
}

// split returns the parts between commas.
func (list tokens) split() (parts []tokens) {
	start := 0
	for i, t := range list {
		if t.is(",") {
			parts = append(parts, list[start:i])
			start = i + 1
		}
	}
	return append(parts, list[start:])
}

// lastColumn returns the last text column that the tokens mention, or nil.
func (list tokens) lastColumn() (last *Column) {
	for _, t := range list {
		if t.column != nil {
			last = t.column
		} else if inner := t.inner.lastColumn(); inner != nil {
			last = inner
		}
	}
	return last
}
