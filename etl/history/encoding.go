package history

import (
	"bytes"
	"io"
	"slices"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/transform"

	"healthctl/etl/format"
)

// canonicalEncoding returns one name for all those of an encoding, or "" for none.
func canonicalEncoding(name string) string {
	named, err := htmlindex.Get(name)
	if err != nil {
		return ""
	}
	canonical, _ := htmlindex.Name(named) // every encoding of the index has a name
	return canonical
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
