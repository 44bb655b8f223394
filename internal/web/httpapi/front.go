package httpapi

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/stepmesh/stepmesh/internal/access"
	"github.com/stepmesh/stepmesh/internal/hooks"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	"github.com/stepmesh/stepmesh/internal/web/webguard"
	"github.com/stepmesh/stepmesh/internal/worker/hookhost"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// serveFront takes a request to the port, and passes it to the project's own routes or to the API's.
func (s *server) serveFront(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/ok" {
		s.mux.ServeHTTP(w, withVisit(r, &visit{})) // it must not depend on the store
		return
	}
	v, err := s.visitOf(r)
	if err != nil {
		writeError(w, err)
		return
	}
	var next http.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/ok" && takes(v.project.Settings().GetWeb(), r.URL.Path) {
			s.serveProject(w, r, v)
		} else {
			s.mux.ServeHTTP(w, withVisit(r, v))
		}
	})
	prefix := v.project.Settings().GetWeb().GetMountPrefix()
	if prefix != "" && strings.HasPrefix(r.URL.Path, prefix+"/") {
		next = http.StripPrefix(prefix, next)
	}
	next.ServeHTTP(w, r)
}

// serveRelayed takes a request that a worker makes, or passes on. It reaches only the API's routes.
func (s *server) serveRelayed(w http.ResponseWriter, r *http.Request, namespace string, caller *pb.Caller) {
	settings, err := s.Hooks.Project(r.Context(), namespace)
	if err != nil {
		writeError(w, err)
		return
	}
	if caller == nil {
		caller = &pb.Caller{}
	}
	s.mux.ServeHTTP(w, withVisit(r, &visit{namespace: namespace, project: settings, relayed: caller}))
}

func takes(web *pb.WebSettings, path string) bool {
	return slices.ContainsFunc(web.GetPaths(), func(own string) bool {
		prefix, open := strings.CutSuffix(own, "*")
		return path == own || open && strings.HasPrefix(path, prefix)
	})
}

// ruleFor is that of the API's route for a request, or else goes by the method.
func (s *server) ruleFor(r *http.Request) *access.Rule {
	_, pattern := s.mux.Handler(r)
	if rule := s.rules[pattern]; rule != nil {
		return rule
	}
	if r.Method == http.MethodGet || r.Method == http.MethodHead || r.Method == http.MethodOptions {
		return &access.Read
	}
	return &access.Write
}

// serveProject has a worker answer a request.
func (s *server) serveProject(w http.ResponseWriter, r *http.Request, v *visit) {
	ctx, done := s.Hooks.Meter(r.Context(), v.namespace)
	defer done()
	request, err := s.describe(r.WithContext(ctx), v)
	begun := false
	if err == nil {
		err = v.project.Serve(r.Context(), request, func(part *pb.HttpPart) error {
			if !begun {
				begun = true
				copyHeaders(w.Header(), hookhost.HeaderOf(part.GetHeaders()))
				w.WriteHeader(int(part.GetStatus()))
			}
			return writePart(w, part.GetBody())
		})
	}
	if err != nil && begun {
		panic(http.ErrAbortHandler) // or the client would take what it has for the whole
	}
	if err != nil {
		writeError(w, err)
	}
}

func (s *server) describe(r *http.Request, v *visit) (*pb.HttpRequest, error) {
	caller, err := s.checkToken(r, v, s.ruleFor(r))
	if err != nil {
		return nil, err
	}
	if strings.EqualFold(r.Header.Get("Upgrade"), "websocket") {
		return nil, &refusal{
			http.StatusBadRequest,
			"a WebSocket cannot pass through a project's own routes or middleware",
		}
	}
	request := hooks.RequestOf(r, s.Keys.WithoutTokens(r.Header))
	request.Caller = caller
	request.Body, err = readAll(r)
	return request, err
}

func readAll(r *http.Request) ([]byte, error) {
	text, err := webguard.ReadBody(r)
	if fault.Is(err, fault.Overloaded) {
		return nil, err
	}
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return nil, &refusal{http.StatusRequestEntityTooLarge, webguard.TooLarge(tooLarge.Limit)}
	}
	if err != nil {
		return nil, &refusal{http.StatusBadRequest, "the request's body cannot be read: " + err.Error()}
	}
	return text, nil
}

// copyHeaders leaves out those that describe one connection.
func copyHeaders(to, from http.Header) {
	for name, values := range from {
		switch name {
		case "Connection", "Keep-Alive", "Transfer-Encoding", "Upgrade":
		case "Vary":
			to[name] = append(to[name], values...)
		default:
			to[name] = values
		}
	}
}

func writePart(w http.ResponseWriter, body []byte) error {
	if len(body) > 0 {
		if _, err := w.Write(body); err != nil && !errors.Is(err, http.ErrBodyNotAllowed) {
			return err
		}
	}
	return http.NewResponseController(w).Flush()
}

// noRoute refuses in the API's form what the mux would refuse in plain text.
func (s *server) noRoute(w http.ResponseWriter, r *http.Request) {
	status := http.StatusNotFound
	methods := []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete}
	for _, method := range methods {
		if _, pattern := s.mux.Handler(&http.Request{Method: method, URL: r.URL}); strings.HasPrefix(pattern, method) {
			status = http.StatusMethodNotAllowed
			w.Header().Add("Allow", method)
		}
	}
	message := fmt.Sprintf("there is no route %.20s %.300s; /openapi.json lists them", r.Method, r.URL.EscapedPath())
	for _, absent := range absentRoutes {
		if absent.request.MatchString(r.Method + " " + r.URL.EscapedPath()) {
			message = absent.cause
		}
	}
	webguard.Refuse(w, status, message)
}

// absentRoutes are those that LangGraph's clients may call, and that are not served.
var absentRoutes = []struct {
	request *regexp.Regexp
	cause   string
}{
	{
		regexp.MustCompile(`^GET /runs/[^/]+/stream$`),
		"a run is found by its thread; GET /threads/{thread_id}/runs/{run_id}/stream, with the run's thread_id",
	},
	{
		regexp.MustCompile(`^PATCH /threads/[^/]+/state$`),
		"a checkpoint never changes; POST here to edit the state, or PATCH the thread to change its metadata",
	},
	{
		regexp.MustCompile(`^(GET|POST) /ui/`),
		"the mesh builds no JavaScript, so it has no UI for a graph; bundle the components with your page",
	},
}

// localPages are let in by a project that says nothing of CORS. LangGraph's server lets in every site,
// and its front ends are developed on this machine's own addresses.
var localPages = &webguard.Policy{Pattern: regexp.MustCompile(`^https?://(localhost|127\.0\.0\.1|\[::1\])(:\d+)?$`)}

// policyFor returns the CORS policy of the project that a request is for, or nil.
func (s *server) policyFor(r *http.Request) *webguard.Policy {
	v, err := s.visitOf(r)
	if err != nil || !v.project.Declared() {
		return nil
	}
	cors := v.project.Settings().GetWeb().GetCors()
	if cors == nil {
		return localPages
	}
	return &webguard.Policy{
		Origins:     cors.GetOrigins(),
		Pattern:     v.project.OriginPattern(),
		Methods:     cors.GetMethods(),
		Headers:     cors.GetHeaders(),
		Exposed:     cors.GetExposedHeaders(),
		Credentials: cors.GetCredentials(),
		MaxAge:      cors.GetMaxAgeSeconds(),
	}
}
