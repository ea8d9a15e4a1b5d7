package postgres

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
)

//go:embed survey.sql
var surveyQuery string

// survey is what the server's catalog says of the followed tables and of their publication.
type survey struct {
	Version   int
	Role      string
	MayCreate bool
	// Publication is nil if there is none of this follower's name.
	Publication *publication
	// Followed gives each followed table's relation, in the order of Server.tables; 0 if there is none.
	Followed  []uint32
	Relations map[uint32]*table

	// text is the answer as it came. It changes whenever anything here does.
	text string
}

type publication struct {
	Owned   bool
	ViaRoot bool
	// Generated says that it publishes stored generated columns.
	Generated bool
	// Foreign says that it is of a kind that healthctl never makes, such as one for all tables.
	Foreign bool
}

// table is a table or a partition.
type table struct {
	OID uint32
	// Name has its schema in front, and is quoted.
	Name string
	// Kind and Identity are pg_class's relkind and relreplident.
	Kind, Identity          string
	Logged, Readable, Owned bool
	// Held says that the publication names this very relation.
	Held     bool
	Children []uint32
	// PrimaryKey and IdentityIndex say that it has such an index, and that the server can identify rows by it.
	PrimaryKey, IdentityIndex bool
	// Deferrable says that two rows may share a unique key until their transaction ends.
	Deferrable bool
	// Virtual says that it has a virtual generated column.
	Virtual bool
	// GeneratedIdentity says that its replica identity includes a stored generated column.
	GeneratedIdentity bool
}

// Values of table.Kind and table.Identity.
const (
	ordinaryTable    = "r"
	partitionedTable = "p"

	identityDefault = "d"
	identityIndex   = "i"
	identityFull    = "f"
)

// generatedSince is the first version that refuses updates when a replica identity has an unpublished column.
const generatedSince = 180000

func (s *Server) surveyArguments() []string {
	names := make([]string, len(s.tables))
	for i, name := range s.tables {
		names[i] = qualified(name)
	}
	list, _ := json.Marshal(names)
	return []string{s.name, string(list)}
}

func (s *Server) survey(ctx context.Context) (*survey, error) {
	row, err := s.primary.row(ctx, surveyQuery, s.surveyArguments()...)
	if err != nil {
		return nil, err
	}
	v := &survey{text: row[0]}
	return v, json.Unmarshal([]byte(row[0]), v)
}

// tree returns a table and all its partitions, or nothing if it does not exist.
func (v *survey) tree(oid uint32) []*table {
	t := v.Relations[oid]
	if t == nil {
		return nil
	}
	all := []*table{t}
	if t.Kind == partitionedTable {
		for _, child := range t.Children {
			all = append(all, v.tree(child)...)
		}
	}
	return all
}

// leaves returns the relations that hold a table's rows.
func (v *survey) leaves(oid uint32) []*table {
	return slices.DeleteFunc(v.tree(oid), func(t *table) bool { return t.Kind == partitionedTable })
}

// held returns the relations that the publication names.
func (v *survey) held() (held []*table) {
	for _, oid := range slices.Sorted(maps.Keys(v.Relations)) {
		if v.Relations[oid].Held {
			held = append(held, v.Relations[oid])
		}
	}
	return held
}

// unpublished returns the leaves of a table whose changes the log does not give.
func (v *survey) unpublished(oid uint32) (leaves []*table) {
	t := v.Relations[oid]
	switch {
	case t == nil || t.Held:
		return nil
	case t.Kind != partitionedTable:
		return []*table{t}
	}
	for _, child := range t.Children {
		leaves = append(leaves, v.unpublished(child)...)
	}
	return leaves
}

// owners gives, for each relation under a followed table, that table's position in Followed.
func (v *survey) owners() map[uint32]int {
	owners := map[uint32]int{}
	for i, oid := range v.Followed {
		for _, t := range v.tree(oid) {
			owners[t.OID] = i
		}
	}
	return owners
}

// manages reports whether the role may make or change the publication.
func (v *survey) manages() bool {
	if v.Publication == nil {
		return v.MayCreate
	}
	return v.Publication.Owned
}

// lacksGenerated reports whether the publication leaves out stored generated columns, where that matters.
func (v *survey) lacksGenerated() bool {
	return v.Version >= generatedSince && v.Publication != nil && !v.Publication.Generated
}

// identityFault says why the server refuses UPDATE and DELETE on a leaf while it is published, and how to mend that.
// It is empty if the server does not. Stored generated columns are the publication's concern, and not the leaf's.
func (t *table) identityFault() string {
	var cause string
	switch {
	case t.Kind != ordinaryTable:
		return ""
	case t.Identity == identityFull && t.Virtual:
		cause = "has a virtual generated column, which REPLICA IDENTITY FULL cannot publish"
	case t.Identity == identityFull:
		return ""
	case t.Identity == identityDefault && t.PrimaryKey, t.Identity == identityIndex && t.IdentityIndex:
		return ""
	case t.Identity == identityDefault && t.Deferrable:
		cause = "has no replica identity, since a deferrable key is none"
	default:
		cause = "has no replica identity"
	}
	switch {
	case t.PrimaryKey:
		return fmt.Sprintf("%[1]s %[2]s; run: ALTER TABLE %[1]s REPLICA IDENTITY DEFAULT;", t.Name, cause)
	case t.Virtual:
		return fmt.Sprintf("%s %s; give it a primary key that is not deferrable, and REPLICA IDENTITY DEFAULT", t.Name, cause)
	default:
		return fmt.Sprintf("%[1]s %[2]s; run: ALTER TABLE %[1]s REPLICA IDENTITY FULL;", t.Name, cause)
	}
}

// blocksWrites reports whether publishing a relation makes the application's own UPDATE and DELETE fail.
func (v *survey) blocksWrites(t *table) bool {
	return slices.ContainsFunc(v.leaves(t.OID), func(leaf *table) bool {
		return leaf.identityFault() != "" || leaf.GeneratedIdentity && v.lacksGenerated()
	})
}
