package lease_test

import (
	"context"
	"errors"
	"os"
	"testing"

	"healthctl/warehouse/lease"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func take(t *testing.T, dir lease.Dir, pinned int64) *lease.Lease {
	t.Helper()
	l, err := dir.Take(pinned)
	must(t, err)
	_, err = l.ScratchDir()
	must(t, err)
	return l
}

func TestASweepRemovesDeadLeasesAndFindsTheOldestLivingPin(t *testing.T) {
	dir := lease.Dir(t.TempDir())
	dead := take(t, dir, 3)
	living := take(t, dir, 5)
	later := take(t, dir, 9)
	must(t, dead.Abandon())
	if held, err := dir.Held(dead.Name()); held || err != nil {
		t.Errorf("a dead lease gave %t, %v", held, err)
	}

	// The lease stays for the next sweep if its files cannot be removed.
	failure := errors.New("the disk is read-only")
	if _, err := dir.Sweep(func(func(string) bool) error { return failure }); !errors.Is(err, failure) {
		t.Errorf("got %v", err)
	}
	var toldRight bool
	oldest, err := dir.Sweep(func(isDead func(string) bool) error {
		toldRight = isDead(dead.Name()) && !isDead(living.Name())
		return nil
	})
	if oldest != 5 || !toldRight || err != nil {
		t.Errorf("got %d, %t, %v", oldest, toldRight, err)
	}
	must(t, errors.Join(living.Release(), later.Release()))
	if left, _ := os.ReadDir(string(dir)); len(left) > 0 {
		t.Errorf("%v are left", left)
	}
}

func TestOneHolderAtATimeHasAJobsLock(t *testing.T) {
	locks := lease.Locks{Dir: t.TempDir()}
	unlock, err := locks.TryLock("weekly run")
	must(t, err)
	if _, err := locks.TryLock("weekly run"); !errors.Is(err, lease.ErrBusy) {
		t.Errorf("a second holder got %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := locks.Lock(ctx, "weekly run"); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled wait gave %v", err)
	}
	unlock()
	unlock, err = locks.Lock(t.Context(), "weekly run")
	must(t, err)
	unlock()
}

func TestAReaderCreatesNoLockFile(t *testing.T) {
	locks := lease.Locks{Dir: t.TempDir(), ReadOnly: true}
	unlock, err := locks.TryLock("weekly run")
	must(t, err)
	unlock()
	if files, _ := os.ReadDir(locks.Dir); len(files) > 0 {
		t.Errorf("it made %v", files)
	}
}
