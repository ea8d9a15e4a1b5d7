package messages

import (
	"cmp"
	"crypto/md5"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"healthctl/etl/cdc/change"
	"healthctl/internal/calendar"
	"healthctl/internal/engine"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// unavailable is Debezium's placeholder for a large value that the log left out.
const unavailable = "__debezium_unavailable_value"

// placeholders are the forms that it takes in JSON, in columns of other types than text.
var placeholders = func() []string {
	quoted := strconv.Quote(unavailable)
	numbers := engine.List([]byte(unavailable), func(b byte) string { return strconv.Itoa(int(b)) })
	// An array of UUIDs gets the one that Java derives from the placeholder as a name.
	id := md5.Sum([]byte(unavailable))
	id[6] = id[6]&0x0f | 0x30
	id[8] = id[8]&0x3f | 0x80
	encoded := strconv.Quote(base64.StdEncoding.EncodeToString([]byte(unavailable)))
	return []string{
		quoted,
		encoded,
		"[" + quoted + "]",
		"[" + encoded + "]",
		"[" + strings.ReplaceAll(numbers, " ", "") + "]",
		fmt.Sprintf(`["%x-%x-%x-%x-%x"]`, id[:4], id[4:6], id[6:8], id[8:10], id[10:]),
		"{" + quoted + ":" + quoted + "}",
		strconv.Quote("{" + quoted + ":" + quoted + "}"),
	}
}()

func isPlaceholder(v gjson.Result) bool {
	const maxLength = 1000
	if len(v.Raw) < len(unavailable) || len(v.Raw) > maxLength {
		return false
	}
	if v.Type == gjson.JSON {
		v = v.Get("@ugly")
	}
	return slices.Contains(placeholders, v.Raw)
}

// timeUnits gives the unit in which each logical type counts a time of day.
var timeUnits = map[string]time.Duration{
	"Time":      time.Millisecond,
	"MicroTime": time.Microsecond,
	"NanoTime":  time.Nanosecond,
}

var millisecondTime = regexp.MustCompile(`\(\s*[0-3]\s*\)`)

// logicalTime returns the logical type that a connector gives, by default, to a column of a type such as time(3).
func logicalTime(declaredType, connector string) string {
	if connector == "postgresql" && millisecondTime.MatchString(declaredType) {
		return "Time"
	}
	return "MicroTime"
}

// formatTime writes a time of day as MySQL and PostgreSQL do. MySQL's may be negative, or over 24 hours.
func formatTime(d time.Duration) string {
	sign := ""
	if d < 0 {
		sign = "-"
	}
	d = d.Abs()
	return fmt.Sprintf("%s%02d:%s", sign, d/time.Hour, time.Time{}.Add(d%time.Hour).Format("04:05.999999"))
}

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
	case timeUnits[f.logical] != 0:
		f.columnType = warehouse.Text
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
func declaredField(columnType warehouse.Type, stringDecimals bool) field {
	f := field{columnType: columnType}
	_, scale, exact := columnType.Digits()
	switch {
	case exact && columnType != warehouse.Int && !stringDecimals:
		f.logical = "Decimal"
		f.scale = scale
	case columnType == warehouse.Date:
		f.logical = "Date"
	}
	return f
}

// decodeDecimal reads a decimal whose unscaled value is a big-endian two's complement number, in base64.
func decodeDecimal(encoded string, scale int) (change.Value, error) {
	const maxScale = 1000
	raw, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || len(raw) == 0 || scale < 0 || scale > maxScale {
		return change.Value{}, fmt.Errorf("%.40q is no decimal in base64; "+
			"if the connector's decimal.handling.mode is string, "+
			"give the source or the table `decimals: string`", encoded)
	}
	unscaled := new(big.Int).SetBytes(raw)
	if negative := raw[0] >= 0x80; negative {
		modulus := new(big.Int).Lsh(big.NewInt(1), uint(8*len(raw)))
		unscaled.Sub(unscaled, modulus)
	}
	divisor := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil)
	return change.Text(new(big.Rat).SetFrac(unscaled, divisor).FloatString(scale)), nil
}

func (f field) read(v gjson.Result) (change.Value, error) {
	switch {
	case v.Type == gjson.Null:
		return change.Value{}, nil
	case isPlaceholder(v):
		return change.Value{Kind: change.Unchanged}, nil
	case f.logical == "VariableScaleDecimal" || f.logical == "Decimal" && v.IsObject():
		return decodeDecimal(v.Get("value").Str, int(v.Get("scale").Int()))
	case f.logical == "Decimal" && v.Type == gjson.String && !strings.Contains(v.Str, "."):
		// Base64 has no point. It may well be all digits.
		return decodeDecimal(v.Str, f.scale)
	case f.bytes && v.Type == gjson.String:
		if raw, err := base64.StdEncoding.DecodeString(v.Str); err == nil {
			return change.Text(hex.EncodeToString(raw)), nil
		}
	case v.Type != gjson.Number:
	case f.logical == "Date":
		return change.Text(calendar.Day(v.Int()).String()), nil
	case timeUnits[f.logical] != 0:
		return change.Text(formatTime(time.Duration(v.Int()) * timeUnits[f.logical])), nil
	case f.columnType == warehouse.Timestamp:
		at, err := f.timestamp(v.Int())
		return change.Text(at.Format(time.DateTime + ".999999")), err
	}
	return valueOf(v), nil
}

// logicalTimestamp returns the logical type of a column that is declared as timestamp(3), timestamp(6) or the like.
func logicalTimestamp(declared string) string {
	_, precision, given := strings.Cut(declared, "(")
	switch {
	case !given:
		return unknownTimestamp
	case precision < "4":
		return "Timestamp"
	default:
		return "MicroTimestamp"
	}
}

// timestamp reads a wall-clock time that is counted as if it were UTC.
func (f field) timestamp(n int64) (time.Time, error) {
	switch f.logical {
	case "NanoTimestamp":
		return time.Unix(0, n).UTC(), nil
	case "MicroTimestamp":
		return time.UnixMicro(n).UTC(), nil
	case unknownTimestamp:
		return timestampOfUnknownUnit(n)
	default:
		return time.UnixMilli(n).UTC(), nil
	}
}

// timestampOfUnknownUnit takes milliseconds if they give a usual year, or the year 9999 that stands for "never".
// It takes microseconds if milliseconds give no year at all.
func timestampOfUnknownUnit(n int64) (time.Time, error) {
	inMillis := time.UnixMilli(n).UTC()
	switch year := inMillis.Year(); {
	case 1000 <= year && year <= 3000, year == 9999, year == 1:
		return inMillis, nil
	case year < 1 || year > 9999:
		return time.UnixMicro(n).UTC(), nil
	default:
		return time.Time{}, fmt.Errorf("%d may count milliseconds or microseconds; "+
			"declare the column with its precision at the source, as timestamp(3) or timestamp(6)", n)
	}
}
