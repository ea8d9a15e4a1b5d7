package history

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
	"healthctl/etl/input"
	"healthctl/etl/parse"
	"healthctl/internal/calendar"
	"healthctl/internal/engine"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// EventKey finds a stored event that has no id, without naming its user.
type EventKey struct {
	// Line is where it stands in its file.
	Line    int64           `json:"line"`
	At      calendar.Micros `json:"at"`
	Variant warehouse.Value `json:"variant"`
}

// loadedLines counts the lines in the first length bytes of a file. The last
// of them does not count if it was incomplete then, and has been continued since.
func loadedLines(s input.File, length int64, encodingName string) (int64, error) {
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

// Appended says how to read a file that has grown, so that its new lines are read as the earlier ones were.
type Appended struct {
	// LoadedLines counts the lines at the start of the file that are loaded already.
	LoadedLines int64
	// Table stands for the option --table. The file may have been rotated to a name that does not say its table.
	Table string
	// LastEvent is the last loaded event without an id, or nil. If the load takes a row from its line,
	// that line was incomplete before, and the load must delete the event.
	LastEvent *EventKey
	// DateOrder and Decimal are what the loaded lines have shown.
	DateOrder parse.Finding[parse.DateOrder]
	Decimal   parse.Finding[parse.DecimalMark]
}

func appendedTo(prefix match, f candidate) (*Appended, error) {
	lines, err := loadedLines(f.file, prefix.length, f.Encoding)
	if err != nil {
		return nil, err
	}
	a := &Appended{
		LoadedLines: lines,
		Table:       f.Table,
		LastEvent:   prefix.LastEvent,
		DateOrder:   prefix.DateOrder,
		Decimal:     prefix.Decimal,
	}
	if f.hint == "" {
		a.Table = prefix.Hint
	}
	return a, nil
}

// Delete removes the event that was stored from an incomplete line, once the complete line has replaced it.
func (k EventKey) Delete(ctx context.Context, tx *warehouse.Tx) error {
	t := tables.Events
	during := warehouse.Region{}.During(warehouse.Span{First: k.At, Last: k.At})
	query := fmt.Sprintf("SELECT %s, day, %s, true AS _deleted FROM (%s) WHERE %s = %d",
		engine.List(t.Key, engine.Name), engine.List(t.Offsets, engine.Name),
		tx.Rows(t, during), tables.Variant, k.Variant)
	return tx.Insert(ctx, t, query)
}
