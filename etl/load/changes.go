package load

import (
	"context"
	"fmt"
	"slices"

	"healthctl/etl/cdc/change"
	"healthctl/etl/cdc/messages"
	"healthctl/etl/format"
	"healthctl/etl/load/declared"
	"healthctl/etl/load/staging"
	"healthctl/internal/config"
	"healthctl/warehouse"
)

// maxShapes bounds an Applier's cache, because messages may keep coming in new shapes.
const maxShapes = 1000

// Applier applies changes to the declared tables of a load. It is the change.Applier for every source.
type Applier struct {
	*Load
	// ctx is kept because the methods of change.Applier have none.
	ctx context.Context
	// localNames gives the declared name for a table's name at the source.
	localNames map[string]string
	described  bool
	bindings   map[*change.Shape]*declared.ChangeBinding
}

// Applier returns an applier for the tables that the input declares.
// described says that a database gives their columns, so changes cannot add any.
func (l *Load) Applier(ctx context.Context, described bool) *Applier {
	a := &Applier{
		Load:       l,
		ctx:        ctx,
		localNames: map[string]string{},
		described:  described,
		bindings:   map[*change.Shape]*declared.ChangeBinding{},
	}
	for _, t := range l.input.Declared {
		a.localNames[declared.RemoteName(t)] = t.Name
	}
	return a
}

// LocalName returns the declared name of a table that has another name at its source.
func (a *Applier) LocalName(remote string) string { return a.localNames[remote] }

// Writer returns the load's writer of a table, by the table's name at its source.
func (a *Applier) Writer(remote string) (*declared.Writer, error) {
	w, err := a.declaredWriter(a.ctx, a.localNames[remote])
	if err != nil {
		return nil, staging.FatalStorageError(err)
	}
	w.Described = a.described
	return w, nil
}

// ForgetShapes makes the next changes match their columns again. Call it after a table was redefined.
func (a *Applier) ForgetShapes() { clear(a.bindings) }

// Apply stores one change. A change that cannot be stored goes to the table rejects.
func (a *Applier) Apply(row change.Row) error {
	b, fault := a.bindShape(row.Shape)
	if fault == nil {
		fault = b.Apply(a.ctx, row)
	}
	if fault == nil {
		a.Result.Rows++
		return nil
	}
	origin := row.Origin
	if origin == nil {
		values := format.Record{Cells: slices.Concat(row.Before, row.After)}
		origin = &change.Origin{Place: row.Shape.Table, Text: values.String(',')}
	}
	return a.reject(fault, *origin, a.localNames[row.Shape.Table], "")
}

func (a *Applier) bindShape(shape *change.Shape) (*declared.ChangeBinding, error) {
	if known := a.bindings[shape]; known != nil {
		return known, nil
	}
	w, err := a.Writer(shape.Table)
	if err != nil {
		return nil, err
	}
	b, err := w.BindChanges(shape)
	if err != nil {
		return nil, err
	}
	if len(a.bindings) > maxShapes {
		a.ForgetShapes()
	}
	a.bindings[shape] = b
	return b, nil
}

// RequestResync handles a change that has no rows, when there is no database to
// copy from. It repeats a TRUNCATE, and rejects anything else.
func (a *Applier) RequestResync(r change.ResyncRequest) error {
	if !r.Truncates {
		reason := fmt.Errorf("%s may differ from its source from here on, since %s", r.Table, r.Reason)
		return a.Reject(*r.Origin, reason)
	}
	w, err := a.Writer(r.Table)
	if err != nil {
		return err
	}
	return w.Truncate(a.ctx)
}

// Reject keeps a message that could not be understood.
func (a *Applier) Reject(message change.Origin, reason error) error {
	return a.reject(reason, message, "", "")
}

// NewDecoder returns a decoder of the messages about some declared tables, which must have passed declared.Check.
func NewDecoder(f messages.Format, tables config.Named[config.Table]) *messages.Decoder {
	d := &messages.Decoder{Format: f, Declared: map[string][]warehouse.Column{}}
	for _, t := range tables {
		d.Declared[declared.RemoteName(t)], _ = declared.TypedColumns(t.Value)
	}
	return d
}

// replay applies a dump of change messages.
type replay struct {
	decoder *messages.Decoder
	applier *Applier
}

func (l *Load) replayBlock(ctx context.Context, b *format.Block) error {
	if l.replay == nil {
		l.replay = &replay{decoder: NewDecoder(l.input.Format, l.input.Declared), applier: l.Applier(ctx, false)}
	}
	for _, r := range b.Records {
		message := change.Origin{Place: l.input.Name, Line: r.Line, Text: r.Text}
		if err := l.replay.decoder.Deliver(message, l.replay.applier); err != nil {
			return err
		}
	}
	return nil
}
