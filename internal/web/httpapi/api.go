// Package httpapi serves the HTTP API that LangGraph's clients speak, by calling a coordinator's
// gRPC API. It stores nothing itself, so any coordinator answers any request. It asks a project's
// workers, through hooks, who its users are and what they may do.
package httpapi

import (
	"cmp"
	"context"
	"net/http"
	"reflect"
	"sync"
	"time"

	"github.com/stepmesh/stepmesh/coordinator"
	"github.com/stepmesh/stepmesh/internal/access"
	"github.com/stepmesh/stepmesh/internal/access/metafilter"
	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/transport/budget"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	"github.com/stepmesh/stepmesh/internal/web/webguard"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// namespaceHeader picks the namespace, where the token leaves a choice.
const namespaceHeader = "X-Stepmesh-Namespace"

// Config describes the API.
type Config struct {
	// Coordinator is on a connection without a token of its own.
	Coordinator pb.CoordinatorServiceClient
	Keys        *access.Keys
	// Hooks is the coordinator's.
	Hooks coordinator.Hooks
	// Home, if set, is where a request for / is sent.
	Home string
	// ReplayWindow is the coordinator's.
	ReplayWindow time.Duration
	// Heartbeat is how often an open response shows that it is alive. The default is 5 seconds.
	Heartbeat time.Duration
}

type server struct {
	Config
	// mux has the API's own routes, and rules has theirs by pattern.
	mux      *http.ServeMux
	rules    map[string]*access.Rule
	graphs   *graphCache
	document func() dict
}

// Mount serves the API, and projects' own routes, at every path that the mux has nothing else for. It
// returns the function that finds a request's CORS policy, which is nil at those other paths.
func Mount(port *http.ServeMux, config Config) func(*http.Request) *webguard.Policy {
	config.Heartbeat = cmp.Or(config.Heartbeat, 5*time.Second)
	table := routes()
	s := &server{
		Config: config, mux: http.NewServeMux(), rules: map[string]*access.Rule{}, graphs: newGraphCache(),
		document: sync.OnceValue(func() dict { return openAPI(table) }),
	}
	for _, route := range table {
		s.rules[route.pattern] = route.rule
		serve := func(w http.ResponseWriter, r *http.Request) { s.serve(route, w, r) }
		s.mux.HandleFunc(route.pattern, serve)
		if groupOf(route) == "mcp" { // LangGraph's documents give this path with a slash, and without
			s.rules[route.pattern+"/{$}"] = route.rule
			s.mux.HandleFunc(route.pattern+"/{$}", serve)
		}
	}
	if config.Home != "" {
		s.mux.Handle("GET /{$}", http.RedirectHandler(config.Home, http.StatusFound))
	}
	s.mux.HandleFunc("/", s.noRoute)
	port.HandleFunc("/", s.serveFront)
	config.Hooks.SetAPI(s.serveRelayed)
	return func(r *http.Request) *webguard.Policy {
		if _, pattern := port.Handler(r); pattern != "/" {
			return nil
		}
		return s.policyFor(r)
	}
}

// call is one request.
type call struct {
	*server
	*visit
	w http.ResponseWriter
	r *http.Request
	// ctx carries a token for the coordinator.
	ctx    context.Context
	caller *pb.Caller
	hold   *budget.Hold
	// key stands for the request's Idempotency-Key and its user, or is empty.
	key string
	// guarded says that the project's auth applies. Then user is set before the handler runs, and until
	// then credentials holds what the project has yet to be asked about.
	guarded     bool
	user        *pb.User
	credentials *pb.HttpRequest
	// plan is the run that the request starts, once it has been allowed.
	plan *runPlan
	// The user may see only the threads, the assistants and the crons that these match.
	visibleThreads, visibleAssistants, visibleCrons *metafilter.Filter
	// checked is the request's thread, if a filter has been applied to it ahead of a read.
	checked *pb.Thread
	// begun is set once the status has been sent.
	begun bool
	// stalled is set if the client stopped reading.
	stalled bool
}

func (s *server) serve(route route, w http.ResponseWriter, r *http.Request) {
	v := r.Context().Value(visitKey{}).(*visit)
	ctx, done := s.Hooks.Meter(r.Context(), v.namespace)
	defer done()
	c := &call{server: s, visit: v, w: w, r: r.WithContext(ctx), hold: budget.Of(ctx)}
	w.Header().Set("Cache-Control", "no-store")
	err := checkURL(r)
	if err == nil && route.rule != nil {
		err = c.admit(route)
	}
	if err == nil && route.rule == &access.Write {
		err = c.readKey()
	}
	if err == nil {
		err = route.run(c)
	}
	if err != nil && c.begun {
		// Clients take a clean close for the end of the run, and reconnect after a broken one.
		panic(http.ErrAbortHandler)
	}
	if err != nil {
		if stranger := c.authenticate(); stranger != nil {
			err = stranger // a stranger learns nothing else
		}
		writeError(w, err)
	}
}

func (c *call) threadID() string { return c.r.PathValue("thread_id") }

func (c *call) runID() string { return c.r.PathValue("run_id") }

// about gives a call for one of the several threads or runs that a request reaches. Either id may be empty. It has
// no filters, since the project's answer about one thread says nothing of another. The user must be known.
func (c *call) about(threadID, runID string) *call {
	part := &call{
		server: c.server, visit: c.visit, w: c.w, r: c.r.Clone(c.r.Context()), ctx: c.ctx, caller: c.caller,
		hold: c.hold, key: c.key, guarded: c.guarded, user: c.user,
	}
	part.r.SetPathValue("thread_id", threadID)
	part.r.SetPathValue("run_id", runID)
	return part
}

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
	// upgraded is a WebSocket, which the function has served.
	upgraded struct{}
	// webPage is HTML, which the function has written itself.
	webPage struct{}
	// rpcReply is JSON-RPC, which a protocol's library has written.
	rpcReply struct{}
)

// handle joins a route's permit and its handler.
func handle[Request, Reply any](permit func(*call, *Request) error, do func(*call, *Request) (Reply, error)) handler {
	run := func(c *call) error {
		request := new(Request)
		if err := c.read(request); err != nil {
			return err
		}
		if c.guarded {
			if err := permit(c, request); err != nil {
				return err
			}
			if c.user == nil {
				return fault.New(fault.Internal, "the route's permit did not ask the project")
			}
		}
		reply, err := do(c, request)
		if c.begun {
			return err
		}
		// An error can tell of a thread too.
		if hidden := c.checkAgain(); hidden != nil {
			return hidden
		}
		if err != nil {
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
	if list, isList := reply.(interface{ sendTo(*call) error }); isList {
		return list.sendTo(c)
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
	c.begun = true
	c.hold.Bind()
	if contentType != "" {
		c.w.Header().Set("Content-Type", contentType)
	}
	c.w.WriteHeader(status)
}
