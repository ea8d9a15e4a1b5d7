package warehouse

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync"

	"github.com/maypok86/otter/v2"
	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"
)

// Parquet decodes most changed bytes to other values without complaint, so the
// catalog has a checksum of each file, and one of its own entry for that file.

// quickBytes is the size up to which a file is summed at every use.
const quickBytes = 1 << 20

// Checksum returns that of a file's content.
func Checksum(path string) (int64, error) {
	f, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer f.Close()
	hash := xxh3.New()
	_, err = io.Copy(hash, f)
	return int64(hash.Sum64()), err
}

// seal sums up what a read trusts in a file's entry.
func (f File) seal() int64 {
	return int64(xxh3.Hash(fmt.Appendf(nil, "%s\n%s\n%s\n%d %d\n%s\n%s\n%d %d %t", f.Name, f.Table, f.Columns, f.Commits.First, f.Commits.Last,
		f.Owners.First, f.Owners.Last, int64(f.Time.First), int64(f.Time.Last), f.Deletions)))
}

// untouched reports whether a file has the size and the time with which it was committed.
func (f File) untouched(info fs.FileInfo) bool {
	return info.Size() == f.Bytes && info.ModTime().UnixNano() == f.Written
}

// compare reads the file at a path, and reports how it is not f.
func (f File) compare(path string) error {
	sum, err := Checksum(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%s is missing; put it back from a backup", path)
	case err == nil && sum != f.Sum:
		return fmt.Errorf("%s is damaged: it does not match its checksum; put it back from a backup", path)
	}
	return err
}

// sighting is a file as it was when it was read.
type sighting struct {
	path          string
	bytes, change int64
}

// sound holds the large files that this process has read and found whole.
var sound = sync.OnceValue(func() *otter.Cache[sighting, struct{}] {
	return otter.Must(&otter.Options[sighting, struct{}]{MaximumSize: 100_000})
})

// check reports a file that has changed since its commit. A query often reads
// a sliver of a large file, so it trusts one that seems untouched. A transaction
// is thorough, since what it derives from the file would outlast the damage.
func (w *Warehouse) check(f File, thorough bool) error {
	path := w.path(f)
	info, err := os.Stat(path)
	if err != nil || f.Bytes <= quickBytes {
		return f.compare(path)
	}
	if f.untouched(info) && !thorough {
		return nil
	}
	_, err = sound().Get(context.Background(), sighting{path, info.Size(), info.ModTime().UnixNano()},
		otter.LoaderFunc[sighting, struct{}](func(context.Context, sighting) (struct{}, error) { return struct{}{}, f.compare(path) }))
	return err
}

// CheckCatalog reads all of the catalog, and reports damage.
func (w *Warehouse) CheckCatalog(ctx context.Context) error { return w.catalog.Check(ctx) }

// Check reads all of the catalog and of every file. It returns the files, and all the damage that it finds.
func (w *Warehouse) Check(ctx context.Context) (files []File, err error) {
	if err := w.CheckCatalog(ctx); err != nil {
		return nil, err
	}
	pin, err := w.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, pin.Close()) }()
	if files, err = w.allFiles(ctx); err != nil {
		return nil, err
	}
	faults := make([]error, len(files))
	err = w.eachFile(ctx, files, func(i int) error {
		faults[i] = files[i].compare(w.path(files[i]))
		return nil
	})
	_, keyErr := w.Erasures(ctx)
	return files, errors.Join(append(faults, err, keyErr)...)
}

// eachFile works on several files at once, until one fails or ctx ends.
func (w *Warehouse) eachFile(ctx context.Context, files []File, work func(i int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(2 * w.Workers())
	for i := range files {
		group.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return work(i)
		})
	}
	return group.Wait()
}
