// Package lease coordinates the processes that share a data folder, by file locks. The operating
// system ends a lock with its process, so a killed process leaves nothing that blocks others.
//
// It imports nothing from this module.
package lease

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/gofrs/flock"
)

const lockSuffix = ".lock"

// Unpinned is the commit of a lease that keeps no retired file alive.
const Unpinned = math.MaxInt64

// Dir is the folder that holds the leases.
type Dir string

// Lease is a locked file that shows that its process is alive. It pins a commit, and it owns
// a scratch folder and the table files whose names start with its own.
type Lease struct {
	name string // the pinned commit, a dash, and a random part
	path string // of the scratch folder; the lock's path adds lockSuffix
	lock *flock.Flock
}

func (d Dir) lease(name string, options ...flock.Option) *Lease {
	path := filepath.Join(string(d), name)
	return &Lease{name: name, path: path, lock: flock.New(path+lockSuffix, options...)}
}

// Take takes a new lease, which keeps every file that is retired after the pinned commit.
func (d Dir) Take(pinned int64) (*Lease, error) {
	for {
		l := d.lease(fmt.Sprintf("%d-%s", pinned, strings.ToLower(rand.Text()[:12])))
		if err := l.lock.Lock(); err != nil {
			return nil, err
		}
		// The owner's jobs must be able to test an analyst's lock, whatever the umask.
		err := os.Chmod(l.lock.Path(), 0o644)
		if err == nil {
			return l, nil
		}
		_ = l.lock.Unlock()
		// The file is gone if a clean-up ran after it was created and before it was locked.
		if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
}

// Name returns the name by which other processes know the lease.
func (l *Lease) Name() string { return l.name }

// ScratchDir returns the lease's private folder, which is made on first use.
func (l *Lease) ScratchDir() (string, error) { return l.path, os.MkdirAll(l.path, 0o700) }

// Release ends the lease, and removes its scratch folder.
func (l *Lease) Release() error {
	scratchErr := os.RemoveAll(l.path)
	lockErr := os.Remove(l.lock.Path())
	if errors.Is(lockErr, fs.ErrNotExist) {
		lockErr = nil
	}
	return errors.Join(scratchErr, lockErr, l.lock.Unlock())
}

// Abandon ends the lease as the death of its process would. Its files stay until the next Sweep.
func (l *Lease) Abandon() error { return l.lock.Unlock() }

// claim locks the named lease if its process is gone, and returns nil if it is not.
func (d Dir) claim(name string) (*Lease, error) {
	l := d.lease(name, flock.SetFlag(os.O_RDONLY))
	free, err := l.lock.TryRLock()
	if errors.Is(err, fs.ErrNotExist) {
		return l, nil
	}
	if !free {
		return nil, err
	}
	return l, nil
}

// Held reports whether the process that took a lease still holds it. It writes nothing.
func (d Dir) Held(name string) (bool, error) {
	l, err := d.claim(name)
	if l == nil {
		return true, err
	}
	return false, l.lock.Unlock()
}

// Sweep removes the leases of dead processes, and returns the oldest commit that a living process pins.
// If any are dead, it first calls removeOwned, which must delete the uncommitted files that they own.
func (d Dir) Sweep(removeOwned func(isDead func(name string) bool) error) (oldest int64, err error) {
	entries, err := os.ReadDir(string(d))
	if err != nil {
		return 0, err
	}
	oldest = Unpinned
	dead := map[string]*Lease{}
	defer func() {
		for _, l := range dead {
			_ = l.lock.Unlock()
		}
	}()
	for _, entry := range entries {
		name, isLease := strings.CutSuffix(entry.Name(), lockSuffix)
		if !isLease {
			d.removeIfUnowned(name)
			continue
		}
		// A lease that cannot be tested counts as alive, which only delays the clean-up.
		l, _ := d.claim(name)
		if l == nil {
			oldest = min(oldest, pinnedBy(name))
		} else if l.lock.RLocked() {
			dead[name] = l
		}
	}
	if len(dead) == 0 {
		return oldest, nil
	}
	if err := removeOwned(func(name string) bool { return dead[name] != nil }); err != nil {
		return 0, err
	}
	for _, l := range dead {
		if err := l.Release(); err != nil && !errors.Is(err, os.ErrPermission) {
			return 0, err
		}
	}
	return oldest, nil
}

// removeIfUnowned removes a scratch folder that has no lease. A remote job that outlived
// its run may have made the folder again.
func (d Dir) removeIfUnowned(name string) {
	path := filepath.Join(string(d), name)
	if _, err := os.Stat(path + lockSuffix); errors.Is(err, os.ErrNotExist) {
		_ = os.RemoveAll(path)
	}
}

func pinnedBy(name string) int64 {
	number, _, _ := strings.Cut(name, "-")
	pinned, _ := strconv.ParseInt(number, 10, 64)
	return pinned
}
