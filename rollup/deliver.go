package rollup

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"healthctl/internal/calendar"
	"healthctl/internal/config"
	"healthctl/internal/layout"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// delivery is the warehouse's own note of how far a sink has been written, for
// the status. What counts is the sink's ledger.
type delivery struct {
	Commit warehouse.Commit `json:"commit"`
	Error  string           `json:"error,omitempty"`
	// Sinks lists every source that the rollup has written to, for erasures. Format 1 has no such list.
	Sinks []string `json:"sinks,omitempty"`
	// Marked lists the tables of format 1 that have been given their owner's mark since.
	Marked []string `json:"marked,omitempty"`
}

func deliveryState(rollup string) string { return "sink/" + rollup }

func (r *Rollups) readDelivery(ctx context.Context, rollup string) (delivery, error) {
	var noted delivery
	err := r.Warehouse.State(ctx, deliveryState(rollup), &noted)
	return noted, err
}

// updateDelivery changes the note. The caller holds the rollup's lock.
func (r *Rollups) updateDelivery(ctx context.Context, rollup string, change func(*delivery)) error {
	noted, err := r.readDelivery(ctx, rollup)
	if err != nil {
		return err
	}
	before := digest(noted)
	change(&noted)
	if digest(noted) == before {
		return nil
	}
	return r.Warehouse.Note(ctx, deliveryState(rollup), noted)
}

// withView runs work while no round can change a rollup's levels.
func (r *Rollups) withView(ctx context.Context, d definition, work func(*view) error) (err error) {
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
	return work(v)
}

// computed reports whether the stored levels are those of this definition.
func (v *view) computed() bool { return v.state.Signature == v.signature() }

// deliver writes the dates that the sink lacks, and then its ledger.
func (r *Rollups) deliver(ctx context.Context, d definition) error {
	if d.Sink == "" {
		return nil
	}
	// A sink that does not answer must not keep the rollup's lock from others.
	s, failure := r.connect(ctx, d.Sink)
	return r.withView(ctx, d, func(v *view) error {
		if err := r.checkNotOutdated(ctx, d); err != nil || !v.computed() {
			return err
		}
		var written warehouse.Commit
		if failure == nil {
			written, failure = v.write(ctx, s)
		}
		if failure == nil {
			return r.updateDelivery(ctx, d.name, func(n *delivery) { n.Commit, n.Error = written, "" })
		}
		failure = fmt.Errorf("the sink %s: %w", d.Sink, failure)
		if ctx.Err() != nil {
			return failure
		}
		cause := config.Redact(failure.Error())
		return errors.Join(failure, r.updateDelivery(ctx, d.name, func(n *delivery) { n.Error = cause }))
	})
}

// write returns the commit up to which the sink is then written.
func (v *view) write(ctx context.Context, s *sink) (warehouse.Commit, error) {
	c, err := v.claim(ctx, s)
	if err != nil {
		return 0, err
	}
	dates := v.state.since(c.written)
	if c.written == 0 {
		// Whatever the sink has of other dates, or of none, did not come from here.
		if err := s.deleteUndated(ctx, c, v.levels); err != nil {
			return 0, err
		}
		strays, err := s.dates(ctx, v.levels)
		if err != nil {
			return 0, err
		}
		dates = appendNew(dates, strays)
	}
	if len(dates) == 0 {
		return c.written, nil
	}
	if _, err := v.r.send(ctx, s, v.tx.Snapshot, v.levels, dates, &c); err != nil {
		return 0, err
	}
	return v.tx.Position.Commit, s.saveLedger(ctx, v.name, v.tx.Position, v.tx.Position.Commit)
}

// claim makes sure that the sink has the levels' tables, and that each is this rollup's.
// Nothing is changed until all of them have been found so, or are adopted.
func (v *view) claim(ctx context.Context, s *sink) (claim, error) {
	c, err := v.review(ctx, s)
	if err != nil {
		return c, err
	}
	refusal := c.refusal()
	if refusal != nil && (!v.r.Adopt || slices.Contains(v.r.claimed, v.name)) {
		return c, refusal
	}
	adopted := c.contested()
	if err := v.announceAdoptions(ctx, s, c); err != nil {
		return c, err
	}
	if err := v.r.updateDelivery(ctx, v.name, func(n *delivery) { place(&n.Sinks, s.name) }); err != nil {
		return c, err
	}
	statements := c.changesFor(v.levels)
	// The ledger comes first, so that a new table or column is filled even if this process is killed.
	if refusal != nil || c.ledger.Warehouse == "" || len(statements) > 0 {
		c.written = 0
		if err := s.resetLedger(ctx, v.name, v.tx.Position); err != nil {
			return c, err
		}
	}
	if err := v.markTables(ctx, s, c, adopted); err != nil {
		return c, err
	}
	if err := s.execAll(ctx, statements); err != nil {
		return c, err
	}
	for _, name := range c.names {
		if c.tables[name] == nil {
			c.tables[name] = &sinkTable{comment: c.mark(name)}
		}
	}
	place(&v.r.claimed, v.name)
	return c, v.noteMarked(ctx, c)
}

// announceAdoptions says which rows are about to be deleted, if any are.
func (v *view) announceAdoptions(ctx context.Context, s *sink, c claim) error {
	if err := c.checkAdoptable(v.levels); err != nil {
		return err
	}
	adoptions, err := c.adoptions(ctx, s)
	if err != nil {
		return err
	}
	for _, a := range adoptions {
		v.r.notify("--adopt will " + a.String())
	}
	v.r.adopted = append(v.r.adopted, adoptions...)
	return nil
}

// String says what adopting the table does.
func (a Adoption) String() string {
	return fmt.Sprintf("delete the %s of %s in the sink %s (%s), and write those of the rollup %s there",
		layout.Count(a.Rows, "row"), a.Table, a.Sink, a.Reason, a.Rollup)
}

// markTables gives the adopted tables their mark, and those of format 1 too.
func (v *view) markTables(ctx context.Context, s *sink, c claim, adopted []string) error {
	for _, name := range c.names {
		isAdopted := slices.Contains(adopted, name)
		if c.tables[name] == nil || c.isMarked(name) || !isAdopted && slices.Contains(s.unmarkable, name) {
			continue
		}
		switch err := c.addMark(ctx, s, name); {
		case err == nil:
		case !isAdopted && (isDenied(err) || hasCode(err, lockWaitTimeout)):
			// Writing needs no ALTER, and the table can still be told by its shape.
			s.unmarkable = append(s.unmarkable, name)
		case isDenied(err):
			return s.lacksGrant(ctx, name, "ALTER")
		default:
			return fmt.Errorf("record the owner of %s: %w", name, err)
		}
	}
	return nil
}

// noteMarked records the tables of format 1 that have a mark, so that no table without one is taken for them again.
func (v *view) noteMarked(ctx context.Context, c claim) error {
	return v.r.updateDelivery(ctx, v.name, func(n *delivery) {
		for _, name := range c.unmarked {
			if c.isMarked(name) {
				place(&n.Marked, name)
			}
		}
	})
}

// send compares some dates of the levels with the sink, and counts the rows that differ.
// Given a claim on the tables, it mends each date in one transaction.
func (r *Rollups) send(ctx context.Context, s *sink, snapshot *warehouse.Snapshot, levels []*tables.Declared,
	dates []calendar.Day, c *claim,
) (map[calendar.Day]int64, error) {
	e, err := r.Warehouse.Engine()
	if err != nil {
		return nil, err
	}
	differences := map[calendar.Day]int64{}
	const together = 32
	for some := range slices.Chunk(dates, together) {
		wanted := make([]map[calendar.Day][]row, len(levels))
		for i, level := range levels {
			if wanted[i], err = levelRows(ctx, e, snapshot, level, some); err != nil {
				return nil, err
			}
		}
		for _, day := range some {
			n, err := s.mend(ctx, levels, wanted, day, c)
			if err != nil {
				return nil, err
			} else if n > 0 {
				differences[day] = n
			}
		}
	}
	return differences, nil
}
