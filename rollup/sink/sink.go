// Package sink keeps a copy of a rollup's levels in a MySQL or MariaDB database. It writes only
// to tables that the rollup has created or adopted, and it writes each date in one transaction.
//
// It imports the warehouse and internal. It knows nothing of how the levels are computed.
package sink

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-sql-driver/mysql"

	"healthctl/internal/mysqldb"
)

const (
	pingTimeout      = 10 * time.Second
	statementTimeout = 30 * time.Minute
)

// Sink is a database that holds a copy of some levels. It must be closed.
type Sink struct {
	// Name is the name of its source in the settings.
	Name string

	db       *sql.DB
	database string
	// unmarkable lists the tables whose comments this process could not change.
	unmarkable []string
	// unkeyable lists those that it could not give a primary key.
	unkeyable []string
}

// Open prepares the connections to a database. It does not connect yet.
func Open(name, url string) (*Sink, error) {
	settings, err := mysqldb.Parse(url)
	if err != nil {
		return nil, err
	}
	settings.InterpolateParams = true
	// A value that does not fit must be an error, and not be cut short.
	settings.Params["sql_mode"] = "'STRICT_ALL_TABLES'"
	// An ALTER that waits for a table's lock blocks every later statement on that table.
	settings.Params["lock_wait_timeout"] = "10"
	// A date whose rows someone else has locked is retried later, and the others go first.
	settings.Params["innodb_lock_wait_timeout"] = "10"
	settings.ReadTimeout = cmp.Or(settings.ReadTimeout, statementTimeout)
	db, err := mysqldb.Open(settings)
	if err != nil {
		return nil, err
	}
	return &Sink{Name: name, db: db, database: settings.DBName}, nil
}

// Ping fails if the server does not answer.
func (s *Sink) Ping(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	err := s.db.PingContext(ctx)
	if hasCode(err, databaseDenied) {
		err = s.missingDatabaseGrant(err)
	}
	if err != nil {
		return fmt.Errorf("connect: %w", err)
	}
	return nil
}

// Close closes the connections.
func (s *Sink) Close() error { return s.db.Close() }

func (s *Sink) execAll(ctx context.Context, statements ...string) error {
	for _, statement := range statements {
		if _, err := s.db.ExecContext(ctx, statement); err != nil {
			return fmt.Errorf("%s: %w", statement, err)
		}
	}
	return nil
}

func (s *Sink) query(ctx context.Context, query string, args ...any) ([][]string, error) {
	return mysqldb.Rows(s.db.QueryContext(ctx, query, args...)) //nolint:rowserrcheck // Rows checks it
}

// begin starts a transaction without gap locks, which would block the writers of neighbouring dates.
func (s *Sink) begin(ctx context.Context) (*sql.Tx, error) {
	return s.db.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted})
}

// MySQL's error numbers.
const (
	databaseDenied      = 1044
	noSuchColumn        = 1054
	tableFull           = 1114
	commandDenied       = 1142
	columnDenied        = 1143
	noSuchTable         = 1146
	lockWaitTimeout     = 1205
	serverReadOnly      = 1290
	transactionReadOnly = 1792
	engineReadOnly      = 1836
)

func hasCode(err error, codes ...uint16) bool {
	failure, ok := errors.AsType[*mysql.MySQLError](err)
	return ok && slices.Contains(codes, failure.Number)
}

func isFromServer(err error) bool {
	var failure *mysql.MySQLError
	return errors.As(err, &failure)
}

func isMissingTable(err error) bool { return hasCode(err, noSuchTable) }

// IsDenied reports whether a statement failed because the account lacks a privilege.
func IsDenied(err error) bool { return hasCode(err, databaseDenied, commandDenied, columnDenied) }
