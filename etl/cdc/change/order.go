package change

import (
	"cmp"
	"time"
)

// Order is what a message says of its place in its database's log. A part that it does not give is zero.
type Order struct {
	// Millis is when its statement began. That is not quite the order of the commits.
	Millis int64 `json:"millis,omitempty"`
	// Serial grows along the log, but may start again when the connector does.
	Serial int64 `json:"serial,omitempty"`
}

// Compare returns -1 if o comes first in the log, and 1 if other does. It returns 0 if they do not tell.
func (o Order) Compare(other Order) int {
	if o == (Order{}) || other == (Order{}) {
		return 0
	}
	byTime := cmp.Compare(o.Millis, other.Millis)
	bySerial := cmp.Compare(o.Serial, other.Serial)
	apart := time.Duration(o.Millis-other.Millis) * time.Millisecond
	if byTime == -bySerial && apart.Abs() < time.Minute {
		return 0
	}
	return cmp.Or(byTime, bySerial)
}
