package audience

import (
	"slices"
	"strings"

	"healthctl/internal/calendar"
	"healthctl/internal/naming"
)

// Class is what a column's values, or a rule's, are.
type Class string

// The classes. A rule's own values are only text, numbers and booleans.
const (
	Text    Class = "text"
	Number  Class = "a number"
	Whole   Class = "a whole number"
	Boolean Class = "true or false"
	Date    Class = "a date"
	// A LocalTime has no zone, and an Instant has one.
	LocalTime Class = "a local time"
	Instant   Class = "a time"
)

func (c Class) numeric() bool  { return c == Number || c == Whole }
func (c Class) temporal() bool { return c == Date || c == LocalTime || c == Instant }

// Column is a field that rules can test.
type Column struct {
	Name  string `json:"name"`
	Class Class  `json:"class"`
	// Meaning is empty unless the column is built in.
	Meaning string `json:"meaning,omitempty"`
	// StoredAsText says that the column has the type text, whatever its class.
	StoredAsText bool `json:"-"`
}

// Relation names a table in a compiled query. The query's caller defines each,
// with the column ssoid and those that the query needs.
type Relation string

// The relations, besides one for each related table.
const (
	Users Relation = "users"
	// Week has the users' figures for the last finished week, named like week.steps.total.
	Week Relation = "week"
	// Events also has the columns name and ts.
	Events Relation = "events"
	// Population has every user once.
	Population Relation = "population"
	// Fired has the events that set triggers off. It is like Events, with a number in _firing.
	Fired Relation = "fired"
)

const relatedPrefix = "related "

// RelatedTo returns the relation of a related table.
func RelatedTo(table string) Relation { return Relation(relatedPrefix + table) }

// Table returns the name of a related table; ok is false for other relations.
func (r Relation) Table() (name string, ok bool) { return strings.CutPrefix(string(r), relatedPrefix) }

// Schema has the columns of each relation. A related table that has no rows yet has none.
type Schema map[Relation][]Column

// Find returns the column that a rule's field means.
func (s Schema) Find(r Relation, field string) (Column, bool) {
	stored := naming.Column(field)
	if r == Users && naming.Key(field) == naming.Key(naming.OptOut) {
		stored = naming.OptOut
	}
	own, found := s.first(r, field, stored)
	// An event's day and ts keep their meaning, whatever properties other events bring.
	if found && r == Events && own.Class.temporal() && !own.StoredAsText {
		return own, true
	}
	return s.first(r, naming.PropertyPrefix+stored, field, stored)
}

// first returns the column with the first of some names that a relation has.
func (s Schema) first(r Relation, names ...string) (Column, bool) {
	for _, name := range names {
		if i := slices.IndexFunc(s[r], func(c Column) bool { return c.Name == name }); i >= 0 {
			return s[r][i], true
		}
	}
	return Column{}, false
}

// Names lists a relation's columns.
func (s Schema) Names(r Relation) []string {
	list := make([]string, len(s[r]))
	for i, c := range s[r] {
		list[i] = c.Name
	}
	return list
}

// Needs is what a query reads.
type Needs struct {
	// Columns has an entry for each relation that is read, even if only for its ssoid.
	Columns map[Relation][]string
	// EventNames lists the events that are read, and Since is the time of the earliest.
	EventNames []string
	Since      calendar.Micros
}

// An Assumption is something that a rule takes for granted, and that only the data can confirm.
type Assumption struct {
	Error
	Relation Relation
	// Event is the name of the events that it is about, if it is.
	Event string
	// Confirms is an SQL condition on the relation's Column, which some row should meet. It is
	// empty for a field that is not known at all: that is an error unless there are no such rows yet.
	Confirms, Column string
	// Harmless says that the rule works as it is meant to even if the assumption is wrong.
	Harmless bool
}

// Wanted is the texts that a condition looks for in a column.
type Wanted struct {
	Path     string
	Texts    []string
	Relation Relation
	// Event is the name of the events that it is about, if it is.
	Event  string
	Column string
	// Values is the SQL for what a row has in the column: its value, or each of its tags.
	Values string
}
