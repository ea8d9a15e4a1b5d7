// Package postgres reads tables of PostgreSQL, and follows them by logical replication.
package postgres

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"healthctl/etl/cdc/change"
	"healthctl/internal/engine"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// Server is a database, with the standby that takes its bulk reads if it has one.
// It is not safe for concurrent use.
type Server struct {
	primary, replica *connection
	tables           []string
	// name is that of this follower's slot and publication.
	name string
	// published is the catalog as Publish left it, and watching says that Follow relies on that.
	published *survey
	watching  bool
}

// connection is opened on first use, and again after it breaks.
type connection struct {
	config *pgconn.Config
	open   *pgconn.PgConn
}

func parse(address string) (*connection, error) {
	config, err := pgconn.ParseConfig(address)
	if err != nil {
		return nil, errors.New("the URL must be like postgres://user:password@host:5432/database")
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, 10*time.Second)
	// Values come as text, which these settings make the same from a query and from the log.
	for name, value := range map[string]string{"TimeZone": "UTC", "DateStyle": "ISO", "extra_float_digits": "1", "client_encoding": "UTF8", "bytea_output": "hex"} {
		config.RuntimeParams[name] = value
	}
	// The planner overrates the cost of the survey, and would spend seconds compiling it each time.
	config.RuntimeParams["jit"] = "off"
	return &connection{config: config}, nil
}

// SlotName returns the name of a follower's replication slot and publication.
func SlotName(reader string) string {
	const longestName = 63
	name := "healthctl_" + strings.ToLower(reader)
	return name[:min(len(name), longestName)]
}

// Open prepares to read the named tables. reader is the same for every run of one follower.
func Open(address, replica string, tables []string, reader string) (s *Server, err error) {
	s = &Server{tables: slices.Compact(slices.Sorted(slices.Values(tables))), name: SlotName(reader)}
	if s.primary, err = parse(address); err == nil && replica != "" {
		s.replica, err = parse(replica)
	}
	return s, err
}

// Close ends the connections.
func (s *Server) Close() error {
	for _, c := range []*connection{s.primary, s.replica} {
		if c != nil && c.open != nil {
			_ = c.open.Close(context.Background())
		}
	}
	return nil
}

func (c *connection) each(ctx context.Context, query string, args [][]byte, visit func([][]byte) error) (err error) {
	if c.open == nil || c.open.IsClosed() {
		if c.open, err = pgconn.ConnectConfig(ctx, c.config); err != nil {
			return err
		}
	}
	result := c.open.ExecParams(ctx, query, args, nil, nil, nil)
	for result.NextRow() {
		if err := visit(result.Values()); err != nil {
			return errors.Join(err, c.open.Close(ctx))
		}
	}
	_, err = result.Close()
	return err
}

// rows returns a query's rows as text, with "" for NULL.
func (c *connection) rows(ctx context.Context, query string, args ...string) (rows [][]string, err error) {
	values := make([][]byte, len(args))
	for i, arg := range args {
		values[i] = []byte(arg)
	}
	err = c.each(ctx, query, values, func(cells [][]byte) error {
		row := make([]string, len(cells))
		for i, cell := range cells {
			row[i] = string(cell)
		}
		rows = append(rows, row)
		return nil
	})
	return rows, err
}

// row returns the one row of a query.
func (c *connection) row(ctx context.Context, query string, args ...string) ([]string, error) {
	rows, err := c.rows(ctx, query, args...)
	if err != nil || len(rows) == 0 {
		return nil, cmp.Or(err, pgx.ErrNoRows)
	}
	return rows[0], nil
}

func quote(name string) string { return pgx.Identifier{name}.Sanitize() }

// qualified quotes a table's name, which may have its schema in front.
func qualified(table string) string { return pgx.Identifier(strings.SplitN(table, ".", 2)).Sanitize() }

func offsetOf(row []string, err error) (change.Offset, error) {
	if err != nil {
		return 0, err
	}
	lsn, err := pglogrepl.ParseLSN(row[0])
	return change.Offset(lsn), err
}

// End returns where the log ends now. During Follow it fails with change.ErrChanged if the tables or the publication
// are not as Publish left them: the log would lack a new partition's rows, or the publication may block writes.
func (s *Server) End(ctx context.Context) (change.Offset, error) {
	if !s.watching {
		return offsetOf(s.primary.row(ctx, "SELECT pg_current_wal_flush_lsn()"))
	}
	const digest = "encode(sha256(convert_to(survey, 'UTF8')), 'hex')"
	query := "SELECT pg_current_wal_flush_lsn(), " + digest + " FROM (" + surveyQuery + ") s"
	row, err := s.primary.row(ctx, query, s.surveyArguments()...)
	if err == nil && row[1] != fmt.Sprintf("%x", sha256.Sum256([]byte(s.published.text))) {
		return 0, change.ErrChanged
	}
	return offsetOf(row, err)
}

const (
	// grace lets a transaction that is in the log finish its commit.
	grace   = 100 * time.Millisecond
	catchUp = 20 * time.Second
)

// Settle waits until reads see all that the log holds now.
func (s *Server) Settle(ctx context.Context) (change.Offset, error) {
	end, err := s.End(ctx)
	for deadline := time.Now().Add(catchUp); err == nil; {
		time.Sleep(grace)
		if s.replica == nil {
			break
		}
		var replayed change.Offset
		if replayed, err = offsetOf(s.replica.row(ctx, "SELECT coalesce(pg_last_wal_replay_lsn(), '0/0')")); replayed >= end {
			break
		} else if err == nil && time.Now().After(deadline) {
			err = fmt.Errorf("the replica is over %s behind, so nothing was read from it", catchUp)
		}
	}
	return end, err
}

// Describe returns a table's columns and unique keys as they are now. Generated
// columns are left out, since the log has no values for them.
func (s *Server) Describe(ctx context.Context, table string) (*change.Schema, error) {
	columns, err := s.primary.rows(ctx, `SELECT attname, format_type(coalesce(nullif(typbasetype, 0), atttypid), greatest(atttypmod, typtypmod)), attnum,
			atthasdef OR atthasmissing OR attnotnull
		FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
		WHERE attrelid = $1::regclass AND attnum > 0 AND NOT attisdropped AND attgenerated = '' ORDER BY attnum`, qualified(table))
	if err != nil {
		return nil, err
	}
	schema := &change.Schema{Shape: change.Shape{Table: table}, ColumnIDs: map[string]int{}}
	for _, c := range columns {
		is, _ := tables.ParseType(c[1])
		if strings.HasPrefix(c[1], "bit") {
			is = warehouse.Text
		}
		schema.Columns = append(schema.Columns, warehouse.Column{Name: c[0], Type: is})
		if schema.ColumnIDs[c[0]], _ = strconv.Atoi(c[2]); c[3] == "t" {
			schema.Defaulted = append(schema.Defaulted, c[0])
		}
	}
	keys, err := s.primary.rows(ctx, `SELECT (SELECT string_agg(attname, E'\n' ORDER BY n) FROM unnest(indkey) WITH ORDINALITY k(number, n)
			JOIN pg_attribute ON attrelid = indrelid AND attnum = number WHERE n <= indnkeyatts)
		FROM pg_index WHERE indrelid = $1::regclass AND indisunique AND indpred IS NULL AND indexprs IS NULL ORDER BY NOT indisprimary`, qualified(table))
	if err != nil {
		return nil, err
	}
	for _, key := range keys {
		schema.Unique = append(schema.Unique, strings.Split(key[0], "\n"))
	}
	identity, err := s.primary.row(ctx, `SELECT concat_ws(' ', $1::regclass::oid, string_agg(relid::oid::text, ' ' ORDER BY relid::oid)) FROM pg_partition_tree($1::regclass)`, qualified(table))
	if err != nil {
		return nil, err
	}
	schema.Identity = identity[0]
	return schema, nil
}

// value reads a cell's text. A time without end is no date.
func value(c warehouse.Column, text []byte) change.Value {
	if text == nil || c.Type != warehouse.Text && (string(text) == "infinity" || string(text) == "-infinity") {
		return change.Value{}
	}
	return change.Text(string(text))
}

// Read visits the selected rows. It takes no lock that holds up writers.
func (s *Server) Read(ctx context.Context, selection change.Selection, visit func([]change.Value) error) (last [][]byte, err error) {
	columns := selection.Schema.Columns
	query := "SELECT " + engine.List(columns, func(c warehouse.Column) string { return quote(c.Name) }) + " FROM " + qualified(selection.Schema.Table)
	args := selection.After
	if selection.Time != nil {
		const layout = time.DateTime + ".999999"
		query += fmt.Sprintf(" WHERE %s BETWEEN $1 AND $2", quote(selection.Date))
		args = [][]byte{[]byte(selection.Time.First.Time().Format(layout)), []byte(selection.Time.Last.Time().Format(layout))}
	} else if len(args) > 0 {
		query += fmt.Sprintf(" WHERE (%s) > (%s)", engine.List(selection.Key, quote), parameters(len(args)))
	}
	if selection.Limit > 0 {
		query += fmt.Sprintf(" ORDER BY %s LIMIT %d", engine.List(selection.Key, quote), selection.Limit)
	}
	row := make([]change.Value, len(columns))
	if err := cmp.Or(s.replica, s.primary).each(ctx, query, args, func(cells [][]byte) error {
		for i, text := range cells {
			row[i] = value(columns[i], text)
		}
		return visit(row)
	}); err != nil {
		return nil, err
	}
	for _, name := range selection.Key {
		last = append(last, []byte(row[slices.IndexFunc(columns, func(c warehouse.Column) bool { return c.Name == name })].Text))
	}
	return last, nil
}

func parameters(n int) string {
	list := make([]string, n)
	for i := range list {
		list[i] = fmt.Sprint("$", i+1)
	}
	return strings.Join(list, ", ")
}
