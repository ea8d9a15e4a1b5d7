package etl

import (
	"testing"
	"time"
)

func TestOnlyACommitThatManyWaitForIsDelayed(t *testing.T) {
	for _, example := range []struct {
		name             string
		waiting          int
		lastCommit, want time.Duration
	}{
		{"a lone sender", 1, 10 * time.Millisecond, 0},
		{"a few senders", 15, 10 * time.Millisecond, 0},
		{"many senders", 16, 10 * time.Millisecond, 10 * time.Millisecond},
		{"the first commit", 500, 0, 0},
		{"after a long commit", 500, time.Minute, 40 * time.Millisecond},
	} {
		if got := commitDelay(example.waiting, example.lastCommit); got != example.want {
			t.Errorf("%s: %s, want %s", example.name, got, example.want)
		}
	}
}
