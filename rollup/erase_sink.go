package rollup

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"healthctl/internal/calendar"
	"healthctl/internal/config"
	"healthctl/internal/mysqldb"
	"healthctl/internal/problem"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// sinkErasures is what erasures have left to do in a rollup's sinks. It holds no id:
// the sinks' own values are tested against the warehouse's hashes of the erased ones.
type sinkErasures struct {
	Rollup string `json:"rollup"`
	// Count numbers the erasures. Dates gives the latest that changed each date, and Done the latest that each sink has.
	Count int                  `json:"count"`
	Dates map[calendar.Day]int `json:"dates"`
	Done  map[string]int       `json:"done"`
	// Columns lists the names under which the levels hold users' ids.
	Columns []string `json:"columns,omitempty"`
	// Sinks lists the sources that had been written to. AnySink says that format 1 wrote to one that is not known.
	Sinks   []string `json:"sinks,omitempty"`
	AnySink bool     `json:"anySink,omitempty"`
}

const sinkErasuresPrefix = "sink erasures/"

func (r *Rollups) readSinkErasures(ctx context.Context, rollup string) (sinkErasures, error) {
	due := sinkErasures{Rollup: rollup, Dates: map[calendar.Day]int{}, Done: map[string]int{}}
	err := r.Warehouse.State(ctx, sinkErasuresPrefix+rollup, &due)
	return due, err
}

// noteForSinks has the commit record the erasure as due, if the rollup has ever written to a sink.
func (e *erasure) noteForSinks(ctx context.Context, tx *warehouse.Tx) error {
	sent, err := e.r.readDelivery(ctx, e.name)
	if err != nil || sent.Commit == 0 && len(sent.Sinks) == 0 {
		return err
	}
	due, err := e.r.readSinkErasures(ctx, e.name)
	if err != nil {
		return err
	}
	due.Count++
	due.Sinks, due.AnySink = sent.Sinks, len(sent.Sinks) == 0
	// These are the dates of this erasure, and any others whose older summaries the sink still has.
	for _, day := range e.state.since(sent.Commit) {
		due.Dates[day] = due.Count
	}
	for _, name := range e.userColumns() {
		place(&due.Columns, name)
	}
	tx.SetState(sinkErasuresPrefix+e.name, due)
	return nil
}

// sinksBehind lists the sources that lack an erasure.
func (r *Rollups) sinksBehind(due sinkErasures) []string {
	sinks := slices.Clone(due.Sinks)
	if d, _ := r.Rollups.Get(due.Rollup); due.AnySink && d.Sink != "" {
		sinks = []string{d.Sink}
	} else if due.AnySink {
		sinks = r.Sources.Names()
	}
	return slices.DeleteFunc(sinks, func(name string) bool {
		source, declared := r.Sources.Get(name)
		return due.Done[name] == due.Count || declared && source.Kind() != config.MySQL
	})
}

// DueErasure is a sink that may still hold erased users.
type DueErasure struct {
	Rollup string `json:"rollup"`
	Sink   string `json:"sink"`
}

// DueErasures lists the sinks that lack an erasure, also those whose source the settings no longer have.
func (r *Rollups) DueErasures(ctx context.Context) (list []DueErasure, err error) {
	all, err := readAll[sinkErasures](ctx, r.Warehouse, sinkErasuresPrefix)
	if err != nil {
		return nil, err
	}
	for _, due := range all {
		if r.Only != "" && r.Only != due.Rollup {
			continue
		}
		for _, sink := range r.sinksBehind(due) {
			list = append(list, DueErasure{Rollup: due.Rollup, Sink: sink})
		}
	}
	return list, nil
}

// reachableErasures lists those of them that the settings give a URL for.
func (r *Rollups) reachableErasures(ctx context.Context) ([]DueErasure, error) {
	list, err := r.DueErasures(ctx)
	return slices.DeleteFunc(list, func(d DueErasure) bool { return !slices.Contains(r.Sources.Names(), d.Sink) }), err
}

func (r *Rollups) erasureProblems(ctx context.Context) (problems []problem.Problem, err error) {
	list, err := r.reachableErasures(ctx)
	for _, due := range list {
		problems = append(problems, problem.Problem{Area: problem.Sink, Name: due.Rollup,
			Cause:  fmt.Sprintf("an erasure has not reached the sink %s, which may still hold the erased users", due.Sink),
			Remedy: fmt.Sprintf("Make sure that sources.%s can be written. Then run `healthctl rollup`.", due.Sink)})
	}
	return problems, err
}

// FinishErasures takes erased users out of the sinks that still lack that. One that fails does not stop the others.
func (r *Rollups) FinishErasures(ctx context.Context) error {
	list, err := r.reachableErasures(ctx)
	failures := []error{err}
	for _, due := range list {
		if err := r.finishErasure(ctx, due.Rollup, due.Sink); err != nil {
			failures = append(failures, fmt.Errorf("rollup %s: erase users from the sink %s: %w", due.Rollup, due.Sink, err))
		}
	}
	return errors.Join(failures...)
}

func (r *Rollups) finishErasure(ctx context.Context, rollup, sinkName string) error {
	s, err := r.connect(ctx, sinkName)
	if err != nil {
		return err
	}
	unlock, err := r.Warehouse.Lock(ctx, definition{name: rollup}.job())
	if err != nil {
		return err
	}
	defer unlock()
	due, err := r.readSinkErasures(ctx, rollup)
	if err != nil {
		return err
	}
	c, levels, err := r.ownTables(ctx, s, rollup)
	if err != nil {
		return err
	}
	if err := r.deleteErased(ctx, s, c, levels, due.Columns); err != nil {
		return err
	}
	if len(levels) > 0 && c.objection != "" {
		return c.refusal()
	}
	dates := slices.DeleteFunc(slices.Sorted(maps.Keys(due.Dates)), func(day calendar.Day) bool {
		return due.Dates[day] <= due.Done[sinkName]
	})
	if err := r.rewriteDates(ctx, s, c, levels, dates); err != nil {
		return err
	}
	due.Done[sinkName] = due.Count
	return r.Warehouse.Note(ctx, sinkErasuresPrefix+rollup, due)
}

// ownTables returns the stored levels of a rollup that have a table of the rollup's own in a sink.
func (r *Rollups) ownTables(ctx context.Context, s *sink, rollup string,
) (c claim, levels []*tables.Declared, err error) {
	stored, err := r.storedLevels(ctx)
	if err != nil {
		return c, nil, err
	}
	state, err := r.readState(ctx, definition{name: rollup})
	if err != nil {
		return c, nil, err
	}
	sent, err := r.readDelivery(ctx, rollup)
	if err != nil {
		return c, nil, err
	}
	var names []string
	for _, level := range stored[rollup] {
		names = append(names, level.Name)
	}
	if c, err = r.review(ctx, s, r.ownerOf(rollup, state, sent), names); err != nil {
		return c, nil, err
	}
	for _, level := range stored[rollup] {
		if c.owns(level.Name) {
			levels = append(levels, level.Declared)
		} else if c.tables[level.Name] == nil {
			// The server does not list a table that the account has no privilege on.
			hidden := isDenied(s.parse(ctx, "SELECT 1 FROM "+mysqldb.Name(level.Name)))
			if hidden && c.ledger.Warehouse == c.warehouse {
				return c, nil, s.lacksGrant(ctx, level.Name, "SELECT", "INSERT", "DELETE")
			}
		}
	}
	return c, levels, nil
}

// deleteErased deletes the rows that hold an erased id, also in a column that their level no longer has.
func (r *Rollups) deleteErased(ctx context.Context, s *sink, c claim, levels []*tables.Declared, columns []string,
) error {
	erasures, err := r.Warehouse.Erasures(ctx)
	if err != nil {
		return err
	}
	for _, level := range levels {
		for _, column := range columns {
			isMetric := level.Index(column) > level.By
			if c.tables[level.Name].columns[strings.ToLower(column)] == "" || isMetric {
				continue
			}
			ids, err := s.erasedIn(ctx, level.Name, column, erasures)
			if err != nil {
				return err
			}
			if err := s.deleteIDs(ctx, c, level.Name, column, ids); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *sink) erasedIn(ctx context.Context, table, column string, erasures *warehouse.Erasures,
) (ids []string, err error) {
	rows, err := s.db.QueryContext(ctx, fmt.Sprintf("SELECT DISTINCT %[1]s FROM %[2]s WHERE %[1]s IS NOT NULL",
		mysqldb.Name(column), mysqldb.Name(table)))
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var id string
		if err := rows.Scan(&id); err != nil {
			return nil, err
		}
		if _, erased := erasures.Until(id); erased {
			ids = append(ids, id)
		}
	}
	return ids, rows.Err()
}

func (s *sink) deleteIDs(ctx context.Context, c claim, table, column string, ids []string) error {
	const together = 1000
	for some := range slices.Chunk(ids, together) {
		args := make([]any, len(some))
		for i, id := range some {
			args[i] = id
		}
		condition := fmt.Sprintf("CAST(%s AS BINARY) IN (?%s)", mysqldb.Name(column), strings.Repeat(", ?", len(some)-1))
		if err := s.deleteWhere(ctx, c, table, condition, args...); err != nil {
			return err
		}
	}
	return nil
}

// rewriteDates makes some dates of the sink's tables equal the stored levels.
func (r *Rollups) rewriteDates(ctx context.Context, s *sink, c claim, levels []*tables.Declared, dates []calendar.Day,
) (err error) {
	if len(levels) == 0 || len(dates) == 0 {
		return nil
	}
	if err := s.execAll(ctx, c.changesFor(levels)); err != nil {
		return err
	}
	snapshot, err := r.Warehouse.Snapshot(ctx, tablesOf(levels)...)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, snapshot.Close()) }()
	_, err = r.send(ctx, s, snapshot, levels, dates, &c)
	return err
}
