package reports

import (
	"context"
	"maps"
	"slices"
	"sync"

	"healthctl/internal/calendar"
	"healthctl/internal/store"
)

// ReadQueue holds the readings that are still to become events in the warehouse.
const ReadQueue store.Queue = "read"

// Reading is the first time that a user opened a week's report.
type Reading struct {
	SSOID string          `json:"ssoid"`
	Week  calendar.Week   `json:"week"`
	At    calendar.Micros `json:"at"`
}

const (
	// mostUnsaved bounds the readings that wait while the store is down.
	mostUnsaved = 1 << 20
	// habitWeeks is how far back a reader's regularity is judged.
	habitWeeks = 8
)

// Reads gathers who opens which report, off the path of their requests.
type Reads struct {
	Store store.Store
	Clock calendar.Clock

	mu      sync.Mutex
	unsaved map[store.Key]calendar.Micros
}

// Note takes down that a report was opened.
func (r *Reads) Note(l *Entry) {
	if !l.noted.Load() && !l.noted.Swap(true) {
		r.add(map[store.Key]calendar.Micros{l.Key: calendar.At(r.Clock())})
	}
}

func (r *Reads) add(readings map[store.Key]calendar.Micros) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.unsaved == nil {
		r.unsaved = map[store.Key]calendar.Micros{}
	}
	if len(r.unsaved) < mostUnsaved {
		maps.Copy(r.unsaved, readings)
	}
}

// Save records what has been noted. What it fails to is tried again by the next call.
func (r *Reads) Save(ctx context.Context) error {
	r.mu.Lock()
	readings := r.unsaved
	r.unsaved = nil
	r.mu.Unlock()
	var err error
	for keys := range slices.Chunk(slices.Collect(maps.Keys(readings)), 5000) {
		if err = r.save(ctx, keys, readings); err != nil {
			r.add(readings)
			break
		}
	}
	return err
}

func (r *Reads) save(ctx context.Context, keys []store.Key, times map[store.Key]calendar.Micros) error {
	labels := make([]store.RecordKey, len(keys))
	for i, key := range keys {
		labels[i] = store.RecordKey{Group: key.Week.String(), Name: key.SSOID}
	}
	known, err := r.Store.Get(ctx, store.Reads, labels)
	var records []store.Record
	var readings []Reading
	for i, key := range keys {
		if known[labels[i]].Version == 0 {
			records, readings = append(records, store.Record{RecordKey: labels[i]}), append(readings, Reading{key.SSOID, key.Week, times[key]})
		}
	}
	if err != nil || len(records) == 0 {
		return err
	}
	parcel := store.NewBatch(ReadQueue, "", readings[0].At)
	if err := store.Pack(&parcel, readings); err != nil {
		return err
	}
	if err := r.Store.Batches().Add(ctx, []store.Batch{parcel}); err != nil {
		return err
	}
	_, err = r.Store.Put(ctx, store.Reads, records)
	return err
}

// Readers lists those who read a week's report, in the byte order of their ids.
func Readers(ctx context.Context, s store.Records, week calendar.Week) (ssoids []string, err error) {
	err = store.Pages(ctx, s, store.Reads, week.String(), "", func(page []store.Record) error {
		for _, r := range page {
			ssoids = append(ssoids, r.Name)
		}
		return nil
	})
	return ssoids, err
}

// ByHabit sorts a week's readers, as Readers gives them, with the most regular ones first.
func ByHabit(ctx context.Context, s store.Records, week calendar.Week, readers []string) ([]string, error) {
	habits := make([]uint8, len(readers))
	for back := 1; back < habitWeeks; back++ {
		if err := store.Pages(ctx, s, store.Reads, week.Add(-back).String(), "", func(page []store.Record) error {
			for _, r := range page {
				if i, found := slices.BinarySearch(readers, r.Name); found {
					habits[i]++
				}
			}
			return nil
		}); err != nil {
			return nil, err
		}
	}
	sorted := make([]string, 0, len(readers))
	for habit := habitWeeks - 1; habit >= 0; habit-- {
		for i, ssoid := range readers {
			if int(habits[i]) == habit {
				sorted = append(sorted, ssoid)
			}
		}
	}
	return sorted, nil
}

// ForgetReads removes the reads that no longer bear on the push of a week.
func ForgetReads(ctx context.Context, s store.Records, pushed calendar.Week) error {
	groups, err := s.Groups(ctx, store.Reads)
	for _, group := range groups {
		if err == nil && group < pushed.Add(-2*habitWeeks).String() {
			err = store.DeleteGroup(ctx, s, store.Reads, group)
		}
	}
	return err
}
