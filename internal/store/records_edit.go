package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

const pageRecords = 5000

// RecordKeys returns the keys of some names in one group.
func RecordKeys(group string, names ...string) []RecordKey {
	keys := make([]RecordKey, len(names))
	for i, name := range names {
		keys[i] = RecordKey{group, name}
	}
	return keys
}

// Pages visits a group's records whose names follow after, some at a time.
func Pages(ctx context.Context, r Records, s Namespace, group, after string, visit func([]Record) error) error {
	for {
		page, err := r.List(ctx, s, group, after, pageRecords)
		if err != nil || len(page) == 0 {
			return err
		}
		if err := visit(page); err != nil || len(page) < pageRecords {
			return err
		}
		after = page[len(page)-1].Name
	}
}

// Update lets change rewrite each record's value, which is empty for a new one,
// and tries again for each record that another process changed first.
func Update(ctx context.Context, r Records, s Namespace, keys []RecordKey, change func(*Record) error) error {
	for len(keys) > 0 {
		stored, err := r.Get(ctx, s, keys)
		if err != nil {
			return err
		}
		var changed []Record
		for _, key := range keys {
			record := stored[key]
			record.RecordKey = key
			if err := change(&record); err != nil {
				return err
			}
			if record.Value != stored[key].Value {
				changed = append(changed, record)
			}
		}
		lost, err := r.Put(ctx, s, changed)
		if err != nil {
			return err
		}
		keys = nil
		for _, i := range lost {
			keys = append(keys, changed[i].RecordKey)
		}
	}
	return nil
}

// Decode reads a record's JSON. A record that is not stored gives the zero value.
func Decode[T any](r Record) (value T, err error) {
	if r.Value == "" {
		return value, nil
	}
	if err := json.Unmarshal([]byte(r.Value), &value); err != nil {
		return value, fmt.Errorf("the store's record %s/%s is damaged: %w", r.Group, r.Name, err)
	}
	return value, nil
}

// Encode makes a record's value the JSON form of value.
func Encode[T any](r *Record, value T) error {
	text, err := json.Marshal(value)
	r.Value = string(text)
	return err
}

// Setting returns the value of a setting; the zero value if there is none.
func Setting[T any](ctx context.Context, r Records, key RecordKey) (T, error) {
	stored, err := r.Get(ctx, Settings, []RecordKey{key})
	value, decodeErr := Decode[T](stored[key])
	return value, errors.Join(err, decodeErr)
}

// AllSettings returns a group's settings, by name.
func AllSettings[T any](ctx context.Context, r Records, group string) (map[string]T, error) {
	all := map[string]T{}
	return all, Pages(ctx, r, Settings, group, "", func(page []Record) (err error) {
		for _, record := range page {
			if all[record.Name], err = Decode[T](record); err != nil {
				return err
			}
		}
		return nil
	})
}

// EditSetting changes a setting, and returns its new value. edit may be called more than once.
func EditSetting[T any](ctx context.Context, r Records, key RecordKey, edit func(*T) error) (value T, err error) {
	err = Update(ctx, r, Settings, []RecordKey{key}, func(record *Record) (err error) {
		if value, err = Decode[T](*record); err != nil {
			return err
		}
		if err := edit(&value); err != nil {
			return err
		}
		return Encode(record, value)
	})
	return value, err
}

// SetSetting stores a setting, whatever it was.
func SetSetting[T any](ctx context.Context, r Records, key RecordKey, value T) error {
	return Update(ctx, r, Settings, []RecordKey{key}, func(record *Record) error { return Encode(record, value) })
}

// DeleteGroup removes all of a group's records.
func DeleteGroup(ctx context.Context, r Records, s Namespace, group string) error {
	return Pages(ctx, r, s, group, "", func(page []Record) error { return r.Delete(ctx, s, RecordKeysOf(page)) })
}

// RecordKeysOf returns the records' keys.
func RecordKeysOf(records []Record) []RecordKey {
	keys := make([]RecordKey, len(records))
	for i, record := range records {
		keys[i] = record.RecordKey
	}
	return keys
}

// Forget removes some users' records from every namespace that holds personal data.
func Forget(ctx context.Context, r Records, ssoids []string) error {
	for _, s := range PersonalNamespaces {
		groups, err := r.Groups(ctx, s)
		if err != nil {
			return err
		}
		var keys []RecordKey
		for _, group := range groups {
			keys = append(keys, RecordKeys(group, ssoids...)...)
		}
		for some := range slices.Chunk(keys, pageRecords) {
			if err := r.Delete(ctx, s, some); err != nil {
				return err
			}
		}
	}
	return nil
}
