package warehouse

import (
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
)

// ShareWith lets the members of a Unix group query the tables. They can change
// nothing, and the private folder stays closed to them.
func (w *Warehouse) ShareWith(name string) error {
	group, err := user.LookupGroup(name)
	if err != nil {
		return fmt.Errorf("there is no Unix group %q; make it with groupadd", name)
	}
	gid, err := strconv.Atoi(group.Gid)
	if err != nil {
		return err
	}
	grant := func(path string, mode fs.FileMode) error {
		if err := os.Chown(path, -1, gid); err != nil {
			return err
		}
		return os.Chmod(path, mode)
	}
	// New files take their folder's group. Readers add leases, and the sticky
	// bit keeps them from removing anyone else's.
	for path, mode := range map[string]fs.FileMode{
		w.dir:                             0o750,
		filepath.Join(w.dir, CatalogFile): 0o640,
		filepath.Join(w.dir, leasesDir):   0o770 | fs.ModeSetgid | fs.ModeSticky,
	} {
		if err := grant(path, mode); err != nil {
			return err
		}
	}
	return filepath.WalkDir(filepath.Join(w.dir, TablesDir), func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir():
			return grant(path, tableDirMode)
		default:
			return grant(path, fileMode)
		}
	})
}
