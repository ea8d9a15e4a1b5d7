package mysql

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math"
	"net/netip"
	"strconv"
	"strings"

	"healthctl/etl/cdc/change"
	"healthctl/warehouse"
)

// value converts a value from a query or from the binlog. For the same row, both must give the same result.
func (c *column) value(v any) change.Value {
	switch v := v.(type) {
	case nil:
		return change.Value{}
	case string:
		return c.text(v)
	case []byte:
		return c.text(string(v))
	case int64:
		if c.dataType == "bit" {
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
		s = c.format(s)
	default:
		if c.dataType == "bit" {
			n, _ := strconv.ParseUint(hex.EncodeToString([]byte(s)), 16, 64)
			return unsigned(n)
		}
	}
	return change.Text(s)
}

// format returns the one form in which a value is stored as text, whether it came from a query or from the binlog.
func (c *column) format(s string) string {
	switch {
	case c.dataType == "json":
		return normalizeJSON(s)
	case c.dataType == "time":
		whole, fraction, _ := strings.Cut(s, ".")
		if strings.Trim(fraction, "0") == "" {
			return whole
		}
	case c.dataType == "binary":
		// The binlog leaves out the padding.
		padding := strings.Repeat("\x00", max(0, c.width-len(s)))
		return hex.EncodeToString([]byte(s + padding))
	case c.dataType == "inet6":
		if address, err := netip.ParseAddr(s); err == nil {
			return address.String()
		}
	case c.isBinary():
		return hex.EncodeToString([]byte(s))
	}
	return s
}

// isBinary reports whether a column that is stored as text holds bytes.
func (c *column) isBinary() bool {
	return c.Charset == "" && c.dataType != "json" && c.dataType != "time" && packedLengths[c.dataType] == 0
}

// packedLengths has MariaDB's types that a query gives as text, and the binlog as so many bytes.
var packedLengths = map[string]int{"uuid": 16, "inet6": 16, "inet4": 4}

// unpack returns the text of such a value. The binlog leaves out the zeros at its end.
func (c *loggedColumn) unpack(packed string) string {
	b := make([]byte, c.packedLength)
	copy(b, packed)
	if c.dataType == "uuid" {
		return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
	}
	address, _ := netip.AddrFromSlice(b)
	return address.String()
}

// normalizeJSON is needed because the server and the binlog's decoder differ in spaces, escapes and the order of keys.
func normalizeJSON(s string) string {
	decoder := json.NewDecoder(strings.NewReader(s))
	decoder.UseNumber()
	var value any
	if decoder.Decode(&value) != nil {
		return s
	}
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // a decoded value can always be encoded
	return strings.TrimSpace(out.String())
}
