package server

import (
	"net/http"
)

// slot answers with the content that a user gets in a slot of the app, or with 204 if there is none.
func (s *Server) slot(w http.ResponseWriter, r *http.Request) error {
	ssoid := r.URL.Query().Get("ssoid")
	if err := checkUser(ssoid); err != nil {
		return err
	}
	content, err := s.slots.Fill(r.Context(), r.PathValue("slot"), ssoid)
	if err != nil {
		return err
	}
	w.Header()["Cache-Control"] = revalidate
	if content == nil {
		w.WriteHeader(http.StatusNoContent)
		return nil
	}
	return writeJSON(w, content)
}
