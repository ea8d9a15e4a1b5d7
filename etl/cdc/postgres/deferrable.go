package postgres

import (
	"fmt"
	"hash/maphash"

	"healthctl/etl/cdc/change"
)

// newKeys holds the keys that rows of tables with a deferrable key have taken in the open transaction.
// Two rows may share such a key for a while, as when two ids are swapped. The log then cannot say which
// of them leaves it, and the table has to be copied again.
type newKeys struct {
	seed  maphash.Seed
	taken map[uint64]bool
}

// maxNewKeys bounds the memory for one transaction. A larger one is taken to be ambiguous.
const maxNewKeys = 1 << 20

// ambiguous notes a change, and reports whether it frees a key that another row may have taken.
func (k *newKeys) ambiguous(row change.Row, key []int) bool {
	if k.taken == nil {
		k.seed = maphash.MakeSeed()
		k.taken = map[uint64]bool{}
	}
	before := k.hash(row.Shape.Table, row.Before, key)
	after := k.hash(row.Shape.Table, row.After, key)
	if before == after {
		return false
	}
	if row.Before != nil && k.taken[before] || len(k.taken) == maxNewKeys {
		return true
	}
	if row.After != nil {
		k.taken[after] = true
	}
	return false
}

func (k *newKeys) hash(table string, values []change.Value, key []int) uint64 {
	if values == nil {
		return 0
	}
	text := []byte(table)
	for _, i := range key {
		text = fmt.Appendf(text, "\x00%s", values[i].Text)
	}
	return maphash.Bytes(k.seed, text)
}
