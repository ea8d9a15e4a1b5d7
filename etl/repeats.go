package etl

import (
	"context"
	"fmt"

	"healthctl/internal/calendar"
	"healthctl/internal/engine"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// staleEvent is the age from which an event sets no trigger off.
const staleEvent = 72 * calendar.Hour

// settleEvents deals with new events whose ids are stored already.
func settleEvents(ctx context.Context, w *warehouse.Warehouse, tx *warehouse.Tx, g *target, recent *recentIDs) error {
	t, with := tables.Events, tx.Preview()
	staged := with.Changed(t, warehouse.Region{}, tx.Position.Commit)
	if len(staged) == 0 {
		return nil
	}
	span := warehouse.TimeOf(staged)
	near := warehouse.Region{}.During(warehouse.Span{First: span.First - EventWindow, Last: span.Last + EventWindow})
	arrived := with.Changes(t, warehouse.Region{}, tx.Position.Commit)
	// A few events seldom repeat any, and a look at the ids alone shows that.
	if warehouse.CountRows(staged) <= w.ShardRows()/4 {
		if may, err := mayRepeat(ctx, w, tx, near, arrived, recent); err != nil || !may {
			return err
		}
	}
	if g.fires {
		// A repeat takes over the first arrival's commit, so it sets off nothing that the first would not.
		if err := tx.Insert(ctx, t, fmt.Sprintf(`WITH new AS (SELECT * FROM (%[1]s) WHERE %[3]s > 0 AND _variant = 0),
			first AS (SELECT new.ssoid, new.id, new.ts, min(least(old.%[3]s, old._commit)) AS arrival FROM (%[2]s) old JOIN new USING (ssoid, id)
				WHERE NOT old._deleted AND abs(epoch_us(old.ts) - epoch_us(new.ts)) <= %[4]d GROUP BY ALL)
			SELECT new.* EXCLUDE (_commit) REPLACE (arrival AS %[3]s) FROM new JOIN first USING (ssoid, id, ts) ORDER BY ssoid, ts`,
			arrived, tx.Changes(t, near, 0), tables.Live, EventWindow)); err != nil {
			return err
		}
	}
	return replaceAliases(ctx, w, tx, g)
}

// mayRepeat reports whether the events that have arrived may share an id with each other, or with one near them.
func mayRepeat(ctx context.Context, w *warehouse.Warehouse, tx *warehouse.Tx, near warehouse.Region, arrived string, recent *recentIDs) (bool, error) {
	if covered, err := recent.covers(ctx, w, tx.Snapshot, warehouse.DaysOf(*near.Time)); err != nil {
		return false, err
	} else if covered {
		return recent.mayRepeat(ctx, w, arrived)
	}
	e, err := w.Engine()
	if err != nil {
		return false, err
	}
	repeats, err := engine.Column[bool](ctx, e, fmt.Sprintf(`SELECT true FROM (%s)
		WHERE id <> '' AND id IN (SELECT id FROM (%s) WHERE id <> '') GROUP BY ssoid, id HAVING count(*) > 1 AND max(%s) > %d LIMIT 1`,
		tx.Preview().Versions(tables.Events, near), arrived, warehouse.CommitColumn, tx.Position.Commit))
	return len(repeats) > 0, err
}
