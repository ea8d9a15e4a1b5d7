package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"healthctl/etl/cdc/change"
)

// connection is opened on first use, and again after it breaks.
type connection struct {
	config *pgconn.Config
	open   *pgconn.PgConn
}

var sessionSettings = map[string]string{
	// Values come as text. These settings make that text the same from a query and from the log.
	"TimeZone":           "UTC",
	"DateStyle":          "ISO",
	"extra_float_digits": "1",
	"client_encoding":    "UTF8",
	"bytea_output":       "hex",
	// A query that row security would filter then fails, and does not give too few rows.
	"row_security": "off",
	// The planner overestimates the cost of catalog.sql, and would spend seconds compiling it each time.
	"jit": "off",
}

func newConnection(address string) (*connection, error) {
	config, err := pgconn.ParseConfig(address)
	if err != nil {
		return nil, errors.New("the URL must be like postgres://user:password@host:5432/database")
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, 10*time.Second)
	maps.Copy(config.RuntimeParams, sessionSettings)
	return &connection{config: config}, nil
}

func (c *connection) close() {
	if c.open != nil {
		_ = c.open.Close(context.Background())
	}
}

// each visits a query's rows. A cell is nil for NULL, and is valid only during the visit.
func (c *connection) each(ctx context.Context, query string, args [][]byte, visit func([][]byte) error) (err error) {
	if c.open == nil || c.open.IsClosed() {
		c.open, err = pgconn.ConnectConfig(ctx, c.config)
		if err != nil {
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
	const codeLockNotAvailable = "55P03"
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok && failure.Code == codeLockNotAvailable {
		return change.ErrLocked
	}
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

// row returns the one row of a query, or pgx.ErrNoRows.
func (c *connection) row(ctx context.Context, query string, args ...string) ([]string, error) {
	rows, err := c.rows(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	if len(rows) == 0 {
		return nil, pgx.ErrNoRows
	}
	return rows[0], nil
}

// offset returns the result of a query for one log sequence number.
func (c *connection) offset(ctx context.Context, query string, args ...string) (change.Offset, error) {
	row, err := c.row(ctx, query, args...)
	if err != nil {
		return 0, err
	}
	return parseOffset(row[0])
}

func parseOffset(text string) (change.Offset, error) {
	lsn, err := pglogrepl.ParseLSN(text)
	return change.Offset(lsn), err
}

func quote(name string) string { return pgx.Identifier{name}.Sanitize() }

// quoteTable quotes a table's name, which may have its schema in front.
func quoteTable(table string) string { return pgx.Identifier(strings.SplitN(table, ".", 2)).Sanitize() }

// placeholders returns "$1, $2, …" up to n.
func placeholders(n int) string {
	list := make([]string, n)
	for i := range list {
		list[i] = fmt.Sprint("$", i+1)
	}
	return strings.Join(list, ", ")
}
