package budget_test

import (
	"testing"

	"healthctl/internal/budget"
)

func TestTheSharesFitInTheBudget(t *testing.T) {
	for _, m := range []budget.Memory{256_000_000, 1536 << 20, 4 << 30, 1 << 50} {
		for engines, bytes := range map[string]int64{
			"the narrow engine": m.Engine(),
			"the wide engine":   m.WideEngine(),
			"both engines":      m.SharedEngine() + m.SharedWideEngine(),
		} {
			if total := m.Heap() + bytes; total > int64(m) {
				t.Errorf("the heap and %s take %d of %d bytes", engines, total, m)
			}
		}
		if parts := m.EventIDs() + m.ReportCache() + 2*m.WriterChunk(); parts > m.Heap() {
			t.Errorf("the parts take %d bytes of a heap of %d", parts, m.Heap())
		}
	}
}

func TestShardsShrinkWhenBothEnginesRun(t *testing.T) {
	// One worker, at 800 bytes a row.
	const m budget.Memory = 400_000_000
	if m.Workers() != 1 || m.ShardRows(false) != 500_000 || m.ShardRows(true) != 166_666 {
		t.Errorf("%d workers take %d or %d rows", m.Workers(), m.ShardRows(false), m.ShardRows(true))
	}
}

func TestShardsStopGrowingWhileMoreRowsStillFit(t *testing.T) {
	const m budget.Memory = 1 << 40
	if m.ShardRows(false) != 900_000 || m.FittingRows(false) <= 900_000 {
		t.Errorf("a worker takes %d rows, and %d fit", m.ShardRows(false), m.FittingRows(false))
	}
}
