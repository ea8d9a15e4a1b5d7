// Package spark runs queries on Apache Spark, through Spark Connect. They are
// the queries that the engine in this process runs, translated, and they read
// and write files that the cluster sees at the same paths.
//
// It imports only package engine from this module.
package spark

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/apache/spark-connect-go/spark/client/channel"
	"github.com/apache/spark-connect-go/spark/sparkerrors"
	"github.com/apache/spark-connect-go/spark/sql"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"healthctl/internal/engine"
)

// settings are those of our session, whatever the server's defaults.
var settings = map[string]string{
	"spark.sql.session.timeZone":                  "UTC",
	"spark.sql.ansi.enabled":                      "true",
	"spark.sql.ansi.enforceReservedKeywords":      "false",
	"spark.sql.caseSensitive":                     "false",
	"spark.sql.variable.substitute":               "false",
	"spark.sql.parser.escapedStringLiterals":      "false",
	"spark.sql.files.ignoreMissingFiles":          "false",
	"spark.sql.files.ignoreCorruptFiles":          "false",
	"spark.sql.parquet.inferTimestampNTZ.enabled": "true",
	"spark.sql.parquet.outputTimestampType":       "TIMESTAMP_MICROS",
	"spark.sql.parquet.compression.codec":         "snappy",
	"parquet.block.row.count.limit":               strconv.Itoa(engine.RowGroupRows),
	// Spark copies a named step wherever it is read. On plans that large, these two cost more than the work.
	"spark.sql.constraintPropagation.enabled": "false",
	"spark.sql.maxPlanStringLength":           "10000",
}

// callTimeout is how long a server may leave a trivial call unanswered before it counts as lost.
var callTimeout = time.Minute

// Session is a session on a Spark Connect server. It is safe for concurrent use.
type Session struct {
	link    *link
	remote  sql.SparkSession
	dialect dialect
}

// link keeps hold of the connection, which the client never closes.
type link struct {
	*channel.BaseBuilder
	conn *grpc.ClientConn
}

func (l *link) Build(ctx context.Context) (conn *grpc.ClientConn, err error) {
	l.conn, err = l.BaseBuilder.Build(ctx)
	return l.conn, err
}

// String names the server without the URL's token.
func (l *link) String() string { return net.JoinHostPort(l.Host(), strconv.Itoa(l.Port())) }

// Open starts a session at an sc:// URL. Its queries may use the given macros.
func Open(ctx context.Context, address, macros string) (*Session, error) {
	builder, err := channel.NewBuilder(address)
	if err != nil {
		// The client's message may repeat the token.
		return nil, errors.New("the engine's URL is wrong; write it as sc://HOST:PORT or sc://HOST:PORT/;token=TOKEN")
	}
	if strings.EqualFold(builder.Headers()["use_ssl"], "true") && builder.Token() == "" {
		return nil, errors.New("the engine's URL has use_ssl=true, " +
			"but the Spark client uses TLS only with a token; add ;token=TOKEN")
	}
	s := &Session{link: &link{BaseBuilder: builder}, dialect: newDialect(macros)}
	s.remote, err = sql.NewSessionBuilder().WithChannelBuilder(s.link).Build(ctx)
	if err != nil {
		return nil, err
	}
	call, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	for key, value := range settings {
		if err := s.remote.Config().Set(call, key, value); err != nil {
			err = fmt.Errorf("cannot use Spark at %s; "+
				"check that its Spark Connect server runs, and the URL of --engine: %w", s.link, err)
			return nil, errors.Join(interrupted(ctx, err), s.Close())
		}
	}
	return s, nil
}

// Close ends the connection, and with it any job that is still running.
func (s *Session) Close() error { return s.link.conn.Close() }

// WriteParquet writes the result of a query to files in a new folder, and returns their paths in order.
func (s *Session) WriteParquet(ctx context.Context, query, dir string) ([]string, error) {
	statement := "INSERT OVERWRITE DIRECTORY " + text(scheme+dir) + " USING parquet " + s.dialect.translate(query)
	if err := s.exec(ctx, statement); err != nil {
		return nil, err
	}
	entries, _ := os.ReadDir(dir)
	var paths []string
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == ".parquet" {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	// Spark writes a file even for no rows.
	if len(paths) == 0 {
		return nil, fmt.Errorf("what Spark at %s wrote is not in %s; %s", s.link, dir, sharingHint)
	}
	return paths, nil
}

const sharingHint = "its driver and every worker must reach the data folder at the same path, as the user who owns it"

func (s *Session) exec(ctx context.Context, statement string) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go s.watch(ctx, stop)
	_, err := s.remote.Sql(ctx, statement)
	if err == nil {
		return nil
	}
	return interrupted(ctx, s.explain(err))
}

// watch stops a job whose server has gone silent, as it does when a network fails between them.
func (s *Session) watch(ctx context.Context, stop context.CancelCauseFunc) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(callTimeout / 4):
		}
		call, cancel := context.WithTimeout(ctx, callTimeout)
		_, err := s.remote.Config().IsModifiable(call, "spark.sql.session.timeZone")
		cancel()
		if err != nil {
			stop(s.lost("it has stopped answering"))
		}
	}
}

func (s *Session) lost(why string) error {
	return fmt.Errorf("lost the connection to Spark at %s: %s", s.link, why)
}

// callError is the failure of a gRPC call.
type callError interface {
	error
	GRPCStatus() *status.Status
}

// explain finds the cause in the client's error, whose own message begins with the whole statement.
func (s *Session) explain(err error) error {
	failure, found := errors.AsType[*sparkerrors.SparkError](err)
	if call, failed := errors.AsType[callError](err); failed {
		failure = sparkerrors.FromRPCError(call)
	} else if !found {
		return err
	}
	// A plan or a stack trace follows the first line.
	cause, _, _ := strings.Cut(strings.TrimSpace(failure.Message), "\n")
	switch {
	case failure.Code == codes.Unavailable:
		return s.lost(cause)
	case failure.ErrorClass == "PATH_NOT_FOUND",
		strings.Contains(cause, "Permission denied"),
		strings.Contains(cause, "FILE_NOT_EXIST"):
		cause += "; " + sharingHint
	}
	return fmt.Errorf("the job failed on Spark at %s: %s", s.link, cause)
}

// interrupted returns why ctx ended, if it has, and otherwise err.
func interrupted(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}
