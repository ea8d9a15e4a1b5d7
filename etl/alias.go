package etl

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"

	"healthctl/internal/calendar"
	"healthctl/internal/engine"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// EventWindow is how far apart two events with one id may lie and still be the same.
const EventWindow = 7 * calendar.FullDay

// replaceAliases deletes the rows that new ones replace although their keys
// differ: a measurement at the same local clock, or an event with the same id.
func replaceAliases(ctx context.Context, w *warehouse.Warehouse, tx *warehouse.Tx, g *target) error {
	t, since, with := g.table, tx.Position.Commit, tx.Preview()
	staged := with.Changed(t, warehouse.Region{}, since)
	if len(staged) == 0 {
		return nil
	}
	match, margin, among := sameEvent, EventWindow, with
	if t != tables.Events {
		offsets := with.Offsets(t)
		match, margin = sameClock(t), offsets.Last-offsets.First
		// Rows that all lack an offset cannot clash with each other.
		if !g.anchored {
			among = tx.Snapshot
		}
	}
	span := warehouse.TimeOf(staged)
	span = warehouse.Span{First: span.First - margin, Last: span.Last + margin}
	if margin == 0 || len(among.Part(t, span).Files) == 0 {
		return nil
	}
	shards, err := with.Shards(4*w.ShardRows(), with.Part(t, span))
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(w.Workers())
	for _, shard := range shards {
		if len(with.Changed(t, shard, since)) == 0 || len(among.Files(t, shard.During(span))) == 0 {
			continue
		}
		// A key that the file itself wrote is no longer the stored row's to lose.
		key := engine.List(t.Key, engine.Name)
		query := fmt.Sprintf(`WITH new AS (%[1]s), old AS (SELECT * FROM (%[2]s) SEMI JOIN new USING (ssoid) WHERE NOT _deleted),
			lost AS (SELECT * FROM old SEMI JOIN new ON %[3]s)
			SELECT %[4]s, day, %[5]s, true AS _deleted
			FROM lost ANTI JOIN new ON (%[6]s) = (%[7]s) AND new._commit > lost._commit`,
			with.Changes(t, shard, since), among.Changes(t, shard.During(span), 0), match, key, engine.List(t.Offsets, engine.Name),
			qualified("lost", t.Key), qualified("new", t.Key))
		group.Go(func() error { return tx.Insert(ctx, t, query) })
	}
	return group.Wait()
}

func qualified(table string, columns []string) string {
	return engine.List(columns, func(c string) string { return table + "." + engine.Name(c) })
}

var sameEvent = fmt.Sprintf(`old.ssoid = new.ssoid AND old.id = new.id AND new._variant = 0 AND old._variant = 0
	AND old.ts <> new.ts AND abs(epoch_us(old.ts) - epoch_us(new.ts)) <= %d
	AND (old._commit, old._arrival) < (new._commit, new._arrival)`, EventWindow)

func sameClock(t *warehouse.Table) string {
	clock := func(side string) string {
		return fmt.Sprintf("epoch_us(%[1]s.%[2]s) + %[1]s.%[3]s * %[4]d", side, t.Time, tables.OffsetOf(t.Time), calendar.Minute)
	}
	return fmt.Sprintf(`new._floating AND old.ssoid = new.ssoid AND old.device = new.device AND old.day = new.day AND %[1]s = %[2]s
		AND old._variant %% %[3]d = new._variant %% %[3]d AND (old.%[4]s <> new.%[4]s OR old._variant <> new._variant)
		AND old._commit <= new._commit`, clock("old"), clock("new"), layers, t.Time)
}
