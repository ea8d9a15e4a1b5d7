package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/readpref"
	"go.mongodb.org/mongo-driver/v2/mongo/writeconcern"
)

// greet reaches the server. In a replica set or behind mongos, it has every
// write wait for a majority, whatever the cluster's default: an election may
// roll back any other, after the ledger has recorded it. Reads go to the
// primary, since publishing compares with what they return.
func (m *mongoStore) greet(ctx context.Context, asked *writeconcern.WriteConcern) error {
	var hello struct {
		SetName string `bson:"setName"`
		Msg     string `bson:"msg"`
	}
	if err := m.db.RunCommand(ctx, bson.M{"hello": 1}).Decode(&hello); err != nil {
		return err
	}
	if m.replicated = hello.SetName != "" || hello.Msg == "isdbgrid"; !m.replicated {
		return nil
	}
	if asked != nil && asked.W != nil && asked.W != writeconcern.WCMajority {
		return fmt.Errorf("it has w=%v, with which an election could lose reports; remove that", asked.W)
	}
	m.db = m.db.Client().Database(m.db.Name(), options.Database().SetWriteConcern(m.durable).SetReadPreference(readpref.Primary()))
	m.concern = concernElement(m.durable)
	return nil
}

// electionCodes are the errors of a primary that steps down, shuts down or cannot be reached by mongos.
var electionCodes = []int{6, 7, 89, 91, 133, 189, 9001, 10107, 11600, 11602, 13435, 13436}

func duringElection(err error) bool {
	failure, fromServer := errors.AsType[mongo.ServerError](err)
	return mongo.IsNetworkError(err) || fromServer && slices.ContainsFunc(electionCodes, failure.HasErrorCode)
}

// acrossElections tries a write again when a change of primary interrupts it,
// which the driver does for some writes only. Any part of an interrupted write may have been made.
func (m *mongoStore) acrossElections(ctx context.Context, write func(again bool) error) error {
	const attempts, pause = 5, 200 * time.Millisecond
	err := write(false)
	for attempt := 1; attempt < attempts && m.replicated && duringElection(err); attempt++ {
		select {
		case <-ctx.Done():
			return err
		case <-time.After(pause << attempt):
			err = write(true)
		}
	}
	return err
}
