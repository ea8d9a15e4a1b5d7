package reports

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/maypok86/otter/v2"
	"golang.org/x/sync/singleflight"

	backend "healthctl/internal/cache"
	"healthctl/internal/calendar"
	"healthctl/internal/store"
	"healthctl/reports/cache"
)

// How long a report stays cached, before jitter: one that was warmed, and one that was cached by a request.
const (
	warmLife = 24 * time.Hour
	readLife = time.Hour
)

// errStoreDown saves a request from waiting for a store that is known not to answer.
var errStoreDown = errors.New("the store does not answer")

// caches is what a reader keeps so that it seldom asks the store.
type caches struct {
	// shared holds encoded records, and may be shared with other processes.
	shared *cache.Cache
	// ready holds the entries that this process serves often, which saves decoding them.
	ready       *otter.Cache[store.Key, *Entry]
	populations populationCache
	misses      singleflight.Group
}

// NewCachedReader returns a reader that reads through a cache, and also keeps up to memory bytes of ready entries.
// It serves no report that was revised or erased over a second ago. While the store does not answer,
// it serves the cached reports for recent.OutageGrace.
//
// Refresh, Warm, Sizes and Evict need such a reader.
func NewCachedReader(s store.Store, b backend.Cache, book *RuleBook, memory int64) *Reader {
	ready := otter.Must(&otter.Options[store.Key, *Entry]{
		MaximumWeight: uint64(max(memory, 1)),
		Weigher: func(_ store.Key, e *Entry) uint32 {
			return uint32(len(e.JSON) + len(e.encoded) + 3*backend.Overhead)
		},
		ExpiryCalculator: otter.ExpiryWriting[store.Key, *Entry](readLife),
	})
	r := NewReader(s, book)
	r.caches = &caches{shared: cache.New(s, b, recordLayout), ready: ready}
	return r
}

// Refresh reads the store's state, with the newest population of each kind. It fails if the store does not answer.
// A server calls it often, so that it can serve cached reports when an outage begins.
func (r *Reader) Refresh(ctx context.Context) error {
	g, err := r.caches.shared.Recent(ctx)
	for _, kind := range calendar.PeriodKinds {
		if published := g.PublishedOf(kind); err == nil && len(published) > 0 {
			_, err = r.cachedPopulation(ctx, published[len(published)-1], g.Epoch)
		}
	}
	return err
}

func (r *Reader) cachedEntry(ctx context.Context, g cache.Generation, key store.Key, earlier bool) (*Entry, error) {
	population, err := r.cachedPopulation(ctx, key.Period, g.Epoch)
	if err != nil {
		return nil, err
	}
	weekRules := r.rules.Current()
	var found encodedRecord
	entry, held := r.caches.ready.GetIfPresent(key)
	isCurrent := held && entry.prefix == g.Prefix && g.IsCurrent(key, entry.readAt)
	if isCurrent && (!earlier || entry.hasEarlier && r.areNeighboursUsable(g, key, entry.readAt)) {
		r.Hits.Add(1)
		if entry.population == population && entry.Rules == weekRules {
			return entry, nil
		}
		found = encodedRecord{r.rules.shape().decodeRecord(entry.encoded), entry.encoded}
	} else {
		found, err = r.cachedRecord(ctx, g, key, earlier)
		if err != nil {
			return nil, err
		}
	}
	entry, err = r.newEntry(g, key, found, population, weekRules)
	if err != nil {
		return nil, err
	}
	r.caches.ready.Set(key, entry)
	return entry, nil
}

// areNeighboursUsable reports whether a current record's neighbours may be served.
// While the store is down, a page that lacks one link is better than no page.
func (r *Reader) areNeighboursUsable(g cache.Generation, key store.Key, readAt cache.Sequence) bool {
	return !g.HasNewPeriod(key.Period.Kind(), readAt) || r.caches.shared.StoreDown()
}

// cachedRecord reads the shared cache, or else the store. The caller may change the record.
func (r *Reader) cachedRecord(
	ctx context.Context, g cache.Generation, key store.Key, earlier bool,
) (encodedRecord, error) {
	encoded, err := r.caches.shared.Get(ctx, g, key)
	if err != nil {
		r.CacheErrors.Add(1)
	}
	cached := r.rules.shape().decodeRecord(encoded)
	isCurrent := cached != nil && g.IsCurrent(key, cached.Read)
	if isCurrent && (!earlier || cached.HasEarlier && r.areNeighboursUsable(g, key, cached.Read)) {
		r.Hits.Add(1)
		return encodedRecord{cached, encoded}, nil
	}
	if r.caches.shared.StoreDown() {
		return encodedRecord{}, errStoreDown
	}
	// Only requests that have read the same part of the invalidation log may share a query.
	result, err, shared := r.caches.misses.Do(fmt.Sprint(g.Head, earlier, g.Name(key)), func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
		defer cancel()
		r.Misses.Add(1)
		found, err := r.fetchRecord(ctx, g, lookup{key, earlier})
		if err != nil {
			return nil, err
		}
		if r.caches.shared.Put(ctx, g, map[store.Key][]byte{key: found.encoded}, readLife) != nil {
			r.CacheErrors.Add(1)
		}
		return found, nil
	})
	if err != nil {
		return encodedRecord{}, err
	}
	found := result.(encodedRecord)
	if shared {
		found.record = r.rules.shape().decodeRecord(found.encoded)
	}
	return found, nil
}

// Warm puts reports in the cache.
func (r *Reader) Warm(ctx context.Context, keys []store.Key) error {
	g, err := r.caches.shared.Fresh(ctx)
	if err != nil {
		return err
	}
	records, err := r.fetchRecords(ctx, g, keys, true)
	if err != nil {
		return err
	}
	values := make(map[store.Key][]byte, len(records))
	for key, found := range records {
		values[key] = found.encoded
	}
	return r.caches.shared.Put(ctx, g, values, warmLife)
}

// Sizes returns how many bytes each of some reports would take in the cache.
func (r *Reader) Sizes(ctx context.Context, keys []store.Key) (map[store.Key]int64, error) {
	g, err := r.caches.shared.Recent(ctx)
	if err != nil {
		return nil, err
	}
	records, err := r.fetchRecords(ctx, g, keys, false)
	sizes := make(map[store.Key]int64, len(records))
	for key, found := range records {
		// Each recent earlier period would add a byte.
		sizes[key] = cache.Size(g, key, len(found.encoded)+maxEarlier)
	}
	return sizes, err
}

// MostBytes returns more than a report of a kind takes in the cache.
func (r *Reader) MostBytes(kind calendar.PeriodKind) int64 {
	const fixedBytes, valueBytes = 512, 9
	values := 0
	for _, section := range r.Sections().Sections {
		values += len(section.Figures)
		if section.DailyValue != "" {
			values += kind.MostDays()
		}
	}
	return int64(fixedBytes + values*valueBytes*5/4)
}

// Evict removes some users' reports from the cache.
func (r *Reader) Evict(ctx context.Context, ssoids []string) error {
	return r.caches.shared.Evict(ctx, ssoids)
}

// Forget makes this process stop serving an erased user's reports at once, and drops its own copies of them.
func (r *Reader) Forget(ctx context.Context, ssoid string) error {
	g, err := r.caches.shared.Fresh(ctx)
	if err != nil {
		return err
	}
	for _, period := range g.Published {
		r.caches.ready.Invalidate(store.Key{Period: period, SSOID: ssoid})
	}
	// A copy that stays in Redis is never served.
	if r.Evict(ctx, []string{ssoid}) != nil {
		r.CacheErrors.Add(1)
	}
	return nil
}
