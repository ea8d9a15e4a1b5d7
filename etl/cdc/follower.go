package cdc

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"healthctl/etl/cdc/change"
	"healthctl/etl/cdc/kafka"
	"healthctl/etl/cdc/postgres"
	"healthctl/etl/load"
	"healthctl/etl/load/declared"
	"healthctl/internal/calendar"
	"healthctl/internal/config"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// sourceState is how far a source has been mirrored. It is committed with the rows.
type sourceState struct {
	// Home is the database or topic that Position is in.
	Home     string                 `json:"home"`
	Position *change.Position       `json:"position"`
	Tables   map[string]*tableState `json:"tables"`
	Rejected int64                  `json:"rejected,omitempty"`
	// Lost, if set, is why the log cannot be read from Position.
	Lost string `json:"lost,omitempty"`
}

func sourceStateName(source string) string { return "source/" + source }

const (
	// batchAge is how long changes are gathered while more keep coming.
	batchAge = time.Second
	// noteAge is how often a position without rows is stored.
	noteAge = 2 * time.Second
)

// follower mirrors one source. It is the change.Sink of its log.
type follower struct {
	*Sources
	name   string
	source config.Source
	tables config.Named[config.Table]
	log    change.Log
	// db is nil for a topic whose messages are the rows.
	db change.Database
	// publisher is the log if that is PostgreSQL's, and topic is the log if that is Kafka's.
	publisher *postgres.Server
	topic     *kafka.Topic
	once      bool

	// ctx is that of the present session, for the calls of the log.
	ctx   context.Context
	state sourceState
	// end is the end of the log that is to be reached; nil until nextAsk, once it has been.
	end     *logEnd
	nextAsk time.Time
	// batch is the open load, if any, and opened its age.
	batch         *load.Applier
	opened, noted time.Time
	// stale holds the dates to read again, by table, where messages only name them.
	stale map[string]map[calendar.Day]bool

	// progressed says that the present session has stored rows, or caught up.
	progressed bool
	health     health
	tidy       errgroup.Group
	summary    SourceSummary
}

func (f *follower) close() {
	_ = f.tidy.Wait()
	_ = f.log.Close()
	if f.db != nil && f.source.Kind() == config.Kafka {
		_ = f.db.Close()
	}
}

// restore takes up what is stored, and forgets all that was only in memory.
func (f *follower) restore(ctx context.Context) error {
	f.ctx, f.end, f.nextAsk = ctx, nil, time.Time{}
	f.state, f.health = sourceState{Tables: map[string]*tableState{}}, health{}
	f.stale = map[string]map[calendar.Day]bool{}
	if err := f.discard(); err != nil {
		return err
	}
	if err := f.Warehouse.State(ctx, healthState(f.name), &f.health); err != nil {
		return err
	}
	return f.Warehouse.State(ctx, sourceStateName(f.name), &f.state)
}

// session goes on from what is stored. Whatever it has not committed is dropped when it ends.
func (f *follower) session(ctx context.Context) (err error) {
	defer func() { err = errors.Join(err, f.discard()) }()
	if err := f.restore(ctx); err != nil {
		return err
	}
	if err := f.prepare(ctx); err != nil {
		return err
	}
	if err = f.log.Follow(ctx, *f.state.Position, f); !errors.Is(err, change.ErrLost) {
		return err
	}
	if f.db == nil {
		return change.Refuse(fmt.Errorf("%w; load a new dump of its tables, and declare the source under a new name", err))
	}
	// What is read of the open transaction, and noted of it, goes with the log.
	reason := err.Error()
	if err := f.restore(ctx); err != nil {
		return err
	}
	if err := f.startOver(ctx, reason); err != nil {
		return err
	}
	return errToCopy
}

// homeOf identifies a source, without what may change harmlessly: its user, and its host.
func homeOf(source config.Source) string {
	address, _, _ := strings.Cut(source.URL[strings.LastIndex(source.URL, "/"):], "?")
	return string(source.Kind()) + ":" + address
}

// prepare finds a place in the log, and brings every table to where following can begin.
func (f *follower) prepare(ctx context.Context) error {
	if f.publisher != nil {
		if err := f.publisher.Publish(ctx, f); err != nil {
			return err
		}
	}
	if err := f.findPosition(ctx); err != nil {
		return err
	}
	if f.db == nil {
		if err := f.registerTopicTables(ctx, false); err != nil {
			return err
		}
	}
	for name := range f.state.Tables {
		// A table that is declared again later has missed what happened meanwhile.
		if _, isDeclared := f.tables.Get(name); !isDeclared {
			delete(f.state.Tables, name)
		}
	}
	for _, t := range f.tables {
		if err := f.Altered(declared.RemoteName(t)); err != nil {
			return err
		}
	}
	if err := f.commit(); err != nil {
		return err
	}
	if f.db == nil {
		return f.copyFromTopic(ctx)
	}
	for _, t := range f.tables {
		if f.state.Tables[t.Name].Copy != nil {
			if err := f.copy(ctx, t); err != nil {
				return fmt.Errorf("copy %s: %w", t.Name, err)
			}
		}
	}
	return nil
}

// findPosition starts over, unless the stored position can be read from.
func (f *follower) findPosition(ctx context.Context) error {
	switch {
	case f.state.Position == nil:
		return f.startOver(ctx, "")
	case f.state.Home != homeOf(f.source):
		// The mirror has never had all of this source.
		if err := f.noteHealth(ctx, health{}); err != nil {
			return err
		}
		return f.startOver(ctx, "its source is another")
	case f.state.Lost != "":
		return f.startOver(ctx, f.state.Lost)
	default:
		return nil
	}
}

// startOver takes a new place in the log, from which every table needs a copy.
func (f *follower) startOver(ctx context.Context, reason string) error {
	position, err := f.log.Start(ctx)
	if err != nil {
		return err
	}
	f.state.Home, f.state.Position, f.state.Lost = homeOf(f.source), &position, ""
	for _, t := range f.state.Tables {
		t.Skip = 0
	}
	if f.db == nil {
		err = f.registerTopicTables(ctx, true)
	} else if reason != "" {
		err = f.RequestResync(change.ResyncRequest{Reason: reason})
	}
	// The new position must not be stored without the copies that it needs.
	if err != nil {
		return err
	}
	return f.commit()
}

// open returns the open load, beginning one if need be.
func (f *follower) open() (*load.Applier, error) {
	if f.batch == nil {
		a, err := f.begin(f.ctx, f.name)
		if err != nil {
			return nil, err
		}
		f.batch, f.opened = a, time.Now()
	}
	return f.batch, nil
}

// openMirror returns the open load, and its mirror of a table of the source.
func (f *follower) openMirror(remote string) (*load.Applier, *declared.Writer, error) {
	a, err := f.open()
	if err != nil {
		return nil, nil, err
	}
	m, err := a.Writer(remote)
	return a, m, err
}

// begin starts a load of a source's tables.
func (s *Sources) begin(ctx context.Context, name string) (*load.Applier, error) {
	options := load.ReadOptions{Declared: s.tablesOf(name)}
	loader := load.NewLoader(s.Warehouse, load.Options{Zone: s.Zone, Retention: s.Retention})
	l, err := loader.Begin(ctx, load.Input{Name: name, ReadOptions: options, Live: true})
	if err != nil {
		return nil, err
	}
	source, _ := s.Sources.Get(name)
	return l.Applier(ctx, !source.Complete), nil
}

func (f *follower) discard() error {
	batch := f.batch
	if f.batch = nil; batch == nil {
		return nil
	}
	return batch.Close()
}

// commit stores the open load together with the state.
func (f *follower) commit() error {
	f.noted = time.Now()
	if f.batch == nil {
		return f.Warehouse.Note(f.ctx, sourceStateName(f.name), f.state)
	}
	l := f.batch
	f.state.Rejected += l.Result.Rejected
	l.Tx().SetState(sourceStateName(f.name), &f.state)
	if err := l.Commit(f.ctx); err != nil {
		return err
	}
	f.summary.Changes, f.summary.Rejected = f.summary.Changes+l.Result.Rows, f.summary.Rejected+l.Result.Rejected
	if l.Result.Rejected > 0 {
		f.Logger.Warn(fmt.Sprintf("source %s: %d rejected, the first because %s; see `healthctl sql \"FROM rejects\"`", f.name, l.Result.Rejected, l.Result.FirstRejects[0].Reason))
	}
	// Compaction runs beside the log, and is passed over while it is still at work.
	ctx, written := f.ctx, l.Written()
	f.tidy.TryGo(func() error {
		if err := f.Warehouse.Compact(ctx, written...); err != nil && ctx.Err() == nil {
			f.Logger.Warn(err.Error())
		}
		return nil
	})
	return f.discard()
}

// ignores reports whether a table's copy, made or to be made, covers what the log says at a place.
func (f *follower) ignores(t *tableState, at change.Offset) bool {
	return t != nil && (t.Copy != nil || at != 0 && at <= t.Skip)
}

// Apply takes one change.
func (f *follower) Apply(row change.Row) error {
	a, err := f.open()
	if err != nil || f.ignores(f.state.Tables[a.LocalName(row.Shape.Table)], row.At) {
		return err
	}
	if f.source.ReadFrom != "" {
		return f.markStale(a, row)
	}
	return a.Apply(row)
}

// Reject keeps a message that could not be understood.
func (f *follower) Reject(message change.Origin, reason error) error {
	a, err := f.open()
	if err != nil {
		return err
	}
	return a.Reject(message, reason)
}

// copyProgress is how the tables' copies stand at a place in the log.
type copyProgress struct {
	// due says that a table must be copied, ahead that a copy is newer than the place,
	// and reached that the log has just caught up with a copy.
	due, ahead, reached bool
}

func (f *follower) copiesAt(at change.Offset) (p copyProgress) {
	for _, t := range f.state.Tables {
		switch {
		case t.Copy != nil:
			p.due = true
		case t.Unsettled == nil:
		case at < t.Unsettled.Until:
			p.ahead = true
		default:
			p.reached = true
		}
	}
	return p
}

// Reached commits, when it is time to.
func (f *follower) Reached(p change.Position, idle bool) (change.Position, error) {
	saved := *f.state.Position
	if err := f.askForEnd(); err != nil {
		return saved, err
	}
	copies := f.copiesAt(p.Offset)
	caughtUp := f.end != nil && p.Offset >= f.end.offset && !copies.due && !copies.ahead
	rowsDue := f.batch != nil && (caughtUp || idle || time.Since(f.opened) >= batchAge)
	positionDue := p != saved && (caughtUp && f.once || time.Since(f.noted) >= noteAge)
	if rowsDue || positionDue || copies.due || copies.reached {
		if err := f.commitAt(p); err != nil {
			return saved, err
		}
		saved = p
	}
	if copies.due {
		return saved, errToCopy
	}
	if !caughtUp {
		return saved, nil
	}
	if err := f.noteCaughtUp(); err != nil {
		return saved, err
	}
	if f.once {
		return saved, errCaughtUp
	}
	return saved, nil
}

// commitAt stores all that the log has given before a position.
func (f *follower) commitAt(p change.Position) error {
	if err := f.rereadStale(); err != nil {
		return err
	}
	if err := f.settleCopies(p.Offset); err != nil {
		return err
	}
	hasRows := f.batch != nil
	f.state.Position = &p
	if err := f.commit(); err != nil || !hasRows {
		return err
	}
	return f.noteProgress()
}

// markStale notes the dates that a message names, to be read again from the database.
func (f *follower) markStale(a *load.Applier, row change.Row) error {
	m, err := a.Writer(row.Shape.Table)
	if err != nil {
		return err
	}
	if f.stale[m.Name] == nil {
		f.stale[m.Name] = map[calendar.Day]bool{}
	}
	a.Result.Rows++
	at := slices.IndexFunc(row.Shape.Columns, func(c warehouse.Column) bool { return strings.EqualFold(c.Name, m.Date) })
	for _, values := range [][]change.Value{row.Before, row.After} {
		if values == nil {
			continue
		}
		// A message that names no date has the whole table read again.
		day := tables.Undated
		if at >= 0 && values[at].Kind != change.Null {
			day = m.DayOf(&values[at])
		}
		if day != tables.Undated || row.After == nil || &values[0] == &row.After[0] {
			f.stale[m.Name][day] = true
		}
	}
	return nil
}

func (f *follower) rereadStale() error {
	for table, days := range f.stale {
		if f.state.Tables[table].Copy != nil {
			continue
		}
		if days[tables.Undated] {
			days = map[calendar.Day]bool{tables.Undated: true}
		}
		for day := range days {
			r := rereading{table: table, repairs: true}
			if day != tables.Undated {
				r.days = &warehouse.Days{First: day, Last: day}
			}
			if _, err := f.reread(f.ctx, f.db, r); err != nil {
				return err
			}
		}
	}
	clear(f.stale)
	return nil
}
