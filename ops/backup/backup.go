// Package backup copies a data folder while its jobs run, and brings it back.
//
// A backup is a folder with the tables' files, a state folder with the databases
// of one instant, and a manifest that names that state. Replacing the manifest is
// what makes a backup count, so the last one stays whole until the next one is.
//
// It imports campaign and etl, to tell them that their warehouse is a restored one.
package backup

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"healthctl/internal/store"
	"healthctl/warehouse"
)

const (
	manifestFile = "backup.json"
	lockFile     = "backup.lock"
	statePrefix  = "state-"
	format       = 1
)

// Job is the name under which backups are recorded.
const Job = "backup"

type manifest struct {
	Format   int                  `json:"format"`
	Position warehouse.Checkpoint `json:"position"`
	Taken    time.Time            `json:"taken"`
	// State names the folder of the databases, and Sums has the checksum of each file in it. Both are empty until a backup has ended.
	State string           `json:"state"`
	Sums  map[string]int64 `json:"sums"`
}

// Summary tells what a backup holds.
type Summary struct {
	Dir   string    `json:"dir"`
	Taken time.Time `json:"taken"`
	// Files and Bytes count the tables' files, and Copied the bytes that were not in place already.
	Files  int64 `json:"files"`
	Bytes  int64 `json:"bytes"`
	Copied int64 `json:"copied"`
}

func summarize(dir string, m manifest, files []warehouse.File) Summary {
	return Summary{Dir: dir, Taken: m.Taken, Files: int64(len(files)), Bytes: warehouse.CountBytes(files)}
}

func readManifest(dir string) (m manifest, err error) {
	path := filepath.Join(dir, manifestFile)
	text, err := os.ReadFile(path)
	switch {
	case err != nil:
		return m, err
	case json.Unmarshal(text, &m) != nil || m.Format < 1 || m.State != "" && !filepath.IsLocal(m.State):
		return m, fmt.Errorf("%s is damaged; use another backup", path)
	case m.Format > format:
		return m, fmt.Errorf("%s has format %d, and this healthctl reads up to format %d; upgrade healthctl", path, m.Format, format)
	}
	return m, nil
}

func (m manifest) write(dir string) error {
	text, err := json.MarshalIndent(m, "", "  ")
	if err != nil {
		return err
	}
	return errors.Join(renameio.WriteFile(filepath.Join(dir, manifestFile), append(text, '\n'), 0o600), warehouse.SyncPath(dir))
}

// Write makes dir a backup of the warehouse and its embedded store. Over an
// earlier backup of the same warehouse, it copies only the files that are new.
func Write(ctx context.Context, w *warehouse.Warehouse, dir string) (s Summary, err error) {
	if dir, err = filepath.Abs(dir); err != nil {
		return s, err
	}
	unlock, err := claim(ctx, w, dir)
	if err != nil {
		return s, err
	}
	defer unlock()
	state, err := os.MkdirTemp(dir, statePrefix)
	if err != nil {
		return s, err
	}
	m := manifest{Format: format, Taken: w.Now().UTC().Truncate(time.Second), State: filepath.Base(state)}
	frozen, err := freeze(ctx, w, state)
	if frozen != nil {
		defer func() { err = errors.Join(err, frozen.Close()) }()
	}
	if err == nil {
		m.Position = frozen.Position
		m.Sums, err = sums(state)
	}
	if err == nil {
		s = summarize(dir, m, frozen.Files)
		s.Copied, err = frozen.WriteTables(ctx, dir)
	}
	if err != nil {
		return s, errors.Join(err, os.RemoveAll(state))
	}
	if err := warehouse.SyncPath(state); err != nil {
		return s, err
	}
	if err := m.write(dir); err != nil {
		return s, err
	}
	if err := errors.Join(frozen.Prune(dir), removeOtherStates(dir, m.State)); err != nil {
		return s, err
	}
	// A file that the backup had already was not read here, and may have been damaged since.
	if err := frozen.CheckOriginals(); err != nil {
		return s, fmt.Errorf("the backup in %s is whole, but %w", dir, err)
	}
	return s, nil
}

// claim makes sure that nothing in dir is lost by writing there, and keeps other backups out.
func claim(ctx context.Context, w *warehouse.Warehouse, dir string) (warehouse.Unlock, error) {
	if inside, err := filepath.Rel(w.Dir(), dir); err == nil && filepath.IsLocal(inside) {
		return nil, fmt.Errorf("%s is in the data folder, and would be lost with it; choose a folder outside", dir)
	}
	earlier, err := readManifest(dir)
	if errors.Is(err, fs.ErrNotExist) {
		if name := firstEntry(dir, "."+manifestFile); name != "" {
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
	if own, err := w.Passed(ctx, earlier.Position); err != nil {
		return nil, err
	} else if !own && earlier.State != "" {
		return nil, fmt.Errorf("%s holds a backup of another warehouse, or of a later state of this one; choose another folder", dir)
	}
	if err := checkSameStore(w, dir, earlier); err != nil {
		return nil, err
	}
	return lock(dir, (*flock.Flock).TryLock)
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

// firstEntry returns a name in a folder that has none of the prefixes; "" if there is none.
func firstEntry(dir string, prefixes ...string) string {
	entries, _ := os.ReadDir(dir)
entries:
	for _, entry := range entries {
		// The root of a file system is never quite empty.
		for _, prefix := range append(prefixes, "lost+found") {
			if strings.HasPrefix(entry.Name(), prefix) {
				continue entries
			}
		}
		return entry.Name()
	}
	return ""
}

// freeze copies the catalog and the embedded store as they are at one instant, unless they are damaged.
func freeze(ctx context.Context, w *warehouse.Warehouse, state string) (frozen *warehouse.Copy, err error) {
	original, copied := warehouse.PrivatePath(w.Dir(), store.EmbeddedFile), filepath.Join(state, store.EmbeddedFile)
	if err := w.CheckCatalog(ctx); err != nil {
		return nil, err
	}
	if err := store.CheckEmbedded(ctx, original); err != nil {
		return nil, err
	}
	err = store.CopyEmbedded(ctx, original, copied, func(now func() error) (err error) {
		frozen, err = w.Freeze(ctx, state, now)
		return err
	})
	return frozen, err
}

func sums(dir string) (map[string]int64, error) {
	entries, err := os.ReadDir(dir)
	all := map[string]int64{}
	for _, entry := range entries {
		if err == nil {
			all[entry.Name()], err = warehouse.Checksum(filepath.Join(dir, entry.Name()))
		}
	}
	return all, err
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
