package builtin

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"healthctl/etl/format"
	"healthctl/etl/load/staging"
	"healthctl/etl/parse"
	"healthctl/internal/calendar"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// UserID returns the id of a record's user, as the record has it.
func (b *Binding) UserID(r *format.Record) string { return b.id.cell(r).String() }

// Store adds one record of a block to the table, or returns what is wrong with the record.
func (b *Binding) Store(ctx context.Context, block *format.Block, r *format.Record) error {
	b.block = block
	b.record = r
	if err := b.beginRow(b.UserID(r)); err != nil {
		return staging.FatalStorageError(err)
	}
	fault := b.user.fault
	if r.Fault != "" {
		fault = errors.New(r.Fault)
	}
	if fault == nil {
		fault = b.writeRow(ctx, r)
	}
	switch {
	case fault == nil:
		return nil
	case b.isOfErasedUser(r, fault):
		return staging.ErrErased
	case staging.FatalCause(fault) != nil:
		return fault
	}
	if err := b.keepRejectedOptOut(r); err != nil {
		return staging.Fatal(err)
	}
	return fault
}

// isOfErasedUser reports whether a bad record must be dropped, so that the table rejects keeps nothing of its user.
func (b *Binding) isOfErasedUser(r *format.Record, fault error) bool {
	if r.Fault == "" && b.user.fault != nil && b.tx.Erasures.Mentioned(r.String(b.sheet.Separator)) {
		return true
	}
	return b.user.erased && (staging.FatalCause(fault) == nil || errors.Is(fault, errNoZone))
}

func (b *Binding) writeRow(ctx context.Context, r *format.Record) (err error) {
	b.deletes = false
	if mark := b.deleted.cell(r); mark.Kind > format.KindNull {
		if b.deletes, err = staging.ParseDeleted(mark); err != nil {
			return err
		}
	}
	if b.user.erased && b.table.Time == "" {
		return staging.ErrErased
	}
	b.hasEnd = false
	b.repeated = false
	b.variant = 0
	for i := range b.fields {
		f := &b.fields[i]
		if b.deletes && !f.keyed {
			continue
		}
		c := f.cell(r)
		if b.moreOptOuts != nil && f.name == tables.OptOut {
			c = b.optOutCell(f, r)
		}
		if err := b.setCell(f, c, r.Line); err != nil {
			return err
		}
	}
	if b.alternatives != nil && !b.deletes {
		if err := b.checkHasValue(); err != nil {
			return err
		}
	}
	if b.table.Time != "" {
		if err := b.setTimes(ctx, r.Line); err != nil {
			return err
		}
	}
	// In the hour that the clock repeats, a row would replace the loaded one with its time, unless both are new.
	if r.Loaded && !b.repeated {
		return nil
	}
	b.rows.Append(b.deletes)
	switch b.table {
	case tables.Users:
		b.noteOptOut(r, b.deletes)
	case tables.Events:
		b.noteEvent(r)
	}
	return nil
}

// setCell puts one cell into the row. It only notes a time, since setTimes needs both ends of the row.
func (b *Binding) setCell(f *field, c *format.Cell, line int64) (err error) {
	if c.Kind <= format.KindNull {
		return b.setMissing(f, c.Kind)
	}
	switch f.role {
	case amount, count:
		n, ok := b.tx.Numbers.Read(c, f.role == count, line)
		if !ok {
			return b.setUnreadable(f, c, "a number")
		}
		if slices.Contains(f.noReading, n) {
			return b.setNoReading(f)
		}
		b.row[f.column], err = f.number(n)
		return err
	case startTime, endTime:
		return b.setTime(f, c, line)
	}
	text, err := b.storedText(f, c, line)
	if err == nil && text != "" {
		b.row[f.column] = b.rows.Text(f.column, text)
	}
	return err
}

func (b *Binding) setTime(f *field, c *format.Cell, line int64) (err error) {
	var at parse.Time
	var ok bool
	switch {
	case c.Kind == format.KindLength && f.role == endTime:
		at = parse.Time{Clock: calendar.Micros(c.N), Form: parse.Length}
	case f.split == nil:
		if at, ok = b.tx.Times.Read(c, line); !ok {
			return b.setUnreadable(f, c, "a date or time")
		}
	default:
		if at, err = b.readSplitTime(f, c, line); err != nil {
			return b.setMissingEnd(f, err)
		}
	}
	if f.role == startTime {
		b.start = at
	} else {
		b.end = at
		b.hasEnd = true
	}
	return nil
}

func (b *Binding) setMissing(f *field, kind format.Kind) error {
	switch {
	case f.required:
		return fmt.Errorf("there is no %s", f.name)
	case f.role == sleepStage:
		b.row[f.column] = b.rows.Text(f.column, asleep.name)
		b.variant = asleep.layer
	case f.keyed:
		b.row[f.column] = b.rows.Text(f.column, "")
	case (kind == format.KindNull || b.sheet.Clears) && b.table.PartialUpdate:
		b.row[f.column] = warehouse.Cleared
	}
	return nil
}

// setNoReading handles a value that stands for no value. A sample is dropped, and a day keeps its other totals.
func (b *Binding) setNoReading(f *field) error {
	b.tx.NoReadings++
	if f.required {
		return staging.ErrNoReading
	}
	return nil
}

// setUnreadable handles a cell that does not have the wanted type. That is a fault, unless the cell says "no value".
func (b *Binding) setUnreadable(f *field, c *format.Cell, wanted string) error {
	if staging.SaysMissing(c) {
		return b.setMissing(f, format.KindEmpty)
	}
	return fmt.Errorf("%s is %s, not %s", f.name, staging.Quote(c.String()), wanted)
}

// storedText returns what a column of text stores for a cell.
func (b *Binding) storedText(f *field, c *format.Cell, line int64) (string, error) {
	text := c.String()
	switch f.role {
	case sleepStage:
		s, err := parseStage(text)
		b.variant = s.layer
		return s.name, err
	case workoutType:
		return storedWorkoutType(text), nil
	case zoneName:
		zone, err := b.tx.Zones.Named(text)
		if err != nil {
			return "", fmt.Errorf("timezone %w", err)
		}
		return zone.Name(), nil
	case attribute:
		text = b.normalizeAttribute(f, text, line)
		if text != "" && *f.seen != warehouse.Text {
			*f.seen = f.seen.Widen(staging.TypeOf(text))
		}
	default:
		if f.keyed && len(text) > staging.MaxIDBytes && f.name != tables.Device {
			return "", fmt.Errorf("the %s is longer than %d bytes, which is the limit", f.name, staging.MaxIDBytes)
		}
	}
	return text, nil
}
