package server

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"healthctl/rules/audience"
)

// audience answers with the users who match the rule in the request's body, or with just their number.
func (s *Server) audience(w http.ResponseWriter, r *http.Request) error {
	countOnly, err := wantsCountOnly(r)
	if err != nil {
		return err
	}
	content, err := s.readBody(r, audience.MaxBytes)
	defer content.release()
	if err != nil {
		return err
	}
	rule, err := audience.Parse(content.Bytes(), s.Campaigns.Zone)
	if err != nil {
		return problem{http.StatusBadRequest, err.Error()}
	}
	// Each query uses every core, so a second one at the same time would only take more memory.
	if err := s.audiences.Acquire(r.Context(), 1); err != nil {
		return err
	}
	defer s.audiences.Release(1)
	w.Header().Set("Cache-Control", "no-store")
	if countOnly {
		err = s.countAudience(w, r, rule)
	} else {
		err = s.listAudience(w, r, rule)
	}
	if wrong, ok := errors.AsType[*audience.Error](err); ok {
		return problem{http.StatusBadRequest, wrong.Error()}
	}
	return err
}

func wantsCountOnly(r *http.Request) (bool, error) {
	switch value := r.URL.Query().Get("count"); {
	case value == "true":
		return true, nil
	case value == "false" || !r.URL.Query().Has("count"):
		return false, nil
	default:
		return false, problem{http.StatusBadRequest, fmt.Sprintf("count is true or false, not %.40q", value)}
	}
}

func (s *Server) countAudience(w http.ResponseWriter, r *http.Request, rule *audience.Rule) error {
	count, err := s.Campaigns.Count(r.Context(), rule)
	if err != nil {
		return err
	}
	return writeJSON(w, map[string]int64{"count": count})
}

// listAudience writes each user as they come, since millions of ids would not fit in memory.
func (s *Server) listAudience(w http.ResponseWriter, r *http.Request, rule *audience.Rule) error {
	w.Header()["Content-Type"] = jsonType
	out := bufio.NewWriterSize(w, 64<<10)
	_, _ = out.WriteString(`{"users":[`) // out keeps its first error
	var count int64
	err := s.Campaigns.Each(r.Context(), rule, func(ssoid string) error {
		if count > 0 {
			_ = out.WriteByte(',')
		}
		count++
		quoted, _ := json.Marshal(ssoid) // a text always has a JSON form
		_, err := out.Write(quoted)
		return err
	})
	if err != nil && count == 0 {
		return err
	}
	if err != nil {
		// The status may have been sent. A broken connection keeps a part of the list from passing for all of it.
		if r.Context().Err() == nil {
			s.logFailure(r, err)
		}
		panic(http.ErrAbortHandler)
	}
	fmt.Fprintf(out, `],"count":%d}`, count)
	_ = out.Flush() // the client may be gone
	return nil
}
