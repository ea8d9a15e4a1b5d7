package format

// Matcher tells the readers what the tables expect, so that they can find a header or choose a worksheet.
type Matcher interface {
	// Fit reports how well the sheet's header suits its table.
	Fit(s *Sheet) Fit
	// NamesTable reports whether a worksheet with this title is meant for a table.
	NamesTable(title string) bool
	// ColumnName returns one name for all the JSON keys of a file that stand for the same column.
	ColumnName(file, key string) string
	// CheckName returns an ErrNoTable unless the options or the name of a file give it a table.
	CheckName(file string) error
	// CheckHeader returns what keeps a sheet from being loaded, if anything.
	CheckHeader(s *Sheet) error
}

// Fit is how well a row would serve as a header.
type Fit struct {
	// Complete says that the row has all the columns that the table needs.
	Complete bool
	// Known counts the table's columns that the row names.
	Known int
}

// Beats reports whether f is the better header.
func (f Fit) Beats(other Fit) bool {
	if f.Complete != other.Complete {
		return f.Complete
	}
	return f.Known > other.Known
}
