package mysql

import (
	"slices"
	"strings"

	"github.com/go-mysql-org/go-mysql/replication"
	"golang.org/x/text/encoding"

	"healthctl/etl/cdc/change"
	"healthctl/warehouse"
)

// handleRows gives the sink the rows of one event.
func (h *eventHandler) handleRows(e *replication.RowsEvent) error {
	if string(e.Table.Schema) != h.database || h.replaying() {
		return nil
	}
	table := string(e.Table.Table)
	if err := h.resyncCascaded(table, e); err != nil {
		return err
	}
	if !slices.Contains(h.tables, table) {
		return nil
	}
	if isIncomplete(e) {
		return h.resync(table, "the binlog has incomplete rows; "+
			"binlog_row_image and binlog_row_metadata must be FULL for every connection")
	}
	layout, err := h.layoutOf(e.Table)
	if err != nil {
		return err
	}
	if !slices.Contains(h.written, table) {
		h.written = append(h.written, table)
	}
	for i := 0; i < len(e.Rows); i++ {
		row := change.Row{Shape: layout.shape, Certain: true, At: h.at.offset()}
		switch e.Type() {
		case replication.EnumRowsEventTypeInsert:
			row.After = layout.convert(layout.after, e.Rows[i])
		case replication.EnumRowsEventTypeDelete:
			row.Before = layout.convert(layout.before, e.Rows[i])
		default:
			// An update is a pair of rows: the old one, and then the new one.
			row.Before = layout.convert(layout.before, e.Rows[i])
			i++
			row.After = layout.convert(layout.after, e.Rows[i])
		}
		if err := h.sink.Apply(row); err != nil {
			return err
		}
	}
	return nil
}

// isIncomplete reports whether an event lacks the names of its columns, or any of their values.
func isIncomplete(e *replication.RowsEvent) bool {
	skipsColumns := slices.ContainsFunc(e.SkippedColumns, func(skipped []int) bool { return len(skipped) > 0 })
	return len(e.Table.ColumnName) == 0 || skipsColumns || hasJSONDiff(e)
}

func hasJSONDiff(e *replication.RowsEvent) bool {
	if e.Table.JsonColumnCount() == 0 {
		return false
	}
	for _, row := range e.Rows {
		for _, v := range row {
			if _, partial := v.(*replication.JsonDiff); partial {
				return true
			}
		}
	}
	return false
}

// rowLayout is a table's columns as the binlog had them at some time.
// They are matched to the table's present columns by name, because the order may have changed since.
type rowLayout struct {
	shape   *change.Shape
	columns []loggedColumn
	// before and after are reused from row to row.
	before, after []change.Value
}

type loggedColumn struct {
	column
	// decoder converts the column's text to UTF-8. It is nil if the text needs no conversion.
	decoder *encoding.Decoder
	// members are the names of an ENUM or a SET.
	members []string
	isSet   bool
}

func (h *eventHandler) layoutOf(t *replication.TableMapEvent) (*rowLayout, error) {
	names := t.ColumnNameString()
	cached := h.layouts[t.TableID]
	if cached != nil && cached.shape.Table == string(t.Table) && len(cached.columns) == len(names) {
		return cached, nil
	}
	layout := &rowLayout{
		shape:  &change.Shape{Table: string(t.Table)},
		before: make([]change.Value, len(names)),
		after:  make([]change.Value, len(names)),
	}
	current, err := h.columns(layout.shape.Table)
	if err != nil {
		return nil, err
	}
	enums := t.EnumStrValueMap()
	sets := t.SetStrValueMap()
	for i, name := range names {
		c := loggedColumn{members: append(enums[i], sets[i]...), isSet: sets[i] != nil}
		at := slices.IndexFunc(current, func(c column) bool { return strings.EqualFold(c.Name, name) })
		if at >= 0 {
			c.column = current[at]
		} else {
			c.Column = warehouse.Column{Name: name, Type: warehouse.Text}
		}
		c.decoder, err = decoderFor(c.charset)
		if err != nil {
			return nil, err
		}
		layout.columns = append(layout.columns, c)
		layout.shape.Columns = append(layout.shape.Columns, c.Column)
	}
	h.layouts[t.TableID] = layout
	return layout, nil
}

// convert writes the values of a decoded row to into, and returns into.
func (l *rowLayout) convert(into []change.Value, row []any) []change.Value {
	for i, v := range row {
		c := &l.columns[i]
		if n, isNumber := v.(int64); isNumber && c.members != nil {
			v = c.memberNames(n)
		}
		into[i] = c.value(v)
		if c.decoder != nil && into[i].Kind == change.String {
			into[i].Text, _ = c.decoder.String(into[i].Text) // a decoder replaces what it cannot read
		}
	}
	return into
}

// memberNames returns the text of an ENUM, which the binlog counts from 1, or of a SET, which it gives as a bit mask.
func (c *loggedColumn) memberNames(n int64) string {
	if !c.isSet {
		if n < 1 || int(n) > len(c.members) {
			return ""
		}
		return c.members[n-1]
	}
	var chosen []string
	for i, name := range c.members {
		if n&(1<<i) != 0 {
			chosen = append(chosen, name)
		}
	}
	return strings.Join(chosen, ",")
}
