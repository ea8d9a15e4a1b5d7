package campaign_test

import (
	"context"
	"sync"
	"testing"

	"healthctl/internal/testserver"
)

// mongo is the one server that all the tests share, since starting one takes longer than most of them.
var mongo struct {
	start  sync.Once
	server *testserver.Mongo
	err    error
}

func TestMain(m *testing.M) {
	m.Run()
	if mongo.server != nil {
		_ = mongo.server.Close()
	}
}

// newMongoDatabase returns the URL of an empty database.
func newMongoDatabase(t *testing.T) string {
	t.Helper()
	testserver.Mongod.Need(t)
	mongo.start.Do(func() {
		const cacheGiB = 0.25
		mongo.server, mongo.err = testserver.StartMongo(context.WithoutCancel(t.Context()), cacheGiB)
	})
	if mongo.err != nil {
		t.Fatal(mongo.err)
	}
	return mongo.server.NewDatabase()
}
