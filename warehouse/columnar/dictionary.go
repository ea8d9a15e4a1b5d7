package columnar

import (
	"math/bits"

	"healthctl/internal/intern"
)

// dictionary numbers the distinct texts of a column.
type dictionary struct {
	intern.Table
	// last is the entry of the text that was chosen last.
	last intern.Entry
	// expected has the entries of the texts that are likely to come next, from position next on.
	expected []intern.Entry
	next     int
}

func (d *dictionary) expect(texts []string) {
	d.expected = d.FindAll(d.expected[:0], texts)
	d.next = 0
}

// choose sets d.last to the entry of a text, and reports whether the text is new.
func (d *dictionary) choose(text string) (isNew bool) {
	if d.next < len(d.expected) {
		d.last = d.expected[d.next]
		d.next++
	}
	if d.last != nil && d.last.Text() == text {
		return false
	}
	// A few devices or stages are found sooner by looking than by hashing.
	const few = 8
	known := d.Len()
	for number := 0; known <= few && number < known; number++ {
		if d.last = d.Entry(number); d.last.Text() == text {
			return false
		}
	}
	d.last = d.Add(text)
	return d.Len() > known
}

// distinctValues numbers the distinct values of one column of a row group.
type distinctValues struct {
	values []Value
	// slots is a hash table of positions in values, from 1.
	slots []int32
}

// number sets d.values to the distinct ones of some values, and returns the position of each value among those.
// It uses the memory of positions.
func (d *distinctValues) number(positions []int32, values []Value) []int32 {
	const multiplier = 0x9e3779b97f4a7c15 // Fibonacci hashing
	slotBits := bits.Len(uint(len(values))) + 1
	d.slots = resized(d.slots, 1<<slotBits)
	clear(d.slots)
	d.values = d.values[:0]
	positions = resized(positions, len(values))
	for row, v := range values {
		// A float varies in its high bits, which the multiplication alone would not spread.
		i := uint64(v^v>>32) * multiplier >> (64 - slotBits)
		for d.slots[i] != 0 && d.values[d.slots[i]-1] != v {
			i = (i + 1) & uint64(len(d.slots)-1)
		}
		if d.slots[i] == 0 {
			d.values = append(d.values, v)
			d.slots[i] = int32(len(d.values))
		}
		positions[row] = d.slots[i] - 1
	}
	return positions
}
