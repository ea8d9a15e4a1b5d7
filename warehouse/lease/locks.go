package lease

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// ErrBusy says that another process is doing the same job.
var ErrBusy = errors.New("is already running")

// Unlock ends a lock.
type Unlock func()

// Locks lets only one process at a time do each named job.
type Locks struct {
	// Dir is the folder of the locks' files.
	Dir string
	// ReadOnly keeps TryLock from creating a file.
	ReadOnly bool
}

func (l Locks) named(job string) (*flock.Flock, Unlock) {
	lock := flock.New(filepath.Join(l.Dir, strings.ReplaceAll(job, " ", "-")+lockSuffix))
	return lock, func() { _ = lock.Unlock() }
}

// TryLock takes a job's lock, or fails with ErrBusy.
func (l Locks) TryLock(job string) (Unlock, error) {
	lock, unlock := l.named(job)
	// Nobody holds a lock that has no file.
	if _, err := os.Stat(lock.Path()); l.ReadOnly && errors.Is(err, fs.ErrNotExist) {
		return unlock, nil
	}
	locked, err := lock.TryLock()
	if err != nil {
		return nil, err
	}
	if !locked {
		return nil, ErrBusy
	}
	return unlock, nil
}

// Lock waits for a job's lock.
func (l Locks) Lock(ctx context.Context, job string) (Unlock, error) {
	lock, unlock := l.named(job)
	if _, err := lock.TryLockContext(ctx, 5*time.Millisecond); err != nil {
		return nil, err
	}
	return unlock, nil
}
