package server

import (
	"net/http"
	"time"

	"healthctl/internal/access"
)

// handler answers a request. If it returns an error, it has written nothing, and the client gets a problem document.
type handler func(http.ResponseWriter, *http.Request) error

// route is one request of the API.
type route struct {
	// method is empty if any method is allowed.
	method string
	path   string
	// scope is empty where no token is needed, or where the handler checks the token itself.
	scope  access.Scope
	handle handler
}

func (s *Server) routes() []route {
	routes := []route{
		{http.MethodGet, "/healthz", "", s.health},
		{http.MethodGet, "/readyz", "", s.ready},
		{http.MethodGet, "/openapi.json", "", s.openAPI},
		// It checks the token itself, so that it can answer during an outage of any length.
		{http.MethodGet, "/metrics", "", s.metrics.serve},
		{http.MethodGet, "/v1/reports/{ssoid}/{weekCode}", access.Read, s.report},
		{http.MethodGet, "/v1/reports/{ssoid}", access.Read, s.periods},
		{http.MethodGet, "/v1/population/{code}", access.Read, s.cutPoints},
		{http.MethodDelete, "/v1/users/{ssoid}", access.Admin, s.eraseUser},
		{http.MethodGet, "/r/{link}", "", s.page},
		// People add a slash to a link, or copy only its start. They get the page or a notice, and not JSON.
		{http.MethodGet, "/r/", "", s.page},
		{http.MethodGet, "/r", "", s.page},
	}
	if s.Campaigns != nil {
		routes = append(routes, route{http.MethodGet, "/v1/slots/{slot}", access.Read, s.slot})
		routes = append(routes, route{http.MethodPost, "/v1/audience", access.Admin, s.audience})
	}
	if s.Uploads != nil {
		routes = append(routes, route{http.MethodPost, "/v1/ingest/{table}", access.Ingest, s.ingest})
		routes = append(routes, s.segmentRoutes()...)
	}
	return routes
}

func (r route) allows(method string) bool {
	return r.method == "" || method == r.method || method == http.MethodHead && r.method == http.MethodGet
}

// serve wraps a route with its checks, its errors, its metrics and its line in the log.
func (s *Server) serve(r route) http.Handler {
	observe := s.metrics.observer(r.path)
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		began := time.Now()
		recorded := &recorder{ResponseWriter: w, status: http.StatusOK}
		var err error
		if !r.allows(request.Method) {
			w.Header().Set("Allow", r.method)
			err = problem{http.StatusMethodNotAllowed, "this path takes " + r.method}
		} else if r.scope != "" {
			err = s.authorise(request.Context(), secretOf(request), r.scope)
		}
		if err == nil {
			err = r.handle(recorded, request)
		}
		if err != nil {
			s.problemOf(request, err).write(recorded)
		}
		took := time.Since(began)
		observe(recorded.status, took)
		s.logRequest(request, r.path, recorded.status, took)
	})
}

// recorder remembers the status of a response.
type recorder struct {
	http.ResponseWriter
	status int
}

func (r *recorder) WriteHeader(status int) {
	r.status = status
	r.ResponseWriter.WriteHeader(status)
}

// Unwrap lets an http.ResponseController reach the connection.
func (r *recorder) Unwrap() http.ResponseWriter { return r.ResponseWriter }

func notFound(http.ResponseWriter, *http.Request) error {
	return problem{http.StatusNotFound, "there is nothing at this path; /openapi.json lists what there is"}
}

func (s *Server) openAPI(w http.ResponseWriter, _ *http.Request) error {
	document, err := s.apiDocument()
	if err != nil {
		return err
	}
	return writeRaw(w, document)
}

func (s *Server) health(w http.ResponseWriter, _ *http.Request) error {
	return writeRaw(w, []byte(`{"status":"ok"}`))
}

func (s *Server) ready(w http.ResponseWriter, r *http.Request) error {
	if s.draining.Load() {
		return problem{http.StatusServiceUnavailable, "the server is stopping"}
	}
	if err := s.Reports.Refresh(r.Context()); err != nil {
		return err
	}
	return s.health(w, r)
}
