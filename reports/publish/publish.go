package reports

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/sync/errgroup"

	"healthctl/internal/batches"
	"healthctl/internal/calendar"
	"healthctl/internal/engine"
	"healthctl/internal/progress"
	"healthctl/internal/store"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

const (
	// exportRows is how many documents are sorted at a time, and batchRows how many go in one write.
	exportRows = 100_000
	batchRows  = 2000
	// writers keeps the store busy while the next documents are built.
	writers = 3
)

// publisher writes the weeks that differ to the store.
type publisher struct {
	*run
	view *warehouse.Snapshot
	bar  *progress.Bar

	counting sync.Mutex
	touched  map[calendar.Week]bool
}

func (r *run) publish(ctx context.Context, view *warehouse.Snapshot) error {
	if r.destination == nil {
		r.summary.Weeks = append(r.summary.Weeks, r.computed...)
		return nil
	}
	weeks := r.unpublished()
	if len(weeks) == 0 {
		return nil
	}
	return r.timed("publish", func() error {
		p := &publisher{run: r, view: view, touched: map[calendar.Week]bool{}}
		err := p.publishAll(ctx, weeks)
		r.summary.Weeks = append(r.summary.Weeks, slices.Sorted(maps.Keys(p.touched))...)
		if err != nil && ctx.Err() == nil {
			return fmt.Errorf("publishing stopped, and the next run will finish it: %w", err)
		}
		return err
	})
}

func (p *publisher) publishAll(ctx context.Context, weeks []calendar.Week) error {
	// The store is claimed first, so that half-published documents are known to be ours.
	if err := p.saveLedger(ctx); err != nil {
		return err
	}
	p.bar = p.Progress.Start("publishing", warehouse.CountRows(p.changedFiles(weeks)))
	defer p.bar.Finish()
	for len(weeks) > 0 {
		// Small weeks share their queries and writes.
		n := 1
		for n < len(weeks) && warehouse.CountRows(p.changedFiles(weeks[:n+1])) <= exportRows {
			n++
		}
		if err := p.publishWeeks(ctx, weeks[:n]); err != nil {
			return err
		}
		weeks = weeks[n:]
	}
	return nil
}

func (p *publisher) saveLedger(ctx context.Context) error {
	if p.options.DryRun {
		return nil
	}
	return p.destination.save(ctx, p.view.Position)
}

func during(weeks []calendar.Week) warehouse.Region {
	return warehouse.Region{}.During(warehouse.SpanOf(warehouse.Days{First: weeks[0].Monday(), Last: weeks[len(weeks)-1].Monday()}))
}

// since returns a commit up to which the store has all of the weeks.
func (p *publisher) since(weeks []calendar.Week) warehouse.Commit {
	since := p.written(weeks[0])
	for _, week := range weeks {
		since = min(since, p.written(week))
	}
	return since
}

func (p *publisher) changedFiles(weeks []calendar.Week) []warehouse.File {
	return p.view.Changed(tables.UserWeek, during(weeks), p.since(weeks))
}

// publishWeeks writes the users' documents, then the population's, which makes
// a new week visible, and last the ledger.
func (p *publisher) publishWeeks(ctx context.Context, weeks []calendar.Week) error {
	if err := p.writeUsers(ctx, weeks); err != nil {
		return err
	}
	for _, week := range weeks {
		if _, known := p.state.Weeks[week]; p.destination.started[week] && (!known || p.written(week) == 0) {
			if err := p.removeStrays(ctx, week); err != nil {
				return err
			}
		}
	}
	if err := p.writePopulations(ctx, weeks); err != nil {
		return err
	}
	for _, week := range weeks {
		p.destination.ledger.Weeks[week] = weekLedger{p.view.Position.Commit, p.erasures}
	}
	return p.saveLedger(ctx)
}

func (p *publisher) writeUsers(ctx context.Context, weeks []calendar.Week) error {
	region := during(weeks)
	shards, err := p.view.Shards(exportRows, warehouse.Part{Table: tables.UserWeek, Files: p.changedFiles(weeks), Time: region.Time})
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(writers)
	for _, shard := range shards {
		changes := p.view.Changes(tables.UserWeek, shard.During(*region.Time), p.since(weeks))
		if err = p.export(ctx, tables.UserWeek, changes, weeks, func(documents []store.Document) {
			group.Go(func() error {
				defer p.bar.Add(int64(len(documents)))
				return p.write(ctx, store.UserWeeks, documents)
			})
		}); err != nil {
			break
		}
	}
	return cmp.Or(group.Wait(), err)
}

func (p *publisher) writePopulations(ctx context.Context, weeks []calendar.Week) error {
	documents := make([]store.Document, len(weeks))
	for i, week := range weeks {
		documents[i].Week = week
	}
	if err := p.export(ctx, tables.FullWeek, p.view.Changes(tables.FullWeek, during(weeks), 0), weeks, func(found []store.Document) {
		for _, d := range found {
			documents[slices.Index(weeks, d.Week)] = d
		}
	}); err != nil {
		return err
	}
	return p.write(ctx, store.FullWeeks, documents)
}

// export hands on the weeks' rows of a query as documents, in the order of
// their keys. A deleted row is a document without a body.
func (p *publisher) export(ctx context.Context, t *warehouse.Table, query string, weeks []calendar.Week, deliver func([]store.Document)) (err error) {
	e, err := p.Warehouse.Engine()
	if err != nil {
		return err
	}
	path, err := p.view.Path(".parquet")
	if err != nil {
		return err
	}
	key := slices.Clone(t.Key)
	slices.Reverse(key)
	if _, err := e.WriteParquet(ctx, fmt.Sprintf("SELECT %s, %s FROM (%s) WHERE %s ORDER BY %s",
		warehouse.Names(publishedColumns(t)), warehouse.DeletedColumn, query, weekIn(weeks), engine.List(key, engine.Name)), path); err != nil {
		return err
	}
	file, err := batches.Open(path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close(), os.Remove(path)) }()
	return file.Each(ctx, batchRows, func(batch arrow.RecordBatch) error {
		deliver(documentsOf(batch))
		return nil
	})
}

// write stores the documents that differ from the stored ones, and removes those without a body.
func (p *publisher) write(ctx context.Context, c store.Collection, documents []store.Document) error {
	var keys []store.Key
	for _, d := range documents {
		// In a week that the store has never seen, there is nothing to compare with.
		if p.destination.started[d.Week] || p.destination.published[d.Week] {
			keys = append(keys, d.Key)
		}
	}
	stored, err := p.Store.Fetch(ctx, c, keys)
	if err != nil {
		return err
	}
	var changes store.Changes
	for _, d := range documents {
		switch old := stored[d.Key]; {
		case d.Body == nil && old != nil:
			changes.Remove = append(changes.Remove, d.Key)
		case d.Body == nil:
		case old == nil:
			changes.Insert = append(changes.Insert, d)
		case revise(d.Body, old):
			changes.Replace = append(changes.Replace, d)
		}
	}
	return p.apply(ctx, c, changes)
}

func (p *publisher) apply(ctx context.Context, c store.Collection, changes store.Changes) error {
	if !changes.Empty() && !p.options.DryRun {
		if err := p.Store.Write(ctx, c, changes); err != nil {
			return err
		}
	}
	p.counting.Lock()
	defer p.counting.Unlock()
	for _, d := range slices.Concat(changes.Insert, changes.Replace) {
		p.touched[d.Week] = true
	}
	for _, key := range changes.Remove {
		p.touched[key.Week] = true
	}
	if c == store.UserWeeks {
		p.summary.Written += int64(len(changes.Insert) + len(changes.Replace))
		p.summary.Removed += int64(len(changes.Remove))
	}
	return nil
}

// removeStrays removes the documents of a week that the warehouse has no row
// for, not even a deleted one: those of erased users, or of another warehouse.
func (p *publisher) removeStrays(ctx context.Context, week calendar.Week) error {
	e, err := p.Warehouse.Engine()
	if err != nil {
		return err
	}
	ids, err := engine.Column[string](ctx, e, "SELECT ssoid FROM ("+p.view.Changes(tables.UserWeek, during([]calendar.Week{week}), 0)+") ORDER BY ssoid")
	if err != nil {
		return err
	}
	var strays []store.Key
	if err := p.Store.Scan(ctx, week, func(d store.Document) error {
		if _, known := slices.BinarySearch(ids, d.SSOID); !known {
			strays = append(strays, d.Key)
		}
		return nil
	}); err != nil {
		return err
	}
	for keys := range slices.Chunk(strays, batchRows) {
		if err := p.apply(ctx, store.UserWeeks, store.Changes{Remove: keys}); err != nil {
			return err
		}
	}
	return nil
}
