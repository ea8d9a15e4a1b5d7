package etl

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"healthctl/etl/format"
	"healthctl/etl/load"
	"healthctl/warehouse"
)

// Upload is rows in memory, as JSON Lines or CSV. They are checked as a file's are, and load whole or not at all.
type Upload struct {
	ReadOptions
	Content []byte
	// Rows, if set, takes the place of Content. Go code uses it to load values without formatting them as text.
	Rows *load.Rows
	// Live says that its events are happening now, and may fire triggers.
	// Their sender cannot correct a batch, so the good rows load even if most are bad.
	Live bool
	// Idempotency, if set, makes a repeat of the upload store nothing and get the first result.
	Idempotency Idempotency
}

const (
	// maxWaitingBytes limits the bytes that wait for a commit. Each upload counts uploadCost more than its size.
	maxWaitingBytes = 64 << 20
	uploadCost      = 16 << 10
	// UploadRejects is how many of an upload's bad rows its result lists.
	UploadRejects = 1000
)

// ErrOverloaded says that too much is waiting to be committed.
var ErrOverloaded = errors.New("too many uploads are waiting")

// Refusal is an error that the content of an upload has caused, so that sending it again cannot help.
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

	// The goroutine that holds committing owns the fields below it.
	committing sync.Mutex
	loader     *load.Loader
	text       *bufio.Reader
	compaction errgroup.Group
	lastCommit pastCommit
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
	upload.Sections = u.Options.Sections
	if err := upload.Check(); err != nil {
		return FileResult{}, Refusal{err}
	}
	p := &pendingUpload{Upload: upload, ended: make(chan struct{})}
	size := len(upload.Content)
	if upload.Rows != nil {
		size = upload.Rows.Size()
	}
	u.queue.Lock()
	if u.bytes > 0 && u.bytes+size > maxWaitingBytes {
		u.queue.Unlock()
		return FileResult{}, ErrOverloaded
	}
	u.waiting = append(u.waiting, p)
	u.bytes += size + uploadCost
	first := len(u.waiting) == 1
	u.queue.Unlock()
	if first {
		// The others rely on this commit, so it does not end with this caller.
		u.commitWaiting(context.WithoutCancel(ctx))
	}
	<-p.ended
	return p.result, p.err
}

// Close waits for the compaction after the last commit.
func (u *Uploads) Close() error { return u.compaction.Wait() }

func (u *Uploads) countWaiting() int {
	u.queue.Lock()
	defer u.queue.Unlock()
	return len(u.waiting)
}

func (u *Uploads) commitWaiting(ctx context.Context) {
	u.committing.Lock()
	defer u.committing.Unlock()
	u.lastCommit.delayNext(u.countWaiting)
	began := time.Now()
	u.queue.Lock()
	group := u.waiting
	u.waiting = nil
	u.bytes = 0
	u.queue.Unlock()
	if u.loader == nil {
		options := u.Options.loadOptions()
		options.ListedRejects = UploadRejects
		options.CacheEventIDs = true
		u.loader = load.NewLoader(u.Warehouse, options)
		u.text = bufio.NewReaderSize(nil, format.MaxRowBytes+2)
		u.compaction.SetLimit(1)
	}
	// An upload waits for the one before it with the same key, and then finds that key stored.
	for len(group) > 0 {
		var first []*pendingUpload
		first, group = splitRepeats(group)
		u.commit(ctx, slices.Clone(first))
		u.lastCommit = pastCommit{duration: time.Since(began), senders: len(first) + u.countWaiting()}
		for _, p := range first {
			close(p.ended)
		}
	}
}

// commit gives each upload its result. If one is refused, its rows are already mixed with those
// of the others, so the others are read again in a new attempt.
func (u *Uploads) commit(ctx context.Context, group []*pendingUpload) {
	err := load.ErrReadAgain
	for attempt := 0; errors.Is(err, load.ErrReadAgain) && attempt < load.MaxAttempts && len(group) > 0; attempt++ {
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
	if err := u.loader.RefreshZones(ctx); err != nil {
		return err
	}
	l, err := u.loader.Begin(ctx, load.Input{})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, l.Close()) }()
	for _, p := range group {
		fault := u.read(ctx, l, p)
		if fault == nil {
			continue
		}
		if _, failed := errors.AsType[format.StorageError](fault); failed {
			return fault
		}
		// The remaining uploads are still read, so that one attempt finds all that are refused.
		err = load.ErrReadAgain
		if errors.Is(fault, load.ErrReadAgain) {
			continue
		}
		if err := l.KeepOptOuts(ctx); err != nil {
			return err
		}
		p.err = Refusal{fault}
		p.result.Status = Refused
		p.result.Rows = 0
	}
	if err != nil {
		return err
	}
	l.SetLive(false)
	if anyHasKey(group) {
		l.Tx().EditStates(func(states warehouse.StateTx) error { return storeKeys(states, group, u.Warehouse.Now()) })
	}
	if err := l.Commit(ctx); err != nil {
		return format.AsStorageError(err)
	}
	written := l.Written()
	u.compaction.TryGo(func() error {
		if err := u.Warehouse.Compact(ctx, written...); err != nil {
			u.Logger.Warn(err.Error())
		}
		return nil
	})
	return nil
}

// read adds one upload to a load, with conventions and a result of its own.
func (u *Uploads) read(ctx context.Context, l *load.Load, p *pendingUpload) error {
	l.SetInput(load.Input{Name: uploadName, ReadOptions: p.ReadOptions, Live: p.Live})
	defer func() {
		p.result = FileResult{Result: l.Result}
		p.DateOrder, p.Decimal = l.Conventions()
	}()
	if err := u.readContent(ctx, l, p.Upload); err != nil {
		return err
	}
	if err := l.Validate(); !p.Live || !errors.Is(err, load.ErrMostlyBad) {
		return err
	}
	return nil
}

// uploadName is what the table rejects calls an upload.
const uploadName = "upload"

func (u *Uploads) readContent(ctx context.Context, l *load.Load, upload Upload) error {
	if upload.Rows != nil {
		return l.ReadRows(ctx, upload.Rows)
	}
	u.text.Reset(bytes.NewReader(upload.Content))
	reader := l.Reader(nil)
	return l.Read(ctx, func(ctx context.Context, out *format.Feed) error {
		return reader.ReadUpload(ctx, uploadName, u.text, out)
	})
}
