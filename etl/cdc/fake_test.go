package cdc

import (
	"context"
	"errors"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/cenkalti/backoff/v5"

	"healthctl/etl/cdc/change"
	"healthctl/internal/config"
	"healthctl/internal/engine"
	"healthctl/internal/logging"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

var statsShape = change.Shape{
	Table:   "stats",
	Columns: []warehouse.Column{{Name: "id", Type: warehouse.Int}, {Name: "n", Type: warehouse.Int}},
}

// fakeServer is a database with the one table stats(id, n). Transaction i of its log ends at the offset i+1.
type fakeServer struct {
	rows map[int64]int64
	log  [][]change.Row
	// purged counts the transactions that the log no longer has.
	purged change.Offset
	// fail, if set, is asked after each row that Follow or Read delivers, and may end that call.
	fail func() error
	// follows counts the calls of Follow.
	follows int
}

// set writes rows in one transaction. Its arguments are pairs of id and n.
func (s *fakeServer) set(pairs ...int64) {
	var transaction []change.Row
	for pair := range slices.Chunk(pairs, 2) {
		s.rows[pair[0]] = pair[1]
		after := []change.Value{change.Int(pair[0]), change.Int(pair[1])}
		at := change.Offset(len(s.log) + 1)
		transaction = append(transaction, change.Row{Shape: &statsShape, After: after, Certain: true, At: at})
	}
	s.log = append(s.log, transaction)
}

// failAtRow makes the server fail once, after it has delivered so many more rows.
func (s *fakeServer) failAtRow(rows int, err error) {
	s.fail = func() error {
		rows--
		if rows == 0 {
			return err
		}
		return nil
	}
}

func (s *fakeServer) delivered(err error) error {
	if err != nil || s.fail == nil {
		return err
	}
	return s.fail()
}

func (s *fakeServer) Check(context.Context) error { return nil }
func (s *fakeServer) Close() error                { return nil }

func (s *fakeServer) CheckTable(context.Context, string) error { return nil }
func (s *fakeServer) KeepsValues(before, after string) bool    { return before == after }

func (s *fakeServer) Locate(_ context.Context, stored change.Position) (change.Position, bool, error) {
	return stored, false, nil
}

// Checksum never equals the mirror's, so the rows decide.
func (s *fakeServer) Checksum(context.Context, change.Selection) (change.Checksum, error) {
	return change.Checksum{Rows: -1}, nil
}

func (s *fakeServer) HasSharedKey(context.Context, string, []string) (bool, error) { return false, nil }

func (s *fakeServer) End(context.Context) (change.Offset, error) {
	return change.Offset(len(s.log)), nil
}

func (s *fakeServer) WaitUntilVisible(ctx context.Context) (change.Offset, error) { return s.End(ctx) }

func (s *fakeServer) Start(ctx context.Context) (change.Position, error) {
	end, err := s.End(ctx)
	return change.Position{Offset: end}, err
}

func (s *fakeServer) Follow(ctx context.Context, from change.Position, sink change.Sink) error {
	s.follows++
	if from.Offset < s.purged {
		return change.ErrLost
	}
	for at := from.Offset; ctx.Err() == nil; {
		if int(at) < len(s.log) {
			for _, row := range s.log[at] {
				if err := s.delivered(sink.Apply(row)); err != nil {
					return err
				}
			}
			at++
		}
		if _, err := sink.Reached(change.Position{Offset: at}, true); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (s *fakeServer) Describe(context.Context, string) (*change.Schema, error) {
	return &change.Schema{Shape: statsShape, Unique: [][]string{{"id"}}}, nil
}

// Read gives the whole table, which is always smaller than a chunk.
func (s *fakeServer) Read(_ context.Context, _ change.Selection, visit func([]change.Value) error) ([][]byte, error) {
	for _, id := range slices.Sorted(maps.Keys(s.rows)) {
		if err := s.delivered(visit([]change.Value{change.Int(id), change.Int(s.rows[id])})); err != nil {
			return nil, err
		}
	}
	return nil, nil
}

// fixture is a warehouse that mirrors the table of a fake server.
type fixture struct {
	t       *testing.T
	server  *fakeServer
	sources *Sources
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	w, err := warehouse.Create(t.Context(), warehouse.Options{Dir: t.TempDir(), Memory: 1 << 30, Clock: time.Now})
	must(t, err)
	t.Cleanup(func() { _ = w.Close() })
	return &fixture{t: t, server: &fakeServer{rows: map[int64]int64{}}, sources: &Sources{
		Warehouse: w,
		Sources:   config.Named[config.Source]{{Name: "ads", Value: config.Source{URL: "mysql://fake/ads"}}},
		Tables:    config.Named[config.Table]{{Name: "stats", Value: config.Table{Source: "ads", Key: []string{"id"}}}},
		Logger:    logging.Discard(),
	}}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// follower returns a follower that stops when it has caught up, and does not pause between attempts.
func (x *fixture) follower() *follower {
	f := x.sources.newFollower("ads", connection{log: x.server, db: x.server}, true)
	f.backoff = &backoff.ZeroBackOff{}
	x.t.Cleanup(func() { _ = errors.Join(f.compaction.Wait(), f.closeBatch()) })
	return f
}

// sync runs a new follower, as a new process would, and checks what it did.
func (x *fixture) sync(copied, changes int64) {
	x.t.Helper()
	f := x.follower()
	must(x.t, f.run(x.t.Context()))
	if want := (SourceSummary{Source: "ads", Copied: copied, Changes: changes}); f.summary != want {
		x.t.Errorf("got %+v, want %+v", f.summary, want)
	}
}

// expectRows checks the mirror, whose rows are given as "id=n".
func (x *fixture) expectRows(want ...string) {
	x.t.Helper()
	ctx, w := x.t.Context(), x.sources.Warehouse
	stats, err := tables.ReadDeclared(ctx, w, "stats")
	must(x.t, err)
	tx, err := w.Begin(ctx, stats.Table())
	must(x.t, err)
	defer tx.Close()
	e, err := w.Engine()
	must(x.t, err)
	query := "SELECT id || '=' || n FROM (" + tx.Rows(stats.Table(), warehouse.Region{}) + ") ORDER BY id"
	got, err := engine.Column[string](ctx, e, query)
	must(x.t, err)
	if !slices.Equal(got, want) {
		x.t.Errorf("the mirror has %v, want %v", got, want)
	}
}

func (x *fixture) expectStatus(state TableState, trouble string) {
	x.t.Helper()
	statuses, err := x.sources.Status(x.t.Context())
	must(x.t, err)
	if got := statuses[0]; got.StateOf("stats") != state || got.Trouble != trouble {
		x.t.Errorf("got %+v, want %q with the trouble %q", got, state, trouble)
	}
}
