package reports

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/maypok86/otter/v2"
	"github.com/zeebo/xxh3"
	"golang.org/x/sync/singleflight"

	"healthctl/internal/cache"
	"healthctl/internal/calendar"
	"healthctl/internal/recent"
	"healthctl/internal/store"
	"healthctl/rules"
)

// How long a report stays cached, before jitter: one that was warmed, and one that was read through.
const (
	warmLife = 24 * time.Hour
	readLife = time.Hour
)

// Cache serves reports through a cache, and none that was revised or erased
// over a second ago. While the store does not answer, it serves the cached ones
// for recent.OutageGrace. It needs no warehouse, and is safe for concurrent use.
type Cache struct {
	// Hits and Misses count the reports that came from a cache, and from the store.
	Hits, Misses, CacheErrors atomic.Int64

	store store.Store
	cache cache.Cache
	rules *RuleBook

	edition     *recent.Copy[edition]
	populations populations
	// loans spares the reports that are read again and again their decoding.
	loans  *otter.Cache[store.Key, *Entry]
	misses singleflight.Group
}

// NewCache returns a library that keeps up to memory bytes of ready reports beside the cache.
func NewCache(s store.Store, c cache.Cache, book *RuleBook, memory int64) *Cache {
	return &Cache{store: s, cache: c, rules: book,
		edition: recent.Of(func(ctx context.Context, before edition) (edition, error) { return readEdition(ctx, s, before) }),
		loans: otter.Must(&otter.Options[store.Key, *Entry]{
			MaximumWeight:    uint64(max(memory, 1)),
			Weigher:          func(_ store.Key, l *Entry) uint32 { return uint32(len(l.JSON) + len(l.encoded) + 3*cache.Overhead) },
			ExpiryCalculator: otter.ExpiryWriting[store.Key, *Entry](readLife),
		})}
}

// Entry is a report that is ready to be served.
type Entry struct {
	store.Key
	JSON []byte
	ETag string
	// Rules are those that summed it up.
	Rules *rules.WeekRules

	encoded    []byte
	read       sequence
	hasEarlier bool
	revisions  *revisions
	population *Population
	// noted says that its reading has been recorded.
	noted atomic.Bool
}

// Open returns the report itself, and the user's earlier weeks, newest first, if they were asked for.
func (l *Entry) Open() (*Report, []calendar.Week) {
	e := decodeEntry(l.encoded)
	e.Report.join(*l.population, *l.Rules)
	earlier := make([]calendar.Week, len(e.Earlier))
	for i, back := range e.Earlier {
		earlier[i] = l.Week.Add(-int(back))
	}
	return e.Report, earlier
}

// Request asks for a report.
type Request struct {
	SSOID string
	// Week is nil for the user's latest.
	Week *calendar.Week
	// Earlier asks for the user's earlier weeks too.
	Earlier bool
}

// Get returns a report, or ErrNoReport.
func (l *Cache) Get(ctx context.Context, r Request) (*Entry, error) {
	loan, err := l.lendAs(ctx, r, l.lastEdition)
	if errors.Is(err, errNotPublished) {
		// A message may be opened the moment after its week was published.
		return l.lendAs(ctx, r, l.freshEdition)
	}
	return loan, err
}

func (l *Cache) lastEdition(ctx context.Context) (edition, error) {
	return l.edition.GetOrLast(ctx, recent.OutageGrace)
}

// Refresh reads the store's state, with the newest week's population. It fails if the store does not answer.
// A server calls it often, so that it can serve cached reports when an outage begins.
func (l *Cache) Refresh(ctx context.Context) error {
	e, err := l.edition.Get(ctx)
	if err != nil || len(e.published) == 0 {
		return err
	}
	_, err = l.populations.of(ctx, l.store, e, e.published[len(e.published)-1])
	return err
}

// errStoreDown spares a request the wait for a store that is known not to answer.
var errStoreDown = errors.New("the store does not answer")

func (l *Cache) freshEdition(ctx context.Context) (edition, error) {
	return l.edition.Since(ctx, time.Now().Add(-10*time.Millisecond))
}

func (l *Cache) lendAs(ctx context.Context, r Request, current func(context.Context) (edition, error)) (*Entry, error) {
	e, err := current(ctx)
	if err != nil {
		return nil, err
	}
	if r.Week != nil {
		return l.lend(ctx, e, store.Key{Week: *r.Week, SSOID: r.SSOID}, r.Earlier)
	}
	if len(e.published) == 0 {
		return nil, fmt.Errorf("%w: %w", ErrNoReport, errNotPublished)
	}
	// Most users have the newest week, which spares asking for theirs.
	loan, err := l.lend(ctx, e, store.Key{Week: e.published[len(e.published)-1], SSOID: r.SSOID}, r.Earlier)
	if !errors.Is(err, ErrNoReport) {
		return loan, err
	}
	weeks, failure := l.Weeks(ctx, r.SSOID)
	if failure != nil || len(weeks) == 0 {
		return nil, cmp.Or(failure, err)
	}
	return l.lend(ctx, e, store.Key{Week: weeks[0], SSOID: r.SSOID}, r.Earlier)
}

// Weeks lists the weeks of a user's reports, newest first.
func (l *Cache) Weeks(ctx context.Context, ssoid string) ([]calendar.Week, error) {
	e, err := l.edition.Get(ctx)
	if err != nil {
		return nil, err
	}
	histories, err := l.store.Histories(ctx, []string{ssoid})
	weeks := slices.DeleteFunc(histories[ssoid], func(week calendar.Week) bool { return !e.isPublished(week) })
	slices.Reverse(weeks)
	return weeks, err
}

// Published lists the weeks that can be read, in order.
func (l *Cache) Published(ctx context.Context) ([]calendar.Week, error) {
	e, err := l.lastEdition(ctx)
	return e.published, err
}

func (l *Cache) lend(ctx context.Context, e edition, key store.Key, earlier bool) (*Entry, error) {
	population, err := l.populations.of(ctx, l.store, e, key.Week)
	if err != nil {
		return nil, err
	}
	weekRules := l.rules.Current()
	loan, held := l.loans.GetIfPresent(key)
	var found sealedEntry
	if held && loan.revisions == e.revisions && e.revisions.current(key, loan.read) && (loan.hasEarlier || !earlier) {
		if l.Hits.Add(1); loan.population == population && loan.Rules == weekRules {
			return loan, nil
		}
		found = sealedEntry{decodeEntry(loan.encoded), loan.encoded}
	} else if found, err = l.find(ctx, e, key, earlier); err != nil {
		return nil, err
	}
	found.Report.join(*population, *weekRules)
	loan = &Entry{Key: key, Rules: weekRules, encoded: found.encoded, read: found.Read, hasEarlier: found.HasEarlier, revisions: e.revisions, population: population}
	if loan.JSON, err = json.Marshal(found.Report); err != nil {
		return nil, err
	}
	loan.ETag = fmt.Sprintf(`"%016x"`, xxh3.Hash(loan.JSON))
	l.loans.Set(key, loan)
	return loan, nil
}

// sealedEntry is an entry with its encoding.
type sealedEntry struct {
	*entry
	encoded []byte
}

// find reads the cache, and else the store. The entry is the caller's own.
func (l *Cache) find(ctx context.Context, e edition, key store.Key, earlier bool) (sealedEntry, error) {
	name := e.cacheKey(key)
	encoded, err := l.cache.Get(ctx, name)
	if err != nil {
		l.CacheErrors.Add(1)
	}
	if cached := decodeEntry(encoded); cached != nil && e.revisions.current(key, cached.Read) && (cached.HasEarlier || !earlier) {
		l.Hits.Add(1)
		return sealedEntry{cached, encoded}, nil
	}
	if l.edition.Down() {
		return sealedEntry{}, errStoreDown
	}
	// Only those who know of the same revisions may share a query.
	result, err, shared := l.misses.Do(fmt.Sprint(e.head, earlier, name), func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
		defer cancel()
		l.Misses.Add(1)
		entries, err := l.fetch(ctx, e, []store.Key{key}, earlier)
		if err != nil {
			return nil, err
		} else if len(entries) == 0 {
			return nil, errNoData(key)
		}
		if l.cache.Put(ctx, e.items(entries, readLife)...) != nil {
			l.CacheErrors.Add(1)
		}
		return entries[key], nil
	})
	if err != nil {
		return sealedEntry{}, err
	}
	found := result.(sealedEntry)
	if shared {
		found.entry = decodeEntry(found.encoded)
	}
	return found, nil
}

// fetch reads those of some documents that are stored.
func (l *Cache) fetch(ctx context.Context, e edition, keys []store.Key, earlier bool) (map[store.Key]sealedEntry, error) {
	bodies, err := l.store.Fetch(ctx, store.UserWeeks, keys)
	if err != nil {
		return nil, err
	}
	var histories map[string][]calendar.Week
	if earlier && len(bodies) > 0 {
		ssoids := make([]string, len(keys))
		for i, key := range keys {
			ssoids[i] = key.SSOID
		}
		if histories, err = l.store.Histories(ctx, ssoids); err != nil {
			return nil, err
		}
	}
	entries := make(map[store.Key]sealedEntry, len(bodies))
	for key, body := range bodies {
		found := sealedEntry{entry: &entry{Read: e.head, Report: &Report{}}}
		if earlier {
			found.noteEarlier(key.Week, slices.DeleteFunc(slices.Clone(histories[key.SSOID]), func(week calendar.Week) bool { return !e.isPublished(week) }))
		}
		if err := decode(body, found.Report); err != nil {
			return nil, err
		}
		if found.encoded, err = found.encode(); err != nil {
			return nil, err
		}
		entries[key] = found
	}
	return entries, nil
}

// items gives each entry a life of its own, so that a push's reports do not all expire together.
func (e edition) items(entries map[store.Key]sealedEntry, life time.Duration) []cache.Item {
	items := make([]cache.Item, 0, len(entries))
	for key, found := range entries {
		items = append(items, cache.Item{Key: e.cacheKey(key), Value: found.encoded, Life: life + rand.N(life/4)})
	}
	return items
}

// Warm puts reports in the cache.
func (l *Cache) Warm(ctx context.Context, keys []store.Key) error {
	e, err := l.freshEdition(ctx)
	if err != nil {
		return err
	}
	entries, err := l.fetch(ctx, e, keys, true)
	if err != nil {
		return err
	}
	return l.cache.Put(ctx, e.items(entries, warmLife)...)
}

// Sizes returns how many bytes each of some reports would take in the cache.
func (l *Cache) Sizes(ctx context.Context, keys []store.Key) (map[store.Key]int64, error) {
	e, err := l.edition.Get(ctx)
	if err != nil {
		return nil, err
	}
	entries, err := l.fetch(ctx, e, keys, false)
	sizes := make(map[store.Key]int64, len(entries))
	for key, found := range entries {
		// An allocator rounds a value up by as much as a quarter.
		sizes[key] = int64(len(e.cacheKey(key)) + (len(found.encoded)+mostEarlier)*5/4 + cache.Overhead)
	}
	return sizes, err
}

// Evict removes some users' reports from the cache.
func (l *Cache) Evict(ctx context.Context, ssoids []string) error {
	e, err := l.edition.Get(ctx)
	for _, week := range e.published {
		names := make([]string, len(ssoids))
		for i, ssoid := range ssoids {
			names[i] = e.cacheKey(store.Key{Week: week, SSOID: ssoid})
		}
		if err == nil {
			err = l.cache.Remove(ctx, names...)
		}
	}
	return err
}
