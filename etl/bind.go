package etl

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"healthctl/etl/format"
	"healthctl/etl/history"
	"healthctl/etl/parse"
	"healthctl/internal/calendar"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// target is a table that the present file loads into.
type target struct {
	table  *warehouse.Table
	writer *warehouse.Writer
	// at gives the positions of the columns that are worked out; -1 where the table has none.
	at struct{ day, start, startOffset, end, endOffset, variant, floating, eventID, arrival, live int }
	// longest is how long a row may last, and slack how much a clock change may add to that.
	longest, slack calendar.Micros
	// firstDay is the first that retention keeps.
	firstDay calendar.Day

	attributes []*attributeColumn
	// aliased says that some row may replace one with another key; anchored, that some row has an offset.
	aliased, anchored bool
	arrivals          warehouse.Value
	// lastWithoutID is the latest event that had no id.
	lastWithoutID history.EventKey
	// optOuts is used for users only.
	optOuts optOutLog
	// fires says that some event may set a trigger off.
	fires bool
}

type attributeColumn struct {
	warehouse.Attribute
	column int
}

func (l *loader) targetFor(ctx context.Context, t *warehouse.Table, s *format.Sheet) (*target, error) {
	if i := slices.IndexFunc(l.targets, func(known *target) bool { return known.table == t }); i >= 0 {
		return l.targets[i], nil
	}
	expired, err := l.w.Expired(ctx, t)
	if err != nil {
		return nil, err
	}
	g := &target{table: t, writer: l.tx.Writer(t), longest: longest(t), firstDay: expired}
	if days, limited := l.options.Retention[t.Name]; limited {
		retained, err := l.w.FirstRetained(ctx, t, days)
		if err != nil {
			return nil, err
		}
		g.firstDay = max(expired, retained)
	}
	if s.Exported {
		g.writer.Share(format.AppleTables)
	}
	if t == tables.Steps {
		g.slack = calendar.Hour
	}
	g.at.day, g.at.variant, g.at.floating = t.Index(tables.Day), t.Index(tables.Variant), t.Index(tables.Floating)
	g.at.start, g.at.startOffset = t.Index(t.Time), t.Index(tables.OffsetOf(t.Time))
	g.at.end, g.at.endOffset = t.Index("end_at"), t.Index(tables.OffsetOf("end_at"))
	g.at.eventID, g.at.arrival, g.at.live = t.Index("id"), t.Index(tables.Arrival), t.Index(tables.Live)
	l.targets = append(l.targets, g)
	return g, nil
}

func (g *target) attribute(name string) *attributeColumn {
	i := slices.IndexFunc(g.attributes, func(a *attributeColumn) bool { return a.Name == name })
	if i < 0 {
		i = len(g.attributes)
		g.attributes = append(g.attributes, &attributeColumn{warehouse.Attribute{Name: name}, g.writer.AddAttribute(name)})
	}
	return g.attributes[i]
}

// checkerFor returns the checker of a block's sheet, bound to the header as it now is.
func (l *loader) checkerFor(ctx context.Context, b *format.Block) (*checker, error) {
	if c := l.checkers[b.Sheet]; c != nil && c.width == len(b.Header) {
		return c, nil
	}
	// The reader may still be adding to the sheet's own header.
	s := &format.Sheet{Name: b.Sheet.Name, Table: b.Sheet.Table, Header: b.Header, Loose: b.Sheet.Loose, Separator: b.Sheet.Separator, Exported: b.Sheet.Exported, Clears: b.Sheet.Clears}
	layout, err := l.options.layOut(s)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(layout.faults...); err != nil {
		return nil, err
	}
	g, err := l.targetFor(ctx, layout.table, s)
	if err != nil {
		return nil, err
	}
	c := &checker{loader: l, target: g, sheet: s, width: len(b.Header)}
	c.bind(layout)
	l.checkers[b.Sheet] = c
	for _, name := range layout.ignored {
		if !slices.Contains(l.result.Ignored, name) {
			l.result.Ignored = append(l.result.Ignored, name)
		}
	}
	if layout.export.table != nil {
		l.times.Usual = parse.MonthFirst
	}
	// Semicolons are the separator of the countries that write decimal commas.
	if s.Separator != ';' {
		l.numbers.Usual = parse.DecimalPoint
	}
	return c, nil
}

func (c *checker) bind(l *arrangement) {
	t := l.table
	locate := func(name string) field {
		source, found := l.sources[name]
		if !found {
			source = -1
		}
		return field{name: name, source: source, constant: format.TextCell(l.constants[name]), scale: 1}
	}
	c.id, c.deleted = locate(tables.SSOID), locate(deletedColumn)
	c.moreOptOuts = l.moreOptOuts
	inputs := inputColumns(t)
	for i, column := range t.Columns {
		f := locate(column.Name)
		f.column, f.role, f.bounds = i, roleOf(t, column), cmp.Or(plausible[f.name], anyAmount)
		f.required, f.keyed = slices.Contains(required[t], f.name), slices.Contains(t.Key, f.name) || f.role == sleepStage
		if f.source >= 0 && l.export.table != nil && f.source == c.sheet.Find(kilometres) {
			f.scale = 1000
		}
		if f.name != tables.SSOID && slices.Contains(inputs, f.name) && (l.has(f.name) || f.required || f.keyed) {
			c.fields = append(c.fields, f)
		}
	}
	names := slices.SortedFunc(maps.Keys(l.sources), func(a, b string) int { return l.sources[a] - l.sources[b] })
	for _, name := range slices.Concat(names, slices.Sorted(maps.Keys(l.constants))) {
		if !slices.Contains(inputs, name) {
			f, a := locate(name), c.attribute(name)
			f.column, f.role, f.seen = a.column, attribute, &a.Type
			c.fields = append(c.fields, f)
			if t == tables.Users && name == tables.OptOut {
				c.optOut = &f
			}
		}
	}
}
