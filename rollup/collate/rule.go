// Package collate makes DuckDB's SQL compare text as a collation of MySQL or MariaDB does.
// To fold a text is to map all the spellings that the collation treats as equal to one key.
//
// It only builds SQL, and imports nothing from this project.
package collate

import (
	"fmt"
	"slices"
	"strings"
)

// Rule says which differences a collation ignores. The zero Rule compares bytes.
type Rule struct {
	Case, Accents, TrailingSpaces bool
	// SharpS is what ß equals, if that is something else.
	SharpS string
	// Ligatures says that æ equals ae, and that a stroke, as in ø, counts as an accent.
	Ligatures bool
}

// RuleOf returns the rule that a collation's name states. The empty name compares bytes.
func RuleOf(collation string) Rule {
	if collation == "" || collation == "binary" {
		return Rule{}
	}
	words := strings.Split(strings.ToLower(collation), "_")
	has := func(wanted ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return slices.Contains(wanted, word) })
	}
	r := Rule{
		Case:           has("ci"),
		Accents:        has("ai") || has("ci") && !has("as"),
		TrailingSpaces: !has("0900", "nopad"),
	}
	r.Ligatures = r.Accents && has("0900", "uca1400", "520")
	if r.Accents && has("0900", "uca1400", "unicode") {
		r.SharpS = "ss"
	} else if r.Accents && has("general") && strings.HasPrefix(words[0], "utf") {
		r.SharpS = "s"
	}
	return r
}

// Folds reports whether two different spellings can be equal.
func (r Rule) Folds() bool { return r != Rule{} }

// Shared returns the rule that ignores only what both rules ignore.
func (r Rule) Shared(other Rule) Rule {
	shared := Rule{
		Case:           r.Case && other.Case,
		Accents:        r.Accents && other.Accents,
		TrailingSpaces: r.TrailingSpaces && other.TrailingSpaces,
		Ligatures:      r.Ligatures && other.Ligatures,
	}
	if r.SharpS == other.SharpS {
		shared.SharpS = r.SharpS
	}
	return shared
}

// Key returns the SQL that folds a text expression.
func (r Rule) Key(text string) string {
	if r.TrailingSpaces {
		text = "rtrim(" + text + ", ' ')"
	}
	if r.Case {
		text = "lower(" + text + ")"
	}
	if !r.Case && !r.Accents {
		return text
	}
	// ASCII text, which has one byte for each character, skips the slow steps.
	return fmt.Sprintf("(CASE WHEN strlen(%[1]s) = length(%[1]s) THEN %[1]s ELSE %[2]s END)", text, r.foldLetters(text))
}

var ligatures = [][2]string{{"æ", "ae"}, {"œ", "oe"}, {"ø", "o"}, {"ł", "l"}, {"đ", "d"}, {"ð", "d"}, {"ħ", "h"}}

// foldLetters folds the letters outside ASCII.
func (r Rule) foldLetters(text string) string {
	replace := func(old, replacement string) { text = fmt.Sprintf("replace(%s, '%s', '%s')", text, old, replacement) }
	if r.Accents {
		text = withoutAccents(text)
	}
	if r.Case {
		replace("ς", "σ")
	}
	if r.SharpS != "" {
		replace("ß", r.SharpS)
	}
	if !r.Ligatures {
		return text
	}
	for _, pair := range ligatures {
		replace(pair[0], pair[1])
		if !r.Case {
			replace(strings.ToUpper(pair[0]), strings.ToUpper(pair[1]))
		}
	}
	return text
}

// withoutAccents strips the accents of Latin and Greek letters, and of ё. In other scripts the
// marks make another letter or another word: й is not и, and Hindi and Thai write vowels as marks.
func withoutAccents(text string) string {
	const (
		letters = `\p{Latin}\p{Greek}ёЁ`
		run     = `[` + letters + `][` + letters + `\x{300}-\x{36f}]*|[^` + letters + `]+`
		strip   = `CASE WHEN regexp_matches(__run, '^[` + letters + `]') THEN strip_accents(__run) ELSE __run END`
	)
	runs := fmt.Sprintf("regexp_extract_all(%s, '%s')", text, run)
	return fmt.Sprintf("list_aggregate(list_transform(%s, lambda __run: %s), 'string_agg', '')", runs, strip)
}
