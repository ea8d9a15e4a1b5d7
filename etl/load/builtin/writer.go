// Package builtin checks rows and writes them to the built-in tables, such as steps, users and events,
// and to the tables of sections. It matches a header to a table's columns, gives each time its zone, and removes
// the stored rows that new ones replace.
//
// It imports etl/load/staging, what that imports, etl/history and sections.
package builtin

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"

	"healthctl/etl/format"
	"healthctl/etl/load/staging"
	"healthctl/internal/calendar"
	"healthctl/sections"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// Options are the settings of a Writer.
type Options struct {
	Sections *sections.Set
	// Retention is how many days of rows a table keeps, by the table's name.
	Retention map[string]int
	// SharesMemoryWith, if set, is the number of tables that the input fills at once.
	SharesMemoryWith int
	Events           EventOptions
}

// Writer adds the rows of one load to one built-in table.
type Writer struct {
	tx    *staging.Tx
	table *warehouse.Table
	rows  *warehouse.Writer
	at    derivedColumns
	// section is nil unless the table is that of one of the sections.
	section  *sections.Section
	sections *sections.Set
	// firstDay is the first day that retention keeps.
	firstDay calendar.Day
	// maxLength is how long a row may last, and clockChange how much a change of the clocks may add to that.
	maxLength, clockChange calendar.Micros

	attributes []*attributeColumn
	// mayReplace says that some row may replace a stored row that has another key.
	mayReplace bool
	// hasOffsets says that some measurement came with an offset or in UTC.
	hasOffsets bool

	// events is used only for the table events, and optOuts only for users.
	events  eventState
	optOuts optOutState
}

// derivedColumns gives the positions of the columns that a Writer works out. It has -1 where the table has none.
type derivedColumns struct {
	day, start, startOffset, end, endOffset int
	variant, floating                       int
	eventID, arrival, live                  int
}

func derivedColumnsOf(t *warehouse.Table) derivedColumns {
	return derivedColumns{
		day:         t.Index(tables.Day),
		start:       t.Index(t.Time),
		startOffset: t.Index(tables.OffsetOf(t.Time)),
		end:         t.Index("end_at"),
		endOffset:   t.Index(tables.OffsetOf("end_at")),
		variant:     t.Index(tables.Variant),
		floating:    t.Index(tables.Floating),
		eventID:     t.Index("id"),
		arrival:     t.Index(tables.Arrival),
		live:        t.Index(tables.Live),
	}
}

// NewWriter returns a writer for a table. The caller must call Flush before the commit, or else Abandon.
func NewWriter(ctx context.Context, tx *staging.Tx, t *warehouse.Table, o Options) (*Writer, error) {
	firstDay, err := tx.Warehouse.Expired(ctx, t)
	if err != nil {
		return nil, err
	}
	if days, limited := o.Retention[t.Name]; limited {
		retained, err := tx.Warehouse.FirstRetained(ctx, t, days)
		if err != nil {
			return nil, err
		}
		firstDay = max(firstDay, retained)
	}
	w := &Writer{
		tx:        tx,
		table:     t,
		rows:      tx.Writer(t),
		at:        derivedColumnsOf(t),
		section:   o.Sections.OfTable(t.Name),
		sections:  o.Sections,
		firstDay:  firstDay,
		maxLength: calendar.FullDay,
	}
	if o.SharesMemoryWith > 0 {
		w.rows.Share(o.SharesMemoryWith)
	}
	switch t {
	case tables.Workouts:
		w.maxLength = 72 * calendar.Hour
	case tables.Steps:
		w.clockChange = calendar.Hour
	case tables.Events:
		w.events = eventState{EventOptions: o.Events, firstVariant: warehouse.Value(rand.Int64N(1 << 62))}
	}
	return w, nil
}

// Table returns the table that the writer fills.
func (w *Writer) Table() *warehouse.Table { return w.table }

// Flush writes the rows that are still in memory. The writer can be used again afterwards.
func (w *Writer) Flush() error { return w.rows.Close() }

// Losers returns the flushed rows that lose a value to a later row of this load.
func (w *Writer) Losers(ctx context.Context) (warehouse.Losers, error) {
	w.learnAttributes()
	losers := w.rows.Losers()
	betweenFiles, err := w.tx.Losers(ctx, w.table)
	losers.Add(betweenFiles)
	return losers, err
}

// Abandon stops a writer whose transaction will not commit.
func (w *Writer) Abandon() { w.rows.Abandon() }

// Reconcile makes the flushed rows agree with the stored ones. The caller holds the table's lock until the commit.
func (w *Writer) Reconcile(ctx context.Context) error {
	expired, err := w.tx.Warehouse.Expired(ctx, w.table)
	if err != nil || expired > w.firstDay {
		return cmp.Or(err, staging.ErrReadAgain)
	}
	if err := w.keepOptOutsOfDeletedUsers(ctx); err != nil {
		return err
	}
	if err := w.saveAttributes(); err != nil {
		return err
	}
	if err := w.recordSection(ctx); err != nil {
		return err
	}
	switch {
	case w.table == tables.Events:
		return w.reconcileEvents(ctx)
	case w.mayReplace:
		return w.deleteReplaced(ctx)
	}
	return nil
}

// attributeColumn is a column that the input adds to an open table.
type attributeColumn struct {
	warehouse.Attribute
	position int
}

// attribute returns the named attribute's column, which it adds if this load has not had it yet.
func (w *Writer) attribute(name string) *attributeColumn {
	if i := slices.IndexFunc(w.attributes, func(a *attributeColumn) bool { return a.Name == name }); i >= 0 {
		return w.attributes[i]
	}
	added := &attributeColumn{Attribute: warehouse.Attribute{Name: name}, position: w.rows.AddAttribute(name)}
	w.attributes = append(w.attributes, added)
	return added
}

// learnAttributes adds the names and types of the load's attributes to the table's metadata.
func (w *Writer) learnAttributes() {
	attributes := make([]warehouse.Attribute, len(w.attributes))
	for i, a := range w.attributes {
		attributes[i] = a.Attribute
	}
	w.tx.Learn(w.table, attributes)
}

// saveAttributes is learnAttributes, with a check of the limit on columns.
func (w *Writer) saveAttributes() error {
	w.learnAttributes()
	if len(w.tx.Preview().Metadata(w.table).Attributes) > format.MaxColumns {
		return fmt.Errorf("with those that %s has already, %w", w.table.Name, format.ErrTooManyColumns)
	}
	return nil
}
