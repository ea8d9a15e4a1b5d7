package reports

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/zeebo/xxh3"
	"go.mongodb.org/mongo-driver/v2/bson"

	"healthctl/internal/calendar"
	"healthctl/internal/store"
)

// edition is the store as a library last saw it.
type edition struct {
	// prefix begins the cache's keys, and tells this store's from another's.
	prefix    string
	revisions *revisions
	head      sequence
	// epoch rises whenever a population may have changed.
	epoch     int64
	published []calendar.Week
}

var entryLayout = layoutOf(reflect.TypeFor[entry]())

func readEdition(ctx context.Context, s store.Store, before edition) (edition, error) {
	identity, err := store.EditSetting(ctx, s, store.RecordKey{Group: "keys", Name: "cache"}, func(identity *string) error {
		if *identity == "" {
			*identity = rand.Text()
		}
		return nil
	})
	if err != nil {
		return before, err
	}
	e := before
	if e.prefix = fmt.Sprintf("hc:%08x:", uint32(xxh3.HashString(identity+entryLayout))); e.prefix != before.prefix {
		e.revisions = new(revisions)
	}
	if err := e.revisions.follow(ctx, s); err != nil {
		return before, err
	}
	if e.head = e.revisions.head; e.head != before.head || e.revisions.open || e.revisions != before.revisions {
		e.epoch++
	}
	e.published, err = s.Weeks(ctx, store.FullWeeks, "")
	return e, err
}

func (e edition) isPublished(week calendar.Week) bool {
	_, found := slices.BinarySearch(e.published, week)
	return found
}

func (e edition) cacheKey(key store.Key) string {
	return e.prefix + key.Week.String() + ":" + key.SSOID
}

// populations holds each week's population for as long as the log shows no change.
type populations struct{ byWeek sync.Map }

type weekPopulation struct {
	reading sync.Mutex
	latest  atomic.Pointer[seenPopulation]
}

type seenPopulation struct {
	epoch int64
	body  bson.Raw
	// value is the same pointer for as long as the body is the same.
	value *Population
}

func (p *populations) of(ctx context.Context, s store.Store, e edition, week calendar.Week) (*Population, error) {
	if !e.isPublished(week) {
		return nil, errUnpublished(week)
	}
	held, known := p.byWeek.Load(week)
	if !known {
		held, _ = p.byWeek.LoadOrStore(week, &weekPopulation{})
	}
	w := held.(*weekPopulation)
	if seen := w.latest.Load(); seen != nil && seen.epoch >= e.epoch {
		return seen.value, nil
	}
	w.reading.Lock()
	defer w.reading.Unlock()
	seen := w.latest.Load()
	if seen != nil && seen.epoch >= e.epoch {
		return seen.value, nil
	}
	body, err := fetchPopulation(ctx, s, week)
	if err != nil {
		return nil, err
	}
	if seen == nil || !bytes.Equal(body, seen.body) {
		value, err := decodePopulation(body)
		if err != nil {
			return nil, err
		}
		seen = &seenPopulation{value: &value}
	}
	w.latest.Store(&seenPopulation{e.epoch, body, seen.value})
	return seen.value, nil
}
