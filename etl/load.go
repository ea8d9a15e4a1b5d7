package etl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"

	"healthctl/etl/cdc/change"
	"healthctl/etl/cdc/messages"
	"healthctl/etl/format"
	"healthctl/etl/history"
	"healthctl/etl/input"
	"healthctl/etl/parse"
	"healthctl/internal/calendar"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

const (
	rejectsShown = 5
	// mostAttempts allows for both conventions being misguessed, and for erasures meanwhile.
	mostAttempts = 6
)

// errReadAgain says that a file was read on an assumption that turned out wrong.
var errReadAgain = errors.New("the warehouse kept changing while it was being loaded; try again")

// loader gathers rows into one commit: a reading of a file, or a stretch of a log.
type loader struct {
	*ingest
	source input.File
	// loadedLines counts the lines that an earlier load of the file has dealt with.
	loadedLines int64
	// cutLine is the line of that load's last event without an id. If this load takes a row from it, it was incomplete.
	cutLine       int64
	cutLineLoaded bool
	// events samples the events without an id. It is nil but for files.
	events *history.EventSampler
	// headers holds the header of each sheet that was read.
	headers map[*format.Sheet][]string
	now     calendar.Micros
	// serial is where the keys of events without an id start.
	serial   warehouse.Value
	erasures *warehouse.Erasures
	times    parse.Times
	numbers  parse.Numbers

	tx       *warehouse.Tx
	targets  []*target
	checkers map[*format.Sheet]*checker
	mirrors  []*mirror
	// dump and decoder serve a file of change messages.
	dump    *applier
	decoder *messages.Decoder
	sheets  map[*format.Sheet]*declaredSheet
	rejects *warehouse.Writer
	result  FileResult
}

func (in *ingest) newLoader(s input.File) *loader {
	return &loader{ingest: in, source: s, checkers: map[*format.Sheet]*checker{}, sheets: map[*format.Sheet]*declaredSheet{},
		headers: map[*format.Sheet][]string{}, now: calendar.At(in.w.Now()), serial: warehouse.Value(rand.Int64N(1 << 62))}
}

// begin starts the transaction, which close must end.
func (l *loader) begin(ctx context.Context) (err error) {
	if l.erasures, err = l.w.Erasures(ctx); err != nil {
		return stored(err)
	}
	if l.tx, err = l.w.Begin(ctx); err != nil {
		return stored(err)
	}
	l.rejects = l.tx.Writer(tables.Rejects)
	return nil
}

func (l *loader) close() error {
	for _, w := range l.writers() {
		w.Abandon()
	}
	return l.tx.Close()
}

func (l *loader) writers() []*warehouse.Writer {
	writers := []*warehouse.Writer{l.rejects}
	for _, g := range l.targets {
		writers = append(writers, g.writer)
	}
	for _, m := range l.mirrors {
		if m.writer != nil {
			writers = append(writers, m.writer)
		}
	}
	return writers
}

func (l *loader) written() []*warehouse.Table {
	var written []*warehouse.Table
	for _, m := range l.mirrors {
		written = append(written, m.Table())
	}
	for _, g := range l.targets {
		written = append(written, g.table)
	}
	if l.result.Rejected > 0 {
		written = append(written, tables.Rejects)
	}
	return written
}

// readAll checks the records while the reader goes on ahead.
func (l *loader) readAll(ctx context.Context, read func(context.Context, *format.Feed) error) error {
	if l.blocks == nil {
		l.blocks = format.NewBlockPool()
	}
	return format.Stream(ctx, l.blocks, read, l.checkBlock)
}

func (l *loader) checkBlock(ctx context.Context, b *format.Block) error {
	l.headers[b.Sheet] = b.Header
	if l.options.Format != "" {
		return l.replay(ctx, b)
	}
	if name := l.options.declaredFor(b.Sheet); name != "" {
		return l.checkDeclared(ctx, name, b)
	}
	c, err := l.checkerFor(ctx, b)
	if err != nil {
		return err
	}
	c.block = b
	for i := range b.Records {
		r := &b.Records[i]
		fault := c.check(ctx, r)
		if fault == nil {
			l.result.Rows++
			if l.cutLine > 0 && r.Line == l.cutLine {
				l.cutLineLoaded = true
			}
			continue
		}
		origin := change.Origin{Place: l.source.Name, Line: r.Line, Text: r.String(c.sheet.Separator)}
		if err := l.drop(fault, origin, c.table.Name, c.id.in(r).String()); err != nil {
			return err
		}
		if err := c.keepRejectedOptOut(r); err != nil {
			return err
		}
	}
	return nil
}

// drop accounts for a row that was not stored, and returns the error if that stops the load.
func (l *loader) drop(fault error, row change.Origin, table, ssoid string) error {
	if stop, stops := errors.AsType[fatal](fault); stops {
		return stop.error
	}
	if errors.Is(fault, errErased) || ssoid == "" && l.erasures.Mentioned(row.Text) {
		l.result.Erased++
		return nil
	}
	if l.result.Rejected++; l.result.Rejected <= cmp.Or(l.listed, rejectsShown) {
		l.result.FirstRejects = append(l.result.FirstRejects, Reject{row.Line, fault.Error()})
	}
	cells, err := l.rejects.Row("")
	if err != nil {
		return stored(err)
	}
	t := tables.Rejects
	cells[t.Index("line")], cells[t.Index("rejected_at")] = warehouse.Value(row.Line), warehouse.Value(l.now)
	for name, text := range map[string]string{"file": row.Place, "reason": fault.Error(), "text": row.Text, "table_name": table, tables.SSOID: ssoid} {
		if i := t.Index(name); text != "" {
			cells[i] = l.rejects.Text(i, strings.ToValidUTF8(text, "\uFFFD"))
		}
	}
	l.rejects.Append(false)
	return nil
}

var errMostlyBad = errors.New("rows are bad, so none was loaded")

// judge decides, once all rows are seen, whether the file may load as it was read.
func (l *loader) judge() error {
	otherOrder, dateErr := l.times.Finish()
	otherMark, numberErr := l.numbers.Finish()
	if err := cmp.Or(dateErr, numberErr); err != nil {
		l.result.FirstRejects = nil
		return err
	}
	if otherOrder || otherMark {
		return errReadAgain
	}
	if r := l.result; r.Rejected > r.Rows+r.Erased+l.loadedLines {
		return fmt.Errorf("%d of its %d %w; the first, on line %d: %s",
			r.Rejected, r.Rejected+r.Rows+r.Erased, errMostlyBad, r.FirstRejects[0].Line, r.FirstRejects[0].Reason)
	}
	return nil
}

// closeWriters writes out what the writers hold. They can be used again afterwards.
func (l *loader) closeWriters() error {
	for _, w := range l.writers() {
		if err := w.Close(); err != nil {
			return err
		}
	}
	return nil
}

func (l *loader) commit(ctx context.Context) error { return l.commitWith(ctx, l.tx.Commit) }

// commitWith squares the new rows with the stored ones, and then calls commit while their tables are still locked.
func (l *loader) commitWith(ctx context.Context, commit func(context.Context) error) error {
	if err := l.closeWriters(); err != nil {
		return err
	}
	locked := l.written()
	for _, m := range l.mirrors {
		if m.into != nil {
			locked = append(locked, m.into, tables.Rejects)
		}
	}
	unlock, err := l.w.LockTables(ctx, locked...)
	if err != nil {
		return err
	}
	defer unlock()
	if err := l.tx.Refresh(ctx, locked...); err != nil {
		return err
	}
	if erasures, err := l.w.Erasures(ctx); err != nil || erasures.Generation != l.erasures.Generation {
		return cmp.Or(err, errReadAgain)
	}
	for _, m := range l.mirrors {
		if err := l.settleMirror(ctx, m); err != nil {
			return err
		}
		l.result.Tables = append(l.result.Tables, m.Name)
	}
	for _, g := range l.targets {
		if err := l.settle(ctx, g); err != nil {
			return err
		}
		l.result.Tables = append(l.result.Tables, g.table.Name)
	}
	return commit(ctx)
}

// settle squares a table's new rows with what is stored, which cannot change meanwhile.
func (l *loader) settle(ctx context.Context, g *target) error {
	if expired, err := l.w.Expired(ctx, g.table); err != nil || expired > g.firstDay {
		return cmp.Or(err, errReadAgain)
	}
	if err := l.keepRemovedOptOuts(ctx, g); err != nil {
		return err
	}
	attributes := make([]warehouse.Attribute, len(g.attributes))
	for i, a := range g.attributes {
		attributes[i] = a.Attribute
	}
	l.tx.Learn(g.table, attributes)
	if len(l.tx.Preview().Metadata(g.table).Attributes) > format.MaxColumns {
		return fmt.Errorf("with those that %s has already, %w", g.table.Name, format.ErrTooManyColumns)
	}
	if !g.aliased {
		return nil
	}
	if g.table == tables.Events {
		return settleEvents(ctx, l.w, l.tx, g, l.recent)
	}
	return replaceAliases(ctx, l.w, l.tx, g)
}
