package warehouse

import (
	"cmp"
	"slices"

	"healthctl/internal/engine"
)

// Part is some files of one table, and the time within them that will be read.
type Part struct {
	Table *Table
	Files []File
	Time  *Span
}

// Part returns what a read of t during span touches.
func (s *Snapshot) Part(t *Table, span Span) Part {
	return Part{t, s.Files(t, Region{Time: &span}), &span}
}

// Shards cuts all owners into ranges, in order, that each have about the given
// number of the parts' rows. Cuts fall where row groups begin, so that little
// is read twice.
func (s *Snapshot) Shards(rows int64, parts ...Part) ([]Region, error) {
	var total int64
	for _, p := range parts {
		total += CountRows(p.Files)
	}
	if total <= rows {
		return []Region{{}}, nil
	}
	groups, err := s.rowGroups(parts)
	if err != nil {
		return nil, err
	}
	ending := slices.Clone(groups)
	slices.SortFunc(groups, func(a, b rowGroup) int { return cmp.Compare(a.owners.First, b.owners.First) })
	slices.SortFunc(ending, func(a, b rowGroup) int { return cmp.Compare(a.owners.Last, b.owners.Last) })
	shards := []Region{{}}
	var filled int64
	for _, g := range groups {
		// Only groups that have ended count: those of an unsorted file all span the same owners.
		for ; ending[0].owners.Last < g.owners.First; ending = ending[1:] {
			filled += ending[0].rows
		}
		if filled >= max(rows, 1) {
			shards[len(shards)-1].Before = g.owners.First
			shards, filled = append(shards, Region{From: g.owners.First}), 0
		}
	}
	return shards, nil
}

func (s *Snapshot) rowGroups(parts []Part) ([]rowGroup, error) {
	var all []rowGroup
	for _, p := range parts {
		for _, f := range p.Files {
			groups := []rowGroup{{rows: f.Rows, owners: f.ShardKeys, time: f.Time}}
			if f.Rows > engine.RowGroupRows {
				err := s.w.check(f)
				if err == nil {
					_, groups, err = readFooter(p.Table, s.w.path(f))
				}
				if err != nil {
					return nil, err
				}
			}
			all = append(all, filter(groups, func(g rowGroup) bool { return p.Time == nil || p.Time.Meets(g.time) })...)
		}
	}
	return all, nil
}

// ShardRows is how many narrow rows one worker takes on at a time.
func (w *Warehouse) ShardRows() int64 {
	const most, bytesPerRow = 900_000, 800
	return min(most, w.memory/int64(w.Workers())/bytesPerRow)
}
