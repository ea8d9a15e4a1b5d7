package mysql

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	driver "github.com/go-sql-driver/mysql"

	"healthctl/etl/cdc/change"
)

var errNoBinlog = errors.New("the binlog is off")

// coordinates are a point in the binlog.
type coordinates struct {
	File string `json:"file"`
	Byte uint32 `json:"byte"`
}

// offset has the file's sequence number in its upper half, and the byte in its lower half.
func (c coordinates) offset() change.Offset {
	extension := c.File[strings.LastIndex(c.File, ".")+1:]
	number, _ := strconv.ParseUint(extension, 10, 32)
	return change.Offset(number<<32 | uint64(c.Byte))
}

// checkpoint says where reading the binlog resumes. It is stored as the Detail of a change.Position.
type checkpoint struct {
	// Server identifies the server, since coordinates mean nothing in the binlog of another.
	Server string `json:"server"`
	// Resume is normally the position itself. While a prepared XA transaction has not ended, it is the start of that.
	Resume coordinates `json:"resume"`
	// Created is when Resume's file was created, which tells it from a later file of the same name.
	Created uint32 `json:"created,omitempty"`
}

func (c checkpoint) position(offset change.Offset) change.Position {
	detail, _ := json.Marshal(c)
	return change.Position{Offset: offset, Detail: string(detail)}
}

// Start returns where the binlog ends now.
func (s *Server) Start(ctx context.Context) (change.Position, error) {
	v, err := s.variables(ctx)
	if err != nil {
		return change.Position{}, err
	}
	end, err := s.end(ctx)
	return checkpoint{Server: v.serverIdentity(), Resume: end}.position(end.offset()), err
}

// End returns where the binlog ends now.
func (s *Server) End(ctx context.Context) (change.Offset, error) {
	end, err := s.end(ctx)
	return end.offset(), err
}

func (s *Server) end(ctx context.Context) (coordinates, error) {
	rows, err := s.query(ctx, "SHOW BINARY LOG STATUS")
	if hasCode(err, codeSyntaxError) {
		rows, err = s.query(ctx, "SHOW MASTER STATUS")
	}
	if err != nil {
		return coordinates{}, err
	}
	if len(rows) == 0 {
		return coordinates{}, errNoBinlog
	}
	at, err := strconv.ParseUint(rows[0][1], 10, 64)
	return coordinates{File: rows[0][0], Byte: uint32(at)}, err
}

const (
	// commitDelay lets a transaction that is already in the binlog finish its commit.
	commitDelay = 100 * time.Millisecond
	// replicaTimeoutSeconds is how long a replica may take to apply what the binlog has.
	replicaTimeoutSeconds = 20
)

// WaitUntilVisible waits until reads see all that the binlog holds now.
func (s *Server) WaitUntilVisible(ctx context.Context) (change.Offset, error) {
	end, err := s.end(ctx)
	if s.replica == nil && (hasCode(err, codeNeedsPrivilege) || errors.Is(err, errNoBinlog)) {
		// A database that is read, but not followed, needs no binlog.
		end, err = coordinates{}, nil
	}
	if err != nil {
		return 0, err
	}
	if s.replica != nil {
		return end.offset(), s.waitForReplica(ctx, end)
	}
	select {
	case <-time.After(commitDelay):
	case <-ctx.Done():
	}
	return end.offset(), ctx.Err()
}

func (s *Server) waitForReplica(ctx context.Context, end coordinates) error {
	var events sql.NullInt64
	wait := func(query string) error {
		return s.replica.QueryRowContext(ctx, query, end.File, end.Byte, replicaTimeoutSeconds).Scan(&events)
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
		return fmt.Errorf("the replica is over %d s behind, so nothing was read from it", replicaTimeoutSeconds)
	}
	return nil
}
