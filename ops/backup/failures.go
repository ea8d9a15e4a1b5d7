package backup

import (
	"context"
	"math"
	"slices"
	"strings"
	"time"

	"healthctl/warehouse"
)

// abandonedAfter is how long after its last attempt a folder is taken to be no longer in use.
// It allows for a weekly backup.
const abandonedAfter = 8 * 24 * time.Hour

// FailurePrefix begins the error of a backup to a folder, so that the list of runs tells the folders apart.
// The detail of a run that succeeded is the folder itself.
func FailurePrefix(dir string) string { return "back up to " + dir + ": " }

// MaskedFailures returns the failed backups to folders in use that a later backup to another folder would hide.
func MaskedFailures(ctx context.Context, w *warehouse.Warehouse) ([]warehouse.Run, error) {
	runs, err := w.Runs(ctx, math.MaxInt32)
	if err != nil {
		return nil, err
	}
	runs = slices.DeleteFunc(runs, func(r warehouse.Run) bool { return r.Job != Job })
	var failures []warehouse.Run
	var seen []string
	// Runs are newest first, so each folder's failures since its last success come before that success.
	for i, success := range runs {
		dir := success.Detail
		if success.Outcome != warehouse.Done || slices.Contains(seen, dir) {
			continue
		}
		seen = append(seen, dir)
		last := slices.IndexFunc(runs[:i], func(r warehouse.Run) bool {
			return r.Outcome == warehouse.Failed && strings.HasPrefix(r.Detail, FailurePrefix(dir))
		})
		if last >= 0 && w.Now().Sub(runs[last].Began) < abandonedAfter {
			failures = append(failures, runs[last])
		}
	}
	return failures, nil
}
