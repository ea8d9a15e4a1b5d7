package ddl

// Cascade is a foreign key that changes a table's rows when those of its parent change.
type Cascade struct {
	// Database is empty if the parent is in the table's own.
	Database, Parent string
	// Columns are those of the parent that the key refers to.
	Columns            []string
	OnDelete, OnUpdate bool
}

// Cascades lists such keys in the result of SHOW CREATE TABLE.
func Cascades(createTable string) (cascades []Cascade) {
	t := tokenize(createTable)
	for _, definition := range t.inParentheses(t.index("(")).split() {
		at := definition.index("REFERENCES")
		if at < 0 {
			continue
		}
		reference := definition[at+1:]
		c := Cascade{Parent: reference.name(0)}
		if reference.is(1, ".") {
			c = Cascade{Database: reference.name(0), Parent: reference.name(2)}
		}
		for _, column := range reference.inParentheses(reference.index("(")).split() {
			c.Columns = append(c.Columns, column.name(0))
		}
		c.OnDelete = reference.hasPair("DELETE", "CASCADE", "SET")
		c.OnUpdate = reference.hasPair("UPDATE", "CASCADE", "SET")
		if c.OnDelete || c.OnUpdate {
			cascades = append(cascades, c)
		}
	}
	return cascades
}
