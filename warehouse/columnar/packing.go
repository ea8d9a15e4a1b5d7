package columnar

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// packing is how the rows of one chunk lie in a scratch file. Each row takes the same number of bytes,
// and has only the bits in which the chunk's rows differ.
type packing struct {
	// first is the row whose bits the others are compared with.
	first    []Value
	fields   []packedField
	rowBytes int
}

// packedField is a column that is not the same in all rows.
type packedField struct {
	column, offset int
	// mask has the bits that differ, after a shift to the right.
	mask  uint64
	shift uint8
}

// packingSlack is the room that a buffer needs after its last row, since each field is read and written as 8 bytes.
const packingSlack = 8

func newPacking(v variation) *packing {
	p := &packing{first: v.first}
	for column, differing := range v.bits {
		if differing == 0 {
			continue
		}
		shift := bits.TrailingZeros64(uint64(differing))
		mask := uint64(differing) >> shift
		p.fields = append(p.fields, packedField{column, p.rowBytes, mask, uint8(shift)})
		p.rowBytes += (bits.Len64(mask) + 7) / 8
	}
	return p
}

// addAttribute gives the rows an empty cell at a position.
func (p *packing) addAttribute(at int) {
	p.first = slices.Insert(p.first, at, Null)
	for i, f := range p.fields {
		if f.column >= at {
			p.fields[i].column++
		}
	}
}

func (p *packing) pack(to []byte, row []Value) {
	for _, f := range p.fields {
		binary.LittleEndian.PutUint64(to[f.offset:], uint64(row[f.column]^p.first[f.column])>>(f.shift%64))
	}
}

func (p *packing) unpack(row []Value, from []byte) {
	copy(row, p.first)
	for _, f := range p.fields {
		row[f.column] ^= Value((binary.LittleEndian.Uint64(from[f.offset:]) & f.mask) << (f.shift % 64))
	}
}
