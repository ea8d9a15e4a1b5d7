package warehouse

import (
	"math/bits"
	"slices"

	"healthctl/internal/calendar"
)

const (
	// A day with dayFileRows rows gets files of its own. Smaller days share
	// files, and a file below this size is small.
	dayFileRows = 16_384
	// smallFileLimit is how many small files a table may collect.
	smallFileLimit = 12
	// A day is rewritten when its patches reach one in patchShare of its rows,
	// or it has patchLimit of them.
	patchShare = 8
	patchLimit = 24
	// Files of one day and about one size are merged when stackLimit of them
	// cover the same owner, or crowdLimit of them are below fullFileRows.
	stackLimit   = 8
	crowdLimit   = 64
	fullFileRows = 131_072
)

func (f File) small() bool { return f.Rows < dayFileRows }

// neglected chooses the files that slow reads enough to be worth rewriting.
// Every rule waits for a share of what it rewrites, so a row is rewritten only
// a few times however small the commits are.
func neglected(t *Table, files []File) []File {
	chosen := slices.Concat(overPatched(layer(t, files)), crowded(files))
	if small := filter(files, File.small); len(small) >= smallFileLimit {
		chosen = append(chosen, small...)
	}
	return without(files, without(files, chosen))
}

// overPatched returns the overlapping files of the days on which patches have piled up.
func overPatched(l layers) []File {
	baseRows, patchRows, patches := map[calendar.Day]float64{}, map[calendar.Day]float64{}, map[calendar.Day]int{}
	for _, f := range l.patches {
		for d := f.Time.First.Day(); d <= f.Time.Last.Day() && !f.small(); d++ {
			patchRows[d], patches[d] = patchRows[d]+f.RowsPerDay(), patches[d]+1
		}
	}
	for _, f := range l.base {
		for d := f.Time.First.Day(); d <= f.Time.Last.Day() && len(patches) > 0 && !f.small(); d++ {
			baseRows[d] += float64(f.Rows) // all of it would be rewritten
		}
	}
	return filter(slices.Concat(l.base, l.patches), func(f File) bool {
		for d := f.Time.First.Day(); d <= f.Time.Last.Day() && len(patches) > 0; d++ {
			if patches[d] >= patchLimit || baseRows[d] > 0 && patchRows[d]*patchShare >= baseRows[d] {
				return true
			}
		}
		return false
	})
}

// crowded returns the files of days that are cut into too many. A read of some
// owners takes a row group from every file that covers them.
func crowded(files []File) []File {
	type tier struct {
		day  calendar.Day
		size int // grows by one for every eightfold of rows
	}
	tiers := map[tier][]File{}
	for _, f := range files {
		if days := DaysOf(f.Time); !f.small() && days.First == days.Last {
			at := tier{days.First, bits.Len64(uint64(f.Rows/dayFileRows)*4) / 3}
			tiers[at] = append(tiers[at], f)
		}
	}
	var chosen []File
	for _, peers := range tiers {
		stacked := func(f File) bool {
			owner := Range[string]{f.ShardKeys.Last, f.ShardKeys.Last}
			return f.ShardKeys.First != f.ShardKeys.Last && len(filter(peers, func(g File) bool { return g.ShardKeys.Meets(owner) })) >= stackLimit
		}
		if len(peers) >= crowdLimit && peers[0].Rows < fullFileRows || len(peers) >= stackLimit && slices.ContainsFunc(peers, stacked) {
			chosen = append(chosen, peers...)
		}
	}
	return chosen
}
