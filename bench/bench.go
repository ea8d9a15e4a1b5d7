package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"healthctl/internal/testserver"
)

// The data's last week is 2026-W52.
const (
	saturdayNight = "2026-12-27T00:00:00Z"
	monday        = "2026-12-28T12:00:00Z"
	weekBefore    = "2026-12-21T12:00:00Z"
)

// bench runs programs in one working folder.
type bench struct {
	ctx               context.Context
	dir, binary       string
	users, runs, seed int
	prepared          map[string]bool
	channels          int
	mongo             *testserver.Mongo
	ads               *ads
	spark             *sparkJob
	servers           []io.Closer
}

func (b *bench) close() (err error) {
	for _, server := range b.servers {
		err = errors.Join(err, server.Close())
	}
	return err
}

// timing is what one run took.
type timing struct {
	seconds float64
	peak    uint64 // bytes of resident memory
	// p99 is set for a load of requests, in seconds.
	p99 float64
}

// plus returns the timing of t and then another run.
func (t timing) plus(next timing) timing {
	return timing{seconds: t.seconds + next.seconds, peak: max(t.peak, next.peak)}
}

func (b *bench) path(names ...string) string {
	return filepath.Join(append([]string{b.dir}, names...)...)
}

// exec runs a program to its end, and returns what it printed.
func (b *bench) exec(dir, stdin, program string, args ...string) (string, timing, error) {
	command := exec.CommandContext(b.ctx, program, args...)
	var out, errs bytes.Buffer
	command.Dir = dir
	command.Stdin = strings.NewReader(stdin)
	command.Stdout = &out
	command.Stderr = &errs
	// What earlier steps left unwritten must not be charged to this one.
	syscall.Sync()
	began := time.Now()
	if err := command.Start(); err != nil {
		return "", timing{}, err
	}
	peak := watchMemory(command.Process.Pid)
	err := command.Wait()
	t := timing{seconds: time.Since(began).Seconds(), peak: peak()}
	if err != nil {
		return "", t, fmt.Errorf("%s %s: %w\n%s", filepath.Base(program), strings.Join(args, " "), err, errs.String())
	}
	return out.String(), t, nil
}

// watchMemory returns a function that ends the watch and gives a process's peak
// of resident memory; zero off Linux. The figure from wait(2) would include this process's own.
func watchMemory(pid int) func() uint64 {
	stop := make(chan struct{})
	result := make(chan uint64)
	go func() {
		var peak, kib uint64
		for {
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
			if _, rest, found := strings.Cut(string(status), "VmHWM:"); found {
				_, _ = fmt.Sscan(rest, &kib)
				peak = max(peak, kib*1024)
			}
			select {
			case <-stop:
				result <- peak
				return
			case <-time.After(20 * time.Millisecond):
			}
		}
	}()
	return func() uint64 {
		close(stop)
		return <-result
	}
}

// healthctl runs a command on the warehouse in data, on the Monday after the last week unless it says otherwise.
func (b *bench) healthctl(data string, args ...string) (string, timing, error) {
	flags := []string{"--data", data, "--memory", "4GiB", "--now", monday}
	return b.exec(b.dir, "", b.binary, append(flags, args...)...)
}

// all runs several commands, and stops at the first that fails.
func (b *bench) all(data string, commands ...[]string) error {
	for _, args := range commands {
		if _, _, err := b.healthctl(data, args...); err != nil {
			return err
		}
	}
	return nil
}

// median runs both sides in turn, so that a busy moment of the machine falls on both.
func (b *bench) median(ours, theirs func() (timing, error)) (timing, timing, error) {
	var ourRuns, theirRuns []timing
	for range b.runs {
		t, err := ours()
		if err != nil {
			return timing{}, timing{}, err
		}
		remark("first side %.2f s", t.seconds)
		ourRuns = append(ourRuns, t)
		t, err = theirs()
		if err != nil {
			return timing{}, timing{}, err
		}
		remark("second side %.2f s", t.seconds)
		theirRuns = append(theirRuns, t)
	}
	return medianOf(ourRuns), medianOf(theirRuns), nil
}

// medianOf returns the median time of some runs, and the highest of their peaks.
func medianOf(runs []timing) timing {
	slices.SortFunc(runs, func(a, b timing) int { return cmp.Compare(a.seconds, b.seconds) })
	median := runs[len(runs)/2]
	for _, run := range runs {
		median.peak = max(median.peak, run.peak)
	}
	return median
}

// input returns a folder of input files, which build fills unless an earlier run of the bench has.
func (b *bench) input(name string, build func(dir string) error) (string, error) {
	dir := b.path(fmt.Sprintf("%s-%d-%d", name, b.users, b.seed))
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}
	draft := dir + ".new"
	if err := makeEmptyDir(draft); err != nil {
		return "", err
	}
	if err := build(draft); err != nil {
		return "", err
	}
	return dir, os.Rename(draft, dir)
}

// makeEmptyDir makes a folder, and removes whatever was there.
func makeEmptyDir(dir string) error {
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	return os.MkdirAll(dir, 0o750)
}

// replaceDir moves a folder, and removes whatever was at its new place.
func replaceDir(from, to string) error {
	if err := os.RemoveAll(to); err != nil {
		return err
	}
	return os.Rename(from, to)
}

// warehouse returns a warehouse that runs start from, built once by the binary under test.
func (b *bench) warehouse(name string, commands ...[]string) (string, error) {
	dir := b.path("warehouse-" + name)
	if b.prepared[name] {
		return dir, nil
	}
	b.prepared[name] = true
	if err := os.RemoveAll(dir); err != nil {
		return "", err
	}
	return dir, b.all(dir, commands...)
}

// clone returns a fresh copy of a warehouse. Its Parquet files never change, so they are linked.
func (b *bench) clone(source string) (string, error) {
	target := b.path("warehouse-clone")
	if err := os.RemoveAll(target); err != nil {
		return "", err
	}
	return target, filepath.WalkDir(source, func(path string, entry fs.DirEntry, err error) error {
		to := filepath.Join(target, strings.TrimPrefix(path, source))
		switch {
		case err != nil:
			return err
		case entry.IsDir():
			return os.Mkdir(to, 0o700)
		case filepath.Ext(path) == ".parquet":
			return os.Link(path, to)
		}
		content, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		return os.WriteFile(to, content, 0o600)
	})
}

// onClone returns a measurement of one command on a fresh copy of a warehouse.
func (b *bench) onClone(source string, args ...string) func() (timing, error) {
	return func() (timing, error) {
		data, err := b.clone(source)
		if err != nil {
			return timing{}, err
		}
		_, t, err := b.healthctl(data, args...)
		return t, err
	}
}
