package reports

import (
	"context"

	"go.mongodb.org/mongo-driver/v2/bson"

	"healthctl/internal/calendar"
	"healthctl/internal/coalesce"
	"healthctl/internal/store"
	"healthctl/reports/cache"
)

// lookup asks the store for a user's document and, with earlier, for the periods of its kind that the user has.
type lookup struct {
	store.Key
	earlier bool
}

// stored is the answer to a lookup. Its body is nil if there is no such document.
type stored struct {
	body    bson.Raw
	history []calendar.Period
}

// newLookups returns what lets a server's requests share their queries. One query costs the store as much as
// several documents do, and on a Monday morning each of many requests is for another user.
func newLookups(s store.Store) *coalesce.Loader[lookup, stored] {
	const queriesAtOnce, lookupsPerQuery = 4, 64
	load := func(ctx context.Context, wanted []lookup) (map[lookup]stored, error) { return fetch(ctx, s, wanted) }
	return coalesce.NewLoader(queriesAtOnce, lookupsPerQuery, load)
}

// fetch leaves out the documents that do not exist.
func fetch(ctx context.Context, s store.Store, wanted []lookup) (map[lookup]stored, error) {
	keys := make([]store.Key, len(wanted))
	for i, l := range wanted {
		keys[i] = l.Key
	}
	bodies, err := s.Fetch(ctx, store.UserReports, keys)
	if err != nil {
		return nil, err
	}
	users := map[calendar.PeriodKind][]string{}
	for _, l := range wanted {
		if l.earlier && bodies[l.Key] != nil {
			users[l.Period.Kind()] = append(users[l.Period.Kind()], l.SSOID)
		}
	}
	histories := map[calendar.PeriodKind]map[string][]calendar.Period{}
	for kind, ssoids := range users {
		if histories[kind], err = s.Histories(ctx, kind, ssoids); err != nil {
			return nil, err
		}
	}
	found := make(map[lookup]stored, len(wanted))
	for _, l := range wanted {
		if body := bodies[l.Key]; body != nil {
			found[l] = stored{body, histories[l.Period.Kind()][l.SSOID]}
		}
	}
	return found, nil
}

// fetchRecord reads one document from the store.
func (r *Reader) fetchRecord(ctx context.Context, g cache.Generation, l lookup) (encodedRecord, error) {
	found, err := r.lookups.Get(ctx, l)
	if err != nil {
		return encodedRecord{}, err
	}
	if found.body == nil {
		return encodedRecord{}, errNoData(l.Key)
	}
	return r.rules.shape().newRecord(g, l, found)
}

// fetchRecords reads many documents from the store, and leaves out those that do not exist.
func (r *Reader) fetchRecords(
	ctx context.Context, g cache.Generation, keys []store.Key, earlier bool,
) (map[store.Key]encodedRecord, error) {
	wanted := make([]lookup, len(keys))
	for i, key := range keys {
		wanted[i] = lookup{key, earlier}
	}
	all, err := fetch(ctx, r.store, wanted)
	if err != nil {
		return nil, err
	}
	records := make(map[store.Key]encodedRecord, len(all))
	for l, found := range all {
		if records[l.Key], err = r.rules.shape().newRecord(g, l, found); err != nil {
			return nil, err
		}
	}
	return records, nil
}

// newRecord requires a generation that was read before the document.
func (s *shape) newRecord(g cache.Generation, l lookup, found stored) (encodedRecord, error) {
	document, err := s.readDocument(found.body)
	if err != nil {
		return encodedRecord{}, err
	}
	r := &record{Shape: s.hash, Read: g.Head, Document: document}
	if l.earlier {
		r.setNeighbours(l.Period, publishedOnly(g, found.history))
	}
	encoded, err := r.encode()
	return encodedRecord{r, encoded}, err
}
