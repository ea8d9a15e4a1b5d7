package etl

import "time"

const (
	// A commit is delayed, by at most maxCommitDelay, only if there are at least commitSiblings senders.
	commitSiblings = 16
	maxCommitDelay = 40 * time.Millisecond
)

// pastCommit describes the last commit of uploads, from which the delay of the next one follows.
type pastCommit struct {
	duration time.Duration
	// senders counts its own uploads, and those that were waiting when it ended.
	senders int
}

// delayNext lets more uploads join the next commit. Without a delay, a steady stream of small uploads
// keeps one core busy with the fixed cost of commits.
//
// The delay ends once all the senders are back: those that wait for each answer have no more to send.
func (c pastCommit) delayNext(countWaiting func() int) {
	if c.senders < commitSiblings {
		return
	}
	deadline := time.Now().Add(min(c.duration, maxCommitDelay))
	for countWaiting() < c.senders && time.Now().Before(deadline) {
		time.Sleep(time.Millisecond)
	}
}
