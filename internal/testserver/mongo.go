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

// StartMongo starts a server with a cache of the given size.
func StartMongo(ctx context.Context, cacheGiB float64) (*Mongo, error) {
	path, err := Mongod.Find(ctx)
	if err != nil {
		return nil, err
	}
	p, err := newProcess()
	if err != nil {
		return nil, err
	}
	p.ready, p.command = p.listening, func() *exec.Cmd {
		return exec.CommandContext(context.Background(), path, "--dbpath", p.Dir, "--bind_ip", "127.0.0.1", "--port", fmt.Sprint(p.Port), "--nounixsocket", "--quiet",
			"--wiredTigerCacheSizeGB", fmt.Sprint(cacheGiB), "--setParameter", "diagnosticDataCollectionEnabled=false")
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
	m, err := StartMongo(t.Context(), 0.25)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = m.Close() })
	return m
}

// NewDatabase returns the URL of an empty database.
func (m *Mongo) NewDatabase() string {
	return fmt.Sprintf("mongodb://127.0.0.1:%d/health%d", m.Port, m.databases.Add(1))
}
