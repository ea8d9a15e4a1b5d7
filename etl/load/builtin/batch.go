package builtin

import (
	"context"
	"math"
	"slices"

	"healthctl/etl/format"
	"healthctl/etl/load/staging"
	"healthctl/etl/parse"
	"healthctl/internal/calendar"
	"healthctl/warehouse"
)

// Nearly all measurements are ordinary: every value is in range, and no change of the clocks is near.
// This file stores such rows a column at a time, which is about twice as fast. It rejects nothing. It stops at
// the first row that is not ordinary, and leaves that row to Store. The result is as if Store had had them all.

// tileRows is how many rows are converted at once. Their columns fit in the processor's nearest cache.
const tileRows = 256

// tile is some rows of a batch, as the columns of the table.
type tile struct {
	batch *format.Batch
	// The rows are those from this position of the batch. Each step may lower their number.
	from, rows int
	// cells has a list for each column of the table. It is nil for a column that the rows leave empty.
	cells [][]warehouse.Value
	ids   []string
	// scratch is a row for the steps that are the same for many rows.
	scratch []warehouse.Value
}

func (t *tile) column(position int) []warehouse.Value {
	if t.cells[position] == nil {
		t.cells[position] = make([]warehouse.Value, tileRows)
	}
	return t.cells[position][:t.rows]
}

// StoreOrdinary stores the rows of a batch from a position on, until one is not ordinary. It returns their number.
func (b *Binding) StoreOrdinary(ctx context.Context, batch *format.Batch, from int) (stored int, err error) {
	if !b.takesColumns(batch) {
		return 0, nil
	}
	t := &b.tile
	if t.cells == nil {
		t.cells = make([][]warehouse.Value, len(b.table.Columns))
		t.scratch = make([]warehouse.Value, len(b.table.Columns))
	}
	t.batch = batch
	for t.from = from; t.from < batch.Rows; t.from += tileRows {
		t.rows = min(tileRows, batch.Rows-t.from)
		if err := b.storeTile(ctx); err != nil {
			return stored, staging.FatalStorageError(err)
		}
		stored += t.rows
		if t.rows < tileRows {
			break
		}
	}
	return stored, nil
}

// takesColumns reports whether a batch has measurements, with their numbers and times as such and not as text.
func (b *Binding) takesColumns(batch *format.Batch) bool {
	hasOwnRules := b.sheet.Exported || b.sheet.OwnOffsets || b.deleted.source >= 0 || b.deleted.constant.Text != ""
	if b.at.floating < 0 || hasOwnRules {
		return false
	}
	var times []format.Kind
	for _, f := range b.fields {
		kind := format.KindEmpty
		if f.source >= 0 {
			kind = batch.Columns[f.source].Kind
		}
		switch f.role {
		case amount, count:
			if kind != format.KindWhole && kind != format.KindFloat {
				return false
			}
		case startTime, endTime:
			if f.split != nil || kind != format.KindClock && kind != format.KindInstant {
				return false
			}
			times = append(times, kind)
		case plainText, sleepStage, workoutType:
		default:
			return false
		}
	}
	return len(slices.Compact(times)) == 1
}

func (b *Binding) storeTile(ctx context.Context) error {
	t := &b.tile
	clear(t.column(b.at.variant))
	var start, end *field
	for i := range b.fields {
		switch f := &b.fields[i]; f.role {
		case amount, count:
			b.convertNumbers(f)
		case startTime:
			start = f
		case endTime:
			end = f
		default:
			b.convertTexts(f)
		}
	}
	b.stopAtRowWithoutValue()
	zones, err := b.convertUsers(ctx)
	if err != nil {
		return err
	}
	b.convertTimes(start, end, zones)
	b.rows.AppendColumns(t.cells, t.rows)
	return nil
}

func (b *Binding) convertNumbers(f *field) {
	t := &b.tile
	source := &t.batch.Columns[f.source]
	cells := t.column(f.column)
	for i := range cells {
		if source.IsEmpty(t.from+i) && !f.required {
			cells[i] = warehouse.Null
			continue
		}
		c := format.Cell{Kind: source.Kind, N: source.N[t.from+i], Scale: source.Scale}
		n := c.Number()
		if source.IsEmpty(t.from+i) || slices.Contains(f.noReading, n) || !f.allows(n*f.scale) {
			t.rows = i
			return
		}
		cells[i] = f.stored(n * f.scale)
	}
}

// convertTexts has setCell convert each distinct cell once.
func (b *Binding) convertTexts(f *field) {
	type converted struct {
		from          format.Cell
		cell, variant warehouse.Value
	}
	const mostKept = 16
	known := make([]converted, 0, mostKept)
	t := &b.tile
	cells, variants := t.column(f.column), t.column(b.at.variant)
	b.row = t.scratch
	for i := range cells {
		c := t.cell(f, i)
		at := 0
		for at < len(known) && known[at].from != c {
			at++
		}
		if at == len(known) {
			b.row[f.column], b.variant = warehouse.Null, 0
			if b.setCell(f, new(c), 0) != nil {
				t.rows = i
				return
			}
			at = min(at, mostKept-1)
			known = append(known[:at], converted{c, b.row[f.column], b.variant})
		}
		cells[i] = known[at].cell
		variants[i] += known[at].variant
	}
}

func (t *tile) cell(f *field, row int) format.Cell {
	if f.source < 0 {
		return f.constant
	}
	return t.batch.Columns[f.source].Cell(t.from + row)
}

// stopAtRowWithoutValue ends the tile before a sample in which all the alternatives are empty.
func (b *Binding) stopAtRowWithoutValue() {
	t := &b.tile
	for row := 0; row < t.rows && b.alternatives != nil; row++ {
		hasValue := func(position int) bool { return t.cells[position] != nil && t.cells[position][row].Present() }
		if !slices.ContainsFunc(b.alternatives, hasValue) {
			t.rows = row
		}
	}
}

// convertUsers returns the zone of each row's user.
func (b *Binding) convertUsers(ctx context.Context) ([]*staging.Zone, error) {
	t := &b.tile
	t.ids = t.ids[:0]
	for row := range t.rows {
		c := t.cell(&b.id, row)
		t.ids = append(t.ids, c.String())
	}
	owners := b.rows.BeginRows(t.ids)
	t.rows = len(owners)
	cells := t.column(b.table.Index(b.table.ShardKey))
	b.tileZones = b.tileZones[:0]
	for row, owner := range owners {
		cells[row] = warehouse.Value(owner.Number())
		tag := owner.Tag()
		if tag < acceptedInZone {
			b.setUser(t.ids[row], owner)
			if b.user.fault != nil || b.user.erased {
				t.rows = row
				break
			}
			if err := b.findZone(ctx, owner, b.batchUsers); err != nil {
				return nil, err
			}
			tag = owner.Tag()
		}
		b.tileZones = append(b.tileZones, b.tx.Zones.Numbered(tag-acceptedInZone))
	}
	return b.tileZones, nil
}

// batchUsers lists the users of the rows that come next.
func (b *Binding) batchUsers() []string {
	t := &b.tile
	const mostRows = 8 * tileRows
	ids := make([]string, min(mostRows, t.batch.Rows-t.from))
	for row := range ids {
		c := t.cell(&b.id, row)
		ids[row] = c.String()
	}
	return validIDs(ids)
}

// convertTimes does the work of setTimes, for rows that lie far from any change of their zone's clocks.
func (b *Binding) convertTimes(start, end *field, zones []*staging.Zone) {
	t := &b.tile
	starts := &t.batch.Columns[start.source]
	days, instants, offsets := t.column(b.at.day), t.column(b.at.start), t.column(b.at.startOffset)
	earliest, latest := calendar.Micros(math.MaxInt64), calendar.Micros(math.MinInt64)
	for row, zone := range zones[:t.rows] {
		written := calendar.Micros(starts.N[t.from+row])
		offset, steady := int32(0), starts.Kind == format.KindClock
		if zone != nil {
			offset, steady = zone.SteadyOffset(written, b.maxLength)
		}
		if !steady || starts.IsEmpty(t.from+row) {
			t.rows = row
			break
		}
		at := staging.Moment{Instant: written, Offset: offset}
		if starts.Kind == format.KindClock {
			at = staging.MomentAt(written, offset)
		}
		earliest, latest = min(earliest, written, at.Instant), max(latest, written, at.Instant)
		days[row] = warehouse.Value(at.Clock().Day())
		instants[row] = warehouse.Value(at.Instant)
		offsets[row] = warehouse.Value(offset)
	}
	if t.rows == 0 || !b.acceptsStarts(earliest, latest) {
		t.rows = 0
		return
	}
	if b.at.end >= 0 {
		copy(t.column(b.at.endOffset), offsets)
	}
	if end != nil {
		b.convertEnds(end, starts)
	}
	b.setFloating(starts.Kind)
}

// acceptsStarts reports whether checkStart passes any time between two, in any zone, of a user who is not erased.
func (b *Binding) acceptsStarts(earliest, latest calendar.Micros) bool {
	b.user = user{}
	const maxOffsetMinutes = int32(staging.MaxOffset / calendar.Minute)
	return b.checkStart(staging.Moment{Instant: earliest, Offset: -maxOffsetMinutes}) == nil &&
		b.checkStart(staging.Moment{Instant: latest}) == nil
}

func (b *Binding) convertEnds(f *field, starts *format.Vector) {
	t := &b.tile
	ends := &t.batch.Columns[f.source]
	cells, instants := t.column(f.column), t.column(b.at.start)
	for row := range cells {
		if ends.IsEmpty(t.from+row) && !f.required {
			cells[row] = warehouse.Null
			continue
		}
		length := calendar.Micros(ends.N[t.from+row] - starts.N[t.from+row])
		if ends.IsEmpty(t.from+row) || length < 0 || length > b.maxLength {
			t.rows = row
			return
		}
		cells[row] = instants[row] + warehouse.Value(length)
	}
}

func (b *Binding) setFloating(kind format.Kind) {
	t := &b.tile
	if t.rows == 0 {
		return
	}
	b.row = t.scratch
	b.start.Form = parse.Universal
	if kind == format.KindClock {
		b.start.Form = parse.Floating
	}
	b.setMeasurementColumns(staging.Moment{})
	cells := t.column(b.at.floating)
	for row := range cells {
		cells[row] = b.row[b.at.floating]
	}
}
