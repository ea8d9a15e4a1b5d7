package warehouse

import (
	"context"

	"healthctl/internal/sqlite"
)

// Versions returns a query for every stored row in a region, replaced and deleted
// ones too. It spares a search for what cannot be there the merging of files.
func (s *Snapshot) Versions(t *Table, r Region) string { return s.stored(t, s.Files(t, r), r) }

// AdvanceTo moves a job's cursor on the tables to an earlier commit than Advance would.
func (tx *Tx) AdvanceTo(job string, position Commit, tables ...*Table) {
	tx.note(func(c *sqlite.Tx) error {
		return c.ExecEach("INSERT OR REPLACE INTO cursors VALUES (?, ?, ?)", len(tables),
			func(i int) sqlite.Args { return sqlite.Args{job, tables[i].Name, position} })
	})
}

// ErasuresDone returns the generation up to which every erasure is complete, without reading any of them.
func (w *Warehouse) ErasuresDone(ctx context.Context) (done Generation, err error) {
	err = w.catalog.Read(ctx, func(c *sqlite.Tx) error {
		return c.Get("SELECT coalesce(max(generation), 0) FROM erasures WHERE pending_id IS NULL", nil, &done)
	})
	return done, err
}

// Format is the newest version of a warehouse that can be read.
const Format = 1
