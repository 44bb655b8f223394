package httpapi

import (
	"bytes"
	"io"
	"net/http"
	"slices"
	"sync"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
)

// rpcRequest is one JSON-RPC message, for a protocol's library to decode.
type rpcRequest struct{ dict }

// check bounds what the library makes of the message, since it decodes users' own values too.
func (r *rpcRequest) check() error {
	if jsontext.Commas(r.dict) > maxEntries {
		return fault.New(fault.LimitExceeded, "the message has more than the limit of %d values", maxEntries)
	}
	return nil
}

// rpcCopies is how often a library keeps a message in memory until it has been answered.
const rpcCopies = 4

// exchange lends a call's response to a protocol's library, which writes from goroutines of its own.
type exchange struct {
	c      *call
	header http.Header

	mu sync.Mutex
	// refusal, if set, is the reply in place of the library's.
	refusal error
	// over is set once the library's handler has returned.
	over bool
}

func (c *call) newExchange() *exchange { return &exchange{c: c, header: http.Header{}} }

func (e *exchange) serve(library http.Handler, body *rpcRequest) (rpcReply, error) {
	if err := e.c.readKey(); err != nil {
		return rpcReply{}, err
	}
	e.c.hold.Pin(rpcCopies * len(body.dict))
	r := e.c.r.Clone(e.c.ctx)
	r.Body = io.NopCloser(bytes.NewReader(body.dict))
	library.ServeHTTP(e, r)
	e.mu.Lock()
	defer e.mu.Unlock()
	e.over = true
	if e.refusal == nil && !e.c.begun { // the client has gone
		return rpcReply{}, fault.New(fault.Unavailable, "the request ended before it was answered")
	}
	return rpcReply{}, e.refusal
}

// transportStatuses tell a client to sign in or to try again. Both protocols leave those to HTTP.
var transportStatuses = []int{
	http.StatusUnauthorized, http.StatusForbidden, http.StatusTooManyRequests, http.StatusServiceUnavailable,
}

// explain words an error for the library to send. If it belongs to HTTP, and the reply has not begun, it is sent as
// that of any other route instead.
func (e *exchange) explain(err error) (status int, message string) {
	status, message = statusOf(err)
	e.mu.Lock()
	defer e.mu.Unlock()
	if !e.over && !e.c.begun && slices.Contains(transportStatuses, status) {
		e.refusal = err
	}
	return status, message
}

func (e *exchange) Header() http.Header { return e.header }

func (e *exchange) WriteHeader(status int) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.begin(status)
}

// begin reports whether the library's reply is the one that is sent.
func (e *exchange) begin(status int) bool {
	if e.over || e.refusal != nil {
		return false
	}
	if !e.c.begun {
		e.header.Del("Cache-Control")
		copyHeaders(e.c.w.Header(), e.header)
		e.c.w.Header().Set("X-Accel-Buffering", "no")
		e.c.begin(status, "")
	}
	return true
}

func (e *exchange) Write(text []byte) (int, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	isSent := e.begin(http.StatusOK)
	if !isSent {
		return len(text), nil
	}
	return e.c.w.Write(text)
}

func (e *exchange) Flush() {
	e.mu.Lock()
	defer e.mu.Unlock()
	isSent := e.begin(http.StatusOK)
	if isSent {
		_ = http.NewResponseController(e.c.w).Flush() // a failure ends the request's context
	}
}
