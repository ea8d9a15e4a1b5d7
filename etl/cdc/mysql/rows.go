package mysql

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/go-mysql-org/go-mysql/replication"
	"golang.org/x/text/encoding"

	"healthctl/etl/cdc/change"
	"healthctl/warehouse"
)

// layout is a table's columns as the binlog had them at some time. They are
// known by the names in the log, since today's order may be another.
type layout struct {
	shape   *change.Shape
	columns []loggedColumn
	// before and after are reused from row to row.
	before, after []change.Value
}

type loggedColumn struct {
	column
	decoder *encoding.Decoder
	// members are the names of an ENUM or a SET.
	members []string
	isSet   bool
}

func (f *follower) layoutOf(t *replication.TableMapEvent) (*layout, error) {
	names := t.ColumnNameString()
	if l := f.layouts[t.TableID]; l != nil && l.shape.Table == string(t.Table) && len(l.columns) == len(names) {
		return l, nil
	}
	l := &layout{shape: &change.Shape{Table: string(t.Table)}, before: make([]change.Value, len(names)), after: make([]change.Value, len(names))}
	present, _, err := f.server.columns(f.ctx, l.shape.Table)
	if err != nil {
		return nil, err
	}
	enums, sets := t.EnumStrValueMap(), t.SetStrValueMap()
	for i, name := range names {
		c := loggedColumn{column: column{Column: warehouse.Column{Name: name, Type: warehouse.Text}}, members: append(enums[i], sets[i]...), isSet: sets[i] != nil}
		if at := slices.IndexFunc(present, func(p column) bool { return strings.EqualFold(p.Name, name) }); at >= 0 {
			c.column = present[at]
		}
		if c.decoder, err = decoderFor(c.charset); err != nil {
			return nil, err
		}
		l.columns, l.shape.Columns = append(l.columns, c), append(l.shape.Columns, c.Column)
	}
	f.layouts[t.TableID] = l
	return l, nil
}

func (c *loggedColumn) member(n int64) string {
	if !c.isSet && (n < 1 || int(n) > len(c.members)) {
		return ""
	} else if !c.isSet {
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

func (l *layout) fill(into []change.Value, row []any) []change.Value {
	for i, v := range row {
		c := &l.columns[i]
		if n, isNumber := v.(int64); isNumber && c.members != nil {
			v = c.member(n)
		}
		if into[i] = c.value(v); c.decoder != nil && into[i].Kind == change.Spelled {
			into[i].Text, _ = c.decoder.String(into[i].Text) // decoders replace what they cannot read
		}
	}
	return into
}

func (f *follower) rows(e *replication.RowsEvent) error {
	table := string(e.Table.Table)
	if string(e.Table.Schema) != f.server.config.DBName || f.replaying() {
		return nil
	}
	if err := f.cascade(table, e); err != nil || !slices.Contains(f.server.tables, table) {
		return err
	}
	if len(e.Table.ColumnName) == 0 || slices.ContainsFunc(e.SkippedColumns, func(skipped []int) bool { return len(skipped) > 0 }) || hasJSONDiff(e) {
		return f.doubt(change.ResyncRequest{Table: table, Reason: "the binlog has incomplete rows; binlog_row_image and binlog_row_metadata must be FULL for every connection"})
	}
	l, err := f.layoutOf(e.Table)
	if err != nil {
		return err
	}
	if !slices.Contains(f.written, table) {
		f.written = append(f.written, table)
	}
	for i := 0; i < len(e.Rows); i++ {
		row := change.Row{Shape: l.shape, Certain: true, At: f.at.offset()}
		switch e.Type() {
		case replication.EnumRowsEventTypeInsert:
			row.After = l.fill(l.after, e.Rows[i])
		case replication.EnumRowsEventTypeDelete:
			row.Before = l.fill(l.before, e.Rows[i])
		default:
			row.Before, row.After = l.fill(l.before, e.Rows[i]), l.fill(l.after, e.Rows[i+1])
			i++
		}
		if err := f.sink.Apply(row); err != nil {
			return err
		}
	}
	return nil
}

func hasJSONDiff(e *replication.RowsEvent) bool {
	return e.Table.JsonColumnCount() > 0 && slices.ContainsFunc(e.Rows, func(row []any) bool {
		return slices.ContainsFunc(row, func(v any) bool {
			_, partial := v.(*replication.JsonDiff)
			return partial
		})
	})
}

// link is a foreign key that changes its own table's rows with its parent's, and logs nothing of it.
type link struct {
	child, parent, column string
	onDelete, onUpdate    bool
}

func (s *Server) cascades(ctx context.Context) ([]link, error) {
	rows, err := s.query(ctx, `SELECT c.table_name, c.referenced_table_name, k.referenced_column_name,
			c.delete_rule IN ('CASCADE', 'SET NULL'), c.update_rule IN ('CASCADE', 'SET NULL')
		FROM information_schema.referential_constraints c JOIN information_schema.key_column_usage k
			ON k.constraint_schema = c.constraint_schema AND k.constraint_name = c.constraint_name AND k.table_name = c.table_name
		WHERE c.constraint_schema = DATABASE() AND k.referenced_column_name IS NOT NULL`)
	var links []link
	for _, row := range rows {
		if l := (link{row[0], row[1], row[2], row[3] == "1", row[4] == "1"}); l.onDelete || l.onUpdate {
			links = append(links, l)
		}
	}
	return links, err
}

// cascade doubts the tables whose rows a change to this one may have changed in silence.
func (f *follower) cascade(table string, e *replication.RowsEvent) error {
	var reached []string
	for _, l := range f.cascades {
		if l.parent == table && (l.onDelete && e.Type() == replication.EnumRowsEventTypeDelete || l.onUpdate && changes(e, l.column)) {
			reached = append(reached, l.child)
		}
	}
	for i := 0; i < len(reached); i++ {
		if err := f.doubt(change.ResyncRequest{Table: reached[i], Reason: fmt.Sprintf("a foreign key passes changes of %s on to it, which the binlog leaves out", table)}); err != nil {
			return err
		}
		for _, l := range f.cascades {
			if l.parent == reached[i] && !slices.Contains(reached, l.child) {
				reached = append(reached, l.child)
			}
		}
	}
	return nil
}

func changes(e *replication.RowsEvent, column string) bool {
	at := slices.Index(e.Table.ColumnNameString(), column)
	for i := 0; e.Type() == replication.EnumRowsEventTypeUpdate && i < len(e.Rows); i += 2 {
		if at < 0 || fmt.Sprint(e.Rows[i][at]) != fmt.Sprint(e.Rows[i+1][at]) {
			return true
		}
	}
	return false
}
