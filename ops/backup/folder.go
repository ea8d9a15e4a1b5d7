package backup

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"

	"healthctl/internal/store"
	"healthctl/warehouse"
)

// reserveFolder makes sure that nothing in dir is lost by writing there, and keeps other backups out.
func reserveFolder(ctx context.Context, w *warehouse.Warehouse, dir string) (warehouse.Unlock, error) {
	if inside, err := filepath.Rel(w.Dir(), dir); err == nil && filepath.IsLocal(inside) {
		return nil, fmt.Errorf("%s is in the data folder, and would be lost with it; choose a folder outside", dir)
	}
	earlier, err := readManifest(dir)
	if errors.Is(err, fs.ErrNotExist) {
		if name := firstOtherEntry(dir, "."+manifestFile); name != "" {
			return nil, fmt.Errorf("%s is no backup, and has %s in it; choose an empty folder", dir, name)
		}
		earlier = manifest{Format: format}
		if err = os.MkdirAll(dir, 0o700); err == nil {
			err = earlier.write(dir)
		}
	}
	if err != nil {
		return nil, err
	}
	if err := checkSameHistory(ctx, w, dir, earlier); err != nil {
		return nil, err
	}
	if err := checkSameStore(w, dir, earlier); err != nil {
		return nil, err
	}
	return lock(dir, (*flock.Flock).TryLock)
}

// checkSameHistory refuses to replace a finished backup whose checkpoint is not in this warehouse's past.
func checkSameHistory(ctx context.Context, w *warehouse.Warehouse, dir string, earlier manifest) error {
	if earlier.State == "" {
		return nil
	}
	_, err := w.Resume(ctx, earlier.Position)
	if warehouse.Diverged(err) || earlier.Position.Warehouse == "" {
		return fmt.Errorf("%s holds a backup of another warehouse, or of a later state of this one; "+
			"choose another folder", dir)
	}
	return err
}

// checkSameStore refuses to replace a backup that has the only copy of an embedded store that was lost.
func checkSameStore(w *warehouse.Warehouse, dir string, earlier manifest) error {
	if _, has := earlier.Sums[store.EmbeddedFile]; !has {
		return nil
	}
	copied := filepath.Join(dir, earlier.State, store.EmbeddedFile)
	same, err := store.IsCopy(copied, warehouse.PrivatePath(w.Dir(), store.EmbeddedFile))
	if err != nil || same {
		return err
	}
	return fmt.Errorf("%s holds an embedded store, with its tokens and campaigns, that this warehouse has lost; "+
		"restore from it, or back up to another folder", dir)
}

func lock(dir string, try func(*flock.Flock) (bool, error)) (warehouse.Unlock, error) {
	held := flock.New(filepath.Join(dir, lockFile))
	locked, err := try(held)
	if err == nil && !locked {
		err = fmt.Errorf("another backup or restore %w in %s", warehouse.ErrBusy, dir)
	}
	return func() { _ = held.Unlock() }, err
}

// firstOtherEntry returns a name in a folder that has none of the prefixes; "" if there is none.
func firstOtherEntry(dir string, prefixes ...string) string {
	entries, _ := os.ReadDir(dir)
	// The root of a file system is never quite empty.
	prefixes = append(prefixes, "lost+found")
	for _, entry := range entries {
		begins := func(prefix string) bool { return strings.HasPrefix(entry.Name(), prefix) }
		if !slices.ContainsFunc(prefixes, begins) {
			return entry.Name()
		}
	}
	return ""
}

func removeOtherStates(dir, kept string) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if name := entry.Name(); strings.HasPrefix(name, statePrefix) && name != kept {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, name)))
		}
	}
	return err
}
