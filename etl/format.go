package etl

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"healthctl/internal/progress"
)

// The limits on a file's shape.
const (
	mostRowBytes = 1 << 20
	mostColumns  = 1000
	mostIDBytes  = 128
)

var (
	errLongRow = errors.New("the row is longer than 1 MiB, which is the limit; look for a quote that is never closed")
	errColumns = fmt.Errorf("there are more than %d columns, which is the limit", mostColumns)
	errNotUTF8 = errors.New("the text is not UTF-8; pass --encoding, such as gbk, windows-1252 or utf-16le")
)

var delimitedExtensions = []string{".csv", ".tsv", ".tab"}

func extension(name string) string {
	return filepath.Ext(strings.TrimSuffix(strings.ToLower(name), ".gz"))
}

func hasKnownExtension(name string) bool {
	others := []string{".txt", ".json", ".jsonl", ".ndjson", ".parquet", ".xlsx", ".xls", ".xml", ".zip"}
	return slices.Contains(slices.Concat(delimitedExtensions, others), extension(name))
}

// textEncoding returns the named encoding. UTF-8 passes unchanged, so that the
// readers can say which line is not valid.
func textEncoding(name string) (encoding.Encoding, error) {
	if name == "" {
		return encoding.Nop, nil
	}
	named, err := htmlindex.Get(name)
	if err != nil {
		return nil, fmt.Errorf("--encoding %q is unknown; use a name such as gbk, big5, shift_jis, windows-1252 or utf-16le", name)
	}
	if named == unicode.UTF8 {
		return encoding.Nop, nil
	}
	return named, nil
}

// headBytes is how much of a text is looked at to find its form and its header.
const headBytes = 64 << 10

// read sends a source's rows to the feed, in whichever format its content has.
func (in *ingest) read(ctx context.Context, s source, content io.Reader, out *feed, bar *progress.Bar) error {
	buffered := bufio.NewReaderSize(content, headBytes)
	magic, _ := buffered.Peek(4)
	switch {
	case string(magic) == "PAR1" || bytes.Equal(magic, zipMagic):
		path, err := s.onDisk(in.scratch)
		if err != nil {
			return err
		}
		if string(magic) == "PAR1" {
			return readParquet(ctx, path, &sheet{name: s.name}, out, bar)
		}
		return readWorkbook(path, s.name, in.scratch, out)
	case string(magic) == "\xd0\xcf\x11\xe0":
		return errors.New("this is an old or encrypted Excel file; save it as plain .xlsx or CSV")
	case extension(s.name) == ".parquet":
		return errors.New("this is not a Parquet file, or it is damaged")
	}
	return in.readText(ctx, s, buffered, out)
}

func (in *ingest) readText(ctx context.Context, s source, content *bufio.Reader, out *feed) error {
	given, err := textEncoding(in.options.Encoding)
	if err != nil {
		return err
	}
	// Plain UTF-8, the usual case, is spared a copy through the decoder.
	decoded := io.Reader(content)
	if start, _ := content.Peek(1); given != encoding.Nop || len(start) == 1 && start[0] >= utf8.RuneSelf {
		decoded = transform.NewReader(content, unicode.BOMOverride(given.NewDecoder()))
	}
	text := bufio.NewReaderSize(decoded, mostRowBytes+2)
	if in.options.Format != "" {
		return readMessages(text, out)
	}
	head, err := text.Peek(headBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	first := bytes.TrimSpace(head)
	if len(first) == 0 && out.reading.declaredFor(&sheet{name: s.name}) != "" {
		return nil
	} else if len(first) == 0 {
		_, err := out.reading.tableFor(&sheet{name: s.name})
		return err
	}
	switch delimited := slices.Contains(delimitedExtensions, extension(s.name)); {
	case !delimited && !s.uploaded && first[0] == '<':
		return readAppleExport(ctx, text, in.scratch, out)
	case bytes.IndexByte(head[:min(len(head), 8)], 0) >= 0:
		return atLine(1, "%w", errNotUTF8)
	case !delimited && (first[0] == '{' || first[0] == '['):
		return readJSON(text, head, s.name, out)
	}
	return readDelimited(text, head, s.name, out)
}
