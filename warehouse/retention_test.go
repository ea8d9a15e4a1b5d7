package warehouse

import (
	"errors"
	"testing"
	"time"

	"healthctl/internal/calendar"
)

func TestRetentionCountsBackFromTodayOrFromTheNewestRow(t *testing.T) {
	const today = 20_000
	deletion := change{key: key{"bob", today, 0}, deleted: true}
	for _, c := range []struct {
		name string
		rows []change
		days int
		want calendar.Day
	}{
		{"an empty table", nil, 30, today - 30},
		{"a current table", []change{on("ann", today-1)}, 30, today - 30},
		{"rows stopped long ago", []change{on("ann", today-100)}, 30, today - 100 + 7 - 30},
		{"the newest day stays", []change{on("ann", today-100)}, 2, today - 100},
		{"a future row does not count", []change{on("ann", today-100), on("bob", today+500)}, 30, today - 123},
		{"a deletion does not count", []change{on("ann", today-100), deletion}, 30, today - 123},
	} {
		t.Run(c.name, func(t *testing.T) {
			table := sample(false)
			table.Known = []KnownAttribute{{Name: "opt_out"}}
			w := create(t, t.TempDir())
			w.clock = func() time.Time { return calendar.Day(today).Start().Time() }
			commit(t, w, table, c.rows...)
			got, err := w.FirstRetained(t.Context(), table, c.days)
			must(t, err)
			if got != c.want {
				t.Errorf("got %v, want %v", got, c.want)
			}
		})
	}
}

func TestExpiryIsStoredWithItsCommit(t *testing.T) {
	table := sample(false)
	w := create(t, t.TempDir())
	committed := stage(t, w, table)
	committed.Expire(table, 20_000)
	must(t, errors.Join(committed.Commit(t.Context()), committed.Close()))
	failed := stage(t, w, table)
	failed.Expire(table, 20_005)
	must(t, failed.Close())
	if first, err := w.Expired(t.Context(), table); first != 20_000 || err != nil {
		t.Errorf("got %v, %v", first, err)
	}
}
