// Package httpapi serves the HTTP API that LangGraph's clients speak, by calling a coordinator's
// gRPC API. It stores nothing itself, so any coordinator answers any request.
package httpapi

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"sync"
	"time"

	"github.com/stepmesh/stepmesh/internal/access"
	"github.com/stepmesh/stepmesh/internal/jsontext"
	"github.com/stepmesh/stepmesh/internal/records"
	"github.com/stepmesh/stepmesh/internal/webguard"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// namespaceHeader picks the namespace, where the token leaves a choice.
const namespaceHeader = "X-Stepmesh-Namespace"

// Config describes the API.
type Config struct {
	// Coordinator is on a connection without a token of its own.
	Coordinator pb.CoordinatorServiceClient
	Keys        *access.Keys
	// ReplayWindow is the coordinator's, and has the same default.
	ReplayWindow time.Duration
	// Heartbeat is how often an open response shows that it is alive. The default is 5 seconds.
	Heartbeat time.Duration
}

type server struct {
	Config
	graphs   *graphCache
	starts   startSignals
	document func() dict
}

// Mount adds the API's routes.
func Mount(mux *http.ServeMux, config Config) {
	config.Heartbeat, config.ReplayWindow = cmp.Or(config.Heartbeat, 5*time.Second), cmp.Or(config.ReplayWindow, 10*time.Minute)
	table := routes()
	s := &server{Config: config, graphs: newGraphCache(), document: sync.OnceValue(func() dict { return openAPI(table) })}
	for _, route := range table {
		mux.HandleFunc(route.pattern, func(w http.ResponseWriter, r *http.Request) { s.serve(route, w, r) })
	}
	for _, root := range []string{"/assistants", "/threads", "/runs", "/store"} {
		mux.Handle(root, noRoute(mux))
		mux.Handle(root+"/", noRoute(mux))
	}
}

// noRoute refuses in the API's form what the mux would refuse in plain text.
func noRoute(mux *http.ServeMux) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		status := http.StatusNotFound
		for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete} {
			if _, pattern := mux.Handler(&http.Request{Method: method, URL: r.URL}); strings.HasPrefix(pattern, method) {
				status = http.StatusMethodNotAllowed
				w.Header().Add("Allow", method)
			}
		}
		webguard.Refuse(w, status, fmt.Sprintf("there is no route %.20s %.300s; /openapi.json lists them", r.Method, r.URL.EscapedPath()))
	}
}

// call is one request.
type call struct {
	*server
	w http.ResponseWriter
	r *http.Request
	// ctx carries the request's token.
	ctx       context.Context
	namespace string
	// begun is set once the status has been sent.
	begun bool
	// stalled is set if the client stopped reading.
	stalled bool
}

func (s *server) serve(route route, w http.ResponseWriter, r *http.Request) {
	c := &call{server: s, w: w, r: r, ctx: s.Keys.ForRequest(r.Context(), r)}
	w.Header().Set("Cache-Control", "no-store")
	err := c.admit(route.rule)
	if err == nil {
		err = checkURL(r)
	}
	if err == nil {
		err = route.run(c)
	}
	if err != nil && c.begun {
		// Clients take a clean close for the end of the run, and reconnect after a broken one.
		panic(http.ErrAbortHandler)
	}
	if err != nil {
		writeError(w, err)
	}
}

// admit checks the token, and settles the namespace. A nil rule lets anyone in.
func (c *call) admit(rule *access.Rule) error {
	if rule == nil {
		return nil
	}
	if err := webguard.CheckChange(c.r); err != nil && rule == &access.Write {
		return &refusal{http.StatusForbidden, err.Error()}
	}
	grant, err := c.Keys.Identify(c.Keys.TokenOf(c.r))
	if err != nil {
		return err
	}
	named := c.r.Header.Get(namespaceHeader)
	if named == "" && grant.Namespace != access.AllNamespaces {
		named = grant.Namespace
	}
	if err := grant.Allows(*rule, named); err != nil {
		return err
	}
	c.namespace, err = records.Namespace(named)
	return err
}

func (c *call) threadID() string { return c.r.PathValue("thread_id") }

func (c *call) runID() string { return c.r.PathValue("run_id") }

// handler is a function with the types of its request and its reply.
type handler struct {
	run            func(*call) error
	request, reply reflect.Type
}

type (
	// none is no body.
	none struct{}
	// accepted is no body, and a status that the function has written itself.
	accepted struct{}
	// events is a reply of server-sent events, which the function has written itself.
	events struct{}
	// outcome is a run's final values, which the function has written itself.
	outcome struct{}
)

func handle[Request, Reply any](do func(*call, *Request) (Reply, error)) handler {
	run := func(c *call) error {
		request := new(Request)
		if _, bodiless := any(request).(*none); !bodiless {
			if err := c.readBody(request); err != nil {
				return err
			}
		}
		reply, err := do(c, request)
		if err != nil || c.begun {
			return err
		}
		return c.reply(reply)
	}
	return handler{run, reflect.TypeFor[Request](), reflect.TypeFor[Reply]()}
}

func (c *call) reply(reply any) error {
	if _, empty := reply.(none); empty {
		c.begin(http.StatusNoContent, "")
		return nil
	}
	text, err := jsontext.Marshal(reply)
	if err != nil {
		return err
	}
	c.begin(http.StatusOK, "application/json")
	_, err = c.w.Write(text)
	return err
}

func (c *call) begin(status int, contentType string) {
	if c.begun = true; contentType != "" {
		c.w.Header().Set("Content-Type", contentType)
	}
	c.w.WriteHeader(status)
}
