package mysql

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"log/slog"
	"net"
	"slices"
	"strconv"
	"time"

	protocol "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"

	"healthctl/etl/cdc/change"
)

// idleTimeout is how long the binlog must be silent before the sink is told that it is idle.
const idleTimeout = 20 * time.Millisecond

// Follow reads the binlog.
func (s *Server) Follow(ctx context.Context, from change.Position, sink change.Sink) error {
	v, err := s.variables(ctx)
	if err != nil {
		return err
	}
	var start checkpoint
	err = json.Unmarshal([]byte(from.Detail), &start)
	if err != nil || start.Server != v.serverIdentity() {
		return fmt.Errorf("%w: this is another server than before", change.ErrLost)
	}
	cascades, err := s.cascades(ctx)
	if err != nil {
		return err
	}
	syncer, events, err := s.openBinlog(v, s.readerID, start.Resume, cascades)
	if err != nil {
		return err
	}
	defer syncer.Close()
	handler := &eventHandler{
		database:   s.config.DBName,
		tables:     s.tables,
		cascades:   cascades,
		columns:    func(table string) ([]column, error) { return s.columns(ctx, table) },
		sink:       sink,
		at:         start.Resume,
		checkpoint: start,
		applied:    from.Offset,
		layouts:    map[uint64]*rowLayout{},
		prepared:   map[string]*xaTransaction{},
	}
	for {
		if err := readEvent(ctx, events, handler); err != nil {
			return err
		}
	}
}

// readEvent gives the handler the next event, or tells it that none has come.
func readEvent(ctx context.Context, events *replication.BinlogStreamer, handler *eventHandler) error {
	wait, cancel := context.WithTimeout(ctx, idleTimeout)
	event, err := events.GetEvent(wait)
	cancel()
	switch {
	case err == nil:
		return handler.receive(event)
	case errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil:
		return handler.reportPosition(true)
	case hasBinlogCode(err, protocol.ER_MASTER_FATAL_ERROR_READING_BINLOG):
		return fmt.Errorf("%w: the binlog was purged or reset (%w)", change.ErrLost, err)
	default:
		return fmt.Errorf("read the binlog: %w", err)
	}
}

// openBinlog starts reading the binlog. The server ends any other connection that has the same reader id.
func (s *Server) openBinlog(
	v variables, readerID string, from coordinates, cascades []cascade,
) (*replication.BinlogSyncer, *replication.BinlogStreamer, error) {
	host, portText, _ := net.SplitHostPort(s.config.Addr)
	port, _ := strconv.ParseUint(portText, 10, 16)
	config := replication.BinlogSyncerConfig{
		ServerID:                crc32.ChecksumIEEE([]byte(readerID)) | 1<<30,
		Flavor:                  protocol.MySQLFlavor,
		Host:                    host,
		Port:                    uint16(port),
		User:                    s.config.User,
		Password:                s.config.Passwd,
		TLSConfig:               s.config.TLS,
		TimestampStringLocation: time.UTC,
		RenderJSONAsMySQLText:   true,
		VerifyChecksum:          true,
		DiscardGTIDSet:          true,
		HeartbeatPeriod:         time.Second,
		ReadTimeout:             30 * time.Second,
		EventCacheCount:         64,
		Logger:                  slog.New(slog.DiscardHandler),
		RowsEventDecodeFunc:     s.rowsDecoder(cascades),
		// The library's own retry would resume in the middle of a transaction.
		DisableRetrySync: true,
	}
	if v.isMariaDB() {
		config.Flavor = protocol.MariaDBFlavor
		config.FillZeroLogPos = true
	}
	syncer := replication.NewBinlogSyncer(config)
	events, err := syncer.StartSync(protocol.Position{Name: from.File, Pos: from.Byte})
	if err != nil {
		syncer.Close()
	}
	return syncer, events, err
}

// rowsDecoder decodes only the rows that are needed: those of the followed tables, and of the tables whose updates
// cascade. Of other events it decodes just the header.
func (s *Server) rowsDecoder(cascades []cascade) func(*replication.RowsEvent, []byte) error {
	needed := slices.Clone(s.tables)
	for _, c := range cascades {
		if c.onUpdate {
			needed = append(needed, c.parent)
		}
	}
	return func(e *replication.RowsEvent, data []byte) error {
		at, err := e.DecodeHeader(data)
		if err != nil {
			return err
		}
		if string(e.Table.Schema) != s.config.DBName || !slices.Contains(needed, string(e.Table.Table)) {
			return nil
		}
		return e.DecodeData(at, data)
	}
}

// hasBinlogCode reports whether reading the binlog failed with one of the codes.
func hasBinlogCode(err error, codes ...uint16) bool {
	failure, ok := errors.AsType[*protocol.MyError](err)
	return ok && slices.Contains(codes, failure.Code)
}
