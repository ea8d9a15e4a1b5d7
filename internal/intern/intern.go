// Package intern numbers distinct texts, such as the ids of millions of users.
//
// A map would do the same. But the garbage collector scans each of a map's keys, and each lookup waits for
// main memory by itself. A Table holds no pointers, and FindAll lets many lookups wait together.
//
// It imports nothing from this module.
package intern

import (
	"encoding/binary"
	"hash/maphash"
	"unsafe"
)

// An entry is its number, its tag and the length of its text, in four bytes each, and then the text.
const (
	tagAt    = 4
	lengthAt = 8
	textAt   = 12
	// Each entry begins at a multiple of alignment, so that 32 bits can address 16 GiB.
	alignment = 4
)

// Texts gives the text for each number. It may be read while the Table that it came from gets more texts.
type Texts struct {
	entries []byte
	// starts has, by number, the position of each entry in units of alignment.
	starts []uint32
}

// Len returns the number of texts.
func (t *Texts) Len() int { return len(t.starts) }

// Text returns the text with a number.
func (t *Texts) Text(number int) string { return t.Entry(number).Text() }

// Entry returns the entry with a number.
func (t *Texts) Entry(number int) Entry { return t.entryAt(t.starts[number]) }

func (t *Texts) entryAt(start uint32) Entry { return t.entries[int(start)*alignment:] }

// Entry is one text of a Table. Once the table has another text, setting its tag may have no effect.
type Entry []byte

// Number returns how many texts were added before this one.
func (e Entry) Number() int { return int(binary.LittleEndian.Uint32(e)) }

// Text returns the text, which stays valid.
func (e Entry) Text() string {
	text := e[textAt:][:binary.LittleEndian.Uint32(e[lengthAt:])]
	return unsafe.String(unsafe.SliceData(text), len(text))
}

// Tag returns what SetTag was given, or zero.
func (e Entry) Tag() uint32 { return binary.LittleEndian.Uint32(e[tagAt:]) }

// SetTag stores a number of the caller's beside the text.
func (e Entry) SetTag(tag uint32) { binary.LittleEndian.PutUint32(e[tagAt:], tag) }

// Table is a hash table of texts, with open addressing. Its zero value is empty. It is not safe for concurrent use.
type Table struct {
	Texts
	slots []slot
	// touched keeps the compiler from dropping the early reads of FindAll.
	touched byte
}

// slot has a hash of zero while it is free.
type slot struct{ hash, start uint32 }

var seed = maphash.MakeSeed()

func hashOf(text string) uint32 { return max(1, uint32(maphash.String(seed, text))) }

// Bytes returns about how much memory the table holds.
func (t *Table) Bytes() int { return len(t.entries) + 4*len(t.starts) + 8*len(t.slots) }

// Find returns the entry of a text, or nil.
func (t *Table) Find(text string) Entry {
	if len(t.slots) == 0 {
		return nil
	}
	_, entry := t.search(text, hashOf(text))
	return entry
}

// Add returns the entry of a text, and makes it if there is none.
func (t *Table) Add(text string) Entry {
	if 3*len(t.starts) >= 2*len(t.slots) {
		t.grow()
	}
	hash := hashOf(text)
	free, entry := t.search(text, hash)
	if entry != nil {
		return entry
	}
	start := uint32(len(t.entries) / alignment)
	*free = slot{hash, start}
	t.entries = binary.LittleEndian.AppendUint32(t.entries, uint32(len(t.starts)))
	t.entries = binary.LittleEndian.AppendUint32(t.entries, 0)
	t.entries = binary.LittleEndian.AppendUint32(t.entries, uint32(len(text)))
	t.entries = append(t.entries, text...)
	for len(t.entries)%alignment != 0 {
		t.entries = append(t.entries, 0)
	}
	t.starts = append(t.starts, start)
	return t.entryAt(start)
}

// search returns the entry of a text, or else the free slot where it belongs.
func (t *Table) search(text string, hash uint32) (*slot, Entry) {
	mask := uint32(len(t.slots) - 1)
	for i := hash & mask; ; i = (i + 1) & mask {
		s := &t.slots[i]
		if s.hash == 0 {
			return s, nil
		}
		if s.hash != hash {
			continue
		}
		if entry := t.entryAt(s.start); entry.Text() == text {
			return nil, entry
		}
	}
}

func (t *Table) grow() {
	const fewestSlots = 16
	old := t.slots
	t.slots = make([]slot, max(fewestSlots, 2*len(old)))
	mask := uint32(len(t.slots) - 1)
	for _, s := range old {
		if s.hash == 0 {
			continue
		}
		i := s.hash & mask
		for t.slots[i].hash != 0 {
			i = (i + 1) & mask
		}
		t.slots[i] = s
	}
}

// BatchTexts is the most texts that FindAll takes.
const BatchTexts = 64

// FindAll appends the entry of each text, or nil for an unknown one. It first reads all slots, and then all entries.
// No step of those loops depends on the one before, so the processor does not wait for memory between them.
func (t *Table) FindAll(entries []Entry, texts []string) []Entry {
	if len(t.starts) == 0 {
		return append(entries, make([]Entry, len(texts))...)
	}
	var hashes, starts [BatchTexts]uint32
	for n, text := range texts {
		hashes[n] = hashOf(text)
	}
	mask := uint32(len(t.slots) - 1)
	var touched byte
	for _, hash := range hashes[:len(texts)] {
		touched += byte(t.slots[hash&mask].hash)
	}
	for n, hash := range hashes[:len(texts)] {
		i := hash & mask
		for t.slots[i].hash != hash && t.slots[i].hash != 0 {
			i = (i + 1) & mask
		}
		starts[n] = t.slots[i].start
	}
	for n, text := range texts {
		entry := t.entryAt(starts[n])
		touched += entry[0] + entry[min(textAt+len(text), len(entry))-1]
	}
	t.touched = touched
	for n, text := range texts {
		entry := t.entryAt(starts[n])
		if entry.Text() != text {
			_, entry = t.search(text, hashes[n])
		}
		entries = append(entries, entry)
	}
	return entries
}
