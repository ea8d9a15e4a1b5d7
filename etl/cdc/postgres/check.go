package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"healthctl/etl/cdc/change"
)

// Check reports every setting and grant that is wrong, with the statement that mends it. It writes nothing.
func (s *Server) Check(ctx context.Context) error {
	faults, err := s.serverFaults(ctx)
	if err != nil {
		return err
	}
	v, err := s.survey(ctx)
	if err != nil {
		return err
	}
	return change.Refuse(asError(append(faults, s.faults(v)...)))
}

func asError(faults []string) error {
	if len(faults) == 0 {
		return nil
	}
	return errors.New(strings.Join(faults, "\n"))
}

func (s *Server) serverFaults(ctx context.Context) (faults []string, err error) {
	server, err := s.primary.row(ctx, `SELECT current_setting('wal_level'), rolreplication OR rolsuper,
		quote_ident(rolname) FROM pg_roles WHERE rolname = current_user`)
	if err != nil {
		return nil, err
	}
	if server[0] != "logical" {
		faults = append(faults, fmt.Sprintf(
			"wal_level is %s; run: ALTER SYSTEM SET wal_level = logical; and restart the server", server[0]))
	}
	if server[1] != "t" {
		faults = append(faults, fmt.Sprintf("the log cannot be read; run: ALTER ROLE %s REPLICATION;", server[2]))
	}
	// The names of slots are shared by all the databases of a server.
	const foreignSlot = "SELECT FROM pg_replication_slots WHERE slot_name = $1 AND NOT (" + ownSlot + ")"
	others, err := s.primary.rows(ctx, foreignSlot, s.name)
	if len(others) > 0 {
		faults = append(faults, fmt.Sprintf("the replication slot %s is another database's or another program's, "+
			"so it is left alone; drop it if nothing uses it, or declare the source under another name", s.name))
	}
	return faults, err
}

// ownSlot is true of a row of pg_replication_slots that has this follower's name, if this follower made it.
const ownSlot = "database IS NOT DISTINCT FROM current_database() AND plugin IS NOT DISTINCT FROM 'pgoutput'"

// faults lists what keeps the tables from being published, or from staying so.
func (s *Server) faults(v *survey) (faults []string) {
	if v.Publication != nil && v.Publication.Foreign {
		return []string{fmt.Sprintf("the publication %s is not one that healthctl makes, so it is left alone; "+
			"rename it, or declare the source under another name", s.name)}
	}
	for i := range s.tables {
		faults = append(faults, s.tableFaults(v, i)...)
	}
	faults = append(faults, s.blockingFaults(v)...)
	// The owner is asked to publish only tables that are fit for it.
	if len(faults) > 0 {
		return faults
	}
	missing := v.additions()
	if statement := s.publishing(v, missing); statement != "" && !v.mayPublish(missing) {
		return []string{"the tables are not published; as their owner, run: " + statement + ";"}
	}
	return nil
}

func (s *Server) tableFaults(v *survey, position int) (faults []string) {
	name, root := s.tables[position], v.Relations[v.Followed[position]]
	add := func(format string, args ...any) {
		faults = append(faults, name+" cannot be followed: "+fmt.Sprintf(format, args...))
	}
	if root == nil {
		add("the table does not exist; create it, or correct its name in the settings")
		return faults
	}
	if !root.Readable {
		add("it cannot be read; run: GRANT SELECT ON %s TO %s;", root.Name, v.Role)
	}
	if root.Kind == ordinaryTable && len(root.Children) > 0 {
		add("other tables inherit from it, and the log does not give their rows as its own; follow those tables instead")
	}
	for _, t := range v.tree(root.OID)[1:] {
		if slices.Contains(v.Followed, t.OID) {
			add("its partition %s is followed too; declare only one of them", t.Name)
		}
	}
	for _, leaf := range v.leaves(root.OID) {
		if leaf.Kind != ordinaryTable {
			add("%s is a view or a foreign table, whose changes are in no log; follow an ordinary table", leaf.Name)
		} else if !leaf.Logged {
			add("%[1]s is not logged; run: ALTER TABLE %[1]s SET LOGGED;", leaf.Name)
		}
		if fault := leaf.identityFault(); fault != "" {
			add("%s", fault)
		}
	}
	return faults
}

// blockingFaults lists the writes that the publication blocks now, or would once it holds every table.
func (s *Server) blockingFaults(v *survey) (faults []string) {
	generated := false
	for _, t := range v.Relations {
		generated = generated || t.GeneratedIdentity
	}
	if generated && v.lacksGenerated() && !v.manages() {
		faults = append(faults, fmt.Sprintf("the publication %s leaves out generated columns, which makes UPDATE and "+
			"DELETE fail; as its owner, run: %s;", s.name, s.publishingGenerated()))
	}
	for _, t := range v.held() {
		if v.blocksWrites(t) {
			faults = append(faults, fmt.Sprintf("the publication %s makes UPDATE and DELETE on %s fail now; "+
				"to end that at once, as its owner, run: %s;", s.name, t.Name, s.withdrawing([]*table{t})))
		}
	}
	return faults
}
