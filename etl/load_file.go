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
	"healthctl/etl/load"
	"healthctl/warehouse"
	"healthctl/warehouse/tables"
)

// load reads what is new in a file into one commit, and returns the tables that it wrote.
func (in *ingest) load(ctx context.Context, s input.File) (FileResult, []*warehouse.Table, error) {
	if s.Fault != nil {
		return FileResult{}, nil, s.Fault
	}
	options := in.options.ReadOptions
	for attempt := 1; ; attempt++ {
		p, err := in.history.Plan(ctx, s)
		if err != nil {
			return FileResult{}, nil, readAgainIfChanged(err)
		}
		l, err := in.loader.Begin(ctx, load.Input{
			Name:        s.Name,
			ReadOptions: options,
			Appended:    p.Appended,
			Events:      &p.Events,
		})
		if err != nil {
			return FileResult{}, nil, err
		}
		err = in.loadFile(ctx, l, s, p)
		if isRefusal(ctx, err) {
			err = errors.Join(err, l.KeepOptOuts(ctx))
		}
		if !errors.Is(err, load.ErrReadAgain) || attempt == load.MaxAttempts {
			return FileResult{Result: l.Result}, l.Written(), err
		}
		options.DateOrder, options.Decimal = l.Conventions()
	}
}

// isRefusal reports whether a load ended because of its content.
func isRefusal(ctx context.Context, err error) bool {
	_, failed := errors.AsType[format.StorageError](err)
	return err != nil && !failed && ctx.Err() == nil && !errors.Is(err, load.ErrReadAgain)
}

func readAgainIfChanged(err error) error {
	if errors.Is(err, history.ErrChanged) {
		return load.ErrReadAgain
	}
	return err
}

// loadFile reads a file into a load, commits that, and closes it.
func (in *ingest) loadFile(ctx context.Context, l *load.Load, s input.File, p *history.Plan) (err error) {
	defer func() { err = errors.Join(err, l.Close()) }()
	if err := in.readFile(ctx, l, s, p); err != nil {
		return err
	}
	if err := l.Validate(); err != nil {
		return err
	}
	if err := p.Events.Check(); err != nil {
		return err
	}
	return stored(l.CommitWith(ctx, func(ctx context.Context) error {
		return readAgainIfChanged(in.history.Commit(ctx, l.Tx(), p, l.Describe()))
	}))
}

func (o Options) loadOptions() load.Options {
	return load.Options{Zone: o.Zone, Retention: o.Retention}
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
		TableHint: o.TableHint,
		HasColumn: load.HasColumn,
	}
}

func (o Options) holdsEvents(file string) bool { return o.TableHint(file) == tables.Events.Name }

// readFile checks the rows of a file, and copies all of its unpacked content to seen.
func (in *ingest) readFile(ctx context.Context, l *load.Load, s input.File, seen io.Writer) error {
	bar := in.options.Progress.Start(filepath.Base(s.Name), s.Size)
	defer bar.Finish()
	reader := l.Reader(in.scratch)
	err := l.Read(ctx, func(ctx context.Context, out *format.Feed) error {
		content, err := s.Open(bar)
		if err != nil {
			return err
		}
		defer content.Close()
		// What is appended after the reader has met the end belongs to the next load.
		unread := &endsOnce{r: content}
		if err := reader.Read(ctx, s.File, io.TeeReader(unread, seen), out, bar); err != nil {
			return err
		}
		_, err = io.Copy(seen, unread)
		return err
	})
	// Among a folder's files, one for no table need not even be text.
	if errors.Is(err, format.ErrNotUTF8) && len(l.Written()) == 0 && !s.Explicit {
		return cmp.Or(reader.Matcher.CheckName(s.Name), err)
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
