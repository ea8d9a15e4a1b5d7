// Package budget divides the memory of a process between its parts.
//
//	Go's heap        40%   of which: event or user ids 1/6, report cache 1/8, a writer's two chunks 1/32 each
//	DuckDB engines   60%   one alone takes at most this; of two, the multi-threaded one takes two thirds
//
// Two kinds of engine are outside these shares: that of an analyst's query, which has its own setting, and
// the small ones of a fixed size that read a vendor's export. An import query has the multi-threaded share.
//
// It imports nothing from this module.
package budget

import "runtime"

// Memory is what one process may use, in bytes.
type Memory int64

const (
	heapPercent    = 40
	enginesPercent = 100 - heapPercent
	widePercent    = 45
)

// Heap is the limit of Go's heap. The engines allocate outside it.
func (m Memory) Heap() int64 { return m.percent(heapPercent) }

// EventIDs is the part of the heap that holds the hashes of recent events.
func (m Memory) EventIDs() int64 { return int64(m) / 6 }

// ReportCache is the part of the heap that holds ready reports.
func (m Memory) ReportCache() int64 { return int64(m) / 8 }

// WriterChunk is the part of the heap for one chunk of rows. A writer fills one chunk while it writes another.
func (m Memory) WriterChunk() int64 {
	const maxBytes = 48 << 20
	return min(maxBytes, int64(m)/32)
}

// WriterShardKeys is the part of the heap for the ids of the users in one large file. That is about 70 bytes for
// each. It is the same part as EventIDs, since a command that loads files holds no event ids.
func (m Memory) WriterShardKeys() int64 { return m.EventIDs() }

// Engine is the limit of the single-threaded engine, while it is the only engine of the process.
func (m Memory) Engine() int64 { return m.percent(enginesPercent) }

// WideEngine is the limit of the multi-threaded engine, while it is the only engine of the process.
func (m Memory) WideEngine() int64 { return m.percent(widePercent) }

// SharedEngine is the limit of the single-threaded engine in a process that has started both.
func (m Memory) SharedEngine() int64 { return m.percent(enginesPercent) / 3 }

// SharedWideEngine is that of the other. It gets more, because it cannot cut a rollup's join into shards.
func (m Memory) SharedWideEngine() int64 { return 2 * m.SharedEngine() }

// Workers is how many shards may be worked on at once.
func (m Memory) Workers() int {
	const workerBytes = 512 << 20
	return max(1, min(runtime.GOMAXPROCS(0), int(m/workerBytes)))
}

// ShardRows is how many narrow rows one worker takes at a time. It stops growing before the memory is full.
func (m Memory) ShardRows(bothEngines bool) int64 {
	const maxRows = 900_000
	return min(maxRows, m.FittingRows(bothEngines))
}

// FittingRows is how many narrow rows fit in one worker's memory. With both engines started, each
// worker has a third as much.
func (m Memory) FittingRows(bothEngines bool) int64 {
	const bytesPerRow = 800
	rows := int64(m) / int64(m.Workers()) / bytesPerRow
	if bothEngines {
		rows /= 3
	}
	return rows
}

func (m Memory) percent(n int64) int64 { return int64(m) * n / 100 }
