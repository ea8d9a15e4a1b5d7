package warehouse

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"healthctl/internal/sqlite"
)

// Clean deletes the retired files that no snapshot needs, and what dead processes left.
func (w *Warehouse) Clean(ctx context.Context) error { return w.clean(ctx, true) }

func (w *Warehouse) clean(ctx context.Context, heedPins bool) error {
	// Retired files are listed before leases: a snapshot taken in between cannot include them.
	var retired []File
	var when []Commit
	if err := w.catalog.Read(ctx, func(c *sqlite.Tx) error {
		var f File
		var commit Commit
		return c.Each("SELECT name, table_name, retired FROM files WHERE retired IS NOT NULL ORDER BY retired", nil,
			[]any{&f.Name, &f.Table, &commit}, func() error {
				retired, when = append(retired, f), append(when, commit)
				return nil
			})
	}); err != nil {
		return err
	}
	oldest, err := w.buryDeadLeases(ctx)
	if err != nil {
		return err
	}
	if kept := slices.IndexFunc(when, func(c Commit) bool { return c > oldest }); kept >= 0 && heedPins {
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
		return c.ExecEach("DELETE FROM files WHERE name = ?", len(retired), func(i int) sqlite.Args { return sqlite.Args{retired[i].Name} })
	})
}

// buryDeadLeases removes the leases of dead processes, with their uncommitted
// files, and returns the oldest commit that a living one pins.
func (w *Warehouse) buryDeadLeases(ctx context.Context) (Commit, error) {
	entries, err := os.ReadDir(filepath.Join(w.dir, leasesDir))
	if err != nil {
		return 0, err
	}
	oldest := unpinned
	dead := map[string]*lease{}
	defer func() {
		for _, l := range dead {
			_ = l.lock.Unlock()
		}
	}()
	for _, entry := range entries {
		name, isLease := strings.CutSuffix(entry.Name(), leaseSuffix)
		if !isLease {
			// A remote job that outlived its run may have made the scratch folder again.
			if _, err := os.Stat(w.leasePath(name) + leaseSuffix); errors.Is(err, os.ErrNotExist) {
				_ = os.RemoveAll(w.leasePath(name))
			}
			continue
		}
		// A lease that cannot be tested counts as alive, which only delays the clean-up.
		if l, _ := w.claim(name); l == nil {
			oldest = min(oldest, pinnedBy(name))
		} else if l.lock.RLocked() {
			dead[name] = l
		}
	}
	if len(dead) == 0 {
		return oldest, nil
	}
	if err := w.removeOrphans(ctx, func(name string) bool { return dead[name] != nil }); err != nil {
		return 0, err
	}
	for _, l := range dead {
		if err := l.release(); err != nil && !errors.Is(err, os.ErrPermission) {
			return 0, err
		}
	}
	return oldest, nil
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
			if err := c.Get("SELECT true FROM files WHERE name = ?", sqlite.Args{filepath.Base(path)}, &listed); err != nil {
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
