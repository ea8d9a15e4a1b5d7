package postgres

import (
	"testing"

	"github.com/jackc/pglogrepl"

	"healthctl/etl/cdc/change"
	"healthctl/etl/cdc/change/changetest"
	"healthctl/warehouse"
)

const statsOID = 1

var statsShape = change.Shape{
	Table:   "stats",
	Columns: []warehouse.Column{{Name: "id", Type: warehouse.Int}, {Name: "due", Type: warehouse.Date}},
}

// statsHandler returns a handler at offset 100 that knows the columns of stats.
func statsHandler() (*messageHandler, *changetest.Recorder) {
	s, c := statsCatalog()
	s.published = c
	sink := &changetest.Recorder{}
	h := newMessageHandler(s, change.Position{Offset: 100}, sink)
	h.relations[statsOID] = []*relation{{shape: &statsShape, key: []int{0}}}
	return h, sink
}

func send(t *testing.T, h *messageHandler, messages ...pglogrepl.Message) {
	t.Helper()
	for _, message := range messages {
		if err := h.handle(t.Context(), message); err != nil {
			t.Fatal(err)
		}
	}
}

func tuple(cells ...string) *pglogrepl.TupleData {
	data := &pglogrepl.TupleData{}
	for _, text := range cells {
		cell := &pglogrepl.TupleDataColumn{DataType: pglogrepl.TupleDataTypeText, Data: []byte(text)}
		data.Columns = append(data.Columns, cell)
	}
	return data
}

func updateID(from, to string) pglogrepl.Message {
	return &pglogrepl.UpdateMessage{
		RelationID:   statsOID,
		OldTupleType: pglogrepl.UpdateMessageTupleTypeOld,
		OldTuple:     tuple(from),
		NewTuple:     tuple(to),
	}
}

func TestThePositionMovesOnlyAtTheEndOfATransaction(t *testing.T) {
	h, sink := statsHandler()
	send(t, h,
		&pglogrepl.BeginMessage{FinalLSN: 190},
		&pglogrepl.InsertMessage{RelationID: statsOID, Tuple: tuple("1", "infinity")},
		&pglogrepl.InsertMessage{RelationID: 99, Tuple: tuple("2")},
		&pglogrepl.TruncateMessage{RelationIDs: []uint32{99, statsOID}},
	)
	if err := h.handleKeepalive(500); err != nil || sink.Position.Offset != 0 {
		t.Errorf("inside a transaction, reached %d with %v", sink.Position.Offset, err)
	}
	send(t, h, &pglogrepl.CommitMessage{TransactionEndLSN: 200})
	if sink.Position.Offset != 200 {
		t.Errorf("reached %d", sink.Position.Offset)
	}
	sink.Expect(t, "stats: () -> (1, infinity)", "resync stats: it was emptied by TRUNCATE")
}

func TestOnlyWhatIsStoredIsConfirmed(t *testing.T) {
	h, sink := statsHandler()
	sink.OnReached = func(change.Position) (change.Position, error) { return change.Position{Offset: 150}, nil }
	if err := h.handleKeepalive(500); err != nil {
		t.Fatal(err)
	}
	if sink.Position.Offset != 500 || h.saved != 150 {
		t.Errorf("reached %d, and would confirm %d", sink.Position.Offset, h.saved)
	}
}

func TestExchangedDeferrableKeysRequestAResync(t *testing.T) {
	h, sink := statsHandler()
	h.relations[statsOID][0].deferrable = []int{0}
	begin, commit := &pglogrepl.BeginMessage{FinalLSN: 190}, &pglogrepl.CommitMessage{TransactionEndLSN: 200}
	send(t, h, begin, updateID("1", "2"), commit, begin, updateID("2", "1"), commit)
	sink.Expect(t, "stats: (1) -> (2)", "stats: (2) -> (1)")
	send(t, h, begin, updateID("1", "2"), updateID("2", "1"), commit)
	sink.Expect(t, "stats: (1) -> (2)", "resync stats: rows exchanged their deferrable keys")
}

func TestAChunkStartsAfterTheLastKey(t *testing.T) {
	query, args := selectionQuery(change.Selection{
		Schema: &change.Schema{Shape: statsShape},
		Key:    []string{"due", "id"},
		After:  [][]byte{[]byte("2026-04-05"), []byte("7")},
		Limit:  10,
	})
	want := `SELECT "id", "due" FROM "stats" WHERE ("due", "id") > ($1, $2) ORDER BY "due", "id" LIMIT 10`
	if query != want || len(args) != 2 {
		t.Errorf("got %s with %q", query, args)
	}
}
