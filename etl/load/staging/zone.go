package staging

import (
	"math"
	"time"

	"healthctl/internal/calendar"
)

// Moment is an instant together with the offset of its local clock.
type Moment struct {
	Instant calendar.Micros
	// Offset is in minutes east of UTC.
	Offset int32
	// Skipped says that a change of the clocks jumped over this local time.
	Skipped bool
	// Pass is set for a local time that the clock showed twice.
	Pass Pass
}

// Pass says which of two moments with the same local time is meant.
type Pass uint8

// The passes of a clock through the hour that it repeats.
const (
	FirstPass Pass = iota + 1
	SecondPass
)

// MomentAt returns the moment at which a clock with the given offset showed a time.
func MomentAt(clock calendar.Micros, offset int32) Moment {
	return Moment{Instant: clock - calendar.Micros(offset)*calendar.Minute, Offset: offset}
}

// Clock returns the time that the local clock showed.
func (m Moment) Clock() calendar.Micros { return m.Instant + calendar.Micros(m.Offset)*calendar.Minute }

// MaxOffset is more than any clock has differed from UTC.
const MaxOffset = 26 * calendar.Hour

// Zone converts between instants and the clock of one time zone. It is not safe for concurrent use.
type Zone struct {
	location *time.Location
	// The latest offset that was looked up, in minutes. It holds in [from, until).
	offset      int32
	from, until calendar.Micros
}

// Name returns the zone's IANA name.
func (z *Zone) Name() string { return z.location.String() }

// OffsetAt returns the zone's offset at an instant, in minutes.
func (z *Zone) OffsetAt(instant calendar.Micros) int32 {
	if instant < z.from || instant >= z.until {
		z.lookUp(instant)
	}
	return z.offset
}

func (z *Zone) lookUp(instant calendar.Micros) {
	t := instant.Time().In(z.location)
	_, seconds := t.Zone()
	from, until := t.ZoneBounds()
	z.offset = int32(seconds / 60)
	z.from = calendar.At(from)
	z.until = calendar.At(until)
	if until.IsZero() {
		z.until = math.MaxInt64
	}
}

// SteadyOffset returns the zone's offset around a time, and reports whether it stays the same for some length after.
// The time may be an instant or on the zone's clock.
func (z *Zone) SteadyOffset(time, length calendar.Micros) (offset int32, steady bool) {
	offset = z.OffsetAt(time - MaxOffset)
	return offset, time < z.until-length-MaxOffset
}

// At returns an instant with the zone's offset.
func (z *Zone) At(instant calendar.Micros) Moment {
	return Moment{Instant: instant, Offset: z.OffsetAt(instant)}
}

// Resolve finds the moment at which the zone's clock showed a time. If the clock showed
// that time twice, it takes the first, unless the first lies before notBefore.
func (z *Zone) Resolve(clock, notBefore calendar.Micros) Moment {
	before := z.OffsetAt(clock - MaxOffset)
	after := z.OffsetAt(clock + MaxOffset)
	early := MomentAt(clock, before)
	late := MomentAt(clock, after)
	if before == after {
		return early
	}
	earlyShown := z.OffsetAt(early.Instant) == before
	lateShown := z.OffsetAt(late.Instant) == after
	if earlyShown && lateShown {
		early.Pass = FirstPass
		late.Pass = SecondPass
	}
	if lateShown && (!earlyShown || early.Instant < notBefore) {
		return late
	}
	early.Skipped = !earlyShown
	return early
}
