package format

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"

	"github.com/klauspost/compress/gzip"

	"healthctl/internal/progress"
	"healthctl/warehouse"
)

// mostGrowth is how many times larger than an archive its content may be.
const mostGrowth = 500

var errGrowth = fmt.Errorf("the archive grows more than %d-fold, which is the limit; unpack it yourself if it is genuine", mostGrowth)

// File is a file on disk or a member of a zip archive. It can be read any number of times.
type File struct {
	// Name is what messages call it.
	Name string
	// Path is where it is on disk, and Member is its name inside that zip archive, if any.
	Path, Member string
	Size         int64
}

var (
	ZipMagic  = []byte("PK\x03\x04")
	GzipMagic = []byte{0x1f, 0x8b}
)

// openZip opens s as an archive. The zip reader holds members to their declared sizes.
func (s File) OpenZip() (*zip.ReadCloser, error) {
	archive, err := zip.OpenReader(s.Path)
	if err != nil {
		return nil, fmt.Errorf("the archive is damaged or cut short: %w", err)
	}
	var unpacked float64
	for _, f := range archive.File {
		unpacked += float64(f.UncompressedSize64)
	}
	if info, err := os.Stat(s.Path); err != nil || unpacked > mostGrowth*float64(info.Size()) {
		return nil, errors.Join(errGrowth, archive.Close())
	}
	return archive, nil
}

// stream is a source's bytes, and what must be closed after them.
type stream struct {
	io.Reader
	closers []io.Closer
}

func (s *stream) Close() error {
	var err error
	for _, c := range slices.Backward(s.closers) {
		err = errors.Join(err, c.Close())
	}
	return err
}

// raw opens the source's bytes as they are stored.
func (s File) OpenRaw() (*stream, error) {
	if s.Member == "" {
		f, err := os.Open(s.Path)
		return &stream{f, []io.Closer{f}}, err
	}
	archive, err := zip.OpenReader(s.Path)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(archive.File, func(f *zip.File) bool { return f.Name == s.Member })
	if i < 0 {
		return nil, errors.Join(errors.New("the archive was replaced while it was being loaded; try again"), archive.Close())
	}
	member, err := archive.File[i].Open()
	if err != nil {
		return nil, errors.Join(err, archive.Close())
	}
	return &stream{member, []io.Closer{archive, member}}, nil
}

func (s File) Head() ([]byte, error) {
	r, err := s.OpenRaw()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return io.ReadAll(io.LimitReader(r, 4))
}

// open returns the source's content, unpacked if it is gzipped, and moves bar as it is read.
func (s File) Open(bar *progress.Bar) (*stream, error) {
	head, err := s.Head()
	if err != nil {
		return nil, err
	}
	r, err := s.OpenRaw()
	if err != nil {
		return nil, err
	}
	packed := &counter{r: r.Reader, bar: bar}
	if r.Reader = packed; !bytes.HasPrefix(head, GzipMagic) {
		return r, nil
	}
	unpacked, err := gzip.NewReader(packed)
	if err != nil {
		return nil, errors.Join(err, r.Close())
	}
	info, err := os.Stat(s.Path)
	if err != nil {
		return nil, errors.Join(err, r.Close())
	}
	r.Reader = &counter{r: unpacked, limit: mostGrowth * min(s.Size, info.Size())}
	return r, nil
}

// counter counts the bytes read, and fails past its limit, if it has one.
type counter struct {
	r        io.Reader
	bar      *progress.Bar
	n, limit int64
}

func (c *counter) Read(p []byte) (int, error) {
	n, err := c.r.Read(p)
	c.n += int64(n)
	c.bar.Add(int64(n))
	if c.limit > 0 && c.n > c.limit {
		return 0, errGrowth
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = errors.New("the archive is cut short; fetch it again")
	}
	return n, err
}

// onDisk returns the path of a plain file with the source's content, for formats that need seeking.
func (s File) onDisk(scratch *warehouse.Scratch) (string, error) {
	if head, err := s.Head(); err != nil || s.Member == "" && !bytes.HasPrefix(head, GzipMagic) {
		return s.Path, err
	}
	r, err := s.Open(nil)
	if err != nil {
		return "", err
	}
	defer r.Close()
	return Spool(r, scratch)
}

// spooled copies a pipe, which can be read only once.
func (s File) Spool(scratch *warehouse.Scratch) (string, error) {
	r, err := s.OpenRaw()
	if err != nil {
		return "", err
	}
	defer r.Close()
	return Spool(r, scratch)
}

func Spool(r io.Reader, scratch *warehouse.Scratch) (string, error) {
	p, err := scratch.Path("")
	if err != nil {
		return "", err
	}
	f, err := os.Create(p)
	if err != nil {
		return "", err
	}
	_, err = io.Copy(f, r)
	if _, unwritten := errors.AsType[*fs.PathError](err); unwritten {
		err = StorageError{err}
	}
	return p, errors.Join(err, f.Close())
}
