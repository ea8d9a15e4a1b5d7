package format

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"healthctl/internal/calendar"
)

// Kind says what a file's format knows about the value of a cell.
type Kind uint8

// The kinds of cell. Those that have no value come first, so Kind > KindNull means that there is one.
const (
	KindEmpty     Kind = iota
	KindUnchanged      // a large value that an update did not touch, and a database's log left out
	KindNull           // JSON's null, which clears a stored value
	KindText           // Text, written in any way that its author chose
	KindNumber         // Text is a number in JSON's notation
	KindString         // Text comes from a database, and means exactly what it says
	KindWhole          // N, with its last Scale digits after the point
	KindFloat          // N holds the bits of a float64
	KindDate           // N days since 1970
	KindClock          // N microseconds on a local clock
	KindInstant        // N microseconds on the UTC clock
	KindLength         // N microseconds, in the place of a row's end
)

// Cell is one value of a record. Its Kind says which of the other fields hold the value.
type Cell struct {
	Text  string
	N     int64
	Kind  Kind
	Scale uint8
}

// TextCell returns the cell for a field of text, without the spaces around it.
func TextCell(s string) Cell {
	s = strings.TrimSpace(s)
	if s == "" {
		return Cell{}
	}
	return Cell{Kind: KindText, Text: s}
}

// FloatCell returns the cell for a floating-point number.
func FloatCell(f float64) Cell { return Cell{Kind: KindFloat, N: int64(math.Float64bits(f))} }

// Float returns the value of a cell of KindFloat.
func (c *Cell) Float() float64 { return math.Float64frombits(uint64(c.N)) }

// Number returns the value of a cell of KindWhole or KindFloat.
func (c *Cell) Number() float64 {
	switch {
	case c.Kind == KindFloat:
		return c.Float()
	case c.Scale == 0:
		return float64(c.N)
	}
	return float64(c.N) / math.Pow10(int(c.Scale))
}

func (c *Cell) String() string {
	if c.Kind < KindWhole {
		return c.Text
	}
	return c.format()
}

// format returns the text of a value that the cell holds as a number. It is apart so that String can be inlined.
func (c *Cell) format() string {
	switch c.Kind {
	case KindWhole:
		if c.Scale > 0 {
			return decimal128.FromI64(c.N).ToString(int32(c.Scale))
		}
		return strconv.FormatInt(c.N, 10)
	case KindFloat:
		return strconv.FormatFloat(c.Float(), 'f', -1, 64)
	case KindDate:
		return calendar.Day(c.N).String()
	case KindClock:
		return calendar.Micros(c.N).Time().Format("2006-01-02 15:04:05.999999")
	case KindInstant:
		return calendar.Micros(c.N).Time().Format(time.RFC3339Nano)
	case KindLength:
		return (time.Duration(c.N) * time.Microsecond).String()
	}
	return c.Text
}

// InstantCell returns the cell for an instant.
func InstantCell(at calendar.Micros) Cell { return Cell{Kind: KindInstant, N: int64(at)} }
