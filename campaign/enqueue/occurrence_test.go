package enqueue

import (
	"encoding/json"
	"testing"
	"time"

	"healthctl/internal/calendar"
)

func TestRepeatSpacesBothTheDueTimesAndTheSendingTimes(t *testing.T) {
	day := calendar.Length{Fixed: calendar.FullDay}
	hours := func(due, leaves calendar.Micros) timing {
		return timing{Due: due * calendar.Hour, Leaves: leaves * calendar.Hour}
	}
	// This one was due at 23:00, and quiet hours kept it until 08:00.
	late := hours(23, 32)
	for _, example := range []struct {
		name          string
		this, earlier timing
		want          bool
	}{
		{"the first", hours(10, 10), timing{}, true},
		{"a day later", hours(47, 56), late, true},
		{"due too soon", hours(46, 56), late, false},
		{"sent too soon", hours(47, 47), late, false},
	} {
		if got := example.this.follows(example.earlier, day, time.UTC); got != example.want {
			t.Errorf("%s: %t, want %t", example.name, got, example.want)
		}
	}
}

func TestTheStoredFormOfAnOccurrence(t *testing.T) {
	text, err := json.Marshal(occurrence{Number: 2, timing: timing{Due: 3, Leaves: 4}})
	if want := `{"number":2,"due":3,"leaves":4}`; err != nil || string(text) != want {
		t.Errorf("got %s, %v; want %s", text, err, want)
	}
}
