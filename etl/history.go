package etl

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"healthctl/warehouse"
)

// errLoadedBefore says that a file is a replay.
var errLoadedBefore = errors.New("already loaded; pass --again to load it anew")

// history knows what has been loaded. It alone decides whether a file is new, has grown, or is a replay.
type history struct {
	*receiptStore
	options Options
	// format1 is nil unless the warehouse has receipts of that format.
	format1 *format1Receipts
	// began is when this ingest listed its files.
	began fileTime
}

func fileTimeNow() fileTime { return fileTime(time.Now().UnixNano()) }

// openHistory notes which of an ingest's files are waiting, before any of them loads.
func openHistory(ctx context.Context, w *warehouse.Warehouse, o Options, sources []source) (*history, error) {
	h := &history{receiptStore: &receiptStore{w: w, buffered: map[string]stateChange{}}, options: o}
	var err error
	if h.format1, err = readFormat1Receipts(ctx, h.receiptStore); err != nil {
		return nil, err
	}
	h.began = fileTimeNow()
	for _, s := range sources {
		if s.fault != nil || s.location == stdinPath {
			continue
		}
		f := h.candidate(s)
		err := updateState(ctx, h.receiptStore, f.pathState, func(p *pathRecord) {
			if p.Modified != f.modified && (p.Waiting == nil || p.Waiting.Modified != f.modified) {
				p.Waiting = &fileVersion{Modified: f.modified, At: h.began}
			}
		})
		if err != nil {
			return nil, err
		}
	}
	return h, h.flush(ctx, 0)
}

// candidate is a file that is up for loading, with all that identifies it apart from its bytes.
type candidate struct {
	ReadOptions
	source     source
	hint       string
	partitions []string
	modified   fileTime
	// nameState and pathState are empty for standard input and pipes.
	nameState, pathState string
}

var partitionFolder = regexp.MustCompile(`^[\p{L}\d_. -]+=`)

func (h *history) candidate(s source) candidate {
	f := candidate{ReadOptions: h.options.ReadOptions, source: s, hint: h.options.tableHint(s.Name)}
	if s.location == stdinPath {
		f.modified = fileTimeNow()
		return f
	}
	f.modified = fileTime(s.modified.UnixNano())
	// Folders above the argument count too, or a file would be one thing by itself and another by its folder.
	for folder := range strings.SplitSeq(filepath.ToSlash(filepath.Dir(filepath.Join(s.location, s.Member))), "/") {
		if partitionFolder.MatchString(folder) {
			f.partitions = append(f.partitions, folder)
		}
	}
	location := s.location
	if target, err := filepath.EvalSymlinks(location); err == nil {
		location = target
	}
	// One file may be loaded by two cron lines, with other values of --set.
	scope := fmt.Sprint(f.hint, f.partitions, f.Map, f.Set)
	f.pathState = pathPrefix + hashOfTexts(h.w.ID(), location, s.Member, scope)
	f.nameState = namePrefix + hashOfTexts(h.w.ID(), strings.TrimSuffix(s.relative, ".gz"))
	return f
}

func (f candidate) version() fileVersion {
	return fileVersion{Modified: f.modified, At: fileTimeNow(), Packed: f.source.Member != ""}
}

// match is a receipt for the first bytes of a file. The zero value stands for none.
type match struct {
	*receipt
	length int64
	digest digest
	// whole says that those bytes are all of the file.
	whole bool
}

// plan says which part of a file is to load.
type plan struct {
	candidate
	// prefix is the part that is loaded already. It is zero if the whole file is to load.
	prefix match
	// compared lists the lengths at which the file was compared with loaded content.
	compared []int64
	// earlierEvents samples stored events without an id, which must not be read again.
	earlierEvents eventSample
}

// plan returns errLoadedBefore for a replay. errReadAgain means that another ingest got in between.
func (h *history) plan(ctx context.Context, s source) (plan, error) {
	p := plan{candidate: h.candidate(s)}
	if h.options.Again {
		return p, nil
	}
	// The bound keeps lengthsFor quick, which searches the buffer.
	const mostBuffered = 500
	if err := h.flush(ctx, mostBuffered); err != nil {
		return p, err
	}
	lengthsFor := func(head []byte) (_ []int64, err error) {
		p.compared, err = h.lengthsFor(ctx, head)
		return p.compared, err
	}
	fp, err := fingerprintOf(s, lengthsFor)
	if err != nil {
		return p, err
	}
	found, err := h.longestMatch(ctx, p.candidate, fp, p.compared)
	if err != nil {
		return p, err
	}
	if !found.whole {
		if err := h.checkNotShortened(ctx, p.candidate, fp); err != nil {
			return p, err
		}
	}
	if h.format1 != nil && !found.whole {
		if found, err = h.adoptFormat1(ctx, p.candidate, fp.head, found); err != nil {
			return p, err
		}
		p.compared = append(p.compared, found.length)
	}
	if p.prefix, err = h.decide(ctx, p.candidate, found); err != nil {
		return p, err
	}
	p.earlierEvents, err = h.earlierEvents(ctx, p, fp)
	return p, err
}

// longestMatch returns the receipt for as much of a file as has been loaded, and was read alike.
func (h *history) longestMatch(ctx context.Context, f candidate, fp *fingerprint, lengths []int64) (match, error) {
	for _, length := range lengths {
		whole := fp.complete && length == fp.length
		if length > fp.length || length == 0 && !whole {
			continue
		}
		d, known := fp.digestOf(length)
		if !known {
			return match{}, errReadAgain
		}
		receipts, err := h.receiptsOf(ctx, d)
		if err != nil {
			return match{}, err
		}
		for _, r := range slices.Backward(receipts) {
			if r.readsAlike(f, d) {
				return match{receipt: r, length: length, digest: d, whole: whole}, nil
			}
		}
	}
	return match{}, nil
}

// decide returns errLoadedBefore for a replay, the loaded prefix of a file that has grown, and else no match.
func (h *history) decide(ctx context.Context, f candidate, m match) (match, error) {
	switch {
	case m.receipt == nil:
		return match{}, nil
	case m.isOfEvents() && !m.whole:
		// A log may have been rotated to any name.
		return m, nil
	case f.pathState == "" && m.whole:
		return match{}, errLoadedBefore
	case f.pathState == "":
		return match{}, nil
	}
	var path pathRecord
	if err := h.get(ctx, f.pathState, &path); err != nil {
		return match{}, err
	}
	if m.whole && path.Receipt == m.ID && path.Modified == f.modified {
		return match{}, errLoadedBefore
	}
	var named string
	if err := h.get(ctx, f.nameState, &named); err != nil {
		return match{}, err
	}
	// A file has several names if it is given through several folders, so its path has a say too.
	heldLast := named == m.ID && path.Receipt == "" || path.Receipt == m.ID && (named == m.ID || named == "")
	switch {
	case !m.whole && heldLast && path.Receipt == m.ID:
		return m, nil
	case !m.whole:
		// Another file that begins like an old one may state its rows again on purpose.
		return match{}, nil
	case heldLast:
		return match{}, h.skipTouched(ctx, f, m)
	}
	moved, err := h.isUnmodified(ctx, f, m.receipt, path)
	if err != nil || !moved && !m.WithoutIDs {
		return match{}, err
	}
	// An old file in another folder must not change what its name stands for.
	return match{}, h.skip(ctx, f, m.receipt, named == "" || path.Receipt != "")
}

// isUnmodified reports whether a file has not been modified since its content was loaded, as after a move.
func (h *history) isUnmodified(ctx context.Context, f candidate, r *receipt, path pathRecord) (bool, error) {
	listed := h.began
	if path.Waiting != nil && path.Waiting.Modified == f.modified {
		listed = path.Waiting.At
	}
	// A file that was already waiting when an equal one loaded is not that file. It takes its own turn.
	later := func(v fileVersion) bool { return v.At > listed }
	loads := slices.DeleteFunc(slices.Clone(r.Loads), later)
	touches := slices.DeleteFunc(slices.Clone(r.Touches), later)
	if slices.ContainsFunc(slices.Concat(loads, touches), f.hasTimeOf) {
		return true, nil
	}
	if len(loads) == 0 || f.modified > loads[len(loads)-1].At {
		return false, nil
	}
	// A backlog that is loaded file by file is all older than its first load. Its files are still in order.
	var latest fileVersion
	if err := h.get(ctx, latestState(r), &latest); err != nil {
		return false, err
	}
	last := loads[len(loads)-1]
	nextInOrder := latest.At > last.At && f.modified > last.Modified && f.modified >= latest.Modified
	return !nextInOrder, nil
}

// hasTimeOf reports whether a file has the time of an earlier one, or is that file packed into an archive.
func (f candidate) hasTimeOf(v fileVersion) bool {
	const zipPrecision = 2 * time.Second
	if f.modified == v.Modified {
		return true
	}
	apart := f.source.packed.Sub(time.Unix(0, int64(v.Modified))).Abs()
	return f.source.Member != "" && !v.Packed && apart < zipPrecision
}

func latestState(r *receipt) string { return latestPrefix + hashOfTexts(r.Tables...) }

// skipTouched skips a file that was written again with the same content. Its new time will be known after a move.
func (h *history) skipTouched(ctx context.Context, f candidate, m match) error {
	err := updateState(ctx, h.receiptStore, contentState(m.digest), func(receipts *[]*receipt) {
		for _, r := range *receipts {
			if r.ID == m.ID {
				r.Touches = withVersion(r.Touches, f.version())
			}
		}
	})
	if err != nil {
		return err
	}
	return h.skip(ctx, f, m.receipt, true)
}

// skip notes what a file holds, and returns errLoadedBefore.
func (h *history) skip(ctx context.Context, f candidate, r *receipt, alsoName bool) error {
	if err := h.noteHolder(ctx, f, r, alsoName); err != nil {
		return err
	}
	return errLoadedBefore
}

// noteHolder records that a file's path, and perhaps its name, now holds the content of a receipt.
func (h *history) noteHolder(ctx context.Context, f candidate, r *receipt, alsoName bool) error {
	if f.pathState == "" {
		return nil
	}
	err := updateState(ctx, h.receiptStore, f.pathState, func(p *pathRecord) {
		*p = pathRecord{Receipt: r.ID, Modified: f.modified, Outline: r.Outline}
	})
	if err != nil || !alsoName {
		return err
	}
	return updateState(ctx, h.receiptStore, f.nameState, func(id *string) { *id = r.ID })
}

// commit commits a load together with its receipt. fp is of the very bytes that were loaded.
func (h *history) commit(ctx context.Context, tx *warehouse.Tx, p plan, fp *fingerprint, r *receipt) error {
	unlock, err := h.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	if err := h.confirm(ctx, p, fp); err != nil {
		return err
	}
	err = h.record(ctx, p.candidate, fp, r)
	// Whatever happens, a receipt must not stay in the buffer and be stored without its rows.
	edit := h.take()
	if err != nil {
		return err
	}
	tx.EditStates(edit)
	return tx.Commit(ctx)
}

// confirm decides again, since the file may have changed, and another ingest may have loaded it meanwhile.
func (h *history) confirm(ctx context.Context, p plan, fp *fingerprint) error {
	if h.options.Again {
		return nil
	}
	lengths, err := h.lengthsFor(ctx, fp.head)
	if err != nil {
		return err
	}
	found, err := h.longestMatch(ctx, p.candidate, fp, lengths)
	if err != nil {
		return err
	}
	prefix, err := h.decide(ctx, p.candidate, found)
	if err == nil && prefix.digest != p.prefix.digest {
		return errReadAgain
	}
	return err
}

// record buffers the receipt for a whole file, or one more load on the receipt that it already has.
func (h *history) record(ctx context.Context, f candidate, fp *fingerprint, r *receipt) error {
	d, _ := fp.digestOf(fp.length)
	version := f.version()
	if r.WithoutIDs {
		o, _ := outlineOf(fp)
		r.Outline.Length, r.Outline.Lines = o.Length, o.Lines
	}
	err := updateState(ctx, h.receiptStore, contentState(d), func(receipts *[]*receipt) {
		r.ID = rand.Text()
		for i, known := range slices.Backward(*receipts) {
			if known.readsAlike(f, d) {
				known.LastEvent, known.Outline = r.LastEvent, r.Outline
				r = known
				*receipts = slices.Delete(*receipts, i, i+1)
				break
			}
		}
		r.Loads = withVersion(r.Loads, version)
		*receipts = append(*receipts, r)
	})
	if err != nil {
		return err
	}
	if err := updateState(ctx, h.receiptStore, latestState(r), func(v *fileVersion) { *v = version }); err != nil {
		return err
	}
	if err := h.index(ctx, fp.head, fp.length); err != nil {
		return err
	}
	return h.noteHolder(ctx, f, r, true)
}
