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
	// Skipped counts those of the rejected calls that are valid, and by design not kept.
	Skipped int64 `json:"skipped"`
}

// segmentRoutes returns the paths that Segment's libraries post to. A request may have its token in its body.
func (s *Server) segmentRoutes() (routes []route) {
	for _, kind := range []segment.Type{
		segment.Track, segment.Identify, segment.Page, segment.Screen, segment.Group, segment.Alias,
	} {
		// The browser's library uses the first letter.
		for _, name := range []segment.Type{kind, kind[:1]} {
			routes = append(routes, route{http.MethodPost, "/v1/" + string(name), "", s.segment(kind)})
		}
	}
	for _, path := range []string{"/v1/batch", "/v1/b", "/v1/import", "/v1/import/{$}"} {
		routes = append(routes, route{http.MethodPost, path, "", s.segment(segment.Batch)})
	}
	return routes
}

// segment returns the handler of one type of call in Segment's API, or of a batch.
func (s *Server) segment(kind segment.Type) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		// A browser that may not read the answer sends the call again. No cookie authorises these paths.
		w.Header().Set("Access-Control-Allow-Origin", "*")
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
		if err == nil && result.Rejected > 0 && result.Rows+result.Erased+calls.Skipped() == 0 {
			err = etl.Refuse(errors.New(result.FirstRejects[0].Reason))
		}
		return answerUpload(w, result, err, func(r uploadResponse) segmentResponse {
			return segmentResponse{Success: true, uploadResponse: r, Skipped: calls.Skipped()}
		})
	}
}
