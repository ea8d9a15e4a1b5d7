package warehouse

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/maypok86/otter/v2"
	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"
)

// Parquet decodes most changed bytes to other values without complaint, so the
// catalog has a checksum of each file, and one of its own entry for that file.

const (
	// quickBytes is the size up to which a file is summed at every use.
	quickBytes = 1 << 20
	// checkTTL is how long a process trusts its own check of a larger file.
	checkTTL = 24 * time.Hour
)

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

// seal is the checksum of those fields of a file's entry that a read relies on.
func (f File) seal() int64 {
	entry := fmt.Appendf(nil, "%s\n%s\n%s\n%d %d\n%s\n%s\n%d %d %t",
		f.Name, f.Table, f.Columns, f.Commits.First, f.Commits.Last,
		f.ShardKeys.First, f.ShardKeys.Last, int64(f.Time.First), int64(f.Time.Last), f.Deletions)
	return int64(xxh3.Hash(entry))
}

// untouched reports whether a file has the size and the time with which it was committed.
func (f File) untouched(info fs.FileInfo) bool {
	return info.Size() == f.Bytes && info.ModTime().UnixNano() == f.Written
}

// compare reads the file at a path, and fails if it is missing or differs from f.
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

// fileVersion identifies the content of a file by its size and its time of modification.
type fileVersion struct {
	path            string
	bytes, modified int64
}

// verified holds the large files that this process has read and found whole.
var verified = sync.OnceValue(func() *otter.Cache[fileVersion, struct{}] {
	return otter.Must(&otter.Options[fileVersion, struct{}]{
		MaximumSize:      100_000,
		ExpiryCalculator: otter.ExpiryWriting[fileVersion, struct{}](checkTTL),
	})
})

// check reports a file that has changed since its commit. Every read of a file comes after it.
func (w *Warehouse) check(f File) error {
	path := w.path(f)
	info, err := os.Stat(path)
	if err != nil || f.Bytes <= quickBytes {
		return f.compare(path)
	}
	compare := func(context.Context, fileVersion) (struct{}, error) { return struct{}{}, f.compare(path) }
	seen := fileVersion{path, info.Size(), info.ModTime().UnixNano()}
	_, err = verified().Get(context.Background(), seen, otter.LoaderFunc[fileVersion, struct{}](compare))
	return err
}

// checkAll checks several files at once, and returns the first damage.
func (w *Warehouse) checkAll(files []File) error {
	return w.eachFile(context.Background(), files, func(i int) error { return w.check(files[i]) })
}

// CheckCatalog reads all of the catalog, and reports damage.
func (w *Warehouse) CheckCatalog(ctx context.Context) error { return w.catalog.Check(ctx) }

// Check reads all of the catalog and of every file. It returns the files, and all the damage that it finds.
func (w *Warehouse) Check(ctx context.Context) ([]File, error) {
	if err := w.CheckCatalog(ctx); err != nil {
		return nil, err
	}
	return w.checkEvery(ctx, func(f File) error { return f.compare(w.path(f)) })
}

// CheckQuickly is Check for a caller that cannot wait for every byte to be read.
// It reads the newest files whole. Of the others, it finds those that are missing,
// cut short or overwritten, but not decay on the disk.
func (w *Warehouse) CheckQuickly(ctx context.Context) ([]File, error) {
	const budget = 128 << 20
	var read atomic.Int64
	return w.checkEvery(ctx, func(f File) error {
		if info, err := os.Stat(w.path(f)); err == nil && f.untouched(info) && read.Add(f.Bytes) > budget {
			return nil
		}
		return w.check(f)
	})
}

func (w *Warehouse) checkEvery(ctx context.Context, check func(File) error) (files []File, err error) {
	pin, err := w.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, pin.Close()) }()
	if files, err = w.allFiles(ctx); err != nil {
		return nil, err
	}
	slices.Reverse(files) // the newest first
	faults := make([]error, len(files))
	err = w.eachFile(ctx, files, func(i int) error {
		faults[i] = check(files[i])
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
