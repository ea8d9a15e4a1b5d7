package delivery

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
	"github.com/tidwall/gjson"

	"healthctl/internal/calendar"
)

// FilesDir returns where a data folder keeps the messages that go to files.
func FilesDir(data string) string { return filepath.Join(data, "outbox") }

// files appends messages to a file of JSON Lines for each day.
type files struct {
	dir, name string
	clock     calendar.Clock
}

func fileRune(r rune) rune {
	if unicode.IsLetter(r) || unicode.IsDigit(r) {
		return r
	}
	return '-'
}

// locked runs work while no other process changes the folder's files.
func locked(dir string, work func() error) error {
	lock := flock.New(dir, flock.SetFlag(os.O_RDONLY))
	if err := lock.Lock(); err != nil {
		return err
	}
	return errors.Join(work(), lock.Close())
}

func (f files) Send(_ context.Context, batch []Envelope) error {
	var lines bytes.Buffer
	encoder := json.NewEncoder(&lines)
	encoder.SetEscapeHTML(false)
	for _, e := range batch {
		if err := encoder.Encode(e); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(f.dir, 0o700); err != nil {
		return err
	}
	return locked(f.dir, func() error {
		file, err := os.OpenFile(filepath.Join(f.dir, f.name+"-"+calendar.At(f.clock()).Day().String()+".jsonl"), os.O_CREATE|os.O_RDWR, 0o600)
		if err != nil {
			return err
		}
		end, err := wholeLines(file)
		if err == nil {
			_, err = file.WriteAt(lines.Bytes(), end)
		}
		return errors.Join(err, file.Sync(), file.Close())
	})
}

// wholeLines cuts off the part of a line that a killed writer left, and returns the file's size.
func wholeLines(file *os.File) (int64, error) {
	size, err := file.Seek(0, io.SeekEnd)
	for end := size; end > 0 && err == nil; {
		tail := make([]byte, min(end, 4096))
		end -= int64(len(tail))
		if _, err = file.ReadAt(tail, end); err == nil && (end == 0 || bytes.Contains(tail, []byte("\n"))) {
			if end += int64(bytes.LastIndexByte(tail, '\n') + 1); end < size {
				err = file.Truncate(end)
			}
			return end, err
		}
	}
	return size, err
}

func (files) Close() error { return nil }

// EraseFiles removes some users' messages from the files in a folder.
func EraseFiles(dir string, ssoids []string) error {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	ssoids = slices.Sorted(slices.Values(ssoids))
	return locked(dir, func() (err error) {
		for _, entry := range entries {
			// A hidden file is the draft of an erasure that was killed.
			if path := filepath.Join(dir, entry.Name()); strings.HasPrefix(entry.Name(), ".") && strings.Contains(entry.Name(), ".jsonl") {
				err = errors.Join(err, os.Remove(path))
			} else if filepath.Ext(path) == ".jsonl" {
				err = errors.Join(err, eraseLines(path, ssoids))
			}
		}
		return err
	})
}

func eraseLines(path string, sorted []string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	draft, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithPermissions(0o600))
	if err != nil {
		return err
	}
	defer func() { _ = draft.Cleanup() }()
	in, out, dropped := bufio.NewReader(file), bufio.NewWriter(draft), false
	for {
		line, err := in.ReadBytes('\n')
		if _, unwanted := slices.BinarySearch(sorted, gjson.GetBytes(line, "ssoid").Str); unwanted || err != nil && len(line) > 0 {
			dropped = true
		} else {
			_, _ = out.Write(line) // Flush reports it
		}
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
	}
	if err := out.Flush(); err != nil || !dropped {
		return err
	}
	return draft.CloseAtomicallyReplace()
}
