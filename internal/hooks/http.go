package hooks

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/stepmesh/stepmesh/internal/hooks/project"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	"github.com/stepmesh/stepmesh/internal/worker/hookhost"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const partBytes = 256 << 10

// RequestOf describes an HTTP request without its body, and with the given headers.
func RequestOf(r *http.Request, header http.Header) *pb.HttpRequest {
	request := &pb.HttpRequest{
		Method:        r.Method,
		Target:        fault.Text(r.URL.RequestURI()),
		Scheme:        "http",
		RemoteAddress: r.RemoteAddr,
	}
	if r.TLS != nil {
		request.Scheme = "https"
	}
	request.Headers = append([]*pb.HttpHeader{{Name: "host", Value: []byte(r.Host)}}, hookhost.WireHeaders(header)...)
	return request
}

// Serve passes a request to the project's own routes, and each part of the response to write.
func (h *Hub) Serve(
	ctx context.Context, namespace string, settings *project.Settings,
	request *pb.HttpRequest, write func(*pb.HttpPart) error,
) error {
	message := &pb.HookCall{Kind: &pb.HookCall_Http{Http: request}}
	call, result, err := h.start(ctx, namespace, serving, settings.ServesRoutes, message)
	if err != nil {
		return err
	}
	defer call.Close()
	if status := result.GetHttp().GetStatus(); status < 200 || status > 999 {
		return wrongResult(serving)
	}
	for {
		if result.GetError() != nil {
			return fault.From(result.GetError())
		}
		if err := write(result.GetHttp()); err != nil || !result.GetMore() {
			return err
		}
		result, err = call.Next(ctx)
		if err != nil {
			return err
		}
	}
}

// API serves a worker's request to the HTTP API.
type API func(w http.ResponseWriter, r *http.Request, namespace string, caller *pb.Caller)

// SetAPI says what CallAPI calls.
func (h *Hub) SetAPI(api API) { h.update(func() { h.api = api }) }

// CallAPI serves a worker's request to the HTTP API, and passes each part of the response to send.
func (h *Hub) CallAPI(
	ctx context.Context, namespace string, request *pb.HttpRequest, send func(*pb.HttpPart) error,
) (err error) {
	h.mu.Lock()
	api := h.api
	h.mu.Unlock()
	if api == nil {
		return fault.New(fault.Unavailable, "this coordinator serves no HTTP API")
	}
	r, err := hookhost.RequestOf(ctx, request)
	if err != nil {
		return fault.New(fault.InvalidArgument, "the HTTP request is malformed: %v", err)
	}
	defer func() {
		p := recover()
		if cause, _ := p.(error); errors.Is(cause, http.ErrAbortHandler) {
			err = fault.New(fault.Unavailable, "the response was cut off")
		} else if p != nil {
			panic(p)
		}
	}()
	w := &partWriter{header: http.Header{}, send: send}
	api(w, r, namespace, request.GetCaller())
	return w.FlushError()
}

// partWriter is an http.ResponseWriter that sends each write at once.
type partWriter struct {
	header http.Header
	status int
	begun  bool
	send   func(*pb.HttpPart) error
}

func (w *partWriter) Header() http.Header { return w.header }

func (w *partWriter) WriteHeader(status int) { w.status = cmp.Or(w.status, status) }

func (w *partWriter) sendPart(body []byte) error {
	part := &pb.HttpPart{Body: body}
	if !w.begun {
		w.begun = true
		part.Status = uint32(cmp.Or(w.status, http.StatusOK))
		part.Headers = hookhost.WireHeaders(w.header)
	}
	return w.send(part)
}

func (w *partWriter) Write(text []byte) (written int, _ error) {
	for piece := range slices.Chunk(text, partBytes) {
		if err := w.sendPart(piece); err != nil {
			return written, err
		}
		written += len(piece)
	}
	return written, nil
}

// FlushError is what an http.ResponseController calls. Only the headers can be waiting.
func (w *partWriter) FlushError() error {
	if w.begun {
		return nil
	}
	return w.sendPart(nil)
}
