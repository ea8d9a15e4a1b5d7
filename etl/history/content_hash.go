package history

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"unicode/utf8"

	"github.com/zeebo/xxh3"
	"golang.org/x/text/encoding"
	"golang.org/x/text/transform"

	"healthctl/etl/format"
	"healthctl/etl/input"
)

// digest is the hash of some unpacked content. It is never stored itself: it salts the hashes of
// that content's options, so that a value of --set cannot be guessed without the file.
type contentHash [16]byte

// fingerprint is a writer that hashes a file's unpacked content, and some of its prefixes.
type contentHasher struct {
	// head is the first headBytes of the content.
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
	return &contentHasher{state: xxh3.New(), wanted: slices.Sorted(slices.Values(prefixes)), prefixHashes: map[int64]contentHash{}}
}

func (f *contentHasher) Write(p []byte) (int, error) {
	f.head = append(f.head, p[:min(len(p), format.HeadBytes-len(f.head))]...)
	rest := p
	for len(f.wanted) > 0 && f.wanted[0] <= f.length+int64(len(rest)) {
		n := f.wanted[0] - f.length
		f.add(rest[:n])
		f.prefixHashes[f.length] = f.state.Sum128().Bytes()
		rest, f.wanted = rest[n:], f.wanted[1:]
	}
	f.add(rest)
	return len(p), nil
}

func (f *contentHasher) add(p []byte) {
	_, _ = f.state.Write(p) // a hash cannot fail
	f.length += int64(len(p))
}

// sum returns the hash of all the bytes so far.
func (f *contentHasher) sum() contentHash { return f.state.Sum128().Bytes() }

// digestOf returns the digest of the first length bytes, if it was taken or can still be.
func (f *contentHasher) hashOf(length int64) (d contentHash, known bool) {
	switch {
	case length == f.length:
		return f.state.Sum128().Bytes(), true
	case length <= int64(len(f.head)):
		return xxh3.Hash128(f.head[:length]).Bytes(), true
	}
	d, known = f.prefixHashes[length]
	return d, known
}

// fingerprintOf reads a file only as far as it may equal loaded content, whose lengths it gets for the file's head.
func hashFile(s input.File, lengthsFor func(head []byte) ([]int64, error)) (*contentHasher, error) {
	content, err := s.Open(nil)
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
	f := newContentHasher(lengths)
	// One byte more tells a file of that length from a longer one.
	limit := slices.Max(append(lengths, int64(len(head)))) + 1
	_, err = io.CopyN(f, io.MultiReader(bytes.NewReader(head), content), limit)
	if errors.Is(err, io.EOF) {
		f.complete = true
		return f, nil
	}
	return f, err
}

// ignoresEncoding reports whether content that begins so is read the same whatever --encoding says.
func ignoresEncoding(head []byte) bool {
	marks := []string{"PAR1", string(format.ZipMagic), "\xef\xbb\xbf", "\xff\xfe", "\xfe\xff"}
	return slices.ContainsFunc(marks, func(mark string) bool { return bytes.HasPrefix(head, []byte(mark)) })
}

// textCheck finds out whether text depends on its encoding.
type textCheck struct {
	validator         io.Writer
	notASCII, notUTF8 bool
}

func newTextCheck() *textCheck {
	return &textCheck{validator: transform.NewWriter(io.Discard, encoding.UTF8Validator)}
}

func (t *textCheck) add(p []byte) {
	if t.notUTF8 {
		return
	}
	_, err := t.validator.Write(p)
	// Zero bytes are a sign of UTF-16.
	t.notUTF8 = err != nil || bytes.IndexByte(p, 0) >= 0
	t.notASCII = t.notASCII || t.notUTF8 || slices.ContainsFunc(p, func(b byte) bool { return b >= utf8.RuneSelf })
}
