package warehouse

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"healthctl/internal/calendar"
	"healthctl/internal/sqlite"
	"healthctl/warehouse/runlog"
)

// ErasureKeyFile is the private file with the key by which erased ids are recognised.
const ErasureKeyFile = "erasure.key"

// Generation counts the erasures that have been asked for.
type Generation int64

// Erasures knows the erased ids without holding them.
type Erasures struct {
	Generation Generation
	// Pending lists the ids whose erasure has begun and not ended.
	Pending []string

	key   []byte
	until map[string]calendar.Micros
}

// Any reports whether anyone has been erased.
func (e *Erasures) Any() bool { return len(e.until) > 0 }

// Until reports whether id was erased, and the time up to which its rows are unwanted.
func (e *Erasures) Until(id string) (calendar.Micros, bool) {
	if !e.Any() {
		return 0, false
	}
	until, erased := e.until[string(keyedHash(e.key, id))]
	return until, erased
}

func keyedHash(key []byte, id string) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(id))
	return mac.Sum(nil)[:16]
}

// Erasures reads the record of erased ids.
func (w *Warehouse) Erasures(ctx context.Context) (*Erasures, error) {
	e := &Erasures{until: map[string]calendar.Micros{}}
	err := w.catalog.Read(ctx, func(c *sqlite.Tx) error {
		var hash, pending string
		var generation Generation
		var until calendar.Micros
		return c.Each("SELECT hash, generation, until, coalesce(pending_id, '') FROM erasures", nil,
			[]any{&hash, &generation, &until, &pending}, func() error {
				e.until[hash] = until
				e.Generation = max(e.Generation, generation)
				if pending != "" {
					e.Pending = append(e.Pending, pending)
				}
				return nil
			})
	})
	if err != nil || !e.Any() {
		return e, err
	}
	e.key, err = os.ReadFile(PrivatePath(w.dir, ErasureKeyFile))
	if err != nil {
		return nil, fmt.Errorf("erased users cannot be recognised without their key; restore it: %w", err)
	}
	return e, nil
}

// erasureKey returns the key of the hashes, making it on first use.
func (w *Warehouse) erasureKey() ([]byte, error) {
	path := PrivatePath(w.dir, ErasureKeyFile)
	key, err := os.ReadFile(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return key, err
	}
	key = []byte(rand.Text())
	draft := path + ".new"
	if err := errors.Join(os.WriteFile(draft, key, 0o600), SyncPath(draft)); err != nil {
		return nil, err
	}
	return key, errors.Join(os.Rename(draft, path), SyncPath(filepath.Dir(path)))
}

// BeginErasure records that the ids' rows up to their given times are unwanted.
// Only one process may erase at a time.
func (w *Warehouse) BeginErasure(ctx context.Context, until map[string]calendar.Micros) error {
	known, err := w.Erasures(ctx)
	if err != nil {
		return err
	}
	key, err := w.erasureKey()
	if err != nil {
		return err
	}
	return w.catalog.Write(ctx, func(c *sqlite.Tx) error {
		for id, time := range until {
			earlier, _ := known.Until(id)
			if err := c.Exec("INSERT OR REPLACE INTO erasures VALUES (?, ?, ?, ?)",
				keyedHash(key, id), known.Generation+1, max(time, earlier), id); err != nil {
				return err
			}
		}
		return nil
	})
}

// FinishErasure deletes every file that is not live, even one that a reader is using,
// and then forgets the pending ids.
func (w *Warehouse) FinishErasure(ctx context.Context, ids []string) error {
	if err := w.clean(ctx, false); err != nil {
		return err
	}
	// A load that is under way may have written the ids' rows. It cannot
	// commit them, and starts again when it finds a new generation.
	if err := w.removeOrphans(ctx, func(lease string) bool {
		alive, err := w.leases.Held(lease)
		return err == nil && !alive
	}); err != nil {
		return err
	}
	if err := w.catalog.Write(ctx, func(c *sqlite.Tx) error {
		if err := runlog.Forget(c, ids); err != nil {
			return err
		}
		if err := deletePersonalStates(c, ids); err != nil {
			return err
		}
		return c.Exec("UPDATE erasures SET pending_id = NULL WHERE pending_id IS NOT NULL")
	}); err != nil {
		return err
	}
	return w.catalog.Scrub(ctx)
}

// Mentioned reports whether an erased id stands as a word in text that could not be parsed.
func (e *Erasures) Mentioned(text string) bool {
	if !e.Any() {
		return false
	}
	for _, separators := range []string{",;|\t\"'\r\n", ",;|\t\"'\r\n :{}[]"} {
		isSeparator := func(r rune) bool { return strings.ContainsRune(separators, r) }
		for word := range strings.FieldsFuncSeq(text, isSeparator) {
			if _, erased := e.Until(strings.TrimSpace(word)); erased {
				return true
			}
		}
	}
	return false
}

// ErasuresDone returns the generation up to which every erasure is complete, without reading any of them.
func (w *Warehouse) ErasuresDone(ctx context.Context) (done Generation, err error) {
	err = w.catalog.Read(ctx, func(c *sqlite.Tx) error {
		return c.Get("SELECT coalesce(max(generation), 0) FROM erasures WHERE pending_id IS NULL", nil, &done)
	})
	return done, err
}
