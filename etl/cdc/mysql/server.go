// Package mysql reads tables of MySQL and MariaDB, and follows their binlog.
package mysql

import (
	"cmp"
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
	"healthctl/internal/mysqldb"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// Server is a database, with the replica that takes its bulk reads if it has one.
type Server struct {
	config           *driver.Config
	primary, replica *sql.DB
	tables           []string
	// reader tells this follower from the server's others.
	reader string
}

// Open prepares to read the named tables. reader is the same for every run of one follower.
func Open(address, replica string, tables []string, reader string) (*Server, error) {
	s := &Server{tables: tables, reader: reader}
	var err error
	if s.config, err = mysqldb.Parse(address); err != nil {
		return nil, err
	}
	if replica != "" {
		c, err := mysqldb.Parse(replica)
		if err != nil {
			return nil, fmt.Errorf("replica: %w", err)
		}
		if s.replica, err = mysqldb.Open(c); err != nil {
			return nil, err
		}
	}
	s.primary, err = mysqldb.Open(s.config)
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

func (s *Server) variables(ctx context.Context) (map[string]string, error) {
	rows, err := s.query(ctx, `SHOW GLOBAL VARIABLES WHERE Variable_name LIKE 'binlog%' OR Variable_name LIKE 'log%'
		OR Variable_name IN ('version', 'server_id', 'server_uuid', 'gtid_mode')`)
	if err != nil {
		return nil, fmt.Errorf("connect to %s: %w", s.config.Addr, err)
	}
	values := map[string]string{}
	for _, row := range rows {
		values[row[0]] = row[1]
	}
	return values, nil
}

func isMariaDB(variables map[string]string) bool {
	return strings.Contains(variables["version"], "MariaDB")
}

func hasCode(err error, codes ...uint16) bool {
	failure, ok := errors.AsType[*driver.MySQLError](err)
	return ok && slices.Contains(codes, failure.Number)
}

const (
	syntaxError   = 1064
	needsRight    = 1227
	accessDenied  = 1045
	commandDenied = 1142
)

// Check reports every setting and grant that is wrong, with the statement that mends it.
func (s *Server) Check(ctx context.Context) error {
	v, err := s.variables(ctx)
	if err != nil {
		return err
	}
	var faults []error
	if v["log_bin"] != "ON" {
		faults = append(faults, errors.New("the binlog is off; add log_bin and server_id to the server's settings, and restart it"))
	}
	for _, setting := range [][2]string{{"binlog_format", "ROW"}, {"binlog_row_image", "FULL"}, {"binlog_row_metadata", "FULL"}, {"binlog_row_value_options", ""}} {
		remedy := fmt.Sprintf("SET PERSIST %s = '%s';", setting[0], setting[1])
		if isMariaDB(v) {
			remedy = fmt.Sprintf("SET GLOBAL %s = '%s'; and add it to the server's settings", setting[0], setting[1])
		}
		if v[setting[0]] != setting[1] {
			faults = append(faults, fmt.Errorf("%s is %s; run: %s", setting[0], v[setting[0]], remedy))
		}
	}
	if upstream, _ := s.query(ctx, "SHOW REPLICA STATUS"); len(upstream) > 0 && cmp.Or(v["log_replica_updates"], v["log_slave_updates"]) != "ON" {
		faults = append(faults, errors.New("this replica leaves its source's changes out of its binlog; turn on log_replica_updates (log_slave_updates), and restart it"))
	}
	user, err := s.query(ctx, "SELECT CURRENT_USER()")
	if err != nil {
		return err
	}
	at := strings.LastIndex(user[0][0], "@")
	account := fmt.Sprintf("'%s'@'%s'", user[0][0][:at], user[0][0][at+1:])
	return change.Refuse(errors.Join(append(faults, s.checkGrants(ctx, v, account)...)...))
}

func (s *Server) checkGrants(ctx context.Context, v map[string]string, account string) (faults []error) {
	for _, table := range s.tables {
		if _, err := s.query(ctx, "SELECT 1 FROM "+mysqldb.Name(table)+" LIMIT 0"); hasCode(err, commandDenied) {
			faults = append(faults, fmt.Errorf("%s cannot be read; run: GRANT SELECT ON %s.%s TO %s;", table, mysqldb.Name(s.config.DBName), mysqldb.Name(table), account))
		} else if err != nil {
			faults = append(faults, err)
		}
	}
	if v["log_bin"] != "ON" {
		return faults
	}
	end, err := s.end(ctx)
	if err == nil {
		err = s.probe(ctx, v, end)
	}
	if hasCode(err, needsRight) || isDenied(err) {
		err = fmt.Errorf("the binlog cannot be read; run: GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO %s;", account)
	}
	return append(faults, err)
}

var errNoBinlog = errors.New("the binlog is off")

// place is a point in the binlog.
type place struct {
	File string `json:"file"`
	Byte uint32 `json:"byte"`
}

func (p place) offset() change.Offset {
	number, _ := strconv.ParseUint(p.File[strings.LastIndex(p.File, ".")+1:], 10, 32)
	return change.Offset(number<<32 | uint64(p.Byte))
}

func (s *Server) end(ctx context.Context) (place, error) {
	rows, err := s.query(ctx, "SHOW BINARY LOG STATUS")
	if hasCode(err, syntaxError) {
		rows, err = s.query(ctx, "SHOW MASTER STATUS")
	}
	if err != nil || len(rows) == 0 {
		return place{}, cmp.Or(err, errNoBinlog)
	}
	at, err := strconv.ParseUint(rows[0][1], 10, 64)
	return place{rows[0][0], uint32(at)}, err
}

// End returns where the binlog ends now.
func (s *Server) End(ctx context.Context) (change.Offset, error) {
	end, err := s.end(ctx)
	return end.offset(), err
}

const (
	// grace lets a transaction that is in the binlog finish its commit.
	grace = 100 * time.Millisecond
	// catchUp is how long a server may take to show what the binlog has.
	catchUp = 20
)

// Settle waits until reads see all that the binlog holds now.
func (s *Server) Settle(ctx context.Context) (change.Offset, error) {
	end, err := s.end(ctx)
	if s.replica == nil && (hasCode(err, needsRight) || errors.Is(err, errNoBinlog)) {
		// A database that is only read from needs no binlog.
		end, err = place{}, nil
	}
	if err != nil {
		return 0, err
	}
	if s.replica != nil {
		return end.offset(), s.awaitReplica(ctx, end)
	}
	select {
	case <-time.After(grace):
	case <-ctx.Done():
	}
	return end.offset(), ctx.Err()
}

func (s *Server) awaitReplica(ctx context.Context, end place) error {
	var events sql.NullInt64
	err := s.replica.QueryRowContext(ctx, "SELECT SOURCE_POS_WAIT(?, ?, ?)", end.File, end.Byte, catchUp).Scan(&events)
	if _, refused := errors.AsType[*driver.MySQLError](err); refused {
		err = s.replica.QueryRowContext(ctx, "SELECT MASTER_POS_WAIT(?, ?, ?)", end.File, end.Byte, catchUp).Scan(&events)
	}
	switch {
	case err != nil:
		return fmt.Errorf("the replica: %w", err)
	case !events.Valid:
		return errors.New("the replica is not replicating from this server; start it, or remove `replica`")
	case events.Int64 < 0:
		return fmt.Errorf("the replica is over %d s behind, so nothing was read from it", catchUp)
	}
	return nil
}

// Type returns the type for a column type of MySQL, whose TIMESTAMP is an instant.
func Type(columnType string) warehouse.Type {
	t, _ := tables.ParseType(columnType)
	if strings.HasPrefix(strings.ToLower(columnType), "timestamp") {
		return warehouse.Instant
	}
	if t == warehouse.Bool {
		return warehouse.Int
	}
	return t
}

// column is how the values of one column are spelled.
type column struct {
	warehouse.Column
	// base is its type without a length, and charset that of its text.
	base, charset string
	width         int
}

func (s *Server) columns(ctx context.Context, table string) ([]column, []string, error) {
	rows, err := s.query(ctx, `SELECT column_name, column_type, data_type, character_set_name, character_octet_length,
			is_nullable = 'NO' OR coalesce(column_default, 'NULL') <> 'NULL' OR extra LIKE '%GENERATED%'
		FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name = ? ORDER BY ordinal_position`, table)
	if err != nil || len(rows) == 0 {
		return nil, nil, cmp.Or(err, fmt.Errorf("the database %s has no table %s", s.config.DBName, table))
	}
	var columns []column
	var defaulted []string
	for _, row := range rows {
		width, _ := strconv.Atoi(row[4])
		columns = append(columns, column{warehouse.Column{Name: row[0], Type: Type(row[1])}, strings.ToLower(row[2]), row[3], width})
		if row[5] == "1" {
			defaulted = append(defaulted, row[0])
		}
	}
	return columns, defaulted, nil
}

// Describe returns a table's columns and unique keys as they are now.
func (s *Server) Describe(ctx context.Context, table string) (*change.Schema, error) {
	columns, defaulted, err := s.columns(ctx, table)
	if err != nil {
		return nil, err
	}
	schema := &change.Schema{Shape: change.Shape{Table: table}, Defaulted: defaulted}
	for _, c := range columns {
		schema.Columns = append(schema.Columns, c.Column)
	}
	parts, err := s.query(ctx, `SELECT index_name, column_name FROM information_schema.statistics
		WHERE table_schema = DATABASE() AND table_name = ? AND non_unique = 0 ORDER BY index_name <> 'PRIMARY', index_name, seq_in_index`, table)
	for i, part := range parts {
		if i == 0 || part[0] != parts[i-1][0] {
			schema.Unique = append(schema.Unique, nil)
		}
		schema.Unique[len(schema.Unique)-1] = append(schema.Unique[len(schema.Unique)-1], part[1])
	}
	return schema, err
}
