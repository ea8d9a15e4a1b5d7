package etl

import (
	"cmp"
	"context"
	"errors"
	"io"
	"path/filepath"

	"healthctl/etl/format"
	"healthctl/etl/history"
	"healthctl/etl/input"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// load reads what is new in a file into one commit, and returns the tables that it wrote.
func (in *ingest) load(ctx context.Context, s input.File) (FileResult, []*warehouse.Table, error) {
	if s.Fault != nil {
		return FileResult{}, nil, s.Fault
	}
	order, mark := in.options.DateOrder, in.options.Decimal
	for attempt := 1; ; attempt++ {
		p, err := in.history.Plan(ctx, s)
		if err != nil {
			return FileResult{}, nil, readAgainIfChanged(err)
		}
		l := in.newLoader(s)
		l.times.Given, l.numbers.Given = order, mark
		err = l.loadFile(ctx, p)
		if isRefusal(ctx, err) {
			err = errors.Join(err, l.keepRefusedOptOuts(ctx))
		}
		if !errors.Is(err, errReadAgain) || attempt == mostAttempts {
			return l.result, l.written(), err
		}
		order, mark = l.times.Given, l.numbers.Given
	}
}

// isRefusal reports whether a load ended because of its content.
func isRefusal(ctx context.Context, err error) bool {
	_, failed := errors.AsType[format.StorageError](err)
	return err != nil && !failed && ctx.Err() == nil && !errors.Is(err, errReadAgain)
}

func readAgainIfChanged(err error) error {
	if errors.Is(err, history.ErrChanged) {
		return errReadAgain
	}
	return err
}

func (l *loader) loadFile(ctx context.Context, p *history.Plan) (err error) {
	l.events = &p.Events
	if p.Appended != nil {
		l.resume(p.Appended)
	}
	if err := l.begin(ctx); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, l.close()) }()
	if err := l.readFile(ctx, p); err != nil {
		return err
	}
	if err := l.judge(); err != nil {
		return err
	}
	if err := p.Events.Check(); err != nil {
		return err
	}
	return stored(l.commitWith(ctx, func(ctx context.Context) error {
		if l.cutLineLoaded {
			if err := p.Appended.LastEvent.Delete(ctx, l.tx); err != nil {
				return err
			}
		}
		return readAgainIfChanged(l.history.Commit(ctx, l.tx, p, l.describe()))
	}))
}

// resume makes a loader skip the loaded lines of its file, and read the rest as those were read.
func (l *loader) resume(a *history.Appended) {
	l.loadedLines = a.LoadedLines
	l.result.FromLine = a.LoadedLines + 1
	l.times.Given = a.DateOrder.ForLaterLines(l.times.Given)
	l.numbers.Given = a.Decimal.ForLaterLines(l.numbers.Given)
	if a.LastEvent != nil {
		l.cutLine = a.LastEvent.Line
	}
	if a.Table != l.options.Table {
		renamed := *l.ingest
		renamed.options.Table = a.Table
		l.ingest = &renamed
	}
}

// describe returns what the history records about the file that the loader has read.
func (l *loader) describe() history.Load {
	load := history.Load{Tables: l.result.Tables, DateOrder: l.times.Finding(), Decimal: l.numbers.Finding()}
	for _, header := range l.headers {
		load.Headers = append(load.Headers, header...)
	}
	for _, g := range l.targets {
		if g.lastWithoutID.Line > 0 {
			load.LastEvent = &g.lastWithoutID
		}
	}
	return load
}

func (o Options) historyOptions() history.Options {
	return history.Options{
		Again:     o.Again,
		Table:     o.Table,
		Map:       o.Map,
		Set:       o.Set,
		DateOrder: o.DateOrder,
		Decimal:   o.Decimal,
		Encoding:  o.Encoding,
		Format:    string(o.Format),
		TableHint: o.tableHint,
		HasColumn: hasColumn,
	}
}

func (o Options) holdsEvents(file string) bool { return o.tableHint(file) == tables.Events.Name }

// hasColumn reports whether a table has a place for a column. Declared tables take any column.
func hasColumn(table, column string) bool {
	t := tables.Find(tables.Raw, table)
	return t == nil || t.Open || inputColumn(t, column) != ""
}

// readFile checks the rows of the loader's file, and copies all of its unpacked content to seen.
func (l *loader) readFile(ctx context.Context, seen io.Writer) error {
	bar := l.options.Progress.Start(filepath.Base(l.source.Name), l.source.Size)
	defer bar.Finish()
	err := l.readAll(ctx, func(ctx context.Context, out *format.Feed) error {
		content, err := l.source.Open(bar)
		if err != nil {
			return err
		}
		defer content.Close()
		out.LoadedLines = l.loadedLines
		// What is appended after the reader has met the end belongs to the next load.
		unread := &endsOnce{r: content}
		if err := l.options.reader(l.scratch).Read(ctx, l.source.File, io.TeeReader(unread, seen), out, bar); err != nil {
			return err
		}
		_, err = io.Copy(seen, unread)
		return err
	})
	// Among a folder's files, one for no table need not even be text.
	s := &format.Sheet{Name: l.source.Name}
	if errors.Is(err, format.ErrNotUTF8) && len(l.targets) == 0 && !l.source.Explicit && l.options.declaredFor(s) == "" {
		_, unmatched := l.options.tableFor(s)
		return cmp.Or(unmatched, err)
	}
	return err
}

// endsOnce is a reader that stays at its end, even if its file grows.
type endsOnce struct {
	r     io.Reader
	ended bool
}

func (e *endsOnce) Read(p []byte) (int, error) {
	if e.ended {
		return 0, io.EOF
	}
	n, err := e.r.Read(p)
	e.ended = errors.Is(err, io.EOF)
	return n, err
}
