package server

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/klauspost/compress/gzip"

	"healthctl/etl"
)

// body is a request's content. It counts against the server's memory until it is released.
type body struct {
	bytes.Buffer
	release func()
}

// readBody reads and decompresses up to limit bytes. The caller must release the body, also after an error.
func (s *Server) readBody(r *http.Request, limit int64) (*body, error) {
	var held int64
	b := &body{release: func() { s.bodies.Release(held) }}
	if r.ContentLength > limit {
		return b, tooLarge(limit)
	}
	content, err := decompress(io.LimitReader(r.Body, limit+1), r.Header.Get("Content-Encoding"))
	if err != nil {
		return b, err
	}
	// Memory is granted as the bytes arrive, so that a slow client holds little.
	for step := int64(8 << 10); ; step = min(4*step, 1<<20) {
		if !s.bodies.TryAcquire(step) {
			return b, etl.ErrOverloaded
		}
		held += step
		_, err := io.CopyN(b, content, step)
		switch {
		case int64(b.Len()) > limit:
			return b, tooLarge(limit)
		case errors.Is(err, io.EOF):
			return b, nil
		case err != nil:
			return b, problem{http.StatusBadRequest, "the body is cut short or damaged, so none of it was loaded"}
		}
	}
}

func decompress(content io.Reader, encoding string) (io.Reader, error) {
	switch strings.ToLower(encoding) {
	case "", "identity":
		return content, nil
	case "gzip":
		decompressed, err := gzip.NewReader(content)
		if err != nil {
			return nil, problem{http.StatusBadRequest, "the body is not gzip, as Content-Encoding says"}
		}
		return decompressed, nil
	default:
		return nil, problem{http.StatusUnsupportedMediaType, "the only Content-Encoding is gzip"}
	}
}

func tooLarge(limit int64) problem {
	size := humanize.IBytes(uint64(limit))
	detail := fmt.Sprintf("the body is larger than %s, which is the limit; send it in parts", size)
	return problem{http.StatusRequestEntityTooLarge, detail}
}
