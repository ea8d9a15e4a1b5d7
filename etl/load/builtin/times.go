package builtin

import (
	"context"
	"errors"
	"fmt"
	"math"

	"healthctl/etl/format"
	"healthctl/etl/load/staging"
	"healthctl/etl/parse"
	"healthctl/internal/calendar"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// Health rows are dated from 2000 until two days from now, and events from 1970 to 2099.
const (
	firstHealthDay calendar.Day = 10957
	lastEventDay   calendar.Day = 47481
	maxAhead                    = 48 * calendar.Hour
)

var errNoZone = errors.New("the time is in UTC and its user has no zone, so its local day is unknown; " +
	"load the users' zones first, or pass --timezone")

// setTimes works out the row's instants and its local day, and checks them.
func (b *Binding) setTimes(ctx context.Context, line int64) error {
	if b.table.Time == tables.Day && !b.sheet.Exported {
		// A date is taken as it is written, unless it is really an instant.
		isInstant := b.start.Form == parse.Universal && b.start.Clock%calendar.FullDay != 0
		if !isInstant {
			b.start = parse.Time{Clock: b.start.Clock.Day().Start(), Form: parse.Fixed}
		}
	}
	start, err := b.resolve(ctx, b.start, math.MinInt64, line)
	if err != nil {
		return err
	}
	if start.Pass == staging.FirstPass {
		if start, err = b.chooseRepeated(start); err != nil {
			return err
		}
	}
	if err := b.checkStart(start); err != nil {
		return err
	}
	b.row[b.at.day] = warehouse.Value(start.Clock().Day())
	if b.table.Time == tables.Day {
		return nil
	}
	b.row[b.at.start] = warehouse.Value(start.Instant)
	b.row[b.at.startOffset] = warehouse.Value(start.Offset)
	if b.table == tables.Events {
		return b.setEventColumns(start, line, b.deletes)
	}
	b.setMeasurementColumns(start)
	if b.at.end < 0 {
		return nil
	}
	b.row[b.at.endOffset] = warehouse.Value(start.Offset)
	if !b.hasEnd {
		return nil
	}
	return b.setEnd(ctx, start, line)
}

// chooseRepeated returns the first or the second moment at which the clock showed a measurement's start.
func (b *Binding) chooseRepeated(first staging.Moment) (staging.Moment, error) {
	b.repeated = b.mayRepeatTimes()
	switch {
	case !b.repeated:
		return first, nil
	case b.tx.SkipsLoadedLines:
		return first, staging.Fatal(staging.ErrNeedsLoadedLines)
	case b.tx.RepeatedTimes.IsSecond(b.series(), first.Clock()):
		return b.user.zone.Resolve(first.Clock(), first.Instant+1), nil
	}
	return first, nil
}

// mayRepeatTimes reports whether two rows with one local time can be two measurements.
// Events are kept apart by their ids, and a database's changes come in batches that depend on chance.
func (b *Binding) mayRepeatTimes() bool {
	return b.at.floating >= 0 && !b.sheet.Clears
}

func (b *Binding) series() staging.Series {
	return staging.Series{
		Table:     b.table.Name,
		User:      b.user.id,
		Device:    b.device.cell(b.record).String(),
		Layer:     int64(b.variant),
		Deletions: b.deletes,
	}
}

func (b *Binding) checkStart(start staging.Moment) error {
	day := start.Clock().Day()
	isEvent := b.table == tables.Events
	switch {
	case b.user.erased && start.Instant <= b.user.erasedUntil:
		return staging.ErrErased
	case isEvent && (start.Instant < 0 || start.Instant > lastEventDay.End()):
		return errors.New("it is not dated from 1970 to 2099")
	case !isEvent && start.Instant > b.tx.Now+maxAhead:
		return fmt.Errorf("it is dated %s, over 48 hours ahead", start.Clock().Time().Format("2006-01-02 15:04"))
	case !isEvent && start.Clock() < firstHealthDay.Start():
		return errors.New("it is dated before 2000")
	case day < b.firstDay:
		return fmt.Errorf("it is dated %s, and retention keeps %s only from %s", day, b.table.Name, b.firstDay)
	}
	return nil
}

func (b *Binding) setEnd(ctx context.Context, start staging.Moment, line int64) error {
	end, err := b.resolveEnd(ctx, start, line)
	if err != nil {
		return err
	}
	// If a row starts in a skipped hour, a later time on the clock can be an earlier instant.
	if start.Skipped && end.Instant < start.Instant && end.Clock() >= start.Clock() {
		end = staging.MomentAt(end.Clock(), start.Offset)
	}
	// A row that begins where this one ends follows it, also in the hour that the clock repeats.
	if end.Pass == staging.SecondPass && b.mayRepeatTimes() {
		b.tx.RepeatedTimes.Pass(b.series(), end.Clock())
	}
	elapsed := end.Instant - start.Instant
	if elapsed < 0 {
		return errors.New("it ends before it starts")
	}
	// A day on which the clocks go back has 25 hours, and its total is still the total of one day.
	onClock := max(end.Clock()-start.Clock(), elapsed-b.clockChange)
	if min(elapsed, onClock) > b.maxLength {
		return fmt.Errorf("it is longer than %d hours", b.maxLength/calendar.Hour)
	}
	b.row[b.at.end] = warehouse.Value(end.Instant)
	b.row[b.at.endOffset] = warehouse.Value(end.Offset)
	return nil
}

func (b *Binding) resolveEnd(ctx context.Context, start staging.Moment, line int64) (staging.Moment, error) {
	if b.end.Form != parse.Length {
		return b.resolve(ctx, b.end, start.Instant, line)
	}
	end := staging.Moment{Instant: start.Instant + b.end.Clock, Offset: start.Offset}
	// A row on the clock of the user's zone may end after that clock has changed.
	if b.user.zone != nil && !b.hasOwnClock(b.start) {
		end = b.user.zone.At(end.Instant)
	}
	return end, nil
}

// setMeasurementColumns sets the hidden columns that decide which rows a measurement replaces.
func (b *Binding) setMeasurementColumns(start staging.Moment) {
	if start.Skipped {
		b.variant += skippedVariant
	}
	b.row[b.at.variant] = b.variant
	if b.start.Form == parse.Floating {
		b.row[b.at.floating] = 1
		b.mayReplace = true
	} else {
		b.row[b.at.floating] = 0
		b.hasOffsets = true
	}
}

// hasOwnClock reports whether a time's offset is that of its local clock.
func (b *Binding) hasOwnClock(t parse.Time) bool {
	return t.Form == parse.Fixed && !b.sheet.Exported || t.Form == parse.Universal && b.sheet.OwnOffsets
}

// resolve completes a time with the user's zone, if the time needs one.
func (b *Binding) resolve(
	ctx context.Context, t parse.Time, notBefore calendar.Micros, line int64,
) (staging.Moment, error) {
	asWritten := staging.MomentAt(t.Clock, t.Offset)
	if b.hasOwnClock(t) {
		return asWritten, nil
	}
	if !b.user.zoneKnown {
		if err := b.findZone(ctx, b.rows.ShardKeyEntry(), b.blockUsers); err != nil {
			return staging.Moment{}, staging.FatalStorageError(err)
		}
	}
	switch zone := b.user.zone; {
	case zone == nil && t.Form == parse.Universal && b.table != tables.Events && !b.sheet.Exported:
		return staging.Moment{}, staging.Fatal(format.AtLine(line, "%w", errNoZone))
	case zone == nil:
		return asWritten, nil
	case t.Form == parse.Floating:
		return zone.Resolve(t.Clock, notBefore), nil
	default:
		return zone.At(asWritten.Instant), nil
	}
}
