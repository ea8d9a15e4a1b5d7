package etl

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestACommitWaitsOnlyForSendersThatMayStillCome(t *testing.T) {
	const ms = time.Millisecond
	for _, example := range []struct {
		name string
		last pastCommit
		// perMillisecond is how fast uploads arrive.
		perMillisecond int
		want           time.Duration
	}{
		{"the first commit", pastCommit{}, 1, 0},
		{"a few senders", pastCommit{duration: 10 * ms, senders: 15}, 1, 0},
		{"senders that are soon back", pastCommit{duration: 10 * ms, senders: 32}, 16, 2 * ms},
		{"a steady stream", pastCommit{duration: 10 * ms, senders: 60}, 2, 10 * ms},
		{"silence after a long commit", pastCommit{duration: time.Minute, senders: 500}, 0, 40 * ms},
	} {
		// The clock in here is a simulated one.
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			example.last.delayNext(func() int { return example.perMillisecond * int(time.Since(began)/ms) })
			if got := time.Since(began); got != example.want {
				t.Errorf("%s: %s, want %s", example.name, got, example.want)
			}
		})
	}
}
