package store

import (
	"context"
	"slices"

	"healthctl/internal/calendar"
	"healthctl/internal/sqlite"
)

// Bodies have a table of their own, since SQLite rewrites a whole row to renew its lease.
const parcelsSchema = `
CREATE TABLE parcels (id TEXT PRIMARY KEY, lane TEXT NOT NULL, campaign TEXT NOT NULL, due INTEGER NOT NULL, until INTEGER NOT NULL,
  size INTEGER NOT NULL, checked INTEGER NOT NULL, token TEXT NOT NULL) WITHOUT ROWID;
CREATE INDEX due_parcels ON parcels (lane, due, campaign, size);
CREATE TABLE bodies (id TEXT PRIMARY KEY, body BLOB NOT NULL);`

func (p *Batch) fields() sqlite.Args {
	return sqlite.Args{&p.ID, &p.Queue, &p.Campaign, &p.Due, &p.Until, &p.Size, &p.Checked, &p.Token}
}

func readParcels(tx *sqlite.Tx, condition string, args ...any) (parcels []Batch, err error) {
	var p Batch
	err = tx.Each("SELECT parcels.*, body FROM parcels JOIN bodies USING (id) WHERE "+condition, args, append(p.fields(), &p.Body), func() error {
		parcels = append(parcels, p)
		return nil
	})
	return parcels, err
}

func writeBodies(tx *sqlite.Tx, parcels []Batch) error {
	parcels = slices.DeleteFunc(slices.Clone(parcels), func(p Batch) bool { return p.Body == nil })
	return tx.ExecEach("INSERT OR REPLACE INTO bodies VALUES (?, ?)", len(parcels), func(i int) sqlite.Args { return sqlite.Args{parcels[i].ID, parcels[i].Body} })
}

func (e *embedded) Add(ctx context.Context, parcels []Batch) error {
	if len(parcels) == 0 {
		return nil
	}
	return e.write(ctx, func(tx *sqlite.Tx) error {
		if err := tx.ExecEach("INSERT INTO parcels VALUES (?, ?, ?, ?, ?, ?, ?, ?)", len(parcels), func(i int) sqlite.Args { return parcels[i].fields() }); err != nil {
			return err
		}
		return writeBodies(tx, parcels)
	})
}

func (c Claim) candidates(tx *sqlite.Tx) (ids []string, err error) {
	var candidates []Batch
	var p Batch
	for _, lane := range c.Queues {
		if err := tx.Each(`SELECT id, size FROM parcels WHERE lane = ? AND due > ? AND due <= ? AND until <= ? AND ?5 IN ('', campaign)
			AND campaign NOT IN (SELECT value FROM json_each(?6)) ORDER BY due LIMIT ?7`,
			sqlite.Args{lane, c.After, c.Due, c.Now, c.Only, sqlite.List(c.Except), MaxClaimed}, []any{&p.ID, &p.Size}, func() error {
				candidates = append(candidates, p)
				return nil
			}); err != nil {
			return nil, err
		}
	}
	return c.fill(candidates), nil
}

func (e *embedded) Claim(ctx context.Context, c Claim) (parcels []Batch, err error) {
	// An idle worker only reads.
	var ids []string
	if err := e.read(ctx, func(tx *sqlite.Tx) (err error) {
		ids, err = c.candidates(tx)
		return err
	}); err != nil || len(ids) == 0 {
		return nil, err
	}
	err = e.write(ctx, func(tx *sqlite.Tx) (err error) {
		if ids, err = c.candidates(tx); err != nil {
			return err
		}
		const chosen = "id IN (SELECT value FROM json_each(?))"
		if err := tx.Exec("UPDATE parcels SET until = ?, token = ? WHERE "+chosen, c.Until, c.Token, sqlite.List(ids)); err != nil {
			return err
		}
		parcels, err = readParcels(tx, chosen+" ORDER BY due, id", sqlite.List(ids))
		return err
	})
	return parcels, err
}

func (e *embedded) Save(ctx context.Context, held string, parcels []Batch) error {
	if len(parcels) == 0 {
		return nil
	}
	var lost []int
	err := e.write(ctx, func(tx *sqlite.Tx) (err error) {
		if lost, err = tx.TryEach("UPDATE parcels SET (lane, campaign, due, until, size, checked, token) = (?2, ?3, ?4, ?5, ?6, ?7, ?8) WHERE id = ?1 AND token = ?9",
			len(parcels), func(i int) sqlite.Args { return append(parcels[i].fields(), held) }); err != nil {
			return err
		}
		kept := slices.Clone(parcels)
		for _, i := range lost {
			kept[i].Body = nil
		}
		return writeBodies(tx, kept)
	})
	if err == nil && len(lost) > 0 {
		return ErrTaken
	}
	return err
}

func (e *embedded) Remove(ctx context.Context, ids []string) error {
	if len(ids) == 0 {
		return nil
	}
	return e.write(ctx, func(tx *sqlite.Tx) error {
		return tx.Exec("DELETE FROM parcels WHERE id IN (SELECT value FROM json_each(?)); DELETE FROM bodies WHERE id IN (SELECT value FROM json_each(?))",
			sqlite.List(ids), sqlite.List(ids))
	})
}

func (e *embedded) Depths(ctx context.Context, after, due calendar.Micros) (depths []Depth, err error) {
	err = e.read(ctx, func(tx *sqlite.Tx) error {
		var d Depth
		return tx.Each("SELECT lane, campaign, sum(size) FROM parcels WHERE due > ? AND due <= ? GROUP BY lane, campaign",
			sqlite.Args{after, due}, []any{&d.Queue, &d.Campaign, &d.Size}, func() error {
				depths = append(depths, d)
				return nil
			})
	})
	return depths, err
}

func (e *embedded) Browse(ctx context.Context, after string) (parcels []Batch, err error) {
	err = e.read(ctx, func(tx *sqlite.Tx) (err error) {
		parcels, err = readParcels(tx, "id > ? ORDER BY id LIMIT ?", after, browsed)
		return err
	})
	return parcels, err
}
