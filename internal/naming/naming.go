// Package naming turns what people call a column into its stored name.
//
// It imports nothing from this module.
package naming

import (
	"strings"
	"unicode"
)

// Column returns the name for a header: "Credit Line" becomes credit_line.
func Column(header string) string {
	isSeparator := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	return strings.ToLower(strings.Join(strings.FieldsFunc(header, isSeparator), "_"))
}

// Key returns a name without all that people vary in it: case, spaces and punctuation.
func Key(name string) string { return strings.ReplaceAll(Column(name), "_", "") }

// OptOut is the stored name of the users' opt-out, however it was spelled.
const OptOut = "opt_out"

// PropertyPrefix goes before an attribute whose name a table already has.
const PropertyPrefix = "property_"
