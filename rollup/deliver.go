package rollup

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"healthctl/internal/config"
	"healthctl/rollup/sink"
	"healthctl/warehouse"
)

// Adoption is a table of a sink that a rollup takes over.
type Adoption = sink.Adoption

// sinkState is the warehouse's own record of how far a sink has been written, so that the
// status needs no connection. Writing goes by the checkpoint that the sink itself keeps.
type sinkState struct {
	Commit warehouse.Commit `json:"commit"`
	Error  string           `json:"error,omitempty"`
	// Sinks lists every source that the rollup has written to, for erasures. Format 1 has no such list.
	Sinks []string `json:"sinks,omitempty"`
	// Marked lists the tables of format 1 that have been given their owner's mark since.
	Marked []string `json:"marked,omitempty"`
}

const sinkStatePrefix = "sink/"

func (r *Rollups) readSinkState(ctx context.Context, rollup string) (sinkState, error) {
	var sent sinkState
	err := r.Warehouse.State(ctx, sinkStatePrefix+rollup, &sent)
	return sent, err
}

// updateSinkState stores a change, if it is one. The caller holds the rollup's lock.
func (r *Rollups) updateSinkState(ctx context.Context, rollup string, change func(*sinkState)) error {
	sent, err := r.readSinkState(ctx, rollup)
	if err != nil {
		return err
	}
	before := digest(sent)
	change(&sent)
	if digest(sent) == before {
		return nil
	}
	return r.Warehouse.Note(ctx, sinkStatePrefix+rollup, sent)
}

func (r *Rollups) openSink(name string) (*sink.Sink, error) {
	source, _ := r.Sources.Get(name)
	s, err := sink.Open(name, source.URL)
	if err != nil {
		return nil, fmt.Errorf("sources.%s: %w", name, err)
	}
	return s, nil
}

// connect returns a source as a sink, if it answers. The sink stays open until Close.
func (r *Rollups) connect(ctx context.Context, name string) (*sink.Sink, error) {
	if r.sinks[name] == nil {
		s, err := r.openSink(name)
		if err != nil {
			return nil, err
		}
		if r.sinks == nil {
			r.sinks = map[string]*sink.Sink{}
		}
		r.sinks[name] = s
	}
	if err := r.sinks[name].Ping(ctx); err != nil {
		return nil, err
	}
	return r.sinks[name], nil
}

// deliver writes the dates that a rollup's sink lacks, and records the result.
func (r *Rollups) deliver(ctx context.Context, d definition) error {
	if d.Sink == "" {
		return nil
	}
	// Connecting comes before locking, so that a sink that does not answer blocks nobody else.
	s, failure := r.connect(ctx, d.Sink)
	return r.withLockedView(ctx, d, func(v *view) error {
		if err := r.checkNotOutdated(ctx, d); err != nil || !v.computed() {
			return err
		}
		var written warehouse.Commit
		if failure == nil {
			written, failure = v.writeSink(ctx, s)
		}
		if failure == nil {
			return r.updateSinkState(ctx, d.name, func(sent *sinkState) {
				sent.Commit = written
				sent.Error = ""
			})
		}
		failure = fmt.Errorf("the sink %s: %w", d.Sink, failure)
		if ctx.Err() != nil {
			return failure
		}
		cause := config.Redact(failure.Error())
		err := r.updateSinkState(ctx, d.name, func(sent *sinkState) { sent.Error = cause })
		return errors.Join(failure, err)
	})
}

// writeSink returns the commit up to which the sink is then written.
func (v *view) writeSink(ctx context.Context, s *sink.Sink) (warehouse.Commit, error) {
	claim, err := v.acquireSink(ctx, s)
	if err != nil {
		return 0, err
	}
	if err := claim.Write(ctx, v.sinkLevels(), v.state.computedSince(claim.Written())); err != nil {
		return 0, err
	}
	return claim.Written(), nil
}

func (v *view) sinkLevels() sink.Levels {
	return sink.Levels{Warehouse: v.r.Warehouse, Snapshot: v.tx.Snapshot, Tables: v.levels}
}

// inspectSink finds out who owns the named tables of a rollup in a sink.
func (r *Rollups) inspectSink(
	ctx context.Context, s *sink.Sink, rollup string, stored state, names []string,
) (*sink.Claim, error) {
	sent, err := r.readSinkState(ctx, rollup)
	if err != nil {
		return nil, err
	}
	owner := sink.Owner{Warehouse: r.Warehouse.ID(), Rollup: rollup}
	for _, table := range stored.Format1Tables {
		if !slices.Contains(sent.Marked, table) {
			owner.Unmarked = append(owner.Unmarked, table)
		}
	}
	return s.Inspect(ctx, r.Warehouse, owner, names)
}

func (v *view) inspectSink(ctx context.Context, s *sink.Sink) (*sink.Claim, error) {
	return v.r.inspectSink(ctx, s, v.name, v.state, v.levelTables())
}

// acquireSink makes sure that the sink has the levels' tables, and that this rollup owns each.
// It changes nothing unless the rollup owns all the existing ones, or may adopt them.
func (v *view) acquireSink(ctx context.Context, s *sink.Sink) (*sink.Claim, error) {
	claim, err := v.inspectSink(ctx, s)
	if err != nil {
		return nil, err
	}
	mayAdopt := v.r.Adopt && !slices.Contains(v.r.acquired, v.name)
	if refusal := claim.Refusal(); refusal != nil && !mayAdopt {
		return nil, refusal
	}
	adoptions, err := claim.Adoptions(ctx, v.levels)
	if err != nil {
		return nil, err
	}
	for _, adoption := range adoptions {
		v.r.warn("--adopt will " + adoption.String())
	}
	v.r.adopted = append(v.r.adopted, adoptions...)
	addSink := func(sent *sinkState) { sent.Sinks = appendMissing(sent.Sinks, s.Name) }
	if err := v.r.updateSinkState(ctx, v.name, addSink); err != nil {
		return nil, err
	}
	if err := claim.Acquire(ctx, v.levels, v.tx.Position); err != nil {
		return nil, err
	}
	v.r.acquired = appendMissing(v.r.acquired, v.name)
	// Once a table of format 1 has its mark, no table without a mark may be mistaken for it.
	addMarked := func(sent *sinkState) { sent.Marked = appendMissing(sent.Marked, claim.NewlyMarked()...) }
	return claim, v.r.updateSinkState(ctx, v.name, addMarked)
}

// Adoptions lists what a run with Adopt would delete. It writes nothing.
func (r *Rollups) Adoptions(ctx context.Context) (all []Adoption, err error) {
	for _, d := range r.chosen() {
		if d.Sink == "" {
			continue
		}
		adoptions, err := r.adoptionsOf(ctx, d)
		if err != nil {
			return nil, fmt.Errorf("rollup %s: the sink %s: %w", d.name, d.Sink, err)
		}
		all = append(all, adoptions...)
	}
	return all, nil
}

func (r *Rollups) adoptionsOf(ctx context.Context, d definition) (adoptions []Adoption, err error) {
	s, err := r.connect(ctx, d.Sink)
	if err != nil {
		return nil, err
	}
	v, err := r.openView(ctx, d)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, v.tx.Close()) }()
	if v.inputsLoaded() {
		if err := v.fitLevels(ctx); err != nil {
			return nil, err
		}
	}
	claim, err := v.inspectSink(ctx, s)
	if err != nil {
		return nil, err
	}
	return claim.Adoptions(ctx, v.levels)
}

// CheckSink connects to a source, and reports what keeps the chosen rollups from writing their levels there.
// It writes nothing, and several calls may run at once. Without a warehouse it cannot tell who owns a table.
func (r *Rollups) CheckSink(ctx context.Context, sourceName string) (err error) {
	s, err := r.openSink(sourceName)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	if err := s.CheckWritable(ctx); err != nil {
		return err
	}
	faults := []error{s.CheckGrants(ctx, sink.CheckpointTable)}
	for _, d := range r.chosen() {
		if d.Sink == sourceName {
			faults = append(faults, r.checkSinkTables(ctx, s, d))
		}
	}
	return errors.Join(faults...)
}

func (r *Rollups) checkSinkTables(ctx context.Context, s *sink.Sink, d definition) (err error) {
	var faults []error
	for _, name := range d.levelTables() {
		faults = append(faults, s.CheckGrants(ctx, name))
	}
	if err := errors.Join(faults...); err != nil || r.Warehouse == nil {
		return err
	}
	v, err := r.openView(ctx, d)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, v.tx.Close()) }()
	claim, err := v.inspectSink(ctx, s)
	if sink.IsDenied(err) {
		return nil // CheckSink reports the grants that the checkpoint table lacks
	}
	if err != nil {
		return err
	}
	if err := claim.Refusal(); err != nil {
		return err
	}
	sent, err := r.readSinkState(ctx, d.name)
	if err != nil || sent.Commit == 0 || !v.computed() {
		return err
	}
	for _, name := range d.levelTables() {
		if !claim.Exists(name) {
			return fmt.Errorf("the table %s is missing; `healthctl rollup` makes and fills it", name)
		}
	}
	return nil
}
