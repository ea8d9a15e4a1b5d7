package etl

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"healthctl/etl/format"
	"healthctl/etl/input"
	"healthctl/etl/parse"
	"healthctl/warehouse"
)

// Upload is rows in memory, as JSON Lines or CSV. They are checked as a file's are, and load whole or not at all.
type Upload struct {
	ReadOptions
	Content []byte
	// Live says that its events are happening now, and may set triggers off.
	// Their sender cannot mend a batch, so its good rows load however many are bad.
	Live bool
	// Idempotency, if set, makes a repeat of the upload store nothing and get the first result.
	Idempotency Idempotency
}

const (
	// mostWaiting bounds the bytes that wait for a commit, with uploadCost more for each upload.
	mostWaiting = 64 << 20
	uploadCost  = 16 << 10
	// UploadRejects is how many of an upload's bad rows its result lists.
	UploadRejects = 1000
)

// ErrOverloaded says that too much is waiting to be committed.
var ErrOverloaded = errors.New("too many uploads are waiting")

// Refusal is the fault of an upload's own content.
type Refusal struct{ error }

func (r Refusal) Unwrap() error { return r.error }

// Refuse marks an error as a Refusal.
func Refuse(err error) error { return Refusal{err} }

// Uploads commits uploads. Those that arrive during one commit share the next.
type Uploads struct {
	Warehouse *warehouse.Warehouse
	Options   Options
	Logger    *slog.Logger

	queue   sync.Mutex
	waiting []*pendingUpload
	bytes   int

	// The rest belongs to whoever is committing.
	committing sync.Mutex
	in         *ingest
	text       *bufio.Reader
	tidy       errgroup.Group
}

type pendingUpload struct {
	Upload
	result FileResult
	err    error
	// repeated says that the result is that of an earlier upload with its key.
	repeated bool
	ended    chan struct{}
}

// Load returns once the upload is on disk. It is safe for concurrent use.
func (u *Uploads) Load(ctx context.Context, upload Upload) (FileResult, error) {
	upload.Declared = u.Options.Declared
	if err := upload.Check(); err != nil {
		return FileResult{}, Refusal{err}
	}
	p := &pendingUpload{Upload: upload, ended: make(chan struct{})}
	u.queue.Lock()
	if u.bytes > 0 && u.bytes+len(upload.Content) > mostWaiting {
		u.queue.Unlock()
		return FileResult{}, ErrOverloaded
	}
	u.waiting, u.bytes = append(u.waiting, p), u.bytes+len(upload.Content)+uploadCost
	first := len(u.waiting) == 1
	u.queue.Unlock()
	if first {
		// The others rely on this commit, so it does not end with this caller.
		u.commitWaiting(context.WithoutCancel(ctx))
	}
	<-p.ended
	return p.result, p.err
}

// Close waits for the tidying after the last commit.
func (u *Uploads) Close() error { return u.tidy.Wait() }

func (u *Uploads) commitWaiting(ctx context.Context) {
	u.committing.Lock()
	defer u.committing.Unlock()
	u.queue.Lock()
	group := u.waiting
	u.waiting, u.bytes = nil, 0
	u.queue.Unlock()
	if u.in == nil {
		u.in = &ingest{w: u.Warehouse, options: u.Options, zones: newZones(u.Warehouse, u.Options.Zone), listed: UploadRejects, blocks: format.NewBlockPool(), recent: &recentIDs{}}
		u.text = bufio.NewReaderSize(nil, format.MaxRowBytes+2)
		u.tidy.SetLimit(1)
	}
	// An upload waits for the one before it with the same key, and then finds that key stored.
	for len(group) > 0 {
		var first []*pendingUpload
		first, group = splitRepeats(group)
		u.commit(ctx, slices.Clone(first))
		for _, p := range first {
			close(p.ended)
		}
	}
}

// commit gives each upload its result. A refused one's rows are mixed with the others' by then, so those are read again.
func (u *Uploads) commit(ctx context.Context, group []*pendingUpload) {
	err := errReadAgain
	for attempt := 0; errors.Is(err, errReadAgain) && attempt < mostAttempts && len(group) > 0; attempt++ {
		err = u.attempt(ctx, group)
		group = slices.DeleteFunc(group, func(p *pendingUpload) bool { return p.err != nil || p.repeated })
	}
	_, failed := errors.AsType[format.StorageError](err)
	for _, p := range group {
		switch {
		case err == nil:
			p.result.Status = Loaded
		case failed && !errors.Is(err, format.ErrTooManyColumns):
			p.err = err
		case len(group) > 1:
			u.commit(ctx, []*pendingUpload{p})
		default:
			p.err = Refusal{err}
		}
	}
}

func (u *Uploads) attempt(ctx context.Context, group []*pendingUpload) (err error) {
	if group, err = u.answerRepeats(ctx, group); err != nil || len(group) == 0 {
		return err
	}
	l := u.in.newLoader(input.File{})
	if err := u.in.zones.refresh(ctx); err != nil {
		return stored(err)
	}
	if err := l.begin(ctx); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, l.close()) }()
	var rejected int64
	for _, p := range group {
		fault := u.read(ctx, l, p)
		if _, failed := errors.AsType[format.StorageError](fault); failed {
			return fault
		} else if fault != nil {
			if err = errReadAgain; !errors.Is(fault, errReadAgain) {
				if err := l.keepRefusedOptOuts(ctx); err != nil {
					return err
				}
				p.err, p.result.Status, p.result.Rows = Refusal{fault}, Refused, 0
			}
		}
		rejected += p.result.Rejected
	}
	if err != nil {
		return err
	}
	l.result.Rejected, l.live = rejected, false
	if anyHasKey(group) {
		l.tx.EditStates(func(states warehouse.StateTx) error { return storeKeys(states, group, u.Warehouse.Now()) })
	}
	if err := l.commit(ctx); err != nil {
		return stored(err)
	}
	written := l.written()
	u.tidy.TryGo(func() error {
		if err := u.Warehouse.Compact(ctx, written...); err != nil {
			u.Logger.Warn(err.Error())
		}
		return nil
	})
	return nil
}

// read adds one upload to a load, with conventions and a result of its own.
func (u *Uploads) read(ctx context.Context, l *loader, p *pendingUpload) error {
	l.options.ReadOptions, l.live, l.source.Name, l.result = p.ReadOptions, p.Live, "upload", FileResult{}
	l.times, l.numbers = parse.Times{}, parse.Numbers{}
	l.times.Given, l.numbers.Given = p.DateOrder, p.Decimal
	defer func() { p.result, p.DateOrder, p.Decimal = l.result, l.times.Given, l.numbers.Given }()
	u.text.Reset(bytes.NewReader(p.Content))
	if err := l.readAll(ctx, func(ctx context.Context, out *format.Feed) error {
		return l.options.reader(nil).ReadUpload(ctx, l.source.Name, u.text, out)
	}); err != nil {
		return err
	}
	if err := l.judge(); !p.Live || !errors.Is(err, errMostlyBad) {
		return err
	}
	return nil
}
