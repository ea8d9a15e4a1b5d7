package warehouse

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"healthctl/internal/sqlite"
)

// Clean deletes the retired files that no snapshot needs, and what dead processes left.
func (w *Warehouse) Clean(ctx context.Context) error { return w.clean(ctx, true) }

func (w *Warehouse) clean(ctx context.Context, keepPinned bool) error {
	// Retired files are listed before leases: a snapshot taken in between cannot include them.
	var retired []File
	var when []Commit
	if err := w.catalog.Read(ctx, func(c *sqlite.Tx) error {
		var f File
		var commit Commit
		return c.Each("SELECT name, table_name, retired FROM files WHERE retired IS NOT NULL ORDER BY retired", nil,
			[]any{&f.Name, &f.Table, &commit}, func() error {
				retired = append(retired, f)
				when = append(when, commit)
				return nil
			})
	}); err != nil {
		return err
	}
	oldest, err := w.leases.Sweep(func(isDead func(string) bool) error { return w.removeOrphans(ctx, isDead) })
	if err != nil {
		return err
	}
	kept := slices.IndexFunc(when, func(c Commit) bool { return c > Commit(oldest) })
	if kept >= 0 && keepPinned {
		retired = retired[:kept]
	}
	if len(retired) == 0 {
		return nil
	}
	for _, f := range retired {
		if err := removeFile(w.path(f)); err != nil {
			return err
		}
	}
	return w.catalog.Write(ctx, func(c *sqlite.Tx) error {
		return c.ExecEach("DELETE FROM files WHERE name = ?", len(retired), nameOfEach(retired))
	})
}

// removeOrphans deletes the files of ended leases that are not in the catalog.
func (w *Warehouse) removeOrphans(ctx context.Context, ended func(lease string) bool) error {
	root := filepath.Join(w.dir, TablesDir)
	var suspects []string
	if err := filepath.WalkDir(root, func(path string, entry os.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			if lease, _, _ := strings.Cut(entry.Name(), "."); ended(lease) {
				suspects = append(suspects, path)
			}
		}
		return err
	}); err != nil {
		return err
	}
	return w.catalog.Read(ctx, func(c *sqlite.Tx) error {
		for _, path := range suspects {
			var listed bool
			name := filepath.Base(path)
			if err := c.Get("SELECT true FROM files WHERE name = ?", sqlite.Args{name}, &listed); err != nil {
				return err
			}
			if !listed {
				if err := removeFile(path); err != nil {
					return err
				}
			}
		}
		return nil
	})
}
