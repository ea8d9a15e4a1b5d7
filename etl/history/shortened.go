package history

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"hash/crc32"
)

// outlineLines is how many lines an outline tells apart.
const outlineLines = 64

// outline is enough of a file to recognise it after it has been cut short or edited.
// It is kept for events without ids.
type outline struct {
	Length int64 `json:"length"`
	// Lines holds, for each of the first complete lines, four bytes of a checksum of the file up to there.
	Lines []byte `json:"lines"`
	// Events samples its events without an id, and LatestEvents those that were appended last.
	Events       eventSample `json:"events,omitempty"`
	LatestEvents eventSample `json:"latestEvents,omitempty"`
}

// outlineOf also reports whether the outline covers every byte of the file.
func outlineOf(hashed *contentHasher) (o outline, exact bool) {
	o.Length = hashed.length
	var sum uint32
	var covered int64
	for line := range bytes.Lines(hashed.head) {
		if !bytes.HasSuffix(line, []byte("\n")) || len(o.Lines) == outlineLines*crc32.Size {
			break
		}
		sum = crc32.Update(sum, crc32.IEEETable, line)
		o.Lines = binary.BigEndian.AppendUint32(o.Lines, sum)
		covered += int64(len(line))
	}
	return o, covered == hashed.length
}

var errShortened = errors.New("it begins as it did when it was loaded but is shorter, so its events without an id " +
	"would be stored twice; let it be written to its end, put new events in another file, or pass --again")

// checkNotShortened keeps a file of events without ids from loading anew because it has lost lines, as
// while it is being fetched again. It returns ErrLoadedBefore if all that is left is known to be loaded.
func (h *History) checkNotShortened(ctx context.Context, f candidate, hashed *contentHasher) error {
	if f.pathState == "" || !hashed.complete {
		return nil
	}
	var path pathRecord
	if err := h.get(ctx, f.pathState, &path); err != nil {
		return err
	}
	now, exact := outlineOf(hashed)
	if path.Outline == nil || now.Length >= path.Outline.Length || !bytes.HasPrefix(path.Outline.Lines, now.Lines) {
		return nil
	}
	// A single line may be a header, which says nothing of the events.
	switch lines := len(now.Lines) / crc32.Size; {
	case exact && lines > 0:
		return ErrLoadedBefore
	case lines > 1:
		return errShortened
	}
	return nil
}
