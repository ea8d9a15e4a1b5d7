package mysql

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"

	"healthctl/etl/cdc/change"
	"healthctl/warehouse"
)

// value returns a cell of a query or of the binlog. Both give the same for the same row.
func (c *column) value(v any) change.Value {
	switch v := v.(type) {
	case nil:
		return change.Value{}
	case string:
		return c.text(v)
	case []byte:
		return c.text(string(v))
	case int64:
		if c.base == "bit" {
			return unsigned(uint64(v))
		}
		return change.Int(v)
	case int32:
		return change.Int(int64(v))
	case int16:
		return change.Int(int64(v))
	case int8:
		return change.Int(int64(v))
	case int:
		return change.Int(int64(v))
	case uint64:
		return unsigned(v)
	case uint32:
		return change.Int(int64(v))
	case uint16:
		return change.Int(int64(v))
	case uint8:
		return change.Int(int64(v))
	case float32:
		return change.Float(float64(v))
	case float64:
		return change.Float(v)
	}
	return c.text(fmt.Sprint(v))
}

func unsigned(n uint64) change.Value {
	if n > math.MaxInt64 {
		return change.Text(strconv.FormatUint(n, 10))
	}
	return change.Int(int64(n))
}

func (c *column) text(s string) change.Value {
	switch c.Type {
	case warehouse.Date, warehouse.Timestamp, warehouse.Instant:
		// MySQL allows a zero for the month or the day, which is no date.
		if len(s) < 10 || s[5:7] == "00" || s[8:10] == "00" {
			return change.Value{}
		}
		if c.Type == warehouse.Instant {
			s += "Z"
		}
	case warehouse.Text:
		s = c.spell(s)
	default:
		if c.base == "bit" {
			n, _ := strconv.ParseUint(hex.EncodeToString([]byte(s)), 16, 64)
			return unsigned(n)
		}
	}
	return change.Text(s)
}

func (c *column) spell(s string) string {
	switch {
	case c.base == "json":
		// The server and the binlog's decoder differ in spaces, escapes and the order of keys.
		var value any
		decoder := json.NewDecoder(strings.NewReader(s))
		if decoder.UseNumber(); decoder.Decode(&value) != nil {
			return s
		}
		var out bytes.Buffer
		encoder := json.NewEncoder(&out)
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(value) // it was JSON a moment ago
		return strings.TrimSpace(out.String())
	case c.base == "time":
		if whole, fraction, _ := strings.Cut(s, "."); strings.Trim(fraction, "0") == "" {
			return whole
		}
	case c.base == "binary":
		// The binlog leaves out the padding.
		return hex.EncodeToString([]byte(s + strings.Repeat("\x00", max(0, c.width-len(s)))))
	case c.charset == "" && c.base != "uuid" && c.base != "inet6":
		return hex.EncodeToString([]byte(s))
	}
	return s
}

// decoderFor returns the decoder of a character set's bytes in the binlog; nil for UTF-8.
func decoderFor(charset string) (*encoding.Decoder, error) {
	if charset == "" || charset == "ascii" || strings.HasPrefix(charset, "utf8") {
		return nil, nil
	}
	name := map[string]string{"ucs2": "utf-16be", "utf16": "utf-16be", "utf16le": "utf-16le", "ujis": "euc-jp", "eucjpms": "euc-jp", "cp932": "sjis", "euckr": "euc-kr", "koi8r": "koi8-r"}[charset]
	if name == "" {
		name = charset
	}
	e, err := htmlindex.Get(name)
	if err != nil {
		return nil, change.Refuse(fmt.Errorf("text in the character set %s cannot be read from the binlog; convert the column to utf8mb4", charset))
	}
	return e.NewDecoder(), nil
}
