package etl

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"

	"healthctl/etl/cdc/change"
	"healthctl/etl/cdc/messages"
	"healthctl/etl/format"
	"healthctl/internal/config"
	"healthctl/internal/engine"
	"healthctl/warehouse"
)

// applier applies changes to the declared tables of one load. Every source's go through it.
type applier struct {
	ctx context.Context
	l   *loader
	// local gives the declared name for a table's name at the source.
	local map[string]string
	// described says that a database has given the tables' columns.
	described bool

	shapes        map[*change.Shape]*boundShape
	before, after []format.Cell
}

type boundShape struct {
	*mirror
	binding binding
	// placed lists the positions of the key's columns and the date's.
	placed []int
}

func remoteName(t config.Entry[config.Table]) string { return cmp.Or(t.Value.Table, t.Name) }

func newApplier(ctx context.Context, l *loader, declared config.Named[config.Table]) *applier {
	a := &applier{ctx: ctx, l: l, local: map[string]string{}, shapes: map[*change.Shape]*boundShape{}}
	for _, t := range declared {
		a.local[remoteName(t)] = t.Name
	}
	return a
}

func decoderFor(format messages.Format, declared config.Named[config.Table]) *messages.Decoder {
	d := &messages.Decoder{Format: format, Declared: map[string][]warehouse.Column{}}
	for _, t := range declared {
		d.Declared[remoteName(t)], _ = givenColumns(t.Value) // CheckDeclared has seen to them
	}
	return d
}

func (a *applier) mirror(remote string) (*mirror, error) {
	m, err := a.l.mirrorOf(a.ctx, a.local[remote])
	if err != nil {
		return nil, fatal{stored(err)}
	}
	m.described = a.described
	return m, nil
}

func (a *applier) bind(shape *change.Shape) (*boundShape, error) {
	if s := a.shapes[shape]; s != nil {
		return s, nil
	}
	m, err := a.mirror(shape.Table)
	if err != nil {
		return nil, err
	}
	s := &boundShape{mirror: m}
	if s.binding, err = m.bind(shape.Columns); err != nil {
		return nil, err
	}
	for _, name := range append(slices.Clone(m.Key), m.Date) {
		if i := m.Index(name); i >= 0 && s.binding[i] >= 0 {
			s.placed = append(s.placed, s.binding[i])
		}
	}
	// Messages may come in ever new shapes.
	if len(a.shapes) > 1000 {
		clear(a.shapes)
	}
	a.shapes[shape] = s
	return s, nil
}

var cellKinds = [...]format.Kind{change.Null: format.KindNull, change.Spelled: format.KindString, change.Whole: format.KindWhole, change.Fraction: format.KindFloat, change.Numeral: format.KindNumber, change.Unchanged: format.KindEmpty}

func cellsOf(into []format.Cell, values []change.Value) []format.Cell {
	into = into[:0]
	for _, v := range values {
		into = append(into, format.Cell{Text: v.Text, N: v.N, Kind: cellKinds[v.Kind]})
	}
	return into
}

// unsureDeletion is the effect of a deletion whose old date may be made up or missing.
func (m *mirror) unsureDeletion() effect {
	if m.Moves() {
		return deletesAnywhere
	}
	return deletes
}

// Apply stores one change. One that cannot be stored goes to the rejects.
func (a *applier) Apply(row change.Row) error {
	err := a.apply(row)
	if err == nil {
		a.l.result.Rows++
		return nil
	}
	origin := row.Origin
	if origin == nil {
		whole := format.Record{Cells: cellsOf(nil, slices.Concat(row.Before, row.After))}
		origin = &change.Origin{Place: row.Shape.Table, Text: whole.String(',')}
	}
	return a.l.drop(err, *origin, a.local[row.Shape.Table], "")
}

func (a *applier) apply(row change.Row) error {
	s, err := a.bind(row.Shape)
	if err != nil {
		return err
	}
	if err := a.fillUnchanged(s, row); err != nil {
		return err
	}
	// The old row goes if the new one will not take its very place.
	if row.After == nil || row.Before != nil && slices.ContainsFunc(s.placed, func(i int) bool { return row.Before[i] != row.After[i] }) {
		e := deletes
		if !row.Certain {
			e = s.unsureDeletion()
		}
		a.before = cellsOf(a.before, row.Before)
		if err := s.put(s.binding, a.before, 0, e, row.Certain); row.After == nil || err != nil && !errors.Is(err, errErased) {
			return err
		}
	}
	a.after = cellsOf(a.after, row.After)
	return s.put(s.binding, a.after, 0, upserts, row.Certain)
}

// fillUnchanged supplies the values that the log left out: from its old row, or else from the stored one.
func (a *applier) fillUnchanged(s *boundShape, row change.Row) error {
	for at := range row.After {
		if row.After[at].Kind != change.Unchanged {
			continue
		}
		if row.Before != nil && row.Before[at].Kind == change.Spelled {
			row.After[at] = row.Before[at]
		} else if i := slices.Index(s.binding, at); i >= 0 {
			var err error
			if row.After[at], err = a.storedValue(s, row.After, i); err != nil {
				return err
			}
		}
	}
	return nil
}

func (a *applier) storedValue(s *boundShape, row []change.Value, column int) (change.Value, error) {
	e, err := a.l.w.Engine()
	if err == nil {
		err = s.reopen()
	}
	if err != nil {
		return change.Value{}, fatal{stored(err)}
	}
	cells, match := cellsOf(nil, row), "true"
	for _, name := range s.Key {
		match += fmt.Sprintf(" AND %s = %s", engine.Name(name), engine.Text(s.binding.cell(cells, s.Index(name)).String()))
	}
	found, err := engine.Column[sql.NullString](a.ctx, e, fmt.Sprintf("SELECT CAST(%s AS VARCHAR) FROM (%s) WHERE NOT _deleted AND %s ORDER BY _commit DESC LIMIT 1",
		engine.Name(s.Columns[column].Name), a.l.tx.Preview().Changes(s.Table(), warehouse.Region{}, 0), match))
	if err != nil || len(found) == 0 {
		return change.Value{}, cmp.Or(err, fmt.Errorf("it leaves out %s, and the row is not stored; run: ALTER TABLE %s REPLICA IDENTITY FULL", s.Columns[column].Name, s.Name))
	}
	if !found[0].Valid {
		return change.Value{}, nil
	}
	return change.Text(found[0].String), nil
}

// RequestResync deals with a change that has no rows, where there is no database to
// copy from. A TRUNCATE can be repeated here; anything else is rejected.
func (a *applier) RequestResync(d change.ResyncRequest) error {
	if !d.Truncates {
		return a.Reject(*d.Origin, fmt.Errorf("%s may differ from its source from here on, since %s", d.Table, d.Reason))
	}
	m, err := a.mirror(d.Table)
	if err != nil || len(m.Columns) == 0 {
		return err
	}
	if err := m.reopen(); err != nil {
		return err
	}
	vacated, err := a.l.sweep(a.ctx, m, a.l.tx.Preview(), everyCommit)
	clear(m.filled)
	m.emptied = append(m.emptied, vacated...)
	return err
}

// Reject keeps a message that could not be understood.
func (a *applier) Reject(message change.Origin, reason error) error {
	return a.l.drop(reason, message, "", "")
}
