package etl

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"healthctl/etl/format"
	"healthctl/etl/history"
	"healthctl/etl/load"
	"healthctl/internal/calendar"
	"healthctl/warehouse"
)

// Idempotency lets a request be sent again without its rows being stored again. The zero value does not.
type Idempotency struct {
	// key and request are hashes, since either may hold a user's id.
	key, request string
}

// NewIdempotency returns the Idempotency of a request. Keys of different scopes have nothing to do with each other.
func NewIdempotency(scope, key string, options ReadOptions, body []byte) Idempotency {
	sum := sha256.Sum256(body)
	request := history.HashTexts(string(sum[:]), string(options.DateOrder), string(options.Decimal), options.Encoding)
	return Idempotency{key: history.HashTexts(scope, key), request: request}
}

// ErrKeyReused says that an idempotency key came with another request before.
var ErrKeyReused = errors.New("this Idempotency-Key was used with another body or other parameters; " +
	"send the same request again, or choose a new key")

const (
	// keyDays is for how many days after that of its first use a key is kept, so it lasts at least 48 hours.
	keyDays = 2
	// keyPrefix begins the state of a keyRecord, and keyRejectsPrefix those of the bad rows in its answers.
	// Each is followed by the day of the first use, so that the expired ones are a range of names.
	keyPrefix        = "upload-keys/"
	keyRejectsPrefix = warehouse.PersonalPrefix + keyPrefix
)

// keyRecord is what is kept of a request that had a key.
type keyRecord struct {
	Request string `json:"request"`
	// Results has an entry for each table that the request has loaded. A batch of Segment calls loads two.
	Results map[string]FileResult `json:"results"`

	// name follows the prefix in the names of its states.
	name string
}

// readKey returns the record of a key, which is without results if the key is new.
func (i Idempotency) readKey(states warehouse.StateTx, now time.Time) (keyRecord, error) {
	today := calendar.At(now).Day()
	// Another server's clock may be in tomorrow already.
	for day := today + 1; day >= today-keyDays; day-- {
		record := keyRecord{name: day.String() + "/" + i.key}
		if err := states.Get(keyPrefix+record.name, &record); err != nil || record.Request != "" {
			return record, err
		}
	}
	return keyRecord{Request: i.request, Results: map[string]FileResult{}, name: today.String() + "/" + i.key}, nil
}

func (r keyRecord) rejectsState(table string) string { return keyRejectsPrefix + r.name + "/" + table }

// answerRepeats gives their answers to the uploads whose keys are known, and returns the others.
func (u *Uploads) answerRepeats(ctx context.Context, group []*pendingUpload) ([]*pendingUpload, error) {
	if !anyHasKey(group) {
		return group, nil
	}
	var unanswered []*pendingUpload
	err := u.Warehouse.ReadStates(ctx, func(states warehouse.StateTx) error {
		for _, p := range group {
			answered, err := p.answerRepeat(states, u.Warehouse.Now())
			if err != nil {
				return err
			}
			if !answered {
				unanswered = append(unanswered, p)
			}
		}
		return nil
	})
	return unanswered, format.AsStorageError(err)
}

func (p *pendingUpload) hasKey() bool { return p.Idempotency.key != "" }

func anyHasKey(group []*pendingUpload) bool {
	return slices.ContainsFunc(group, (*pendingUpload).hasKey)
}

func (p *pendingUpload) answerRepeat(states warehouse.StateTx, now time.Time) (answered bool, err error) {
	if !p.hasKey() {
		return false, nil
	}
	record, err := p.Idempotency.readKey(states, now)
	if err != nil {
		return false, err
	}
	if record.Request != p.Idempotency.request {
		p.result, p.err = FileResult{}, ErrKeyReused
		return true, nil
	}
	result, loaded := record.Results[p.Table]
	if !loaded {
		return false, nil
	}
	p.result, p.repeated = result, true
	return true, states.Get(record.rejectsState(p.Table), &p.result.FirstRejects)
}

// storeKeys is a part of the uploads' commit. It stops that if another process has stored one of the keys meanwhile.
func storeKeys(states warehouse.StateTx, group []*pendingUpload, now time.Time) error {
	for _, p := range group {
		if !p.hasKey() {
			continue
		}
		if err := p.storeKey(states, now); err != nil {
			return err
		}
	}
	// Each commit removes more keys than it adds, and none has to remove a whole day's.
	limit := 1000 + 2*len(group)
	oldest := calendar.At(now).Day() - keyDays
	for _, prefix := range []string{keyPrefix, keyRejectsPrefix} {
		if err := states.DeleteRange(prefix, prefix+oldest.String(), limit); err != nil {
			return fmt.Errorf("remove expired idempotency keys: %w", err)
		}
	}
	return nil
}

func (p *pendingUpload) storeKey(states warehouse.StateTx, now time.Time) error {
	record, err := p.Idempotency.readKey(states, now)
	if err != nil {
		return err
	}
	if _, loaded := record.Results[p.Table]; loaded || record.Request != p.Idempotency.request {
		return load.ErrReadAgain
	}
	result := p.result
	result.Status, result.FirstRejects = Loaded, nil
	record.Results[p.Table] = result
	if len(p.result.FirstRejects) > 0 {
		// A reason may quote an id. An erasure then removes the list, and leaves the key.
		if err := states.Set(record.rejectsState(p.Table), p.result.FirstRejects); err != nil {
			return err
		}
	}
	return states.Set(keyPrefix+record.name, record)
}

// splitRepeats returns the first upload of each key, with those that have none, and then the later ones.
func splitRepeats(group []*pendingUpload) (first, later []*pendingUpload) {
	seen := map[string]bool{}
	for _, p := range group {
		if p.hasKey() && seen[p.Idempotency.key] {
			later = append(later, p)
			continue
		}
		seen[p.Idempotency.key] = true
		first = append(first, p)
	}
	return first, later
}
