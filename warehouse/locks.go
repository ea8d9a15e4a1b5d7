package warehouse

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync/atomic"

	"healthctl/warehouse/lease"
)

// ErrBusy says that another process is doing the same job.
var ErrBusy = lease.ErrBusy

// Unlock ends a lock.
type Unlock = lease.Unlock

// TryLock makes this process the only one doing a job, or fails with ErrBusy.
func (w *Warehouse) TryLock(job string) (Unlock, error) {
	unlock, err := w.locks.TryLock(job)
	if errors.Is(err, ErrBusy) {
		return nil, fmt.Errorf("another %s %w in %s", job, err, w.dir)
	}
	return unlock, err
}

// Lock waits until this process is the only one doing a job.
func (w *Warehouse) Lock(ctx context.Context, job string) (Unlock, error) {
	return w.locks.Lock(ctx, job)
}

// LockTables keeps others from committing loaded rows to the tables. Loads hold
// it while they commit, for the rules that compare new rows with stored ones.
func (w *Warehouse) LockTables(ctx context.Context, tables ...*Table) (Unlock, error) {
	names := make([]string, len(tables))
	for i, t := range tables {
		names[i] = t.Name
	}
	slices.Sort(names)
	var held []Unlock
	unlock := func() {
		for _, release := range held {
			release()
		}
	}
	for _, name := range slices.Compact(names) {
		release, err := w.Lock(ctx, "load "+name)
		if err != nil {
			unlock()
			return nil, err
		}
		held = append(held, release)
	}
	return unlock, nil
}

// Scratch is a private folder in the data folder. It is removed when its process ends, even
// if the process is killed, so no personal data is left in the system's temporary folder.
type Scratch struct {
	lease  *lease.Lease
	serial atomic.Int64 // numbers the files that the lease owns
}

// Scratch returns a new scratch folder.
func (w *Warehouse) Scratch() (*Scratch, error) { return w.scratch(lease.Unpinned) }

func (w *Warehouse) scratch(pinned Commit) (*Scratch, error) {
	l, err := w.leases.Take(int64(pinned))
	return &Scratch{lease: l}, err
}

// Dir returns the folder, which is made on first use.
func (s *Scratch) Dir() (string, error) { return s.lease.ScratchDir() }

// Path returns a new path in the folder.
func (s *Scratch) Path(extension string) (string, error) {
	dir, err := s.Dir()
	return filepath.Join(dir, fmt.Sprint(s.serial.Add(1), extension)), err
}

// Close removes the folder, and ends any pin that goes with it.
func (s *Scratch) Close() error { return s.lease.Release() }

// Lease returns a name by which other processes can ask whether the scratch folder is still held.
func (s *Scratch) Lease() string { return s.lease.Name() }

// LeaseHeld reports whether the process that took a lease still holds it. It writes nothing.
func (w *Warehouse) LeaseHeld(name string) (bool, error) { return w.leases.Held(name) }
