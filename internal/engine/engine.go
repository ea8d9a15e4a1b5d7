// Package engine runs analytic SQL in an in-process DuckDB, and formats values
// as its SQL. It keeps no data: queries read Parquet files and write new ones.
//
// It imports only package calendar from this module.
package engine

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/duckdb/duckdb-go/v2"
)

// Options size an engine.
type Options struct {
	// Memory is the most bytes that queries hold before they spill to SpillDir.
	Memory   int64
	SpillDir string
	// Threads is how many threads share one query. With 1, each query runs on
	// its caller's thread, and several callers run side by side.
	Threads int
	// OneSession runs all statements on one connection, on which temporary objects last.
	OneSession bool
}

// Engine is one DuckDB instance. It is safe for concurrent use.
type Engine struct {
	db *sql.DB
	// defined holds the definitions that have been run.
	defined sync.Map
}

// Open starts an engine.
func Open(o Options) (*Engine, error) {
	settings := url.Values{
		"threads":                      {strconv.Itoa(o.Threads)},
		"memory_limit":                 {fmt.Sprintf("%dB", o.Memory)},
		"temp_directory":               {o.SpillDir},
		"autoinstall_known_extensions": {"false"},
		"autoload_known_extensions":    {"false"},
		// The operating system caches files already, outside the memory limit.
		"enable_external_file_cache": {"false"},
	}
	connector, err := duckdb.NewConnector("?"+settings.Encode(), nil)
	if err != nil {
		return nil, fmt.Errorf("start DuckDB: %w", err)
	}
	e := &Engine{db: sql.OpenDB(connector)}
	if o.OneSession {
		e.db.SetMaxOpenConns(1)
	}
	if err := e.Exec(context.Background(), "SET GLOBAL TimeZone = 'UTC'"); err != nil {
		return nil, errors.Join(err, e.Close())
	}
	return e, nil
}

// Close stops the engine.
func (e *Engine) Close() error { return e.db.Close() }

// LimitMemory changes the engine's memory limit. DuckDB refuses a limit below what its running
// queries cannot spill, so this waits up to a minute for them.
func (e *Engine) LimitMemory(ctx context.Context, bytes int64) error {
	set := func() (struct{}, error) {
		err := e.Exec(ctx, fmt.Sprintf("SET GLOBAL memory_limit = '%dB'", bytes))
		if err != nil && !IsOutOfMemory(err) {
			err = backoff.Permanent(err)
		}
		return struct{}{}, err
	}
	pause := backoff.NewConstantBackOff(50 * time.Millisecond)
	_, err := backoff.Retry(ctx, set, backoff.WithBackOff(pause), backoff.WithMaxElapsedTime(time.Minute))
	return err
}

// Exec runs statements.
func (e *Engine) Exec(ctx context.Context, statements string, args ...any) error {
	_, err := e.db.ExecContext(ctx, statements, args...)
	return explain(ctx, err)
}

// Define runs statements that define macros, unless it has run them before.
func (e *Engine) Define(ctx context.Context, statements string) error {
	if _, done := e.defined.Load(statements); done {
		return nil
	}
	if err := e.Exec(ctx, statements); err != nil {
		return err
	}
	e.defined.Store(statements, true)
	return nil
}

// Each runs a query with its parameters, scans every row into dest, and then calls visit.
func (e *Engine) Each(ctx context.Context, query string, dest []any, visit func() error, args ...any) error {
	rows, err := e.db.QueryContext(ctx, query, args...)
	if err != nil {
		return explain(ctx, err)
	}
	return eachRow(ctx, rows, dest, visit)
}

func eachRow(ctx context.Context, rows *sql.Rows, dest []any, visit func() error) error {
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(dest...); err != nil {
			return err
		}
		if err := visit(); err != nil {
			return err
		}
	}
	return explain(ctx, rows.Err())
}

// Column returns the result of a query with one column.
func Column[T any](ctx context.Context, e *Engine, query string, args ...any) ([]T, error) {
	var values []T
	var value T
	err := e.Each(ctx, query, []any{&value}, func() error {
		values = append(values, value)
		return nil
	}, args...)
	return values, err
}

// WriteParquet writes the result of a query to a file, and returns how many rows it has.
func (e *Engine) WriteParquet(ctx context.Context, query, path string) (int64, error) {
	return e.WriteParquetInGroups(ctx, query, path, RowGroupRows)
}

// WriteParquetInGroups is WriteParquet with another size of row group.
func (e *Engine) WriteParquetInGroups(ctx context.Context, query, path string, groupRows int) (int64, error) {
	const statement = "COPY (%s\n) TO %s (FORMAT parquet, ROW_GROUP_SIZE %d, WRITE_BLOOM_FILTER false)"
	result, err := e.db.ExecContext(ctx, fmt.Sprintf(statement, query, Text(path), groupRows))
	if err != nil {
		return 0, explain(ctx, err)
	}
	return result.RowsAffected()
}

// RowGroupRows is the size of a Parquet row group, the least that a reader can skip.
const RowGroupRows = 61_440

// Check reports what is wrong with a statement, without running it.
func (e *Engine) Check(ctx context.Context, statement string) error {
	prepared, err := e.db.PrepareContext(ctx, statement)
	if err != nil {
		return explain(ctx, err)
	}
	return prepared.Close()
}

// ParameterTypes returns the type that the engine expects of each parameter of a statement, by the parameter's
// name. A list's type is LIST, whatever it holds. A parameter whose type cannot be told is left out.
func (e *Engine) ParameterTypes(ctx context.Context, statement string) (map[string]string, error) {
	types := map[string]string{}
	err := e.withPrepared(ctx, statement, func(stmt *duckdb.Stmt) error {
		for n := 1; n <= stmt.NumInput(); n++ {
			name, nameErr := stmt.ParamName(n)
			t, typeErr := stmt.ParamType(n)
			if err := errors.Join(nameErr, typeErr); err != nil {
				return err
			}
			if typeName, known := parameterTypeNames[t]; known {
				types[name] = typeName
			}
		}
		return nil
	})
	return types, err
}

// withPrepared gives use the driver's own form of a prepared statement.
func (e *Engine) withPrepared(ctx context.Context, statement string, use func(*duckdb.Stmt) error) error {
	conn, err := e.db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	return explain(ctx, conn.Raw(func(raw any) error {
		prepared, err := raw.(*duckdb.Conn).PrepareContext(ctx, statement)
		if err != nil {
			return err
		}
		defer prepared.Close()
		return use(prepared.(*duckdb.Stmt))
	}))
}

var parameterTypeNames = map[duckdb.Type]string{
	duckdb.TYPE_BOOLEAN: "BOOLEAN", duckdb.TYPE_VARCHAR: "VARCHAR", duckdb.TYPE_BLOB: "BLOB", duckdb.TYPE_UUID: "UUID",
	duckdb.TYPE_SMALLINT: "SMALLINT", duckdb.TYPE_INTEGER: "INTEGER", duckdb.TYPE_BIGINT: "BIGINT",
	duckdb.TYPE_HUGEINT: "HUGEINT", duckdb.TYPE_DECIMAL: "DECIMAL", duckdb.TYPE_FLOAT: "FLOAT",
	duckdb.TYPE_DOUBLE: "DOUBLE", duckdb.TYPE_DATE: "DATE", duckdb.TYPE_TIME: "TIME", duckdb.TYPE_INTERVAL: "INTERVAL",
	duckdb.TYPE_TIMESTAMP: "TIMESTAMP", duckdb.TYPE_TIMESTAMP_TZ: "TIMESTAMPTZ", duckdb.TYPE_LIST: "LIST",
}

func explain(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if IsOutOfMemory(err) {
		return fmt.Errorf("the work does not fit in memory; raise --memory: %w", err)
	}
	return err
}

// Failure returns the message of an error that the engine found in a statement or its data.
// It is not ok for a lack of memory, or for any other error.
func Failure(err error) (message string, ok bool) {
	failure, ok := errors.AsType[*duckdb.Error](err)
	if !ok || IsOutOfMemory(err) {
		return "", false
	}
	return failure.Msg, true
}

// WithoutQuery returns the message of an error without the part of the query that the engine quotes at its end.
func WithoutQuery(message string) string {
	message, _, _ = strings.Cut(message, "\n\nLINE ")
	return message
}

// IsOutOfMemory reports whether a statement failed for lack of memory, or of room to spill.
func IsOutOfMemory(err error) bool {
	failure, ok := errors.AsType[*duckdb.Error](err)
	return ok && failure.Type == duckdb.ErrorTypeOutOfMemory
}
