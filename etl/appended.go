package etl

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"healthctl/etl/format"
	"healthctl/internal/calendar"
	"healthctl/internal/engine"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// eventKey finds a stored event that has no id, without naming its user.
type eventKey struct {
	// Line is where it stands in its file.
	Line    int64           `json:"line"`
	At      calendar.Micros `json:"at"`
	Variant warehouse.Value `json:"variant"`
}

// loadedLines counts the lines in the first length bytes of a file. The last
// of them does not count if it was incomplete then, and has been continued since.
func loadedLines(s source, length int64, encodingName string) (int64, error) {
	given, err := format.TextEncoding(encodingName)
	if err != nil {
		return 0, err
	}
	content, err := s.Open(nil)
	if err != nil {
		return 0, err
	}
	defer content.Close()
	raw := bufio.NewReader(content)
	start, _ := raw.Peek(2)
	if given == encoding.Nop || ignoresEncoding(start) {
		given = unicode16For(start)
	}
	var prefix lineCounter
	if _, err := io.Copy(&prefix, transform.NewReader(io.LimitReader(raw, length), given.NewDecoder())); err != nil {
		return 0, err
	}
	if !prefix.unterminated {
		return prefix.lines(), nil
	}
	rest := bufio.NewReader(transform.NewReader(raw, given.NewDecoder()))
	for {
		next, err := rest.ReadByte()
		switch {
		case errors.Is(err, io.EOF) || next == '\n' || next == '\r':
			return prefix.lines() + 1, nil
		case err != nil || next != ' ' && next != '\t':
			return prefix.lines(), err
		}
	}
}

// unicode16For returns the UTF-16 that a byte-order mark stands for. Without one, the text needs no decoding.
func unicode16For(start []byte) encoding.Encoding {
	switch string(start) {
	case "\xff\xfe":
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case "\xfe\xff":
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	}
	return encoding.Nop
}

// lineCounter is a writer that counts line breaks as the readers do.
type lineCounter struct {
	feeds, returns int64
	// unterminated says that the last line has no break yet.
	unterminated bool
}

func (c *lineCounter) Write(p []byte) (int, error) {
	c.feeds += int64(bytes.Count(p, []byte("\n")))
	c.returns += int64(bytes.Count(p, []byte("\r")))
	if len(p) > 0 {
		last := p[len(p)-1]
		c.unterminated = last != '\n' && (last != '\r' || c.feeds > 0)
	}
	return len(p), nil
}

func (c *lineCounter) lines() int64 {
	if c.feeds == 0 {
		return c.returns
	}
	return c.feeds
}

// resume has a loader pass over the loaded prefix of its file, and read the rest as the prefix was read.
func (l *loader) resume(p plan) (err error) {
	if l.loadedLines, err = loadedLines(l.source, p.prefix.length, p.Encoding); err != nil {
		return err
	}
	l.result.FromLine = l.loadedLines + 1
	l.times.Given = p.prefix.DateOrder.ForLaterLines(l.times.Given)
	l.numbers.Given = p.prefix.Decimal.ForLaterLines(l.numbers.Given)
	if p.prefix.LastEvent != nil {
		l.cutLine = p.prefix.LastEvent.Line
	}
	if p.hint == "" {
		// The file was rotated to a name that does not say its table.
		renamed := *l.ingest
		renamed.options.Table = p.prefix.Hint
		l.ingest = &renamed
	}
	return nil
}

// deleteCutEvent removes an event that was stored from an incomplete line, once the complete line has replaced it.
func (l *loader) deleteCutEvent(ctx context.Context, cut eventKey) error {
	t := tables.Events
	during := warehouse.Region{}.During(warehouse.Span{First: cut.At, Last: cut.At})
	query := fmt.Sprintf("SELECT %s, day, %s, true AS _deleted FROM (%s) WHERE %s = %d",
		engine.List(t.Key, engine.Name), engine.List(t.Offsets, engine.Name),
		l.tx.Rows(t, during), tables.Variant, cut.Variant)
	return l.tx.Insert(ctx, t, query)
}
