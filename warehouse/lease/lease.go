package warehouse

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
)

// A lease is a locked file that says "still here". It pins a snapshot, and it
// owns the files whose names start with its own. The operating system ends the
// lock with its process, so a killed process leaves nothing that blocks others.
type lease struct {
	name string // the pinned commit, a dash, and a random part
	path string // without leaseSuffix; also the scratch folder
	lock *flock.Flock
}

const (
	leaseSuffix = ".lock"
	// unpinned is the commit of a lease that keeps no retired file alive.
	unpinned Commit = math.MaxInt64
)

func (w *Warehouse) leasePath(name string) string { return filepath.Join(w.dir, leasesDir, name) }

// lease takes a new lease, which keeps every file retired after the pinned commit.
func (w *Warehouse) lease(pinned Commit) (*lease, error) {
	for {
		name := fmt.Sprintf("%d-%s", pinned, strings.ToLower(rand.Text()[:12]))
		l := &lease{name: name, path: w.leasePath(name)}
		l.lock = flock.New(l.path + leaseSuffix)
		if err := l.lock.Lock(); err != nil {
			return nil, err
		}
		// The owner's jobs must be able to test an analyst's lock, whatever the umask.
		err := os.Chmod(l.lock.Path(), 0o644)
		if err == nil {
			return l, nil
		}
		_ = l.lock.Unlock()
		// It is gone if a clean-up came between its making and its locking.
		if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
}

func (l *lease) release() error {
	return errors.Join(os.RemoveAll(l.path), removeFile(l.lock.Path()), l.lock.Unlock())
}

// claim locks the named lease if its process is gone, and returns nil if it is not.
func (w *Warehouse) claim(name string) (*lease, error) {
	l := &lease{name: name, path: w.leasePath(name)}
	l.lock = flock.New(l.path+leaseSuffix, flock.SetFlag(os.O_RDONLY))
	free, err := l.lock.TryRLock()
	if errors.Is(err, fs.ErrNotExist) {
		return l, nil
	}
	if !free {
		return nil, err
	}
	return l, nil
}

// alive reports whether the named lease's process still holds it.
func (w *Warehouse) alive(name string) (bool, error) {
	l, err := w.claim(name)
	if l == nil {
		return true, err
	}
	return false, l.lock.Unlock()
}

func pinnedBy(name string) Commit {
	number, _, _ := strings.Cut(name, "-")
	pinned, _ := strconv.ParseInt(number, 10, 64)
	return Commit(pinned)
}

// ErrBusy says that another process is doing the same job.
var ErrBusy = errors.New("is already running")

// Unlock ends a lock.
type Unlock func()

func (w *Warehouse) namedLock(name string) (*flock.Flock, Unlock) {
	lock := flock.New(PrivatePath(w.dir, strings.ReplaceAll(name, " ", "-")+leaseSuffix))
	return lock, func() { _ = lock.Unlock() }
}

// TryLock makes this process the only one doing a job, or fails with ErrBusy.
func (w *Warehouse) TryLock(job string) (Unlock, error) {
	lock, unlock := w.namedLock(job)
	// Nobody holds a lock that has no file, and a reader must not make one.
	if _, err := os.Stat(lock.Path()); w.readOnly && errors.Is(err, fs.ErrNotExist) {
		return unlock, nil
	}
	locked, err := lock.TryLock()
	if err != nil {
		return nil, err
	}
	if !locked {
		return nil, fmt.Errorf("another %s %w in %s", job, ErrBusy, w.dir)
	}
	return unlock, nil
}

// Lock waits until this process is the only one doing a job.
func (w *Warehouse) Lock(ctx context.Context, job string) (Unlock, error) {
	lock, unlock := w.namedLock(job)
	if _, err := lock.TryLockContext(ctx, 5*time.Millisecond); err != nil {
		return nil, err
	}
	return unlock, nil
}

func removeFile(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Scratch is a private folder in the data folder. It goes with its process,
// even a killed one, so personal data is not left about in the system's.
type Scratch struct {
	lease  *lease
	serial *atomic.Int64
}

// Scratch returns a new scratch folder.
func (w *Warehouse) Scratch() (*Scratch, error) { return w.scratch(unpinned) }

func (w *Warehouse) scratch(pinned Commit) (*Scratch, error) {
	l, err := w.lease(pinned)
	return &Scratch{l, new(atomic.Int64)}, err
}

// Dir returns the folder, which is made on first use.
func (s *Scratch) Dir() (string, error) { return s.lease.path, os.MkdirAll(s.lease.path, 0o700) }

// Path returns a new path in the folder.
func (s *Scratch) Path(extension string) (string, error) {
	dir, err := s.Dir()
	return filepath.Join(dir, fmt.Sprint(s.serial.Add(1), extension)), err
}

// Close removes the folder, and ends any pin that goes with it.
func (s *Scratch) Close() error { return s.lease.release() }
