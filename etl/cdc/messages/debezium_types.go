package messages

import (
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"healthctl/etl/cdc/change"
	"healthctl/internal/calendar"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// unavailable is Debezium's placeholder for a large value that the log left out.
const unavailable = "__debezium_unavailable_value"

// unknownTimestamp is the logical type of a timestamp whose unit no schema gives.
const unknownTimestamp = "SomeTimestamp"

// field is how Debezium encodes one column.
type field struct {
	// logical is the last part of its schema's name, such as Date or Decimal.
	logical    string
	bytes      bool
	scale      int
	columnType warehouse.Type
}

func fieldOf(schema gjson.Result) field {
	name := schema.Get("name").Str
	kind := schema.Get("type").Str
	f := field{
		logical: name[strings.LastIndex(name, ".")+1:],
		bytes:   kind == "bytes",
		scale:   int(schema.Get("parameters.scale").Int()),
	}
	switch {
	case f.logical == "Decimal":
		precision := cmp.Or(schema.Get(`parameters.connect\.decimal\.precision`).Int(), warehouse.MaxDigits)
		f.columnType, _ = tables.ParseType(fmt.Sprintf("decimal(%d,%d)", precision, f.scale))
	case f.logical == "VariableScaleDecimal":
		f.columnType, _ = tables.ParseType("decimal")
	case f.logical == "Date":
		f.columnType = warehouse.Date
	case f.logical == "ZonedTimestamp":
		f.columnType = warehouse.Instant
	case strings.HasSuffix(f.logical, "Timestamp"):
		f.columnType = warehouse.Timestamp
	case strings.HasPrefix(kind, "int"):
		f.columnType = warehouse.Int
	case kind == "float" || kind == "double":
		f.columnType = warehouse.Float
	case kind == "boolean":
		f.columnType = warehouse.Bool
	case kind != "":
		f.columnType = warehouse.Text
	}
	return f
}

// declaredField derives the encoding from a column's declared type, for a message that carries no schema.
func declaredField(columnType warehouse.Type) field {
	f := field{columnType: columnType}
	_, scale, exact := columnType.Digits()
	switch {
	case exact && columnType != warehouse.Int:
		f.logical = "Decimal"
		f.scale = scale
	case columnType == warehouse.Date:
		f.logical = "Date"
	case columnType == warehouse.Timestamp:
		f.logical = unknownTimestamp
	}
	return f
}

// decodeDecimal reads a decimal whose unscaled value is a big-endian two's complement number, in base64.
func decodeDecimal(encoded string, scale int) (change.Value, bool) {
	const maxScale = 1000
	raw, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || len(raw) == 0 || scale < 0 || scale > maxScale {
		return change.Value{}, false
	}
	unscaled := new(big.Int).SetBytes(raw)
	if negative := raw[0] >= 0x80; negative {
		modulus := new(big.Int).Lsh(big.NewInt(1), uint(8*len(raw)))
		unscaled.Sub(unscaled, modulus)
	}
	divisor := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil)
	return change.Text(new(big.Rat).SetFrac(unscaled, divisor).FloatString(scale)), true
}

func (f field) read(v gjson.Result) change.Value {
	switch {
	case v.Str == unavailable || f.bytes && v.Str == base64.StdEncoding.EncodeToString([]byte(unavailable)):
		return change.Value{Kind: change.Unchanged}
	case f.logical == "VariableScaleDecimal" || f.logical == "Decimal" && v.IsObject():
		value, _ := decodeDecimal(v.Get("value").Str, int(v.Get("scale").Int()))
		return value
	case f.logical == "Decimal" && v.Type == gjson.String:
		// Without a schema, digits are taken as a plain number, which decimal.handling.mode=string writes.
		if _, err := strconv.ParseFloat(v.Str, 64); f.bytes || err != nil {
			if value, ok := decodeDecimal(v.Str, f.scale); ok {
				return value
			}
		}
	case f.bytes && v.Type == gjson.String:
		if raw, err := base64.StdEncoding.DecodeString(v.Str); err == nil {
			return change.Text(hex.EncodeToString(raw))
		}
	case f.logical == "Date" && v.Type == gjson.Number:
		return change.Text(calendar.Day(v.Int()).String())
	case f.columnType == warehouse.Timestamp && v.Type == gjson.Number:
		return change.Text(f.timestamp(v.Int()).Format(time.DateTime + ".999999"))
	}
	return valueOf(v)
}

// timestamp reads a wall-clock time that is counted as if it were UTC.
func (f field) timestamp(n int64) time.Time {
	// Where the unit is unknown, a count that would be thousands of years in milliseconds is taken as microseconds.
	const maxMillis = 1e14
	switch {
	case f.logical == "NanoTimestamp":
		return time.Unix(0, n).UTC()
	case f.logical == "MicroTimestamp" || f.logical == unknownTimestamp && max(n, -n) > maxMillis:
		return time.UnixMicro(n).UTC()
	}
	return time.UnixMilli(n).UTC()
}
