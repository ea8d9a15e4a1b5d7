package reports

import (
	"context"
	"fmt"
	"math"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zeebo/xxh3"

	"healthctl/internal/calendar"
	"healthctl/internal/store"
)

// No cache is told of a revision, since it may be down just then. The store
// keeps a log instead: a notice goes before each write, and another after the
// last. Every reader follows the log, and every cached report carries the
// reader's place in it from before the report was read.
const (
	revisionGroup = "revisions"
	// noticeLife outlasts every cached report.
	noticeLife = 72 * time.Hour
	// Users are named by bucket, which tells nothing of an erased one, and bounds a reader's memory.
	buckets = 1 << 21
)

// sequence is a place in the log. It follows the real clock, so it also rises across a restored store.
type sequence int64

func (s sequence) name() string { return fmt.Sprintf("%015d", s) }

// notice says whose reports, or which whole weeks, are about to change; or that all announced changes are made.
type notice struct {
	Buckets []uint32        `json:"buckets,omitempty"`
	Weeks   []calendar.Week `json:"weeks,omitempty"`
	Done    bool            `json:"done,omitempty"`
}

func bucketOf(ssoid string) uint32 { return uint32(xxh3.HashString(ssoid) % buckets) }

func readNotices(ctx context.Context, s store.Records, after sequence, visit func(sequence, notice)) error {
	return store.Pages(ctx, s, store.Settings, revisionGroup, after.name(), func(page []store.Record) error {
		for _, r := range page {
			n, err := store.Decode[notice](r)
			if err != nil {
				return err
			}
			at, _ := strconv.ParseInt(r.Name, 10, 64)
			visit(sequence(at), n)
		}
		return nil
	})
}

// announcer is a store that logs its changes.
type announcer struct {
	store.Store

	mu        sync.Mutex
	log       []sequence // nil until it is read
	open      bool
	published map[calendar.Week]bool
}

// WithInvalidationLog returns a store whose changes every cache learns of. Only one process may write through it at a time.
func WithInvalidationLog(s store.Store) store.Store {
	return &announcer{Store: s, published: map[calendar.Week]bool{}}
}

func (a *announcer) announce(ctx context.Context, n notice) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.log == nil {
		log := []sequence{0}
		if err := readNotices(ctx, a.Store, 0, func(at sequence, n notice) { log, a.open = append(log, at), !n.Done }); err != nil {
			return err
		}
		a.log = log
	}
	if n.Done && !a.open {
		return nil
	}
	at := max(a.log[len(a.log)-1]+1, sequence(time.Now().UnixMilli()))
	if err := store.SetSetting(ctx, a.Store, store.RecordKey{Group: revisionGroup, Name: at.name()}, n); err != nil {
		return err
	}
	// A notice may go once the last one that ended it is old.
	var old []store.RecordKey
	for n.Done && len(a.log) > 1 && a.log[0] < at-sequence(noticeLife.Milliseconds()) && a.log[1] < at-sequence(noticeLife.Milliseconds()) {
		old, a.log = append(old, store.RecordKey{Group: revisionGroup, Name: a.log[0].name()}), a.log[1:]
	}
	a.log, a.open = append(a.log, at), !n.Done
	return a.Delete(ctx, store.Settings, old)
}

// isPublished reports whether a week could be read when this announcer first met it. If not, it announces the whole week.
func (a *announcer) isPublished(ctx context.Context, week calendar.Week) (bool, error) {
	a.mu.Lock()
	published, known := a.published[week]
	a.mu.Unlock()
	if known {
		return published, nil
	}
	found, err := a.Fetch(ctx, store.FullWeeks, []store.Key{{Week: week}})
	if published = len(found) > 0; err == nil && !published {
		err = a.announce(ctx, notice{Weeks: []calendar.Week{week}})
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if err == nil {
		a.published[week] = published
	}
	return published, err
}

func (a *announcer) Write(ctx context.Context, c store.Collection, changes store.Changes) error {
	var n notice
	last, published := calendar.Week(math.MinInt32), false
	for key := range changes.Keys {
		if key.Week != last {
			var err error
			if published, err = a.isPublished(ctx, key.Week); err != nil {
				return err
			}
		}
		if last = key.Week; published && c == store.UserWeeks {
			n.Buckets = append(n.Buckets, bucketOf(key.SSOID))
		}
	}
	if len(n.Buckets) > 0 || c == store.FullWeeks {
		if err := a.announce(ctx, n); err != nil {
			return err
		}
	}
	return a.Store.Write(ctx, c, changes)
}

func (a *announcer) SaveLedger(ctx context.Context, owner string, ledger store.Ledger) error {
	if err := a.announce(ctx, notice{Done: true}); err != nil {
		return err
	}
	clear(a.published)
	return a.Store.SaveLedger(ctx, owner, ledger)
}

func (a *announcer) Erase(ctx context.Context, ssoids []string) (int64, error) {
	// A store that never had a report is not to be made by an erasure.
	if ledger, foreign, err := a.Ledger(ctx); err != nil {
		return 0, err
	} else if ledger.Owner == "" && !foreign {
		return a.Store.Erase(ctx, ssoids)
	}
	var n notice
	for _, ssoid := range ssoids {
		n.Buckets = append(n.Buckets, bucketOf(ssoid))
	}
	if err := a.announce(ctx, n); err != nil {
		return 0, err
	}
	erased, err := a.Store.Erase(ctx, ssoids)
	if err != nil {
		return erased, err
	}
	return erased, a.announce(ctx, notice{Done: true})
}

// revisions is what a reader has learned from the log. One goroutine follows it while others ask.
type revisions struct {
	head sequence
	// A report must have been read from these places on.
	users [buckets]atomic.Int64
	weeks sync.Map
	// underWay holds the notices that have not ended; open says that there is one.
	underWay notice
	open     bool
}

func (r *revisions) follow(ctx context.Context, s store.Records) error {
	return readNotices(ctx, s, r.head, func(at sequence, n notice) {
		if r.head, r.open = at, !n.Done; n.Done {
			r.mark(r.underWay, at)
			r.underWay = notice{}
			return
		}
		r.mark(n, math.MaxInt64)
		r.underWay.Buckets, r.underWay.Weeks = append(r.underWay.Buckets, n.Buckets...), append(r.underWay.Weeks, n.Weeks...)
	})
}

func (r *revisions) mark(n notice, from sequence) {
	for _, bucket := range n.Buckets {
		r.users[bucket%buckets].Store(int64(from))
	}
	for _, week := range n.Weeks {
		r.weeks.Store(week, from)
	}
}

// current reports whether a document that was read at a place in the log is still the stored one.
func (r *revisions) current(key store.Key, read sequence) bool {
	if from, revised := r.weeks.Load(key.Week); revised && read < from.(sequence) {
		return false
	}
	return int64(read) >= r.users[bucketOf(key.SSOID)].Load()
}
