package cdc

import (
	"context"
	"errors"
	"testing"
	"time"

	"healthctl/etl/cdc/change"
	"healthctl/internal/config"
	"healthctl/warehouse"
)

// restartedLog is a database whose log begins again at offset 900.
type restartedLog struct{ server }

func (restartedLog) Start(context.Context) (change.Position, error) {
	return change.Position{Offset: 900}, nil
}

// followerAt returns a follower of one copied table, whose stored position is offset 100.
func followerAt(t *testing.T, table config.Table) *follower {
	t.Helper()
	w, err := warehouse.Create(t.Context(), warehouse.Options{Dir: t.TempDir(), Memory: 1 << 30, Clock: time.Now})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = w.Close() })
	declared := config.Named[config.Table]{{Name: "stats", Value: table}}
	f := &follower{name: "ads", source: config.Source{URL: "mysql://127.0.0.1/ads"}, tables: declared, ctx: t.Context(),
		Sources: &Sources{Warehouse: w, Tables: declared},
		log:     restartedLog{}, db: restartedLog{},
		state: sourceState{Position: &change.Position{Offset: 100}, Tables: map[string]*tableState{"stats": {}}}}
	if err := f.commit(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = errors.Join(f.tidy.Wait(), f.discard()) })
	return f
}

func TestANewPositionIsNotStoredWithoutTheCopyThatItNeeds(t *testing.T) {
	// The unknown type makes opening the table fail, and with it the marking of its copy.
	columns := config.Named[string]{{Name: "id", Value: "no such type"}}
	f := followerAt(t, config.Table{Source: "ads", Key: []string{"id"}, Columns: columns})
	if err := f.startOver(t.Context(), "the log was purged"); err == nil {
		t.Fatal("the failure was not reported")
	}
	var stored sourceState
	if err := f.Warehouse.State(t.Context(), sourceStateName("ads"), &stored); err != nil {
		t.Fatal(err)
	}
	if stored.Position.Offset != 100 {
		t.Errorf("the position moved to %d, and the table's copy is %v", stored.Position.Offset, stored.Tables["stats"].Copy)
	}
}
