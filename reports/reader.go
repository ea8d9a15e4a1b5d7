package reports

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/zeebo/xxh3"

	"healthctl/internal/calendar"
	"healthctl/internal/coalesce"
	"healthctl/internal/store"
	"healthctl/reports/cache"
	"healthctl/rules"
	"healthctl/sections"
)

// ErrNoReport says that a report does not exist, or that its period is not published.
var ErrNoReport = errors.New("no report")

func errUnpublished(period calendar.Period) error {
	return fmt.Errorf("%w for %s: the %s is not published; see `healthctl status`", ErrNoReport, period, period.Kind())
}

func errNoData(key store.Key) error {
	return fmt.Errorf("%w for %q in %s: the user has no data in that %s",
		ErrNoReport, key.SSOID, key.Period, key.Period.Kind())
}

func errNoLatest(request Request) error {
	return fmt.Errorf("%w for %q; check the id, and that `healthctl weekly run` has run since the %s ended",
		ErrNoReport, request.SSOID, request.Kind)
}

// Reader reads reports from a store, with or without a cache. It needs no warehouse, and is safe for concurrent use.
type Reader struct {
	// Hits and Misses count the reports that came from a cache, and those that were not in it.
	Hits, Misses, CacheErrors atomic.Int64

	store   store.Store
	lookups *coalesce.Loader[lookup, stored]
	rules   *RuleBook
	// caches is nil in a reader that asks the store every time.
	caches *caches
}

// NewReader returns a reader without a cache. It writes nothing to the store.
func NewReader(s store.Store, book *RuleBook) *Reader {
	return &Reader{store: s, lookups: newLookups(s), rules: book}
}

// Rules returns the rules that are in force.
func (r *Reader) Rules() rules.WeekRules { return *r.rules.Current() }

// Sections returns the sections by which reports are read.
func (r *Reader) Sections() *sections.Set { return r.rules.shape().set }

// Request asks for a report.
type Request struct {
	SSOID string
	// Period is nil for the user's latest report of Kind, which is the week unless it is set.
	Period *calendar.Period
	Kind   calendar.PeriodKind
	// Earlier asks for the report's Neighbours too.
	Earlier bool
}

// Entry is a report that is ready to be served.
type Entry struct {
	store.Key
	JSON []byte
	ETag string
	// Rules are those that gave the report its summaries.
	Rules *rules.WeekRules

	// encoded is the report's record. The next two fields repeat parts of it, so that a hit decodes nothing.
	encoded    []byte
	readAt     cache.Sequence
	hasEarlier bool
	// prefix tells which store the report came from.
	prefix     string
	population *Population
	shape      *shape
	// noted says that Reads has recorded that the report was opened.
	noted atomic.Bool
}

// ETagOf returns the entity tag of an answer.
func ETagOf(body []byte) string { return fmt.Sprintf(`"%016x"`, xxh3.Hash(body)) }

// Neighbours are the periods around a report in which its user has other reports of the same kind.
type Neighbours struct {
	// Earlier is newest first.
	Earlier []calendar.Period
	// Next is nil for the user's latest report.
	Next *calendar.Period
}

// Open returns the report itself, and its neighbours if they were asked for.
func (e *Entry) Open() (*Report, Neighbours) {
	found := e.shape.decodeRecord(e.encoded)
	around := Neighbours{Earlier: make([]calendar.Period, len(found.Earlier))}
	for i, back := range found.Earlier {
		around.Earlier[i] = e.Period - calendar.Period(back)
	}
	if found.Next > 0 {
		around.Next = new(e.Period + calendar.Period(found.Next))
	}
	return e.shape.join(e.Key, found.Document, e.population, *e.Rules), around
}

// Get returns a report, or ErrNoReport.
func (r *Reader) Get(ctx context.Context, request Request) (*Entry, error) {
	g, err := r.generation(ctx, (*cache.Cache).RecentOrLast)
	if err != nil {
		return nil, err
	}
	if r.caches != nil && !mayHave(g, request) {
		// A user may open a message the moment after its period was published.
		g, err = r.caches.shared.Fresh(ctx)
		if err != nil {
			return nil, err
		}
	}
	if request.Period == nil {
		return r.latestEntry(ctx, g, request)
	}
	return r.entry(ctx, g, store.Key{Period: *request.Period, SSOID: request.SSOID}, request.Earlier)
}

// mayHave reports whether a generation has a published period that could answer a request.
func mayHave(g cache.Generation, request Request) bool {
	if request.Period == nil {
		return len(g.PublishedOf(request.Kind)) > 0
	}
	return g.IsPublished(*request.Period)
}

// Report returns a user's report for a period.
func (r *Reader) Report(ctx context.Context, ssoid string, period calendar.Period) (*Report, error) {
	return r.open(ctx, Request{SSOID: ssoid, Period: &period})
}

// Latest returns a user's newest weekly report.
func (r *Reader) Latest(ctx context.Context, ssoid string) (*Report, error) {
	return r.open(ctx, Request{SSOID: ssoid})
}

func (r *Reader) open(ctx context.Context, request Request) (*Report, error) {
	entry, err := r.Get(ctx, request)
	if err != nil {
		return nil, err
	}
	report, _ := entry.Open()
	return report, nil
}

// Periods lists the weeks, months or years of a user's reports, newest first.
func (r *Reader) Periods(ctx context.Context, ssoid string, kind calendar.PeriodKind) ([]calendar.Period, error) {
	g, err := r.generation(ctx, (*cache.Cache).Recent)
	if err != nil {
		return nil, err
	}
	histories, err := r.store.Histories(ctx, kind, []string{ssoid})
	periods := publishedOnly(g, histories[ssoid])
	slices.Reverse(periods)
	return periods, err
}

// Published lists the weeks, months or years that can be read, in order.
func (r *Reader) Published(ctx context.Context, kind calendar.PeriodKind) ([]calendar.Period, error) {
	g, err := r.generation(ctx, (*cache.Cache).RecentOrLast)
	return g.PublishedOf(kind), err
}

// population returns everyone's figures for a period, or ErrNoReport.
func (r *Reader) population(ctx context.Context, period calendar.Period) (*Population, error) {
	if r.caches == nil {
		return r.fetchPopulation(ctx, period)
	}
	g, err := r.caches.shared.RecentOrLast(ctx)
	if err == nil && !g.IsPublished(period) {
		g, err = r.caches.shared.Fresh(ctx)
	}
	if err != nil {
		return nil, err
	}
	if !g.IsPublished(period) {
		return nil, errUnpublished(period)
	}
	return r.cachedPopulation(ctx, period, g.Epoch)
}

// generation returns the store's state, as fromCache gives it. Without a cache, it asks the store for its periods.
func (r *Reader) generation(
	ctx context.Context, fromCache func(*cache.Cache, context.Context) (cache.Generation, error),
) (cache.Generation, error) {
	if r.caches != nil {
		return fromCache(r.caches.shared, ctx)
	}
	published, err := r.store.Periods(ctx, store.Populations, "")
	return cache.Generation{Published: published}, err
}

func publishedOnly(g cache.Generation, periods []calendar.Period) []calendar.Period {
	return slices.DeleteFunc(slices.Clone(periods), func(p calendar.Period) bool { return !g.IsPublished(p) })
}

func (r *Reader) latestEntry(ctx context.Context, g cache.Generation, request Request) (*Entry, error) {
	published := g.PublishedOf(request.Kind)
	if len(published) == 0 {
		return nil, errNoLatest(request)
	}
	// Most users have the newest period, so trying it first saves the query for their periods.
	key := store.Key{Period: published[len(published)-1], SSOID: request.SSOID}
	entry, err := r.entry(ctx, g, key, request.Earlier)
	if !errors.Is(err, ErrNoReport) {
		return entry, err
	}
	periods, err := r.Periods(ctx, request.SSOID, request.Kind)
	if err != nil {
		return nil, err
	}
	if len(periods) == 0 {
		return nil, errNoLatest(request)
	}
	key.Period = periods[0]
	if r.caches != nil && !g.IsPublished(key.Period) {
		// The period was published after g was read.
		g, err = r.caches.shared.Fresh(ctx)
		if err != nil {
			return nil, err
		}
	}
	return r.entry(ctx, g, key, request.Earlier)
}

func (r *Reader) entry(ctx context.Context, g cache.Generation, key store.Key, earlier bool) (*Entry, error) {
	if !g.IsPublished(key.Period) {
		return nil, errUnpublished(key.Period)
	}
	if r.caches != nil {
		return r.cachedEntry(ctx, g, key, earlier)
	}
	population, err := r.fetchPopulation(ctx, key.Period)
	if err != nil {
		return nil, err
	}
	found, err := r.fetchRecord(ctx, g, lookup{key, earlier})
	if err != nil {
		return nil, err
	}
	return r.newEntry(g, key, found, population, r.rules.Current())
}

func (r *Reader) newEntry(
	g cache.Generation, key store.Key, found encodedRecord, population *Population, weekRules *rules.WeekRules,
) (*Entry, error) {
	shape := r.rules.shape()
	unescaped, err := shape.join(key, found.Document, population, *weekRules).MarshalJSON()
	if err != nil {
		return nil, err
	}
	// The copy also has no spare room, which would stay in the cache unaccounted for.
	escaped := bytes.NewBuffer(make([]byte, 0, len(unescaped)))
	json.HTMLEscape(escaped, unescaped)
	text := escaped.Bytes()
	return &Entry{
		Key:        key,
		JSON:       text,
		ETag:       ETagOf(text),
		Rules:      weekRules,
		encoded:    found.encoded,
		readAt:     found.Read,
		hasEarlier: found.HasEarlier,
		prefix:     g.Prefix,
		population: population,
		shape:      shape,
	}, nil
}
