package build

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"

	"golang.org/x/sync/errgroup"

	"healthctl/internal/calendar"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

var allDays = warehouse.Days{Last: math.MaxInt32 / 128}

// computation is a run with the engine of its stages.
type computation struct {
	*run
	engine stageEngine
}

// compute brings the days and weeks up to date within the run's transaction.
func (r *run) compute(ctx context.Context) error {
	return r.withEngine(ctx, func(e stageEngine) error { return computation{r, e}.computeAll(ctx) })
}

func (r computation) computeAll(ctx context.Context) error {
	if err := r.startMidpointRule(ctx); err != nil {
		return err
	}
	if err := r.timed(tables.UserDayName, func() error { return r.computeDays(ctx) }); err != nil {
		return err
	}
	for _, stages := range r.pipeline.periods {
		if err := r.timed(stages.users.output.Name, func() error { return r.computeUsers(ctx, stages) }); err != nil {
			return err
		}
		population := stages.summaries[0].output.Name
		if err := r.timed(population, func() error { return r.computeSummaries(ctx, stages) }); err != nil {
			return err
		}
	}
	r.state.Versions = r.versions
	r.pipeline.set.Save(r.tx.Tx)
	return nil
}

// staleSince returns a stage's stale days, with those that --force or new definitions add.
func (r *run) staleSince(
	ctx context.Context, st stage, view *warehouse.Snapshot, since warehouse.Commit,
) (staleDays, error) {
	stale, err := st.stale(ctx, view, since)
	if err != nil {
		return nil, err
	}
	forced, ok := r.forcedDays(st)
	if !ok {
		return stale, nil
	}
	for _, t := range st.sources {
		stale.markFiles(view.Files(t, warehouse.Region{}), st.reachIn(view), forced)
	}
	stale.markFiles(view.Files(st.output, warehouse.Region{}), reach{}, forced)
	return stale, nil
}

func (r computation) computeDays(ctx context.Context) error {
	var shards []shard
	for _, st := range r.pipeline.folds {
		since := r.tx.Since(st.sources[0])
		stale, err := r.staleSince(ctx, st, r.tx.Snapshot, since)
		if err != nil {
			return err
		}
		first, err := r.firstOpenDay(ctx, st)
		if err != nil {
			return err
		}
		stale.keep(warehouse.Days{First: first, Last: allDays.Last})
		more, err := r.shards(st, r.tx.Snapshot, since, r.dayPasses(st, r.tx.Snapshot, stale)...)
		if err != nil {
			return err
		}
		if err := r.limitSingleDevices(ctx, st, since, more); err != nil {
			return err
		}
		shards = append(shards, more...)
	}
	if err := r.runShards(ctx, "folding days", shards); err != nil {
		return err
	}
	view, dayStage := r.tx.Preview(), r.pipeline.days
	stale, err := r.staleSince(ctx, dayStage, view, r.began())
	if err != nil {
		return err
	}
	return r.runPasses(ctx, "merging days", dayStage, view, r.dayPasses(dayStage, view, stale)...)
}

// dayPasses gives the days that are not over files of their own, which later runs replace without touching the rest.
// It does not cut a stage whose days depend on their neighbours, since both parts would read those.
func (r computation) dayPasses(st stage, view *warehouse.Snapshot, stale staleDays) []pass {
	if st.contextDays() > 0 {
		return r.passes(st, view, stale)
	}
	today := calendar.DayOf(r.now)
	finished, open := maps.Clone(stale), maps.Clone(stale)
	finished.keep(warehouse.Days{Last: today - 1})
	open.keep(warehouse.Days{First: today, Last: allDays.Last})
	return slices.Concat(r.passes(st, view, finished), r.passes(st, view, open))
}

// began is the commit at which the run began. In a preview, all later commits are the run's own.
func (r *run) began() warehouse.Commit { return r.tx.Position.Commit }

// staleUserDays returns the days on which the users' reports of a kind are stale, before they cascade.
func (r computation) staleUserDays(ctx context.Context, st stage, view *warehouse.Snapshot) (staleDays, error) {
	stale, err := r.staleSince(ctx, st, view, r.began())
	if err != nil {
		return nil, err
	}
	stale.markFiles(view.Files(r.pipeline.days.output, warehouse.Region{}), reach{}, r.newDays(st.kind))
	for _, period := range r.unfrozen(st.kind) {
		stale[period.First()] = everyone
	}
	if st.kind == calendar.Week {
		return stale, nil
	}
	// A week counts for the bests of the period in which it ends.
	const untilSunday = 6 * calendar.FullDay
	ofWeeks := stage{sources: []*warehouse.Table{st.weeks}, before: -untilSunday, after: untilSunday}
	ends, err := ofWeeks.stale(ctx, view, r.began())
	for day, e := range ends {
		stale[day] = max(stale[day], e)
	}
	return stale, err
}

func (r computation) computeUsers(ctx context.Context, stages periodStages) error {
	view, st := r.tx.Preview(), stages.users
	stale, err := r.staleUserDays(ctx, st, view)
	if err != nil {
		return err
	}
	var last calendar.Day
	for _, t := range []*warehouse.Table{r.pipeline.days.output, st.output} {
		for _, f := range view.Files(t, warehouse.Region{}) {
			last = max(last, f.Time.Last.Day())
		}
	}
	stale = stale.cascade(st.kind, warehouse.Days{Last: min(st.kind.Of(last).Last(), r.horizon(st.kind))})
	// Each pass builds on the periods of those before it.
	for _, p := range r.passes(st, view, stale) {
		label := fmt.Sprintf("%ss from %s", st.kind, st.kind.Of(p.days.First))
		if err := r.runPasses(ctx, label, st, r.tx.Preview(), p); err != nil {
			return err
		}
	}
	return nil
}

// computeSummaries computes the population and the peers of each period in which a user's report has changed.
func (r computation) computeSummaries(ctx context.Context, stages periodStages) error {
	view, reports := r.tx.Preview(), stages.users.output
	firstDays, err := view.CountByDay(ctx, reports, view.Changed(reports, warehouse.Region{}, r.began()), 0)
	if err != nil {
		return err
	}
	changed := r.purged(stages)
	for first := range firstDays {
		changed = append(changed, stages.kind.Of(first))
	}
	// New definitions can change the documents without changing a row, as when a section is removed.
	for _, st := range append([]stage{stages.users}, stages.summaries...) {
		if days, forced := r.forcedDays(st); forced {
			isForced := func(period calendar.Period, _ periodState) bool { return days.Meets(daysOf(period)) }
			changed = append(changed, r.state.periods(stages.kind, isForced)...)
		}
	}
	changed = slices.Compact(slices.Sorted(slices.Values(changed)))
	stale := staleDays{}
	for _, period := range changed {
		stale.mark(daysOf(period), everyone)
	}
	for _, st := range stages.summaries {
		if err := r.runPasses(ctx, "population", st, view, r.passes(st, view, stale)...); err != nil {
			return err
		}
	}
	return r.record(ctx, stages.kind, changed)
}

// shardRows is how many source rows one query of a stage should read.
func (r computation) shardRows(st stage) int64 {
	// A row of user_day needs the memory of this many narrow rows.
	const dayWidth = 4
	c := r.engine.capacity()
	switch {
	case !st.cumulative:
		return c.rows
	case st.kind == calendar.Week:
		return c.rows / dayWidth
	default:
		// A shard of a month or a year has few users, and decodes a whole row group of each week for them.
		return min(c.rows, c.fittingRows/dayWidth)
	}
}

func sourceParts(st stage, view *warehouse.Snapshot, days warehouse.Days) (parts []warehouse.Part, rows int64) {
	for _, t := range st.sources {
		part := view.Part(t, st.reachIn(view).needs(days))
		parts = append(parts, part)
		rows += warehouse.CountRows(part.Files)
	}
	return parts, rows
}

func (r computation) passes(st stage, view *warehouse.Snapshot, stale staleDays) []pass {
	return stale.passes(st.kind, func(days warehouse.Days) int64 {
		_, rows := sourceParts(st, view, days)
		return rows
	}, r.shardRows(st))
}

// shards cuts passes into ranges of users that fit in a worker's memory.
func (r computation) shards(
	st stage, view *warehouse.Snapshot, since warehouse.Commit, passes ...pass,
) ([]shard, error) {
	queries := r.engine.capacity().queries
	var shards []shard
	for _, p := range passes {
		parts, rows := sourceParts(st, view, p.days)
		size := r.shardRows(st)
		if p.extent == changedUsers {
			size *= 4
		}
		size = min(size, max(smallWork/2, evenShare(rows, size, int64(queries))))
		if st.output.ShardKey == "" {
			size = math.MaxInt64
		}
		regions, err := view.Shards(size, parts...)
		if err != nil {
			return nil, err
		}
		for _, users := range regions {
			sh := shard{
				stage: st, pass: p, users: users, view: view, since: since,
				frozen: r.state.frozen(st.kind), attributes: r.attributes, midpointSince: *r.state.MidpointSince,
			}
			if !sh.idle() {
				shards = append(shards, sh)
			}
		}
	}
	return shards, nil
}

// evenShare returns a size of shard, up to most, with which all workers have as many shards and so end together.
// A cut falls after the size is reached, so it is a little less than the exact share.
func evenShare(rows, most, workers int64) int64 {
	rounds := rows/(most*workers) + 1
	return rows / (rounds * workers) * 9 / 10
}

func (r computation) runPasses(
	ctx context.Context, label string, st stage, view *warehouse.Snapshot, passes ...pass,
) error {
	shards, err := r.shards(st, view, r.began(), passes...)
	if err != nil {
		return err
	}
	return r.runShards(ctx, label, shards)
}

func (r computation) runShards(ctx context.Context, label string, shards []shard) error {
	bar := r.Progress.Start(label, int64(len(shards)))
	defer bar.Finish()
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(r.engine.capacity().queries)
	for _, sh := range shards {
		group.Go(func() error {
			defer bar.Add(1)
			if err := sh.run(ctx, r.engine); err != nil {
				return fmt.Errorf("compute %s for %s to %s: %w", sh.output.Name, sh.days.First, sh.days.Last, err)
			}
			return nil
		})
	}
	return group.Wait()
}
