package testserver

import (
	"context"
	"fmt"
	"path"
	"strings"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"golang.org/x/sync/errgroup"
)

// Member is a server of a MongoDB cluster, with a connection to it alone.
type Member struct {
	*Mongo
	Client *mongo.Client
}

// newMember starts a server that ends with the test.
func newMember(t testing.TB, start func() (*Mongo, error)) (Member, error) {
	server, err := start()
	if err != nil {
		return Member{}, err
	}
	t.Cleanup(func() { _ = server.Close() })
	client, err := mongo.Connect(options.Client().SetHosts([]string{server.host()}).SetDirect(true))
	if err == nil {
		t.Cleanup(func() { _ = client.Disconnect(t.Context()) })
	}
	return Member{server, client}, err
}

// Admin runs an administrative command, given as its keys and values in turn.
func (m Member) Admin(ctx context.Context, pairs ...any) error {
	var command bson.D
	for i := 0; i < len(pairs); i += 2 {
		command = append(command, bson.E{Key: pairs[i].(string), Value: pairs[i+1]})
	}
	return m.Client.Database("admin").RunCommand(ctx, command).Err()
}

// ReplicaSet is a MongoDB replica set that holds its elections quickly.
type ReplicaSet struct {
	Members []Member
	name    string
}

func newReplicaSet(t testing.TB, name string, size int, flags ...string) (*ReplicaSet, error) {
	set := &ReplicaSet{name: name}
	var members []bson.M
	for i := range size {
		member, err := newMember(t, func() (*Mongo, error) {
			return StartMongo(t.Context(), testCacheGiB, append(flags, "--replSet", name, "--oplogSize", "50")...)
		})
		if err != nil {
			return nil, err
		}
		set.Members = append(set.Members, member)
		members = append(members, bson.M{"_id": i, "host": member.host()})
	}
	settings := bson.M{"electionTimeoutMillis": 2000, "heartbeatIntervalMillis": 300}
	config := bson.M{"_id": name, "members": members, "settings": settings}
	if err := set.Members[0].Admin(t.Context(), "replSetInitiate", config); err != nil {
		return nil, err
	}
	_, err := set.Primary(t.Context())
	return set, err
}

// NewReplicaSet starts three members that end with the test. Their default is
// to acknowledge a write that only the primary has, so that a client must ask for more.
func NewReplicaSet(t testing.TB) *ReplicaSet {
	t.Helper()
	Mongod.Need(t)
	set, err := newReplicaSet(t, "reports", 3)
	if err != nil {
		t.Fatal(err)
	}
	primary, err := set.Primary(t.Context())
	if err == nil {
		err = primary.Admin(t.Context(), "setDefaultRWConcern", 1,
			"defaultWriteConcern", bson.M{"w": 1}, "writeConcern", bson.M{"w": 3})
	}
	if err != nil {
		t.Fatal(err)
	}
	return set
}

// Primary waits for a member to be the primary. All must be running.
func (s *ReplicaSet) Primary(ctx context.Context) (Member, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for ; ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
		for _, m := range s.Members {
			hello, err := m.Client.Database("admin").RunCommand(ctx, bson.M{"hello": 1}).Raw()
			if err == nil && hello.Lookup("isWritablePrimary").Boolean() {
				return m, nil
			}
		}
	}
	return Member{}, fmt.Errorf("%s elected no primary: %w", s.name, ctx.Err())
}

func (s *ReplicaSet) hosts() string {
	var hosts []string
	for _, m := range s.Members {
		hosts = append(hosts, m.host())
	}
	return strings.Join(hosts, ",")
}

// NewDatabase returns the URL of an empty database.
func (s *ReplicaSet) NewDatabase() string {
	return fmt.Sprintf("mongodb://%s/%s?replicaSet=%s", s.hosts(), path.Base(s.Members[0].NewDatabase()), s.name)
}

// Sharded is mongos before two shards.
type Sharded struct {
	Router Member
	Shards [2]*ReplicaSet
	t      testing.TB
}

// NewSharded starts a cluster that ends with the test.
func NewSharded(t testing.TB) *Sharded {
	t.Helper()
	Mongod.Need(t)
	c := &Sharded{t: t}
	if err := c.start(Mongos.Need(t)); err != nil {
		t.Fatal(err)
	}
	return c
}

func (c *Sharded) start(mongos string) error {
	var group errgroup.Group
	for i := range c.Shards {
		group.Go(func() (err error) {
			c.Shards[i], err = newReplicaSet(c.t, fmt.Sprint("shard", i), 1, "--shardsvr")
			return err
		})
	}
	group.Go(func() error {
		config, err := newReplicaSet(c.t, "config", 1, "--configsvr")
		if err != nil {
			return err
		}
		c.Router, err = newMember(c.t, func() (*Mongo, error) {
			flags := []string{"--configdb", config.name + "/" + config.hosts()}
			return startMongoProgram(c.t.Context(), mongos, func(string) []string { return flags })
		})
		return err
	})
	err := group.Wait()
	for _, shard := range c.Shards {
		if err == nil {
			err = c.Router.Admin(c.t.Context(), "addShard", shard.name+"/"+shard.hosts())
		}
	}
	return err
}

// NewDatabase returns the URL of an empty database, whose userWeekStat is sharded as the manual says.
func (c *Sharded) NewDatabase() string {
	url := c.Router.NewDatabase()
	collection := path.Base(url) + ".userWeekStat"
	err := c.Router.Admin(c.t.Context(), "shardCollection", collection, "key", bson.M{"ssoid": "hashed"})
	if err != nil {
		c.t.Error(err)
	}
	return url
}
