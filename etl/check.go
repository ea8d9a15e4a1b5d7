package etl

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"

	"healthctl/etl/format"
	"healthctl/etl/history"
	"healthctl/etl/parse"
	"healthctl/internal/calendar"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

const (
	// Health rows are dated from 2000 until two days from now; events from 1970 to 2099.
	firstHealthDay calendar.Day = 10957
	lastEventDay   calendar.Day = 47481
	mostAhead                   = 48 * calendar.Hour
)

// fatal is an error that stops the file, where any other stops only its row.
type fatal struct{ error }

func (f fatal) Unwrap() error { return f.error }

// errErased drops a row without a trace.
var errErased = errors.New("its user was erased")

// user is the one whose rows are being checked. Rows of one user mostly come together.
type user struct {
	id    string
	fault error
	// erased says that rows up to erasedUntil are unwanted.
	erased      bool
	erasedUntil calendar.Micros
	zone        *zone
	zoneKnown   bool
}

// checker turns the records of one sheet into rows of its table.
type checker struct {
	*loader
	*target
	sheet       *format.Sheet
	width       int // of the header that fields were bound to
	id, deleted field
	fields      []field
	// moreOptOuts gives the positions of further spellings of opt_out.
	moreOptOuts []int
	// optOut is nil unless the records are users, and have that column.
	optOut *field

	block *format.Block
	user  user
	// What the present record has given so far.
	row        []warehouse.Value
	start, end parse.Time
	hasEnd     bool
	variant    warehouse.Value
}

// check stores a record, or returns what is wrong with it.
func (c *checker) check(ctx context.Context, r *format.Record) error {
	if r.Fault != "" {
		if c.meet(c.id.in(r).String()).erased {
			return errErased
		}
		return errors.New(r.Fault)
	}
	u := c.meet(c.id.in(r).String())
	err := u.fault
	if err == nil {
		err = c.store(ctx, r)
	} else if c.erasures.Mentioned(r.String(c.sheet.Separator)) {
		return errErased
	}
	if err == nil || !u.erased {
		return err
	}
	if _, stops := errors.AsType[fatal](err); !stops || errors.Is(err, errNoZone) {
		return errErased
	}
	return err
}

func (c *checker) meet(id string) *user {
	if id != c.user.id || id == "" {
		c.user = user{id: id, fault: checkID(id)}
		c.user.erasedUntil, c.user.erased = c.erasures.Until(id)
	}
	return &c.user
}

func (c *checker) store(ctx context.Context, r *format.Record) (err error) {
	var deleted bool
	if mark := c.deleted.in(r); mark.Kind > format.KindNull {
		if deleted, err = truthOf(mark); err != nil {
			return err
		}
	}
	if c.user.erased && c.table.Time == "" {
		return errErased
	}
	if c.row, err = c.writer.Row(c.user.id); err != nil {
		return fatal{stored(err)}
	}
	c.hasEnd, c.variant = false, 0
	for i := range c.fields {
		if f := &c.fields[i]; !deleted || f.keyed {
			in := f.in(r)
			if c.moreOptOuts != nil && f.name == tables.OptOut {
				in = c.optOutCell(f, r)
			}
			if err := c.take(f, in, r.Line); err != nil {
				return err
			}
		}
	}
	if c.table.Time != "" {
		if err := c.date(ctx, r.Line, deleted); err != nil {
			return err
		}
	}
	c.writer.Append(deleted)
	if c.table == tables.Users {
		c.noteOptOut(r, deleted)
	} else if c.table == tables.Events && c.row[c.at.variant] != 0 && c.events != nil {
		c.events.Add(r)
	}
	return nil
}

// take puts one cell into the row.
func (c *checker) take(f *field, in *format.Cell, line int64) (err error) {
	if in.Kind <= format.KindNull {
		return c.takeNothing(f, in.Kind)
	}
	switch f.role {
	case amount, count:
		if n, ok := c.numbers.Read(in, f.role == count, line); ok {
			c.row[f.column], err = f.value(n)
			return err
		}
		return c.unreadable(f, in, "a number")
	case startTime, endTime:
		at, ok := c.times.Read(in, line)
		if !ok {
			return c.unreadable(f, in, "a date or time")
		}
		if f.role == startTime {
			c.start = at
		} else {
			c.end, c.hasEnd = at, true
		}
		return nil
	}
	text, err := c.textFor(f, in, line)
	if err == nil && text != "" {
		c.row[f.column] = c.writer.Text(f.column, text)
	}
	return err
}

func (c *checker) takeNothing(f *field, kind format.Kind) error {
	switch {
	case f.required:
		return fmt.Errorf("there is no %s", f.name)
	case f.role == sleepStage:
		c.row[f.column], c.variant = c.writer.Text(f.column, asleep.name), asleep.layer
	case f.keyed:
		c.row[f.column] = c.writer.Text(f.column, "")
	case (kind == format.KindNull || c.sheet.Clears) && c.table.PartialUpdate:
		c.row[f.column] = warehouse.Cleared
	}
	return nil
}

func (c *checker) unreadable(f *field, in *format.Cell, wanted string) error {
	if saysMissing(in) {
		return c.takeNothing(f, format.KindEmpty)
	}
	return fmt.Errorf("%s is %s, not %s", f.name, brief(in.String(), 40), wanted)
}

// textFor returns what is stored for a cell of text.
func (c *checker) textFor(f *field, in *format.Cell, line int64) (string, error) {
	text := in.String()
	switch f.role {
	case sleepStage:
		s, err := stageOf(text)
		c.variant = s.layer
		return s.name, err
	case workoutType:
		return strings.ToLower(text), nil
	case zoneName:
		z, err := c.zones.named(text)
		if err != nil {
			return "", fmt.Errorf("timezone %w", err)
		}
		return z.location.String(), nil
	case attribute:
		if text = c.respell(text, line); text != "" && *f.seen != warehouse.Text {
			*f.seen = f.seen.Widen(typeOf(text))
		}
	default:
		if f.keyed && len(text) > mostIDBytes && f.name != tables.Device {
			return "", fmt.Errorf("the %s is longer than %d bytes, which is the limit", f.name, mostIDBytes)
		}
	}
	return text, nil
}

// date works out the row's instants and its local day, and checks them.
func (c *checker) date(ctx context.Context, line int64, deleted bool) error {
	// A date is taken as written, unless it is really an instant.
	if c.table.Time == tables.Day && !c.sheet.Exported && (c.start.Form != parse.Universal || c.start.Clock%calendar.FullDay == 0) {
		c.start = parse.Time{Clock: c.start.Clock.Day().Start(), Form: parse.Fixed}
	}
	start, err := c.resolve(ctx, c.start, math.MinInt64, line)
	if err != nil {
		return err
	}
	if err := c.checkDay(start); err != nil {
		return err
	}
	c.row[c.at.day] = warehouse.Value(start.clock().Day())
	if c.table.Time == tables.Day {
		return nil
	}
	c.row[c.at.start], c.row[c.at.startOffset] = warehouse.Value(start.instant), warehouse.Value(start.offset)
	if c.table == tables.Events {
		return c.markEvent(start, line, deleted)
	}
	c.markMeasurement(start)
	if c.at.end < 0 {
		return nil
	}
	c.row[c.at.endOffset] = warehouse.Value(start.offset)
	if !c.hasEnd {
		return nil
	}
	return c.dateEnd(ctx, start, line)
}

func (c *checker) checkDay(start moment) error {
	switch day := start.clock().Day(); {
	case c.user.erased && start.instant <= c.user.erasedUntil:
		return errErased
	case c.table == tables.Events && (start.instant < 0 || start.instant > lastEventDay.End()):
		return errors.New("it is not dated from 1970 to 2099")
	case c.table != tables.Events && start.instant > c.now+mostAhead:
		return fmt.Errorf("it is dated %s, over 48 hours ahead", start.clock().Time().Format("2006-01-02 15:04"))
	case c.table != tables.Events && start.clock() < firstHealthDay.Start():
		return errors.New("it is dated before 2000")
	case day < c.firstDay:
		return fmt.Errorf("it is dated %s, and retention keeps %s only from %s", day, c.table.Name, c.firstDay)
	}
	return nil
}

func (c *checker) dateEnd(ctx context.Context, start moment, line int64) error {
	end, err := c.resolve(ctx, c.end, start.instant, line)
	if err != nil {
		return err
	}
	// A row that starts in a skipped hour can end, on the clock, at an earlier instant.
	if start.skipped && end.instant < start.instant && end.clock() >= start.clock() {
		end = onClock(end.clock(), start.offset)
	}
	if end.instant < start.instant {
		return errors.New("it ends before it starts")
	}
	// A day on which the clocks go back has 25 hours, and its total is still one day's.
	if min(end.instant-start.instant, max(end.clock()-start.clock(), end.instant-start.instant-c.slack)) > c.longest {
		return fmt.Errorf("it is longer than %d hours", c.longest/calendar.Hour)
	}
	c.row[c.at.end], c.row[c.at.endOffset] = warehouse.Value(end.instant), warehouse.Value(end.offset)
	return nil
}

func (c *checker) markMeasurement(start moment) {
	if start.skipped {
		c.variant += skippedVariant
	}
	c.row[c.at.variant], c.row[c.at.floating] = c.variant, 0
	if c.start.Form == parse.Floating {
		c.row[c.at.floating], c.aliased = 1, true
	} else {
		c.anchored = true
	}
}

// markEvent gives an event without an id a key of its own, so that it is always kept.
func (c *checker) markEvent(start moment, line int64, deleted bool) error {
	c.arrivals++
	c.row[c.at.variant], c.row[c.at.arrival], c.row[c.at.live] = 0, c.arrivals, 0
	if c.live && !deleted && start.instant >= c.now-staleEvent {
		c.row[c.at.live], c.fires = math.MaxInt64, true
	}
	if c.row[c.at.eventID] != c.writer.Text(c.at.eventID, "") {
		c.aliased = true
		return nil
	}
	if deleted {
		return errors.New("an event without an id cannot be deleted")
	}
	c.row[c.at.variant], c.row[c.at.arrival] = c.serial+c.arrivals, 0
	c.lastWithoutID = history.EventKey{Line: line, At: start.instant, Variant: c.row[c.at.variant]}
	return nil
}

var errNoZone = errors.New("the time is in UTC and its user has no zone, so its local day is unknown; load the users' zones first, or pass --timezone")

// resolve completes a written time with the user's zone, where it needs one.
func (c *checker) resolve(ctx context.Context, w parse.Time, notBefore calendar.Micros, line int64) (moment, error) {
	if w.Form == parse.Fixed && !c.sheet.Exported {
		return onClock(w.Clock, w.Offset), nil
	}
	if !c.user.zoneKnown {
		z, err := c.zones.of(ctx, c.user.id, c.blockUsers)
		if err != nil {
			return moment{}, fatal{stored(err)}
		}
		c.user.zone, c.user.zoneKnown = z, true
	}
	z := c.user.zone
	switch {
	case z == nil && w.Form == parse.Universal && c.table != tables.Events && !c.sheet.Exported:
		return moment{}, fatal{&format.LineError{Line: line, Err: errNoZone}}
	case z == nil:
		return onClock(w.Clock, w.Offset), nil
	case w.Form == parse.Floating:
		return z.place(w.Clock, notBefore), nil
	}
	instant := onClock(w.Clock, w.Offset).instant
	return moment{instant: instant, offset: z.offsetAt(instant)}, nil
}

// blockUsers lists the users of the records at hand.
func (c *checker) blockUsers() []string {
	ids := []string{c.user.id}
	for i := range c.block.Records {
		if id := c.id.in(&c.block.Records[i]).String(); id != ids[len(ids)-1] && checkID(id) == nil {
			ids = append(ids, id)
		}
	}
	return ids
}
