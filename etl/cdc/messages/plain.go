package messages

import (
	"errors"
	"slices"

	"github.com/tidwall/gjson"

	"healthctl/etl/cdc/change"
	"healthctl/warehouse"
)

// decodePlain reads an object that is a row. Where several tables are declared, its "table" says which.
func (d *Decoder) decodePlain(message gjson.Result) (Message, error) {
	object := message.Map()
	columns := columnsOf(message)
	table, declared := d.find("", object["table"].Str)
	switch {
	case len(d.Declared) == 1 && !declared:
		// The row belongs to the only table, and any "table" in it is an ordinary column.
		for only := range d.Declared {
			table.name = only
		}
	case table.name == "":
		return Message{}, errors.New(`it has no "table", and the source has several`)
	case !declared:
		return Message{}, nil
	default:
		columns = withoutColumn(columns, "table")
	}
	columns = withoutColumn(columns, "deleted")
	values := rowOf(object, columns, func(_ int, v gjson.Result) change.Value { return valueOf(v) })
	row := change.Row{Shape: d.shape(table, columns)}
	if object["deleted"].Bool() {
		row.Before = values
	} else {
		row.After = values
	}
	return Message{Rows: []change.Row{row}}, nil
}

func withoutColumn(columns []warehouse.Column, name string) []warehouse.Column {
	return slices.DeleteFunc(columns, func(c warehouse.Column) bool { return c.Name == name })
}
