package server

import (
	"fmt"
	"net/http"

	"healthctl/etl"
)

const (
	idempotencyHeader = "Idempotency-Key"
	maxKeyBytes       = 255
)

// idempotencyOf reads a request's key, which belongs to the token and the path that it came with.
func idempotencyOf(r *http.Request, secret string, options etl.ReadOptions, body []byte) (etl.Idempotency, error) {
	keys := r.Header.Values(idempotencyHeader)
	if len(keys) == 0 {
		return etl.Idempotency{}, nil
	}
	if len(keys) > 1 || keys[0] == "" || len(keys[0]) > maxKeyBytes {
		detail := fmt.Sprintf("send one %s of 1 to %d bytes, such as a UUID, or none", idempotencyHeader, maxKeyBytes)
		return etl.Idempotency{}, problem{http.StatusBadRequest, detail}
	}
	return etl.NewIdempotency(secret+" "+r.URL.Path, keys[0], options, body), nil
}
