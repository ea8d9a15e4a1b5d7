package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"healthctl/etl/cdc/change"
	"healthctl/internal/engine"
	"healthctl/warehouse"
)

const (
	// lull is how long the log must be silent for what came before to be committed at once.
	lull = 20 * time.Millisecond
	// The server is told how far its log is stored every beat, and asked for the
	// tables' schemas every look: it logs no change of a schema.
	beat    = 500 * time.Millisecond
	look    = 5 * time.Second
	silence = time.Minute
)

// Start makes the slot anew, which keeps the log from now on.
func (s *Server) Start(ctx context.Context) (change.Position, error) {
	const drop = "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = $1 AND " + ownSlot
	if _, err := s.primary.rows(ctx, drop, s.name); err != nil {
		return change.Position{}, err
	}
	at, err := offsetOf(s.primary.row(ctx, "SELECT lsn FROM pg_create_logical_replication_slot($1, 'pgoutput')", s.name))
	return change.Position{Offset: at, Detail: s.name}, err
}

// checkSlot makes sure that the slot still has all that follows a position.
func (s *Server) checkSlot(ctx context.Context, from change.Position) error {
	confirmed, err := offsetOf(s.primary.row(ctx,
		`SELECT confirmed_flush_lsn FROM pg_replication_slots
		WHERE slot_name = $1 AND wal_status IS DISTINCT FROM 'lost'
		AND confirmed_flush_lsn IS NOT NULL AND `+ownSlot, s.name))
	if errors.Is(err, pgx.ErrNoRows) {
		return fmt.Errorf("%w: the replication slot %s is gone or has lost its log", change.ErrLost, s.name)
	}
	if err == nil && confirmed > from.Offset {
		return fmt.Errorf("%w: the replication slot %s has moved past this warehouse", change.ErrLost, s.name)
	}
	return err
}

// follower keeps track of transactions while the log is read.
type follower struct {
	*Server
	ctx    context.Context
	stream *pgconn.PgConn
	sink   change.Sink

	// at is where the latest transaction ended, and commit where the open one will; 0 if none is.
	at, saved change.Position
	commit    change.Offset
	relations map[uint32]*relation
	// owners gives the position in tables of each followed table and partition.
	owners  map[uint32]int
	newKeys newKeys
}

// relation is a table's columns as the log had them at some time.
type relation struct {
	shape *change.Shape
	// key lists the positions of the columns that identify a row.
	key []int
	// deferrable lists those of the table's unique key, if two rows may share that for a while.
	deferrable []int
}

// Follow reads the slot.
func (s *Server) Follow(ctx context.Context, from change.Position, sink change.Sink) error {
	if err := s.checkSlot(ctx, from); err != nil {
		return err
	}
	s.watching = true
	defer func() { s.watching = false }()
	config := s.primary.config.Copy()
	config.RuntimeParams["replication"] = "database"
	stream, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		return err
	}
	f := &follower{Server: s, ctx: ctx, stream: stream, sink: sink, at: from, saved: from, relations: map[uint32]*relation{}}
	f.owners = s.published.owners()
	defer f.leave()
	if err := pglogrepl.StartReplication(ctx, stream, s.name, pglogrepl.LSN(from.Offset),
		pglogrepl.StartReplicationOptions{PluginArgs: []string{"proto_version '1'", "publication_names '" + s.name + "'"}}); err != nil {
		return err
	}
	heard, looked, reported := time.Now(), time.Now(), time.Time{}
	for err == nil {
		if time.Since(reported) > beat {
			if reported = time.Now(); time.Since(heard) > silence {
				return errors.New("the server has stopped answering")
			}
			err = f.report(ctx)
		} else if f.commit == 0 && time.Since(looked) > look {
			looked, err = time.Now(), f.lookAtSchemas()
		} else if err = f.receive(); errors.Is(err, errLull) {
			err = f.reach(true)
		} else {
			heard = time.Now()
		}
	}
	return err
}

// report tells the server what it need no longer keep, and asks where its log ends.
func (f *follower) report(ctx context.Context) error {
	return pglogrepl.SendStandbyStatusUpdate(ctx, f.stream, pglogrepl.StandbyStatusUpdate{WALWritePosition: pglogrepl.LSN(f.saved.Offset), ReplyRequested: true})
}

// leave frees the slot, so that the next reader finds it idle.
func (f *follower) leave() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = f.report(ctx)
	_ = f.stream.Close(ctx)
}

func (f *follower) lookAtSchemas() error {
	if _, err := f.End(f.ctx); err != nil {
		return err
	}
	for _, table := range f.tables {
		if err := f.sink.Altered(table); err != nil {
			return err
		}
	}
	return nil
}

var errLull = errors.New("no message is waiting")

func (f *follower) receive() error {
	if err := f.stream.Conn().SetReadDeadline(time.Now().Add(lull)); err != nil || f.ctx.Err() != nil {
		return cmp.Or(f.ctx.Err(), err)
	}
	message, err := f.stream.ReceiveMessage(context.Background())
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return errLull
	} else if err != nil {
		return fmt.Errorf("read the log: %w", err)
	}
	switch m := message.(type) {
	case *pgproto3.ErrorResponse:
		return pgconn.ErrorResponseToPgError(m)
	case *pgproto3.CopyData:
		return f.take(m.Data)
	}
	return nil
}

func (f *follower) take(data []byte) error {
	if data[0] == pglogrepl.PrimaryKeepaliveMessageByteID {
		alive, err := pglogrepl.ParsePrimaryKeepaliveMessage(data[1:])
		if err != nil {
			return err
		}
		if f.commit == 0 {
			f.at.Offset = max(f.at.Offset, change.Offset(alive.ServerWALEnd))
		}
		return f.reach(false)
	}
	record, err := pglogrepl.ParseXLogData(data[1:])
	if err != nil {
		return err
	}
	message, err := pglogrepl.Parse(record.WALData)
	if err != nil {
		return err
	}
	return f.handle(message)
}

func (f *follower) reach(idle bool) error {
	if f.commit != 0 {
		return nil
	}
	saved, err := f.sink.Reached(f.at, idle)
	f.saved.Offset = max(f.saved.Offset, saved.Offset)
	return err
}

func (f *follower) handle(message pglogrepl.Message) error {
	switch m := message.(type) {
	case *pglogrepl.BeginMessage:
		// A commit that starts where the log once ended came after that moment.
		f.commit = change.Offset(m.FinalLSN) + 1
		f.newKeys = newKeys{}
	case *pglogrepl.CommitMessage:
		f.commit, f.at.Offset = 0, change.Offset(m.TransactionEndLSN)
		return f.reach(false)
	case *pglogrepl.RelationMessage:
		return f.learn(m)
	case *pglogrepl.InsertMessage:
		return f.apply(m.RelationID, nil, m.Tuple, true)
	case *pglogrepl.UpdateMessage:
		return f.apply(m.RelationID, m.OldTuple, m.NewTuple, m.OldTupleType == pglogrepl.UpdateMessageTupleTypeOld)
	case *pglogrepl.DeleteMessage:
		return f.apply(m.RelationID, m.OldTuple, nil, m.OldTupleType == pglogrepl.DeleteMessageTupleTypeOld)
	case *pglogrepl.TruncateMessage:
		for _, id := range m.RelationIDs {
			if r := f.relations[id]; r != nil {
				if err := f.sink.RequestResync(change.ResyncRequest{Table: r.shape.Table, Reason: "it was emptied by TRUNCATE", Archives: true, At: f.commit}); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (f *follower) learn(m *pglogrepl.RelationMessage) error {
	delete(f.relations, m.RelationID)
	at, followed := f.owners[m.RelationID]
	if !followed {
		return nil
	}
	present, err := f.Describe(f.ctx, f.tables[at])
	if err != nil {
		return err
	}
	deferrable := f.published.Relations[m.RelationID].Deferrable && len(present.Unique) > 0
	r := &relation{shape: &change.Shape{Table: f.tables[at]}}
	for i, c := range m.Columns {
		column := warehouse.Column{Name: c.Name, Type: warehouse.Text}
		if known := slices.IndexFunc(present.Columns, func(p warehouse.Column) bool { return p.Name == c.Name }); known >= 0 {
			column = present.Columns[known]
		}
		if r.shape.Columns = append(r.shape.Columns, column); c.Flags&1 != 0 {
			r.key = append(r.key, i)
		}
		if deferrable && slices.Contains(present.Unique[0], c.Name) {
			r.deferrable = append(r.deferrable, i)
		}
	}
	f.relations[m.RelationID] = r
	return f.sink.Altered(r.shape.Table)
}

func (r *relation) values(tuple *pglogrepl.TupleData) []change.Value {
	if tuple == nil {
		return nil
	}
	values := make([]change.Value, len(tuple.Columns))
	for i, c := range tuple.Columns {
		switch c.DataType {
		case pglogrepl.TupleDataTypeText:
			values[i] = value(r.shape.Columns[i], append([]byte{}, c.Data...))
		case pglogrepl.TupleDataTypeToast:
			values[i].Kind = change.Unchanged
		}
	}
	return values
}

func (f *follower) apply(id uint32, before, after *pglogrepl.TupleData, certain bool) error {
	r := f.relations[id]
	if r == nil {
		return nil
	}
	row := change.Row{Shape: r.shape, Before: r.values(before), After: r.values(after), Certain: certain, At: f.commit}
	for i, v := range row.After {
		if v.Kind == change.Unchanged && !certain {
			if err := f.fetch(r, row.After, i); err != nil {
				return err
			}
		}
	}
	if r.deferrable != nil && certain && f.newKeys.ambiguous(row, r.deferrable) {
		return f.sink.RequestResync(change.ResyncRequest{Table: r.shape.Table, Reason: "rows exchanged their deferrable keys", At: f.commit})
	}
	return f.sink.Apply(row)
}

// fetch fills in a large value that an update left alone. The table's present
// value will do: had it changed since, the log would bring that change too.
func (f *follower) fetch(r *relation, row []change.Value, i int) error {
	var key [][]byte
	for _, at := range r.key {
		key = append(key, []byte(row[at].Text))
	}
	row[i] = change.Value{}
	query := fmt.Sprintf("SELECT %s FROM %s WHERE (%s) = (%s)", quote(r.shape.Columns[i].Name), qualified(r.shape.Table),
		engine.List(r.key, func(at int) string { return quote(r.shape.Columns[at].Name) }), parameters(len(key)))
	err := f.primary.each(f.ctx, query, key, func(cells [][]byte) error {
		row[i] = value(r.shape.Columns[i], cells[0])
		return nil
	})
	const undefinedColumn = "42703"
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok && failure.Code == undefinedColumn {
		return nil // it has been dropped since, and nobody needs it
	}
	return err
}
