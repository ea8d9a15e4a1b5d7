package testserver

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"sync/atomic"
	"testing"
)

// Mongo is a MongoDB server.
type Mongo struct {
	*Process
	databases atomic.Int64
}

// Mongos is the router of a sharded cluster.
var Mongos = Program{Name: "mongos", Packages: Mongod.Packages}

const testCacheGiB = 0.25

// StartMongo starts a server with a cache of the given size, and any further flags.
func StartMongo(ctx context.Context, cacheGiB float64, flags ...string) (*Mongo, error) {
	path, err := Mongod.Find(ctx)
	if err != nil {
		return nil, err
	}
	return startMongoProgram(ctx, path, func(dir string) []string {
		return append([]string{"--dbpath", dir, "--wiredTigerCacheSizeGB", fmt.Sprint(cacheGiB)}, flags...)
	})
}

func startMongoProgram(ctx context.Context, path string, flags func(dir string) []string) (*Mongo, error) {
	p, err := newProcess()
	if err != nil {
		return nil, err
	}
	p.ready = p.listening
	p.command = func() *exec.Cmd {
		args := append(flags(p.Dir), "--bind_ip", "127.0.0.1", "--port", fmt.Sprint(p.Port),
			"--nounixsocket", "--quiet", "--setParameter", "diagnosticDataCollectionEnabled=false")
		return exec.CommandContext(context.Background(), path, args...)
	}
	if err := p.Start(ctx); err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return &Mongo{Process: p}, nil
}

// NewMongo starts a server that ends with the test.
func NewMongo(t testing.TB) *Mongo {
	t.Helper()
	Mongod.Need(t)
	m, err := StartMongo(t.Context(), testCacheGiB)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = m.Close() })
	return m
}

// NewDatabase returns the URL of an empty database.
func (m *Mongo) NewDatabase() string {
	return fmt.Sprintf("mongodb://%s/health%d", m.host(), m.databases.Add(1))
}

func (m *Mongo) host() string { return fmt.Sprint("127.0.0.1:", m.Port) }
