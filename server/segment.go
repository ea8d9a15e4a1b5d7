package server

import (
	"errors"
	"net/http"

	"healthctl/etl"
	"healthctl/etl/segment"
	"healthctl/internal/access"
)

const maxSegmentBytes = 4 << 20

type segmentResponse struct {
	Success bool `json:"success"`
	uploadResponse
}

// segment returns the handler of one type of call in Segment's API. With the empty type, it handles a batch of calls.
func (s *Server) segment(kind segment.Type) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		secret := secretOf(r)
		if secret != "" {
			if err := s.authorise(r.Context(), secret, access.Ingest); err != nil {
				return err
			}
		}
		content, err := s.readBody(r, maxSegmentBytes)
		defer content.release()
		// A client may send its token in the body. An unknown client gets 401 before any error in that body.
		if secret == "" {
			secret = segment.WriteKey(content.Bytes())
			if err := s.authorise(r.Context(), secret, access.Ingest); err != nil {
				return err
			}
		}
		if err != nil {
			return err
		}
		idempotency, err := idempotencyOf(r, secret, etl.ReadOptions{}, content.Bytes())
		if err != nil {
			return err
		}
		calls, err := segment.Read(content.Bytes(), kind, s.Clock())
		if err != nil {
			return problem{http.StatusBadRequest, err.Error()}
		}
		result, err := calls.Load(r.Context(), s.Uploads, idempotency)
		if err == nil && result.Rejected > 0 && result.Rows+result.Erased == 0 {
			err = etl.Refuse(errors.New(result.FirstRejects[0].Reason))
		}
		return answerUpload(w, result, err, func(r uploadResponse) segmentResponse {
			return segmentResponse{Success: true, uploadResponse: r}
		})
	}
}
