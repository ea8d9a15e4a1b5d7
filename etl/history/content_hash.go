package history

import (
	"bytes"
	"errors"
	"io"
	"slices"

	"github.com/zeebo/xxh3"

	"healthctl/etl/format"
	"healthctl/etl/input"
)

// contentHash is the hash of some unpacked content. It is never stored itself: it salts the hashes of
// that content's options, so that a value of --set cannot be guessed without the file.
type contentHash [16]byte

// contentHasher is a writer that hashes a file's unpacked content, and some of its prefixes.
type contentHasher struct {
	// head is the first format.HeadBytes of the content.
	head []byte
	// length counts the bytes so far, and complete says that they are the whole file.
	length   int64
	complete bool

	state *xxh3.Hasher
	// wanted lists, in rising order, the lengths of the prefixes that are still to be hashed.
	wanted       []int64
	prefixHashes map[int64]contentHash
}

func newContentHasher(prefixes []int64) *contentHasher {
	return &contentHasher{
		state:        xxh3.New(),
		wanted:       slices.Sorted(slices.Values(prefixes)),
		prefixHashes: map[int64]contentHash{},
	}
}

func (h *contentHasher) Write(p []byte) (int, error) {
	h.head = append(h.head, p[:min(len(p), format.HeadBytes-len(h.head))]...)
	rest := p
	for len(h.wanted) > 0 && h.wanted[0] <= h.length+int64(len(rest)) {
		n := h.wanted[0] - h.length
		h.add(rest[:n])
		h.prefixHashes[h.length] = h.sum()
		rest = rest[n:]
		h.wanted = h.wanted[1:]
	}
	h.add(rest)
	return len(p), nil
}

func (h *contentHasher) add(p []byte) {
	_, _ = h.state.Write(p) // a hash cannot fail
	h.length += int64(len(p))
}

// sum returns the hash of all the bytes so far.
func (h *contentHasher) sum() contentHash { return h.state.Sum128().Bytes() }

// hashOf returns the content hash of the first length bytes, if it was taken or can still be.
func (h *contentHasher) hashOf(length int64) (hash contentHash, known bool) {
	switch {
	case length == h.length:
		return h.sum(), true
	case length <= int64(len(h.head)):
		return xxh3.Hash128(h.head[:length]).Bytes(), true
	}
	hash, known = h.prefixHashes[length]
	return hash, known
}

// hashFile reads a file only as far as it may equal loaded content.
// lengthsFor returns the lengths of the loaded contents that begin as the file does.
func hashFile(file input.File, lengthsFor func(head []byte) ([]int64, error)) (*contentHasher, error) {
	content, err := file.Open(nil)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	head, err := io.ReadAll(io.LimitReader(content, format.HeadBytes))
	if err != nil {
		return nil, err
	}
	lengths, err := lengthsFor(head)
	if err != nil {
		return nil, err
	}
	h := newContentHasher(lengths)
	// One byte more tells a file of that length from a longer one.
	limit := slices.Max(append(lengths, int64(len(head)))) + 1
	_, err = io.CopyN(h, io.MultiReader(bytes.NewReader(head), content), limit)
	if errors.Is(err, io.EOF) {
		h.complete = true
		return h, nil
	}
	return h, err
}
