package console

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/stepmesh/stepmesh/internal/access"
	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	"github.com/stepmesh/stepmesh/internal/web/webguard"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// bridge passes on calls in protobuf's JSON form, each with its request's token. The gRPC server
// decides what a token may do.
type bridge struct {
	api   pb.CoordinatorServiceClient
	keys  *access.Keys
	hooks Hooks
}

// A call writes nothing if it returns an error.
type call func(ctx context.Context, w http.ResponseWriter, r *http.Request) error

// maxCommas bounds what a request becomes in memory. Users' values are in strings, and do not count.
const maxCommas = 100_000

var encoding = protojson.MarshalOptions{EmitDefaultValues: true}

func (b *bridge) mount(routes *http.ServeMux) {
	for name, handle := range map[string]call{
		"Session":        b.session,
		"Outline":        b.outline,
		"Schemas":        b.schemas,
		"StartAssistant": unary(b.startAssistant),

		// console/buf.gen.yaml has the same calls.
		"CancelRun":         unary(b.api.CancelRun),
		"CountThreads":      unary(b.api.CountThreads),
		"DeleteItem":        unary(b.api.DeleteItem),
		"DeleteLimit":       unary(b.api.DeleteLimit),
		"DeleteSchedule":    unary(b.api.DeleteSchedule),
		"Diagnose":          unary(b.api.Diagnose),
		"ExplainThread":     unary(b.api.ExplainThread),
		"GetGraph":          unary(b.api.GetGraph),
		"GetRun":            unary(b.api.GetRun),
		"GetState":          unary(b.api.GetState),
		"GetThread":         unary(b.api.GetThread),
		"ListAssistants":    unary(b.api.ListAssistants),
		"ListDeliveries":    unary(b.api.ListDeliveries),
		"ListGraphs":        unary(b.api.ListGraphs),
		"ListHistory":       unary(b.api.ListHistory),
		"ListLimits":        unary(b.api.ListLimits),
		"ListPaths":         unary(b.api.ListPaths),
		"ListRuns":          unary(b.api.ListRuns),
		"ListSchedules":     unary(b.api.ListSchedules),
		"ListTools":         unary(b.api.ListTools),
		"ListWorkers":       unary(b.api.ListWorkers),
		"PutLimit":          unary(b.api.PutLimit),
		"ResendDelivery":    unary(b.api.ResendDelivery),
		"RetireVersion":     unary(b.api.RetireVersion),
		"SearchItems":       unary(b.api.SearchItems),
		"SearchThreads":     unary(b.api.SearchThreads),
		"SendEvent":         unary(b.api.SendEvent),
		"SetCurrentVersion": unary(b.api.SetCurrentVersion),
		"StartRun":          unary(b.api.StartRun),
		"UpdateSchedule":    unary(b.api.UpdateSchedule),
		"UpdateState":       unary(b.api.UpdateState),
		"WatchRun":          b.watchRun,
	} {
		routes.HandleFunc("POST "+Path+"api/"+name, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Cache-Control", "no-store")
			w.Header().Set("Content-Type", "application/json")
			// Before the body, so that a stranger's is never read.
			grant, err := b.keys.Identify(b.keys.TokenOf(r))
			if err == nil {
				// Only the body names the namespace, so the token's stands for it.
				ctx, done := b.hooks.Meter(r.Context(), grant.Namespace)
				defer done()
				err = handle(b.keys.ForRequest(ctx, r), w, r.WithContext(ctx))
			}
			if err != nil {
				refuse(w, err)
			}
		})
	}
}

var statuses = map[pb.ErrorCode]int{
	fault.Unauthenticated:  http.StatusUnauthorized,
	fault.PermissionDenied: http.StatusForbidden,
	fault.NotFound:         http.StatusNotFound,
	fault.AlreadyExists:    http.StatusConflict,
	fault.ThreadBusy:       http.StatusConflict,
	fault.Stale:            http.StatusConflict,
	fault.EventsExpired:    http.StatusGone,
	fault.LimitExceeded:    http.StatusRequestEntityTooLarge,
	fault.Overloaded:       http.StatusTooManyRequests,
	fault.Unavailable:      http.StatusServiceUnavailable,
	fault.StoreFull:        http.StatusInsufficientStorage,
	fault.Internal:         http.StatusInternalServerError,
	fault.CorruptRecord:    http.StatusInternalServerError,
}

func refuse(w http.ResponseWriter, err error) {
	detail := fault.Of(err)
	status, special := statuses[detail.GetCode()]
	if !special {
		status = http.StatusBadRequest
	}
	if status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	webguard.SayWhenToRetry(w, status)
	w.WriteHeader(status)
	_ = write(w, "%s", detail) // the caller has gone
}

func read(r *http.Request, request proto.Message) error {
	body, err := webguard.ReadBody(r)
	if fault.Is(err, fault.Overloaded) {
		return err
	}
	if tooLarge, is := errors.AsType[*http.MaxBytesError](err); is {
		return fault.New(fault.LimitExceeded, "%s", webguard.TooLarge(tooLarge.Limit))
	}
	if jsontext.Commas(body) > maxCommas {
		return fault.New(fault.LimitExceeded, "the body has more than the limit of %d fields", maxCommas)
	}
	if err == nil {
		err = protojson.Unmarshal(body, request)
	}
	if err != nil {
		return fault.New(fault.InvalidArgument, "the body is no %s: %.300v", proto.MessageName(request).Name(), err)
	}
	return nil
}

// write puts a message, on one line, where the format has %s.
func write(w io.Writer, format string, message proto.Message) error {
	text, err := encoding.Marshal(message)
	if err == nil {
		_, _ = fmt.Fprintf(w, format, text) // the caller has gone, which ends its context
	}
	return err
}

func unary[Request any, Pointer interface {
	*Request
	proto.Message
}, Response proto.Message](rpc func(context.Context, Pointer, ...grpc.CallOption) (Response, error)) call {
	return func(ctx context.Context, w http.ResponseWriter, r *http.Request) error {
		request := Pointer(new(Request))
		if err := read(r, request); err != nil {
			return err
		}
		response, err := rpc(ctx, request)
		if err != nil {
			return err
		}
		return write(w, "%s", response)
	}
}

// session says what the request's token grants.
func (b *bridge) session(_ context.Context, w http.ResponseWriter, r *http.Request) error {
	grant, err := b.keys.Identify(b.keys.TokenOf(r))
	if err == nil {
		granted := map[string]any{
			"tokens": b.keys.Authenticates(), "name": grant.Name, "role": grant.Role, "namespace": grant.Namespace,
		}
		_ = json.NewEncoder(w).Encode(granted) // the caller has gone
	}
	return err
}

// watchRun sends each batch of events as a server-sent event. A failure after the first is sent as
// an event named error.
func (b *bridge) watchRun(ctx context.Context, w http.ResponseWriter, r *http.Request) error {
	request := &pb.WatchRunRequest{}
	if err := read(r, request); err != nil {
		return err
	}
	stream, err := b.api.WatchRun(ctx, request)
	if err != nil {
		return err
	}
	batch, err := stream.Recv()
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("X-Accel-Buffering", "no")
	for err == nil {
		unwritten := write(w, "data: %s\n\n", batch)
		unflushed := http.NewResponseController(w).Flush()
		err = errors.Join(unwritten, unflushed)
		if err == nil {
			batch, err = stream.Recv()
		}
	}
	if !errors.Is(err, io.EOF) {
		_ = write(w, "event: error\ndata: %s\n\n", fault.Of(err)) // the page reconnects in any case
	}
	return nil
}
