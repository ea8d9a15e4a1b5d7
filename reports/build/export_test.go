package build

import "testing"

// PlanAsIfLarge makes a test's few rows go through the passes and shards of a large warehouse.
func PlanAsIfLarge(t *testing.T) {
	t.Helper()
	usual := smallWork
	smallWork = 0
	t.Cleanup(func() { smallWork = usual })
}
