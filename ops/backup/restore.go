package backup

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"

	"healthctl/campaign"
	"healthctl/etl"
	"healthctl/warehouse"
)

// Restore makes a data folder, which must be empty or missing, from the backup in dir.
func Restore(ctx context.Context, dir string, o warehouse.Options) (s Summary, err error) {
	// A backup on a disk that cannot be written has no writer to keep out.
	if _, err := os.Stat(filepath.Join(dir, lockFile)); err == nil {
		unlock, err := lock(dir, (*flock.Flock).TryRLock)
		if errors.Is(err, warehouse.ErrBusy) {
			return s, err
		}
		defer unlock()
	}
	m, err := readManifest(dir)
	if errors.Is(err, fs.ErrNotExist) || err == nil && m.State == "" {
		return s, fmt.Errorf("%s holds no finished backup; name a folder that `healthctl backup` has written", dir)
	}
	if err != nil {
		return s, err
	}
	data, err := filepath.Abs(o.Dir)
	if err != nil {
		return s, err
	}
	o.Dir = filepath.Join(data, warehouse.RestoringDir)
	if err := clearDataFolder(data, o.Dir); err != nil {
		return s, err
	}
	files, err := stage(ctx, dir, m, o)
	if err != nil {
		return s, errors.Join(err, os.RemoveAll(o.Dir))
	}
	// The catalog goes last: until it is there, this is no warehouse.
	for _, name := range append(slices.Clone(warehouse.Folders), warehouse.CatalogFile) {
		if err := os.Rename(filepath.Join(o.Dir, name), filepath.Join(data, name)); err != nil {
			return s, err
		}
		if err := warehouse.SyncPath(data); err != nil {
			return s, err
		}
	}
	s = summarize(data, m, files)
	s.Copied = s.Bytes
	return s, os.RemoveAll(o.Dir)
}

// clearDataFolder refuses a data folder that holds anything but what an unfinished restore left, and removes that.
func clearDataFolder(data, staging string) error {
	var left []string
	if _, err := os.Stat(staging); err == nil {
		left = append(slices.Clone(warehouse.Folders), warehouse.RestoringDir)
	}
	if name := firstOtherEntry(data, left...); name != "" {
		return fmt.Errorf("%s has %s in it, and nothing is overwritten; "+
			"stop the jobs and move that folder aside, or pass --data with a new one", data, name)
	}
	for _, name := range left {
		if err := os.RemoveAll(filepath.Join(data, name)); err != nil {
			return err
		}
	}
	return warehouse.LayOut(staging)
}

// stage builds the restored warehouse in o.Dir, and checks every file against its checksum.
func stage(ctx context.Context, dir string, m manifest, o warehouse.Options) (files []warehouse.File, err error) {
	for name, want := range m.Sums {
		from := filepath.Join(dir, m.State, filepath.Base(name))
		to := warehouse.PrivatePath(o.Dir, filepath.Base(name))
		if name == warehouse.CatalogFile {
			to = filepath.Join(o.Dir, name)
		}
		if err := warehouse.CopyFile(from, to); err != nil {
			return nil, err
		}
		if sum, err := warehouse.Checksum(to); err != nil || sum != want {
			damaged := fmt.Errorf("%s is damaged: it does not match its checksum; use another backup", from)
			return nil, errors.Join(err, damaged)
		}
	}
	w, err := warehouse.Open(ctx, o)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, w.Close()) }()
	if w.ID() != m.Position.Warehouse {
		return nil, fmt.Errorf("%s is damaged; use another backup", filepath.Join(dir, manifestFile))
	}
	if files, err = w.FetchTables(ctx, dir); err != nil {
		return nil, err
	}
	if err := w.EndRuns(ctx, Job, m.Taken); err != nil {
		return nil, err
	}
	if err := etl.ForgetUnendedIngests(ctx, w); err != nil {
		return nil, err
	}
	if err := campaign.NoteRestore(ctx, w); err != nil {
		return nil, err
	}
	return files, warehouse.SyncPath(warehouse.PrivatePath(o.Dir, ""))
}
