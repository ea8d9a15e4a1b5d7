package warehouse

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"healthctl/internal/calendar"
	"healthctl/internal/engine"
	"healthctl/internal/sqlite"
)

// LockTables keeps others from committing loaded rows to the tables. Loads hold
// it while they commit, for the rules that compare new rows with stored ones.
func (w *Warehouse) LockTables(ctx context.Context, tables ...*Table) (Unlock, error) {
	names := make([]string, len(tables))
	for i, t := range tables {
		names[i] = t.Name
	}
	slices.Sort(names)
	var held []Unlock
	unlock := func() {
		for _, release := range held {
			release()
		}
	}
	for _, name := range slices.Compact(names) {
		release, err := w.Lock(ctx, "load "+name)
		if err != nil {
			unlock()
			return nil, err
		}
		held = append(held, release)
	}
	return unlock, nil
}

// Purge describes rows that must leave a table's files. Unlike a deletion, it leaves no row behind.
// Consumers learn only of the days that it touched.
type Purge struct {
	// Condition is SQL that is true of the unwanted rows.
	Condition string
	// Suspect reports whether a file may have any. If it is nil, every file may.
	Suspect func(File) bool
	// KeepOutput hides the purge from consumers, so that what they computed from the rows stays.
	KeepOutput bool
}

// PurgeRecord says that a commit purged rows of some days. It does not say whose they were.
type PurgeRecord struct {
	Commit Commit `json:"commit"`
	Days   Days   `json:"days"`
}

// maxPurgeRecords bounds a table's metadata. Older records are merged, which only makes more days stale.
const maxPurgeRecords = 16

// recordPurge notes a purge with the commit that makes it.
func recordPurge(c *sqlite.Tx, table string, record PurgeRecord) error {
	metadata, err := readTraits(c, table)
	if err != nil {
		return err
	}
	metadata.Purges = append(metadata.Purges, record)
	if purges := metadata.Purges; len(purges) > maxPurgeRecords {
		purges[1].Days = purges[1].Days.Hull(purges[0].Days)
		metadata.Purges = purges[1:]
	}
	return writeMetadata(c, table, metadata)
}

// Purge rewrites the files of t that have unwanted rows, and returns how many rows went.
func (w *Warehouse) Purge(ctx context.Context, t *Table, p Purge) (purged int64, err error) {
	unlock, err := w.Lock(ctx, rewriteJob(t))
	if err != nil {
		return 0, err
	}
	defer unlock()
	tx, err := w.Begin(ctx, t)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, tx.Close()) }()
	suspects := tx.Files(t, Region{})
	if p.Suspect != nil {
		suspects = filter(suspects, p.Suspect)
	}
	found := make([]purgedRows, len(suspects))
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(w.Workers())
	for i, f := range suspects {
		group.Go(func() (err error) {
			found[i], err = tx.purgeFile(groupCtx, t, f, p.Condition)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return 0, err
	}
	var days *Days
	for i, f := range suspects {
		if found[i].count > 0 {
			tx.retired = append(tx.retired, f)
			purged += found[i].count
			days = include(days, found[i].days)
		}
	}
	if purged == 0 {
		return 0, nil
	}
	if !p.KeepOutput {
		tx.purged = map[string]Days{t.Name: *days}
	}
	return purged, tx.Commit(ctx)
}

// purgedRows describes the unwanted rows of one file.
type purgedRows struct {
	count int64
	days  Days
}

func (tx *Tx) purgeFile(ctx context.Context, t *Table, f File, condition string) (found purgedRows, err error) {
	e, err := tx.w.Engine()
	if err != nil {
		return found, err
	}
	day := "0"
	if t.Time != "" {
		day = fmt.Sprintf("epoch_us(%s) // %d", engine.Name(t.Time), calendar.FullDay)
	}
	rows := tx.stored(t, []File{f}, Region{})
	query := fmt.Sprintf("SELECT count(*), coalesce(min(%[1]s), 0), coalesce(max(%[1]s), 0) FROM (%[2]s) WHERE %[3]s",
		day, rows, condition)
	dest := []any{&found.count, &found.days.First, &found.days.Last}
	if err := e.Each(ctx, query, dest, func() error { return nil }); err != nil {
		return found, err
	}
	if found.count == 0 || found.count == f.Rows {
		return found, nil
	}
	return found, tx.Insert(ctx, t, fmt.Sprintf("SELECT * FROM (%s) WHERE (%s) IS NOT TRUE", rows, condition))
}

func expiryState(t *Table) string { return "expired/" + t.Name }

// Expired returns the first day of t that is still whole. Earlier days have
// lost their rows to retention, or are about to.
func (w *Warehouse) Expired(ctx context.Context, t *Table) (calendar.Day, error) {
	var first calendar.Day
	err := w.State(ctx, expiryState(t), &first)
	return first, err
}

// Expire records with the commit that t's days before first are no longer whole.
func (tx *Tx) Expire(t *Table, first calendar.Day) { tx.SetState(expiryState(t), first) }

// graceDays is how far past a table's newest row the clock is believed.
const graceDays = 7

// FirstRetained returns the first day of t that a retention of some days keeps.
// Loads and the removal of old rows both go by it.
//
// A clock may be wrong, and removed rows do not come back. So retention counts
// back from the earlier of today and a week after the table's newest row, and
// it always keeps the day of that row.
func (s *Snapshot) FirstRetained(t *Table, days int) calendar.Day {
	today := calendar.At(s.w.Now()).Day()
	if len(s.Files(t, Region{})) == 0 {
		return today - calendar.Day(days)
	}
	newest := s.newest(t)
	from := min(today, newest.Day()+graceDays)
	newestLocalDay := (newest + s.Offsets(t).First).Day()
	return min(from-calendar.Day(days), newestLocalDay)
}

// FirstRetained is Snapshot.FirstRetained, for the present state of t.
func (w *Warehouse) FirstRetained(ctx context.Context, t *Table, days int) (calendar.Day, error) {
	s, err := w.Snapshot(ctx, t)
	if err != nil {
		return 0, err
	}
	return s.FirstRetained(t, days), s.Close()
}

// newest returns the time of t's latest row that was not dated after its own load.
func (s *Snapshot) newest(t *Table) calendar.Micros {
	if newest := s.Metadata(t).Newest; newest != nil {
		return *newest
	}
	// Format 1 has no record of it. No row was loaded later than its file was written.
	var newest calendar.Micros
	for _, f := range s.Files(t, Region{}) {
		written := calendar.Micros(f.Written / 1000)
		newest = max(newest, min(f.Time.Last, written))
	}
	return newest
}

// newest returns the time of the chunk's latest row that is not after now; nil if it has none.
func (c *chunk) newest(now calendar.Micros) *calendar.Micros {
	column := c.table.Index(c.table.Time)
	if column < 0 {
		return nil
	}
	unit := calendar.Micros(1)
	if c.columns[column].Type == Date {
		unit = calendar.FullDay
	}
	newest, limit := Null, Value(now/unit)
	for row, v := range c.cells[column] {
		if v > newest && v <= limit && c.effects[row] != deletes {
			newest = v
		}
	}
	if !newest.Present() {
		return nil
	}
	return new(calendar.Micros(newest) * unit)
}
