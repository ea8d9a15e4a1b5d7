package logging_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"healthctl/internal/logging"
)

func TestARecordIsOneLineWithoutPasswords(t *testing.T) {
	var out strings.Builder
	log := logging.New(&out, func() time.Time { return time.Date(2027, time.January, 4, 9, 0, 0, 0, time.UTC) })
	log.Debug("not shown")
	log.Warn("source ads", "error", errors.New("mysql://me:secret@db is down\ntry \x1b later"))
	want := "2027-01-04 09:00:00 source ads: mysql://me:***@db is down; try \\x1b later\n"
	if out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}
