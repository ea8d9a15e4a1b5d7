package query

import "testing"

// PruneFrom sets the size from which tables are pruned, until the test ends.
func PruneFrom(t *testing.T, bytes int64) {
	before := pruneBytes
	pruneBytes = bytes
	t.Cleanup(func() { pruneBytes = before })
}
