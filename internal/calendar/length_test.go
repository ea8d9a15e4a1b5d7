package calendar

import (
	"testing"
	"time"
)

func instant(t *testing.T, text string) Micros {
	t.Helper()
	parsed, err := time.Parse(time.RFC3339, text)
	if err != nil {
		t.Fatal(err)
	}
	return At(parsed)
}

func TestLengths(t *testing.T) {
	for _, c := range []struct{ zone, from, length, want string }{
		{"UTC", "2027-01-31T10:00:00Z", "1M", "2027-02-28T10:00:00Z"},
		{"UTC", "2028-01-31T10:00:00Z", "1M", "2028-02-29T10:00:00Z"},
		{"UTC", "2026-11-30T10:00:00Z", "3M", "2027-02-28T10:00:00Z"},
		// In Shanghai it is already 1 February.
		{"Asia/Shanghai", "2027-01-31T20:00:00Z", "1M", "2027-03-01T04:00:00+08:00"},
		{"Europe/Berlin", "2027-03-01T12:00:00+01:00", "1M", "2027-04-01T12:00:00+02:00"},
		{"Europe/Berlin", "2027-03-27T12:00:00+01:00", "1d", "2027-03-28T13:00:00+02:00"},
		{"Europe/Berlin", "2027-02-28T02:30:00+01:00", "1M", "2027-03-28T03:30:00+02:00"},
	} {
		zone, _ := LoadZone(c.zone)
		length, err := ParseLength(c.length)
		if got := length.After(instant(t, c.from), zone); got != instant(t, c.want) || err != nil ||
			length.String() != c.length {
			t.Errorf("%s + %s in %s is %s, %v", c.from, length, c.zone, got.Time(), err)
		}
	}
	for _, text := range []string{"", "1", "1w", "-1d", "1.5h", "9999999999d"} {
		if _, err := ParseLength(text); err == nil {
			t.Errorf("%q was read", text)
		}
	}
}

func TestQuietHoursEnd(t *testing.T) {
	zone, _ := LoadZone("Europe/Berlin")
	for from, want := range map[string]string{
		"2027-01-04T21:59:59+01:00": "2027-01-04T21:59:59+01:00",
		"2027-01-04T22:00:00+01:00": "2027-01-05T08:00:00+01:00",
		"2027-01-05T07:59:00+01:00": "2027-01-05T08:00:00+01:00",
		"2027-01-05T08:00:00+01:00": "2027-01-05T08:00:00+01:00",
		"2027-03-27T23:00:00+01:00": "2027-03-28T08:00:00+02:00",
	} {
		if got := (Hours{22 * Hour, 8 * Hour}).End(instant(t, from), zone); got != instant(t, want) {
			t.Errorf("from %s they end at %s", from, got.Time().In(zone))
		}
	}
}
