// Package messages reads change messages: Canal's, Debezium's, and plain JSON rows.
package messages

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"healthctl/etl/cdc/change"
	"healthctl/etl/cdc/mysql"
	"healthctl/warehouse"
)

// Format is a kind of message.
type Format string

// The formats.
const (
	Canal    Format = "canal"
	Debezium Format = "debezium"
	JSON     Format = "json"
)

// Decoder reads messages of one format.
type Decoder struct {
	Format Format
	// Declared gives, for each wanted table, the columns whose types the settings give.
	// Messages about other tables are passed over.
	Declared map[string][]warehouse.Column

	shapes map[string]*change.Shape
}

// Message is what one message says.
type Message struct {
	Rows           []change.Row
	ResyncRequests []change.ResyncRequest
}

// Decode reads one message. An empty one, such as the tombstone after a deletion, says nothing.
func (d *Decoder) Decode(text string) (Message, error) {
	if text = strings.TrimSpace(text); text == "" || text == "null" {
		return Message{}, nil
	}
	if !utf8.ValidString(text) || text[0] != '{' || !gjson.Valid(text) {
		return Message{}, errors.New("it is not a JSON object")
	}
	switch message := gjson.Parse(text); d.Format {
	case Canal:
		return d.canal(message.Map())
	case Debezium:
		return d.debezium(message)
	default:
		return d.plain(message)
	}
}

// wanted returns the declared name of a table, with or without its database in front.
func (d *Decoder) wanted(database, table string) (string, bool) {
	if _, declared := d.Declared[database+"."+table]; declared {
		return database + "." + table, true
	}
	_, declared := d.Declared[table]
	return table, declared
}

// shape returns the table's previous shape if the columns are the same.
func (d *Decoder) shape(table string, columns []warehouse.Column) *change.Shape {
	if d.shapes == nil {
		d.shapes = map[string]*change.Shape{}
	}
	if known := d.shapes[table]; known == nil || !slices.Equal(known.Columns, columns) {
		d.shapes[table] = &change.Shape{Table: table, Columns: columns}
	}
	return d.shapes[table]
}

// columnsOf returns the columns that any of the objects has, without types.
func columnsOf(objects ...gjson.Result) (columns []warehouse.Column) {
	for n, object := range objects {
		object.ForEach(func(key, _ gjson.Result) bool {
			if c := (warehouse.Column{Name: key.Str}); object.IsObject() && (n == 0 || !slices.Contains(columns, c)) {
				columns = append(columns, c)
			}
			return true
		})
	}
	return columns
}

func valueOf(v gjson.Result) change.Value {
	switch v.Type {
	case gjson.Null:
		return change.Value{}
	case gjson.String:
		return change.Text(v.Str)
	case gjson.Number:
		return change.Value{Kind: change.Numeral, Text: v.Raw}
	}
	return change.Text(v.Raw)
}

// rowOf returns an object's values in the order of the columns.
func rowOf(object map[string]gjson.Result, columns []warehouse.Column, read func(i int, v gjson.Result) change.Value) []change.Value {
	values := make([]change.Value, len(columns))
	for i, c := range columns {
		values[i] = read(i, object[c.Name])
	}
	return values
}

// plain reads an object that is a row. Where several tables are declared, its "table" says which.
func (d *Decoder) plain(message gjson.Result) (Message, error) {
	object, columns := message.Map(), columnsOf(message)
	table, wanted := d.wanted("", object["table"].Str)
	if len(d.Declared) == 1 && !wanted {
		for table = range d.Declared {
			wanted = true
		}
	} else if table == "" {
		return Message{}, errors.New(`it has no "table", and the source has several`)
	} else {
		columns = slices.DeleteFunc(columns, func(c warehouse.Column) bool { return c.Name == "table" })
	}
	if !wanted {
		return Message{}, nil
	}
	columns = slices.DeleteFunc(columns, func(c warehouse.Column) bool { return c.Name == "deleted" })
	row := change.Row{Shape: d.shape(table, columns), After: rowOf(object, columns, func(_ int, v gjson.Result) change.Value { return valueOf(v) })}
	if object["deleted"].Bool() {
		row.Before, row.After = row.After, nil
	}
	return Message{Rows: []change.Row{row}}, nil
}

func (d *Decoder) canal(m map[string]gjson.Result) (Message, error) {
	if !m["type"].Exists() {
		return Message{}, errors.New(`it is no Canal message: it has no "type"`)
	}
	if !m["data"].IsArray() {
		return d.canalStatement(m)
	}
	table, wanted := d.wanted(m["database"].Str, m["table"].Str)
	if !wanted {
		return Message{}, nil
	}
	var message Message
	types, old := m["mysqlType"].Map(), m["old"].Array()
	for n, data := range m["data"].Array() {
		columns := columnsOf(data)
		for i, c := range columns {
			if is := types[c.Name].Str; is != "" {
				columns[i].Type = mysql.Type(is)
			}
		}
		read := func(i int, v gjson.Result) change.Value {
			if strings.HasPrefix(v.Str, "0000-00-00") && columns[i].Type != warehouse.Text {
				return change.Value{}
			}
			return valueOf(v)
		}
		object := data.Map()
		row := change.Row{Shape: d.shape(table, columns), After: rowOf(object, columns, read), Certain: true}
		switch kind := m["type"].Str; {
		case kind == "DELETE":
			row.Before, row.After = row.After, nil
		case kind == "UPDATE" && n < len(old):
			// "old" has only what changed.
			for name, value := range old[n].Map() {
				object[name] = value
			}
			row.Before = rowOf(object, columns, read)
		case kind == "UPDATE" || kind == "INSERT" || kind == "INIT":
			// A topic may be replayed, or repeat its rows for a new reader.
			row.Certain = false
		default:
			return Message{}, fmt.Errorf("its type %q is none of INSERT, UPDATE and DELETE", kind)
		}
		message.Rows = append(message.Rows, row)
	}
	return message, nil
}

// canalStatement reads a message without rows: DDL, or a change that was logged as a statement.
func (d *Decoder) canalStatement(m map[string]gjson.Result) (message Message, err error) {
	database, statement := m["database"].Str, m["sql"].Str
	if _, wanted := d.wanted(database, m["table"].Str); wanted && statement == "" {
		return message, errors.New(`it has neither "data" nor "sql"`)
	}
	for declared := range d.Declared {
		home, table, qualified := strings.Cut(declared, ".")
		if !qualified {
			home, table = database, declared
		}
		// A table that is only now made has no rows to doubt.
		if doubt := mysql.EffectOn(statement, database, home, table).Doubt; doubt.Reason != "" && m["type"].Str != "CREATE" {
			doubt.Table = declared
			message.ResyncRequests = append(message.ResyncRequests, doubt)
		}
	}
	return message, nil
}

// Deliver hands a message to a sink, or has it rejected if it cannot be read.
func (d *Decoder) Deliver(raw change.Origin, sink change.Applier) error {
	message, err := d.Decode(raw.Text)
	if err != nil {
		return sink.Reject(raw, err)
	}
	for _, row := range message.Rows {
		row.Origin = &raw
		if err := sink.Apply(row); err != nil {
			return err
		}
	}
	for _, doubt := range message.ResyncRequests {
		doubt.Origin = &raw
		if err := sink.RequestResync(doubt); err != nil {
			return err
		}
	}
	return nil
}
