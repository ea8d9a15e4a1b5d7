package provider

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

const fileExtension = ".jsonl"

// FilesDir returns the folder, inside a data folder, in which the file providers write.
func FilesDir(data string) string { return filepath.Join(data, "outbox") }

// dailyFile is the provider that appends messages to a file of JSON Lines, with one file for each day.
type dailyFile struct {
	dir, name string
	clock     calendar.Clock
}

// NewFile returns a provider that writes to dir/NAME-DATE.jsonl.
func NewFile(name, dir string, clock calendar.Clock) Provider {
	return dailyFile{dir: dir, name: strings.Map(safeInFileName, name), clock: clock}
}

func safeInFileName(r rune) rune {
	if unicode.IsLetter(r) || unicode.IsDigit(r) {
		return r
	}
	return '-'
}

func (dailyFile) BatchSize() int { return 0 }

func (dailyFile) Close() error { return nil }

func (f dailyFile) Send(_ context.Context, batch []Envelope) error {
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
	return withDirLock(f.dir, func() error {
		today := calendar.At(f.clock()).Day()
		path := filepath.Join(f.dir, f.name+"-"+today.String()+fileExtension)
		return appendLines(path, lines.Bytes())
	})
}

// withDirLock runs work while no other process changes the folder's files.
func withDirLock(dir string, work func() error) error {
	lock := flock.New(dir, flock.SetFlag(os.O_RDONLY))
	if err := lock.Lock(); err != nil {
		return err
	}
	return errors.Join(work(), lock.Close())
}

func appendLines(path string, lines []byte) error {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return err
	}
	end, err := truncatePartialLine(file)
	if err == nil {
		_, err = file.WriteAt(lines, end)
	}
	return errors.Join(err, file.Sync(), file.Close())
}

// truncatePartialLine removes the incomplete last line that a killed writer may have left, and returns the new size.
func truncatePartialLine(file *os.File) (int64, error) {
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return 0, err
	}
	end, err := endOfLastLine(file, size)
	if err != nil || end == size {
		return end, err
	}
	return end, file.Truncate(end)
}

// endOfLastLine returns the offset that follows the file's last line break, or 0 if it has none.
func endOfLastLine(file *os.File, size int64) (int64, error) {
	const blockBytes = 4096
	for start := size; start > 0; {
		block := make([]byte, min(start, blockBytes))
		start -= int64(len(block))
		if _, err := file.ReadAt(block, start); err != nil {
			return 0, err
		}
		if i := bytes.LastIndexByte(block, '\n'); i >= 0 {
			return start + int64(i) + 1, nil
		}
	}
	return 0, nil
}

// EraseFiles removes some users' messages from the files in a folder.
func EraseFiles(dir string, ssoids []string) error {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	ssoids = slices.Sorted(slices.Values(ssoids))
	return withDirLock(dir, func() (err error) {
		for _, entry := range entries {
			name := entry.Name()
			path := filepath.Join(dir, name)
			switch {
			case strings.HasPrefix(name, ".") && strings.Contains(name, fileExtension):
				// An erasure that was killed has left its temporary file.
				err = errors.Join(err, os.Remove(path))
			case filepath.Ext(name) == fileExtension:
				err = errors.Join(err, eraseLines(path, ssoids))
			}
		}
		return err
	})
}

// eraseLines rewrites a file without some users' lines. It also drops an incomplete last line, whose user is unknown.
func eraseLines(path string, sortedSSOIDs []string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	pending, err := renameio.NewPendingFile(path,
		renameio.WithTempDir(filepath.Dir(path)), renameio.WithPermissions(0o600))
	if err != nil {
		return err
	}
	defer func() { _ = pending.Cleanup() }()

	in := bufio.NewReader(file)
	out := bufio.NewWriter(pending)
	dropped := false
	for {
		line, err := in.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			dropped = dropped || len(line) > 0
			break
		}
		if err != nil {
			return err
		}
		if _, erased := slices.BinarySearch(sortedSSOIDs, gjson.GetBytes(line, "ssoid").Str); erased {
			dropped = true
			continue
		}
		_, _ = out.Write(line) // Flush reports a failure
	}
	if err := out.Flush(); err != nil || !dropped {
		return err
	}
	return pending.CloseAtomicallyReplace()
}
