package messages

import (
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/tidwall/gjson"

	"healthctl/etl/cdc/change"
	"healthctl/etl/cdc/mysql"
	"healthctl/warehouse"
)

// decodeCanal reads one of Canal's flat messages, which holds rows of one table, or a statement.
func (d *Decoder) decodeCanal(m map[string]gjson.Result) (Message, error) {
	if !m["type"].Exists() {
		return Message{}, errors.New(`it is no Canal message: it has no "type"`)
	}
	if !m["data"].IsArray() {
		return d.decodeCanalStatement(m)
	}
	table, declared := d.declaredName(m["database"].Str, m["table"].Str)
	if !declared {
		return Message{}, nil
	}
	kind := m["type"].Str
	types := m["mysqlType"].Map()
	old := m["old"].Array()
	var message Message
	for n, data := range m["data"].Array() {
		columns := canalColumns(data, types)
		read := func(i int, v gjson.Result) change.Value { return canalValue(columns[i], v) }
		object := data.Map()
		values := rowOf(object, columns, read)
		row := change.Row{Shape: d.shape(table, columns), Certain: true}
		switch {
		case kind == "DELETE":
			row.Before = values
		case kind == "UPDATE" && n < len(old):
			// "old" has only the columns that changed.
			maps.Copy(object, old[n].Map())
			row.Before = rowOf(object, columns, read)
			row.After = values
		case kind == "UPDATE" || kind == "INSERT" || kind == "INIT":
			// Even an inserted row may be stored already: a topic can be replayed, or repeat its rows for a new reader.
			row.After = values
			row.Certain = false
		default:
			return Message{}, fmt.Errorf("its type %q is none of INSERT, UPDATE and DELETE", kind)
		}
		message.Rows = append(message.Rows, row)
	}
	return message, nil
}

func canalColumns(row gjson.Result, mysqlTypes map[string]gjson.Result) []warehouse.Column {
	columns := columnsOf(row)
	for i, c := range columns {
		if name := mysqlTypes[c.Name].Str; name != "" {
			columns[i].Type = mysql.Type(name)
		}
	}
	return columns
}

// canalValue converts a value. MySQL's zero date becomes NULL.
func canalValue(c warehouse.Column, v gjson.Result) change.Value {
	if strings.HasPrefix(v.Str, "0000-00-00") && c.Type != warehouse.Text {
		return change.Value{}
	}
	return valueOf(v)
}

// decodeCanalStatement reads a message without rows: DDL, or a change that was logged as a statement.
func (d *Decoder) decodeCanalStatement(m map[string]gjson.Result) (Message, error) {
	currentDatabase := m["database"].Str
	statement := m["sql"].Str
	if _, declared := d.declaredName(currentDatabase, m["table"].Str); declared && statement == "" {
		return Message{}, errors.New(`it has neither "data" nor "sql"`)
	}
	// A table that is only now created has no rows that could have changed.
	if m["type"].Str == "CREATE" {
		return Message{}, nil
	}
	var message Message
	for name := range d.Declared {
		database, table, qualified := strings.Cut(name, ".")
		if !qualified {
			database, table = currentDatabase, name
		}
		request := mysql.EffectOn(statement, currentDatabase, database, table).Resync
		if request.Reason != "" {
			request.Table = name
			message.ResyncRequests = append(message.ResyncRequests, request)
		}
	}
	return message, nil
}
