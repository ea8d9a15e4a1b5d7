package format

import (
	"bytes"
	"io"
)

// window remembers what has been read of the current record, so that it can be
// shown or read again, and refuses a record that outgrows the limit.
type window struct {
	source io.Reader
	text   []byte
	// start is where the current record begins in text, and next what Read returns next.
	start, next int
}

func (w *window) Read(p []byte) (int, error) {
	if w.next-w.start > MaxRowBytes+2 {
		return 0, errLongRow
	}
	if w.next < len(w.text) {
		n := copy(p, w.text[w.next:])
		w.next += n
		return n, nil
	}
	n, err := w.source.Read(p)
	// The finished records are dropped, and the new bytes follow the current one.
	w.text = append(w.text[:0], w.text[w.start:]...)
	w.text = append(w.text, p[:n]...)
	w.start = 0
	w.next = len(w.text)
	return n, err
}

func (w *window) pending() []byte { return w.text[w.start:w.next] }

// strayQuote reports whether the current record has run over its first line.
func (w *window) strayQuote() bool { return bytes.Contains(bytes.TrimSpace(w.pending()), newline) }

func (w *window) take(n int) []byte {
	w.start += n
	return w.text[w.start-n : w.start]
}

func (w *window) rewind(skip int) {
	w.start += skip
	w.next = w.start
}
