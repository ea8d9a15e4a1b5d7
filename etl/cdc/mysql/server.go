// Package mysql reads tables of MySQL and MariaDB, and follows their binlog. Its Server is a change.Database and
// a change.Log. It imports change, the warehouse's column types and internal, and it stores nothing itself.
package mysql

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	driver "github.com/go-sql-driver/mysql"

	"healthctl/internal/mysqldb"
)

// Server is a database, with the replica that takes its bulk reads if it has one.
type Server struct {
	config           *driver.Config
	primary, replica *sql.DB
	tables           []string
	// readerID tells this reader of the binlog from the server's other readers.
	readerID string
}

// Open prepares to read the named tables. readerID must be the same in every run that follows one source.
func Open(address, replica string, tables []string, readerID string) (*Server, error) {
	config, err := mysqldb.Parse(address)
	if err != nil {
		return nil, err
	}
	s := &Server{config: config, tables: tables, readerID: readerID}
	if replica != "" {
		replicaConfig, err := mysqldb.Parse(replica)
		if err != nil {
			return nil, fmt.Errorf("replica: %w", err)
		}
		s.replica, err = mysqldb.Open(replicaConfig)
		if err != nil {
			return nil, err
		}
	}
	s.primary, err = mysqldb.Open(config)
	return s, err
}

// Close ends the connections.
func (s *Server) Close() error {
	if s.replica != nil {
		return errors.Join(s.primary.Close(), s.replica.Close())
	}
	return s.primary.Close()
}

func (s *Server) query(ctx context.Context, query string, args ...any) ([][]string, error) {
	return mysqldb.Rows(s.primary.QueryContext(ctx, query, args...)) //nolint:rowserrcheck // Rows checks it
}

// variables holds the server's global variables that concern the binlog, by name.
type variables map[string]string

func (s *Server) variables(ctx context.Context) (variables, error) {
	rows, err := s.query(ctx, `SHOW GLOBAL VARIABLES WHERE Variable_name LIKE 'binlog%' OR Variable_name LIKE 'log%'
		OR Variable_name IN ('version', 'server_id', 'server_uuid', 'gtid_mode')`)
	if err != nil {
		return nil, fmt.Errorf("connect to %s: %w", s.config.Addr, err)
	}
	values := variables{}
	for _, row := range rows {
		values[row[0]] = row[1]
	}
	return values, nil
}

func (v variables) isMariaDB() bool { return strings.Contains(v["version"], "MariaDB") }

func (v variables) hasBinlog() bool { return v["log_bin"] == "ON" }

// serverIdentity tells one server from another. MariaDB has no server_uuid.
func (v variables) serverIdentity() string { return cmp.Or(v["server_uuid"], v["server_id"]) }

// The server's error codes.
const (
	codeSyntaxError    = 1064
	codeNeedsPrivilege = 1227
	codeAccessDenied   = 1045
	codeCommandDenied  = 1142
)

// hasCode reports whether a query failed with one of the codes.
func hasCode(err error, codes ...uint16) bool {
	failure, ok := errors.AsType[*driver.MySQLError](err)
	return ok && slices.Contains(codes, failure.Number)
}
