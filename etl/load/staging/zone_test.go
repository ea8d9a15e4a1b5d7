package staging

import (
	"testing"
	"time"

	"healthctl/internal/calendar"
)

func TestResolveAgreesWithTheZoneDatabase(t *testing.T) {
	names := []string{"America/New_York", "Australia/Lord_Howe", "Europe/Berlin", "Asia/Kolkata", "America/Santiago"}
	for _, name := range names {
		location, _ := calendar.LoadZone(name)
		z := &Zone{location: location}
		for at := time.Date(2024, 12, 1, 0, 10, 0, 0, time.UTC); at.Year() < 2027; at = at.Add(30 * time.Minute) {
			_, offset := at.In(location).Zone()
			instant := calendar.At(at)
			clock := instant + calendar.Micros(offset)*calendar.Second
			if m := z.Resolve(clock, instant); m.Instant != instant || m.Clock() != clock || m.Skipped {
				t.Fatalf("%s: %s was placed at %s", name, at.In(location), m.Instant.Time())
			}
		}
	}
}
