package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/readpref"
	"go.mongodb.org/mongo-driver/v2/mongo/writeconcern"
)

// handshake contacts the server. In a replica set or behind mongos, it has every
// write wait for a majority, whatever the cluster's default: an election may
// roll back any other write, after the ledger has recorded it. Reads go to the
// primary, since publishing compares with what they return.
func (m *mongoStore) handshake(ctx context.Context, asked *writeconcern.WriteConcern) error {
	var hello struct {
		SetName string `bson:"setName"`
		Msg     string `bson:"msg"`
	}
	if err := m.db.RunCommand(ctx, bson.M{"hello": 1}).Decode(&hello); err != nil {
		return err
	}
	m.replicated = hello.SetName != "" || hello.Msg == "isdbgrid"
	if !m.replicated {
		return nil
	}
	if asked != nil && asked.W != nil && asked.W != writeconcern.WCMajority {
		return fmt.Errorf("it has w=%v, with which an election could lose reports; remove that", asked.W)
	}
	settings := options.Database().SetWriteConcern(m.durable).SetReadPreference(readpref.Primary())
	m.db = m.db.Client().Database(m.db.Name(), settings)
	m.concern = concernElement(m.durable)
	return nil
}

// electionCodes are the errors of a primary that steps down, shuts down or cannot be reached by mongos.
var electionCodes = []int{6, 7, 89, 91, 133, 189, 9001, 10107, 11600, 11602, 13435, 13436}

func duringElection(err error) bool {
	failure, fromServer := errors.AsType[mongo.ServerError](err)
	return mongo.IsNetworkError(err) || fromServer && slices.ContainsFunc(electionCodes, failure.HasErrorCode)
}

// retryOnElection tries a write again when a change of primary interrupts it,
// which the driver does for some writes only. Any part of an interrupted write may have been made.
func (m *mongoStore) retryOnElection(ctx context.Context, write func(again bool) error) error {
	const maxAttempts = 5
	pauses := &backoff.ExponentialBackOff{
		InitialInterval: 400 * time.Millisecond,
		Multiplier:      2,
		MaxInterval:     time.Minute,
	}
	var err error
	again := false
	attempt := func() (struct{}, error) {
		err = write(again)
		again = true
		if m.replicated && duringElection(err) {
			return struct{}{}, err
		}
		return struct{}{}, nil
	}
	// The write's own error says more than that of Retry, which may only be that ctx has ended.
	_, _ = backoff.Retry(ctx, attempt,
		backoff.WithBackOff(pauses), backoff.WithMaxTries(maxAttempts), backoff.WithMaxElapsedTime(0))
	return err
}
