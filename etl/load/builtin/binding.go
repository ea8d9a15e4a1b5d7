package builtin

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"healthctl/etl/format"
	"healthctl/etl/load/staging"
	"healthctl/etl/parse"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// Binding turns the records of one sheet into rows of a built-in table.
type Binding struct {
	*Writer
	sheet      *format.Sheet
	id, device field
	deleted    field
	fields     []field
	// optOut is nil unless the records are users, and have that column.
	optOut *field
	// moreOptOuts gives the positions of further headers that mean opt_out.
	moreOptOuts []int
	// startDateSource is the position of the date of a start in two columns, or -1.
	startDateSource int
	// alternatives is empty unless a row needs a value in any one of several columns. It gives their positions.
	alternatives []int

	block  *format.Block
	record *format.Record
	user   user
	// upcoming is the memory for Expect.
	upcoming []string
	// tile and tileZones are the memory for StoreOrdinary.
	tile      tile
	tileZones []*staging.Zone

	// What the current record has given so far.
	row        []warehouse.Value
	start, end parse.Time
	hasEnd     bool
	// repeated says that it starts in the hour that the clock repeats.
	repeated bool
	deletes  bool
	variant  warehouse.Value
}

// Bind prepares to store the records of the sheet that a layout describes.
func (w *Writer) Bind(l *Layout) *Binding {
	b := &Binding{
		Writer:      w,
		sheet:       l.sheet,
		id:          l.field(tables.SSOID),
		device:      l.field(tables.Device),
		deleted:     l.field(staging.DeletedColumn),
		moreOptOuts: l.moreOptOuts,
	}
	b.startDateSource = -1
	if start, split := l.splitTimes[l.Table.Time]; split {
		b.startDateSource = start.date
	}
	b.bindColumns(l)
	b.bindAttributes(l)
	for _, name := range l.alternatives() {
		b.alternatives = append(b.alternatives, l.Table.Index(name))
	}
	if l.export.table != nil {
		// Fitabase writes American dates.
		w.tx.Times.Usual = parse.MonthFirst
	}
	return b
}

func (b *Binding) bindColumns(l *Layout) {
	t := l.Table
	inputs := inputColumns(t)
	for i, column := range t.Columns {
		f := l.field(column.Name)
		f.column = i
		f.role = roleOf(t, column)
		f.bounds, f.noReading = l.limitsOf(f.name)
		f.required = slices.Contains(l.requiredColumns(), f.name)
		f.keyed = IdentifiesRow(t, f.name)
		if f.source >= 0 && l.export.table != nil && f.source == l.sheet.Find(kilometresHeader) {
			f.scale = 1000
		}
		if f.name != tables.SSOID && slices.Contains(inputs, f.name) && (l.has(f.name) || f.required || f.keyed) {
			b.fields = append(b.fields, f)
		}
	}
}

func (b *Binding) bindAttributes(l *Layout) {
	inputs := inputColumns(l.Table)
	inSheet := slices.SortedFunc(maps.Keys(l.sources), func(x, y string) int { return l.sources[x] - l.sources[y] })
	constant := slices.Sorted(maps.Keys(l.constants))
	for _, name := range slices.Concat(inSheet, constant) {
		if slices.Contains(inputs, name) {
			continue
		}
		column := b.attribute(name)
		f := l.field(name)
		f.column = column.position
		f.role = attribute
		f.seen = &column.Type
		b.fields = append(b.fields, f)
		if l.Table == tables.Users && name == tables.OptOut {
			b.optOut = &f
		}
	}
}

// field is a column of a table, bound to its place in a sheet.
type field struct {
	name string
	role role
	// column is the position in a stored row.
	column int
	// source is the position in a record. A record without that position has the value constant.
	source   int
	constant format.Cell
	// split is nil unless the field is a time in two columns.
	split    *splitTime
	required bool
	// keyed says that a deletion needs the field too.
	keyed  bool
	bounds bounds
	// noReading lists the values that stand for no value.
	noReading []float64
	// scale converts the sheet's unit to the table's.
	scale float64
	// seen is the type of an attribute's values so far.
	seen *warehouse.Type
}

func (l *Layout) field(name string) field {
	source, found := l.sources[name]
	if !found {
		source = -1
	}
	f := field{name: name, source: source, constant: format.TextCell(l.constants[name]), scale: 1}
	if pair, split := l.splitTimes[name]; split && found {
		f.split = &pair
	}
	return f
}

// cell returns the field's cell in a record.
func (f *field) cell(r *format.Record) *format.Cell {
	if uint(f.source) < uint(len(r.Cells)) {
		return &r.Cells[f.source]
	}
	return &f.constant
}

// number checks a number, and returns it as the field's column stores it.
func (f *field) number(n float64) (warehouse.Value, error) {
	n *= f.scale
	switch {
	case n < 0 && f.bounds.First >= 0:
		return 0, fmt.Errorf("%s is negative (%v)", f.name, n)
	case !f.allows(n):
		return 0, fmt.Errorf("%s is %.10g, outside %.10g to %.10g", f.name, n, f.bounds.First, f.bounds.Last)
	}
	return f.stored(n), nil
}

// allows reports whether a number, in the table's unit, is finite and within the field's bounds.
func (f *field) allows(n float64) bool {
	return n >= f.bounds.First && n <= f.bounds.Last && math.Abs(n) <= math.MaxFloat64
}

func (f *field) stored(n float64) warehouse.Value {
	if f.role == amount {
		return warehouse.FloatValue(n)
	}
	// Some devices estimate steps, and write them with a fraction.
	return warehouse.Value(math.Round(n))
}
