package store

import (
	"context"

	"healthctl/internal/sqlite"
)

const recordsSchema = `
CREATE TABLE records (shelf TEXT NOT NULL, grouped TEXT NOT NULL, name TEXT NOT NULL, value TEXT NOT NULL, version INTEGER NOT NULL,
  PRIMARY KEY (shelf, grouped, name)) WITHOUT ROWID;`

func (e *embedded) Get(ctx context.Context, s Namespace, labels []RecordKey) (map[RecordKey]Record, error) {
	found := map[RecordKey]Record{}
	groups := map[string][]string{}
	for _, label := range labels {
		groups[label.Group] = append(groups[label.Group], label.Name)
	}
	return found, e.read(ctx, func(tx *sqlite.Tx) error {
		for group, names := range groups {
			r := Record{RecordKey: RecordKey{Group: group}}
			if err := tx.Each("SELECT name, value, version FROM records WHERE shelf = ? AND grouped = ? AND name IN (SELECT value FROM json_each(?))",
				sqlite.Args{s, group, sqlite.List(names)}, []any{&r.Name, &r.Value, &r.Version}, func() error {
					found[r.RecordKey] = r
					return nil
				}); err != nil {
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
		lost, err = tx.TryEach(`INSERT INTO records VALUES (?, ?, ?, ?, ?)
			ON CONFLICT DO UPDATE SET value = excluded.value, version = excluded.version WHERE version = excluded.version - 1`,
			len(records), func(i int) sqlite.Args {
				return sqlite.Args{string(s), records[i].Group, records[i].Name, records[i].Value, records[i].Version + 1}
			})
		return err
	})
	return lost, err
}

func (e *embedded) List(ctx context.Context, s Namespace, group, after string, limit int) (records []Record, err error) {
	err = e.read(ctx, func(tx *sqlite.Tx) error {
		r := Record{RecordKey: RecordKey{Group: group}}
		return tx.Each("SELECT name, value, version FROM records WHERE shelf = ? AND grouped = ? AND name > ? ORDER BY name LIMIT ?",
			sqlite.Args{s, group, after, limit}, []any{&r.Name, &r.Value, &r.Version}, func() error {
				records = append(records, r)
				return nil
			})
	})
	return records, err
}

func (e *embedded) Groups(ctx context.Context, s Namespace) (groups []string, err error) {
	err = e.read(ctx, func(tx *sqlite.Tx) error {
		var group string
		return tx.Each(`WITH RECURSIVE hops(grouped) AS (
			SELECT min(grouped) FROM records WHERE shelf = ?1
			UNION ALL SELECT (SELECT min(grouped) FROM records WHERE shelf = ?1 AND grouped > hops.grouped) FROM hops WHERE grouped IS NOT NULL)
			SELECT grouped FROM hops WHERE grouped IS NOT NULL`, sqlite.Args{s}, []any{&group}, func() error {
			groups = append(groups, group)
			return nil
		})
	})
	return groups, err
}

func (e *embedded) Delete(ctx context.Context, s Namespace, labels []RecordKey) error {
	if len(labels) == 0 {
		return nil
	}
	return e.write(ctx, func(tx *sqlite.Tx) error {
		return tx.ExecEach("DELETE FROM records WHERE shelf = ? AND grouped = ? AND name = ?", len(labels),
			func(i int) sqlite.Args { return sqlite.Args{string(s), labels[i].Group, labels[i].Name} })
	})
}
