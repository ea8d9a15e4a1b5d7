package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"healthctl/etl/cdc/change"
	"healthctl/internal/recent"
)

// A transaction is in the log before queries see it, and it keeps its locks until they do.

const (
	// localCommitTime is ample for a transaction to go from the log to its end, unless it waits for a standby.
	localCommitTime = 100 * time.Millisecond
	// visibleTimeout is how long a commit or a standby is waited for.
	visibleTimeout = 20 * time.Second
	visiblePause   = 10 * time.Millisecond
)

// WaitUntilVisible waits until reads see all that the log holds now.
func (s *Server) WaitUntilVisible(ctx context.Context) (change.Offset, error) {
	end, err := s.End(ctx)
	if err != nil {
		return 0, err
	}
	if s.hasReplica {
		return end, s.waitForStandby(ctx, end)
	}
	return end, s.waitForCommits(ctx)
}

func (s *Server) waitForStandby(ctx context.Context, end change.Offset) error {
	for began := time.Now(); time.Since(began) < visibleTimeout; {
		row, err := s.bulk.row(ctx, "SELECT pg_is_in_recovery(), coalesce(pg_last_wal_replay_lsn(), '0/0')")
		if err != nil {
			return fmt.Errorf("the replica: %w", err)
		}
		if row[0] != "t" {
			return errors.New("the replica is not a standby of this server; correct or remove `replica`")
		}
		if replayed, err := parseOffset(row[1]); err != nil || replayed >= end {
			return err
		}
		if err := recent.Sleep(ctx, visiblePause); err != nil {
			return err
		}
	}
	return fmt.Errorf("the replica is over %s behind, so nothing was read from it", visibleTimeout)
}

// waitForCommits waits for the transactions that have written to the tables, and may be in the log already.
func (s *Server) waitForCommits(ctx context.Context) error {
	setting, err := s.primary.row(ctx, "SELECT current_setting('synchronous_standby_names')")
	if err != nil {
		return err
	}
	if setting[0] == "" {
		// A writer that lasts longer has not begun its commit.
		_, err := s.waitForWriters(ctx, localCommitTime)
		return err
	}
	ended, err := s.waitForWriters(ctx, visibleTimeout)
	if err == nil && !ended {
		return fmt.Errorf("a transaction on a followed table has not ended in %s, and may be waiting for a standby; "+
			"to let sync tell that from an ordinary long transaction, grant its role pg_read_all_stats", visibleTimeout)
	}
	return err
}

// One row for each transaction that has written to a table of the JSON array $1, or to a partition of one, and that
// may be committing: it waits for a standby, or it is active and $2 is true, or its state is hidden.
// Without pg_read_all_stats, the states of other roles' transactions are hidden.
const writersQuery = `
	WITH RECURSIVE member (oid) AS (
		SELECT to_regclass(name)::oid FROM json_array_elements_text($1::json) name
		UNION
		SELECT inhrelid FROM pg_inherits JOIN member ON inhparent = member.oid)
	SELECT DISTINCT virtualtransaction FROM pg_locks LEFT JOIN pg_stat_activity USING (pid)
	WHERE granted AND mode IN ('RowExclusiveLock', 'AccessExclusiveLock')
		AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
		AND relation IN (SELECT oid FROM member)
		AND (state IS NULL OR wait_event = 'SyncRep' OR state = 'active' AND $2::bool)`

// waitForWriters reports whether the transactions that may be committing now have ended within a time.
func (s *Server) waitForWriters(ctx context.Context, limit time.Duration) (ended bool, err error) {
	var awaited [][]string
	for began := time.Now(); time.Since(began) < limit; {
		mayBeCommitting := fmt.Sprint(time.Since(began) < localCommitTime)
		present, err := s.primary.rows(ctx, writersQuery, s.tableList(), mayBeCommitting)
		if err != nil {
			return false, err
		}
		if awaited == nil {
			awaited = present
		}
		awaited = stillIn(present, awaited)
		if len(awaited) == 0 {
			return true, nil
		}
		if err := recent.Sleep(ctx, visiblePause); err != nil {
			return false, err
		}
	}
	return false, nil
}

// stillIn returns the rows of an earlier result that a later one has too.
func stillIn(later, earlier [][]string) [][]string {
	return slices.DeleteFunc(earlier, func(old []string) bool {
		return !slices.ContainsFunc(later, func(row []string) bool { return slices.Equal(row, old) })
	})
}
