package mysql

import (
	"cmp"
	"context"
	"crypto/rand"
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

// bookmark is the detail of a position.
type bookmark struct {
	// Server tells whose binlog it is: a place means nothing in another's.
	Server string `json:"server"`
	// Resume lies before the position while an XA transaction that is prepared there has not ended.
	Resume place `json:"resume"`
	// Created is when Resume's file was begun, which tells it from a later file of the same name.
	Created uint32 `json:"created,omitempty"`
}

func (b bookmark) at(offset change.Offset) change.Position {
	detail, _ := json.Marshal(b)
	return change.Position{Offset: offset, Detail: string(detail)}
}

func identity(variables map[string]string) string {
	return cmp.Or(variables["server_uuid"], variables["server_id"])
}

// Start returns where the binlog ends now.
func (s *Server) Start(ctx context.Context) (change.Position, error) {
	v, err := s.variables(ctx)
	if err != nil {
		return change.Position{}, err
	}
	end, err := s.end(ctx)
	return bookmark{Server: identity(v), Resume: end}.at(end.offset()), err
}

// dump starts reading the binlog. The server ends any other reading under the same reader's name.
func (s *Server) dump(v map[string]string, reader string, from place, cascades []link,
) (*replication.BinlogSyncer, *replication.BinlogStreamer, error) {
	host, portText, _ := net.SplitHostPort(s.config.Addr)
	port, _ := strconv.ParseUint(portText, 10, 16)
	decoded := slices.Clone(s.tables)
	for _, l := range cascades {
		if l.onUpdate {
			decoded = append(decoded, l.parent)
		}
	}
	config := replication.BinlogSyncerConfig{
		ServerID: crc32.ChecksumIEEE([]byte(reader)) | 1<<30, Flavor: protocol.MySQLFlavor,
		Host: host, Port: uint16(port), User: s.config.User, Password: s.config.Passwd, TLSConfig: s.config.TLS,
		TimestampStringLocation: time.UTC, RenderJSONAsMySQLText: true, VerifyChecksum: true, DiscardGTIDSet: true,
		HeartbeatPeriod: time.Second, ReadTimeout: 30 * time.Second, EventCacheCount: 64, Logger: slog.New(slog.DiscardHandler),
		// Its own retry would go on in the middle of a transaction.
		DisableRetrySync: true,
		RowsEventDecodeFunc: func(e *replication.RowsEvent, data []byte) error {
			at, err := e.DecodeHeader(data)
			if err != nil || string(e.Table.Schema) != s.config.DBName || !slices.Contains(decoded, string(e.Table.Table)) {
				return err
			}
			return e.DecodeData(at, data)
		},
	}
	if isMariaDB(v) {
		config.Flavor, config.FillZeroLogPos = protocol.MariaDBFlavor, true
	}
	syncer := replication.NewBinlogSyncer(config)
	events, err := syncer.StartSync(protocol.Position{Name: from.File, Pos: from.Byte})
	if err != nil {
		syncer.Close()
	}
	return syncer, events, err
}

// probe reports whether the binlog may be read. It takes a name of its own, so that a running sync is not cut off.
func (s *Server) probe(ctx context.Context, v map[string]string, from place) error {
	syncer, events, err := s.dump(v, rand.Text(), from, nil)
	if err != nil {
		return err
	}
	defer syncer.Close()
	_, err = events.GetEvent(ctx)
	return err
}

func binlogCode(err error) uint16 {
	if failure, ok := errors.AsType[*protocol.MyError](err); ok {
		return failure.Code
	}
	return 0
}

func isDenied(err error) bool {
	return binlogCode(err) == needsRight || binlogCode(err) == accessDenied
}

// lull is how long the binlog must be silent for what came before to be committed at once.
const lull = 20 * time.Millisecond

// Follow reads the binlog.
func (s *Server) Follow(ctx context.Context, from change.Position, sink change.Sink) error {
	v, err := s.variables(ctx)
	if err != nil {
		return err
	}
	f := &follower{server: s, ctx: ctx, sink: sink, applied: from.Offset, layouts: map[uint64]*layout{}, prepared: map[string]*branch{}}
	if err := json.Unmarshal([]byte(from.Detail), &f.mark); err != nil || f.mark.Server != identity(v) {
		return fmt.Errorf("%w: this is another server than before", change.ErrLost)
	}
	if f.cascades, err = s.cascades(ctx); err != nil {
		return err
	}
	syncer, events, err := s.dump(v, s.reader, f.mark.Resume, f.cascades)
	if err != nil {
		return err
	}
	defer syncer.Close()
	for f.at = f.mark.Resume; err == nil; {
		wait, cancel := context.WithTimeout(ctx, lull)
		event, failure := events.GetEvent(wait)
		cancel()
		switch {
		case failure == nil:
			err = f.take(event)
		case errors.Is(failure, context.DeadlineExceeded) && ctx.Err() == nil:
			err = f.reach(true)
		case binlogCode(failure) == protocol.ER_MASTER_FATAL_ERROR_READING_BINLOG:
			err = fmt.Errorf("%w: the binlog was purged or reset (%w)", change.ErrLost, failure)
		default:
			err = fmt.Errorf("read the binlog: %w", failure)
		}
	}
	return err
}

// follower keeps track of transactions while the binlog is read.
type follower struct {
	server *Server
	ctx    context.Context
	sink   change.Sink

	// at is the end of the latest event, and created the time of its file.
	at      place
	created uint32
	// mark is where the latest transaction ended, or where reading began.
	mark bookmark
	// applied is the offset up to which the sink had everything when reading began.
	applied change.Offset
	// begun says that the file has been checked, and open that a transaction has not ended.
	begun, open bool
	// alone says that the open transaction is one statement, with no COMMIT after it.
	alone bool
	// written lists the followed tables that the open transaction has changed.
	written []string

	layouts  map[uint64]*layout
	cascades []link
	// branch is the XA transaction being read, and prepared those that await their fate.
	branch   *branch
	prepared map[string]*branch
}

// branch is an XA transaction. Its rows are logged when it is prepared, but count only once it commits.
type branch struct {
	id     string
	start  bookmark
	events []*replication.RowsEvent
}

func (f *follower) reach(idle bool) error {
	if f.open || !f.begun {
		return nil
	}
	f.mark.Resume, f.mark.Created, f.written = f.at, f.created, nil
	resume := f.mark
	for _, b := range f.prepared {
		if b.start.Resume.offset() < resume.Resume.offset() {
			resume = b.start
		}
	}
	if f.at.offset() < f.applied {
		return nil
	}
	_, err := f.sink.Reached(resume.at(f.at.offset()), idle)
	return err
}

func (f *follower) take(event *replication.BinlogEvent) error {
	switch e := event.Event.(type) {
	case *replication.RotateEvent:
		if name := string(e.NextLogName); name != f.at.File {
			f.at, f.created = place{name, uint32(e.Position)}, 0
		}
		return nil
	case *replication.FormatDescriptionEvent:
		if f.created = event.Header.Timestamp; !f.begun && f.mark.Created != 0 && f.mark.Created != f.created {
			return fmt.Errorf("%w: the binlog was reset", change.ErrLost)
		}
		if f.begun = true; f.open {
			return fmt.Errorf("%w: a file of the binlog ends inside a transaction", change.ErrLost)
		}
		clear(f.layouts)
	}
	kind := event.Header.EventType
	if kind == replication.HEARTBEAT_EVENT || kind == replication.HEARTBEAT_LOG_EVENT_V2 {
		return nil
	}
	// A file's preamble is sent again wherever reading begins, and go-mysql makes up a position for MariaDB's.
	const fileStart = 4
	if kind != replication.MARIADB_START_ENCRYPTION_EVENT && (kind != replication.FORMAT_DESCRIPTION_EVENT || f.at.Byte <= fileStart) {
		f.at.Byte = max(f.at.Byte, event.Header.LogPos)
	}
	if err := f.handle(event); err != nil {
		return err
	}
	return f.reach(false)
}

func (f *follower) handle(event *replication.BinlogEvent) error {
	switch e := event.Event.(type) {
	case *replication.GTIDEvent, *replication.GtidTaggedLogEvent:
		f.open, f.alone, f.branch = true, true, nil
	case *replication.MariadbGTIDEvent:
		const preparedXA = 64
		if f.open, f.branch = true, nil; e.Flags&preparedXA != 0 {
			f.branch = &branch{start: f.mark}
		}
		f.alone = e.IsStandalone()
	case *replication.TransactionPayloadEvent:
		for _, inner := range e.Events {
			if err := f.handle(inner); err != nil {
				return err
			}
		}
	case *replication.RowsEvent:
		if f.branch != nil {
			f.branch.events = append(f.branch.events, e)
			return nil
		}
		return f.rows(e)
	case *replication.QueryEvent:
		return f.statement(string(e.Schema), string(e.Query))
	case *replication.XIDEvent:
		f.open = false
	}
	switch event.Header.EventType {
	case replication.XA_PREPARE_LOG_EVENT:
		return f.prepare(event)
	case replication.EXECUTE_LOAD_QUERY_EVENT:
		return f.doubt(change.ResyncRequest{Reason: "a LOAD DATA was logged as a statement, not as rows"})
	case replication.INCIDENT_EVENT:
		f.open = false
		return f.doubt(change.ResyncRequest{Reason: "the server reports that it has left changes out of the binlog"})
	}
	return nil
}

// replaying is true of events that are read again only to find prepared XA transactions.
func (f *follower) replaying() bool { return f.at.offset() <= f.applied }

func (f *follower) doubt(d change.ResyncRequest) error {
	if d.At = f.at.offset(); f.replaying() {
		return nil
	}
	return f.sink.RequestResync(d)
}

func (f *follower) prepare(event *replication.BinlogEvent) error {
	b := cmp.Or(f.branch, &branch{})
	f.open, f.branch = false, nil
	if body, ok := event.Event.(*replication.GenericEvent); ok && len(body.Data) > 0 && body.Data[0] != 0 {
		return f.commitBranch(b) // XA COMMIT … ONE PHASE
	}
	f.prepared[b.id] = b
	return nil
}

func (f *follower) commitBranch(b *branch) error {
	for _, e := range b.events {
		if err := f.rows(e); err != nil {
			return err
		}
	}
	return nil
}
