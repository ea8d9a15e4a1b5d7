package ddl

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// Column is a column as a statement defines it.
type Column struct {
	Name    string
	Type    Type
	NotNull bool
	// Charset is empty if the statement leaves it to the table's default.
	Charset string
}

// Type is a column's type, in one form for all the ways to write it.
type Type struct {
	name string
	// arguments are a length, digits and a scale, or the members of an ENUM or a SET.
	arguments []string
	unsigned  bool
}

// ParseType reads a type, such as "decimal(12,2) unsigned".
func ParseType(text string) Type { return tokenize(text).columnType() }

var typeAliases = map[string]string{"integer": "int", "numeric": "decimal", "bool": "tinyint", "boolean": "tinyint"}

// In each of these lists, a type holds every value of the earlier ones.
var (
	integerTypes = []string{"tinyint", "smallint", "mediumint", "int", "bigint"}
	textTypes    = []string{"tinytext", "text", "mediumtext", "longtext"}
)

func (t tokens) columnType() Type {
	name := strings.ToLower(t.name(0))
	parsed := Type{name: cmp.Or(typeAliases[name], name), unsigned: t.has("UNSIGNED", "ZEROFILL")}
	// The argument of an integer type is only a width for display.
	if t.is(1, "(") && !slices.Contains(integerTypes, parsed.name) {
		for _, argument := range t.inParentheses(1).split() {
			parsed.arguments = append(parsed.arguments, strings.Join(argument, ""))
		}
	}
	return parsed
}

// Equal reports whether two types are the same.
func (t Type) Equal(other Type) bool {
	return t.name == other.name && t.unsigned == other.unsigned && slices.Equal(t.arguments, other.arguments)
}

// Holds reports whether a column keeps every value as it is when its type changes from old to t.
func (t Type) Holds(old Type) bool {
	switch {
	case t.Equal(old):
		return true
	case t.unsigned != old.unsigned:
		return false
	case t.name != old.name:
		return follows(integerTypes, old.name, t.name) || follows(textTypes, old.name, t.name)
	}
	switch t.name {
	case "varchar", "char", "varbinary", "datetime", "timestamp":
		return t.number(0) >= old.number(0)
	case "decimal":
		return t.number(1) >= old.number(1) && t.number(0)-t.number(1) >= old.number(0)-old.number(1)
	case "enum", "set":
		return len(t.arguments) > len(old.arguments) && slices.Equal(t.arguments[:len(old.arguments)], old.arguments)
	default:
		return false
	}
}

// follows reports whether a list has both names, in that order.
func follows(list []string, earlier, later string) bool {
	at := slices.Index(list, earlier)
	return at >= 0 && slices.Contains(list[at:], later)
}

// number returns a numeric argument, or 0 if there is none.
func (t Type) number(i int) int {
	if i >= len(t.arguments) {
		return 0
	}
	n, _ := strconv.Atoi(t.arguments[i])
	return n
}

// Members returns the labels of an ENUM or a SET, and nil for any other type.
func (t Type) Members() (labels []string, isSet bool) {
	if t.name != "enum" && t.name != "set" {
		return nil, false
	}
	unescape := strings.NewReplacer("''", "'", `\\`, `\`, `\'`, "'")
	for _, quoted := range t.arguments {
		labels = append(labels, unescape.Replace(strings.TrimSuffix(strings.TrimPrefix(quoted, "'"), "'")))
	}
	return labels, t.name == "set"
}
