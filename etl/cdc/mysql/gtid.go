package mysql

import (
	"context"
	"fmt"
	"strings"

	protocol "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"

	"healthctl/etl/cdc/change"
)

// The binlog is read by its coordinates, which mean nothing on another server. The ids of the transactions (GTIDs)
// that have been read are kept beside them. After a failover, those find the same place in the new primary's binlog.

// gtidTracker keeps the set of the transactions that have been read.
type gtidTracker struct {
	flavor string
	// set is nil while that is not known: before the start of a file, and after a transaction without an id.
	set protocol.GTIDSet
}

func newGTIDTracker(flavor string, stored *string) (t gtidTracker, err error) {
	t.flavor = flavor
	if stored != nil {
		t.set, err = protocol.ParseGTIDSet(flavor, *stored)
	}
	return t, err
}

// text returns the set as a checkpoint stores it.
func (t *gtidTracker) text() *string {
	if t.set == nil {
		return nil
	}
	return new(t.set.String())
}

func (t *gtidTracker) observe(event *replication.BinlogEvent) (err error) {
	switch e := event.Event.(type) {
	case *replication.PreviousGTIDsEvent:
		if t.set == nil {
			t.set, err = protocol.ParseGTIDSet(t.flavor, e.GTIDSets)
			return err
		}
		return t.set.Update(e.GTIDSets)
	case *replication.MariadbGTIDListEvent:
		if t.set == nil {
			t.set = latestInEachDomain(e.GTIDs)
		}
	case protocol.BinlogGTIDEvent:
		if event.Header.EventType == replication.ANONYMOUS_GTID_EVENT {
			t.set = nil
		}
		if t.set == nil {
			return nil
		}
		next, err := e.GTIDNext()
		if err != nil {
			return err
		}
		return t.set.Update(next.String())
	}
	return nil
}

// latestInEachDomain returns MariaDB's position, given the list at the start of a file.
// That list has an entry for each server of a domain, and the latest comes last.
func latestInEachDomain(list []protocol.MariadbGTID) protocol.GTIDSet {
	set := &protocol.MariadbGTIDSet{Sets: map[uint32]*protocol.MariadbGTID{}}
	for _, gtid := range list {
		set.Sets[gtid.DomainID] = &gtid
	}
	return set
}

// gtidsBefore returns the set of the transactions before the binlog's end, or nil if the server is too busy to tell.
// Follow then finds that set by reading the whole of the present file.
func (s *Server) gtidsBefore(ctx context.Context, v variables, end coordinates) (*string, error) {
	if committed, err := s.commitWatch(v, end)(ctx); err != nil || !committed {
		return nil, err
	}
	query := "SELECT @@GLOBAL.gtid_executed"
	if v.isMariaDB() {
		query = "SELECT @@GLOBAL.gtid_binlog_pos"
	}
	rows, err := s.query(ctx, query)
	if err != nil {
		return nil, err
	}
	if later, err := s.end(ctx); err != nil || later != end {
		return nil, err
	}
	return new(strings.ReplaceAll(rows[0][0], "\n", "")), nil
}

// checkHasTransactions makes sure that another server has every transaction that was read before a checkpoint.
func (s *Server) checkHasTransactions(ctx context.Context, v variables, from checkpoint) error {
	const other = "this is another server than before"
	read, err := newGTIDTracker(v.flavor(), from.GTIDs)
	if err != nil || read.set == nil || read.set.IsEmpty() || !v.hasGTIDs() {
		return fmt.Errorf("%w: %s, and only with gtid_mode = ON on both does a failover need no copy",
			change.ErrLost, other)
	}
	query := "SELECT @@GLOBAL.gtid_executed"
	if v.isMariaDB() {
		query = "SELECT @@GLOBAL.gtid_current_pos"
	}
	rows, err := s.query(ctx, query)
	if err != nil {
		return err
	}
	executed, err := protocol.ParseGTIDSet(v.flavor(), rows[0][0])
	if err != nil {
		return err
	}
	if !executed.Contain(read.set) {
		return fmt.Errorf("%w: %s, and it lacks transactions that the mirror has", change.ErrLost, other)
	}
	return nil
}
