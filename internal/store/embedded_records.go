package store

import (
	"context"

	"healthctl/internal/sqlite"
)

// The column shelf holds a record's namespace, and grouped its group.
const recordsSchema = `
CREATE TABLE records (shelf TEXT NOT NULL, grouped TEXT NOT NULL, name TEXT NOT NULL, value TEXT NOT NULL,
  version INTEGER NOT NULL, PRIMARY KEY (shelf, grouped, name)) WITHOUT ROWID;`

func (e *embedded) Get(ctx context.Context, s Namespace, keys []RecordKey) (map[RecordKey]Record, error) {
	found := map[RecordKey]Record{}
	groups := map[string][]string{}
	for _, key := range keys {
		groups[key.Group] = append(groups[key.Group], key.Name)
	}
	return found, e.read(ctx, func(tx *sqlite.Tx) error {
		const query = "SELECT name, value, version FROM records WHERE shelf = ? AND grouped = ? AND name IN " + inList
		for group, names := range groups {
			r := Record{RecordKey: RecordKey{Group: group}}
			args := sqlite.Args{s, group, sqlite.List(names)}
			err := tx.Each(query, args, []any{&r.Name, &r.Value, &r.Version}, func() error {
				found[r.RecordKey] = r
				return nil
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func (e *embedded) Put(ctx context.Context, s Namespace, records []Record) (lost []int, err error) {
	if len(records) == 0 {
		return nil, nil
	}
	err = e.write(ctx, func(tx *sqlite.Tx) (err error) {
		const upsert = `INSERT INTO records VALUES (?, ?, ?, ?, ?)
			ON CONFLICT DO UPDATE SET value = excluded.value, version = excluded.version
			WHERE version = excluded.version - 1`
		lost, err = tx.TryEach(upsert, len(records), func(i int) sqlite.Args {
			r := records[i]
			return sqlite.Args{string(s), r.Group, r.Name, r.Value, r.Version + 1}
		})
		return err
	})
	return lost, err
}

func (e *embedded) List(ctx context.Context, s Namespace, group, after string, limit int) ([]Record, error) {
	var records []Record
	err := e.read(ctx, func(tx *sqlite.Tx) error {
		r := Record{RecordKey: RecordKey{Group: group}}
		const query = `SELECT name, value, version FROM records
			WHERE shelf = ? AND grouped = ? AND name > ? ORDER BY name LIMIT ?`
		return tx.Each(query, sqlite.Args{s, group, after, limit}, []any{&r.Name, &r.Value, &r.Version}, func() error {
			records = append(records, r)
			return nil
		})
	})
	return records, err
}

func (e *embedded) Groups(ctx context.Context, s Namespace) (groups []string, err error) {
	err = e.read(ctx, func(tx *sqlite.Tx) error {
		var group string
		// Each step finds the next group in the index, without a scan.
		const query = `WITH RECURSIVE hops(grouped) AS (
			SELECT min(grouped) FROM records WHERE shelf = ?1
			UNION ALL SELECT (SELECT min(grouped) FROM records WHERE shelf = ?1 AND grouped > hops.grouped)
			FROM hops WHERE grouped IS NOT NULL)
			SELECT grouped FROM hops WHERE grouped IS NOT NULL`
		return tx.Each(query, sqlite.Args{s}, []any{&group}, func() error {
			groups = append(groups, group)
			return nil
		})
	})
	return groups, err
}

func (e *embedded) Delete(ctx context.Context, s Namespace, keys []RecordKey) error {
	if len(keys) == 0 {
		return nil
	}
	return e.write(ctx, func(tx *sqlite.Tx) error {
		return tx.ExecEach("DELETE FROM records WHERE shelf = ? AND grouped = ? AND name = ?", len(keys),
			func(i int) sqlite.Args { return sqlite.Args{string(s), keys[i].Group, keys[i].Name} })
	})
}
