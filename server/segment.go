package server

import (
	"errors"
	"net/http"

	"healthctl/etl"
	"healthctl/etl/segment"
	"healthctl/internal/access"
)

const mostSegmentBytes = 4 << 20

type segmentReceipt struct {
	Success bool `json:"success"`
	receipt
}

// segment answers Segment's call of one type, or with no type its batch.
func (s *Server) segment(kind segment.Type) func(http.ResponseWriter, *http.Request) error {
	return func(w http.ResponseWriter, r *http.Request) error {
		secret := secretOf(r)
		if secret != "" {
			if err := s.authorise(r.Context(), secret, access.Ingest); err != nil {
				return err
			}
		}
		content, err := s.readBody(r, mostSegmentBytes)
		defer content.release()
		if secret == "" {
			secret = segment.WriteKey(content.Bytes())
			if err := s.authorise(r.Context(), secret, access.Ingest); err != nil {
				return err
			}
		}
		if err != nil {
			return err
		}
		once, err := idempotencyOf(r, secret, etl.ReadOptions{}, content.Bytes())
		if err != nil {
			return err
		}
		calls, err := segment.Read(content.Bytes(), kind, s.Clock())
		if err != nil {
			return problem{http.StatusBadRequest, err.Error()}
		}
		result, err := calls.Load(r.Context(), s.Uploads, once)
		if err == nil && result.Rejected > 0 && result.Rows+result.Erased == 0 {
			err = etl.Refuse(errors.New(result.FirstRejects[0].Reason))
		}
		return answerUpload(w, result, err, func(r receipt) segmentReceipt { return segmentReceipt{true, r} })
	}
}
