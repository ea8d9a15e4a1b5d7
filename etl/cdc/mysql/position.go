package mysql

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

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
	// GTIDs is the set of all transactions before the position. It is nil if that is not known.
	GTIDs *string `json:"gtids,omitempty"`
	// MixedUntil is set after a failover. Below that offset, the binlog may have transactions
	// that were read from the former server, so reading resumes by GTIDs and not at Resume.
	MixedUntil change.Offset `json:"mixedUntil,omitempty"`
}

func parseCheckpoint(p change.Position) (c checkpoint, err error) {
	if json.Unmarshal([]byte(p.Detail), &c) != nil {
		return c, fmt.Errorf("%w: the source is another than before", change.ErrLost)
	}
	return c, nil
}

func (c checkpoint) position(offset change.Offset) change.Position {
	detail, _ := json.Marshal(c)
	return change.Position{Offset: offset, Detail: string(detail)}
}

// identify notes which server the URL leads to now.
func (s *Server) identify(ctx context.Context) (variables, error) {
	v, err := s.variables(ctx)
	s.located = v.serverIdentity()
	s.identityVariable = v.identityVariable()
	return v, err
}

// Start returns where the binlog ends now.
func (s *Server) Start(ctx context.Context) (change.Position, error) {
	v, err := s.identify(ctx)
	if err != nil {
		return change.Position{}, err
	}
	end, err := s.end(ctx)
	if err != nil {
		return change.Position{}, err
	}
	start := checkpoint{Server: s.located, Resume: end}
	if v.hasGTIDs() {
		start.GTIDs, err = s.gtidsBefore(ctx, v, end)
	}
	return start.position(end.offset()), err
}

// Locate returns the stored position or, if another server has taken over, the same place in its binlog.
func (s *Server) Locate(ctx context.Context, stored change.Position) (change.Position, bool, error) {
	from, err := parseCheckpoint(stored)
	if err != nil {
		return stored, false, err
	}
	v, err := s.identify(ctx)
	if err != nil || from.Server == s.located {
		return stored, false, err
	}
	if err := s.checkHasTransactions(ctx, v, from); err != nil {
		return stored, false, err
	}
	end, err := s.end(ctx)
	return checkpoint{Server: s.located, GTIDs: from.GTIDs, MixedUntil: end.offset()}.position(0), true, err
}

// End returns where the binlog ends now.
func (s *Server) End(ctx context.Context) (change.Offset, error) {
	end, err := s.end(ctx)
	return end.offset(), err
}

// end fails with change.ErrChanged if the URL no longer leads to the server that was located.
func (s *Server) end(ctx context.Context) (coordinates, error) {
	status, err := s.binlogStatus(ctx)
	if err != nil {
		return coordinates{}, err
	}
	if s.located != "" {
		rows, err := s.query(ctx, "SELECT @@"+s.identityVariable)
		if err != nil {
			return coordinates{}, err
		}
		if rows[0][0] != s.located {
			s.located = ""
			return coordinates{}, change.ErrChanged
		}
	}
	return status.end, nil
}

// binlogStatus is where the binlog ends, and which databases it is limited to or leaves out.
type binlogStatus struct {
	end           coordinates
	only, ignored string
}

func (s *Server) binlogStatus(ctx context.Context) (binlogStatus, error) {
	rows, err := s.query(ctx, "SHOW BINARY LOG STATUS")
	if hasCode(err, codeSyntaxError) {
		rows, err = s.query(ctx, "SHOW MASTER STATUS")
	}
	if err != nil {
		return binlogStatus{}, err
	}
	if len(rows) == 0 {
		return binlogStatus{}, errNoBinlog
	}
	row := rows[0]
	at, err := strconv.ParseUint(row[1], 10, 64)
	return binlogStatus{end: coordinates{File: row[0], Byte: uint32(at)}, only: row[2], ignored: row[3]}, err
}
