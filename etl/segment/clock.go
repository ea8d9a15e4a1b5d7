package segment

import (
	"strconv"
	"time"

	"github.com/tidwall/gjson"

	"healthctl/etl/format"
	"healthctl/etl/parse"
	"healthctl/internal/calendar"
)

// eventTime returns, as JSON, when a call happened by the server's clock.
// The client's clock is wrong by as much as its sentAt differs from the time of receipt.
func (c *Calls) eventTime(call gjson.Result) string {
	timestamp, original := call.Get("timestamp"), call.Get("originalTimestamp")
	given := timestamp
	if !isTime(given) {
		given = original
	}
	if !isTime(given) {
		return formatTime(parse.Time{Clock: c.receivedAt, Form: parse.Universal})
	}
	sentAt := call.Get("sentAt")
	if !isTime(sentAt) {
		sentAt = c.batchSentAt
	}
	sent, hasSent := readTime(sentAt)
	at, readable := readTime(given)
	if !hasSent || !readable {
		return given.Raw
	}
	if first, ok := readTime(original); ok && instantOf(first) != instantOf(at) {
		// Whoever forwarded the call has corrected it already.
		return given.Raw
	}
	if sent.Form == parse.Floating {
		if at.Form != parse.Floating {
			return given.Raw
		}
		// Both are on one local clock, so their distance is known although their zone is not.
		at.Form = parse.Universal
	}
	at.Clock += c.receivedAt - instantOf(sent)
	return formatTime(at)
}

func isTime(v gjson.Result) bool { return v.Type == gjson.String || v.Type == gjson.Number }

// readTime reads a time as the load does. Go's zero time, which a client writes for an unset field, is none.
func readTime(v gjson.Result) (parse.Time, bool) {
	if !isTime(v) {
		return parse.Time{}, false
	}
	t, ok := new(parse.Times).Read(&format.Cell{Kind: format.KindString, Text: v.String()}, 0)
	return t, ok && !t.Clock.Time().IsZero()
}

// instantOf takes a time without an offset as UTC.
func instantOf(t parse.Time) calendar.Micros {
	return calendar.At(t.Clock.Time().Add(-time.Duration(t.Offset) * time.Minute))
}

// formatTime keeps the offset, which gives the event's local date.
func formatTime(t parse.Time) string {
	if t.Form == parse.Floating {
		return strconv.Quote(t.Clock.Time().Format("2006-01-02T15:04:05.999999"))
	}
	zone := time.FixedZone("", int(t.Offset)*60)
	return strconv.Quote(instantOf(t).Time().In(zone).Format(time.RFC3339Nano))
}
