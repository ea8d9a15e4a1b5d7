// Package segment turns the calls of Segment's HTTP API into rows: track into events, and identify into users.
//
// It imports etl, the warehouse and internal.
package segment

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"healthctl/etl"
	"healthctl/etl/load"
	"healthctl/internal/calendar"
	"healthctl/internal/naming"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// Type is the kind of a call.
type Type string

// The calls that are stored. Page and screen calls are events of those names.
const (
	Track    Type = "track"
	Identify Type = "identify"
	Page     Type = "page"
	Screen   Type = "screen"
)

// The calls that are accepted, and not stored.
const (
	Group Type = "group"
	Alias Type = "alias"
)

// Batch stands for a list of calls, of which each gives its own type.
const Batch Type = ""

// errNotKept marks a call that is valid, and that the warehouse has no place for.
var errNotKept = errors.New("not kept")

// maxCallBytes is Segment's own limit.
const maxCallBytes = 32 << 10

// WriteKey returns the key in a request's body, if it has one.
func WriteKey(body []byte) string { return gjson.GetBytes(body, "writeKey").Str }

// Calls is the rows of one request.
type Calls struct {
	users, events rows
	rejects       []etl.Reject
	// skipped counts those of the rejects that are valid calls.
	skipped int64

	receivedAt  calendar.Micros
	batchSentAt gjson.Result
}

// Skipped returns how many of the calls are valid but not kept. Load counts them among the rejected.
func (c *Calls) Skipped() int64 { return c.skipped }

// rows is JSON Lines, with the position in the request of each line's call, from 1.
type rows struct {
	bytes.Buffer
	calls []int64
}

// Read reads one call of a type, or a batch, that was received now.
func Read(body []byte, kind Type, now time.Time) (*Calls, error) {
	root := gjson.ParseBytes(body)
	if !utf8.Valid(body) || !json.Valid(body) || !root.IsObject() {
		return nil, errors.New("the body must be one JSON object, in UTF-8")
	}
	list := []gjson.Result{root}
	if kind == Batch {
		batch := root.Get("batch")
		if !batch.IsArray() {
			return nil, errors.New(`the body must have a list of calls under "batch"`)
		}
		list = batch.Array()
	}
	c := &Calls{receivedAt: calendar.At(now), batchSentAt: root.Get("sentAt")}
	for i, call := range list {
		err := c.add(call, cmp.Or(kind, Type(call.Get("type").Str)), int64(i+1))
		if err != nil {
			c.rejects = append(c.rejects, etl.Reject{Line: int64(i + 1), Reason: err.Error()})
		}
		if errors.Is(err, errNotKept) {
			c.skipped++
		}
	}
	return c, nil
}

func isID(v gjson.Result) bool { return v.Type == gjson.Number || v.Str != "" }

func (c *Calls) add(call gjson.Result, kind Type, position int64) error {
	user := call.Get("userId")
	switch {
	case kind == Group || kind == Alias:
		return fmt.Errorf("calls of the type %q are %w", kind, errNotKept)
	case !slices.Contains([]Type{Track, Identify, Page, Screen}, kind):
		return fmt.Errorf("its type %.40q is none of track, identify, page, screen, group and alias", kind)
	case !isID(user) && isID(call.Get("anonymousId")):
		return fmt.Errorf("it has no userId; calls with only an anonymousId are %w", errNotKept)
	case !isID(user):
		return errors.New("it has no userId")
	case len(call.Raw) > maxCallBytes:
		return errors.New("the call is larger than 32 KiB, which is the limit")
	case kind == Identify:
		return c.users.add(position, tables.Users, call.Get("traits"), column{tables.SSOID, user.Raw})
	default:
		return c.addEvent(call, kind, position)
	}
}

func (c *Calls) addEvent(call gjson.Result, kind Type, position int64) error {
	name := call.Get("event")
	if kind != Track {
		name = gjson.Parse(`"` + string(kind) + `"`)
	}
	if name.Str == "" {
		return errors.New("it names no event")
	}
	id := call.Get("messageId")
	if id.Type == gjson.JSON {
		return errors.New("its messageId is not text")
	}
	own := []column{
		{tables.SSOID, call.Get("userId").Raw},
		{"name", name.Raw},
		{"ts", c.eventTime(call)},
		{"id", cmp.Or(id.Raw, "null")},
	}
	if kind != Track {
		own = append(own, pageColumns(call, kind)...)
	}
	return c.events.add(position, tables.Events, call.Get("properties"), own...)
}

// pageColumns returns the name and the category of a page or a screen, as the properties of those names, which
// is where some libraries repeat them. If such a property has another value, they get a column such as page_name.
func pageColumns(call gjson.Result, kind Type) (columns []column) {
	properties := map[string]gjson.Result{}
	for key, value := range call.Get("properties").Map() {
		properties[columnName(tables.Events, key)] = value
	}
	for _, field := range []string{"name", "category"} {
		value := call.Get(field)
		if value.String() == "" {
			continue
		}
		for _, name := range []string{columnName(tables.Events, field), string(kind) + "_" + field} {
			property, taken := properties[name]
			if !taken {
				columns = append(columns, column{name, value.Raw})
			}
			if !taken || property.String() == value.String() {
				break
			}
		}
	}
	return columns
}

// column is a column that the call itself fills, with its value as JSON.
type column struct{ name, value string }

// isReserved reports whether a property with this name would replace one of the row's own columns, or delete the row.
func isReserved(t *warehouse.Table, name string) bool {
	name = strings.ReplaceAll(name, "_", "")
	return name == tables.SSOID || name == "deleted" || t == tables.Events && t.Index(name) >= 0
}

// columnName returns the column that holds a property or a trait.
func columnName(t *warehouse.Table, property string) string {
	name := naming.Column(property)
	if isReserved(t, name) {
		return naming.PropertyPrefix + name
	}
	return name
}

// add writes a row of its own columns and some properties.
func (r *rows) add(position int64, t *warehouse.Table, properties gjson.Result, own ...column) error {
	if properties.Type != gjson.Null && !properties.IsObject() {
		return errors.New("its properties or traits are not an object")
	}
	var members []string
	for _, c := range own {
		members = append(members, `"`+c.name+`":`+c.value)
	}
	for key, value := range properties.ForEach {
		if !properties.IsObject() {
			break
		}
		name := columnName(t, key.Str)
		quoted := `"` + name + `"`
		if t == tables.Users && t.AttributeName(name) == tables.OptOut {
			// Two spellings must stay two keys, so that an opt-out in either counts.
			quoted = key.Raw
		}
		members = append(members, quoted+":"+value.Raw)
	}
	if err := json.Compact(&r.Buffer, []byte("{"+strings.Join(members, ",")+"}")); err != nil {
		return err
	}
	r.calls = append(r.calls, position)
	return r.WriteByte('\n')
}

// Load stores the rows, the users first. A bad call is rejected alone, and its line is its position in the request.
func (c *Calls) Load(ctx context.Context, uploads *etl.Uploads, once etl.Idempotency) (etl.FileResult, error) {
	total := etl.FileResult{Result: load.Result{FirstRejects: c.rejects, Rejected: int64(len(c.rejects))}}
	parts := []struct {
		table *warehouse.Table
		rows  *rows
	}{{tables.Users, &c.users}, {tables.Events, &c.events}}
	for _, part := range parts {
		if len(part.rows.calls) == 0 {
			continue
		}
		result, err := uploads.Load(ctx, etl.Upload{
			ReadOptions: etl.ReadOptions{Table: part.table.Name},
			Content:     part.rows.Bytes(),
			Live:        true,
			Idempotency: once,
		})
		if err != nil {
			return total, err
		}
		total.Rows += result.Rows
		total.Rejected += result.Rejected
		total.Erased += result.Erased
		for _, reject := range result.FirstRejects {
			reject.Line = part.rows.calls[reject.Line-1]
			total.FirstRejects = append(total.FirstRejects, reject)
		}
	}
	slices.SortFunc(total.FirstRejects, func(a, b etl.Reject) int { return cmp.Compare(a.Line, b.Line) })
	total.FirstRejects = total.FirstRejects[:min(len(total.FirstRejects), etl.UploadRejects)]
	return total, nil
}
