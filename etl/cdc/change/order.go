package change

import (
	"cmp"
	"time"
)

// Order is what a message says of its place in its database's log. A part that it does not give is zero.
type Order struct {
	// Millis is when its statement began. That is not quite the order of the commits.
	Millis int64 `json:"millis,omitempty"`
	// Serial grows along the log. Without Log it is the connector's own count, which starts again when that does.
	Serial int64 `json:"serial,omitempty"`
	// Log names the log in which Serial is a position.
	Log string `json:"log,omitempty"`
}

// Compare returns -1 if o comes first in the log, and 1 if other does. It returns 0 if they do not tell.
func (o Order) Compare(other Order) int {
	byTime := compareGiven(o.Millis, other.Millis)
	bySerial := compareGiven(o.Serial, other.Serial)
	if o.Log != other.Log {
		return byTime
	}
	if byTime*bySerial >= 0 {
		return cmp.Or(byTime, bySerial)
	}
	// They disagree. Either a statement waited for a lock, which is short, or the count has started again.
	apart := (time.Duration(o.Millis-other.Millis) * time.Millisecond).Abs()
	switch {
	case o.Log != "" && apart < time.Hour:
		return bySerial
	case o.Log == "" && apart >= time.Minute:
		return byTime
	default:
		return 0
	}
}

func compareGiven(a, b int64) int {
	if a <= 0 || b <= 0 {
		return 0
	}
	return cmp.Compare(a, b)
}
