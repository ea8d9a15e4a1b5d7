package mysql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	driver "github.com/go-sql-driver/mysql"

	"healthctl/etl/cdc/change"
	"healthctl/internal/recent"
)

// A transaction is in the binlog before queries see it. In between, it may wait for a
// semi-synchronous replica for any length of time. Each kind of server shows in its own way when that is over.

const (
	// visibleTimeout is how long a commit or a replica is waited for.
	visibleTimeout = 20 * time.Second
	visiblePause   = 5 * time.Millisecond
)

// WaitUntilVisible waits until reads see all that the binlog holds now.
func (s *Server) WaitUntilVisible(ctx context.Context) (change.Offset, error) {
	end, err := s.end(ctx)
	if s.replica == nil && (hasCode(err, codeNeedsPrivilege) || errors.Is(err, errNoBinlog)) {
		return 0, nil // a database that is read, but not followed, needs no binlog
	}
	if err != nil {
		return 0, err
	}
	v, err := s.variables(ctx)
	if err != nil {
		return 0, err
	}
	if s.replica != nil {
		ofReplica, err := readVariables(ctx, s.replica)
		if err != nil {
			return 0, fmt.Errorf("the replica: %w", err)
		}
		// After a failover, both URLs may lead to the former replica.
		if ofReplica.serverIdentity() != v.serverIdentity() {
			return end.offset(), s.waitForReplica(ctx, end)
		}
	}
	return end.offset(), waitFor(ctx, s.commitWatch(v, end))
}

// watch reports whether the transactions that were committing at its first call have finished.
type watch func(context.Context) (done bool, err error)

func waitFor(ctx context.Context, committed watch) error {
	for began := time.Now(); time.Since(began) < visibleTimeout; {
		if done, err := committed(ctx); done || err != nil {
			return err
		}
		if err := recent.Sleep(ctx, visiblePause); err != nil {
			return err
		}
	}
	return fmt.Errorf("a transaction in the binlog has not finished its commit in %s; "+
		"it may be waiting for a semi-synchronous replica", visibleTimeout)
}

func (s *Server) commitWatch(v variables, end coordinates) watch {
	switch {
	case v.isMariaDB():
		return s.watchSnapshot(end)
	case strings.HasPrefix(v["gtid_mode"], "ON"):
		return s.watchOwnedGTIDs()
	default:
		return s.watchAnonymousCount()
	}
}

// watchSnapshot is for MariaDB, which tells up to where in the binlog a new snapshot sees.
func (s *Server) watchSnapshot(end coordinates) watch {
	return func(ctx context.Context) (bool, error) {
		status, err := s.status(ctx, "binlog_snapshot_%")
		if err != nil {
			return false, err
		}
		at, err := strconv.ParseUint(status["binlog_snapshot_position"], 10, 64)
		return coordinates{File: status["binlog_snapshot_file"], Byte: uint32(at)}.offset() >= end.offset(), err
	}
}

// watchOwnedGTIDs is for MySQL with GTIDs. A transaction owns its GTID from when it is logged until it has committed.
func (s *Server) watchOwnedGTIDs() watch {
	var awaited []string
	return func(ctx context.Context) (bool, error) {
		rows, err := s.query(ctx, "SELECT @@GLOBAL.gtid_owned")
		if err != nil {
			return false, err
		}
		// The value is like "uuid:7#12:8#13". Each number with its thread names one transaction.
		parts := strings.FieldsFunc(rows[0][0], func(r rune) bool { return r == ':' || r == ',' })
		owned := slices.DeleteFunc(parts, func(part string) bool { return !strings.Contains(part, "#") })
		if awaited == nil {
			awaited = owned
		}
		awaited = slices.DeleteFunc(awaited, func(id string) bool { return !slices.Contains(owned, id) })
		return len(awaited) == 0, nil
	}
}

// watchAnonymousCount is for MySQL without GTIDs, which only counts the transactions that are logged and have not
// committed. A busy server may never show 0. But they commit in order, so it is enough to see that many finish.
func (s *Server) watchAnonymousCount() watch {
	const name = "ongoing_anonymous_transaction_count"
	awaited, previous := -1, 0
	return func(ctx context.Context) (bool, error) {
		status, err := s.status(ctx, name)
		if err != nil {
			return false, err
		}
		count, err := strconv.Atoi(status[name])
		if err != nil {
			return false, fmt.Errorf("the server does not report %s", name)
		}
		if awaited < 0 {
			awaited = count
		}
		awaited -= max(0, previous-count)
		previous = count
		return awaited <= 0, nil
	}
}

func (s *Server) waitForReplica(ctx context.Context, end coordinates) error {
	var events sql.NullInt64
	wait := func(query string) error {
		return s.replica.QueryRowContext(ctx, query, end.File, end.Byte, int(visibleTimeout.Seconds())).Scan(&events)
	}
	err := wait("SELECT SOURCE_POS_WAIT(?, ?, ?)")
	if _, refused := errors.AsType[*driver.MySQLError](err); refused {
		err = wait("SELECT MASTER_POS_WAIT(?, ?, ?)")
	}
	switch {
	case err != nil:
		return fmt.Errorf("the replica: %w", err)
	case !events.Valid:
		return errors.New("the replica is not replicating from this server; start it, or remove `replica`")
	case events.Int64 < 0:
		return fmt.Errorf("the replica is over %s behind, so nothing was read from it", visibleTimeout)
	}
	return nil
}
