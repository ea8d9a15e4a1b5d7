package etl

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/klauspost/compress/gzip"

	"healthctl/internal/progress"
	"healthctl/warehouse"
)

// mostGrowth is how many times larger than an archive its content may be.
const mostGrowth = 500

var errGrowth = fmt.Errorf("the archive grows more than %d-fold, which is the limit; unpack it yourself if it is genuine", mostGrowth)

// source is one file to load, which can be read any number of times.
type source struct {
	// name is what messages call it.
	name string
	// path is where it is on disk, and member its name inside that zip archive, if any.
	path, member string
	size         int64
	// argument is what it was found under, and relative its path below that.
	argument argument
	relative string
	// location is the absolute path of the file on disk, or "-" for standard input and pipes.
	location string
	// modified is the time of the file on disk, and packed the time that an archive gives for its member.
	modified, packed time.Time
	// outright says that it was named itself, and not found in a folder or an archive.
	outright bool
	// uploaded says that it is no file, and is meant for one table.
	uploaded bool
	// fault is why it cannot be read, if that is known already.
	fault error
}

var (
	zipMagic  = []byte("PK\x03\x04")
	gzipMagic = []byte{0x1f, 0x8b}
)

// openZip opens s as an archive. The zip reader holds members to their declared sizes.
func (s source) openZip() (*zip.ReadCloser, error) {
	archive, err := zip.OpenReader(s.path)
	if err != nil {
		return nil, fmt.Errorf("the archive is damaged or cut short: %w", err)
	}
	var unpacked float64
	for _, f := range archive.File {
		unpacked += float64(f.UncompressedSize64)
	}
	if info, err := os.Stat(s.path); err != nil || unpacked > mostGrowth*float64(info.Size()) {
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
func (s source) raw() (*stream, error) {
	if s.member == "" {
		f, err := os.Open(s.path)
		return &stream{f, []io.Closer{f}}, err
	}
	archive, err := zip.OpenReader(s.path)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(archive.File, func(f *zip.File) bool { return f.Name == s.member })
	if i < 0 {
		return nil, errors.Join(errors.New("the archive was replaced while it was being loaded; try again"), archive.Close())
	}
	member, err := archive.File[i].Open()
	if err != nil {
		return nil, errors.Join(err, archive.Close())
	}
	return &stream{member, []io.Closer{archive, member}}, nil
}

func (s source) head() ([]byte, error) {
	r, err := s.raw()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return io.ReadAll(io.LimitReader(r, 4))
}

// open returns the source's content, unpacked if it is gzipped, and moves bar as it is read.
func (s source) open(bar *progress.Bar) (*stream, error) {
	head, err := s.head()
	if err != nil {
		return nil, err
	}
	r, err := s.raw()
	if err != nil {
		return nil, err
	}
	packed := &counter{r: r.Reader, bar: bar}
	if r.Reader = packed; !bytes.HasPrefix(head, gzipMagic) {
		return r, nil
	}
	unpacked, err := gzip.NewReader(packed)
	if err != nil {
		return nil, errors.Join(err, r.Close())
	}
	info, err := os.Stat(s.path)
	if err != nil {
		return nil, errors.Join(err, r.Close())
	}
	r.Reader = &counter{r: unpacked, limit: mostGrowth * min(s.size, info.Size())}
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
func (s source) onDisk(scratch *warehouse.Scratch) (string, error) {
	if head, err := s.head(); err != nil || s.member == "" && !bytes.HasPrefix(head, gzipMagic) {
		return s.path, err
	}
	r, err := s.open(nil)
	if err != nil {
		return "", err
	}
	defer r.Close()
	return spool(r, scratch)
}

// spooled copies a pipe, which can be read only once.
func (s source) spooled(scratch *warehouse.Scratch) (string, error) {
	r, err := s.raw()
	if err != nil {
		return "", err
	}
	defer r.Close()
	return spool(r, scratch)
}

func spool(r io.Reader, scratch *warehouse.Scratch) (string, error) {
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
		err = stored(err)
	}
	return p, errors.Join(err, f.Close())
}
