package columnar

import (
	"slices"
	"strings"

	"healthctl/internal/intern"
)

// ranking is the byte order of the shard keys so far. More keys change the ranks, but never the order of two keys.
type ranking struct {
	// order has the keys' numbers, and ranks has each number's place in order.
	order, ranks []int32
}

// extend ranks the texts that were added since the last call.
func (r *ranking) extend(texts intern.Texts) {
	type numbered struct {
		text   string
		number int32
	}
	known := len(r.order)
	added := make([]numbered, texts.Len()-known)
	for i := range added {
		added[i] = numbered{texts.Text(known + i), int32(known + i)}
	}
	slices.SortFunc(added, func(a, b numbered) int { return strings.Compare(a.text, b.text) })
	r.order = append(r.order, make([]int32, len(added))...)
	r.ranks = append(r.ranks, make([]int32, len(added))...)
	compare := func(number int32, text string) int { return strings.Compare(texts.Text(int(number)), text) }
	// From the end, each known key moves back by the number of added keys that come before it.
	unmoved := known
	for i, key := range slices.Backward(added) {
		at, _ := slices.BinarySearchFunc(r.order[:unmoved], key.text, compare)
		copy(r.order[at+i+1:], r.order[at:unmoved])
		r.order[at+i] = key.number
		unmoved = at
	}
	for place := unmoved; place < len(r.order); place++ {
		r.ranks[r.order[place]] = int32(place)
	}
}
