package rollup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"healthctl/internal/calendar"
	"healthctl/internal/config"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// delivery is the warehouse's own note of how far a sink has been written, for
// the status. What counts is the sink's ledger.
type delivery struct {
	Commit warehouse.Commit `json:"commit"`
	Error  string           `json:"error,omitempty"`
}

func deliveryState(rollup string) string { return "sink/" + rollup }

func (r *Rollups) readDelivery(ctx context.Context, rollup string) (delivery, error) {
	var noted delivery
	err := r.Warehouse.State(ctx, deliveryState(rollup), &noted)
	return noted, err
}

// withSink runs work on a rollup's sink, while no round can change its levels.
func (r *Rollups) withSink(ctx context.Context, d definition, work func(*view, *sink) error) (err error) {
	if d.Sink == "" {
		return nil
	}
	if r.sinks[d.name] == nil {
		source, _ := r.Sources.Get(d.Sink)
		s, err := openSink(source.URL)
		if err != nil {
			return fmt.Errorf("sources.%s: %w", d.Sink, err)
		}
		if r.sinks == nil {
			r.sinks = map[string]*sink{}
		}
		r.sinks[d.name] = s
	}
	unlock, err := r.Warehouse.Lock(ctx, d.job())
	if err != nil {
		return err
	}
	defer unlock()
	v, err := r.view(ctx, d)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, v.tx.Close()) }()
	if v.state.Signature == "" || slices.ContainsFunc(v.levels, func(l *tables.Declared) bool { return len(l.Columns) == 0 }) {
		return nil
	}
	if err := work(v, r.sinks[d.name]); err != nil {
		// The tables may be gone, so the next try looks again.
		r.sinks[d.name].prepared = ""
		return fmt.Errorf("the sink %s: %w", d.Sink, err)
	}
	return nil
}

// deliver writes the dates that the sink lacks, and then its ledger.
func (r *Rollups) deliver(ctx context.Context, d definition) error {
	return r.withSink(ctx, d, func(v *view, s *sink) error {
		var noted delivery
		if err := r.Warehouse.State(ctx, deliveryState(d.name), &noted); err != nil {
			return err
		}
		written, err := v.write(ctx, s)
		now := delivery{Commit: written}
		if err != nil {
			now = delivery{noted.Commit, config.Redact(err.Error())}
		}
		if now != noted && ctx.Err() == nil {
			err = errors.Join(err, r.Warehouse.Note(ctx, deliveryState(d.name), now))
		}
		return err
	})
}

// write returns the commit up to which the sink is then written.
func (v *view) write(ctx context.Context, s *sink) (warehouse.Commit, error) {
	written, err := v.claim(ctx, s)
	if err != nil {
		return 0, err
	}
	dates := v.state.since(written)
	if written == 0 {
		// Whatever the sink has of other dates did not come from here.
		strays, err := s.dates(ctx, v.levels)
		if err != nil {
			return 0, err
		}
		dates = appendNew(dates, strays)
	}
	if len(dates) == 0 {
		return written, nil
	}
	if _, err := v.send(ctx, s, dates, true); err != nil {
		return 0, err
	}
	return v.tx.Position.Commit, s.saveLedger(ctx, v.name, v.tx.Position, v.tx.Position.Commit)
}

// claim makes sure that the sink is this warehouse's and has the tables, and returns how far it is written.
func (v *view) claim(ctx context.Context, s *sink) (warehouse.Commit, error) {
	owner, written, err := s.ledger(ctx, v.name)
	if err != nil {
		return 0, err
	}
	objection, err := v.objection(ctx, s, owner)
	if err != nil || objection != "" && !v.r.Adopt {
		return 0, cmp.Or(err, fmt.Errorf("it %s; pass --adopt to `healthctl rollup` to replace its rows with this warehouse's", objection))
	}
	created, err := s.prepare(ctx, v.levels)
	if err != nil || owner.Warehouse != "" && objection == "" && !created {
		return written, err
	}
	return 0, s.saveLedger(ctx, v.name, v.tx.Position, 0)
}

func (v *view) objection(ctx context.Context, s *sink, owner warehouse.Position) (string, error) {
	if owner.Warehouse == "" {
		if dates, err := s.dates(ctx, v.levels); err != nil || len(dates) == 0 {
			return "", err
		}
		return "has rows in the levels' tables, but no record of where they came from", nil
	}
	if owner.Warehouse != v.r.Warehouse.ID() {
		return "is written by another warehouse", nil
	}
	if passed, err := v.r.Warehouse.Passed(ctx, owner); err != nil || passed {
		return "", err
	}
	return "is ahead of this warehouse", nil
}

// send compares the dates with the sink and, if it may write, mends each in one transaction. It counts the rows that differ.
func (v *view) send(ctx context.Context, s *sink, dates []calendar.Day, writes bool) (map[calendar.Day]int64, error) {
	e, err := v.r.Warehouse.Engine()
	if err != nil {
		return nil, err
	}
	differences := map[calendar.Day]int64{}
	const together = 32
	for some := range slices.Chunk(dates, together) {
		wanted := make([]map[calendar.Day][]row, len(v.levels))
		for i, level := range v.levels {
			if wanted[i], err = levelRows(ctx, e, v.tx.Snapshot, level, some); err != nil {
				return nil, err
			}
		}
		for _, day := range some {
			n, err := s.mend(ctx, v.levels, wanted, day, writes)
			if err != nil {
				return nil, err
			} else if n > 0 {
				differences[day] = n
			}
		}
	}
	return differences, nil
}

// Difference is rows of a table that are not as they should be on one date.
type Difference struct {
	// Between is "source" where a mirror differs from its database, and "sink" where a sink differs from its levels.
	Between string        `json:"between"`
	Name    string        `json:"name"`
	Date    *calendar.Day `json:"date,omitempty"`
	Rows    int64         `json:"rows"`
}

// Differences lists counts by date, in order.
func Differences(between, name string, counts map[calendar.Day]int64) (list []Difference) {
	for _, day := range slices.Sorted(maps.Keys(counts)) {
		d := Difference{between, name, &day, counts[day]}
		if day == tables.Undated {
			d.Date = nil
		}
		list = append(list, d)
	}
	return list
}

// VerifySinks compares each sink with its levels on some days, or on all if days is nil, and may repair it.
func (r *Rollups) VerifySinks(ctx context.Context, days *warehouse.Days, repair bool) (found []Difference, err error) {
	for _, d := range r.chosen() {
		err = errors.Join(err, r.withSink(ctx, d, func(v *view, s *sink) error {
			if repair {
				if _, err := v.claim(ctx, s); err != nil {
					return err
				}
			}
			dates, err := s.dates(ctx, v.levels)
			if err != nil {
				return err
			}
			dates = slices.DeleteFunc(appendNew(dates, v.state.since(0)), func(day calendar.Day) bool { return days != nil && (day < days.First || day > days.Last) })
			counts, err := v.send(ctx, s, dates, repair)
			found = append(found, Differences("sink", d.name, counts)...)
			return err
		}))
	}
	return found, err
}
