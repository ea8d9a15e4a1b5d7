package cdc

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"healthctl/etl/cdc/change"
	"healthctl/etl/load/declared"
	"healthctl/internal/calendar"
	"healthctl/internal/config"
	"healthctl/internal/layout"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// A table is copied in chunks, each as it then is, without a lock. Replaying
// the log from before the first chunk until after the last makes them agree.
const chunkRows = 2_000_000

// tableState is how far one table of a database is mirrored.
type tableState struct {
	// Copy is nil unless one is due or under way.
	Copy *copyState `json:"copy,omitempty"`
	// Skip is the place in the log before which the latest copy has everything.
	Skip change.Offset `json:"skip,omitempty"`
	// Unsettled is nil once the log has caught up with that copy.
	Unsettled *unsettledState `json:"unsettled,omitempty"`
	// Archives says that the dates which the copy finds empty keep their summaries.
	Archives bool `json:"archives,omitempty"`
	// New says that the table's first copy has not caught up with the log yet.
	New bool `json:"new,omitempty"`

	Identity  string         `json:"identity"`
	ColumnIDs map[string]int `json:"columnIDs,omitempty"`
}

type copyState struct {
	Reason string `json:"reason,omitempty"`
	// Began is the commit before the first chunk, and After the key of the last row so far.
	Began *warehouse.Commit `json:"began,omitempty"`
	After [][]byte          `json:"after,omitempty"`
}

type unsettledState struct {
	Until   change.Offset  `json:"until"`
	Vacated []calendar.Day `json:"vacated,omitempty"`
}

// RequestResync has the tables concerned copied again.
func (f *follower) RequestResync(d change.ResyncRequest) error {
	a, err := f.open()
	if err != nil {
		return err
	} else if f.db == nil {
		return a.RequestResync(d)
	}
	for _, t := range f.tables {
		state := f.state.Tables[t.Name]
		if state == nil || d.Table != "" && d.Table != declared.RemoteName(t) {
			continue
		}
		covered := d.At != 0 && d.At <= state.Skip
		if state.Archives = state.Archives || d.Archives && (!covered || state.Unsettled != nil); covered {
			continue
		}
		m, err := a.Writer(declared.RemoteName(t))
		if err != nil {
			return err
		}
		state.Copy = &copyState{Reason: d.Reason}
		m.SetCopying(true)
	}
	return nil
}

// keyOf returns the columns by which a table's rows are stored and read. A log
// names a row by its primary key, so that is used where there is one.
func keyOf(t config.Entry[config.Table], schema *change.Schema) ([]string, error) {
	has := func(names []string) func(string) bool {
		return func(name string) bool {
			return slices.ContainsFunc(names, func(n string) bool { return strings.EqualFold(n, name) })
		}
	}
	lacks := func(wanted, names []string) bool {
		return slices.ContainsFunc(wanted, func(n string) bool { return !has(names)(n) })
	}
	described := tables.Declared{Columns: schema.Columns}
	for _, name := range append(slices.Clone(t.Value.Key), t.Value.Date) {
		if name != "" && described.Index(name) < 0 {
			return nil, change.Refuse(fmt.Errorf("tables.%s: %s has no column %s", t.Name, schema.Table, name))
		}
	}
	if len(schema.Unique) == 0 {
		return described.Spelled(t.Value.Key...), nil
	}
	if !slices.ContainsFunc(schema.Unique, func(unique []string) bool { return !lacks(unique, t.Value.Key) }) {
		return nil, change.Refuse(fmt.Errorf("tables.%s: rows may share the key %v; use %v", t.Name, t.Value.Key, schema.Unique[0]))
	}
	return schema.Unique[0], nil
}

// Altered follows a table's new columns, or has it copied again where the log cannot fill them.
func (f *follower) Altered(remote string) error {
	if f.db == nil {
		return nil
	}
	t := f.tables[slices.IndexFunc(f.tables, func(t config.Entry[config.Table]) bool { return declared.RemoteName(t) == remote })]
	schema, err := f.db.Describe(f.ctx, remote)
	if err != nil {
		return err
	}
	key, err := keyOf(t, schema)
	if err != nil {
		return err
	}
	idle := f.batch == nil
	a, m, err := f.openMirror(remote)
	if err != nil {
		return err
	}
	before := m.Table()
	rekeyed := len(m.Columns) > 0 && (!slices.Equal(m.Key, key) || m.Date != t.Value.Date)
	misfit, err := m.Define(schema, key)
	a.ForgetShapes()
	if err == nil && rekeyed {
		// Rows that are filed by another key cannot be compared with new ones.
		misfit = "its key or its date is another"
		// The rollups keep their summaries until the new copy is complete.
		_, err = f.Warehouse.Purge(f.ctx, before, warehouse.Purge{Condition: "true", KeepOutput: true})
	}
	if err != nil {
		return err
	}
	if doubt, doubted := f.compare(t.Name, schema, misfit); doubted {
		return f.RequestResync(doubt)
	}
	if idle && !m.Redefined() {
		return f.discard()
	}
	return nil
}

// compare records a table's identity, and reports whether it needs a copy.
func (f *follower) compare(table string, schema *change.Schema, misfit string) (change.ResyncRequest, bool) {
	d := change.ResyncRequest{Table: schema.Table, Reason: misfit}
	identity := schema.Table + " " + schema.Identity
	state := f.state.Tables[table]
	if state == nil {
		f.state.Tables[table] = &tableState{New: true, Identity: identity, ColumnIDs: schema.ColumnIDs}
		return change.ResyncRequest{Table: schema.Table}, true
	}
	for name, id := range schema.ColumnIDs {
		if old, known := state.ColumnIDs[name]; known && old != id {
			d.Reason = fmt.Sprintf("the column %s is another than before", name)
		}
	}
	if state.Identity != identity {
		d.Reason, d.Archives = "a table was swapped in, or its partitions were changed", true
	}
	state.Identity, state.ColumnIDs = identity, schema.ColumnIDs
	return d, d.Reason != ""
}

// copy reads a whole table, or the rest of it. Old rows stay until it is done, so that nothing goes blank.
func (f *follower) copy(ctx context.Context, t config.Entry[config.Table]) error {
	state := f.state.Tables[t.Name]
	switch c := state.Copy; {
	case c.Began != nil:
		f.Logger.Warn(fmt.Sprintf("going on with the copy of %s", t.Name))
	case c.Reason != "":
		f.Logger.Warn(fmt.Sprintf("copying %s again, because %s", t.Name, c.Reason))
	default:
		f.Logger.Warn("copying " + t.Name)
	}
	schema, err := f.db.Describe(ctx, declared.RemoteName(t))
	if err != nil {
		return err
	}
	at, err := f.db.WaitUntilVisible(ctx)
	for more := true; more && err == nil; {
		if state.Copy.Began == nil && f.source.Kind() != config.Kafka {
			state.Skip = at
		}
		more, err = f.copyChunk(ctx, schema, state.Copy)
	}
	if err != nil {
		return err
	}
	return f.finishCopy(ctx, t, state)
}

func (f *follower) copyChunk(ctx context.Context, schema *change.Schema, c *copyState) (more bool, err error) {
	a, m, err := f.openMirror(schema.Table)
	if err != nil {
		return false, err
	}
	c.Began = cmp.Or(c.Began, new(a.Tx().Position.Commit))
	bar := f.Progress.Start(fmt.Sprintf("copying %s (%s so far)", m.Name, layout.Count(f.summary.Copied, "row")), chunkRows)
	defer bar.Finish()
	var rows int64
	last, err := f.db.Read(ctx, change.Selection{Schema: schema, Key: m.Key, After: c.After, Limit: chunkRows}, func(values []change.Value) error {
		rows++
		bar.Add(1)
		return a.Apply(change.Row{Shape: &schema.Shape, After: values, Certain: true})
	})
	if err != nil {
		return false, err
	}
	if rows > 0 {
		c.After = last
	}
	f.summary.Copied, a.Result.Rows = f.summary.Copied+rows, 0
	if err := f.commit(); err != nil {
		return false, err
	}
	return rows == chunkRows, f.noteProgress()
}

// finishCopy deletes the rows that the copy did not find.
func (f *follower) finishCopy(ctx context.Context, t config.Entry[config.Table], state *tableState) error {
	unsettled := cmp.Or(state.Unsettled, &unsettledState{})
	until, err := f.log.End(ctx)
	if unsettled.Until = until; f.source.Kind() == config.Kafka {
		unsettled.Until = 0
	}
	if err != nil {
		return err
	}
	_, m, err := f.openMirror(declared.RemoteName(t))
	if err != nil {
		return err
	}
	began := *state.Copy.Began
	state.Copy, state.Unsettled = nil, unsettled
	m.BeforeCommit = func(ctx context.Context) error {
		vacated, err := m.DeleteUpTo(ctx, began)
		unsettled.Vacated = append(unsettled.Vacated, vacated...)
		return err
	}
	return f.commit()
}

// settleCopies releases to the rollups the tables whose copies the log has caught up with.
func (f *follower) settleCopies(at change.Offset) error {
	for _, t := range f.tables {
		state := f.state.Tables[t.Name]
		if state == nil || state.Copy != nil || state.Unsettled == nil || at < state.Unsettled.Until {
			continue
		}
		_, m, err := f.openMirror(declared.RemoteName(t))
		if err != nil {
			return err
		}
		m.SetCopying(false)
		if state.Archives {
			m.SetEmptied(state.Unsettled.Vacated)
		}
		state.Unsettled, state.Archives, state.New = nil, false, false
	}
	return nil
}
