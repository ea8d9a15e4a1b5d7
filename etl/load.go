package etl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"

	"golang.org/x/sync/errgroup"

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

// load reads a file into one commit, and returns the tables that it wrote.
func (in *ingest) load(ctx context.Context, s source) (FileResult, []*warehouse.Table, error) {
	if s.fault != nil {
		return FileResult{}, nil, s.fault
	}
	glimpse, err := in.glimpse(ctx, s)
	if err != nil {
		return FileResult{}, nil, err
	}
	order, mark := in.options.DateOrder, in.options.Decimal
	for attempt := 1; ; attempt++ {
		l := &loader{ingest: in, source: s, glimpse: glimpse, checkers: map[*sheet]*checker{},
			now: calendar.At(in.w.Now()), serial: warehouse.Value(rand.Int64N(1 << 62))}
		l.times.given, l.numbers.given = order, mark
		err := l.run(ctx)
		if !errors.Is(err, errReadAgain) || attempt == mostAttempts {
			return l.result, l.written(), err
		}
		order, mark = l.times.given, l.numbers.given
	}
}

// loader is one reading of one file.
type loader struct {
	*ingest
	source source
	// glimpse and receipt name the catalog's notes that the file is loaded.
	glimpse, receipt string
	now              calendar.Micros
	// serial is where the keys of events without an id start.
	serial   warehouse.Value
	erasures *warehouse.Erasures
	times    times
	numbers  numbers

	tx       *warehouse.Tx
	targets  []*target
	checkers map[*sheet]*checker
	rejects  *warehouse.Writer
	result   FileResult
}

func (l *loader) run(ctx context.Context) (err error) {
	if l.erasures, err = l.w.Erasures(ctx); err != nil {
		return stored(err)
	}
	if l.tx, err = l.w.Begin(ctx); err != nil {
		return stored(err)
	}
	l.rejects = l.tx.Writer(tables.Rejects)
	defer func() {
		for _, w := range l.writers() {
			w.Abandon()
		}
		err = errors.Join(err, l.tx.Close())
	}()
	if err := l.readAll(ctx); err != nil {
		return err
	}
	if err := l.judge(); err != nil {
		return err
	}
	for _, w := range l.writers() {
		if err := w.Close(); err != nil {
			return stored(err)
		}
	}
	return stored(l.commit(ctx))
}

func (l *loader) writers() []*warehouse.Writer {
	writers := []*warehouse.Writer{l.rejects}
	for _, g := range l.targets {
		writers = append(writers, g.writer)
	}
	return writers
}

func (l *loader) written() []*warehouse.Table {
	var written []*warehouse.Table
	for _, g := range l.targets {
		written = append(written, g.table)
	}
	if l.result.Rejected > 0 {
		written = append(written, tables.Rejects)
	}
	return written
}

// readAll checks the records while the reader goes on ahead.
func (l *loader) readAll(ctx context.Context) error {
	bar := l.options.Progress.Start(filepath.Base(l.source.name), l.source.size)
	defer bar.Finish()
	group, ctx := errgroup.WithContext(ctx)
	in := newFeed(ctx, l.options.Reading)
	var readErr error
	group.Go(func() error {
		defer close(in.full)
		// What was read before a failure is still checked: a wrong header is the better complaint.
		l.receipt, readErr = l.readAndDigest(ctx, l.source, in, bar)
		return in.flush()
	})
	group.Go(func() error {
		for b := range in.full {
			if err := l.checkBlock(ctx, b); err != nil {
				return err
			}
			in.recycle(b)
		}
		return nil
	})
	err := group.Wait()
	if _, unmatched := l.options.tableFor(&sheet{name: l.source.name}); errors.Is(readErr, errNotUTF8) && len(l.targets) == 0 && !l.source.outright {
		err = cmp.Or(err, unmatched)
	}
	return cmp.Or(err, readErr)
}

func (l *loader) checkBlock(ctx context.Context, b *block) error {
	c, err := l.checkerFor(ctx, b)
	if err != nil {
		return err
	}
	c.block = b
	for i := range b.records {
		r := &b.records[i]
		err := c.check(ctx, r)
		if err == nil {
			l.result.Rows++
		} else if stop, stops := errors.AsType[fatal](err); stops {
			return stop.error
		} else if errors.Is(err, errErased) {
			l.result.Erased++
		} else if err := l.reject(c, r, err.Error()); err != nil {
			return err
		}
	}
	return nil
}

func (l *loader) reject(c *checker, r *record, reason string) error {
	if l.result.Rejected++; l.result.Rejected <= rejectsShown {
		l.result.FirstRejects = append(l.result.FirstRejects, Reject{r.line, reason})
	}
	row, err := l.rejects.Row("")
	if err != nil {
		return stored(err)
	}
	t := tables.Rejects
	row[t.Index("line")], row[t.Index("rejected_at")] = warehouse.Value(r.line), warehouse.Value(l.now)
	for name, text := range map[string]string{
		"file": l.source.name, "reason": reason, "text": r.String(c.sheet.separator), "table_name": c.table.Name, tables.SSOID: c.id.in(r).String(),
	} {
		if i := t.Index(name); text != "" {
			row[i] = l.rejects.Text(i, strings.ToValidUTF8(text, "\uFFFD"))
		}
	}
	l.rejects.Append(false)
	return nil
}

// judge decides, once all rows are seen, whether the file may load as it was read.
func (l *loader) judge() error {
	otherOrder, dateErr := l.times.verdict()
	otherMark, numberErr := l.numbers.verdict()
	if err := cmp.Or(dateErr, numberErr); err != nil {
		l.result.FirstRejects = nil
		return err
	}
	if otherOrder || otherMark {
		return errReadAgain
	}
	if r := l.result; r.Rejected > r.Rows+r.Erased {
		return fmt.Errorf("%d of its %d rows are bad, so none was loaded; the first, on line %d: %s",
			r.Rejected, r.Rejected+r.Rows+r.Erased, r.FirstRejects[0].Line, r.FirstRejects[0].Reason)
	}
	return nil
}

func (l *loader) commit(ctx context.Context) error {
	written := l.written()
	unlock, err := l.w.LockTables(ctx, written...)
	if err != nil {
		return err
	}
	defer unlock()
	if err := errors.Join(l.checkReceipt(ctx, l.receipt), l.tx.Refresh(ctx, written...)); err != nil {
		return err
	}
	if erasures, err := l.w.Erasures(ctx); err != nil || erasures.Generation != l.erasures.Generation {
		return cmp.Or(err, errReadAgain)
	}
	for _, g := range l.targets {
		if err := l.settle(ctx, g); err != nil {
			return err
		}
		l.result.Tables = append(l.result.Tables, g.table.Name)
	}
	l.tx.SetState(l.glimpse, true)
	l.tx.SetState(l.receipt, true)
	return l.tx.Commit(ctx)
}

// settle squares a table's new rows with what is stored, which cannot change meanwhile.
func (l *loader) settle(ctx context.Context, g *target) error {
	if expired, err := l.w.Expired(ctx, g.table); err != nil || expired > g.firstDay {
		return cmp.Or(err, errReadAgain)
	}
	attributes := make([]warehouse.Attribute, len(g.attributes))
	for i, a := range g.attributes {
		attributes[i] = a.Attribute
	}
	l.tx.Learn(g.table, attributes)
	if len(l.tx.Preview().Traits(g.table).Attributes) > mostColumns {
		return fmt.Errorf("with those that %s has already, %w", g.table.Name, errColumns)
	}
	if !g.aliased {
		return nil
	}
	return replaceAliases(ctx, l.w, l.tx, g)
}
