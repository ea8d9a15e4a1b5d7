package collate

import "slices"

// foldComparisons rewrites the tests for equality with literals.
func (list tokens) foldComparisons() {
	for _, t := range list {
		t.inner.foldComparisons()
	}
	for i, t := range list {
		if t.column != nil {
			foldOperands(t, list.literalsComparedWith(i))
		} else if t.kind == name && list.at(i+1).is("(") {
			list.foldCall(i)
		}
	}
}

// foldOperands folds a column and the literals that it is compared with, unless their bytes give the same answer.
func foldOperands(column *token, literals tokens) {
	c := column.column
	if len(literals) == 0 || !c.Rule.Folds() {
		return
	}
	c.Used = true
	for _, l := range literals {
		c.Literals = append(c.Literals, l.text)
	}
	if c.Collides {
		for _, operand := range append(literals, column) {
			operand.text = " " + c.Rule.Key(operand.text)
		}
	}
}

// textFunctions give text that has the collation of their argument.
var textFunctions = []string{
	"coalesce", "ifnull", "nullif", "if", "trim", "ltrim", "rtrim", "lower", "upper", "lcase", "ucase",
	"left", "right", "substr", "substring", "split_part", "replace", "concat", "concat_ws", "min", "max",
}

// foldCall rewrites the call at a position, if it is compared with literals or compares with one itself.
func (list tokens) foldCall(i int) {
	arguments := list[i+1].inner
	column := arguments.lastColumn()
	isTextCast := list[i].is("cast", "try_cast") && arguments.at(len(arguments)-1).is("varchar", "char", "text")
	if column == nil || !column.Rule.Folds() || !isTextCast && !list[i].is(textFunctions...) {
		return
	}
	call := list[i : i+2]
	parts := arguments.split()
	if list[i].is("nullif") && len(parts) == 2 && len(parts[1]) == 1 && parts[1][0].kind == literal {
		column.Used = true
		value := &token{text: parts[0].String(), column: column}
		test := column.Rule.Key(asText(parts[0])) + " = " + column.Rule.Key(parts[1][0].text)
		// The call stays a call, so that it can be an operand too.
		list[i+1].inner = tokens{{text: "CASE WHEN " + test + " THEN NULL ELSE "}, value, {text: " END, NULL"}}
	}
	// The call counts as one token, as a column does.
	literals := slices.Concat(list[:i+1], list[i+2:]).literalsComparedWith(i)
	if len(literals) == 0 {
		return
	}
	// A function can make spellings collide that the column itself keeps apart, so it is always folded.
	column.Used = true
	for _, l := range literals {
		l.text = " " + column.Rule.Key(l.text)
	}
	call.replace(column.Rule.Key(asText(call)))
}

func asText(list tokens) string { return "CAST(" + list.String() + " AS VARCHAR)" }

// literalsComparedWith returns the literals that the column at a position is tested against.
func (list tokens) literalsComparedWith(i int) tokens {
	isEquality := func(at int) bool { return list.at(at).is("=", "==", "<>", "!=") }
	switch {
	case isEquality(i+1) && list.at(i+2).kind == literal && list.standsAlone(i, i+2):
		return tokens{list[i+2]}
	case isEquality(i-1) && list.at(i-2).kind == literal && list.standsAlone(i-2, i):
		return tokens{list[i-2]}
	case list.at(i + 1).is("is"):
		at := i + 2
		if list.at(at).is("not") {
			at++
		}
		if list.at(at).is("distinct") && list.at(at+2).kind == literal && list.standsAlone(i, at+2) {
			return tokens{list[at+2]}
		}
	case list.at(i+1).is("in") && list.standsAlone(i, i+2):
		return list.at(i + 2).inner.onlyLiterals()
	case list.at(i+1).is("not") && list.at(i+2).is("in") && list.standsAlone(i, i+3):
		return list.at(i + 3).inner.onlyLiterals()
	case list.at(i-1).is("case") && list.at(i+1).is("when"):
		return list[i+1:].whenLiterals()
	}
	return nil
}

// standsAlone reports whether the tokens from first to last are not operands of something that binds tighter.
func (list tokens) standsAlone(first, last int) bool {
	after := list.at(last + 1)
	return list.at(first-1).kind != operator && after.kind != operator && !after.is("collate", "[")
}

// onlyLiterals returns the members of a list, or nil unless they are all literals.
func (list tokens) onlyLiterals() (literals tokens) {
	for _, member := range list.split() {
		if len(member) != 1 || member[0].kind != literal {
			return nil
		}
		literals = append(literals, member[0])
	}
	return literals
}

// whenLiterals returns the values after each WHEN of one CASE, or nil unless they are all literals.
func (list tokens) whenLiterals() (literals tokens) {
	depth := 0
	for i, t := range list {
		switch {
		case t.is("case"):
			depth++
		case t.is("end") && depth == 0:
			return literals
		case t.is("end"):
			depth--
		case t.is("when") && depth == 0:
			if list.at(i+1).kind != literal || !list.at(i+2).is("then") {
				return nil
			}
			literals = append(literals, list[i+1])
		}
	}
	return nil
}
