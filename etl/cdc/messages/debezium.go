package messages

import (
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"healthctl/etl/cdc/change"
	"healthctl/internal/calendar"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

const unavailable = "__debezium_unavailable_value"

// field is how Debezium encodes one column.
type field struct {
	// logical is the end of its schema's name, such as Date or Decimal.
	logical string
	bytes   bool
	scale   int
	is      warehouse.Type
}

func fieldOf(schema gjson.Result) field {
	name, kind := schema.Get("name").Str, schema.Get("type").Str
	f := field{logical: name[strings.LastIndex(name, ".")+1:], bytes: kind == "bytes", scale: int(schema.Get("parameters.scale").Int())}
	switch {
	case f.logical == "Decimal":
		f.is, _ = tables.ParseType(fmt.Sprintf("decimal(%d,%d)", cmp.Or(schema.Get(`parameters.connect\.decimal\.precision`).Int(), warehouse.MaxDigits), f.scale))
	case f.logical == "VariableScaleDecimal":
		f.is, _ = tables.ParseType("decimal")
	case f.logical == "Date":
		f.is = warehouse.Date
	case f.logical == "ZonedTimestamp":
		f.is = warehouse.Instant
	case strings.HasSuffix(f.logical, "Timestamp"):
		f.is = warehouse.Timestamp
	case strings.HasPrefix(kind, "int"):
		f.is = warehouse.Int
	case kind == "float" || kind == "double":
		f.is = warehouse.Float
	case kind == "boolean":
		f.is = warehouse.Bool
	case kind != "":
		f.is = warehouse.Text
	}
	return f
}

// declaredField stands in for a schema that the message does not carry.
func declaredField(is warehouse.Type) field {
	if _, scale, exact := is.Digits(); exact && is != warehouse.Int {
		return field{logical: "Decimal", scale: scale, is: is}
	}
	return field{logical: map[warehouse.Type]string{warehouse.Date: "Date", warehouse.Timestamp: "SomeTimestamp"}[is], is: is}
}

// decimal spells the base64 of a big-endian signed whole number.
func decimal(encoded string, scale int) (change.Value, bool) {
	raw, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || len(raw) == 0 || scale < 0 || scale > 1000 {
		return change.Value{}, false
	}
	n := new(big.Int).SetBytes(raw)
	if raw[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(raw))))
	}
	return change.Text(new(big.Rat).SetFrac(n, new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil)).FloatString(scale)), true
}

func (f field) read(v gjson.Result) change.Value {
	switch {
	case v.Str == unavailable || f.bytes && v.Str == base64.StdEncoding.EncodeToString([]byte(unavailable)):
		return change.Value{Kind: change.Unchanged}
	case f.logical == "VariableScaleDecimal" || f.logical == "Decimal" && v.IsObject():
		value, _ := decimal(v.Get("value").Str, int(v.Get("scale").Int()))
		return value
	case f.logical == "Decimal" && v.Type == gjson.String:
		// Without a schema, digits are taken as decimal.handling.mode=string wrote them.
		if _, err := strconv.ParseFloat(v.Str, 64); f.bytes || err != nil {
			if value, ok := decimal(v.Str, f.scale); ok {
				return value
			}
		}
	case f.bytes && v.Type == gjson.String:
		if raw, err := base64.StdEncoding.DecodeString(v.Str); err == nil {
			return change.Text(hex.EncodeToString(raw))
		}
	case f.logical == "Date" && v.Type == gjson.Number:
		return change.Text(calendar.Day(v.Int()).String())
	case f.is == warehouse.Timestamp && v.Type == gjson.Number:
		return change.Text(f.clock(v.Int()).Format(time.DateTime + ".999999"))
	}
	return valueOf(v)
}

// clock reads a wall-clock time that is counted as if it were UTC.
func (f field) clock(n int64) time.Time {
	const mostMillis = 1e14
	switch {
	case f.logical == "NanoTimestamp":
		return time.Unix(0, n).UTC()
	case f.logical == "MicroTimestamp" || f.logical == "SomeTimestamp" && max(n, -n) > mostMillis:
		return time.UnixMicro(n).UTC()
	}
	return time.UnixMilli(n).UTC()
}

func (d *Decoder) debezium(message gjson.Result) (Message, error) {
	envelope := message.Map()
	schema := envelope["schema"]
	if payload, wrapped := envelope["payload"]; wrapped && payload.Type == gjson.Null {
		return Message{}, nil
	} else if wrapped {
		envelope = payload.Map()
	}
	op, source := envelope["op"].Str, envelope["source"].Map()
	if op == "" && !envelope["ddl"].Exists() {
		return Message{}, errors.New(`it is no Debezium change: it has no "op"`)
	}
	table, wanted := d.wanted(cmp.Or(source["schema"].Str, source["db"].Str), source["table"].Str)
	before, after := envelope["before"], envelope["after"]
	switch {
	case !wanted || op == "" || op == "m":
		return Message{}, nil
	case op == "t":
		return Message{ResyncRequests: []change.ResyncRequest{{Table: table, Reason: "it was emptied by TRUNCATE", Archives: true, Truncates: true}}}, nil
	case op == "d" && !before.IsObject():
		return Message{}, fmt.Errorf("its delete names no row; run: ALTER TABLE %s REPLICA IDENTITY FULL", table)
	case op != "d" && (!after.IsObject() || !slices.Contains([]string{"c", "r", "u"}, op)):
		return Message{}, fmt.Errorf(`its op %q is unknown, or it has no "after"`, op)
	}
	columns := columnsOf(after, before)
	fields := d.fields(table, schema, columns)
	read := func(i int, v gjson.Result) change.Value { return fields[i].read(v) }
	// An old row may be only a key, with made-up values in the other columns.
	row := change.Row{Shape: d.shape(table, columns), Certain: source["connector"].Str == "mysql" && before.IsObject()}
	if before.IsObject() {
		row.Before = rowOf(before.Map(), columns, read)
	}
	if op != "d" {
		row.After = rowOf(after.Map(), columns, read)
	}
	return Message{Rows: []change.Row{row}}, nil
}

// fields returns how each column is encoded, and sets the types that follow from that.
func (d *Decoder) fields(table string, schema gjson.Result, columns []warehouse.Column) []field {
	described := map[string]gjson.Result{}
	for _, f := range schema.Get(`fields.#(field=="after").fields`).Array() {
		described[f.Get("field").Str] = f
	}
	fields := make([]field, len(columns))
	for i, c := range columns {
		if f, known := described[c.Name]; known {
			fields[i] = fieldOf(f)
		} else if at := slices.IndexFunc(d.Declared[table], func(o warehouse.Column) bool { return strings.EqualFold(o.Name, c.Name) }); at >= 0 {
			fields[i] = declaredField(d.Declared[table][at].Type)
		}
		columns[i].Type = fields[i].is
	}
	return fields
}
