package collate

import (
	"fmt"
	"slices"
)

// Column is a text column that an expression may mention.
type Column struct {
	Rule Rule
	// Collides says that two of its spellings, or of its Literals, have the same key.
	// Otherwise comparing bytes gives the same answer, and is faster.
	Collides bool
	// Grouped says that the query groups by its key, so that it has several spellings in a group.
	Grouped bool
	// SQL, if set, is written in the place of its name.
	SQL string

	// Used is set by Rewrite if the expression's value depends on the Rule.
	Used bool
	// Literals collects, as SQL, the texts that Rewrite has seen it compared with.
	Literals []string
}

// Resolver returns the text column that a name refers to, or nil. The table is empty if the name has none.
type Resolver func(table, column string) *Column

// Rewrite makes an expression follow the collations of its columns in DISTINCT aggregates,
// and where a column, or a text function of it, is tested for equality with literals.
// It leaves all else as it is.
func Rewrite(expression string, resolve Resolver) string {
	return rewrite(expression, func(list tokens) { list.resolve(resolve, nil) })
}

// ScalarsQuery lists DuckDB's functions that are not aggregates. One of them has the name of an aggregate's FILTER.
const ScalarsQuery = `SELECT function_name FROM duckdb_functions() WHERE function_type = 'scalar'
	EXCEPT SELECT function_name FROM duckdb_functions() WHERE function_type = 'aggregate'
	EXCEPT SELECT 'filter'`

// RewriteAggregate is Rewrite for an expression that has one value for each group.
// If a column is Grouped, it needs the result of ScalarsQuery.
func RewriteAggregate(expression string, resolve Resolver, scalars []string) string {
	return rewrite(expression, func(list tokens) { list.resolve(resolve, slices.Concat(scalarSyntax, scalars)) })
}

func rewrite(expression string, resolve func(tokens)) string {
	list, closing, rest := tokenize(expression)
	resolve(list)
	list.foldComparisons()
	list.foldAggregates()
	return list.String() + closing + rest
}

// scalarSyntax lists the words besides scalar functions whose brackets do not enclose an aggregate's arguments.
var scalarSyntax = []string{
	"and", "or", "not", "in", "case", "when", "then", "else", "over",
	"cast", "try_cast", "if", "ifnull", "nullif", "coalesce", "split_part",
}

// resolve finds the columns. Outside the aggregates, a grouped column stands for its smallest spelling.
// scalars is nil for tokens that have a value for each row.
func (list tokens) resolve(resolve Resolver, scalars []string) {
	for i, t := range list {
		before := list.at(i - 1)
		if t.kind == group && before.kind == name && !before.is(scalars...) {
			t.inner.resolve(resolve, nil)
		} else {
			t.inner.resolve(resolve, scalars)
		}
		if t.kind != name || list.at(i+1).is("(") || before.is("as", "::", ".") {
			continue
		}
		if t.column = resolve(t.qualifiedName()); t.column == nil {
			continue
		}
		if t.column.SQL != "" {
			t.text = t.column.SQL
		}
		if scalars != nil && t.column.Grouped {
			t.text = "min(" + t.text + ")"
		}
	}
}

func (list tokens) foldAggregates() {
	for i, t := range list {
		arguments := list.at(i + 1).inner
		distinct := arguments.at(0).is("distinct")
		switch {
		case distinct && t.is("count", "approx_count_distinct"):
			arguments[1:].foldCounted()
		case t.is("approx_count_distinct"):
			arguments.foldCounted()
		case distinct && t.is("string_agg", "group_concat", "listagg", "list", "array_agg"):
			list[i:].foldListed()
		default:
			t.inner.foldAggregates()
		}
	}
}

// foldCounted folds the argument of a distinct count, or each member if that is a tuple.
func (list tokens) foldCounted() {
	isTuple := len(list) == 1 && list[0].is("(") || len(list) == 2 && list[0].is("row") && list[1].is("(")
	if isTuple {
		for _, member := range list[len(list)-1].inner.split() {
			member.foldCounted()
		}
		return
	}
	column := list.lastColumn()
	if column == nil || !column.Rule.Folds() {
		return
	}
	column.Used = true
	// An expression can make spellings collide that the column itself keeps apart.
	if isBare := len(list) == 1 && list[0].column != nil; isBare && !column.Collides {
		return
	}
	list.replace(column.Rule.Key(asText(list)))
}

// replace puts SQL in the place of all the tokens.
func (list tokens) replace(sql string) {
	list[0].replace(sql)
	for _, t := range list[1:] {
		*t = token{}
	}
}

// foldListed rewrites the call at the start of the tokens, which lists a column's distinct values.
// It then lists the smallest spelling of each.
func (list tokens) foldListed() {
	call := list[:2]
	filter := ""
	if list.at(2).is("filter") && list.at(3).is("(") {
		call = list[:4]
		filter = list[2:4].String()
	}
	arguments := list[1].inner[1:]
	order := "ASC"
	if i := slices.IndexFunc(arguments, func(t *token) bool { return t.is("order") }); i >= 0 {
		if slices.ContainsFunc(arguments[i:], func(t *token) bool { return t.is("desc") }) {
			order = "DESC"
		}
		arguments = arguments[:i]
	}
	value := arguments.split()[0]
	column := value.at(0).column
	if len(value) != 1 || column == nil || !column.Rule.Folds() {
		return
	}
	column.Used = true
	if !column.Collides {
		return
	}
	sql := fmt.Sprintf("list_sort(%s, '%s')", smallestSpellings(column.Rule, value[0].text, filter), order)
	if !list[0].is("list", "array_agg") {
		separator := arguments[1:]
		sql = fmt.Sprintf("list_aggregate(%s, 'string_agg'%s)", sql, separator)
	}
	call.replace(sql)
}

// smallestSpellings returns an aggregate that lists the smallest spelling of each key.
// It sorts pairs of key and spelling, and keeps each pair whose key is not that of the pair before it.
func smallestSpellings(rule Rule, column, filter string) string {
	pairs := fmt.Sprintf("list_sort(list(DISTINCT [%s, %s])%s)", rule.Key(column), column, filter)
	withPrevious := fmt.Sprintf("list_zip(%[1]s, list_prepend(NULL, %[1]s), true)", pairs)
	isFirst := "lambda __p: __p[2] IS NULL OR __p[1][1] IS DISTINCT FROM __p[2][1]"
	spellings := fmt.Sprintf("list_transform(list_filter(%s, %s), lambda __p: __p[1][2])", withPrevious, isFirst)
	// An aggregate of no rows is NULL, and not an empty list.
	return "nullif(" + spellings + ", [])"
}
