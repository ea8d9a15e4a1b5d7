package etl

import (
	"cmp"
	"context"
	"errors"
	"io"
	"path/filepath"

	"healthctl/etl/format"
	"healthctl/warehouse"
)

// load reads what is new in a file into one commit, and returns the tables that it wrote.
func (in *ingest) load(ctx context.Context, s source) (FileResult, []*warehouse.Table, error) {
	if s.fault != nil {
		return FileResult{}, nil, s.fault
	}
	order, mark := in.options.DateOrder, in.options.Decimal
	for attempt := 1; ; attempt++ {
		p, err := in.history.plan(ctx, s)
		if err != nil {
			return FileResult{}, nil, err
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

func (l *loader) loadFile(ctx context.Context, p plan) (err error) {
	l.events.earlier = p.earlierEvents
	if p.prefix.receipt != nil {
		if err := l.resume(p); err != nil {
			return err
		}
	}
	if err := l.begin(ctx); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, l.close()) }()
	fp, text := newFingerprint(p.compared), newTextCheck()
	seen := io.Writer(fp)
	if p.Encoding != "" {
		seen = io.MultiWriter(fp, text)
	}
	if err := l.readFile(ctx, seen); err != nil {
		return err
	}
	fp.complete = true
	if err := l.judge(); err != nil {
		return err
	}
	if l.events.repeatsEarlier() {
		return errEdited
	}
	return stored(l.commitWith(ctx, func(ctx context.Context) error {
		if l.cutLineLoaded {
			if err := l.deleteCutEvent(ctx, *p.prefix.LastEvent); err != nil {
				return err
			}
		}
		d, _ := fp.digestOf(fp.length)
		r := l.newReceipt(p.candidate, d, p.prefix.receipt)
		if text.notASCII && !ignoresEncoding(fp.head) && canonicalEncoding(p.Encoding) != "utf-8" {
			r.Encoding, r.AlsoUTF8 = canonicalEncoding(p.Encoding), !text.notUTF8
		}
		return l.history.commit(ctx, l.tx, p, fp, r)
	}))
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
	if errors.Is(err, format.ErrNotUTF8) && len(l.targets) == 0 && !l.source.outright && l.options.declaredFor(s) == "" {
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
