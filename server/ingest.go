package server

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/klauspost/compress/gzip"

	"healthctl/etl"
	"healthctl/etl/parse"
	"healthctl/internal/suggest"
	"healthctl/warehouse/tables"
)

const mostUploadBytes = 32 << 20

// body is a request's content. It counts against the server's memory until it is released.
type body struct {
	bytes.Buffer
	release func()
}

// readBody reads up to limit bytes, unpacked.
func (s *Server) readBody(r *http.Request, limit int64) (*body, error) {
	tooLarge := problem{http.StatusRequestEntityTooLarge, fmt.Sprintf("the body is larger than %s, which is the limit; send it in parts", humanize.IBytes(uint64(limit)))}
	var held int64
	b, content := &body{release: func() { s.bodies.Release(held) }}, io.LimitReader(r.Body, limit+1)
	switch encoding := strings.ToLower(r.Header.Get("Content-Encoding")); {
	case r.ContentLength > limit:
		return b, tooLarge
	case encoding == "gzip":
		unpacked, err := gzip.NewReader(content)
		if err != nil {
			return b, problem{http.StatusBadRequest, "the body is not gzip, as Content-Encoding says"}
		}
		content = unpacked
	case encoding != "" && encoding != "identity":
		return b, problem{http.StatusUnsupportedMediaType, "the only Content-Encoding is gzip"}
	}
	// Memory is granted as the bytes come, so that a slow client holds little.
	for step := int64(8 << 10); ; step = min(4*step, 1<<20) {
		if !s.bodies.TryAcquire(step) {
			return b, etl.ErrOverloaded
		}
		held += step
		_, err := io.CopyN(b, content, step)
		switch {
		case int64(b.Len()) > limit:
			return b, tooLarge
		case errors.Is(err, io.EOF):
			return b, nil
		case err != nil:
			return b, problem{http.StatusBadRequest, "the body is cut short or damaged, so none of it was loaded"}
		}
	}
}

type receipt struct {
	Rows     int64 `json:"rows"`
	Rejected int64 `json:"rejected"`
	// Rejects lists the first of them.
	Rejects []etl.Reject `json:"rejects"`
	Ignored []string     `json:"ignored,omitempty"`
}

func (s *Server) ingest(w http.ResponseWriter, r *http.Request) error {
	table, known := r.PathValue("table"), tables.Names(tables.Raw)
	for _, t := range s.Uploads.Options.Declared {
		// A mirror has only its source's rows.
		if t.Value.Source == "" {
			known = append(known, t.Name)
		}
	}
	if !slices.Contains(known, table) {
		return problem{http.StatusNotFound, fmt.Sprintf("there is no table %.100q to load; %s", table, suggest.Hint(table[:min(100, len(table))], known))}
	}
	content, err := s.readBody(r, mostUploadBytes)
	defer content.release()
	if err != nil {
		return err
	}
	if len(bytes.TrimSpace(content.Bytes())) == 0 {
		return problem{http.StatusBadRequest, "the body is empty; send JSON Lines, or CSV with a header"}
	}
	query := r.URL.Query()
	upload := etl.Upload{Content: content.Bytes(), ReadOptions: etl.ReadOptions{
		Table:     table,
		DateOrder: parse.DateOrder(query.Get("date-order")),
		Decimal:   parse.DecimalMark(query.Get("decimal")),
		Encoding:  query.Get("encoding"),
	}}
	if upload.Idempotency, err = idempotencyOf(r, secretOf(r), upload.ReadOptions, upload.Content); err != nil {
		return err
	}
	result, err := s.Uploads.Load(r.Context(), upload)
	return answerUpload(w, result, err, func(r receipt) receipt { return r })
}

// answerUpload tells what became of an upload, in the form that reply gives it.
func answerUpload[T any](w http.ResponseWriter, result etl.FileResult, err error, reply func(receipt) T) error {
	if errors.Is(err, etl.ErrKeyReused) {
		return problem{http.StatusUnprocessableEntity, err.Error()}
	}
	if refusal, refused := errors.AsType[etl.Refusal](err); refused {
		problem{http.StatusBadRequest, refusal.Error()}.write(w, result.FirstRejects...)
		return nil
	} else if err != nil {
		return err
	}
	return writeJSON(w, reply(receipt{result.Rows, result.Rejected, append([]etl.Reject{}, result.FirstRejects...), result.Ignored}))
}
